"""Which changed files concern a job, under one project's rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice

from pipegen.buildkite.build import Build
from pipegen.buildkite.globs import alternatives
from pipegen.findings import some_of
from pipegen.jobscript.script import JobScript
from pipegen.lock.selection_rules import ChangeRules, change_rules, level_rules
from pipegen.plan.model import Plan, PlannedJob
from pipegen.project import LoadedProject
from pipegen.repository.links import tracked_index
from pipegen.repository.paths import PathIndex, PathPattern
from pipegen.selection.inputs import ChangedInputs
from pipegen.selection.model import Change, Code, Reason

_MOST_FILES_NAMED = 3
_MOST_SAMPLES = 64
_ANY_NAME = "\0"


class AppliedRules:
    """The selection rules of one project, new or old, applied to a change and a plan's jobs."""

    def __init__(
        self,
        project: LoadedProject,
        plan: Plan,
        change: Change,
        index: PathIndex,
        build: Build,
        *,
        is_base: bool = False,
    ) -> None:
        """`index` holds the changed files."""
        self._project, self._plan, self._change, self._index = project, plan, change, index
        self._rules = change_rules(project, plan.platform)
        self._suffix = ", by the base's rules" if is_base else ""
        plans = project.plans_of(plan.platform)
        levels = [level for level in plan.levels if level in plans]
        self._sources = {
            (job.level, job.name): job.sources for level in levels for job in plans[level].jobs()
        }
        self.ignores_everything = index.wholly_covered(self._rules.ignore) == index.everything
        self.full_runs: dict[PlannedJob, Reason] = {}
        """The jobs that run because their whole level does."""
        for level in levels:
            condition = level_rules(project.catalog, plan.platform, level).run_all_when
            if condition.holds(build):
                reason = self._reason("run-all", f"all of {level} runs: {condition}")
                self.full_runs |= {job: reason for job in plan.jobs() if job.level in (level, None)}
        if hits := index.covered(self._rules.run_all, by_parents=True):
            text = f"everything runs: {index.describe(hits)} changed, under changes.run_all"
            self.full_runs = dict.fromkeys(plan.jobs(), self._reason("run-all", text))

    def watching_jobs(self, may_ignore: bool) -> Iterator[tuple[PlannedJob, Reason]]:
        """The jobs and setup steps that watch a changed file."""
        index, is_ignored = self._index, may_ignore and self.ignores_everything
        tree = self._change.tree
        tracked = cache(lambda: tracked_index(tree) if tree else None)
        for job in self._plan.jobs():
            sources = self._sources.get((job.level, job.name))
            if sources is None or not (job.does_work or job.is_setup):
                continue
            if is_ignored:
                hits = _watched_despite_ignore(index, sources, self._rules, tracked)
            else:
                hits = index.covered(sources, by_parents=True)
            if hits:
                yield job, self._reason("sources-changed", f"{index.describe(hits)} changed")
            elif job.does_work and not sources and not is_ignored:
                yield job, self._reason("no-sources", "it has no sources")

    def changed_input(self, script: JobScript) -> Reason | None:
        reason = self._inputs.reason(script)
        return reason and self._reason(*reason)

    def files_in_sources(self, jobs: Iterable[PlannedJob]) -> Iterator[str]:
        for sources in {self._sources.get((job.level, job.name), ()) for job in jobs}:
            yield from self._index.members(self._index.covered(sources, by_parents=True))

    def unwatched_file(self, running: Iterable[JobScript], watched: Iterable[str]) -> Reason | None:
        """Why everything runs, if there is a changed file that nothing watches."""
        inputs = self._inputs
        if not (files := inputs.unwatched([*watched, *inputs.ignored], running)):
            return None
        text = f"everything runs: no job watches {some_of(files, _MOST_FILES_NAMED)}"
        return self._reason("unwatched-file", text)

    @cached_property
    def _inputs(self) -> ChangedInputs:
        return ChangedInputs(self._project, self._plan.platform, self._change)

    def _reason(self, code: Code, text: str) -> Reason:
        return Reason(code, text + self._suffix)


def watched(
    index: PathIndex, sources: Sequence[PathPattern], rules: ChangeRules, tracked: PathIndex
) -> int:
    """For `diff`: the paths of `index` for which the rules run a job with these `sources`."""
    hits = index.covered(sources, by_parents=True) if sources else index.everything
    return (
        index.covered(rules.run_all, by_parents=True)
        | hits & ~index.wholly_covered(rules.ignore)
        | _watched_despite_ignore(index, sources, rules, lambda: tracked)
    )


def _watched_despite_ignore(
    index: PathIndex,
    sources: Sequence[PathPattern],
    rules: ChangeRules,
    tracked: Callable[[], PathIndex | None],
) -> int:
    """The matches of `sources` entries that lie wholly under `changes.ignore`.

    Such an entry wins over `ignore`, since it could never match otherwise.
    """
    exclusions = [entry for entry in sources if entry.excludes]
    found = 0
    for entry in (entry for entry in sources if rules.ignore and not entry.excludes):
        hits = index.covered([entry, *exclusions], by_parents=True)
        if hits and (
            _is_written_under(entry, rules.ignore)
            or _has_only_ignored_files([entry, *exclusions], rules.ignore, tracked())
        ):
            found |= hits
    return found


def _is_written_under(entry: PathPattern, ignore: Sequence[PathPattern]) -> bool:
    """Whether `ignore` matches the entry itself, with a made-up name for each wildcard."""
    samples = [
        "".join(_ANY_NAME if len(token) > 1 or token in "*?" else token for token in tokens)
        for tokens in islice(alternatives(entry.text), _MOST_SAMPLES)
    ]
    return bool(PathIndex([*samples, *(f"{each}/{_ANY_NAME}" for each in samples)]).covered(ignore))


def _has_only_ignored_files(
    patterns: Sequence[PathPattern], ignore: Sequence[PathPattern], tracked: PathIndex | None
) -> bool:
    """True for a folder of only Markdown files, for example, when `**/*.md` is ignored."""
    if tracked is None or not (files := tracked.covered(patterns, by_parents=True)):
        return False
    return not files & ~tracked.wholly_covered(ignore)
