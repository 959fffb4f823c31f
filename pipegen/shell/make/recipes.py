"""From make's command line to the recipe lines that it runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pipegen import limits
from pipegen.shell.calls import Word, is_known
from pipegen.shell.expansion import Work
from pipegen.shell.make.makefile import LOGICAL_LINE, Makefile, MakeRule
from pipegen.shell.make.variables import MakeVariables, NotFollowedError
from pipegen.shell.places import ScriptText
from pipegen.shell.programs import SHELL
from pipegen.shell.state import ShellState

MAKE_PROGRAMS = ("make", "gmake")
MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")

_HARMLESS_OPTION = re.compile(
    r"-[kswrRBS]*(?:[jl][\d.]*|O\w*)?|--(?:jobs|load-average|output-sync)(?:=.*)?|--keep-going"
    r"|--silent|--quiet|--(?:no-)?print-directory|--no-builtin-(?:rules|variables)|--always-make|\d+"
    r"|--warn-undefined-variables"
)
_PATH_OPTION = re.compile(r"-[Cf]|--(?:directory|file|makefile)(?:=|\Z)")
_CHANGES_THE_RULES = {".DEFAULT", ".SECONDEXPANSION"}
_LINE_PREFIX = re.compile(r"[-@+\s]*")
# A sub-make finds the command line's variables in its environment, and their names in this one.
_OVERRIDES = "MAKEOVERRIDES"


@dataclass
class MakeCommand:
    goals: list[str] = field(default_factory=list)
    folders: list[Word] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    ignores_errors: bool = False
    makes_always: bool = False


class MakeFolder(NamedTuple):
    """The files, as make sees them from its folder."""

    find: Callable[[str], ScriptText | None]
    exists: Callable[[str], bool]


class RecipeLine(NamedTuple):
    source: ScriptText
    shell_flags: tuple[str, ...]
    env: dict[str, str]
    is_certain: bool
    ignores_status: bool
    assumed: tuple[str, ...]


def read_command(arguments: Sequence[Word]) -> MakeCommand | None:
    """None if an argument is unknown, or may change what make does."""
    command, words, previous = MakeCommand(), iter(arguments), ""
    for word in words:
        if option := _PATH_OPTION.match(word.prefix):
            value = word.after(option.end()) if word.value[option.end() :] else next(words, word)
            if option[0].startswith(("-C", "--d")):
                command.folders.append(value)
            else:
                command.files.append(value.value)
        elif assignment := re.match(r"(\w+):?=", word.prefix):
            command.variables[assignment[1]] = word.value[assignment.end() :]
        elif word.text in ("-i", "--ignore-errors"):
            command.ignores_errors = True
        elif word.prefix and _HARMLESS_OPTION.fullmatch(word.prefix):
            command.makes_always |= "B" in word.prefix or word.text == "--always-make"
        elif word.known and not word.text.startswith("-"):
            command.goals.append(word.text)
        elif previous not in ("-j", "--jobs"):
            return None
        previous = word.text
    return command


def recipe_lines(
    command: MakeCommand, folder: MakeFolder, state: ShellState, work: Work
) -> list[RecipeLine] | None:
    """In the order of a run without `-j`. None if the Makefile cannot be followed."""
    try:
        return list(_MakeRun(command, folder, state, work).lines())
    except NotFollowedError:
        return None


class _MakeRun:
    def __init__(
        self, command: MakeCommand, folder: MakeFolder, state: ShellState, work: Work
    ) -> None:
        self._command, self._folder = command, folder
        env = {name: word.value for name, word in state.env.items()}
        overrides = {name: env[name] for name in env.get(_OVERRIDES, "").split() if name in env}
        overrides |= command.variables
        overrides |= {_OVERRIDES: " ".join(overrides)} if overrides else {}
        variables = MakeVariables(state, work, overrides)
        goals = {"MAKECMDGOALS": " ".join(command.goals)}
        self._makefile = Makefile(variables.with_values(goals), self._find)
        self._done: set[str] = set()

    def lines(self) -> Iterator[RecipeLine]:
        makefile, named = self._makefile, self._command.files
        files = list(filter(None, map(self._find, named or MAKEFILE_NAMES)))
        if len(files) < max(len(named), 1):
            raise NotFollowedError
        for file in files if named else files[:1]:
            makefile.read(file)
        flags = read_command([Word.of(w) for w in makefile.variables.value("MAKEFLAGS").split()])
        if (
            not flags
            or flags.variables
            or flags.goals
            or _CHANGES_THE_RULES & makefile.rules.keys()
        ):
            raise NotFollowedError
        self._command.ignores_errors |= flags.ignores_errors
        targets = (name for name in makefile.rules if name[0] != "." and "%" not in name)
        default = makefile.variables.value(".DEFAULT_GOAL").strip() or next(targets, "")
        for goal in self._command.goals or [default]:
            if not makefile.rule_for(goal):
                raise NotFollowedError
            yield from self._make(goal, makefile.variables, depth=0)

    def _find(self, name: str) -> ScriptText | None:
        file = self._folder.find(name)
        self._makefile.variables.charge(file.text.count("\n") // 20 if file else 0)
        return file

    def _make(self, target: str, variables: MakeVariables, depth: int) -> Iterator[RecipeLine]:
        if target in self._done:
            return
        self._done.add(target)
        variables.charge(len(self._makefile.rules) // 100)
        rule, stem = self._makefile.rule_for(target) or (MakeRule(), "")
        needed = list(dict.fromkeys(rule.prerequisites))
        if not rule.is_plain or depth > limits.NESTING or self._may_hide_recipes(rule):
            raise NotFollowedError
        automatic = {"@": target, "*": stem, "<": "".join(needed[:1]), "^": " ".join(needed)}
        variables = variables.with_values(automatic)
        for assignment in self._makefile.assignments_for(target):
            variables.assign(assignment)
        for name in filter(is_known, needed):
            yield from self._make(name, variables, depth + 1)
        # A target that is a file or a folder is made only if a prerequisite is newer.
        if self._is_always_made(target) or needed:
            is_certain = any(map(self._is_always_made, (target, *filter(is_known, needed))))
            yield from self._recipe(rule, variables, is_certain and (not stem or depth == 0))

    def _may_hide_recipes(self, rule: MakeRule) -> bool:
        """An unknown prerequisite is taken for a source file, unless it may well be a target."""
        if all(map(is_known, rule.prerequisites)):
            return False
        return not rule.recipe or self._makefile.has_computed_targets

    def _is_always_made(self, target: str) -> bool:
        is_phony = target in self._makefile.names_under(".PHONY")
        return is_phony or self._command.makes_always or not self._folder.exists(target)

    def _recipe(
        self, rule: MakeRule, variables: MakeVariables, is_certain: bool
    ) -> Iterator[RecipeLine]:
        words = variables.expand("$(SHELL) $(.SHELLFLAGS)").split() if rule.recipe else ["sh"]
        if not any(SHELL.fullmatch(word.rpartition("/")[2]) for word in words):
            raise NotFollowedError
        for source, assumed in self._commands(rule, variables):
            text = source.text[len(prefix := _prefix(source.text)) :]
            ignores = (
                "-" in prefix or self._command.ignores_errors or ".IGNORE" in self._makefile.rules
            )
            if text:
                source, env = replace(source, text=text), variables.env()
                yield RecipeLine(source, tuple(words[1:]), env, is_certain, ignores, assumed)

    def _commands(
        self, rule: MakeRule, variables: MakeVariables
    ) -> Iterator[tuple[ScriptText, tuple[str, ...]]]:
        """The text that each shell gets, with the variables that it takes as unset."""
        lines, is_one_shell = rule.recipe, ".ONESHELL" in self._makefile.rules
        if lines and is_one_shell:
            others = (line.text[len(_prefix(line.text)) :] for line in lines[1:])
            lines = [replace(lines[0], text="\n".join((lines[0].text, *others)))]
        for line in lines:
            first = len(variables.assumed)
            text = variables.expand(line.text.replace("\\\n\t", "\\\n"))
            assumed = tuple(dict.fromkeys((*self._makefile.assumed, *variables.assumed[first:])))
            for command in [text] if is_one_shell else LOGICAL_LINE.findall(text):
                yield replace(line, text=command), assumed


def _prefix(line: str) -> str:
    """The `@`, `-` and `+` in front of a command."""
    return match[0] if (match := _LINE_PREFIX.match(line)) else ""
