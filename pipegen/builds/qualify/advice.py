"""What the measured times say about timeouts and shards. None of it changes the verdict."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pipegen.builds.qualify.verdict import BuildVerdict, JobOutcome
from pipegen.render.duration import CLOSE_TO_TIMEOUT, usable_minutes
from pipegen.render.pipeline import RenderedJob

_GENEROUS_SHARE = 0.25
_SPARE_SECONDS = 15 * 60
_UNEVEN_RATIO = 1.5
_UNEVEN_SECONDS = 2 * 60


@dataclass(frozen=True)
class Advice:
    level: str
    job: str
    kind: Literal["close to timeout", "generous timeout", "uneven shards"]
    detail: str


def advise(verdict: BuildVerdict) -> Iterator[Advice]:
    """Uses only attempts that passed. With several builds, the slowest counts."""
    measured: dict[tuple[str, RenderedJob], dict[int, list[float | None]]] = {}
    for number, build in enumerate(verdict.builds):
        for result in build.levels:
            for outcome in result.outcomes:
                by_build = measured.setdefault((result.level.name, outcome.run.job), {})
                by_build.setdefault(number, []).append(_seconds(outcome))
    for (level, job), by_build in measured.items():
        times = list(by_build.values())
        yield from _timeout(level, job, [seconds for shards in times for seconds in shards])
        if job.step.fields.get("parallelism"):
            yield from _balance(level, job, times)


def clock(seconds: float) -> str:
    """Such as `1h02m03s`. Rounded up, so that a time over its budget also looks over it."""
    minutes, rest = divmod(math.ceil(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m{rest:02}s" if hours else f"{minutes}m{rest:02}s"


def _seconds(outcome: JobOutcome) -> float | None:
    last, failure = outcome.run.last, outcome.failure
    return last.seconds if last and (failure is None or failure.cause == "retried") else None


def _timeout(level: str, job: RenderedJob, times: Sequence[float | None]) -> Iterator[Advice]:
    slowest = max((seconds for seconds in times if seconds is not None), default=None)
    if not job.timeout or not (usable := usable_minutes(job)) or slowest is None:
        return
    allowed, cleanup = usable * 60, job.timeout - usable
    took = f"took {clock(slowest)} of {usable}m"
    is_generous = slowest <= _GENEROUS_SHARE * allowed and allowed - slowest >= _SPARE_SECONDS
    if slowest >= CLOSE_TO_TIMEOUT * allowed:
        yield Advice(level, job.name, "close to timeout", took)
    elif is_generous and None not in times:
        enough = 5 * max(1, math.ceil(2 * slowest / 300)) + cleanup
        yield Advice(level, job.name, "generous timeout", f"{took}; a timeout of {enough} would do")


def _balance(
    level: str, job: RenderedJob, times: Sequence[Sequence[float | None]]
) -> Iterator[Advice]:
    by_build = ([seconds for seconds in shards if seconds is not None] for shards in times)
    uneven = [
        (slowest - fastest, fastest, slowest)
        for fastest, slowest in ((min(shards), max(shards)) for shards in by_build if shards)
        if slowest >= _UNEVEN_RATIO * fastest and slowest - fastest >= _UNEVEN_SECONDS
    ]
    if uneven:
        _, fastest, slowest = max(uneven)
        yield Advice(level, job.name, "uneven shards", f"from {clock(fastest)} to {clock(slowest)}")
