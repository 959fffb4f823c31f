"""Turn the differences between similar commands, such as a pytest marker, into vars.

A long script that several jobs run with other arguments becomes a base that they extend.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from pipegen.catalog.expressions import OPENER
from pipegen.importer.decide.draft import Match
from pipegen.importer.decide.layering import FieldDiff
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
# These belong to one job. If most jobs of a level share a value, that is a coincidence.
_NEVER_LEVEL_VARS = ("time_limit", "tests")
_FEWEST_LINES_SAVED = 8


class ScriptPattern(NamedTuple):
    """Commands, cut into the parts that may become vars and the text around them."""

    shape: tuple[tuple[str, ...], ...]
    """For each command: text, the name of a part, text, and so on."""
    parts: tuple[str, ...]

    @classmethod
    def of(cls, commands: Sequence[str]) -> ScriptPattern:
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


def with_vars_for_differences(
    scripts: Mapping[K, ScriptPattern],
) -> tuple[list[str], dict[K, dict[str, str]]] | None:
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


def with_script(diff: FieldDiff, commands: list[str], variables: Mapping[str, str]) -> FieldDiff:
    own = {**diff.wanted.get("vars", {}), **variables}
    return (
        diff.with_wanted(commands=commands, vars=own)
        if own
        else diff.with_wanted(commands=commands)
    )


def with_variables(diffs: Mapping[ImportTarget, FieldDiff]) -> dict[ImportTarget, FieldDiff]:
    """Replace what differs between the targets of one job or group with expressions."""
    result = dict(diffs)
    if len(diffs) == 1:
        return result
    by_shape: dict[object, dict[ImportTarget, ScriptPattern]] = {}
    for target, diff in diffs.items():
        if commands := diff.wanted.get("commands"):
            script = ScriptPattern.of(commands)
            by_shape.setdefault(script.shape, {})[target] = script
    for commands, variables in filter(None, map(with_vars_for_differences, by_shape.values())):
        result |= {t: with_script(diffs[t], commands, own) for t, own in variables.items()}
    # The order of `sources` has no effect. With shared paths first, one list can extend another.
    paths = Counter(path for diff in diffs.values() for path in diff.wanted.get("sources", ()))
    places = {path: place for place, (path, _) in enumerate(paths.most_common())}
    for target in (target for target in diffs if diffs[target].wanted.get("sources")):
        own = sorted(diffs[target].wanted["sources"], key=places.__getitem__)
        result[target] = result[target].with_wanted(sources=own)
    for name in ("key", "depends_on"):
        general = {
            t: _with_level_expression(n.wanted[name], t.level)
            for t, n in diffs.items()
            if n.wanted.get(name)
        }
        for target, value in general.items():
            if any(other.level != target.level and general[other] == value for other in general):
                result[target] = result[target].with_wanted(**{name: value})
    return result


def level_variables(
    diffs: Iterable[tuple[ImportTarget, FieldDiff]], platform: str
) -> dict[str, dict[str, str]]:
    """For each level, the vars that have the same value in most jobs of the main platform."""
    values: dict[tuple[str, str], Counter[str]] = {}
    for target, diff in diffs:
        if target.platform != platform:
            continue
        for name, value in diff.wanted.get("vars", {}).items():
            if f"vars.{name} " in "".join(diff.wanted.get("commands", ())):
                values.setdefault((target.level, name), Counter())[value] += 1
    result: dict[str, dict[str, str]] = {}
    for (level, name), uses in values.items():
        [(value, count)] = uses.most_common(1)
        if count >= _FEWEST_USES and 2 * count > uses.total() and name not in _NEVER_LEVEL_VARS:
            result.setdefault(level, {})[name] = value
    return result


def _with_level_expression(value: Any, level: str) -> Any:
    if isinstance(value, list):
        return [_with_level_expression(item, level) for item in value]
    if not isinstance(value, str) or OPENER in value:
        return value
    return re.sub(rf"(?<![^\W_]){re.escape(level)}(?![^\W_])", "${{ level }}", value)


class SharedScript(NamedTuple):
    name: str
    fields: dict[str, Any]
    diffs: dict[Match, dict[ImportTarget, FieldDiff]]
    """For each job that extends it, with vars in the commands."""


def find_bases(
    diffs: Mapping[Match, Mapping[ImportTarget, FieldDiff]], names: Names
) -> Iterator[SharedScript]:
    by_shape: dict[object, dict[tuple[Match, ImportTarget], ScriptPattern]] = {}
    for job, own in diffs.items():
        scripts = {
            (job, t): ScriptPattern.of(diff.wanted.get("commands", ())) for t, diff in own.items()
        }
        if len(shapes := {script.shape for script in scripts.values()}) == 1:
            by_shape.setdefault(shapes.pop(), {}).update(scripts)
    for scripts in by_shape.values():
        jobs = list(dict.fromkeys(job for job, _ in scripts))
        if len(jobs) == 1 or not (found := with_vars_for_differences(scripts)):
            continue
        commands, variables = found
        lines = sum(command.count("\n") + 1 for command in commands)
        if (len(jobs) - 1) * lines - 2 * len(jobs) < _FEWEST_LINES_SAVED:
            continue
        fields: dict[str, Any] = {"commands": commands}
        if all(diffs[job][target].wanted.get("interpolate") for job, target in scripts):
            fields["interpolate"] = True
        changed = {
            job: {
                t: with_script(diff, commands, variables[job, t]) for t, diff in diffs[job].items()
            }
            for job in jobs
        }
        common = [
            w for w in jobs[0].name.split("-") if all(w in job.name.split("-") for job in jobs)
        ]
        candidate = "-".join(common or [jobs[0].name])
        yield SharedScript(names.claim(candidate, f"{candidate}-script"), fields, changed)
