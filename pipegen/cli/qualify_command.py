"""Say whether finished builds prove a pipeline: every job passed at its first try, within budget.

pipegen qualify amd --level ready,merge https://buildkite.com/acme/ci/builds/41
pipegen qualify amd --level merge --repeat 2 --format markdown 41.json 42.json

URLs are fetched with the token in BUILDKITE_API_TOKEN. The exit status is 0 only if qualified.
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pipegen.builds import rest
from pipegen.builds.qualify import saved
from pipegen.builds.qualify.artifacts import Artifacts
from pipegen.builds.qualify.formats import to_json, to_markdown, to_text
from pipegen.builds.qualify.verdict import Verdict, expected_levels, judge
from pipegen.cli.output import UsageError, json_text, note, write_result
from pipegen.cli.workspace import comma_separated, open_project
from pipegen.findings import Finding, PipegenError, raise_errors, refusal

if TYPE_CHECKING:
    from pipegen.builds.client import Client

_FORMATS: dict[str, Callable[[Verdict], str]] = {
    "text": to_text,
    "markdown": to_markdown,
    "json": lambda verdict: json_text(to_json(verdict)),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("platform", metavar="PLATFORM")
    parser.add_argument("builds", nargs="+", metavar="BUILD", help="a URL, or a JSON file")
    parser.add_argument(
        "--level",
        action="extend",
        type=comma_separated,
        required=True,
        metavar="L[,L...]",
        help="the levels that every build must hold",
    )
    parser.add_argument(
        "--repeat",
        type=_positive,
        default=1,
        metavar="N",
        help="demand N different builds of one commit",
    )
    parser.add_argument(
        "--artifacts", action="store_true", help="check the declared artifacts and their checksums"
    )
    parser.add_argument("--format", choices=_FORMATS, default="text", help="default: text")
    parser.add_argument("-o", "--output", metavar="FILE", help="write to FILE, whole or not at all")
    parser.add_argument(
        "--api-url",
        default=rest.DEFAULT_API,
        metavar="URL",
        help="the one host that gets the token; default: %(default)s",
    )
    parser.add_argument(
        "--timeout",
        type=_positive,
        default=30,
        metavar="SECONDS",
        help="the time limit of each request; default: %(default)s",
    )


def run(args: Namespace) -> int:
    project = open_project(args)
    if name := project.named_pipeline(args.platform):
        raise UsageError(f"{name} has no levels; only a platform's levels can be qualified")
    platform = project.platform(args.platform)
    levels = expected_levels(project, platform, args.level)
    evidence = _Evidence(rest.api_root(args.api_url), args.timeout)
    results = []
    findings: list[Finding] = []
    for source in args.builds:
        try:
            build = evidence.build(source)
            artifacts = evidence.artifacts(source, build) if args.artifacts else None
            results.append(judge(levels, build, artifacts))
        except PipegenError as error:
            findings += error.findings
    raise_errors(findings)
    verdict = Verdict(platform, levels, tuple(results), args.repeat)
    write_result(_FORMATS[args.format](verdict), args.output)
    return 0 if verdict.qualified else 1


class _Evidence:
    """Builds and their artifacts, from files or from the API."""

    def __init__(self, api_root: str, seconds: int) -> None:
        self._api_root, self._seconds = api_root, seconds
        self._token = os.environ.get("BUILDKITE_API_TOKEN", "").strip()

    def build(self, source: str) -> rest.BuildRecord:
        if "://" not in source:
            return saved.saved_build(Path(source))
        address = rest.build_address(source, self._api_root)
        return self._client.build(address)

    def artifacts(self, source: str, build: rest.BuildRecord) -> Artifacts:
        url = source
        if "://" not in source:
            listing = saved.artifact_list_of(Path(source))
            if os.path.lexists(listing):
                return saved.saved_artifacts(Path(source))
            if not (build.web_url and self._token):
                message = (
                    f"--artifacts needs {listing},"
                    f" or else a web_url in {source} and BUILDKITE_API_TOKEN to fetch them"
                )
                raise refusal("no-artifacts", message)
            url = build.web_url
        address = rest.build_address(url, self._api_root)
        return Artifacts(self._client.artifacts(address), self._client.digest)

    @cached_property
    def _client(self) -> Client:
        if not self._token:
            message = "set BUILDKITE_API_TOKEN to fetch a build, or give it as a JSON file"
            raise refusal("bad-token", message)
        from pipegen.builds.client import Client  # only a fetch pays for httpx

        return Client(self._api_root, self._token, self._seconds, note)


def _positive(text: str) -> int:
    if not (text.isdecimal() and len(text) < 7 and int(text)):
        raise ArgumentTypeError(f"expected a whole number from 1 to 999999, not {text!r}")
    return int(text)
