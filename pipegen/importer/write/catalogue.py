"""Put the additions into the project's files, with fields in the usual order and spelling."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pipegen.catalog.files import ProjectFiles
from pipegen.catalog.writer import with_comments
from pipegen.importer.decide.draft import Addition
from pipegen.importer.write.editor import Beside, Editor, Into, More

_SECTIONS = (
    *("vars", "hardware", "defaults", "external_keys", "pipeline", "levels", "changes", "paths"),
    *("setup", "groups", "bases", "jobs"),
)
_DEFINITIONS = ("jobs", "bases", "groups", "hardware", "setup", "defaults")
_FIRST = (
    *("extends", "gpu_counts", "label", "wait", "block", "input", "trigger", "key", "group"),
    *("hardware", "gpus", "queue", "agents", "timeout_in_minutes"),
)
_LAST = ("sources", "vars", "interpolate", "command", "commands", "plugins", "levels", "platforms")


def with_additions(files: ProjectFiles, additions: Sequence[Addition]) -> ProjectFiles:
    editor = Editor(files)
    # In a new file, the sections come in the order of their first additions.
    in_order = sorted(additions, key=lambda addition: _SECTIONS.index(addition.path[0]))
    for file, path, value, comments, extends_list, neighbour in in_order:
        if extends_list:
            value = More(value)
        elif value == {} and not comments and path[-2:-1] in (("levels",), ("platforms",)):
            value = Into()
        else:
            is_definition = path[0] in _DEFINITIONS and isinstance(value, dict)
            value = with_comments(_shown(value) if is_definition else value, comments)
        editor.add(file, path, Beside(value, *neighbour) if neighbour else value)
    return editor.edited()


def _shown(definition: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(definition)
    if list(fields.get("agents") or ()) == ["queue"] and fields["agents"]["queue"]:
        fields["queue"] = fields.pop("agents")["queue"]
    if len(fields.get("commands") or ()) == 1:
        fields["command"] = fields.pop("commands")[0]
    for name in ("depends_on", "artifact_paths", "sources", "movable_to"):
        if len(items := fields.get(name) or []) == 1 and isinstance(items[0], str):
            fields[name] = items[0]
    for name in ("levels", "platforms"):
        if isinstance(fields.get(name), dict):
            fields[name] = {key: _shown(inner) for key, inner in fields[name].items()}
    order = [*_FIRST, *(name for name in fields if name not in _FIRST + _LAST), *_LAST]
    return {name: fields[name] for name in order if name in fields}
