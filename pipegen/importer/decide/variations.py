"""One hardware entry for machines that differ a little, with the differences as vars.

`plugins` is a list, so an override would have to repeat all of it. A var holds only the part that
differs, and maps in vars merge.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any

from pipegen.catalog.expressions import Scope
from pipegen.data import KeyPath, copied, without
from pipegen.importer.decide.layering import FieldDiff, patch_for
from pipegen.importer.model import ImportedMachine
from pipegen.importer.names import Names
from pipegen.importer.read.machines import leaves
from pipegen.importer.read.values import without_expressions
from pipegen.lock.differences import ABSENT, canonical, differences

_PLUGIN_OPTIONS = 3  # the length of the path `plugins[0].NAME`


class Variations:
    """`fields` is the most used machine, with `${{ gpus }}` where the GPU count matters."""

    def __init__(self, fields: Mapping[str, Any], others: Sequence[ImportedMachine]) -> None:
        self._usual = fields
        self._by_count: dict[int, Any] = {}
        places = [self._differing_paths(machine) for machine in others]
        self.machines = [m for m, own in zip(others, places, strict=True) if own is not None]
        """The machines among `others` that differ little enough."""
        paths = dict.fromkeys(path for own in places for path in own or ())
        outermost = [path for path in paths if not any(path[:n] in paths for n in range(len(path)))]
        names = Names(())
        self._variables = {names.claim(_name(path)).replace("-", "_"): path for path in outermost}

    def definition(self) -> dict[str, Any]:
        fields = copied(dict(self._usual))
        variables = self._values_in(fields)
        for name, path in self._variables.items():
            _value_at(fields, path[:-1])[path[-1]] = f"${{{{ vars.{name} }}}}"
        return dict(fields | ({"vars": variables} if variables else {}))

    def usual_at(self, gpus: int) -> Any:
        if gpus not in self._by_count:
            self._by_count[gpus] = without_expressions(
                Scope({"gpus": gpus}, {}).evaluate(self._usual)
            )
        return self._by_count[gpus]

    def by_overrides(self) -> Iterable[tuple[dict[str, Any], list[ImportedMachine]]]:
        """The similar machines, grouped by the overrides that give them."""
        found: dict[str, tuple[dict[str, Any], list[ImportedMachine]]] = {}
        for machine in self.machines:
            usual, own = self.usual_at(machine.gpus), without_expressions(dict(machine.fields))
            fields = FieldDiff(without(usual, "plugins"), without(own, "plugins")).overrides()
            if variables := patch_for(self._values_in(usual), self._values_in(own)):
                fields["vars"] = variables
            found.setdefault(canonical(fields), (fields, []))[1].append(machine)
        return found.values()

    def _values_in(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: _value_at(fields, path) for name, path in self._variables.items()}

    def _differing_paths(self, machine: ImportedMachine) -> list[KeyPath] | None:
        """Where in `plugins` the machine differs, or None if it differs too much."""
        usual, own = self.usual_at(machine.gpus), without_expressions(dict(machine.fields))
        if usual.keys() != own.keys():
            return None
        places, size = [], 0
        for path, before, after in differences(usual, own, by_index=True):
            size += max(len(list(leaves(value))) for value in (before, after))
            path = path[:-1] if ABSENT in (before, after) else path
            while (
                path and isinstance(path[-1], int) and not isinstance(_value_at(usual, path), dict)
            ):
                path = path[:-1]
            if path[0] == "plugins":
                places.append(path)
        is_close = 2 * size <= len(list(leaves(usual))) and all(
            len(p) >= _PLUGIN_OPTIONS for p in places
        )
        return places if is_close else None


def _value_at(value: Any, path: KeyPath) -> Any:
    return reduce(getitem, path, value)


def _name(path: KeyPath) -> str:
    """Such as `docker` for a plugin's options, or `containers-env`."""
    keys = [key.partition("#")[0].rpartition("/")[2] for key in path[1:] if isinstance(key, str)]
    name = re.sub(r"[^a-zA-Z0-9]+", "-", " ".join(keys[-2:])).strip("-")
    return name if name[:1].isalpha() else f"option{name}"
