"""The builds that the command line names, from saved files or from Buildkite's API."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pipegen.builds import rest, saved
from pipegen.builds.qualify.verdict import LevelVerdict, expected_levels
from pipegen.cli.output import UsageError, note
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


def chosen_levels(project: LoadedProject, args: Namespace) -> tuple[LevelVerdict, ...]:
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


def api_client(url: str = rest.DEFAULT_API, seconds: int = _TIMEOUT_SECONDS) -> Client:
    if not (token := _token()):
        raise refusal("bad-token", "set BUILDKITE_API_TOKEN to fetch a build")
    from pipegen.builds.client import Client  # only a fetch pays for httpx

    return Client(rest.api_root(url), token, seconds, note)


class Builds:
    def __init__(self, args: Namespace) -> None:
        self._api_root, self._seconds = rest.api_root(args.api_url), args.timeout

    def build(self, source: str) -> rest.BuildRecord:
        if "://" not in source:
            return saved.saved_build(Path(source))
        address = rest.build_address(source, self._api_root)
        return self._client.build(address)

    def artifacts(self, source: str, build: rest.BuildRecord) -> rest.Artifacts | None:
        """None for a saved build that has no artifacts beside it, if they cannot be fetched."""
        url = source
        if "://" not in source:
            if os.path.lexists(saved.artifact_list_of(Path(source))):
                return saved.saved_artifacts(Path(source))
            if not (build.web_url and _token()):
                return None
            url = build.web_url
        address = rest.build_address(url, self._api_root)
        return rest.Artifacts(self._client.artifacts(address), self._client)

    @cached_property
    def _client(self) -> Client:
        return api_client(self._api_root, self._seconds)


def where_artifacts_come_from(source: str) -> str:
    listing = saved.artifact_list_of(Path(source))
    return f"{listing}, or else a web_url in {source} and BUILDKITE_API_TOKEN to fetch them"


def positive(text: str) -> int:
    if not (text.isdecimal() and len(text) < 7 and int(text)):
        raise ArgumentTypeError(f"expected a whole number from 1 to 999999, not {text!r}")
    return int(text)


def _token() -> str:
    return os.environ.get("BUILDKITE_API_TOKEN", "").strip()
