"""A short name for each new job, with a word for what sets it apart if the name is taken."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.keys import derive_key
from pipegen.importer.decide.draft import Match
from pipegen.importer.decide.needs import Needs
from pipegen.importer.model import SourcePipeline, SourceStep, Target
from pipegen.importer.names import Names, slug, wishes_for
from pipegen.importer.read.pipeline import outside_keys
from pipegen.plan.model import walk
from pipegen.project import Project


class JobNames:
    def __init__(self, project: Project, needs: Needs, groups: Mapping[SourceStep, Match]) -> None:
        self._project, self._needs, self._groups = project, needs, groups
        self._keys = {target: _owners_of_keys(own) for target, own in needs.pipelines.items()}

    def is_anothers_key(self, name: str, step: SourceStep, target: Target) -> bool:
        """A job of that name would make `depends_on` ambiguous, or have a key that is taken."""
        keys = [name] if step.step.key else [name, derive_key(*target, name)]
        return any(self._keys[target].get(key, step) is not step for key in keys)

    def give(self, jobs: Sequence[Match]) -> None:
        """The job with the most steps gets the plain name."""
        placements = self._project.expansion.placements
        plans = (plan for own in self._project.expansion.plans.values() for plan in own.values())
        taken = [*placements, *self._project.catalog.jobs, *self._project.catalog.bases]
        taken += [
            name for own in self._needs.inherited.values() for name in self._needs.setup_steps(own)
        ]
        taken += [f"group-{group.name}" for group in self._groups.values()]
        names = Names([*taken, *(entry.key for plan in plans for entry in walk(plan.entries))])
        first_owner = {
            name: _only(job.runs) + _only([level for own in job.runs.values() for level in own])
            for name, job in placements.items()
        }
        following = dict(pairwise(jobs))
        for job in sorted(jobs, key=lambda job: -len(job.steps)):
            wishes, features = self._wishes(job), self._features(job)
            owners = first_owner.setdefault(wishes[0], [*features, *wishes])
            wishes = [wishes[0], *(wish for wish in wishes[1:] if wish not in owners)]
            wishes += [f"{wishes[0]}-{word}" for word in features if word not in owners]
            if job.typical[1].kind == "wait" and job in following:
                wishes.insert(1, f"{wishes[0]}-before-{self._wishes(following[job])[0]}")
            free = [
                w
                for w in wishes
                if not any(self.is_anothers_key(w, s, t) for t, s in job.steps.items())
            ]
            job.name = job.existing or names.claim(*(free or [f"{wishes[0]}-job"]))

    def _wishes(self, job: Match) -> list[str]:
        target, step = job.typical
        group = self._needs.pipelines[target].groups.get(step)
        return wishes_for(step, group, self._project.catalog.levels)

    def _features(self, job: Match) -> list[str]:
        step = job.typical[1]
        choice, group = self._needs.hardware.chosen.get(step), self._groups.get(step)
        return [
            *_only(job.platforms),
            *([group.name] if group else []),
            *_only([target.level for target in job.steps]),
            *([choice.name, f"{choice.gpus}gpu"] if choice else []),
            *filter(None, map(slug, (preview(step.step.key or ""), *step.script.split()[-1:]))),
        ]


def _owners_of_keys(pipeline: SourcePipeline) -> dict[str, SourceStep | None]:
    outside = dict.fromkeys(map(preview, outside_keys(pipeline)))
    return outside | {preview(step.step.key or ""): step for step in pipeline.walk()}


def _only(names: Sequence[str] | Mapping[str, object]) -> list[str]:
    return list(names)[:1] if len(set(names)) == 1 else []
