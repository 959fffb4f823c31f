"""Recognizes launchers, test runners and commands that only print."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipegen.shell.parser import parse
from pipegen.shell.syntax import Command, Script, commands_in

_SHELLS_FOLLOWED = 4
_SHELL = re.compile(r"(?:ba|da|z|k|a)?sh")
# Programs that run the rest of their command line. A project's own script may do so too.
_LAUNCHER = re.compile(
    r"timeout|env|sudo|time|nice|nohup|exec|stdbuf|taskset|numactl|xvfb-run|srun|mpirun|mpiexec"
    r"|torchrun|docker|podman|kubectl|python[\d.]*|coverage|uvx?|poetry|pdm|pixi|hatch|pipenv"
    r"|conda|bundle|npx|(?:ba)?sh|.*\.sh"
)
_HOUSEKEEPING = frozenset(
    {"install", "uninstall", "add", "remove", "pip", "show", "build", "pull", "push", "rm", "rmi"}
    | {"cp", "mv", "logs", "stop", "kill", "pkill", "chmod", "chown", "mkdir", "which", "echo"}
)
_TAKES_A_NAME = frozenset({"--name", "--with", "--group", "--extra", "-n", "-u", "--user"})
_TEST_PROGRAM = re.compile(
    r"py\.?test(?:-?3)?|unittest|tox|nox|ctest|rspec|jest|vitest|mocha|phpunit|bats|gotestsum"
    r"|(?:run[-_]?(?:[\w-]+[-_])?)?tests?\.(?:sh|py)"
)
_TEST_SUBCOMMAND = re.compile(
    r"(?:go|cargo|bazel|bazelisk|npm|yarn|pnpm|mvnw?|gradlew?|dotnet|swift|mix|make|playwright)"
    r"(?: run)? (?:(?:unit|e2e|integration)[-_]?)?tests?|make check|cargo nextest"
)
_RUNS_NO_TEST = frozenset({"--version", "--help", "-h", "--collect-only", "--co", "--fixtures"})
_DECLARATIONS = frozenset({"export", "local", "declare", "readonly", "typeset"})
_PRINTER = re.compile(
    r"(?:true|:|echo|printf|sleep|cat|head|tail|ls|tee|date|df|free|ps|dmesg|journalctl|\w+-smi"
    r"|(?:docker|podman|kubectl)(?:[- ]compose)? (?:logs|ps|describe)"
    r"|buildkite-agent (?:annotate|artifact)|exit 0)(?: |\Z)"
)
_NAME = re.compile(r"[A-Za-z_]\w*")


class Options(NamedTuple):
    errexit: bool = False
    pipefail: bool = False

    def after(self, arguments: Sequence[str]) -> Options:
        """With the arguments of `set`, or the options of a shell, applied."""
        errexit, pipefail = self
        for word, following in zip(arguments, (*arguments[1:], ""), strict=False):
            if re.fullmatch(r"[-+][a-zA-Z]+", word):
                named = following if "o" in word else ""
                errexit = word[0] == "-" if "e" in word or named == "errexit" else errexit
                pipefail = word[0] == "-" if named == "pipefail" else pipefail
        return Options(errexit, pipefail)


class Shell(NamedTuple):
    """A script, and the options of the shell that starts on it."""

    script: Script
    options: Options
    depth: int = 0

    def started_by(self, command: Command) -> Shell | None:
        """The shell that a command such as `timeout 5m bash -ec '…'` starts."""
        if self.depth == _SHELLS_FOLLOWED:
            return None
        for words in launched(command):
            if _SHELL.fullmatch(words[0]):
                flags = _leading_options(words[1:])
                rest = words[1 + len(flags) :]
                if any(re.fullmatch(r"-[a-z]*c[a-z]*", flag) for flag in flags):
                    lines = list(rest[:1])
                else:
                    fed = (r for r in command.redirections if "<<" in r.operator and not rest)
                    lines = [line for redirection in fed for line in redirection.texts]
                if lines:
                    return Shell(parse("\n".join(lines)), Options().after(flags), self.depth + 1)
        return None

    def commands(self) -> Iterator[Command]:
        """Every command in order. One that starts a shell stands before that shell's own."""
        for command in commands_in(self.script):
            yield command
            if inner := self.started_by(command):
                yield from inner.commands()


def launched(command: Command) -> Iterator[tuple[str, ...]]:
    """The command itself, then each command that it may launch."""
    words = command.words
    for index, word in enumerate(words[:64] if _LAUNCHER.fullmatch(command.name) else words[:1]):
        if index and word in _HOUSEKEEPING:
            return
        if not word.startswith("-") and not (index and words[index - 1] in _TAKES_A_NAME):
            yield (word.rpartition("/")[2], *words[index + 1 :])


def test_run(command: Command) -> tuple[str, ...] | None:
    """The test runner that the command starts, with its arguments."""
    if not _RUNS_NO_TEST.isdisjoint(command.words):
        return None
    for words in launched(command):
        starts = (" ".join(words[:2]), " ".join(words[:3]))
        if _TEST_PROGRAM.fullmatch(words[0]) or any(map(_TEST_SUBCOMMAND.fullmatch, starts)):
            return words
    return None


def only_prints(command: Command) -> bool:
    """Whether the command succeeds and leaves nothing behind that a later one could act on."""
    if any(">" in r.operator and not _is_stream(r.texts[0]) for r in command.redirections):
        return False
    return bool(_PRINTER.match(" ".join((command.name, *command.words[1:3]))))


def assigned_by(command: Command) -> list[str]:
    """The shell variables that the command sets."""
    words: Sequence[str] = ()
    if not command.words:
        words = command.assignments
    elif command.name in _DECLARATIONS:
        words = [word for word in command.words[1:] if "=" in word]
    elif command.name == "for":
        words = command.words[1:2]
    elif command.name == "read":
        words = [word for word in command.words[1:] if _NAME.fullmatch(word)]
    return [match[0] for word in words if (match := _NAME.match(word))]


def _is_stream(target: str) -> bool:
    return target.isdecimal() or target.startswith("/dev/")


def _leading_options(words: Sequence[str]) -> Sequence[str]:
    for index, word in enumerate(words):
        names_an_option = index and re.fullmatch(r"[-+][a-zA-Z]*o[a-zA-Z]*", words[index - 1])
        if not word.startswith(("-", "+")) and not names_an_option:
            return words[:index]
    return words
