"""Take over the work of a bootstrap pipeline, which builds images and then uploads the tests.

Its upload steps become the levels' `when`, and its other steps become setup steps.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pipegen.buildkite.conditions import job_condition_fault
from pipegen.buildkite.graph import BARRIERS, Graph
from pipegen.buildkite.interpolation import has_variables, preview
from pipegen.buildkite.steps import walk
from pipegen.data import listed, without
from pipegen.dialects.bootstrap import (
    STEPS_FILE,
    is_placeholder,
    unfiltered_condition,
    usual_condition,
    with_each_label_alone,
)
from pipegen.findings import PipegenError
from pipegen.importer.model import ImportTarget, SourcePipeline, SourceStep
from pipegen.importer.names import Names, wishes_for
from pipegen.importer.read.folder import File, uploaded_by
from pipegen.rules.implication import implies, of_condition, why_never


@dataclass
class CutOver:
    files: Sequence[File]
    changes: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)
    setup: dict[str, dict[str, SourceStep]] = field(default_factory=dict)

    def apply(
        self, bootstrap: SourcePipeline, pipelines: Sequence[SourcePipeline]
    ) -> list[SourcePipeline]:
        """The pipelines of the bootstrap's platform, as they are once the bootstrap is gone."""
        platform = bootstrap.target.platform
        uploads = self._uploads(bootstrap)
        gone = {preview(step.step.key or "") for step in uploads}
        names = self._take_setup(bootstrap, uploads, gone)
        result = []
        for pipeline in pipelines:
            own = [step for step, targets in uploads.items() if pipeline.target in targets]
            needed = {name for step in own for name in _needed(bootstrap, step, names, uploads)}
            setup = [name for name in self.setup[platform] if name in needed]
            when = self._when(pipeline, own, bootstrap)
            whole = unfiltered_condition("\n".join(step.script for step in own))
            level = replace(pipeline, when=when, runs_whole_when=whole)
            result.append(self._without(gone, level, bootstrap, setup))
        return result

    def _uploads(self, bootstrap: SourcePipeline) -> dict[SourceStep, set[ImportTarget]]:
        """The steps that pipegen replaces: those that upload the tests, or the bootstrap itself."""
        known = [f for f in self.files if f.target.platform == bootstrap.target.platform]
        known = [file for file in known if file.role in ("pipeline", "bootstrap")]
        found = {step: uploaded_by(step.script, known) for step in bootstrap.jobs()}
        return {step: {file.target for file in files} for step, files in found.items() if files}

    def _take_setup(
        self,
        bootstrap: SourcePipeline,
        uploads: Mapping[SourceStep, set[ImportTarget]],
        gone: Collection[str],
    ) -> dict[SourceStep, str]:
        platform, names = bootstrap.target.platform, Names(())
        for step in bootstrap.walk():
            if step.kind in ("block", "input") or step.members or _tolerates_failure(step):
                raise _refusal(step, "only plain steps and waits can become setup steps")
        kept = [step for step in bootstrap.steps if step not in uploads]
        while kept and kept[-1].kind == "wait":
            kept.pop()  # the jobs name the setup steps that they wait for
        chosen, self.setup[platform] = {}, {}
        for step in kept:
            _needed(bootstrap, step, {}, uploads)
            name = chosen[step] = names.claim(*filter(None, [step.step.key, *wishes_for(step)]))
            own = _without_edges(step, gone, keep_empty=True)
            if is_placeholder(step.fields.get("if")):
                own = _changed(own, {"if": None})
            if agents := step.kind == "command" and bootstrap.fields.get("agents"):
                own = _changed(own, {"agents": {**agents, **step.fields.get("agents", {})}})
            self.setup[platform][name] = own
            self.changes.append(f"{platform}: {name} is a setup step, and gets each level's env")
        for name in without(bootstrap.fields, "env", "notify", "agents"):
            self.to_do.append(f"{platform}: give the setup steps the bootstrap's `{name}`")
        return chosen

    def _when(
        self, pipeline: SourcePipeline, uploads: Sequence[SourceStep], bootstrap: SourcePipeline
    ) -> str | None:
        target = pipeline.target
        if not uploads:
            self.to_do.append(f"{target}: give it a `when`; the bootstrap does not upload it")
            return None
        step, *others = uploads
        condition = step.fields.get("if")
        is_injected = condition is None and bootstrap.location.source.name.endswith(STEPS_FILE)
        if is_injected or is_placeholder(condition):
            when = usual_condition(target.level, _starting_labels(pipeline))
            advice = "compare its `when` with the uploader's code" if when else "give it a `when`"
            self.to_do.append(f"{target}: the uploader computes its condition; {advice}")
        else:
            when = preview(condition or "true")
            is_plain = not others and not has_variables(condition or "")
            if not is_plain or step.fields.get("branches") or job_condition_fault(when):
                self.to_do.append(f"{target}: give it a `when` for what {step.location} says")
                when = None
        if len(step.script.strip().splitlines()) > 1:
            self.to_do.append(
                f"{target}: {step.location} does more than upload it; carry that over"
            )
        shown = f", when {' '.join(when.split())}" if when else ""
        self.changes.append(f"{target}: replaces {step.step.key or step.step.title}{shown}")
        return when

    def _without(
        self,
        gone: Collection[str],
        pipeline: SourcePipeline,
        bootstrap: SourcePipeline,
        setup: list[str],
    ) -> SourcePipeline:
        # A step with `depends_on`, even an empty one, runs past the barriers. That must not change.
        has_barriers = any(step.kind in BARRIERS for step in pipeline.walk())
        has_implied_condition: list[bool] = []

        def cut(step: SourceStep) -> SourceStep:
            own = _without_edges(step, gone, keep_empty=has_barriers)
            if pipeline.when and step.values.get("if"):
                has_implied_condition.append(_follows_from(pipeline.when, step.values["if"]))
                own = _changed(own, {"if": None}) if has_implied_condition[-1] else own
            if step.kind in ("command", "trigger"):
                own = replace(own, values={**own.values, "setup": setup})
            return replace(own, members=list(map(cut, step.members)))

        steps = list(map(cut, pipeline.steps))
        edges = sum(preview(e.key) in gone for step in pipeline.walk() for e in step.step.edges)
        counts = {
            "dependencies on upload steps removed": edges,
            "conditions removed that `when` implies": has_implied_condition.count(True),
            "narrower conditions kept": has_implied_condition.count(False),
        }
        said = "".join(f"; {what}: {count}" for what, count in counts.items() if count)
        waits_for = ", ".join(setup) or "no setup step"
        self.changes.append(f"{pipeline.target}: jobs wait for {waits_for}{said}")
        return replace(pipeline, steps=steps, fields=_with_build_fields(pipeline, bootstrap))


def _with_build_fields(pipeline: SourcePipeline, bootstrap: SourcePipeline) -> dict[str, Any]:
    """A bootstrap's `env` and `notify` hold for the whole build."""
    fields = dict(pipeline.fields)
    if env := bootstrap.fields.get("env"):
        fields["env"] = {**env, **fields.get("env", {})}
    if notify := bootstrap.fields.get("notify"):
        fields["notify"] = [*listed(notify), *listed(fields.get("notify"))]
    return fields


def _needed(
    bootstrap: SourcePipeline,
    step: SourceStep,
    names: Mapping[SourceStep, str],
    uploads: Mapping[SourceStep, set[ImportTarget]],
) -> list[str]:
    """The setup steps that a step waits for."""
    graph = Graph.of_steps(walk(bootstrap.as_document()))
    paths = graph.needed_by([("steps", bootstrap.steps.index(step))])
    earlier = [bootstrap.steps[int(path[1])] for path in paths][1:]
    for other in earlier:
        if uploads.get(other, set()) - {bootstrap.target}:
            raise _refusal(step, f"it waits for the tests that {other.location} uploads")
    return [names[other] for other in earlier if other in names and other.kind != "wait"]


def _starting_labels(pipeline: SourcePipeline) -> Iterator[str]:
    """The labels that run some step by themselves."""
    for step in pipeline.walk():
        for label, condition in with_each_label_alone(preview(step.values.get("if") or "")):
            if why_never(of_condition(condition)) is None:
                yield label


def _follows_from(when: str, condition: str) -> bool:
    if has_variables(condition):
        return False
    return implies(of_condition(when), of_condition(preview(condition)), in_doubt=False)


def _tolerates_failure(step: SourceStep) -> bool:
    flags = (step.values.get("allow_dependency_failure"), step.values.get("continue_on_failure"))
    return any(flags) or any(edge.allow_failure for edge in step.step.edges)


def _without_edges(step: SourceStep, gone: Collection[str], keep_empty: bool) -> SourceStep:
    edges = [edge.as_field() for edge in step.step.edges if preview(edge.key) not in gone]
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
