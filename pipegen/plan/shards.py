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

from pipegen import limits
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
        if not has_errors(findings):  # a wrong `minutes` has been reported and dropped
            findings.append(job.layers.locate("shard").finding("missing-field", message))
    elif timing and len(timing.files) > limits.TIMED_FILES:
        message = (
            f'the timings list over {limits.TIMED_FILES:,} files for "{job.name}", too many for its'
            " script; remove its entry and run `pipegen measure`"
        )
        findings.append(job.layers.locate("shard").finding("input-limit", message))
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
    """The fewest shards that meet `minutes`, or else that are about as fast as `max` shards."""

    def slowest(count: int) -> float:
        return max(share.seconds for share in pack(timing, count))

    seconds, most = (shard.minutes or 0) * 60, min(shard.max, _MOST_SHARDS)
    # Allow 5% more, so that no machine is added only to split the small files further.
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
    totals = [load for load, _ in sorted(loads, key=lambda each: each[1])]
    for _ in range(_MOST_SWAPS):
        if not _relieve_slowest(shards, totals):
            break
    shared = timing.overhead + timing.files.get(SMALL_FILES, 0) / count
    return tuple(
        Share(tuple(sorted(name for _, name in shard)), shared + total)
        for shard, total in zip(shards, totals, strict=True)
    )


def _relieve_slowest(shards: list[list[_File]], totals: list[int]) -> bool:
    """Swap a file of the slowest shard for a shorter one of another shard, if that helps."""
    slowest = totals.index(max(totals))
    longer = _first_by_seconds(shards[slowest])
    for other in sorted(range(len(shards)), key=totals.__getitem__):
        if (gap := totals[slowest] - totals[other]) < 2:
            return False
        if swap := _best_swap(longer, _first_by_seconds(shards[other]), gap):
            a, b = swap
            moved = shards[slowest][a][0] - shards[other][b][0]
            shards[slowest][a], shards[other][b] = shards[other][b], shards[slowest][a]
            totals[slowest] -= moved
            totals[other] += moved
            return True
    return False


def _first_by_seconds(shard: list[_File]) -> dict[int, int]:
    """For each time, the index of the first file that takes it."""
    return {seconds: index for index, (seconds, _) in reversed(list(enumerate(shard)))}


def _best_swap(longer: dict[int, int], shorter: dict[int, int], gap: int) -> tuple[int, int] | None:
    """The indexes of the two files. A swap that moves half of the gap evens the shards out."""
    times, swaps = sorted(shorter), []
    for seconds, index in longer.items():
        nearest = bisect_left(times, seconds - gap / 2)
        for other in times[max(nearest - 1, 0) : nearest + 1]:
            if 0 < seconds - other < gap:
                swaps.append((abs(gap - 2 * (seconds - other)), index, shorter[other]))
    return min(swaps)[1:] if swaps else None
