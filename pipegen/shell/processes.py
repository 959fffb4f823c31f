"""Follows a command into other shells, tracked scripts and Makefiles."""

from __future__ import annotations

import re
from dataclasses import replace

from pipegen.shell.calls import CHECKOUT, NOT_KNOWN, Call, Inner, Launcher, Word, resolve
from pipegen.shell.flow import Flow
from pipegen.shell.launchers import (
    ShellStart,
    enter,
    is_detached,
    shell_start,
    unwrap,
    with_unknown,
)
from pipegen.shell.make.recipes import MAKE_PROGRAMS, MakeFolder, read_command, recipe_lines
from pipegen.shell.places import ScriptText
from pipegen.shell.programs import SHELL, guess_launched
from pipegen.shell.state import Reach, ShellState
from pipegen.shell.syntax import Script, alone

_MAY_LAUNCH = re.compile(
    r".*\.(?:sh|bash|py)|parallel|retry.*|with[-_].*|run[-_].*|.*wrapper"
    r"|nsys|ncu|rocprof\w*|vtune|perf|py-spy|memray|valgrind|[sl]trace|(?:cuda-|roc)?gdb|setarch"
    r"|apptainer|singularity|enroot|chroot|unshare|gosu|tini|dumb-init|nix|direnv|dotenv|mise|rye"
)
_MOST_SELF_CALLS = 2


def run_program(flow: Flow, call: Call, state: ShellState, fed: Word | None) -> None:
    """Look behind the launchers, and follow the program if it is a shell, a script or make.

    `fed` is the here-document that the command gets.
    """
    launchers, call.words = unwrap(call.words)
    call.words = (_on_path(flow, call, state), *call.arguments)
    start = shell_start(call.words)
    is_make = call.name in MAKE_PROGRAMS
    is_file = "/" in call.words[0].text and not call.name.endswith(".py")
    needs_a_look = launchers or start or is_make or is_file or _may_launch(call)
    is_idle = start and start.reads_input and any(map(is_detached, launchers))
    if not needs_a_look or is_idle or (start and start.runs_nothing):
        return
    state = state.inherited()
    for launcher in launchers:
        enter(launcher, state)
        if launcher.name == "find" and call.text.endswith(";"):
            call.why_ignored = "`find -exec … ;` ignores its status; end with `{} +`"
    call.launchers += tuple(launchers)
    call.cwd, call.env, call.mounts = state.cwd, state.env, state.mounts
    call.left_behind = state.left_outside
    call.certain &= state.reach is Reach.CERTAIN
    if start and (start.has_text or start.reads_input):
        _shell_text(flow, call, start, state, fed)
    elif start:
        call.launchers += (Launcher(call.name, start.flags),)
        call.words = start.operands
        _script_file(flow, call, state, tuple(flag.text for flag in start.flags), fed)
    elif is_make:
        _make(flow, call, state)
    elif is_file or _may_launch(call):
        _script_file(flow, call, state, None, fed)


def _on_path(flow: Flow, call: Call, state: ShellState) -> Word:
    """The program, with its folder if the script has put a tracked one on `PATH`."""
    program, path = call.words[0], state.variables.get("PATH")
    if path and path.words and "/" not in program.text:
        for folder in path.words[0].value.split(":"):
            word = Word.of(f"{folder or '.'}/{program.value}")
            if (found := call.path(word)) and flow.at.checkout.read(found) is not None:
                return word
    return program


def why_missing(flow: Flow, call: Call, file: Word) -> str:
    if not file.known:
        return NOT_KNOWN
    if any(map(flow.at.checkout.exists, call.possible_paths(file))):
        return "is not a text file in UTF-8"
    if (call.cwd or "").startswith("/") and not file.text.startswith("/"):
        return f"is run in {call.cwd}, which is outside the repository"
    return "is not a file of the repository"


def _shell_text(
    flow: Flow, call: Call, start: ShellStart, state: ShellState, fed: Word | None
) -> None:
    text = next(iter(start.operands), None) if start.has_text else fed
    arguments = start.operands[1:] if start.has_text else (call.words[0], *start.operands)
    if text is None:
        flow.at.not_read(call.place, call.words[0].text, "reads its script from a pipe or a file")
        return
    state.assign("0", *(arguments or call.words)[:1])
    state.assign("@", *arguments[1:])
    launcher, flags = Launcher(call.name, start.flags), tuple(flag.text for flag in start.flags)
    call.assumed += (text.assumed,) if text.assumed else ()
    call.inner = _new_shell(flow, call, launcher, flow.at.inline(text, call), state, flags)


def _script_file(
    flow: Flow, call: Call, state: ShellState, flags: tuple[str, ...] | None, fed: Word | None
) -> None:
    """`flags` are those of `bash FILE`. Without them, the file's first line names the shell."""
    file = call.words[0]
    is_shell_script = flags is not None or call.name.endswith((".sh", ".bash"))
    may_be_read = flags is not None or ("/" in file.text and not call.name.endswith(".py"))
    source = flow.at.file(call, file) if may_be_read else None
    if source and flags is None:
        flags = _interpreter_flags(source.text)
    if source and sum(each.name == source.file for each in call.launchers) > _MOST_SELF_CALLS:
        flow.at.not_read(call.place, file.text, "calls itself")
    elif source and flags is not None:
        state.reach = min(state.reach, Reach.CERTAIN if call.path(file) else Reach.MAYBE)
        state.assign("0", file)
        state.assign("BASH_SOURCE", Word(f"{CHECKOUT}/{source.file}"))
        state.assign("@", *call.arguments)
        launcher = Launcher(source.file or "", call.arguments)
        call.inner = _new_shell(flow, call, launcher, source, state, flags)
        return
    if not source and (is_shell_script or not call.name):
        flow.at.not_read(call.place, file.text, why_missing(flow, call, file))
    if _may_launch(call) and (index := guess_launched(call.words)):
        launchers = (*call.launchers, Launcher(call.name or file.text, call.words[1:index]))
        words = with_unknown("{}", call.words[index:])
        guess = replace(call, words=words, certain=False, launchers=launchers, substitutions=[])
        run_program(flow, guess, state.fork(Reach.MAYBE), fed)
        call.inner = Inner("guess", alone(guess))


def _make(flow: Flow, call: Call, state: ShellState) -> None:
    """Each line of a recipe gets its own shell. Where make cannot be followed, it is a program."""
    command = read_command(call.arguments)
    if command is None:
        return
    for folder in command.folders:
        state.cwd = resolve(folder, state.cwd, state.mounts)
    here = replace(call, cwd=state.cwd)
    if here.path(Word(".")) is None:  # then the Makefile is a guess
        state.reach = min(state.reach, Reach.MAYBE)

    def exists(name: str) -> bool:
        return flow.at.checkout.exists(here.path(Word(name)) or name)

    files = MakeFolder(lambda name: flow.at.file(here, Word.of(name)), exists)
    if (lines := recipe_lines(command, files, state, flow.at.work)) is None:
        return
    flow.at.work.done += len(lines) * len(call.launchers)  # recursion costs more at each level
    script: Script[Call] = ()
    for line in lines:
        own = state.fork(Reach.CERTAIN if line.is_certain else Reach.MAYBE)
        own.assign("@")
        for name, value in line.env.items():
            own.assign(name, Word.of(value), export=True)
        shell = replace(here, words=(Word("sh"),), text=line.source.text, substitutions=[])
        shell.place, shell.assumed = line.source.place(0), (*call.assumed, *line.assumed)
        shell.why_ignored = "make is told to ignore its status" if line.ignores_status else ""
        launcher = Launcher("make", call.arguments)
        shell.inner = _new_shell(flow, shell, launcher, line.source, own, line.shell_flags)
        script += alone(shell)
    call.inner = Inner("shell", script, ("-e",))


def _new_shell(
    flow: Flow,
    call: Call,
    launcher: Launcher,
    source: ScriptText,
    state: ShellState,
    flags: tuple[str, ...],
) -> Inner:
    at = flow.at
    outer, at.in_function = at.in_function, False
    with at.inside(call, launcher), flow.process(state) as traps:
        at.assumed = call.assumed
        script = flow.text(source)
    at.in_function = outer
    return Inner("shell", (*script, *traps), flags)


def _may_launch(call: Call) -> bool:
    return not call.name or bool(_MAY_LAUNCH.fullmatch(call.name))


def _interpreter_flags(text: str) -> tuple[str, ...] | None:
    """The options in the `#!` line of a shell script. None for a script in another language."""
    if not text.startswith("#!"):
        return ()
    words = text[2:200].partition("\n")[0].split()
    shells = (index for index, word in enumerate(words) if SHELL.fullmatch(word.rpartition("/")[2]))
    return next((tuple(words[index + 1 :]) for index in shells), None)
