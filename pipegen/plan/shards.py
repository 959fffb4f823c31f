"""Measured time in a plan: how many shards a job gets, and which test files each one runs.

The result is part of users' render hashes, so it must not depend on anything but its input.
"""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from pipegen.buildkite.steps import copies
from pipegen.catalog.harness import Shard
from pipegen.catalog.timings import SMALL_FILES, Timing, timing_key
from pipegen.findings import Finding, has_errors
from pipegen.plan.model import PlannedJob

_MOST_SHARDS = 500  # Buildkite takes no more jobs in one upload
_MOST_SWAPS = 100

_File = tuple[int, str]
"""Seconds and name."""


class Share(NamedTuple):
    """One shard's part of a job."""

    files: tuple[str, ...]
    seconds: float


def key_of(job: PlannedJob) -> str:
    return timing_key(job.platform, job.level, job.name, job.spec.hardware)


def with_timing(
    job: PlannedJob, timings: Mapping[str, Timing], findings: list[Finding]
) -> PlannedJob:
    """The job with its measured time. With `shard`, also with the `parallelism` that it needs."""
    spec, timing = job.spec, timings.get(key_of(job)) if job.kind == "command" else None
    if not spec.shard:
        return replace(job, timing=timing) if timing else job
    if other := next((name for name in ("parallelism", "matrix") if getattr(spec, name)), None):
        message = f'"{job.name}" cannot have both shard and {other}'
        findings.append(job.layers.locate("shard").finding("conflicting-fields", message))
    elif not spec.shard.minutes:
        message = "shard needs minutes: how long each shard should take at most"
        if not has_errors(findings):  # or else a wrong value may have been dropped
            findings.append(job.layers.locate("shard").finding("missing-field", message))
    elif timing and (count := shard_count(timing, spec.shard)) > 1:
        spec = spec.model_copy(update={"parallelism": count})
    return replace(job, spec=spec, timing=timing)


def shares_of(job: PlannedJob) -> tuple[Share, ...]:
    """Empty unless pipegen splits the job."""
    count = job.spec.parallelism
    if job.spec.shard and job.timing and isinstance(count, int):
        return pack(job.timing, count)
    return ()


def expected_minutes(job: PlannedJob) -> list[float] | None:
    """For each shard or matrix cell. None if the job has not been measured."""
    if (timing := job.timing) is None:
        return None
    if shares := shares_of(job):
        return [share.seconds / 60 for share in shares]
    count = copies({"parallelism": job.spec.parallelism, "matrix": job.spec.matrix})
    tests = sum(timing.files.values()) / (1 if job.spec.matrix else count)
    return [(timing.overhead + tests) / 60] * count


def shard_count(timing: Timing, shard: Shard) -> int:
    """The fewest shards that fit. If none do, the fewest that are as quick as the most allowed."""

    def slowest(count: int) -> float:
        return max(share.seconds for share in pack(timing, count))

    seconds, most = (shard.minutes or 0) * 60, min(shard.max, _MOST_SHARDS)
    # Many shards would each take a little off the small files' time. That is not worth a machine.
    target = seconds if slowest(most) <= seconds else slowest(most) * 1.05
    return bisect_left(range(1, most), True, key=lambda count: slowest(count) <= target) + 1


@lru_cache(maxsize=1024)
def pack(timing: Timing, count: int) -> tuple[Share, ...]:
    """Give the longest file to the emptiest shard, and so on; then even the shards out."""
    files = [(seconds, name) for name, seconds in timing.files.items() if name != SMALL_FILES]
    shards: list[list[_File]] = [[] for _ in range(count)]
    loads = [(0, index) for index in range(count)]
    for file in sorted(files, reverse=True):
        load, index = loads[0]
        shards[index].append(file)
        heapq.heapreplace(loads, (load + file[0], index))
    for _ in range(_MOST_SWAPS):
        if not _relieve_slowest(shards):
            break
    shared = timing.overhead + timing.files.get(SMALL_FILES, 0) / count
    return tuple(
        Share(tuple(sorted(name for _, name in shard)), shared + _load(shard)) for shard in shards
    )


def _relieve_slowest(shards: list[list[_File]]) -> bool:
    """Swap a file of the slowest shard for a shorter one of another shard, if that helps."""
    slowest = max(shards, key=_load)
    for other in sorted(shards, key=_load):
        if (gap := _load(slowest) - _load(other)) < 2:
            return False
        swaps = ((a, b) for a in slowest for b in other if 0 < a[0] - b[0] < gap)
        # A swap that moves half of the gap leaves the two shards even.
        if best := min(swaps, key=lambda s: abs(gap - 2 * (s[0][0] - s[1][0])), default=None):
            longer, shorter = best
            slowest[slowest.index(longer)], other[other.index(shorter)] = shorter, longer
            return True
    return False


def _load(shard: list[_File]) -> int:
    return sum(seconds for seconds, _ in shard)
