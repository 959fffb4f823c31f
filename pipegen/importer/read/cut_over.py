"""Take over the work of a bootstrap pipeline, which builds images and then uploads the tests.

Its upload steps become the levels' `when`, and its other steps become setup steps. Whatever else
an upload step has or does goes on the to-do list. No condition is written that is not in the file.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pipegen.buildkite.conditions import job_condition_fault
from pipegen.buildkite.graph import BARRIERS, Graph
from pipegen.buildkite.interpolation import has_variables, preview
from pipegen.buildkite.steps import walk
from pipegen.data import listed, without
from pipegen.dialects import UPLOADERS
from pipegen.dialects.model import ToDo
from pipegen.findings import PipegenError
from pipegen.importer.model import SourcePipeline, SourceStep
from pipegen.importer.names import Names, name_candidates
from pipegen.importer.read.files import (
    BOOTSTRAP,
    PIPELINE,
    File,
    FileName,
    names_of,
    uploaded_files,
    uploaded_names,
    without_comments,
)
from pipegen.importer.read.pipeline import locate_field
from pipegen.rules.facts.implication import implies, of_condition

# These are carried over, or only say where the upload itself ran.
_HANDLED_FIELDS = ("label", "key", "type", "depends_on", "if", "commands", "agents")
_VARIABLE_NAME = re.compile(r"\$\{?([A-Za-z_]\w*)|\b([A-Z_][A-Z0-9_]*)=")


@dataclass(frozen=True, eq=False)
class _UploadStep:
    source: SourceStep
    names: Sequence[FileName]
    files: Sequence[File]
    """All that it may upload, whether or not they are imported."""
    has_computed_condition: bool

    @cached_property
    def _words(self) -> list[str]:
        return without_comments(self.source.script).split()

    @property
    def is_plain(self) -> bool:
        """Whether it always uploads the same files, and does nothing else."""
        known = {"buildkite-agent", "pipeline", "upload", "python", "python3"}
        known.update(name.text for name in self.names if not name.is_computed)
        known.update(o for own in UPLOADERS for o in (*own.plain_options, own.run_all_option))
        programs = tuple(uploader.program for uploader in UPLOADERS)
        return all(word.strip("'\"") in known or word.endswith(programs) for word in self._words)

    @property
    def runs_all(self) -> bool:
        return self.is_plain and any(own.run_all_option in self._words for own in UPLOADERS)

    @property
    def condition(self) -> str | None:
        """When it uploads, if the file says so."""
        fields = self.source.fields
        is_elsewhere = self.has_computed_condition or fields.get("branches") or fields.get("skip")
        if is_elsewhere or any(name.is_computed for name in self.names):
            return None
        if (written := fields.get("if")) is None:
            return "true" if self.is_plain else None
        is_usable = not has_variables(written) and not job_condition_fault(preview(written))
        return preview(written) if is_usable else None

    def leftovers(self, carried: Collection[str]) -> Iterator[ToDo]:
        """What it has or does that the catalogue does not get."""
        step, commands = self.source, str(locate_field(self.source.location, "commands"))
        for name, value in without(step.fields, *_HANDLED_FIELDS, *carried).items():
            what = f"`env` ({', '.join(value)})" if name == "env" and value else f"`{name}`"
            yield ToDo(str(step.location.at(name)), f"the upload step's {what} is not carried over")
        for text in (name.text for name in self.names if name.is_computed):
            yield ToDo(commands, f"the upload step picks its file by a computed name, {text}")
        if lost := [file for file in self.files if file.role not in (PIPELINE, BOOTSTRAP)]:
            yield ToDo(commands, f"nothing uploads {names_of(lost)} any more; import it with --as")
        if not self.is_plain:
            found = _VARIABLE_NAME.findall(without_comments(step.script))
            variables = ", ".join(dict.fromkeys(f"${read or own}" for read, own in found))
            advice = (
                f"; for {option}, use {instead}"
                for uploader in UPLOADERS
                for option, instead in uploader.advice.items()
                if uploader.program in step.script and option in step.script
            )
            text = "the upload step does more than upload, and that is not carried over"
            yield ToDo(commands, text + (variables and f" (it uses {variables})") + "".join(advice))


class CutOver:
    """The cut-over of one platform."""

    def __init__(self, bootstrap: SourcePipeline, file: File, files: Sequence[File]) -> None:
        self._bootstrap, self._platform = bootstrap, bootstrap.target.platform
        self._graph = Graph.of_steps(walk(bootstrap.as_document()))
        self.changes: list[str] = []
        self.to_do: list[ToDo] = []
        self._uploads: dict[SourceStep, _UploadStep] = {}
        """The steps that pipegen replaces. They upload imported files, or the bootstrap itself."""
        for step in bootstrap.walk():
            if step.kind in ("block", "input") or step.members or _tolerates_failure(step):
                raise _refusal(step, "only plain steps and waits can become setup steps")
            names, found = uploaded_names(step.script), uploaded_files(step.script, files)
            if any(set(own.platforms) & set(file.platforms) for own in found):
                self._uploads[step] = _UploadStep(step, names, found, self._is_computed(step))
        self._upload_keys = {preview(step.step.key or "") for step in self._uploads}
        self.setup: dict[str, SourceStep] = {}
        self._setup_names: dict[SourceStep, str] = {}
        self._take_setup_steps(is_first_platform=self._platform == file.platforms[0])

    def apply(self, pipeline: SourcePipeline) -> SourcePipeline:
        """One of the platform's pipelines, as it is without the bootstrap."""
        uploads = self._uploads_of(pipeline)
        needed = {step for upload in uploads for step in self._waited_for(upload.source)}
        setup = [name for step, name in self._setup_names.items() if step in needed]
        pipeline = replace(pipeline, when=self._when(pipeline, uploads))
        for upload in uploads:
            pipeline = self._with_path_filter(pipeline, upload, uploads)
        pipeline = self._waiting_for_setup(pipeline, setup)
        return replace(pipeline, fields=_with_build_fields(pipeline, self._bootstrap))

    def runs_all(self, pipeline: SourcePipeline) -> bool:
        """Whether the bootstrap uploads every job of the pipeline, whatever has changed."""
        return any(upload.runs_all for upload in self._uploads_of(pipeline))

    def _uploads_of(self, pipeline: SourcePipeline) -> list[_UploadStep]:
        uploads = self._uploads.values()
        return [own for own in uploads if any(pipeline.target in f.targets for f in own.files)]

    def _is_computed(self, step: SourceStep) -> bool:
        return any(dialect.computes_condition(step.step) for dialect in self._bootstrap.dialects)

    def _take_setup_steps(self, is_first_platform: bool) -> None:
        """Of several platforms, each gets the steps it needs. The first also gets the others."""
        ours: set[SourceStep] = set()
        theirs: set[SourceStep] = set()
        for step, upload in self._uploads.items():
            is_ours = any(self._platform in file.platforms for file in upload.files)
            (ours if is_ours else theirs).update(self._waited_for(step))
            if all(file.role == BOOTSTRAP for file in upload.files):
                self.to_do += upload.leftovers(carried=())
        kept = [
            step
            for step in self._bootstrap.steps
            if step not in self._uploads
            and (step in ours or (is_first_platform and step not in theirs))
        ]
        while kept and kept[-1].kind == "wait":
            kept.pop()  # the jobs name the setup steps that they wait for
        names = Names(())
        for step in kept:
            self._waited_for(step)  # it refuses a step that waits for the tests
            name = names.claim(*filter(None, [step.step.key, *name_candidates(step)]))
            self.setup[name] = self._as_setup_step(step)
            self.changes.append(
                f"{self._platform}: {name} is a setup step, and gets each level's env"
            )
            if step.kind != "wait":
                self._setup_names[step] = name
            if step.kind != "wait" and step in theirs:
                text = "several platforms have this setup step now; give each a build of its own"
                self.to_do.append(ToDo(str(step.location), text))
        for name in without(self._bootstrap.fields, "env", "notify", "agents"):
            text = f"give the setup steps the bootstrap's `{name}`"
            self.to_do.append(ToDo(str(self._bootstrap.location.at(name)), text))

    def _as_setup_step(self, step: SourceStep) -> SourceStep:
        own = _without_edges(step, self._upload_keys, keep_empty=True)
        if step.kind != "wait" and self._is_computed(step):
            own = _changed(own, {"if": None})
            text = "the uploader's code has this setup step's `if`; the catalogue has none"
            self.to_do.append(ToDo(str(step.location), text))
        if agents := step.kind == "command" and self._bootstrap.fields.get("agents"):
            own = _changed(own, {"agents": {**agents, **step.fields.get("agents", {})}})
        return own

    def _waited_for(self, step: SourceStep) -> list[SourceStep]:
        steps = self._bootstrap.steps
        _, *paths = self._graph.needed_by([("steps", steps.index(step))])
        earlier = [steps[int(path[1])] for path in paths]
        for upload in (self._uploads[other] for other in earlier if other in self._uploads):
            if any(file.role == PIPELINE for file in upload.files):
                raise _refusal(
                    step, f"it waits for the tests that {upload.source.location} uploads"
                )
        return earlier

    def _when(self, pipeline: SourcePipeline, uploads: Sequence[_UploadStep]) -> str | None:
        uploaded = {file.source for upload in uploads for file in upload.files}
        others = [d.location.source for d in pipeline.dialects if d.location.source not in uploaded]
        conditions = {upload.condition for upload in uploads}
        when = conditions.pop() if len(conditions) == 1 and not others else None
        places = ", ".join(str(upload.source.location) for upload in uploads)
        if others:
            reason = f"the bootstrap does not upload {others[0].name}"
        elif any(upload.has_computed_condition for upload in uploads):
            reason = "the condition is in the uploader's code"
        else:
            reason = "no single `if` says when it is uploaded"
        if not when:
            subject = f"{pipeline.target} ({places})" if uploads else str(pipeline.target)
            self.to_do.append(ToDo(subject, f"give it a `when`: {reason}"))
        if uploads:
            titles = ", ".join(u.source.step.key or u.source.step.title for u in uploads)
            shown = f"when {' '.join(when.split())}" if when else "with no `when`"
            self.changes.append(f"{pipeline.target}: replaces {titles} ({places}), {shown}")
        return when

    def _with_path_filter(
        self, pipeline: SourcePipeline, upload: _UploadStep, uploads: Sequence[_UploadStep]
    ) -> SourcePipeline:
        """The upload step's `if_changed` goes to the steps that it uploads, if they have none."""
        files = {file.source for file in upload.files}
        steps = [step for step in pipeline.steps if step.location.source in files]
        has_rival = any(
            f.source in files for own in uploads if own is not upload for f in own.files
        )
        parts = (part for step in steps for part in (step, *step.members))
        can_take = all(s.kind not in BARRIERS and "if_changed" not in s.fields for s in parts)
        paths = upload.source.fields.get("if_changed") if can_take and not has_rival else None
        self.to_do += upload.leftovers(carried=["if_changed"] if paths else [])
        if not paths:
            return pipeline
        place = upload.source.location.at("if_changed")
        self.changes.append(f"{pipeline.target}: its steps get the `if_changed` of {place}")
        changed = {step: _changed(step, {"if_changed": paths}) for step in steps}
        return replace(pipeline, steps=[changed.get(step, step) for step in pipeline.steps])

    def _waiting_for_setup(self, pipeline: SourcePipeline, setup: list[str]) -> SourcePipeline:
        """The steps wait for setup steps in place of upload steps, and do not repeat `when`."""
        # A step with `depends_on`, even an empty one, runs past the barriers. That must not change.
        has_barriers = any(step.kind in BARRIERS for step in pipeline.walk())
        with_if = [step for step in pipeline.walk() if pipeline.when and step.values.get("if")]
        implied = {step for step in with_if if _implies(pipeline.when or "", step.values["if"])}

        def cut(step: SourceStep) -> SourceStep:
            own = _without_edges(step, self._upload_keys, keep_empty=has_barriers)
            own = _changed(own, {"if": None}) if step in implied else own
            if step.kind in ("command", "trigger"):
                own = replace(own, values={**own.values, "setup": setup})
            return replace(own, members=list(map(cut, step.members)))

        keys = [preview(edge.key) for step in pipeline.walk() for edge in step.step.edges]
        counts = {
            "dependencies on upload steps removed": sum(key in self._upload_keys for key in keys),
            "conditions removed that `when` implies": len(implied),
            "narrower conditions kept": len(with_if) - len(implied),
        }
        details = "".join(f"; {what}: {count}" for what, count in counts.items() if count)
        waits_for = ", ".join(setup) or "no setup step"
        self.changes.append(f"{pipeline.target}: jobs wait for {waits_for}{details}")
        return replace(pipeline, steps=list(map(cut, pipeline.steps)))


def _with_build_fields(pipeline: SourcePipeline, bootstrap: SourcePipeline) -> dict[str, Any]:
    """A bootstrap's `env` and `notify` hold for the whole build."""
    fields = dict(pipeline.fields)
    if env := bootstrap.fields.get("env"):
        fields["env"] = {**env, **fields.get("env", {})}
    if notify := bootstrap.fields.get("notify"):
        fields["notify"] = [*listed(notify), *listed(fields.get("notify"))]
    return fields


def _implies(when: str, condition: str) -> bool:
    if has_variables(condition):
        return False
    return implies(of_condition(when), of_condition(preview(condition)), in_doubt=False)


def _tolerates_failure(step: SourceStep) -> bool:
    flags = (step.values.get("allow_dependency_failure"), step.values.get("continue_on_failure"))
    return any(flags) or any(edge.allow_failure for edge in step.step.edges)


def _without_edges(step: SourceStep, keys: Collection[str], keep_empty: bool) -> SourceStep:
    edges = [edge.as_field() for edge in step.step.edges if preview(edge.key) not in keys]
    if len(edges) == len(step.step.edges):
        return step
    return _changed(step, {"depends_on": edges if edges or keep_empty else None})


def _changed(step: SourceStep, changes: Mapping[str, Any]) -> SourceStep:
    """None removes a field."""
    removed = [name for name, value in changes.items() if value is None]
    fields, values = (without({**part, **changes}, *removed) for part in (step.fields, step.values))
    return replace(step, fields=fields, values=values)


def _refusal(step: SourceStep, reason: str) -> PipegenError:
    message = f'cannot cut over "{step.step.title}": {reason}; import without --cut-over'
    return PipegenError([step.location.finding("import-cut-over", message)])
