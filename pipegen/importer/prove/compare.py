"""Compare imported steps with rendered ones, by what they mean to Buildkite."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pipegen.buildkite.graph import Graph, Node
from pipegen.buildkite.spelling import FALSE_BY_DEFAULT, after_upload, are_alike, meaning, respell
from pipegen.buildkite.steps import edges, kind_of, walk
from pipegen.catalog.writer import flow
from pipegen.data import KeyPath, dotted, without
from pipegen.findings import Finding
from pipegen.importer.decide.ordering import ordered_concurrency
from pipegen.importer.model import SourcePipeline, SourceStep
from pipegen.importer.read.pipeline import locate_field
from pipegen.lock.differences import ABSENT, differences, env_order
from pipegen.plan.model import Plan
from pipegen.text.secrets import Secrets
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

_LONGEST_QUOTE = 80
_PlaceOf = Callable[[SourceStep], int]


@dataclass(frozen=True)
class ImportComparison:
    """The render may always add a key to a step."""

    may_add: bool = False
    """Whether the render may add other fields too."""
    any_order: bool = False
    setup_keys: Collection[str] = ()
    """The render may add dependencies on these. It then also writes out implied dependencies."""
    pairs: dict[SourceStep, Any] = field(default_factory=dict)
    """The rendered step that each imported one was compared with."""

    @classmethod
    def of(cls, pipeline: SourcePipeline, plan: Plan, any_order: bool) -> ImportComparison:
        is_cut_over = any(step.values.get("setup") for step in pipeline.jobs())
        setup_keys = [job.key for job in plan.jobs() if job.is_setup and is_cut_over]
        return cls(pipeline.is_partial, any_order, setup_keys)

    def pipeline(self, pipeline: SourcePipeline, rendered: list[Any]) -> Iterator[Finding]:
        is_same = True
        for finding in self.steps(pipeline.steps, rendered, pipeline.location.at("steps")):
            is_same = False
            yield finding
        if is_same and self.any_order:
            places = {id(step.fields): place for place, step in enumerate(walk(rendered))}
            for step in _affected_by_order(pipeline, lambda step: places[id(self.pairs[step])]):
                message = f'"{step.step.title}" would wait for other steps in the new order'
                yield step.location.finding("import-differs", message)

    def steps(
        self, steps: Sequence[SourceStep], rendered: Sequence[Any], place: Location
    ) -> Iterator[Finding]:
        if len(steps) != len(rendered):
            message = f"{len(steps)} steps are here, but {len(rendered)} in the render"
            yield place.finding("import-differs", message)
            return
        actual = self.find(steps, rendered) if self.any_order else rendered
        for step, other in zip(steps, actual, strict=True):
            if other is None:
                yield step.location.finding(
                    "import-differs", f'"{step.step.title}" is not in the render'
                )
            else:
                yield from self._step(step, other)

    def find(self, steps: Sequence[SourceStep], rendered: Sequence[Any]) -> list[Any]:
        """For each step, an equal rendered step, or else one with its label and commands."""
        free: dict[object, list[Any]] = {}
        for other in reversed(rendered):
            free.setdefault(
                _label_and_commands(meaning(respell(kind_of(other), other))), []
            ).append(other)
        found = []
        for step in steps:
            alike = free.get(_label_and_commands(meaning(step.fields)), [])
            places = range(len(alike) - 1, -1, -1) if len(alike) > 1 else ()
            place = next((at for at in places if not any(self._step(step, alike[at]))), -1)
            found.append(alike.pop(place) if alike else None)
        return found

    def top_level(self, pipeline: SourcePipeline, document: Mapping[str, Any]) -> Iterator[Finding]:
        fields = {
            **pipeline.fields.get("passthrough", {}),
            **without(pipeline.fields, "passthrough"),
        }
        old, new = meaning(respell(None, fields)), meaning(respell(None, document))
        found = list(self._differences(old, new))
        if any(env_order(old, new)) and any("$" in text for text in old["env"].values()):
            found.append((("env",), "env has another order in the render"))
        for path, message in found:
            yield pipeline.location.at(*path).finding("import-differs", message)

    def _step(self, step: SourceStep, actual: Any) -> Iterator[Finding]:
        self.pairs[step] = actual
        old, new = meaning(step.fields), meaning(respell(kind_of(actual), actual))
        if "key" not in old:
            new.pop("key", None)
        if self.setup_keys and "depends_on" not in old:
            new.pop("depends_on", None)
        elif self.setup_keys:
            added = set(self.setup_keys).difference(map(str, old["depends_on"]))
            new["depends_on"] = [
                e for e in new.get("depends_on", ()) if edges(e)[0].key not in added
            ]
        for path, message in self._differences(old, new):
            location = locate_field(step.location, *path)
            yield location.finding("import-differs", f'"{step.step.title}": {message}')
        yield from self.steps(step.members, actual.get("steps", ()), step.location)

    def _differences(self, old: Any, new: Any) -> Iterator[tuple[KeyPath, str]]:
        for path, before, after in differences(old, new, by_index=True):
            if after is ABSENT:
                yield path, f"{dotted(path)} is missing from the render"
            elif before is not ABSENT and not are_alike(before, after, path[0]):
                here, there = _shown(before, path), _shown(after, path)
                yield path, f"{dotted(path)} is {here} here, but {there} in the render"
            elif before is ABSENT and (not self.may_add or path[0] in FALSE_BY_DEFAULT):
                yield path, f"the render adds {dotted(path)}: {_shown(after, path)}"


def _label_and_commands(fields: Mapping[str, Any]) -> object:
    return tuple(after_upload(as_text(fields.get(name))) for name in ("label", "group", "commands"))


def _shown(value: Any, path: KeyPath) -> str:
    text = flow(Secrets().hide_field(value, dotted(path)))
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def _affected_by_order(pipeline: SourcePipeline, new_place: _PlaceOf) -> Iterator[SourceStep]:
    """The steps that would wait for other steps, or swap places in a concurrency group."""
    old_places = {step: place for place, step in enumerate(pipeline.walk())}
    before, after = (_graph(pipeline.steps, place) for place in (old_places.__getitem__, new_place))
    yield from (step for step in old_places if set(before.links(step)) != set(after.links(step)))
    limited = pairwise(ordered_concurrency(pipeline))
    yield from (later for earlier, later in limited if new_place(later) < new_place(earlier))


def _graph(steps: Sequence[SourceStep], place: _PlaceOf) -> Graph[SourceStep]:
    def node(step: SourceStep, group: SourceStep | None) -> Node[SourceStep]:
        edges = step.step.edges if "depends_on" in step.fields else None
        return Node(step, step.step.key, step.kind, edges, step.fields.get, group)

    nodes = []
    for step in sorted(steps, key=place):
        nodes += [node(step, None), *(node(m, step) for m in sorted(step.members, key=place))]
    return Graph(nodes)
