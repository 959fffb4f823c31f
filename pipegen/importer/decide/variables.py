"""Texts that differ only in a part, such as a marker, become one text with a var."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from pipegen.catalog.expressions import OPENER
from pipegen.importer.decide.draft import Match
from pipegen.importer.decide.layering import Need
from pipegen.importer.model import ImportTarget
from pipegen.importer.names import Names

K = TypeVar("K", bound=Hashable)

_VALUE = r"""(?:(?<=")[^"\n]+(?=")|(?<=')[^'\n]+(?=')|(?<!["'])[^-\s"'][^\s"']*)"""
_TEST_PATH = r"""tests?/[^\s"';&|]*"""
_PARTS = re.compile(
    rf"""(?<!\S)(?:-m[ ]["']?(?!pytest)(?P<marker>{_VALUE})
    |-k[ ]["']?(?P<keyword>{_VALUE})
    |timeout[ ](?P<time_limit>\d+[smh]?)
    |--(?P<name>[a-zA-Z][a-zA-Z0-9-]*)[ =]["']?(?P<option>{_VALUE})
    |(?P<tests>{_TEST_PATH}(?:[ ]{_TEST_PATH})*))""",
    re.VERBOSE,
)
_MOST_VARS = 3
_FEWEST_USES = 3
# If most jobs of a level agree in these, that is a coincidence.
_OF_ONE_JOB = ("time_limit", "tests")
_FEWEST_LINES_SAVED = 8


class Script(NamedTuple):
    """Commands, cut into the parts that may become vars and the text around them."""

    shape: tuple[tuple[str, ...], ...]
    """For each command: text, the name of a part, text, and so on."""
    parts: tuple[str, ...]

    @classmethod
    def of(cls, commands: Sequence[str]) -> Script:
        shape, parts = [], []
        for command in commands:
            pieces, at = [], 0
            for found in _PARTS.finditer(command) if OPENER not in command else ():
                kind = str(found.lastgroup)
                name = (found["name"] or kind).replace("-", "_").lower()
                pieces += [command[at : found.start(kind)], name]
                parts.append(found[kind])
                at = found.end(kind)
            shape.append((*pieces, command[at:]))
        return cls(tuple(shape), tuple(parts))


def unified(scripts: Mapping[K, Script]) -> tuple[list[str], dict[K, dict[str, str]]] | None:
    """For scripts of one shape: the commands with vars, and the vars of each script."""
    columns = iter(zip(*(script.parts for script in scripts.values()), strict=True))
    variables: dict[str, tuple[str, ...]] = {}
    commands = []
    for pieces in next(iter(scripts.values())).shape:
        command = pieces[0]
        for name, text in zip(pieces[1::2], pieces[2::2], strict=True):
            column = next(columns)
            if len(set(column)) > 1 and variables.setdefault(name, column) != column:
                return None
            command += (f"${{{{ vars.{name} }}}}" if len(set(column)) > 1 else column[0]) + text
        commands.append(command)
    if len(variables) > _MOST_VARS:
        return None
    return commands, {
        key: {name: column[index] for name, column in variables.items()}
        for index, key in enumerate(scripts)
    }


def with_script(need: Need, commands: list[str], variables: Mapping[str, str]) -> Need:
    own = {**need.wanted.get("vars", {}), **variables}
    return need.wanting(commands=commands, vars=own) if own else need.wanting(commands=commands)


def with_variables(needs: Mapping[ImportTarget, Need]) -> dict[ImportTarget, Need]:
    """The needs of one job or group, with what differs between its targets as expressions."""
    result = dict(needs)
    if len(needs) == 1:
        return result
    by_shape: dict[object, dict[ImportTarget, Script]] = {}
    for target, need in needs.items():
        if commands := need.wanted.get("commands"):
            script = Script.of(commands)
            by_shape.setdefault(script.shape, {})[target] = script
    for commands, variables in filter(None, map(unified, by_shape.values())):
        result |= {t: with_script(needs[t], commands, own) for t, own in variables.items()}
    # The order of `sources` means nothing. With the common ones first, a list can extend another.
    paths = Counter(path for need in needs.values() for path in need.wanted.get("sources", ()))
    places = {path: place for place, (path, _) in enumerate(paths.most_common())}
    for target in (target for target in needs if needs[target].wanted.get("sources")):
        own = sorted(needs[target].wanted["sources"], key=places.__getitem__)
        result[target] = result[target].wanting(sources=own)
    for name in ("key", "depends_on"):
        general = {
            t: _any_level(n.wanted[name], t.level) for t, n in needs.items() if n.wanted.get(name)
        }
        for target, value in general.items():
            if any(other.level != target.level and general[other] == value for other in general):
                result[target] = result[target].wanting(**{name: value})
    return result


def level_variables(
    needs: Iterable[tuple[ImportTarget, Need]], platform: str
) -> dict[str, dict[str, str]]:
    """For each level, the vars to which most jobs of the main platform give one value."""
    values: dict[tuple[str, str], Counter[str]] = {}
    for target, need in needs:
        if target.platform != platform:
            continue
        for name, value in need.wanted.get("vars", {}).items():
            if f"vars.{name} " in "".join(need.wanted.get("commands", ())):
                values.setdefault((target.level, name), Counter())[value] += 1
    result: dict[str, dict[str, str]] = {}
    for (level, name), uses in values.items():
        [(value, count)] = uses.most_common(1)
        if count >= _FEWEST_USES and 2 * count > uses.total() and name not in _OF_ONE_JOB:
            result.setdefault(level, {})[name] = value
    return result


def _any_level(value: Any, level: str) -> Any:
    if isinstance(value, list):
        return [_any_level(item, level) for item in value]
    if not isinstance(value, str) or OPENER in value:
        return value
    return re.sub(rf"(?<![^\W_]){re.escape(level)}(?![^\W_])", "${{ level }}", value)


class SharedScript(NamedTuple):
    name: str
    fields: dict[str, Any]
    needs: dict[Match, dict[ImportTarget, Need]]
    """Those of the jobs that extend it, with the script in terms of vars."""


def find_bases(
    needs: Mapping[Match, Mapping[ImportTarget, Need]], names: Names
) -> Iterator[SharedScript]:
    by_shape: dict[object, dict[tuple[Match, ImportTarget], Script]] = {}
    for job, own in needs.items():
        scripts = {(job, t): Script.of(need.wanted.get("commands", ())) for t, need in own.items()}
        if len(shapes := {script.shape for script in scripts.values()}) == 1:
            by_shape.setdefault(shapes.pop(), {}).update(scripts)
    for scripts in by_shape.values():
        jobs = list(dict.fromkeys(job for job, _ in scripts))
        if len(jobs) == 1 or not (found := unified(scripts)):
            continue
        commands, variables = found
        lines = sum(command.count("\n") + 1 for command in commands)
        if (len(jobs) - 1) * lines - 2 * len(jobs) < _FEWEST_LINES_SAVED:
            continue
        fields: dict[str, Any] = {"commands": commands}
        if all(needs[job][target].wanted.get("interpolate") for job, target in scripts):
            fields["interpolate"] = True
        changed = {
            job: {
                t: with_script(need, commands, variables[job, t]) for t, need in needs[job].items()
            }
            for job in jobs
        }
        common = [
            w for w in jobs[0].name.split("-") if all(w in job.name.split("-") for job in jobs)
        ]
        wish = "-".join(common or [jobs[0].name])
        yield SharedScript(names.claim(wish, f"{wish}-script"), fields, changed)
