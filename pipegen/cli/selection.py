"""The options that say which pipeline is wanted, and which of its jobs."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from pipegen.cli.output import UsageError
from pipegen.cli.workspace import comma_separated
from pipegen.plan import select
from pipegen.render.project import Project
from pipegen.selection.choice import Choice, Decision


def add_selection_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--level",
        action="extend",
        type=comma_separated,
        metavar="L[,L...]",
        help="the levels; several share one setup",
    )
    parser.add_argument(
        "--only",
        action="extend",
        type=comma_separated,
        metavar="JOB,...",
        help="only these jobs or groups, and what they depend on",
    )
    parser.add_argument("--no-setup", action="store_true", help="leave out the setup steps")


def choose(project: Project, args: Namespace) -> Choice:
    if name := project.named_pipeline(args.platform):
        if args.level or args.only or args.no_setup:
            raise UsageError(f"{name} has no levels, and is always rendered whole")
        return Choice(project.renderer.render_named(name))
    platform = project.platform(args.platform)
    if not args.level:
        raise UsageError(f"--level is required; choose from {', '.join(project.catalog.levels)}")
    plan = project.plan(platform, args.level)
    if args.only:
        plan = select.only(plan, select.closure(plan, select.named(plan, args.only)))
    if args.no_setup:
        plan = select.without_setup(plan)
    decisions = tuple(Decision(job, True, "it was asked for") for job in plan.jobs())
    return Choice(project.renderer.render(plan), plan.levels, (), decisions)
