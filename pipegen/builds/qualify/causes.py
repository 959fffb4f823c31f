"""Whether a job passed, and if not, what kind of failure it was."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pipegen.buildkite.graph import Graph
from pipegen.buildkite.steps import walk
from pipegen.builds.qualify.runs import JobRun, Matcher
from pipegen.builds.rest import JobRecord
from pipegen.data import KeyPath
from pipegen.render.pipeline import RenderedPipeline

Cause = Literal[
    "test failure",
    "timeout",
    "lost agent",
    "infrastructure",
    "never scheduled",
    "stopped by a dependency",
    "canceled",
    "unfinished",
    "retried",
    "different pipeline",
]

LEFT_OUT = ("skipped", "broken")

_TIMEOUT_STATUS = 124  # of timeout(1), and of a job that `cleanup_minutes` stops
_AGENT_GONE_STATUSES = (-1, 255)
_INFRASTRUCTURE_STATUSES = {
    -7: "a container was lost, often for lack of memory",
    -10: "a container never connected",
    94: "the lock of the git mirror timed out",
}
_AGENT_GONE_REASONS = ("agent_stop", "stack_error", "process_run_error")
_AGENT_REFUSED_REASONS = ("agent_refused", "agent_incompatible", "signature_rejected")
_STOPPED_BY_FAILURE = ("waiting_failed", "blocked_failed", "unblocked_failed")
_WITHOUT_AGENT = ("scheduled", "limited", "expired")
_HOLDS_UP_OTHERS = ("failed", "timed_out", "canceled", "expired")


@dataclass(frozen=True)
class Failure:
    cause: Cause
    detail: str


def failure_of(run: JobRun, obstacle: str | None) -> Failure | None:
    """Why the job does not qualify, or None. `obstacle` comes from `obstacles`."""
    if run.last is None:
        return Failure("never scheduled", "missing from the build")
    *earlier, last = (_failure_of_attempt(record, run, obstacle) for record in run.attempts)
    if last:
        soft = "; soft failure" if run.last.soft_failed else ""
        retried = f"; retries: {run.retries}" if run.retries else ""
        return Failure(last.cause, last.detail + soft + retried)
    if run.mismatch:
        return Failure("different pipeline", run.mismatch)
    if run.last.is_superseded:
        return Failure("retried", "its last attempt is not in the build")
    if run.retries:
        first = next((f", after: {failure.cause}" for failure in earlier if failure), "")
        return Failure("retried", f"passed at attempt {run.retries + 1}{first}")
    return None


def last_attempt_passed(run: JobRun) -> bool:
    return bool(
        run.last and not run.last.is_superseded and not _failure_of_attempt(run.last, run, None)
    )


def has_passed(record: JobRecord) -> bool:
    """A soft failure is a failure."""
    has_failed = record.exit_status or record.soft_failed or has_timed_out(record)
    return record.state == "passed" and not has_failed


def has_timed_out(record: JobRecord) -> bool:
    # A job that times out is sent a cancel signal, and passes if it then exits with 0.
    was_stopped = record.signal_reason == "cancel" or record.exit_status == _TIMEOUT_STATUS
    return record.state == "timed_out" or (record.state in ("passed", "failed") and was_stopped)


def obstacles(pipeline: RenderedPipeline, matcher: Matcher) -> dict[KeyPath, str]:
    """For each step that cannot start, the failed or blocked step that it waits for."""
    graph = Graph.of_steps(walk(pipeline.document))
    own = {
        job.step.path: next(_reasons_to_wait(job.name, matcher.records(job)), None)
        for job in pipeline.jobs
    }
    found: dict[KeyPath, str] = {}
    for path in graph.order():
        upstream = (own.get(need) or found.get(need) for need in graph.ends_after[path])
        if obstacle := next(filter(None, upstream), None):
            found[path] = obstacle
    return found


def _reasons_to_wait(name: str, records: list[JobRecord]) -> Iterator[str]:
    for record in records:
        if record.type == "manual" and record.state == "blocked":
            yield f"{name} was not unblocked"
        elif record.state in _HOLDS_UP_OTHERS and not (record.soft_failed or record.is_superseded):
            yield f"{name} did not pass"


def _failure_of_attempt(record: JobRecord, run: JobRun, obstacle: str | None) -> Failure | None:
    state = record.state or "unknown"
    if state in ("timed_out", "timing_out"):
        return Failure("timeout", "stopped at the step's timeout")
    is_trigger = run.job.step.kind == "trigger"
    has_run = is_trigger or record.started_at or record.exit_status is not None
    if state == "passed" or (state == "failed" and (has_run or record.signal_reason)):
        return _failure_after_start(record, is_trigger)
    if state in _WITHOUT_AGENT:
        return Failure("never scheduled", f"no agent took it ({state})")
    if state in _STOPPED_BY_FAILURE:
        return Failure("stopped by a dependency", obstacle or "an earlier step failed")
    if state in LEFT_OUT and (record.broken_reason or not obstacle):
        return Failure("never scheduled", f"left out ({record.broken_reason or state})")
    if record.started_at is None and (obstacle or state == "blocked"):
        return Failure("stopped by a dependency", obstacle or "a block step was not unblocked")
    if state == "failed":
        return Failure("never scheduled", "it failed without starting")
    if state in ("canceled", "canceling"):
        return Failure("canceled", "while it ran" if record.started_at else "before it started")
    return Failure("unfinished", f"its state is {state}")


def _failure_after_start(record: JobRecord, is_trigger: bool) -> Failure | None:
    status, reason = record.exit_status, record.signal_reason
    exited = "no exit status" if status is None else f"exit status {status}"
    if has_timed_out(record):
        return Failure("timeout", exited if status else f"stopped by a signal, {exited}")
    if status in _INFRASTRUCTURE_STATUSES:
        return Failure("infrastructure", f"{exited}: {_INFRASTRUCTURE_STATUSES[status]}")
    if reason in _AGENT_REFUSED_REASONS:
        return Failure("never scheduled", f"the agent did not run it ({reason})")
    if reason in _AGENT_GONE_REASONS or status in _AGENT_GONE_STATUSES:
        return Failure(
            "lost agent", f"{exited}, {reason}" if reason in _AGENT_GONE_REASONS else exited
        )
    if record.state == "failed" and status is None and not is_trigger:
        return Failure("lost agent", "it started, but no exit status came back")
    if record.state == "failed" or status or record.soft_failed:
        return Failure("test failure", "the triggered build failed" if is_trigger else exited)
    if not is_trigger and (status is None or record.seconds is None):
        lacks = "exit status" if status is None else "start and finish"
        return Failure("unfinished", f"marked as passed, but has no {lacks}")
    return None
