"""The options that say which pipeline is wanted, and which of its jobs."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipegen.buildkite.build import SOURCES, Build
from pipegen.catalog.load import AUTO
from pipegen.cli.output import UsageError, note
from pipegen.cli.workspace import comma_separated
from pipegen.findings import refusal
from pipegen.project import LoadedProject
from pipegen.selection import selector
from pipegen.selection.model import (
    FAILED_IN_VARIABLE,
    Change,
    Choice,
    EarlierBuild,
    Overview,
    Request,
    UnknownChange,
)

_BUILD_OPTIONS = ("branch", "tag", "source", "pull_request", "label", "env")
_BY_CHANGE = ("changed", "base", "changed_files")
_NARROWING = ("only", "no_setup", "dedupe", "hardware", "failed_in", *_BY_CHANGE)


def add_pipeline_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "platform", metavar="PLATFORM", help="a platform, or a pipeline without levels"
    )
    add_selection_options(parser)
    add_failed_in_option(parser)


def add_failed_in_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--failed-in",
        metavar="BUILD",
        help="only the jobs that did not pass in this build: a URL, a JSON file or a number",
    )


def add_selection_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("levels and jobs")
    _add_list(
        group, "--level", "L[,L...]|auto", "the levels, or auto for those whose `when` is true"
    )
    _add_list(group, "--only", "JOB,...", "only these jobs or groups (names, labels or globs)")
    group.add_argument("--no-setup", action="store_true", help="leave out the setup steps")
    group.add_argument(
        "--dedupe", action="store_true", help="run a job once if it is the same in two levels"
    )
    group.add_argument("--hardware", metavar="NAME", help="move the GPU jobs to NAME")

    group = parser.add_argument_group("selecting by change")
    group.add_argument(
        "--changed", action="store_true", help="only the jobs whose sources or inputs changed"
    )
    group.add_argument("--base", metavar="REF", help="compare with REF; implies --changed")
    group.add_argument(
        "--changed-files", metavar="FILE", help="one path a line, - for stdin; implies --changed"
    )
    group.add_argument("--no-fetch", action="store_true", help="use the clone as it is")
    group.add_argument(
        "--api-url", metavar="URL", help="for --failed-in and push_base: last_passed"
    )

    group = parser.add_argument_group("standing in for a build")
    group.add_argument("--branch", metavar="NAME", help="the branch")
    group.add_argument("--tag", metavar="NAME", help="the tag")
    group.add_argument(
        "--pull-request",
        nargs="?",
        const="1",
        type=_pull_request,
        metavar="N",
        help="a pull request",
    )
    _add_list(group, "--label", "NAME,...", "the pull request's labels; implies --pull-request")
    group.add_argument("--source", choices=SOURCES, metavar="NAME", help="such as schedule")
    group.add_argument(
        "--env", action="append", type=_assignment, metavar="NAME=VALUE", help="a variable"
    )


def _add_list(group: _ArgumentGroup, flag: str, metavar: str, description: str) -> None:
    group.add_argument(
        flag, action="extend", type=comma_separated, metavar=metavar, help=description
    )


def choose(project: LoadedProject, args: Namespace, build_only: Sequence[str] = ()) -> Choice:
    """The pipeline that the options ask for. The reasons go to stderr."""
    if name := project.named_pipeline(args.platform):
        if args.level or is_narrowed(args):
            raise UsageError(f"{name} has no levels, and is always rendered whole")
        return Choice(project.renderer.render_named(name))
    platform = project.platform(args.platform)
    if not args.level:
        known = ", ".join([*project.catalog.levels, AUTO])
        raise UsageError(f"--level is required; choose from {known}")
    request = replace(_request(project, args, platform), build_only=tuple(build_only))
    request = replace(request, failed_in=_failed_in(args))
    choice = selector.choose(project, request)
    _report(args, request, choice.notes, has_levels=bool(choice.levels))
    return choice


def overview_of(project: LoadedProject, args: Namespace) -> Overview:
    """What the options select on the given platform, or on every platform."""
    from pipegen.selection.overview import select_across

    if args.platform and (name := project.named_pipeline(args.platform)):
        raise UsageError(f"{name} has no levels; `pipegen render {name}` shows its steps")
    platforms = [project.platform(args.platform)] if args.platform else project.catalog.platforms
    request = _request(project, args)
    found = select_across(project, request, list(platforms))
    _report(args, request, found.notes, has_levels=any(found.decisions))
    return found


def is_narrowed(args: Namespace) -> bool:
    return any(_given(args, name) for name in (*_NARROWING, *_BUILD_OPTIONS))


def _request(project: LoadedProject, args: Namespace, platform: str = "") -> Request:
    """The one place where selection reads the environment and asks git."""
    is_auto = AUTO in map(str.lower, args.level or ())
    if is_auto and len(args.level) > 1:
        raise UsageError("--level auto cannot be combined with other levels")
    by_change = any(_given(args, name) for name in _BY_CHANGE)
    if not is_auto and not by_change and (unused := [n for n in _BUILD_OPTIONS if _given(args, n)]):
        raise UsageError(
            f"--{unused[0].replace('_', '-')} matters only to --level auto and --changed"
        )
    if args.hardware == "":
        raise UsageError("--hardware needs a name")
    levels = None if is_auto else tuple(project.levels(args.level or project.catalog.levels))
    build = _build(args) if is_auto or by_change else Build()
    return Request(
        platform,
        levels,
        build,
        _change(project, args, build) if by_change else None,
        tuple(args.only or ()),
        setup=not args.no_setup,
        dedupe=args.dedupe,
        hardware=args.hardware,
    )


def _report(args: Namespace, request: Request, notes: Iterable[str], *, has_levels: bool) -> None:
    """Print the notes. Refuse `--level auto` outside a build: an empty result would mislead."""
    for line in notes:
        note(line)
    is_described = request.build.is_known or any(_given(args, name) for name in _BUILD_OPTIONS)
    if request.levels is None and not has_levels and not is_described:
        advice = "describe one with --branch, --label, --pull-request or --env"
        raise refusal("no-build", f"--level auto needs a Buildkite build; {advice}")


def _given(args: Namespace, name: str) -> bool:
    return getattr(args, name, None) not in (None, False)


def _build(args: Namespace) -> Build:
    return Build(dict(os.environ)).with_overrides(
        branch=args.branch,
        tag=args.tag,
        source=args.source,
        pull_request=args.pull_request,
        labels=args.label or (),
        env=dict(args.env or ()),
    )


def _change(project: LoadedProject, args: Namespace, build: Build) -> Change | UnknownChange:
    from pipegen.cli.change import find_change  # slow to import

    return find_change(project, args, build)


def _failed_in(args: Namespace) -> EarlierBuild | None:
    if args.failed_in == "":
        raise UsageError("--failed-in needs a build")
    if not (source := args.failed_in or os.environ.get(FAILED_IN_VARIABLE, "").strip()):
        return None
    from pipegen.builds.failed_in import earlier_build  # slow to import
    from pipegen.cli.builds import build_of_this_pipeline, builds_of

    if source.isdecimal() and not os.path.lexists(source):
        source = build_of_this_pipeline(source)
    return earlier_build(builds_of(args.api_url).build(source))


def _pull_request(text: str) -> str:
    if not text.isdecimal() and text != "false":
        raise ArgumentTypeError(f'expected a number, not "{text}"')
    return text


def _assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not name or not sign:
        raise ArgumentTypeError(f'expected NAME=VALUE, not "{text}"')
    return name, value
