"""Where the reports and the reading of the project disagree, and which jobs prove nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipegen.builds.ran.evidence import Evidence, JobEvidence, JobName
from pipegen.data import grouped
from pipegen.inventory.commands.job_commands import TestCommand
from pipegen.inventory.model import TestFunction
from pipegen.inventory.runs import TestRun


class MissingEvidence(NamedTuple):
    source: str
    job: JobName | None
    why: str


class Disagreement(NamedTuple):
    job: JobName | None
    test_id: str
    text: str


class RanComparison:
    def __init__(self, evidence: Evidence, tests: Sequence[TestFunction]) -> None:
        """Only `tests` are compared."""
        self.gaps: list[MissingEvidence] = []
        self._evidence, self._inventory = evidence, evidence.inventory
        self._tests = {test.id: test for test in tests}
        self._commands = {
            JobName(job.pipeline, job.name): job.found.commands for job in self._inventory.jobs
        }
        self._runs: dict[JobName, dict[str, TestRun]] = {}
        for test in tests:
            for run in self._inventory.runs(test):
                self._runs.setdefault(JobName(*run[:2]), {})[test.id] = run
        self._proven: set[JobName] = set()
        found = [each for own in evidence.jobs for each in self._compare(own)]
        self.disagreements = list(dict.fromkeys(found))
        seen = {own.job for own in evidence.jobs}
        self.unseen = [job for job in self._runs if job not in seen]
        """The jobs that no source is known to be of."""
        self._gaps_by_job = grouped(self.gaps, lambda gap: gap.job)

    def why_not_executed(self, test: TestFunction) -> str:
        runs = self._inventory.runs(test)
        open_jobs = [job for run in runs if (job := JobName(*run[:2])) not in self._proven]
        if found := self._evidence.result(test):
            why = f"skipped: {found.skip_reason}".removesuffix(": ")
        elif not runs:
            why = f"no job runs it: it {self._inventory.reason(test)}"
        else:
            why = "in no report"
        if open_jobs and (not found or any(job in self._gaps_by_job for job in open_jobs)):
            why += f"; no proof from {', '.join(dict.fromkeys(j.job for j in open_jobs))}"
        return why

    def _compare(self, own: JobEvidence) -> Iterator[Disagreement]:
        if gap := own.gap or self._unreported_command(own):
            self.gaps.append(MissingEvidence(own.source, own.job, gap))
        elif own.job:
            self._proven.add(own.job)
        files = {test.file for test in self._tests.values()} if own.unknown else ()
        for test_id in own.unknown:
            if test_id.partition("::")[0] in files:
                yield Disagreement(own.job, test_id, "reported, but not found by reading its file")
        if own.is_optional:  # the reading leaves optional jobs out on purpose
            return
        if own.job:
            yield from self._of_job(own, own.job, is_complete=not gap)
            return
        for test_id, found in own.results.items():
            test = self._tests.get(test_id)
            if test and found.result != "skipped":
                if not (runs := self._inventory.runs(test)):
                    yield Disagreement(None, test_id, "executed, but read as run by no job")
                elif all(run.skipped for run in runs):
                    yield Disagreement(None, test_id, "executed, but read as always skipped")

    def _of_job(self, own: JobEvidence, job: JobName, is_complete: bool) -> Iterator[Disagreement]:
        runs = self._runs.get(job, {})
        is_declared = any(command.is_declared for command in self._commands.get(job, ()))
        reading = "the job's `runs`" if is_declared else "the job's commands"
        for test_id in own.results:
            if test_id in self._tests and test_id not in runs:
                yield Disagreement(job, test_id, f"reported, but not selected by {reading}")
        for test_id, run in runs.items():
            file, found = self._tests[test_id].file, own.results.get(test_id)
            if found and found.result != "skipped":
                text = "executed, but read as always skipped" if run.skipped else ""
            elif found or file in own.skipped_files:
                reason = found.skip_reason if found else own.skipped_files[file]
                is_surprise = run.certain and not run.skipped
                text = f"read as running, but skipped: {reason}" if is_surprise else ""
            else:
                is_missing = is_complete and run.certain
                text = f"selected by {reading}, but not reported" if is_missing else ""
            if text:
                yield Disagreement(job, test_id, text.removesuffix(": "))

    def _unreported_command(self, own: JobEvidence) -> str | None:
        """Of several commands, only some may write a report, or all may write the same file."""
        commands = self._commands.get(own.job, ()) if own.job else ()
        for command in commands if len(commands) > 1 else ():
            tests = _certain_tests(command)
            if tests and not any(t.id in own.results or t.file in own.skipped_files for t in tests):
                return f"no report has the tests of one of its commands, such as {tests[0].id}"
        return None


def _certain_tests(command: TestCommand) -> list[TestFunction]:
    if command.is_declared or not command.is_certain:
        return []
    groups = command.selection.groups.items()
    return [test for group, (is_certain, _) in groups if is_certain for test in group.tests]
