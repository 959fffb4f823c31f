"""Join the groups of all pipelines that have the same label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pipegen.buildkite.spelling import FALSE_BY_DEFAULT
from pipegen.catalog.jobs import GroupFields
from pipegen.importer.decide.definitions import overrides_only
from pipegen.importer.decide.draft import Addition, Match, file_of, is_editable, new_comments
from pipegen.importer.decide.inheritance import FieldDiffs
from pipegen.importer.decide.layering import FieldDiff, slots_for
from pipegen.importer.decide.variables import with_variables
from pipegen.importer.model import ImportTarget, SourcePipeline, SourceStep
from pipegen.importer.names import Names, label_of, name_candidates, slug, without_emoji
from pipegen.importer.read.values import without_expressions
from pipegen.plan.model import Group
from pipegen.plan.placement import Placer
from pipegen.project import LoadedProject


class Groups:
    def __init__(
        self,
        project: LoadedProject,
        pipelines: Sequence[SourcePipeline],
        diffs: FieldDiffs,
        join: bool,
    ) -> None:
        """With `join`, a group may join one of the project's groups with the same label."""
        self._project, self._diffs = project, diffs
        self._placer = Placer(project.catalog, [])
        self._planned = [
            (plan.platform, entry)
            for plan in project.plans()
            for entry in plan.entries
            if isinstance(entry, Group)
        ]
        existing = {g.name: g.spec.label or g.name for _, g in self._planned if join and g.level}
        by_label: dict[object, list[Match]] = {}
        for name, label in existing.items():
            by_label.setdefault(label, []).append(Match({}, name, name))
        names = Names([*project.catalog.groups, *(group.name for _, group in self._planned)])
        self.of: dict[SourceStep, Match] = {}
        """The group of each step that is in one."""
        for pipeline in pipelines:
            target = pipeline.target
            free = {label: iter(list(matches)) for label, matches in by_label.items()}
            for step in (step for step in pipeline.steps if step.kind == "group"):
                alike = free.get(step.values["label"], ())
                if not (match := next((m for m in alike if self._fits(step, target, m)), None)):
                    match = Match({}, name=names.claim(*self._candidates(step)))
                    by_label.setdefault(step.values["label"], []).append(match)
                match.steps[target] = step
                self.of |= dict.fromkeys(step.members, match)

    def additions(self, group: Match, file: str) -> Iterator[Addition]:
        """Define a new group in `file`, or add overrides to an existing one."""
        diffs = {t: self._diff(step, t, group) for t, step in group.steps.items()}
        comments = {target: step.comments for target, step in group.steps.items()}
        if not group.existing:
            definition, notes = overrides_only(with_variables(diffs), comments, slots_for(diffs))
            if definition or notes:
                yield Addition(file, ("groups", group.name), definition, notes)
        elif declared := self._project.catalog.groups.get(group.name):
            platforms = {on for on, other in self._planned if other.name == group.name}
            has_one_platform = (
                len({*platforms, *group.platforms}) == 1 and not declared.model.platforms
            )
            for target, diff in diffs.items():
                place = [] if has_one_platform else ["platforms", target.platform]
                path = ["groups", group.name, *place, "levels", target.level]
                notes = new_comments(comments[target], declared.location)
                if diff.overrides() or (notes and is_editable(declared.location)):
                    home = file_of(self._project, declared.location)
                    yield Addition(home, path, diff.overrides(), notes)

    def _candidates(self, step: SourceStep) -> list[str]:
        candidates = name_candidates(step, levels=self._project.catalog.levels)
        whole_label = slug(without_emoji(label_of(step))) or candidates[0]
        return [*candidates, whole_label, f"more-{candidates[0]}"]

    def _fits(self, step: SourceStep, target: ImportTarget, group: Match) -> bool:
        if not group.existing:
            return True
        diff = self._diff(step, target, group)
        declared = self._project.catalog.groups.get(group.name)
        can_edit = declared is not None and is_editable(declared.location)
        return diff.is_possible and not diff.maps_to_clear() and (can_edit or not diff.overrides())

    def _diff(self, step: SourceStep, target: ImportTarget, group: Match) -> FieldDiff:
        flags = {name: False for name in FALSE_BY_DEFAULT if name in GroupFields.spellings()}
        base = {**flags, "label": group.name}
        if declared := self._project.catalog.groups.get(group.name):
            layers = self._placer.overrides("group", declared).layers(*target)
            base |= self._diffs.inherited[target].merge(layers)
        return FieldDiff(base, flags | without_expressions(dict(step.values)))
