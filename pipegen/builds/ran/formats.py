"""The output of `pipegen tests --ran`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pipegen.builds.ran.comparison import RanComparison
from pipegen.builds.ran.evidence import Evidence, JobName
from pipegen.data import grouped
from pipegen.findings import counted, some_of
from pipegen.inventory.model import TestFunction
from pipegen.text.blocks import Block, Heading, Table

_RESULTS = ("passed", "failed", "skipped", "in no report")
_MOST_NAMED = 10


def json_fields(evidence: Evidence, test: TestFunction) -> dict[str, object]:
    if not (found := evidence.result(test)):
        return {"ran": None}
    reason = {"skip_reason": found.skip_reason} if found.result == "skipped" else {}
    return {"ran": found.result, **reason}


def by_file(evidence: Evidence, tests: Sequence[TestFunction]) -> Iterator[Block]:
    yield _summary(evidence, tests)
    rows = []
    for file, own in grouped(tests, lambda test: test.file).items():
        counts = _counts(evidence, own)
        rows.append((file, *(counts[result] for result in _RESULTS)))
    yield Table(("File", *map(str.capitalize, _RESULTS)), rows)


def by_test(
    evidence: Evidence, comparison: RanComparison, tests: Sequence[TestFunction]
) -> Iterator[Block]:
    def result(test: TestFunction) -> str:
        if (found := evidence.result(test)) and found.result != "skipped":
            return found.result
        return comparison.why_not_executed(test)

    yield _summary(evidence, tests)
    yield Table(("Test", "Result"), [(test.id, result(test)) for test in tests])


def not_executed(
    comparison: RanComparison, tests: Sequence[TestFunction], total: int
) -> Iterator[Block]:
    yield f"{len(tests):,} of {counted(total, 'test')} executed in none of the reports."
    yield Table(("Test", "Why"), [(test.id, comparison.why_not_executed(test)) for test in tests])


def remarks(comparison: RanComparison) -> Iterator[Block]:
    for title, header, rows in _remark_tables(comparison):
        if rows:
            yield Heading(title, 3)
            yield Table(header, rows)


def remark_lines(comparison: RanComparison) -> Iterator[str]:
    """For stderr, beside JSON."""
    for title, _, rows in _remark_tables(comparison):
        yield from (f"{title.lower()}: {': '.join(c for c in row if c != '-')}" for row in rows)


def _remark_tables(
    comparison: RanComparison,
) -> Iterator[tuple[str, Sequence[str], list[Sequence[str]]]]:
    alike = grouped(comparison.disagreements, lambda each: (each.job, each.text))
    yield (
        "Reports and reading disagree",
        ("Job", "Tests", "Difference"),
        [
            (_title(job), some_of([each.test_id for each in own], _MOST_NAMED), text)
            for (job, text), own in alike.items()
        ],
    )
    gaps: list[Sequence[str]] = [(_title(job), source, why) for source, job, why in comparison.gaps]
    for pipeline, jobs in grouped(comparison.unseen, lambda job: job.pipeline).items():
        names = ", ".join(job.job for job in jobs)
        gaps.append((f"{names} in {pipeline}", "-", "not in any build that was given"))
    yield "Jobs that prove nothing", ("Job", "Source", "Why"), gaps


def _title(job: JobName | None) -> str:
    return f"{job.job} in {job.pipeline}" if job else "-"


def _summary(evidence: Evidence, tests: Sequence[TestFunction]) -> str:
    counts = _counts(evidence, tests)
    parts = ", ".join(f"{counts[result]:,} {result}" for result in _RESULTS)
    return f"{counted(len(tests), 'test')}: {parts}."


def _counts(evidence: Evidence, tests: Iterable[TestFunction]) -> Counter[str]:
    return Counter(found.result if found else _RESULTS[-1] for found in map(evidence.result, tests))
