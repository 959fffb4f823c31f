"""Merging new samples into a job's timing, so that noise changes nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from statistics import median

from pipegen.builds.measure.samples import Sample
from pipegen.catalog.timings import SMALL_FILES, Timing, timing_key
from pipegen.project import LoadedProject

# A time counts as changed only if it differs by more than this share, and by these seconds.
_NOISE = 0.2
_JOB_NOISE_SECONDS = 30
_FILE_NOISE_SECONDS = 5
# The names go into the job's script, which Linux limits to 128 KiB.
_MOST_FILES = 500


def merge(
    old: Timing | None, samples: Sequence[Sample], has_own_copies: bool, tracked: Set[str]
) -> Timing | None:
    """`tracked` has the dotted names of the repository's files. None if no time is known."""
    before = old or Timing(0, {})
    samples = _with_small_files_joined(samples, before)
    files = {} if has_own_copies else _files(before, samples, tracked)
    overhead = _overhead(before, samples, sum(files.values()), has_own_copies)
    if old and not _has_changed(old.seconds, overhead + sum(files.values()), _JOB_NOISE_SECONDS):
        if not old.files and not files:
            return old
        noise = max(_FILE_NOISE_SECONDS, old.seconds / 100)
        files = {
            name: _unless_noise(old.files.get(name), new, noise) for name, new in files.items()
        }
        if old.files and files:
            # The overhead is a difference of two noisy times. It is 0 until a build is measured.
            noise = max(_JOB_NOISE_SECONDS, old.seconds / 10 if old.overhead else 0)
            overhead = _unless_noise(old.overhead, overhead, noise)
    rounded = {name: round(new) for name, new in files.items() if round(new)}
    total = round(overhead) + sum(rounded.values())
    return Timing(total, rounded) if total or any(s.passed and s.files for s in samples) else old


def without_removed_jobs(
    timings: Mapping[str, Timing], project: LoadedProject
) -> dict[str, Timing]:
    """A job that still exists keeps its times on other hardware too, since it may move back."""
    keys = {
        timing_key(plan.platform, job.level, job.name, hardware)
        for plan in project.plans()
        for job in plan.jobs()
        for hardware in (None, *project.catalog.hardware(plan.platform))
    }
    return {key: timing for key, timing in timings.items() if key in keys}


def _with_small_files_joined(samples: Sequence[Sample], old: Timing) -> list[Sample]:
    """Sum the quick files under one name. A file that the timings already list stays listed."""
    longest: dict[str, float] = defaultdict(float)
    for sample in samples:
        for name, seconds in sample.files.items():
            longest[name] = max(longest[name], seconds)
    new = [
        n
        for n in longest.keys() - old.files.keys()
        if n and _is_slow_enough_to_list(longest[n], old)
    ]
    new.sort(key=lambda name: (-longest[name], name))
    listed = {*old.files, *new[: max(0, _MOST_FILES - len(old.files))]}
    joined = []
    for sample in samples:
        files: dict[str, float] = defaultdict(float)
        for name, seconds in sample.files.items():
            files[name if name in listed else SMALL_FILES] += seconds
        joined.append(replace(sample, files=files))
    return joined


def _files(old: Timing, samples: Sequence[Sample], tracked: Set[str]) -> dict[str, float]:
    # A build that passed shows all of the job's files. Other samples may show only some.
    is_complete = any(s.passed and s.files and s.shard_seconds for s in samples)
    seen = {name for sample in samples if sample.passed or not is_complete for name in sample.files}
    files: dict[str, float] = {} if is_complete else dict(old.files)
    # If none of the measured files is tracked, the job's tests are in another repository.
    if not tracked.isdisjoint(seen):
        files = {name: files[name] for name in files if name in tracked or name == SMALL_FILES}
    for name in seen:
        times = [(sample.files[name], sample.passed) for sample in samples if name in sample.files]
        files[name] = _estimate(old.files.get(name, 0), times)
    return {
        name: new
        for name, new in files.items()
        if name in old.files or _is_slow_enough_to_list(new, old)
    }


def _overhead(old: Timing, samples: Sequence[Sample], tests: float, has_own_copies: bool) -> float:
    times = []
    for sample in samples:
        shards = sample.shard_seconds
        if shards and (has_own_copies or not tests):
            times.append((max(shards), sample.passed))
        elif shards and sample.passed:
            outside = sum(shards) - (sum(sample.files.values()) or tests)
            times.append((max(0, outside) / len(shards), True))
    # An old timing without files includes the tests, so they are subtracted.
    return _estimate(old.overhead if old.files else max(0, old.seconds - tests), times)


def _is_slow_enough_to_list(seconds: float, old: Timing) -> bool:
    """After the first measurement a file must take longer, so that noise adds no line."""
    return seconds >= (_FILE_NOISE_SECONDS if old.files else 1)


def _estimate(old: float, times: Sequence[tuple[float, bool]]) -> float:
    """The median of the runs that passed. If none passed, the time can only grow."""
    passed = [seconds for seconds, has_passed in times if has_passed]
    return median(passed) if passed else max([old, *(seconds for seconds, _ in times)])


def _unless_noise(old: int | None, new: float, noise: float) -> float:
    return new if old is None or _has_changed(old, new, noise) else old


def _has_changed(old: float, new: float, noise: float) -> bool:
    return abs(new - old) > max(_NOISE * old, noise)
