"""How each job of a pipeline fared in an earlier build, for `--failed-in`."""

from __future__ import annotations

from functools import partial

from pipegen.builds.differences import other_commands, other_queue
from pipegen.builds.qualify.causes import LEFT_OUT, last_attempt_passed
from pipegen.builds.qualify.runs import JobRun, Matcher
from pipegen.builds.rest import BuildRecord
from pipegen.render.pipeline import RenderedJob, RenderedPipeline
from pipegen.selection.model import EarlierBuild, EarlierResult


def earlier_build(build: BuildRecord) -> EarlierBuild:
    return EarlierBuild(f"build {build.number}", build.commit, partial(_results, Matcher(build)))


def _results(matcher: Matcher, pipeline: RenderedPipeline) -> dict[str, EarlierResult]:
    return {
        job.planned.key: _result(job, matcher, pipeline)
        for job in pipeline.jobs
        if job.planned and job.step.kind in ("command", "trigger")
    }


def _result(job: RenderedJob, matcher: Matcher, pipeline: RenderedPipeline) -> EarlierResult:
    """Only a record of the same job that passed counts, in each shard and matrix cell."""
    runs, records = matcher.runs(job), matcher.records(job)
    if runs and all(map(last_attempt_passed, runs)):
        return "changed" if any(_differs(run, pipeline) for run in runs) else "passed"
    # An optional job that nobody asked for also has a record, and that can look like a failure.
    if job.on_request:
        return "failed" if any(record.started_at for record in records) else "absent"
    was_due = any(record.state not in (*LEFT_OUT, "blocked") for record in records)
    return "failed" if was_due else "absent"


def _differs(run: JobRun, pipeline: RenderedPipeline) -> bool:
    record, step = run.attempts[-1], run.job.step
    return bool(
        run.mismatch
        or other_commands(record, step, run.cell)
        or other_queue(record, step, run.cell, pipeline.document)
    )
