"""Whether the shard plugin can split a job's commands so that each test runs exactly once."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import filterfalse

from pipegen.jobscript.reader import ScriptReader, reader_for
from pipegen.jobscript.script import JobScript
from pipegen.pytest_cli.arguments import pytest_words
from pipegen.shell.calls import Call, Word
from pipegen.shell.launchers import keeps_variables
from pipegen.shell.programs import SHELL, is_pytest, is_test_file, is_test_run, only_prints

_SPLITS_ITSELF = re.compile(
    r"--(?:shard[-_]\w+|num[-_]shards|splits|test-group(?:-count)?|cdist-group)(?:=|\Z)"
)
_REPORT_OPTION = re.compile(r"--(?:junit-?xml|html|log-file|report-log|cov-report|basetemp)[= ]\S+")
_OTHER_SHELL = re.compile(rf"(?:.*\.)?{SHELL.pattern}")
_PLUGIN_VARIABLES = ("PYTHONPATH", "PYTEST_PLUGINS", "PIPEGEN_SHARD")
# What the plugin's variables hold while the commands are read, to see whether they keep it.
_MARK = "pipegen_shard"


def split_problem(script: JobScript) -> str | None:
    """Why the job cannot be split, or None. A render reads no files of the repository."""
    return next(_problems(script), None)


def hidden_split_problems(script: JobScript, reader: ScriptReader) -> Iterator[str]:
    """What only the repository's files show. `reader` follows the scripts that the job calls."""
    traced = reader.trace(_marked_commands(script))
    for call in filter(_runs_tests, traced.calls):
        if is_pytest(call):
            # In the job's own shell, the harness sets the variables again after a sourced file.
            is_nested = any(_OTHER_SHELL.fullmatch(each.name) for each in call.launchers)
            for name in _replaced_variables(call) if is_nested else ():
                yield f"a script replaces {name} before pytest starts; keep ${name} in its value"
        elif call.place.file and not call.inner:
            yield f"`{call.name}` in {call.place.file} runs its tests in every shard"


def _marked_commands(script: JobScript) -> JobScript:
    """The harness sets the plugin's variables between `before` and the commands."""
    commands = script.only(item for item in script.items if item.path[:1] == ("commands",))
    return commands._replace(env=(*script.env, *((name, _MARK) for name in _PLUGIN_VARIABLES)))


def _replaced_variables(call: Call) -> list[str]:
    return [name for name in _PLUGIN_VARIABLES if _MARK not in call.env.get(name, Word("")).text]


def _problems(script: JobScript) -> Iterator[str]:
    trace = reader_for(None).trace
    before = script.only(item for item in script.items if item.path[0] == "before")
    first, last = trace(before), trace(script.after)
    traced = trace(_marked_commands(script))
    for call in filter(_runs_tests, first.calls + last.calls):
        yield f"`{call.name}` in before or after would run its tests in every shard"
    for call in filter(_depends_on_its_shard, (*first.commands(), *traced.commands())):
        yield f"`{call.text[:60]}` depends on the shard, but all must select the same tests"
    for unread in traced.unread:
        if unread.is_syntax_error:
            yield f"pipegen cannot read its commands ({unread.reason})"
    runs = list(filter(_runs_tests, traced.calls))
    for call in runs:
        if is_pytest(call):
            yield from _pytest_problems(call)
        else:
            yield f"`{call.name}` would run its tests in every shard; move it to another job"
    if not runs:
        yield "it has no pytest command of its own"


def _runs_tests(call: Call) -> bool:
    return is_test_run(call.texts) or is_test_file(call)


def _pytest_problems(call: Call) -> Iterator[str]:
    for launcher in filterfalse(keeps_variables, call.launchers):
        yield f"`{launcher.name}` may not pass pipegen's plugin on to pytest"
    for name in _replaced_variables(call):
        yield f"it replaces {name}; set that in env or before, or keep ${name} in its value"
    for word in (word.text for word in pytest_words(call).words):
        if _SPLITS_ITSELF.match(word):
            yield f"`{word}` splits the tests already, and two splits would lose some"
        if word.startswith("--cov-fail-under"):
            yield "one shard cannot reach the whole job's --cov-fail-under"


def _depends_on_its_shard(call: Call) -> bool:
    """The shard's number may be printed, or be part of the name of a report."""
    is_harmless = only_prints(call) or (call.inner and call.inner.kind != "guess")
    return not is_harmless and "BUILDKITE_PARALLEL_JOB" in _REPORT_OPTION.sub("", call.text)
