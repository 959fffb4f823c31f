"""The builds that the command line names, from saved files or from Buildkite's API."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

from pipegen.builds import rest
from pipegen.builds.qualify.verdict import ExpectedLevel, expected_levels
from pipegen.builds.sources import Builds
from pipegen.cli.output import UsageError, note, say
from pipegen.cli.workspace import comma_separated
from pipegen.findings import refusal
from pipegen.project import LoadedProject

if TYPE_CHECKING:
    from pipegen.builds.client import Client

_TIMEOUT_SECONDS = 30


def add_level_option(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument(
        "--level",
        action="extend",
        type=comma_separated,
        required=True,
        metavar="L[,L...]",
        help=meaning,
    )


def chosen_levels(project: LoadedProject, args: Namespace) -> tuple[ExpectedLevel, ...]:
    if name := project.named_pipeline(args.platform):
        raise UsageError(f"{name} has no levels; name a platform")
    return expected_levels(project, project.platform(args.platform), args.level)


def add_api_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--api-url",
        default=rest.DEFAULT_API,
        metavar="URL",
        help="the one host that gets the token; default: %(default)s",
    )
    parser.add_argument(
        "--timeout",
        type=positive,
        default=_TIMEOUT_SECONDS,
        metavar="SECONDS",
        help="the time limit of each request; default: %(default)s",
    )


def builds_of(api_url: str | None, seconds: int = _TIMEOUT_SECONDS) -> Builds:
    token = os.environ.get("BUILDKITE_API_TOKEN", "").strip()
    return Builds(rest.api_root(api_url or rest.DEFAULT_API), token, seconds, note, _show_progress)


def build_of_this_pipeline(number: str) -> str:
    slugs = [os.environ.get(f"BUILDKITE_{name}_SLUG") for name in ("ORGANIZATION", "PIPELINE")]
    if not all(slugs):
        raise refusal("no-build", f"outside a build, give the URL of build {number}")
    return f"https://buildkite.com/{slugs[0]}/{slugs[1]}/builds/{number}"


def api_client(url: str | None = None) -> Client:
    return builds_of(url).client


def positive(text: str) -> int:
    if not (text.isdecimal() and len(text) < 7 and int(text)):
        raise ArgumentTypeError(f"expected a whole number from 1 to 999999, not {text!r}")
    return int(text)


def _show_progress(text: str) -> None:
    """On a terminal, show one line that the next call replaces."""
    if sys.stderr is not None and sys.stderr.isatty():
        say(f"\x1b[Kpipegen: {text}\r" if text else "\x1b[K")
