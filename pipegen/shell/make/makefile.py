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

_CONTINUATION = re.compile(r"(?<![ \t])[ \t]*\\\n\s*")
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
                self.variables.charge(len(current) // 20)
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
                self.variables.charge(len(rule.prerequisites) * len(part) // 200)
                needed = [each.replace("%", part, 1) for each in rule.prerequisites]
                own = own or MakeRule()
                is_plain = rule.is_plain and own.is_plain
                return MakeRule(needed + own.prerequisites, rule.recipe, is_plain=is_plain), part
        return (own, "") if own else None

    def assignments_for(self, target: str) -> list[re.Match[str]]:
        """Those of the patterns that match it, the widest first, and then its own."""
        names = (name for name in self.rules if name != target and stem(name, target))
        rules = (self.rules.get(name, MakeRule()) for name in (*sorted(names, key=len), target))
        return [assignment for rule in rules for assignment in rule.assignments]

    @property
    def has_computed_targets(self) -> bool:
        """Whether a pattern or an unknown name has a recipe."""
        names = (name for name, rule in self.rules.items() if rule.recipe)
        return any("%" in name or not is_known(name) for name in names)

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
        expand, first = self.variables.expand, len(self.variables.assumed)
        if keyword.endswith("def"):
            values = [self.variables.as_written(expand(text)), ""]
        elif quoted := _QUOTED_PAIR.fullmatch(text):
            values = [expand(quoted[2]), expand(quoted[4])]
        elif len(sides := split_outside(text[1:-1], ",", 1)) == 2:
            values = [expand(sides[0].rstrip()), expand(sides[1].lstrip())]
        else:
            raise NotFollowedError
        self.assumed += self.variables.assumed[first:]
        if not all(map(is_known, values)):
            return None
        return (values[0] == values[-1]) == (keyword in ("ifeq", "ifndef"))

    def _statement(self, line: ScriptText) -> list[MakeRule]:
        """Gives the rules to which the recipe lines after it belong."""
        keyword, *rest = line.text.split(maxsplit=1)
        if assignment := ASSIGNMENT.fullmatch(line.text):
            self.variables.assign(assignment, is_certain=bool(self._is_active))
        elif keyword == "$(error" and self._is_active:
            # The job is meant to pass, so somebody sets what the conditions took as unset.
            while self.assumed:
                self.variables.forget(self.assumed.pop())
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
        self.variables.charge(len(rules) * (len(prerequisites) + 10) // 200)
        is_plain &= not any("=" in name for name in prerequisites)  # as in `private A = 1`
        if ".EXPORT_ALL_VARIABLES" in targets:
            self.variables.export([], is_exported=True)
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
