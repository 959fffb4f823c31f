"""Where a plugin's option is written: under `plugins`, or in the options of a bundled runner."""

from __future__ import annotations

from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

from pipegen.buildkite.known_plugins import plugin_name
from pipegen.buildkite.steps import plugins
from pipegen.data import KeyPath, listed
from pipegen.rules.model import StepContext, Upload
from pipegen.yaml.location import Location


def uses_of(upload: Upload, name: str) -> Iterator[tuple[StepContext, str, Any]]:
    """Each job that has the plugin, with the plugin's reference and options."""
    for job in upload.jobs:
        for reference, config in plugins(job.step.fields):
            if plugin_name(reference) == name:
                yield job, reference, config


def plugin_place(job: StepContext, reference: str, path: KeyPath = ()) -> Location:
    """`path` starts below the plugin's name."""
    written = job.step.fields["plugins"]
    if isinstance(written, dict):
        return job.at("plugins", reference, *path)
    entries = enumerate(listed(written))
    index = next((i for i, entry in entries if isinstance(entry, dict) and reference in entry), 0)
    planned, runner = job.planned, plugin_name(reference)
    if not planned or planned.runner != runner or index < len(planned.spec.plugins or ()):
        return job.at("plugins", index, reference, *path)
    # The template may have renamed and moved the option, so we look for the most similar one.
    value = dict(_nodes(dict(plugins(job.step.fields))[reference])).get(path)
    model = getattr(planned.spec, runner, None)
    options = model.model_dump(mode="json", exclude_unset=True) if model else {}
    similarity = {at: _similarity(at, node, path, value) for at, node in _nodes(options)}
    best = max(similarity, key=similarity.__getitem__)
    return planned.layers.locate(runner, *best) if similarity[best] else job.at()


def _nodes(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nodes(item, (*path, key))


def _similarity(written_path: KeyPath, written: Any, path: KeyPath, value: Any) -> int:
    """An equal value counts most, then each equal key at the end of the two paths."""
    keys = [[key for key in reversed(p) if isinstance(key, str)] for p in (written_path, path)]
    is_equal = value is not None and written == value
    is_key = bool(path) and written == path[-1]  # `resource: gpu` becomes the key `gpu`
    return 100 * (is_equal or is_key) + len(commonprefix(keys))  # noqa: RUF071
