"""Read the plugin's options as the agent stack does, and report what it drops or refuses."""

from __future__ import annotations

from typing import Any

from pipegen.buildkite.kubernetes.constraints import CONSTRAINTS
from pipegen.buildkite.kubernetes.fields import Field, fields_of
from pipegen.buildkite.kubernetes.values import value_error
from pipegen.data import KeyPath
from pipegen.findings import Problem, suggest

_LEVELS = {"Container": "a container", "PodSpec": "the pod", "Plugin": "the plugin"}


class PluginReader:
    """`options` has only known fields of the right types, so other checks can rely on them."""

    def __init__(self, config: Any) -> None:
        self.problems: list[Problem] = []
        self.options: dict[str, Any] = self._read(config, "Plugin", ()) or {}

    def _refuse(self, path: KeyPath, reason: str) -> None:
        self.problems.append(refused(path, reason))

    def _read(self, value: Any, type_name: str, path: KeyPath) -> Any:
        """The value, or None if it is wrong."""
        if value is None or type_name == "any":
            return value
        name = next((key for key in reversed(path) if isinstance(key, str)), "the plugin")
        fields = fields_of(type_name)
        container = list if type_name[0] == "[" else dict if fields or type_name[0] == "{" else None
        if container is None:
            error = value_error(value, type_name, name)
        elif not isinstance(value, container):
            what = f"an item of {name}" if path and isinstance(path[-1], int) else name
            error = f"{what} must be a {'list' if container is list else 'map'}"
        elif fields and isinstance(value, dict):
            return self._object(value, type_name, fields, path)
        else:
            return self._items(value, type_name[1:-1], path)
        if error:
            self._refuse(path, error)
        return None if error else value

    def _items(self, items: Any, type_name: str, path: KeyPath) -> Any:
        if isinstance(items, list):
            empty: Any = {} if fields_of(type_name) else ""  # keeps the indexes of the others
            read = (self._read(item, type_name, (*path, i)) for i, item in enumerate(items))
            return [empty if item is None else item for item in read]
        key_type, _, type_name = type_name.rpartition("=")
        for key in items:
            if error := value_error(key, key_type or "text", key):
                self._refuse((*path, key), error)
        return {key: self._read(item, type_name, (*path, key)) for key, item in items.items()}

    def _object(
        self, given: dict[str, Any], type_name: str, fields: dict[str, Field], path: KeyPath
    ) -> dict[str, Any]:
        known, problems_before = {}, len(self.problems)
        for name, value in given.items():
            if (field := fields.get(name.lower())) is None:
                message = f'the agent stack ignores "{name}"{_hint(name, type_name, fields)}'
                self.problems.append(Problem((*path, name), "unknown-field", message))
            elif (value := self._read(value, field.type, (*path, name))) is not None:
                known[field.name] = value
        if len(self.problems) > problems_before:
            return known  # further errors would only follow from these
        missing = [f.name for f in fields.values() if f.is_required and not known.get(f.name)]
        if missing:
            self._refuse(path, f"this needs {' and '.join(missing)}")
        elif type_name in CONSTRAINTS:
            for keys, reason in CONSTRAINTS[type_name](known):
                self._refuse((*path, *keys), reason)
        return known


def refused(path: KeyPath, reason: str) -> Problem:
    return Problem(path, "bad-value", f"the pod would be refused: {reason}")


def _hint(name: str, type_name: str, fields: dict[str, Field]) -> str:
    for level, title in _LEVELS.items():
        if type_name in _LEVELS and name.lower() in (fields_of(level) or ()):
            return f" here; it is a field of {title}"
    return suggest(name, [field.name for field in fields.values()])
