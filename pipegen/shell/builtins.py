"""What assignments and builtins such as `cd` and `export` do to the shell."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from pipegen import limits
from pipegen.shell.calls import CHECKOUT, Call, Word, assumption_of, resolve
from pipegen.shell.expansion import Expander
from pipegen.shell.listings import lines_of
from pipegen.shell.parameters import absolute
from pipegen.shell.parser import ASSIGNMENT
from pipegen.shell.state import ShellState, ShellVariable, unknown_value
from pipegen.shell.syntax import Array, Command, Parts, Script, Text, leaves, unquoted

DECLARATIONS = frozenset({"export", "local", "declare", "readonly", "typeset"})

_NAME = re.compile(r"[A-Za-z_]\w*")
_READS_INTO = {
    "read": "REPLY",
    "mapfile": "MAPFILE",
    "readarray": "MAPFILE",
    "getopts": "OPTARG",
    "let": "_",
}
CHANGE_THE_SHELL = frozenset(
    {"cd", "pushd", "popd", "unset", "shift", "set", "printf", *_READS_INTO}
)


def assigned_by(command: Command) -> tuple[str, ...]:
    """The variables that the command sets in its shell."""
    name, *arguments = map(unquoted, command.words or [()])
    words: Sequence[str] = ()
    if not command.words:
        words = [unquoted(assignment) for assignment in command.assignments]
    elif name in DECLARATIONS:
        words = [word for word in arguments if "=" in word]
    elif name == "for":
        words = arguments[:1]
    elif name == "read":
        words = [word for word in arguments if _NAME.fullmatch(word)]
    return tuple(match[0] for word in words if (match := _NAME.match(word)))


def assign(parts: Parts, expander: Expander, state: ShellState, export: bool = False) -> None:
    """Run `name=value`, `name+=value` or `name=(a b)`."""
    if not (match := ASSIGNMENT.match(unquoted(parts))):
        return
    name, index, appends = match.groups()
    old = state.variable(name)
    rest = parts[0].text[match.end() :]
    value = (parts[0]._replace(text=rest), *parts[1:]) if rest else parts[1:]
    if len(value) == 1 and isinstance(value[0], Array):
        words = [word for element in value[0].words for word in expander.words(element)]
        words = [*old.words, *words] if appends else words
        index = index or any(unquoted(element).startswith("[") for element in value[0].words)
    elif appends:
        start = (Text(old.words[0].value, True),) if old.words else ()
        words = [expander.single(start + value), *old.words[1:]]
    else:
        words = [expander.single(value)]
    if index or match.end() > len(parts[0].text) or len(words) > limits.SHELL_WORDS:
        words = [unknown_value(name)]
    state.assign(name, *words, export=export)
    if appends and (assumed := old.assumed or assumption_of(old.words)):
        state.variables[name] = state.variables[name]._replace(assumed=assumed)


def declare(command: Command, expander: Expander, state: ShellState, in_function: bool) -> None:
    """Run `export`, `local` or `declare`."""
    builtin, *texts = map(unquoted, command.words)
    flags = "".join(text for text in texts if text.startswith("-"))
    exports = "n" not in flags if builtin == "export" else "x" in flags
    is_local = in_function and builtin not in ("export", "readonly") and "g" not in flags
    for parts, text in zip(command.words[1:], texts, strict=True):
        if not (match := _NAME.match(text)):
            for word in expander.words(parts):
                _declare_computed(word, state, exports)
        elif "f" in flags:
            if function := state.functions.get(text):
                state.functions[text] = function._replace(exported=exports)
        else:
            name = match[0]
            if is_local and name not in state.shadowed:
                state.shadowed[name] = state.variables.get(name)
                if "=" not in text:
                    state.assign(name)
            assign(parts, expander, state)
            if builtin != "export" and set(flags) & set("Ailnu"):  # these change later values
                state.forget(name)
            if builtin == "export" or exports:
                state.variables[name] = state.variable(name)._replace(exported=exports)


def _declare_computed(word: Word, state: ShellState, exports: bool) -> None:
    """As in `export "$name=1"` or `export $(cat .env)`."""
    if match := ASSIGNMENT.match(word.prefix):
        is_plain = not any(match.groups()[1:])
        value = word.after(match.end()) if is_plain else unknown_value(match[1])
        state.assign(match[1], value, export=exports)
    elif not word.known:
        state.assumes_unset = False
    elif exports and _NAME.fullmatch(word.text):
        state.variables[word.text] = state.variable(word.text)._replace(exported=True)


def run(words: Sequence[Word], state: ShellState) -> None:
    """Run one of `CHANGE_THE_SHELL`."""
    name, arguments = words[0].text, words[1:]
    operands = [word for word in arguments if not re.fullmatch(r"-[-a-zA-Z]+", word.text)]
    if name in ("cd", "pushd", "popd"):
        _change_folder(name, operands, state)
    elif name == "unset":
        for word in operands:
            if arguments[0].text == "-f":
                state.functions.pop(word.text, None)
            elif _NAME.fullmatch(word.text):
                state.variables[word.text] = ShellVariable(())
            else:
                state.forget(word.text.partition("[")[0])
    elif name == "shift":
        _shift(operands[0].value if operands else "1", state)
    elif name == "set":
        _set(arguments, state)
    elif name == "printf" and arguments[1:] and arguments[0].text == "-v":
        state.forget(arguments[1].text)
    elif name in _READS_INTO:
        names = (match[0] for word in operands if (match := _NAME.match(word.text)))
        for variable in (_READS_INTO[name], *names):
            state.forget(variable)


def read_lines(call: Call, state: ShellState) -> None:
    """Run `mapfile -t NAME < <(COMMANDS)`, if what the commands print is known."""
    match call.texts, call.substitutions:
        case ["mapfile" | "readarray", "-t", name], [script] if _NAME.fullmatch(name):
            if (lines := lines_of(script)) is not None:
                state.assign(name, *lines)


def files_written(redirections: Sequence[tuple[str, Word]]) -> tuple[Word, ...]:
    """The targets of the redirections that write to a file, and not to a stream."""
    targets = (target for operator, target in redirections if ">" in operator)
    return tuple(t for t in targets if not t.text.isdecimal() and not t.text.startswith("/dev/"))


def output_of(script: Script[Call]) -> Word | None:
    """What `$(…)` gives, for the commands with which scripts find their own folder."""
    pipes = [pipe for chain in script for pipe in chain.pipes]
    calls = list(leaves(script))
    if not calls or calls != [pipe.stages[0] for pipe in pipes if pipe.after != "||"]:
        return None
    *earlier, last = calls
    if last.inner or last.outputs or any(call.name != "cd" for call in earlier):
        return None
    operands = [word for word in last.arguments if word.text not in ("--", "-f", "-e", "-m", "-P")]
    if last.name == "pwd":
        return absolute(last.cwd)
    if last.texts == ("git", "rev-parse", "--show-toplevel"):
        return Word(CHECKOUT) if last.path(Word(".")) else None
    if any(not word.known or word.is_glob or word.text.startswith("-") for word in operands):
        return None
    text = None
    if last.name == "echo" and len(operands) == len(last.arguments):
        text = " ".join(word.text for word in operands).rstrip("\n")
    elif len(operands) == 1 and (path := operands[0].text.rstrip("/")) not in ("", CHECKOUT):
        if last.name == "dirname":
            text = posixpath.dirname(path) or "."
        elif last.name == "basename":
            text = posixpath.basename(path)
        elif last.name in ("realpath", "readlink"):
            text = (found := absolute(last.path(operands[0]))) and found.text
    return None if text is None else Word(text, assumed=assumption_of(operands))


def _change_folder(name: str, operands: Sequence[Word], state: ShellState) -> None:
    before, target = state.cwd, operands[0] if operands else Word.unknown("~")
    if name == "popd":
        *folders, state.cwd = state.folders if state.folders and not operands else (None,)
        state.folders = tuple(folders)
    else:
        if target.text == "-":
            target, *_ = *state.variables.get("OLDPWD", ShellVariable(())).words, Word.unknown("-")
        state.cwd = None if target.is_glob else resolve(target, before, state.mounts)
        state.folders += (before,) if name == "pushd" else ()
    state.assign("OLDPWD", absolute(before) or Word.unknown("$OLDPWD"))


def _shift(count: str, state: ShellState) -> None:
    arguments = state.variables["@"]
    is_number = count.isdecimal() and len(count) < 6
    dropped = arguments.words[: int(count)] if is_number else ()
    if not is_number or any(word.may_split or word.is_glob for word in dropped):
        state.forget("@")
    elif len(dropped) == int(count):
        state.variables["@"] = arguments._replace(words=arguments.words[len(dropped) :])


def _set(arguments: Sequence[Word], state: ShellState) -> None:
    previous = ""
    for index, word in enumerate(arguments):
        is_flag = re.fullmatch(r"[-+][a-zA-Z]+", word.text)
        if word.text == "--" or not (is_flag or "o" in previous):
            state.assign("@", *arguments[index + (word.text == "--") :])
            return
        if word.text == "allexport" or (is_flag and "a" in word.text):
            state.exports_all = (word.text if is_flag else previous).startswith("-")
        previous = word.text if is_flag else ""
