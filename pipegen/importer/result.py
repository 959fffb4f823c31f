"""What an import has done, and what is left to do. docs/importing.md has the whole checklist."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pipegen.dialects.keys import SUITE_IMAGE_KEY
from pipegen.dialects.tables import PRESETS_FILE
from pipegen.findings import Finding, counted
from pipegen.importer.decide.catalogue import CatalogueDraft
from pipegen.importer.model import ImportTarget, SourcePipeline, Sources
from pipegen.importer.read.folder import File
from pipegen.lock.selection_rules import level_condition
from pipegen.project import LoadedProject

_MOST_KEPT_APART = 20


@dataclass(frozen=True)
class ImportResult:
    project: LoadedProject
    """With the new files, which are only in memory."""
    sources: Sources
    """Without the pipelines that the project had already."""
    is_reordered: bool
    decision: CatalogueDraft | None = None
    """None if there was nothing to add."""
    files: Sequence[File] = ()
    warnings: Sequence[Finding] = ()

    def summary(self) -> Iterator[str]:
        new = {pipeline.target for pipeline in self.sources.pipelines}
        targets = dict.fromkeys(file.target for file in self.files if file.role == "pipeline")
        for target in (target for target in targets if target not in new):
            yield f"{target} already holds {', '.join(self._files_of(target))}; nothing to do"
        if not self.decision:
            return
        yield from (f"cut-over: {change}" for change in self.sources.changes)
        for pipeline in self.sources.pipelines:
            yield from self._verdict(pipeline)
        yield from _about_jobs(self.decision, self.is_reordered)
        for number, step in enumerate(_each_advice_once(self._to_do(self.decision)), 1):
            yield f"to do {number}: {step}"

    def _files_of(self, target: ImportTarget) -> list[str]:
        return [f.source.name for f in self.files if f.role == "pipeline" and f.target == target]

    def _verdict(self, pipeline: SourcePipeline) -> Iterator[str]:
        target, files = pipeline.target, self._files_of(pipeline.target)
        exceptions = {
            "order": self.is_reordered,
            "the cut-over": target.platform in self.sources.setup,
            "the fields left out above": any(
                finding.rule == "ignored-field" and finding.file in files
                for finding in self.warnings
            ),
        }
        but = " and ".join(name for name, applies in exceptions.items() if applies)
        yield f"{target} matches {', '.join(files)}" + (f" but for {but}" if but else "")
        held = len(list(self.project.plan(target.platform, [target.level]).jobs()))
        if others := held - len(pipeline.jobs()) - len(self.sources.setup.get(target.platform, ())):
            yield f"steps that {target} holds besides these: {others}"

    def _to_do(self, decision: CatalogueDraft) -> Iterator[str]:
        yield from self.sources.to_do
        bootstraps = {file.target.platform for file in self.files if file.role == "bootstrap"}
        if waiting := ", ".join(sorted(bootstraps - self.sources.setup.keys())):
            yield f"before you edit anything, run this again with --cut-over (for {waiting})"
        for platform, keys in decision.external_keys.items():
            # The cut-over takes care of a bootstrap's keys and conditions.
            is_open = platform not in bootstraps
            yield from self._to_do_on(
                platform, keys if is_open or platform in self.sources.setup else (), is_open
            )
        yield "run `pipegen lock` and `pipegen check`"
        if self.sources.setup:
            yield "start each build with `pipegen upload PLATFORM --level auto --changed`"
            yield "after a green build, delete the imported files and the scripts that upload them"
        if any(path.endswith(PRESETS_FILE) for path in self.sources.run_all):
            yield f"when you delete {PRESETS_FILE}, take it out of changes.run_all"

    def _to_do_on(
        self, platform: str, keys: Sequence[str], lacks_conditions: bool
    ) -> Iterator[str]:
        pipelines = [own for own in self.sources.pipelines if own.target.platform == platform]
        if any(pipeline.is_suite for pipeline in pipelines):
            yield f"{platform}: name the suite's script in the hardware's wrapper.command"
            if SUITE_IMAGE_KEY in keys:
                yield f"{platform}: copy {SUITE_IMAGE_KEY} from the suite's template to `setup`"
            yield f"{platform}: put what else the template adds, such as a `cd`, in `defaults`"
            keys = [key for key in keys if key != SUITE_IMAGE_KEY]
        elif any(step.machine for pipeline in pipelines for step in pipeline.jobs()):
            yield f"{platform}: put any commands that the uploader prepends in `before`"
        if keys:
            yield f"{platform}: check that other uploads define {', '.join(keys)}"
        levels = [pipeline.target.level for pipeline in pipelines if lacks_conditions]
        if levels := [n for n in levels if not level_condition(self.project.catalog, platform, n)]:
            yield f"{platform}: for --level auto, give {', '.join(levels)} a `when`"


def _each_advice_once(lines: Iterable[str]) -> Iterator[str]:
    """`a: do this` and `b: do this` become `a, b: do this`."""
    subjects: dict[str, list[str]] = {}
    for line in lines:
        *subject, advice = line.split(": ", 1)
        subjects.setdefault(advice, []).extend(subject)
    for advice, own in subjects.items():
        yield f"{', '.join(own)}: {advice}" if own else advice


def _about_jobs(decision: CatalogueDraft, is_reordered: bool) -> Iterator[str]:
    jobs = decision.jobs
    line = (
        f"{counted(sum(len(job.steps) for job in jobs), 'step')} became {counted(len(jobs), 'job')}"
    )
    if spanning := sum(len(job.platforms) > 1 for job in jobs):
        line += f", {spanning:,} on several platforms"
    if joined := sum(bool(job.existing) for job in jobs):
        line += f", {joined:,} that the project had"
    yield line
    for pieces in decision.kept_apart[:_MOST_KEPT_APART]:
        names = ", ".join(piece.existing or piece.name for piece in pieces)
        yield f"the order of the steps keeps these jobs apart: {names}"
    if more := decision.kept_apart[_MOST_KEPT_APART:]:
        yield f"and {len(more):,} more like them"
    if decision.kept_apart and not is_reordered:
        yield "--reorder joins such jobs where that cannot change what runs"
