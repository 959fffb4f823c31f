"""The edits that add a pipeline to a project which already has its platform and level."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.keys import derive_key
from pipegen.importer.defaults import common_fields
from pipegen.importer.draft import Draft, shown, written
from pipegen.importer.editor import Beside, Editor, Into, More
from pipegen.importer.hardware import assign_hardware
from pipegen.importer.inherited import Inherited, Overrides, overrides
from pipegen.importer.matching import match_jobs
from pipegen.importer.model import SourcePipeline, SourceStep, Target
from pipegen.importer.names import Names, name_for
from pipegen.importer.placing import can_extend, extend_job
from pipegen.importer.reader import outside_keys
from pipegen.importer.spelling import without_expressions
from pipegen.importer.writer import Commented, with_comments
from pipegen.plan.layers import Layer
from pipegen.plan.model import Group, walk
from pipegen.plan.placement import Placer
from pipegen.project import Project
from pipegen.yaml.comments import Comment

_FIRST_FILE = "main"
_WRAPPER_COMMENT = [
    Comment(("wrapper",), "# As in the suite's runner, only the last command's status counts."),
    Comment(("wrapper",), "# Name that script in `command`."),
]


class Addition:
    """With `share`, steps join the jobs that they repeat. Without, they get their own file."""

    def __init__(
        self, project: Project, pipeline: SourcePipeline, target: Target, share: bool
    ) -> None:
        self._project, self._pipeline, self._target = project, pipeline, target
        self._inherited = Inherited(project, target)
        self._hardware = assign_hardware(pipeline, self._inherited)
        is_new = not self._inherited.platform.defaults and not self._inherited.platform.hardware
        is_new &= not project.expansion.plans[target.platform]
        self._draft = Draft(pipeline, self._inherited, self._hardware, is_new)
        self._comments = {step: list(step.comments) for step in pipeline.walk()}
        self._planned = [
            (platform, entry)
            for platform, plans in project.expansion.plans.items()
            for plan in plans.values()
            for entry in walk(plan.entries)
        ]
        self._keys: dict[str, SourceStep | None] = {
            **dict.fromkeys(map(preview, outside_keys(pipeline))),
            **{preview(step.step.key or ""): step for step in pipeline.walk()},
        }
        self._new_groups: dict[SourceStep, tuple[str, Commented]] = {}
        self.editor = Editor(project.files)
        self.external_keys = self._undeclared_keys()
        self._add_to_platform()
        self._add_path_sets()
        self._add_groups(share)
        self.shared = match_jobs(project, pipeline.jobs(), self._can_share) if share else {}
        self.names = self._job_names()
        if self.shared:
            self._add_among_jobs()
        else:
            self._add_file()

    def _undeclared_keys(self) -> list[str]:
        platform = self._inherited.platform
        setup = (step.key for step in platform.setup.values() if step.key)
        known = {*self._project.catalog.external_keys, *platform.external_keys, *setup}
        plan = self._project.expansion.plans[self._target.platform].get(self._target.level)
        known.update(entry.key for entry in walk(plan.entries if plan else ()))
        return [key for key in outside_keys(self._pipeline) if key not in known]

    def _add_to_platform(self) -> None:
        location = self._inherited.file.location
        file, add = self.editor.file_of(location), self.editor.add
        for name, family in self._hardware.new.items():
            fields = {"gpu_counts": family.gpu_counts, **family.fields}
            comments = self._take_comments(family.steps, family.fields)
            entry = shown(fields, [*comments, *(_WRAPPER_COMMENT if "wrapper" in fields else ())])
            entry = replace(entry, value={"gpu_counts": family.gpu_counts, **entry.value})
            add(file, ["hardware", name], entry)
        for name, counts in self._hardware.new_counts.items():
            given = "gpu_counts" in self._inherited.platform.hardware[name].model_fields_set
            add(file, ["hardware", name, "gpu_counts"], More(counts if given else [1, *counts]))
        for step in self._hardware.chosen:
            self._drop_comments_in(location.source.text, step, ("agents", "plugins", "image"))
        if self._draft.platform_defaults:
            add(file, ["defaults"], self._draft.platform_defaults)
        if self.external_keys:
            add(file, ["external_keys"], More(without_expressions(self.external_keys)))
        base = self._inherited.pipeline_fields()
        own = overrides(base, self._pipeline.fields, base if self._pipeline.is_suite else ())
        if own.values:
            entry = with_comments(without_expressions(own.values), self._pipeline.comments)
            add(file, ["levels", self._target.level, "pipeline"], entry)
        if own.resets and not self._project.expansion.plans[self._target.platform]:
            add(file, ["pipeline"], Into(dict.fromkeys(own.resets)))

    def _take_comments(self, steps: Iterable[SourceStep], fields: Container[Any]) -> list[Comment]:
        """The comments on these fields, each once. They go where the fields go."""
        taken: dict[Comment, None] = {}
        for step in steps:
            own = self._comments[step]
            taken |= dict.fromkeys(c for c in own if c.path[:1] and c.path[0] in fields)
            self._comments[step] = [comment for comment in own if comment not in taken]
        return list(taken)

    def _drop_comments_in(self, text: str, step: SourceStep, fields: Sequence[str] = ()) -> None:
        self._comments[step] = [
            comment
            for comment in self._comments[step]
            if comment.text not in text or (fields and (*comment.path, "")[0] not in fields)
        ]

    def _add_path_sets(self) -> None:
        settings = self._project.catalog.settings
        for name, paths in self._pipeline.path_sets.items():
            if name not in settings.model.paths:
                self.editor.add(self.editor.file_of(settings.location), ["paths", name], paths)

    def _add_groups(self, share: bool) -> None:
        planned = [(on, entry) for on, entry in self._planned if isinstance(entry, Group)]
        names = Names([*self._project.catalog.groups, *(group.name for _, group in planned)])
        free = {g.name: g.spec.label or g.name for _, g in planned if share and g.level}
        for step in (step for step in self._pipeline.steps if step.kind == "group"):
            alike = (name for name, label in free.items() if label == step.values["label"])
            if name := next((name for name in alike if self._join(step, name, planned)), None):
                del free[name]
            else:
                wish = name_for(step)
                name = names.claim(wish, *(f"{wish}-{part}" for part in self._target))
                entry = written(step.values, self._comments[step])
                self._new_groups[step.members[0]] = name, entry
            self._draft.groups |= dict.fromkeys(step.members, name)

    def _join(self, step: SourceStep, name: str, planned: Sequence[tuple[str, Group]]) -> bool:
        """Make an existing group serve for `step` too, if overrides can."""
        catalog, (platform, level) = self._project.catalog, self._target
        if name not in catalog.groups:
            return step.values == {"label": name}
        definition = Placer(catalog, []).overrides("group", catalog.groups[name])
        base = {"label": name, **self._inherited.add_up(definition.layers(platform, level))}
        own = overrides(base, step.values)
        self._drop_comments_in(definition.layer.location.source.text, step)
        if not own.is_possible or own.resets:
            return False
        if own.values or self._comments[step]:
            is_alone = all(on == platform for on, group in planned if group.name == name)
            where = [] if is_alone and not definition.on(platform) else ["platforms", platform]
            file = self.editor.file_of(definition.layer.location)
            entry = written(own.values, self._comments[step])
            self.editor.add(file, ["groups", name, *where, "levels", level], entry)
        return True

    def _layers(self, name: str, with_own: bool) -> list[Layer]:
        job = self._project.expansion.placements[name]
        parts = [job.defaults, job.own if with_own else None]
        return [layer for part in parts if part for layer in part.layers(*self._target)]

    def _is_anothers_key(self, name: str, step: SourceStep) -> bool:
        """A job of that name would make `depends_on` ambiguous, or have a key that is taken."""
        keys = [name] if step.step.key else [name, derive_key(*self._target, name)]
        return any(self._keys.get(key, step) is not step for key in keys)

    def _can_share(self, step: SourceStep, name: str) -> bool:
        if self._is_anothers_key(name, step):
            return False
        own = self._draft.job(step, name, self._layers(name, with_own=True))
        job = self._project.expansion.placements[name]
        return own.is_possible and can_extend(job, self._target, own.resets)

    def _job_names(self) -> dict[SourceStep, str]:
        platform = self._inherited.platform
        taken = [*self._project.catalog.jobs, *platform.setup]
        taken += [key for key, step in self._keys.items() if step is None]
        taken += [f"group-{name}" for name in self._draft.groups.values()]
        names = Names([*taken, *(entry.key for _, entry in self._planned)])
        chosen = {}
        for step in self._pipeline.jobs():
            wish = name_for(step)
            if self._is_anothers_key(wish, step):
                wish = f"{wish}-job"
            is_known = wish in self._project.catalog.jobs
            wishes = [f"{wish}-{part}" for part in reversed(self._target)] if is_known else []
            chosen[step] = self.shared.get(step) or names.claim(wish, *wishes)
        return chosen

    def _add_among_jobs(self) -> None:
        """Order is kept, so a new job goes next to the shared one before it."""
        placements, (platform, level) = self._project.expansion.placements, self._target
        neighbour = next(self.shared[step] for step in self.names if step in self.shared)
        is_before = True
        for step, name in self.names.items():
            if step in self.shared:
                neighbour, is_before = name, False
            home = placements[neighbour]
            own = self._draft.job(step, name, self._layers(neighbour, step in self.shared))
            if step in self.shared:
                self._drop_comments_in(home.own.layer.location.source.text, step)
                said = written(own.values, self._comments[step])
                entry: Any = extend_job(home, self._target, said, own.resets)
            else:
                place = {"levels": [level], "platforms": [platform]}
                for what, names in list(place.items()):
                    given = getattr(home.defaults, what, None)
                    if given and given.is_list and list(given.by_name) == names:
                        del place[what]
                entry = Beside(self._entry(step, own, place), neighbour, is_before)
            file = self.editor.file_of(home.own.layer.location)
            self._add_group_of(step, file)
            self.editor.add(file, ["jobs", name], entry)

    def _add_file(self) -> None:
        stems = [
            name.rpartition("/")[2].partition(".")[0]
            for name in self._project.files.names("platforms/jobs")
        ]
        stem = Names(stems).claim("-".join(self._target) if stems else _FIRST_FILE)
        file, (platform, level) = f"platforms/jobs/{stem}.yml", self._target
        alone = [(step.kind, self._draft.job(step, name, [])) for step, name in self.names.items()]
        common = common_fields(alone)
        layers = [self._inherited.layer(without_expressions(common))]
        defaults = {"platforms": [platform], "levels": [level], **written(common).value}
        self.editor.add(file, ["defaults"], defaults)
        for step in self.names:
            self._add_group_of(step, file)
        for step, name in self.names.items():
            entry = self._entry(step, self._draft.job(step, name, layers), {})
            self.editor.add(file, ["jobs", name], entry)

    def _add_group_of(self, step: SourceStep, file: str) -> None:
        if step in self._new_groups:
            name, entry = self._new_groups[step]
            self.editor.add(file, ["groups", name], entry)

    def _entry(self, step: SourceStep, own: Overrides, place: Mapping[str, Any]) -> Commented:
        values = {**own.values, **place}
        if own.resets:
            restated = {name: values[name] for name in own.resets}
            values |= {**dict.fromkeys(own.resets), "levels": {self._target.level: restated}}
        is_last = step is next(reversed(self.names))
        closing = self._pipeline.closing_comments if is_last else ()
        return replace(written(values, self._comments[step]), below=closing)
