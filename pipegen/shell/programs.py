"""Recognizes programs by their words: test runners, shells, and commands that decide nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from pipegen.shell.calls import Call, Word
from pipegen.shell.syntax import leaves

SHELL = re.compile(r"(?:ba|da|z|k|a)?sh")
CONDITIONS = frozenset({"[", "[[", "((", "test", "grep", "which", "command", "type", "false"})
RUNS_NO_TEST = frozenset(
    {"--collect-only", "--collectonly", "--co", "--version", "--help", "-h", "--markers"}
    | {"--fixtures", "--fixtures-per-test", "--setup-only", "--setup-plan", "--cache-show"}
)

_SHELL_WORDS = frozenset(
    {"for", "case", "cd", "set", "shift", "read", "export", "local", "declare", "return", "exit"}
    | {"break", "continue"}
)
_HOUSEKEEPING = frozenset(
    {"install", "uninstall", "add", "remove", "pip", "show", "build", "pull", "push", "rm", "rmi"}
    | {"cp", "mv", "logs", "stop", "kill", "pkill", "chmod", "chown", "mkdir", "which", "echo"}
)
_TAKES_A_NAME = frozenset({"--name", "--with", "--group", "--extra", "-n", "-u", "--user"})
_PYTEST = re.compile(r"py\.?test(?:-?3)?")
_TEST_PROGRAM = re.compile(
    rf"{_PYTEST.pattern}|unittest|tox|nox|ctest|rspec|jest|vitest|mocha|phpunit|bats|gotestsum"
    r"|(?:run[-_]?(?:[\w-]+[-_])?)?tests?\.(?:sh|py)"
)
_TEST_SUBCOMMAND = re.compile(
    r"(?:go|cargo|bazel|bazelisk|npm|yarn|pnpm|mvnw?|gradlew?|dotnet|swift|mix|make|playwright)"
    r"(?: run)? (?:(?:unit|e2e|integration)[-_]?)?tests?|make check|cargo nextest"
)
_SUITE = r"(?:unit|e2e|integration|smoke|ci|all|cpu|gpu|race)"
_TARGET = rf"(?:[\w:-]*:)?(?:{_SUITE}[-_]?)?tests?(?:[-_:]{_SUITE})?"
# For each program, its words other than options. These never cause an error.
_OTHER_TEST_RUNS = {
    name: operands
    for names, operands in {
        "go cargo bazel bazelisk npm yarn pnpm bun deno hatch flutter dart meson rails manage.py"
        " setup.py": rf"(?:run )?{_TARGET}",
        "make ninja just rake sbt xcodebuild": rf"(?:\S+ )*{_TARGET}",
        "gradle gradlew": rf"(?:\S+ )*(?:{_TARGET}|check|\S*(?:Unit|Android|integration)Test)",
        "mvn mvnw": r"(?:\S+ )*(?:test|verify)",
        "cypress": "run",
        "julia": r".*Pkg\.test\b\S*",
        "cucumber cucumber-js behave nosetests bktec": r"\S*",
    }.items()
    for name in names.split()
}
_TAKES_A_VALUE = frozenset({"-C", "-f", "-p", "-pl", "-x", "--exclude-task", "--prefix", "--cwd"})
_TEST_FILE = re.compile(r"test_\w+\.py|\w+_test\.py")
_PRINTER = re.compile(
    r"(?:true|:|echo|printf|sleep|cat|head|tail|ls|tee|date|df|free|ps|dmesg|journalctl|\w+-smi"
    r"|(?:docker|podman|kubectl)(?:[- ]compose)? (?:logs|ps|describe)"
    r"|buildkite-agent (?:annotate|artifact)|exit 0)(?: |\Z)"
)
_CHORE = re.compile(
    r"(?:cp|mv|rm|rmdir|mkdir|touch|ln|chmod|chown|tar|zip|gzip|rsync|scp|find|du|tree|stat|wc|sync"
    r"|sort|sed|awk|cut|tr|cd|pwd|env|printenv|set|export|unset|local|uname|hostname|id|uptime|top"
    r"|jq|xz|bzip2|unzip|pushd|popd|basename|dirname|whoami|nproc|lscpu|lspci|lsblk|vmstat|ulimit"
    r"|pkill|killall|lsof|netstat|ss|rocminfo|logger|mail|curl|wget|gsutil|gcloud|aws|az|codecov"
    r"|pip3? (?:list|freeze|show)|git (?:status|log|show|clean)|coverage (?:xml|html|combine)"
    r"|(?:docker|podman|kubectl)(?:[- ]compose)? (?:rmi?|cp|stop|kill|down|inspect|images?|system"
    r"|get|delete)|buildkite-agent (?:meta-data set|annotation)|ray stop|return 0"
    r"|make (?:clean|logs)"
    r"|(?:\w+[-_])?(?:notify|collect|dump|clean|cleanup|upload|save|print|show|report)(?:[-_.][\w.-]+)?"
    r")(?: |\Z)"
)


class Options(NamedTuple):
    """The options of a shell that decide what happens after a failure."""

    errexit: bool = False
    pipefail: bool = False

    def after(self, arguments: Sequence[str]) -> Options:
        """With the arguments of `set`, or the options of a shell, applied."""
        errexit, pipefail = self
        for word, following in zip(arguments, (*arguments[1:], ""), strict=False):
            if word == "--":
                break
            if re.fullmatch(r"[-+][a-zA-Z]+", word):
                named = following if "o" in word else ""
                errexit = word[0] == "-" if "e" in word or named == "errexit" else errexit
                pipefail = word[0] == "-" if named == "pipefail" else pipefail
        return Options(errexit, pipefail)


def is_pytest(call: Call) -> bool:
    return bool(_PYTEST.fullmatch(call.name))


def is_test_run(texts: Sequence[str]) -> bool:
    """Whether a program's name and arguments start a well-known test runner."""
    starts = (" ".join(texts[:2]), " ".join(texts[:3]))
    is_runner = _TEST_PROGRAM.fullmatch(texts[0]) or any(map(_TEST_SUBCOMMAND.fullmatch, starts))
    return bool(is_runner) and RUNS_NO_TEST.isdisjoint(texts)


def is_other_test_run(call: Call) -> bool:
    """A less common runner, or a build tool with a test among its targets, as `mvn clean test`."""
    pattern = _OTHER_TEST_RUNS.get(call.name)
    if not pattern or not RUNS_NO_TEST.isdisjoint(call.texts):
        return False
    operands = (
        word
        for before, word in pairwise(call.texts)
        if not word.startswith(("-", "+")) and before not in _TAKES_A_VALUE
    )
    return bool(re.match(rf"(?s){pattern}(?: |\Z)", " ".join(operands)))


def is_test_file(call: Call) -> bool:
    """As in `python test_x.py`."""
    return bool(_TEST_FILE.fullmatch(call.name)) and RUNS_NO_TEST.isdisjoint(call.texts)


def guess_launched(words: Sequence[Word]) -> int | None:
    """Where a shell or a test runner starts, in a command whose options are not known."""
    texts = [word.text for word in words]
    for index in _possible_programs(texts):
        tail = (texts[index].rpartition("/")[2], *texts[index + 1 :])
        if SHELL.fullmatch(tail[0]) or (is_test_run(tail) and RUNS_NO_TEST.isdisjoint(texts)):
            return index
    return None


def _possible_programs(texts: Sequence[str]) -> Iterator[int]:
    for index, text in enumerate(texts[1:64], 1):
        if text in _HOUSEKEEPING:
            return
        if not text.startswith("-") and texts[index - 1] not in _TAKES_A_NAME:
            yield index


def only_prints(call: Call) -> bool:
    """Whether the command succeeds and leaves nothing behind that a later one could act on."""
    return not call.outputs and bool(_PRINTER.match(" ".join(call.texts[:3])))


def is_chore(call: Call) -> bool:
    """Whether it prints, copies, cleans up or notifies, and so says nothing about any test."""
    start = " ".join(call.texts[:3])
    if call.texts == ("wait",):  # with a process id, it can fail
        return True
    if call.texts[:2] == ("git", "diff"):
        return {"--exit-code", "--quiet", "--check"}.isdisjoint(call.texts)
    if call.name == "kill":  # unless it is the shell itself that is killed
        return {"$$", "0", "$PPID", "$BASHPID"}.isdisjoint(call.texts)
    return bool(_PRINTER.match(start) or _CHORE.match(start))


def uploads_pipeline(call: Call) -> bool:
    return (
        call.texts[:3] == ("buildkite-agent", "pipeline", "upload")
        and "--dry-run" not in call.texts
    )


def is_generator(call: Call) -> bool:
    """Whether a command that is piped into an upload does more than print fixed text."""
    if call.inner and call.inner.kind != "guess":
        return any(map(is_generator, leaves(call.inner.script)))
    is_part_of_the_shell = call.name in CONDITIONS or call.name in _SHELL_WORDS
    return bool(call.words) and not is_part_of_the_shell and not only_prints(call)
