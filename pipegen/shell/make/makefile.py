"""Reads a Makefile into rules and variables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from pipegen.shell.calls import is_known
from pipegen.shell.make.variables import (
    ASSIGNMENT,
    MakeVariables,
    NotFollowedError,
    split_outside,
    stem,
)
from pipegen.shell.places import ScriptText

LOGICAL_LINE = re.compile(r"(?m)^(?:\\\n|.)+")

_CONTINUATION = re.compile(r"\\\n\s*")
_COMMENT = re.compile(r"(?<!\\)#.*")
_CONDITIONAL = re.compile(r"(?:else\s+)?(ifn?eq|ifn?def)\b\s*(.*)|else|endif")
_QUOTED_PAIR = re.compile(r"""(["'])([^"']*)\1\s+(["'])([^"']*)\3""")
_DEFINE = re.compile(r"((?:export |override )?)define\s+([^\s:?+=]+)\s*(\S*)")
_MOST_INCLUDES = 100


@dataclass
class MakeRule:
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[ScriptText] = field(default_factory=list)
    assignments: list[re.Match[str]] = field(default_factory=list)
    """Those that hold only for this target and its prerequisites."""
    is_plain: bool = True
    """False if it has several recipes or a static pattern, or stands under an unknown condition."""


class _Branch(NamedTuple):
    """Of an open conditional. None is unknown."""

    is_taken: bool | None
    was_taken_before: bool | None


class Makefile:
    def __init__(self, variables: MakeVariables, find: Callable[[str], ScriptText | None]) -> None:
        self.variables = variables
        self.rules: dict[str, MakeRule] = {}
        self.assumed: list[str] = []
        """The variables that its conditions take as unset."""
        self._find = find
        self._branches: list[_Branch] = []
        self._includes = 0

    def read(self, file: ScriptText) -> None:
        current: list[MakeRule] = []
        has_recipe = False
        lines = LOGICAL_LINE.finditer(file.text)
        for line in lines:
            place = ((file, line.start()),)
            if line[0].startswith("\t") and current:
                for rule in current if self._is_active is not False else ():
                    rule.is_plain &= bool(self._is_active) and (has_recipe or not rule.recipe)
                    rule.recipe.append(ScriptText(line[0][1:], written_in=place))
                has_recipe |= self._is_active is not False
                continue
            text = _COMMENT.sub("", _CONTINUATION.sub(" ", line[0])).replace("\\#", "#").lstrip()
            if conditional := _CONDITIONAL.fullmatch(text.rstrip()):
                self._branch(conditional)
                continue
            if defined := _DEFINE.fullmatch(text.rstrip()):
                text = f"{defined[1]}{defined[2]} {defined[3] or '='} {_body(lines)}"
            if text and self._is_active is not False:
                current = self._statement(ScriptText(text, written_in=place))
                has_recipe = ";" in text

    def rule_for(self, target: str) -> tuple[MakeRule, str] | None:
        """With the stem. The pattern with the shortest stem serves a target without a recipe."""
        own = self.rules.get(target)
        if not (own and own.recipe) and target not in self.names_under(".PHONY"):
            patterns = (name for name, rule in self.rules.items() if "%" in name and rule.recipe)
            stems = {name: part for name in patterns if (part := stem(name, target))}
            if name := min(stems, key=lambda name: len(stems[name]), default=None):
                rule, part = self.rules[name], stems[name]
                needed = [each.replace("%", part, 1) for each in rule.prerequisites]
                own = own or MakeRule()
                is_plain = rule.is_plain and own.is_plain
                assignments = rule.assignments + own.assignments
                return MakeRule(
                    needed + own.prerequisites, rule.recipe, assignments, is_plain
                ), part
        return (own, "") if own else None

    def names_under(self, special_target: str) -> list[str]:
        return self.rules.get(special_target, MakeRule()).prerequisites

    @property
    def _is_active(self) -> bool | None:
        taken = {branch.is_taken for branch in self._branches}
        return False if False in taken else None if None in taken else True

    def _branch(self, line: re.Match[str]) -> None:
        before: bool | None = False
        if line[0].startswith(("else", "endif")):
            if not self._branches:
                raise NotFollowedError
            last = self._branches.pop()
            before = True if True in last else None if None in last else False
        if line[0] == "endif":
            return
        if before or self._is_active is False:
            self._branches.append(_Branch(False, True))
            return
        holds = self._holds(line[1], line[2]) if line[1] else True
        self._branches.append(_Branch(None if holds and before is None else holds, before))

    def _holds(self, keyword: str, text: str) -> bool | None:
        if keyword.endswith("def"):
            sides = [f"$({text})", ""]
        elif quoted := _QUOTED_PAIR.fullmatch(text):
            sides = [quoted[2], quoted[4]]
        else:
            sides = [side.strip() for side in split_outside(text[1:-1], ",", 1)]
        first = len(self.variables.assumed)
        values = list(map(self.variables.expand, sides))
        self.assumed += self.variables.assumed[first:]
        if not all(map(is_known, values)):
            return None
        return (values[0] == values[-1]) == (keyword in ("ifeq", "ifndef"))

    def _statement(self, line: ScriptText) -> list[MakeRule]:
        """Gives the rules to which the recipe lines after it belong."""
        keyword, *rest = line.text.split(maxsplit=1)
        if assignment := ASSIGNMENT.fullmatch(line.text):
            self.variables.assign(assignment, is_certain=bool(self._is_active))
        elif keyword in ("export", "unexport"):
            self.variables.export(self._names("".join(rest)), keyword == "export")
        elif keyword in ("include", "-include", "sinclude"):
            for name in self._names("".join(rest)):
                self._include(name, is_optional=keyword != "include")
        elif len(sides := split_outside(line.text, ":", 1)) == 2:
            return self._rules(self._names(sides[0]), sides[1].removeprefix(":"), line)
        elif keyword != "vpath" and self._names(line.text):
            raise NotFollowedError
        return []

    def _include(self, name: str, is_optional: bool) -> None:
        self._includes += 1
        if self._includes > _MOST_INCLUDES or not is_known(name) or "*" in name:
            raise NotFollowedError
        if file := self._find(name):
            self.read(file)
        elif not is_optional:
            raise NotFollowedError

    def _rules(self, targets: list[str], rest: str, line: ScriptText) -> list[MakeRule]:
        rules = [self.rules.setdefault(target, MakeRule()) for target in targets]
        assignment = ASSIGNMENT.fullmatch(rest.strip())
        needed, *recipe = [""] if assignment else split_outside(rest, ";", 1)
        is_plain = bool(self._is_active) and len(split_outside(needed, ":")) == 1
        prerequisites = [name for name in self._names(needed) if name != "|"]
        for rule in rules:
            rule.is_plain &= is_plain and not (recipe and rule.recipe)
            rule.assignments += [assignment] if assignment else []
            rule.prerequisites += prerequisites
            rule.recipe += [ScriptText(text, written_in=line.written_in) for text in recipe]
        return [] if assignment else rules

    def _names(self, text: str) -> list[str]:
        return self.variables.expand(text).split()


def _body(lines: Iterator[re.Match[str]]) -> str:
    """The lines of a `define`."""
    return "\n".join(takewhile(lambda text: text.strip() != "endef", (line[0] for line in lines)))
