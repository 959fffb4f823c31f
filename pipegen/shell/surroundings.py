"""The folder, the variables and the mounts that a launcher gives to its program."""

from __future__ import annotations

from collections.abc import Iterator

from pipegen.shell.calls import Launcher, Word, option_values, resolve
from pipegen.shell.parser import ASSIGNMENT
from pipegen.shell.state import Reach, ShellState, ShellVariable

_ELSEWHERE = ("docker", "kubectl", "ssh")


def enter(launcher: Launcher, state: ShellState) -> None:
    """Change the launcher's own state to that of its program."""
    name, options, outer = launcher.name, launcher.options, state.fork()
    texts = [option.text for option in options]
    settings = list(options) if name in ("env", "sudo") else []
    folder = launcher.value("--chdir", "--directory", "--cwd", *(("-C",) if name == "env" else ()))
    if name.startswith(_ELSEWHERE):
        state.variables, state.functions, state.cwd = {}, {}, None
        state.mounts += tuple(_volumes(options, outer))
        settings = option_values(options, "-e", "--env") if name != "ssh" else []
        folder = launcher.value("-w", "--workdir")
    elif (name == "env" and "-i" in texts) or (name == "sudo" and "-E" not in texts):
        state.variables, state.functions = {}, {}
    elif name in ("xargs", "find"):
        state.reach = min(state.reach, Reach.MAYBE)
    for word in option_values(options, "-u", "--unset") if name == "env" else ():
        state.variables[word.text] = ShellVariable((), exported=True)
    for word in settings:
        if match := ASSIGNMENT.match(word.prefix):
            state.assign(match[1], word.after(match.end()), export=True)
        elif name.startswith("docker") and word.text in outer.env:
            state.variables[word.text] = outer.variables[word.text]
    if folder:
        state.cwd = resolve(folder, state.cwd, state.mounts)


def _volumes(options: tuple[Word, ...], state: ShellState) -> Iterator[tuple[str, str]]:
    """The folders of the repository that `docker run -v` shows inside the container."""
    for volume in option_values(options, "-v", "--volume"):
        outside, _, inside = volume.value.partition(":")
        folder, inside = resolve(Word.of(outside), state.cwd, state.mounts), inside.split(":")[0]
        if folder and not folder.startswith("/") and outside.startswith(("/", ".")):
            yield inside.rstrip("/"), folder
