"""Give each new job a short name. If it is taken, add a word that tells the jobs apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise

from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.keys import derive_key
from pipegen.importer.decide.draft import Match
from pipegen.importer.decide.inheritance import FieldDiffs
from pipegen.importer.model import ImportTarget, SourcePipeline, SourceStep
from pipegen.importer.names import Names, name_candidates, slug
from pipegen.importer.read.pipeline import outside_keys
from pipegen.plan.model import walk
from pipegen.project import LoadedProject


class JobNames:
    def __init__(
        self, project: LoadedProject, diffs: FieldDiffs, groups: Mapping[SourceStep, Match]
    ) -> None:
        self._project, self._diffs, self._groups = project, diffs, groups
        self._keys = {target: _owners_of_keys(own) for target, own in diffs.pipelines.items()}

    def clashes_with_a_key(self, name: str, step: SourceStep, target: ImportTarget) -> bool:
        """Whether the name, or the key derived from it, is another step's key."""
        keys = [name] if step.step.key else [name, derive_key(*target, name)]
        return any(self._keys[target].get(key, step) is not step for key in keys)

    def assign(self, jobs: Sequence[Match]) -> None:
        """The job with the most steps gets the plain name."""
        names = Names(self._taken())
        # Words that also describe the first job of a name cannot tell a second job from it.
        words_of_first = {
            name: {*job.runs, *chain(*job.runs.values())}
            for name, job in self._project.expansion.placements.items()
        }
        following = dict(pairwise(jobs))
        for job in sorted(jobs, key=lambda job: -len(job.steps)):
            (plain, *longer), features = self._candidates(job), self._features(job)
            common = words_of_first.setdefault(plain, {*longer, *features, *chain(*job.steps)})
            common = common if self._is_usable(plain, job) else set()
            candidates = [plain, *(candidate for candidate in longer if candidate not in common)]
            if job.first_step[1].kind == "wait" and job in following:
                candidates.append(f"{plain}-before-{self._candidates(following[job])[0]}")
            candidates += [f"{plain}-{word}" for word in features if word not in common]
            usable = [candidate for candidate in candidates if self._is_usable(candidate, job)] or [
                f"{plain}-job"
            ]
            job.name = job.existing or names.claim(*usable)

    def _is_usable(self, name: str, job: Match) -> bool:
        return not any(self.clashes_with_a_key(name, step, t) for t, step in job.steps.items())

    def _taken(self) -> Iterator[str]:
        catalog, expansion = self._project.catalog, self._project.expansion
        yield from (*expansion.placements, *catalog.jobs, *catalog.bases)
        yield from (f"group-{group.name}" for group in self._groups.values())
        for inherited in self._diffs.inherited.values():
            yield from self._diffs.setup_steps(inherited)
        yield from (entry.key for plan in self._project.plans() for entry in walk(plan.entries))

    def _candidates(self, job: Match) -> list[str]:
        target, step = job.first_step
        group = self._diffs.pipelines[target].groups.get(step)
        return name_candidates(step, group, self._project.catalog.levels)

    def _features(self, job: Match) -> list[str]:
        """Words that describe the job. The last resort is its first platform and level."""
        step = job.first_step[1]
        choice, group = self._diffs.hardware.chosen.get(step), self._groups.get(step)
        return [
            *_if_all_equal(job.platforms),
            *_if_all_equal([target.level for target in job.steps]),
            *([group.name] if group else []),
            *([choice.name, f"{choice.gpus}gpu"] if choice else []),
            *filter(None, map(slug, (preview(step.step.key or ""), *step.script.split()[-1:]))),
            "-".join(job.first_step[0]),
        ]


def _owners_of_keys(pipeline: SourcePipeline) -> dict[str, SourceStep | None]:
    outside = dict.fromkeys(map(preview, outside_keys(pipeline)))
    return outside | {preview(step.step.key or ""): step for step in pipeline.walk()}


def _if_all_equal(names: Sequence[str]) -> list[str]:
    return list(names)[:1] if len(set(names)) == 1 else []
