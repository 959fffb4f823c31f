"""Rewrite the generated parts of docs/reference from the source. `make docs` runs this.

A part stands between `<!-- KIND: NAME -->` and `<!-- end -->`, where KIND is a key of `PARTS`. In
rules.md, the heading and the first paragraph of each rule are generated too. Other text is kept.
"""

from __future__ import annotations

import argparse
import inspect
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pipegen.catalog.json_schema import FILE_MODELS
from pipegen.catalog.model import Model, Trait, models_in
from pipegen.cli.commands import COMMANDS, command_parser
from pipegen.data import listed
from pipegen.rules.model import Rule
from pipegen.rules.registry import all_rules, rules_by_name
from pipegen.yaml.scalars import as_text

REFERENCE = Path(__file__).parent / "reference"
PAGES = [REFERENCE / f"{name}.md" for name in ("configuration", "commands", "rules")]
PART = re.compile(r"^(<!-- (\w+): (.+?) -->\n).*?^<!-- end -->$", re.MULTILINE | re.DOTALL)
RULES_HEADING = "\n## The rules\n"

_STEP_KINDS = (Trait.COMMAND, Trait.WAIT, Trait.BLOCK, Trait.INPUT, Trait.TRIGGER)
# The first that fits counts. A text may be written as a number, and a number as a variable.
_VALUE_NAMES = (
    ({"object"}, "map"),
    ({"array"}, "list"),
    ({"number"}, "text"),
    ({"boolean", "integer"}, "flag, number"),
    ({"boolean"}, "flag"),
    ({"integer"}, "number"),
    ({"string"}, "text"),
)
_EXAMPLES = re.compile(r"(?:^(?:pipegen |\./).*\n)+", re.MULTILINE)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"

    return line(header) + "|---" * len(header) + "|\n" + "".join(map(line, rows))


@cache
def catalogue_models() -> dict[str, type[Model]]:
    """The classes that declare the catalogue's keys, by name."""
    found: set[type[Model]] = set()
    waiting = list(FILE_MODELS.values())
    while waiting:
        if (model := waiting.pop()) not in found:
            found.add(model)
            waiting += [base for base in model.__bases__ if issubclass(base, Model)]
            for info in model.model_fields.values():
                waiting += [inner for inner, _ in models_in(info.annotation)]
    return {model.__name__: model for model in found if _own_keys(model)}


def keys_part(class_names: str) -> str:
    models = [catalogue_models()[name] for name in class_names.split()]
    rows = [row for model in models for row in _key_rows(model)]
    if all(steps == "command" for _, _, steps, _ in rows):
        return table(["Key", "Value", "Meaning"], [[*row[:2], row[3]] for row in rows])
    return table(["Key", "Value", "Steps", "Meaning"], rows)


def _own_keys(model: type[Model]) -> list[str]:
    own = inspect.get_annotations(model)
    return [
        f.alias or name for name, f in model.model_fields.items() if name in own and not f.exclude
    ]


def _key_rows(model: type[Model]) -> Iterable[list[str]]:
    schema = model.model_json_schema()
    schema = schema["$defs"][model.__name__] if "$ref" in schema else schema
    for key in _own_keys(model):
        shape = schema["properties"][key]
        meaning = shape["description"]
        if key in schema.get("required", ()):
            meaning += " Required."
        elif default := shape.get("default"):
            meaning += f" Default: `{default if isinstance(default, list) else as_text(default)}`."
        kinds = [str(kind.name).lower() for kind in _STEP_KINDS if key in model.fields_with(kind)]
        steps = "any" if len(kinds) == len(_STEP_KINDS) else ", ".join(kinds) or "command"
        yield [f"`{key}`", _value_name(shape), steps, meaning]


def _value_name(shape: dict[str, Any]) -> str:
    choices = shape.get("anyOf", [shape])
    if names := [name for choice in choices for name in choice.get("enum", ())]:
        return ", ".join(f"`{name}`" for name in names)
    types = {each for choice in choices for each in listed(choice.get("type"))}
    if any("$ref" in choice for choice in choices):
        return "map"
    return next((name for needed, name in _VALUE_NAMES if needed <= types), "data")


@cache
def option_groups(command: str) -> dict[str, list[argparse.Action]]:
    groups = command_parser(command)._action_groups
    return {str(group.title): group._group_actions for group in groups}


@cache
def shared_groups() -> dict[str, list[str]]:
    """The titled groups of options that several commands have, with those commands."""
    commands: dict[str, list[str]] = {}
    for command in COMMANDS:
        for title in list(option_groups(command))[2:]:  # the first two are argparse's own
            commands.setdefault(title, []).append(command)
    return {title: names for title, names in commands.items() if len(names) > 1}


def command_part(command: str) -> str:
    text = _EXAMPLES.sub(r"```sh\n\g<0>```\n", str(command_parser(command).description))
    shared = shared_groups()
    own = [
        each
        for title, group in option_groups(command).items()
        if title not in shared
        for each in group
    ]
    return text.rstrip("\n") + "\n" + options_table(own)


def options_part(title: str) -> str:
    commands = shared_groups()[title]
    names = "every command" if len(commands) == len(COMMANDS) else f"`{'`, `'.join(commands)}`"
    return f"For {names}.\n" + options_table(option_groups(commands[0])[title])


def options_table(actions: Iterable[argparse.Action]) -> str:
    rows = [[f"`{_usage(each)}`", _meaning(each)] for each in actions if each.dest != "help"]
    return "\n" + table(["Argument", "Meaning"], rows) if rows else ""


def _meaning(action: argparse.Action) -> str:
    is_required = action.required and action.option_strings
    return (action.help or "") % vars(action) + ("; required" if is_required else "")


def _usage(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    form = {0: "", "?": "[{}]", "*": "[{}...]", "+": "{}..."}.get(action.nargs, "{}")
    return f"{', '.join(action.option_strings)} {form.format(value)}".strip()


def with_rules(page: str) -> str:
    """Give each rule a section, in order, and keep what is written below its first paragraph."""
    head, _, rest = page.partition(RULES_HEADING)
    intro, *sections = rest.split("\n### ")
    notes = {}
    for section in sections:
        name, _, *paragraphs = section.strip().split("\n\n")
        notes[name] = paragraphs
    rules = rules_by_name()
    if unknown := notes.keys() - rules.keys():
        raise SystemExit(f"rules.md has a section for {min(unknown)}, which is no rule")
    sections = [
        "\n\n".join([name, _summary(rules[name]), *notes.get(name, ())]) + "\n"
        for name in sorted(rules)
    ]
    return "\n### ".join([head + RULES_HEADING + intro, *sections])


def _summary(rule: Rule) -> str:
    is_fixed = "" if rule in all_rules() else ", fixed"
    return f"**{rule.severity.capitalize()}{is_fixed}.** {rule.description}."


PARTS = {"keys": keys_part, "command": command_part, "options": options_part}


def regenerated(page: Path) -> str:
    text = page.read_text(encoding="utf-8")
    text = PART.sub(lambda part: f"{part[1]}{PARTS[part[2]](part[3])}<!-- end -->", text)
    return with_rules(text) if page.name == "rules.md" else text


if __name__ == "__main__":
    for each in PAGES:
        each.write_text(regenerated(each), encoding="utf-8")
