"""Whether rendered steps mean what the imported ones do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipegen.buildkite.steps import edges, kind_of
from pipegen.data import KeyPath, dotted, listed, without
from pipegen.differences import ABSENT, differences, env_order
from pipegen.findings import Finding
from pipegen.importer.model import SourcePipeline, SourceStep
from pipegen.importer.reader import locate_field
from pipegen.importer.spelling import after_upload, respell
from pipegen.importer.writer import flow
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

_LONGEST_QUOTE = 80


def step_differences(
    steps: Sequence[SourceStep], rendered: Sequence[Any], place: Location, may_add: bool
) -> Iterator[Finding]:
    """A render may give a step a key. With `may_add`, it may give it any other field too."""
    if len(steps) != len(rendered):
        message = f"{len(steps)} steps are here, but {len(rendered)} in the render"
        yield place.finding("import-differs", message)
        return
    for step, actual in zip(steps, rendered, strict=True):
        old, new = _meaning(step.fields), _meaning(respell(kind_of(actual), actual))
        if "key" not in old:
            new.pop("key", None)
        for path, message in _differences(old, new, may_add):
            location = locate_field(step.location, *path)
            yield location.finding("import-differs", f'"{step.step.title}": {message}')
        yield from step_differences(step.members, actual.get("steps", ()), step.location, may_add)


def field_differences(pipeline: SourcePipeline, document: Mapping[str, Any]) -> Iterator[Finding]:
    old, new = _meaning(pipeline.fields), _meaning(respell(None, document))
    found = list(_differences(old, new, pipeline.is_suite))
    if any(env_order(old, new)) and any("$" in text for text in old["env"].values()):
        found.append((("env",), "env has another order in the render"))
    for path, message in found:
        yield pipeline.location.at(*path).finding("import-differs", message)


def _meaning(fields: Mapping[str, Any]) -> dict[str, Any]:
    joined = {**without(fields, "steps"), "commands": "\n".join(fields.get("commands", ()))}
    result = {name: value for name, value in joined.items() if value not in (None, [], {}, "")}
    if "depends_on" in fields:
        result["depends_on"] = [e.as_field() for e in sorted(set(edges(fields["depends_on"])))]
    if "artifact_paths" in result:
        result["artifact_paths"] = listed(result["artifact_paths"])
    return result | ({"kind of step": kind} if (kind := kind_of(fields)) else {})


def _differences(old: Any, new: Any, may_add: bool) -> Iterator[tuple[KeyPath, str]]:
    for path, before, after in differences(old, new, by_index=True):
        if after is ABSENT:
            yield path, f"{dotted(path)} is missing from the render"
        elif before is not ABSENT and not _means_the_same(before, after, path):
            yield (
                path,
                f"{dotted(path)} is {_shown(before)} here, but {_shown(after)} in the render",
            )
        elif before is ABSENT and not may_add:
            yield path, f"the render adds {dotted(path)}: {_shown(after)}"


def _means_the_same(old: Any, new: Any, path: KeyPath) -> bool:
    if isinstance(old, str) and isinstance(new, str):
        return after_upload(old) == after_upload(new)
    # Buildkite reads "2" as 2 in its own fields, but a plugin gets its options as they are.
    is_scalar = not isinstance(old, dict | list) and not isinstance(new, dict | list)
    return is_scalar and path[0] != "plugins" and as_text(old).lower() == as_text(new)


def _shown(value: Any) -> str:
    text = flow(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
