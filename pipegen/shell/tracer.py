"""Lists the programs that a script runs, without running anything."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from pipegen import limits
from pipegen.shell import builtins, conditions
from pipegen.shell.calls import (
    CHECKOUT,
    TOO_LARGE,
    Call,
    Inner,
    Place,
    Trace,
    Unread,
    Word,
    resolve,
)
from pipegen.shell.conditions import FALSE, PROGRAM, TRUE, UNKNOWN, Outcome
from pipegen.shell.cursor import Checkout, Cursor, Handover, Jump, Trap
from pipegen.shell.expansion import Expander, unexpanded
from pipegen.shell.flow import Flow
from pipegen.shell.launchers import Words
from pipegen.shell.listings import files_printed
from pipegen.shell.parser import ASSIGNMENT
from pipegen.shell.places import ScriptText
from pipegen.shell.processes import run_program, why_missing
from pipegen.shell.programs import CONDITIONS, is_pytest
from pipegen.shell.state import Reach, ShellFunction, ShellState
from pipegen.shell.syntax import Command, Script, unquoted

_JUMPS = ("exit", "return", "break", "continue")
_SETS_UP_THE_MACHINE = re.compile(r"(?:~|\$\{?HOME\b|/(?!@)).*|.*/activate")
_NO_FILES = Checkout()


class WrapperCall(NamedTuple):
    """A command that gets the script in a variable, and runs it."""

    command: str
    variable: str
    sets_errexit: bool = False
    """Whether `set -e` stands in front of the script."""
    exports_env: bool = False
    """Whether the script sets the variables again, in case the wrapper drops them."""


def trace(
    script: str,
    *,
    cwd: str | None = ".",
    env: Mapping[str, str] | None = None,
    checkout: Checkout = _NO_FILES,
    mounts: Sequence[str] = (),
    wrapper: WrapperCall | None = None,
    assumes_unset: bool = True,
) -> Trace:
    """What bash would run, if it started in `cwd` with the variables of `env`.

    `mounts` are the absolute paths at which the script may see the repository. Without
    `assumes_unset`, any other variable may have any value. A wrapper's command has its place on the
    line after the script.
    """
    folder = Word.unknown("$PWD") if cwd is None else Word.of(cwd)

    def start(wrapper: WrapperCall | None) -> Cursor:
        state = ShellState(".", tuple((mount.rstrip("/"), ".") for mount in mounts))
        state.assumes_unset = assumes_unset
        state.assign("@")
        for name, value in (env or {}).items():
            state.assign(name, Word.of(value), export=True)
        if wrapper is None:
            state.cwd = resolve(folder, ".", state.mounts)
            return Cursor(given := ScriptText(script), given, state, checkout)
        state.assign(
            wrapper.variable, Word.of("set -e\n" * wrapper.sets_errexit + script), export=True
        )
        given = ScriptText(f"{script}\n{wrapper.command}")
        source = ScriptText(wrapper.command, copy_of=(given, len(script) + 1))
        handover = Handover(script, folder, dict(env or {}) if wrapper.exports_env else {})
        return Cursor(given, source, state, checkout, handover)

    at = start(wrapper if script.strip() else None)
    traced = _whole(at)
    if wrapper and at.handover and not at.handover.times_run:
        # The wrapper cannot be followed to the script, so it is taken for a plain shell.
        files, at = at.files, start(wrapper._replace(command=f'bash -c "${wrapper.variable}"'))
        at.files = files
        traced = _whole(at)
    return traced


def _whole(at: Cursor) -> Trace:
    flow = Flow(at, _command)
    try:
        with flow.process(at.state) as traps:
            script = flow.text(at.source)
    except RecursionError:
        return Trace((), (Unread("the script", TOO_LARGE, Place(None, 1, 0), 0),))
    # What a wrapper does around the job's script is taken to run no tests.
    end = len(at.handover.text if at.handover else at.given.text)
    unread = (each for each in at.unread if each.origin <= end or each.reason == TOO_LARGE)
    return Trace((*script, *traps), tuple(unread), frozenset(at.files))


def _command(flow: Flow, command: Command) -> tuple[Call, Outcome]:
    at = flow.at
    call = at.new_call(command)
    expander = flow.expander(call.substitutions)
    keyword = unquoted(command.words[0]) if command.words else ""
    if keyword in builtins.DECLARATIONS:
        call.words = tuple(map(unexpanded, command.words))
        builtins.declare(command, expander, at.state, at.in_function)
        return call, PROGRAM
    call.words = _expand(command, keyword, expander)
    at.work.done += len(call.words) // 5 + len(call.text) // 200
    targets = [(r.operator, expander.single(tuple(r.target))) for r in command.redirections]
    call.outputs = builtins.files_written(targets)
    call.inputs = tuple(target for operator, target in targets if operator.startswith("<"))
    names = [match[1] for a in command.assignments if (match := ASSIGNMENT.match(unquoted(a)))]
    saved = {name: at.state.variables.get(name) for name in names if call.words}
    for assignment in command.assignments:
        builtins.assign(assignment, expander, at.state, export=bool(call.words))
    call.env = at.state.env
    _note_files(at, call)
    if not call.words:
        return call, PROGRAM if call.substitutions else TRUE
    fed = next((word for operator, word in targets if "<<" in operator), None)
    at.offset = command.offset
    outcome = _run(flow, call, fed)
    if is_pytest(call):
        at.work.done += len(call.env.get("PYTEST_ADDOPTS", Word("")).text) // 50
    if any(operator == "<" and word.text.startswith("<(") for operator, word in targets):
        builtins.read_lines(call, at.state)
    at.state.restore(saved)
    return call, outcome


def _note_files(at: Cursor, call: Call) -> None:
    texts = [at.stored_text(call, word) for word in files_printed(call)]
    if texts and None not in texts:
        call.printed = "".join(filter(None, texts))
    only_reads = call.name in ("cat", "grep", "echo", *CONDITIONS)
    at.touched.update(word.name for word in (*call.outputs, *(() if only_reads else call.words)))


def _run(flow: Flow, call: Call, fed: Word | None) -> Outcome:
    """Run a function, a builtin or a program."""
    at, name, state = flow.at, call.words[0].value, flow.at.state
    if name in state.functions:
        return _function(flow, call, state.functions[name])
    if name in ("builtin", "command") and call.arguments and call.words[1].text[:1] != "-":
        call.words = call.arguments
        name = call.words[0].value
    if name in ("[", "[[", "test"):
        return conditions.of_test(call.words)
    if name in ("true", ":", "false"):
        return FALSE if name == "false" else TRUE
    if name in _JUMPS:
        _leave(at, name, call)
    elif name in ("source", ".") and call.arguments:
        _source_file(flow, call)
    elif name == "eval":
        text = Word.of(" ".join(word.value for word in call.arguments))
        with at.inside(call):
            call.inner = Inner("here", flow.text(at.inline(text, call)))
    elif name == "trap":
        call.words = tuple(word for word in call.words if word.text != "--")
        if call.arguments[1:] and not call.texts[1].startswith("-"):
            handler = at.inline(call.words[1], call)
            at.traps[call.place] = Trap(call, handler, state.fork(Reach.MAYBE))
    elif name in builtins.CHANGE_THE_SHELL:
        builtins.run(call.words, state)
    elif name not in ("for", "select", "case", "(("):
        replaces_shell = name == "exec" and call.arguments
        run_program(flow, call, state, fed)
        if replaces_shell:
            at.jump("exit", is_failure=False)
    return UNKNOWN if call.name in CONDITIONS else PROGRAM


def _leave(at: Cursor, keyword: str, call: Call) -> None:
    status = call.texts[1] if call.arguments else "$?"
    is_number = status.isdecimal() and status.strip("0") != ""
    if keyword in ("exit", "return"):
        at.jump(keyword, is_number or (status == "$?" and at.handles_failure))
        return
    if not at.in_loop:
        return
    if status not in ("$?", "1"):  # it leaves an outer loop too, so the rest is uncertain
        at.jumps.append(Jump("return", at.state.fork(), False))
    at.jump(keyword, is_failure=False)


def _function(flow: Flow, call: Call, function: ShellFunction | None) -> Outcome:
    at = flow.at
    if function is None or sum(caller.name == call.name for caller in at.callers) > 2:
        reason = "calls itself" if function else "has several definitions"
        at.not_read(call.place, call.words[0].text, reason)
        return UNKNOWN
    outer = at.state.shadowed, at.in_function, at.in_loop
    at.state.shadowed, at.in_function, at.in_loop = {}, True, False
    call.inner = _in_this_shell(flow, call, function.source, call.arguments, function.body)
    at.state.restore(at.state.shadowed)
    at.state.shadowed, at.in_function, at.in_loop = outer
    return conditions.of_script(call.inner.script)


def _source_file(flow: Flow, call: Call) -> None:
    file, *arguments = call.arguments
    if source := flow.at.file(call, file):
        call.inner = _in_this_shell(flow, call, source, tuple(arguments) or None)
    elif not _SETS_UP_THE_MACHINE.fullmatch(file.text):
        flow.at.not_read(call.place, file.text, why_missing(flow, call, file))


def _in_this_shell(
    flow: Flow,
    call: Call,
    source: ScriptText,
    arguments: Words | None,
    body: Script[Command] | None = None,
) -> Inner:
    """Run a function's body or a sourced file."""
    at = flow.at
    names = ("BASH_SOURCE",) if arguments is None else ("BASH_SOURCE", "@")
    saved = {name: at.state.variables.get(name) for name in names}
    if source.file:
        at.state.assign("BASH_SOURCE", Word(f"{CHECKOUT}/{source.file}"))
    if arguments is not None:
        at.state.assign("@", *arguments)
    with at.inside(call), at.landing("return"):
        script = flow.text(source, body)
    at.state.restore(saved)
    return Inner("here", script)


def _expand(command: Command, keyword: str, expander: Expander) -> Words:
    if keyword not in ("[[", "case"):
        found = (word for parts in command.words for word in expander.words(parts))
        first = tuple(islice(found, limits.SHELL_WORDS))
        return (*first, Word.unknown("…", may_split=True)) if next(found, None) else first
    words: list[Word] = []
    for parts in command.words:
        is_pattern = words and words[-1].text in ("=", "==", "!=")
        words.append(expander.pattern(parts) if is_pattern else expander.single(parts))
    return tuple(words)
