"""What an import has done, and what is left to do. See docs/guide/import.md."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pipegen.data import grouped
from pipegen.dialects.model import ToDo
from pipegen.findings import Finding, counted, some_of
from pipegen.importer.decide.catalogue import CatalogueDraft
from pipegen.importer.model import ImportTarget, SourcePipeline, Sources
from pipegen.importer.read.files import BOOTSTRAP, File, names_of
from pipegen.importer.read.sources import pipeline_targets
from pipegen.lock.selection_rules import level_condition
from pipegen.project import LoadedProject

_MOST_LISTED = 20


@dataclass(frozen=True)
class ImportResult:
    project: LoadedProject
    """With the new files, which are only in memory."""
    sources: Sources
    """Without the pipelines that the project had already."""
    is_reordered: bool
    draft: CatalogueDraft | None = None
    """None if there was nothing to add."""
    files: Sequence[File] = ()
    warnings: Sequence[Finding] = ()

    def summary(self) -> Iterator[str]:
        new = {pipeline.target for pipeline in self.sources.pipelines}
        for target in (target for target in pipeline_targets(self.files) if target not in new):
            yield f"{target} already holds {names_of(self._files_of(target))}; nothing to do"
        if not self.draft:
            return
        yield from (f"cut-over: {change}" for change in self.sources.changes)
        for pipeline in self.sources.pipelines:
            yield from self._verdict(pipeline)
        yield from _about_jobs(self.draft, self.is_reordered)
        for number, text in enumerate(_each_text_once(self._to_do(self.draft)), 1):
            yield f"to do {number}: {text}"

    def _files_of(self, target: ImportTarget) -> list[File]:
        return [file for file in self.files if target in file.targets]

    def _verdict(self, pipeline: SourcePipeline) -> Iterator[str]:
        target, files = pipeline.target, self._files_of(pipeline.target)
        with_ignored = {
            finding.file for finding in self.warnings if finding.rule == "ignored-field"
        }
        exceptions = {
            "order": self.is_reordered,
            "the cut-over": target.platform in self.sources.setup,
            "the fields left out above": any(file.source.name in with_ignored for file in files),
        }
        but = " and ".join(name for name, applies in exceptions.items() if applies)
        yield f"{target} matches {names_of(files)}" + (f" but for {but}" if but else "")
        held = len(list(self.project.plan(target.platform, [target.level]).jobs()))
        if others := held - len(pipeline.jobs()) - len(self.sources.setup.get(target.platform, ())):
            yield f"steps that {target} holds besides these: {others}"

    def _to_do(self, draft: CatalogueDraft) -> Iterator[ToDo]:
        bootstraps = {name for f in self.files if f.role == BOOTSTRAP for name in f.platforms}
        if not_cut_over := sorted(bootstraps - self.sources.setup.keys()):
            text = "before you edit anything, run this again with --cut-over"
            yield ToDo("", f"{text} (for {', '.join(not_cut_over)})")
        for platform, names in draft.placeholders.items():
            text = "give this hardware its queue, image and runner, which are not in the files"
            yield ToDo(platform, f"{text}: {', '.join(names)}")
        yield from self.sources.to_do
        for platform, pipelines in self.sources.by_platform.items():
            # The cut-over deals with a bootstrap's keys and conditions.
            known = {k for own in pipelines for d in own.dialects for k in d.outside_keys}
            keys = [key for key in draft.external_keys[platform] if key not in known]
            if keys and platform not in not_cut_over:
                yield ToDo(platform, f"check that other uploads define {', '.join(keys)}")
            levels = [own.target.level for own in pipelines if platform not in bootstraps]
            if levels := [
                n for n in levels if not level_condition(self.project.catalog, platform, n)
            ]:
                yield ToDo(platform, f"for --level auto, give {', '.join(levels)} a `when`")
        yield ToDo("", "run `pipegen lock` and `pipegen check`; mend what it finds, or `waive` it")
        if self.sources.setup:
            yield ToDo("", "start each build with `pipegen upload PLATFORM --level auto --changed`")
            yield ToDo(
                "",
                "after a green build, delete the imported files and the scripts that upload them,"
                " unless an item above says that a step still uploads them",
            )


def _each_text_once(items: Iterable[ToDo]) -> Iterator[str]:
    """`a: do this` and `b: do this` become `a, b: do this`."""
    for text, alike in grouped(items, lambda item: item.text).items():
        subjects = list(dict.fromkeys(item.subject for item in alike if item.subject))
        yield f"{some_of(subjects, _MOST_LISTED)}: {text}" if subjects else text


def _about_jobs(draft: CatalogueDraft, is_reordered: bool) -> Iterator[str]:
    jobs = draft.jobs
    steps = {step.location for job in jobs for step in job.steps.values()}
    line = f"{counted(len(steps), 'step')} became {counted(len(jobs), 'job')}"
    if spanning := sum(len(job.platforms) > 1 for job in jobs):
        line += f", {spanning:,} on several platforms"
    if joined := sum(bool(job.existing) for job in jobs):
        line += f", {joined:,} that the project had"
    yield line
    for reason, names in grouped(draft.not_joined, draft.not_joined.__getitem__).items():
        yield f"steps like {some_of(names, _MOST_LISTED)} became jobs of their own, since {reason}"
    for pieces in draft.kept_apart[:_MOST_LISTED]:
        names = [piece.existing or piece.name for piece in pieces]
        yield f"the order of the steps keeps these jobs apart: {', '.join(names)}"
    if more := draft.kept_apart[_MOST_LISTED:]:
        yield f"and {len(more):,} more like them"
    if draft.kept_apart and not is_reordered:
        yield "--reorder joins such jobs where that cannot change what runs"
