"""Render a pipeline, verify it, and add it to the running build through buildkite-agent.

A pipeline over the job limit goes up in several parts, and a retry sends only what is missing.

pipegen upload amd --level auto --changed
pipegen upload cuda --level ready --dry-run
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from pipegen.buildkite.agent import DRY_RUN, NO_INTERPOLATION, Agent, AgentError, is_on
from pipegen.buildkite.emit import to_json, to_yaml
from pipegen.cli.output import note, report, say, write_result
from pipegen.cli.selection import add_pipeline_arguments, choose
from pipegen.cli.workspace import comma_separated, open_project
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.selection.model import ONLY_VARIABLE, Choice
from pipegen.upload import annotation
from pipegen.upload.batches import split
from pipegen.upload.explicit import Fields
from pipegen.upload.uploader import Uploader, describe


def add_arguments(parser: ArgumentParser) -> None:
    add_pipeline_arguments(parser)
    parser.add_argument(
        "--dry-run", action="store_true", help="print the uploads in order; needs no agent"
    )
    parser.add_argument(
        "--format", choices=("yaml", "json"), default="yaml", help="of --dry-run; default: yaml"
    )
    parser.add_argument("--no-annotation", action="store_true", help="do not annotate the build")


def run(args: Namespace) -> int:
    project = open_project(args)
    choice = choose(
        project, args, [name for name in comma_separated(os.environ.get(ONLY_VARIABLE, "")) if name]
    )
    pipeline, limits = choice.pipeline, project.catalog.settings.model.job_limits
    report(warning for warning in pipeline.warnings if warning.rule != "upload-size")
    note(f"{pipeline.name}: {annotation.summary(choice)}")
    if is_on(os.environ, DRY_RUN):
        note(f"{DRY_RUN} is set, so nothing is uploaded")
    if args.dry_run or is_on(os.environ, DRY_RUN):
        _show(pipeline, split(pipeline, limits), args.format)
        return 0
    if is_on(os.environ, NO_INTERPOLATION):
        note(f"ignoring {NO_INTERPOLATION}: this pipeline's $ signs are escaped for interpolation")
    agent = Agent(os.environ, say, args.first_folder)
    try:
        _mark_if_narrowed(project, choice, args.only or (), agent)
        upload_id = Uploader(pipeline, limits, agent, os.environ, note).upload()
    except AgentError as error:
        note(f"error: {error}")
        return error.status
    if not args.no_annotation:
        _annotate(agent, choice, upload_id)
    return 0


def _mark_if_narrowed(
    project: LoadedProject, choice: Choice, only: Sequence[str], agent: Agent
) -> None:
    """So that `push_base: last_passed` does not take this build for a full test."""
    changes, plan = project.catalog.settings.model.changes, choice.pipeline.plan
    if plan and (only or choice.narrowed_by) and changes and changes.push_base == "last_passed":
        from pipegen.selection.base import narrowed_mark  # slow to import

        mark = narrowed_mark(plan.platform, () if choice.narrowed_by else only)
        agent.set_meta_data(mark, "true")


def _show(pipeline: RenderedPipeline, batches: list[Fields], output_format: str) -> None:
    for number, batch in enumerate(batches, 1):
        note(describe(pipeline, batch, number, len(batches)))
    separator, to_text = ("", to_json) if output_format == "json" else ("---\n", to_yaml)
    write_result(separator.join(map(to_text, batches)))


def _annotate(agent: Agent, choice: Choice, upload_id: str) -> None:
    context = annotation.context(choice, upload_id)
    try:
        agent.annotate(
            annotation.body(choice), context, "warning" if choice.narrowed_by else "info"
        )
    except AgentError as error:
        note(f"warning: {error}; the steps are uploaded, but the build has no annotation")
