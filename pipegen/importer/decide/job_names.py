"""A short name for each new job, with a word for what sets it apart if the name is taken."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise

from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.keys import derive_key
from pipegen.importer.decide.draft import Match
from pipegen.importer.decide.inheritance import Needs
from pipegen.importer.model import ImportTarget, SourcePipeline, SourceStep
from pipegen.importer.names import Names, name_candidates, slug
from pipegen.importer.read.pipeline import outside_keys
from pipegen.plan.model import walk
from pipegen.project import LoadedProject


class JobNames:
    def __init__(
        self, project: LoadedProject, needs: Needs, groups: Mapping[SourceStep, Match]
    ) -> None:
        self._project, self._needs, self._groups = project, needs, groups
        self._keys = {target: _owners_of_keys(own) for target, own in needs.pipelines.items()}

    def is_anothers_key(self, name: str, step: SourceStep, target: ImportTarget) -> bool:
        """A job of that name would make `depends_on` ambiguous, or have a key that is taken."""
        keys = [name] if step.step.key else [name, derive_key(*target, name)]
        return any(self._keys[target].get(key, step) is not step for key in keys)

    def give(self, jobs: Sequence[Match]) -> None:
        """The job with the most steps gets the plain name."""
        names = Names(self._taken())
        # By name: the words that are true of the job that has it, and so set no other job apart.
        true_of_owner = {
            name: {*job.runs, *chain(*job.runs.values())}
            for name, job in self._project.expansion.placements.items()
        }
        following = dict(pairwise(jobs))
        for job in sorted(jobs, key=lambda job: -len(job.steps)):
            (plain, *longer), features = self._wishes(job), self._features(job)
            common = true_of_owner.setdefault(plain, {*longer, *features, *chain(*job.steps)})
            common = common if self._is_usable(plain, job) else set()
            wishes = [plain, *(wish for wish in longer if wish not in common)]
            if job.typical[1].kind == "wait" and job in following:
                wishes.append(f"{plain}-before-{self._wishes(following[job])[0]}")
            wishes += [f"{plain}-{word}" for word in features if word not in common]
            usable = [wish for wish in wishes if self._is_usable(wish, job)] or [f"{plain}-job"]
            job.name = job.existing or names.claim(*usable)

    def _is_usable(self, name: str, job: Match) -> bool:
        return not any(self.is_anothers_key(name, step, t) for t, step in job.steps.items())

    def _taken(self) -> Iterator[str]:
        catalog, expansion = self._project.catalog, self._project.expansion
        yield from (*expansion.placements, *catalog.jobs, *catalog.bases)
        yield from (f"group-{group.name}" for group in self._groups.values())
        for inherited in self._needs.inherited.values():
            yield from self._needs.setup_steps(inherited)
        yield from (entry.key for plan in self._project.plans() for entry in walk(plan.entries))

    def _wishes(self, job: Match) -> list[str]:
        target, step = job.typical
        group = self._needs.pipelines[target].groups.get(step)
        return name_candidates(step, group, self._project.catalog.levels)

    def _features(self, job: Match) -> list[str]:
        """Words that are true of the job. One of several pipelines is the last resort."""
        step = job.typical[1]
        choice, group = self._needs.hardware.chosen.get(step), self._groups.get(step)
        return [
            *_only(job.platforms),
            *_only([target.level for target in job.steps]),
            *([group.name] if group else []),
            *([choice.name, f"{choice.gpus}gpu"] if choice else []),
            *filter(None, map(slug, (preview(step.step.key or ""), *step.script.split()[-1:]))),
            "-".join(job.typical[0]),
        ]


def _owners_of_keys(pipeline: SourcePipeline) -> dict[str, SourceStep | None]:
    outside = dict.fromkeys(map(preview, outside_keys(pipeline)))
    return outside | {preview(step.step.key or ""): step for step in pipeline.walk()}


def _only(names: Sequence[str]) -> list[str]:
    return list(names)[:1] if len(set(names)) == 1 else []
