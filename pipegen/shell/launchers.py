"""Programs that run the rest of their command line: `timeout`, `uv run`, `docker run`, `bash`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pipegen.shell.calls import Call, Launcher, Word, hide, option_values, resolve
from pipegen.shell.listings import found_by
from pipegen.shell.parser import ASSIGNMENT
from pipegen.shell.programs import SHELL, is_test_run
from pipegen.shell.state import Reach, ShellState, ShellVariable

Words = tuple[Word, ...]


class _Syntax(NamedTuple):
    """How to find the end of a launcher's own options."""

    with_value: str = ""
    switches: str | None = None
    """Given if the launcher has too many options to list. Any other one then takes a value."""
    operands: int = 0
    """The words between the options and the program: a duration, an image or a host."""
    keeps_variables: bool = True
    """False if the program may not get the launcher's variables."""


_DOCKER = _Syntax(
    "--name --entrypoint -u --user -e --env -v --volume --mount -w --workdir --label",
    "--rm --init --privileged --interactive --tty --detach --read-only --no-deps --build --quiet "
    "--service-ports --no-TTY --remove-orphans --use-aliases --oom-kill-disable --no-healthcheck "
    "--publish-all --sig-proxy --stdin -i -t -d -T -P -q -it -ti -itd -dit -dt -di",
    operands=1,
    keeps_variables=False,
)
_UV = _Syntax(
    "--with --group --extra --from --package --python -p --only-group --no-group --directory",
    "-m --module --frozen --locked --no-sync --all-extras --all-groups --dev --no-dev --active "
    "--isolated --no-project --offline --script --exact --no-cache --all-packages -q -v -U",
)
_MPI = _Syntax(
    "-n -np -x",
    "--oversubscribe --allow-run-as-root --exclusive --pty -l -u -v",
    keeps_variables=False,
)
_CONDA = _Syntax("-n --name -p --prefix --cwd")
_SYNTAX = {
    **dict.fromkeys(("nohup", "setsid", "chronic", "unbuffer", "catchsegv"), _Syntax()),
    **dict.fromkeys(("poetry run", "pdm run", "pipenv run"), _Syntax()),
    **dict.fromkeys(("hatch run", "bundle exec", "pnpm exec"), _Syntax(keeps_variables=False)),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _CONDA),
    "uv run": _UV,
    **dict.fromkeys(("uvx", "uv tool run", "pipx run"), _UV._replace(keeps_variables=False)),
    **dict.fromkeys(("mpirun", "mpiexec", "srun"), _MPI),
    **dict.fromkeys(("docker run", "docker exec"), _DOCKER),
    **dict.fromkeys(("docker compose run", "docker compose exec"), _DOCKER),
    "timeout": _Syntax("-s --signal -k --kill-after", operands=1),
    "env": _Syntax("-u --unset -C --chdir"),
    "sudo": _Syntax("-u --user -g --group -D --chdir", keeps_variables=False),
    "exec": _Syntax("-a"),
    "time": _Syntax("-f --format -o --output"),
    "nice": _Syntax("-n --adjustment"),
    "ionice": _Syntax("-c -n --class --classdata"),
    "stdbuf": _Syntax("-i -o -e"),
    "taskset": _Syntax(operands=1),
    "chrt": _Syntax(operands=1),
    "prlimit": _Syntax(),
    "compute-sanitizer": _Syntax("--tool --log-file --error-exitcode --target-processes"),
    "flock": _Syntax("-w --timeout -E", operands=1),
    "numactl": _Syntax("-N -m -C -i -p --cpunodebind --membind --physcpubind --interleave"),
    "xvfb-run": _Syntax("-s --server-args -n --server-num -e --error-file -f --auth-file -p -w"),
    "xargs": _Syntax("-n -P -I -L -d -a -s -E"),
    "ssh": _Syntax("-i -o -p -l -F -J -L -R -E", operands=1, keeps_variables=False),
    "npx": _Syntax("-p --package", keeps_variables=False),
    "pixi run": _Syntax("-e --environment --manifest-path", keeps_variables=False),
    "kubectl exec": _Syntax(keeps_variables=False),
    "find": _Syntax(),
    "python": _Syntax("-W -X"),
    "coverage run": _Syntax(
        "--source --rcfile --data-file --include --omit --context --concurrency"
    ),
    "torchrun": _Syntax("", "-m --module --standalone --no-python --no_python --run-path"),
    "accelerate launch": _Syntax("", "-m --module --multi_gpu --cpu --use_deepspeed --use_fsdp"),
    "deepspeed": _Syntax("", "--module --no_python --no_local_rank", keeps_variables=False),
}
_SPELLINGS = {
    "podman": "docker",
    "nerdctl": "docker",
    "docker-compose": "docker compose",
    "docker container": "docker",
    "torch.distributed.run": "torchrun",
    "torch.distributed.launch": "torchrun",
}
_PROGRAM_AFTER = {"kubectl exec": "--", "find": "-exec"}
# With these options, the command is one text for a shell.
_TEXT_OPTIONS = {
    **dict.fromkeys(("flock", "su", "runuser", "script"), r"-[a-z]*c|--command"),
    "nix-shell": "--run|--command",
}
_HAS_SUBCOMMANDS = {name.rpartition(" ")[0] for name in _SYNTAX if " " in name}
_OPTIONS_BEFORE_SUBCOMMANDS = _Syntax(
    "-f --file -p --project-name --env-file --profile -H --context -n --namespace --directory -C"
)
_STARTS_ELSEWHERE = ("docker", "kubectl", "ssh")
_SHORT_CHDIR = {"env": ("-C",), "poetry run": ("-C",), "sudo": ("-D",), "srun": ("-D",)}
_XARGS_INPUT = "$(xargs)"
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*")


class ShellStart(NamedTuple):
    """The command line of `bash` or `sh`."""

    flags: Words
    operands: Words

    @property
    def has_text(self) -> bool:
        """Whether the first operand is the script itself."""
        return any(re.fullmatch(r"-[a-z]*c[a-z]*", flag.text) for flag in self.flags)

    @property
    def runs_nothing(self) -> bool:
        """As `bash --version`, or `bash -n`, which only checks the syntax."""
        return any(re.fullmatch(r"-[a-z]*n[a-z]*|--version|--help", f.text) for f in self.flags)

    @property
    def reads_input(self) -> bool:
        return not self.has_text and (not self.operands or Word("-s") in self.flags)


def shell_start(words: Words) -> ShellStart | None:
    if not SHELL.fullmatch(words[0].name):
        return None
    end = 1
    while end < len(words) and words[end].text.startswith(("-", "+")):
        end += 2 if re.fullmatch(r"[-+][a-zA-Z]*[oO][a-zA-Z]*", words[end].text) else 1
    return ShellStart(words[1:end], words[end:])


def unwrap(words: Words) -> tuple[list[Launcher], Words]:
    """The launchers at the start of a command, and the program that the last one runs."""
    launchers: list[Launcher] = []
    while len(launchers) < 16 and (found := _launch(words)):
        launcher, words = found
        launchers.append(launcher)
    return launchers, words


def with_unknown(placeholder: str, words: Words) -> Words:
    """The words of a command in which `xargs` or the like fills in `{}`."""
    return tuple(
        Word.of(word.value.replace(placeholder, hide(placeholder)))._replace(may_split=True)
        if placeholder and placeholder in word.value
        else word
        for word in words
    )


def with_paths(words: Words, placeholder: str, paths: list[Word] | None) -> Words:
    """Replace an unknown word that `find` or `xargs` fills in, if more is known about it."""
    filled: list[Word] = []
    for word in words:
        filled += paths if paths and not word.known and word.text == placeholder else [word]
    return tuple(filled)


def fill_in_xargs(call: Call, lines: list[Word] | None) -> None:
    """`lines` are its input."""
    xargs = next((each for each in call.launchers[::-1] if each.name == "xargs"), None)
    if xargs and lines and all(line.may_split for line in lines):
        for placeholder in (_placeholder(xargs), _XARGS_INPUT):
            call.words = with_paths(call.words, placeholder, lines)


def _placeholder(xargs: Launcher) -> str:
    return (xargs.value("-I") or Word("{}")).text


def is_detached(launcher: Launcher) -> bool:
    """As `docker run -itd IMAGE bash`, whose shell only keeps the container alive."""
    return launcher.name == "docker run" and _has_option(launcher, "-[it]*d[it]*|--detach")


def keeps_variables(launcher: Launcher) -> bool:
    """Whether the program gets the launcher's variables, and a Python program its PYTHONPATH."""
    options = [word.text for word in launcher.options]
    if launcher.name == "python" or options == ["-m"]:  # or `$PYTHON -m`
        return not any(re.fullmatch(r"-[A-Za-z]*[EI][A-Za-z]*", option) for option in options)
    syntax = _SYNTAX.get(launcher.name)
    return syntax.keeps_variables if syntax else bool(SHELL.fullmatch(launcher.name))


def enter(launcher: Launcher, state: ShellState) -> None:
    """Change the launcher's own state to that of its program."""
    name, options, outer = launcher.name, launcher.options, state.fork()
    settings = list(options) if name in ("env", "sudo") else []
    folder = launcher.value("--chdir", "--directory", "--cwd", *_SHORT_CHDIR.get(name, ()))
    if name.startswith(_STARTS_ELSEWHERE):
        state.variables, state.functions, state.cwd = {}, {}, None
        state.mounts += tuple(_volumes(options, outer))
        settings = option_values(options, "-e", "--env") if name != "ssh" else []
        folder = launcher.value("-w", "--workdir")
        if _may_pass_any_variable(launcher):
            for variable in outer.env:
                state.assign(variable, Word.unknown(f"${variable}"), export=True)
        elif not any(word.unset_variable for word in options[:-1] if word.may_split):
            state.left_outside |= outer.env.keys() - {w.text.partition("=")[0] for w in settings}
    elif name == "env" and _has_option(launcher, "-i?|--ignore-environment"):
        state.variables, state.functions = {}, {}
    elif name == "sudo" and not _has_option(launcher, "-[A-Za-z]*E[A-Za-z]*|--preserve-env"):
        kept = (launcher.value("--preserve-env") or Word("")).text.split(",")
        state.variables = {each: outer.variables[each] for each in kept if each in outer.env}
        state.functions = {}
        state.cwd = None if _has_option(launcher, "-iu?|--login") else state.cwd
    elif name in ("su", "runuser") and _has_option(launcher, "-|-lc?|--login"):
        state.variables, state.functions, state.cwd = {}, {}, None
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


def _has_option(launcher: Launcher, pattern: str) -> bool:
    return any(re.fullmatch(pattern, option.text) for option in launcher.options)


def _may_pass_any_variable(launcher: Launcher) -> bool:
    """From a file, from the `docker run` before a `docker exec`, or by options that are unknown."""
    if launcher.name != "docker run" or launcher.value("--env-file"):
        return True
    *options, _image = launcher.options
    names = option_values(launcher.options, "-e", "--env")
    return any(
        word.may_split and not word.prefix and not word.unset_variable for word in options
    ) or any(not word.known and "=" not in word.prefix for word in names)


def _volumes(options: tuple[Word, ...], state: ShellState) -> Iterator[tuple[str, str]]:
    """The folders of the repository that `docker run -v` shows inside the container."""
    pairs = [[*word.value.split(":"), ""][:2] for word in option_values(options, "-v", "--volume")]
    for mount in option_values(options, "--mount"):
        source = re.search(r"\b(?:source|src)=([^,]*)", mount.value)
        target = re.search(r"\b(?:target|dst|destination)=([^,]*)", mount.value)
        pairs += [[source[1], target[1]]] if source and target else []
    for outside, inside in pairs:
        folder = resolve(Word.of(outside), state.cwd, state.mounts)
        if folder and not folder.startswith("/") and outside.startswith(("/", ".")) and inside:
            yield inside.rstrip("/"), folder


def _launch(words: Words) -> tuple[Launcher, Words] | None:
    name, options, rest = _full_name(words)
    texts = [word.text for word in rest]
    if name in _TEXT_OPTIONS and (end := _text_at(name, rest)):
        return Launcher(name, rest[:end]), (Word("sh"), Word("-c"), rest[end])
    if name in _PROGRAM_AFTER and _PROGRAM_AFTER[name] in texts:
        end = texts.index(_PROGRAM_AFTER[name]) + 1
    elif name in _SYNTAX and name not in _PROGRAM_AFTER:
        end = _end_of_options(rest, _SYNTAX[name]) + _SYNTAX[name].operands
    else:
        return None
    launcher = Launcher(name, options + rest[:end])
    if name == "python" and not {"-c", "-"}.isdisjoint(texts[:end]):
        return None
    program = _completed(launcher, rest[end:])
    return (launcher, program) if program else None


def _text_at(name: str, words: Words) -> int | None:
    """The index of the text in `su -c TEXT`. A `-c` after a program is that program's."""
    for index, word in enumerate(words[:-1]):
        if _looks_runnable((word,)):
            break
        if re.fullmatch(_TEXT_OPTIONS[name], word.text):
            return index + 1
    return None


def _full_name(words: Words) -> tuple[str, Words, Words]:
    """A name such as `docker compose run`, the options between its words, and what follows."""
    name, options, rest = _SPELLINGS.get(words[0].name, words[0].name), Words(), words[1:]
    if _PYTHON.fullmatch(name):
        if match := rest and re.fullmatch(r"-[BEIOsSu]*m([\w.]*)", rest[0].text):  # -mpytest
            rest = (Word("-m"), *map(Word, match[1].split()), *rest[1:])
        return "python", options, rest
    while name in _HAS_SUBCOMMANDS:
        end = _end_of_options(rest, _OPTIONS_BEFORE_SUBCOMMANDS)
        name = f"{name} {rest[end].text if rest[end:] else ''}"
        name, options, rest = _SPELLINGS.get(name, name), options + rest[:end], rest[end + 1 :]
    return name, options, rest


def _completed(launcher: Launcher, program: Words) -> Words:
    """The program's words with what the launcher adds to them."""
    if (entrypoint := launcher.value("--entrypoint")) and entrypoint.text:
        return (entrypoint, *program)
    if program and launcher.name == "ssh":
        return (Word("sh"), Word("-c"), Word.of(" ".join(word.value for word in program)))
    if program and launcher.name == "xargs":
        filled = with_unknown(_placeholder(launcher), program)
        return filled if filled != program else (*program, Word.unknown(_XARGS_INPUT, True))
    if launcher.name == "find":
        return with_paths(with_unknown("{}", program[:-1]), "{}", found_by(launcher.options))
    return program


def _end_of_options(words: Words, syntax: _Syntax) -> int:
    index = 0
    while index < len(words):
        word, following = words[index], words[index + 1 : index + 4]
        if word.text == "--":
            return index + 1
        if word.prefix.startswith("-"):
            index += bool(following) and _takes_value(word.text, following[0], syntax)
        elif not (ASSIGNMENT.match(word.prefix) or _holds_options(word, following, syntax)):
            break
        index += 1
    return index


def _holds_options(word: Word, following: Words, syntax: _Syntax) -> bool:
    """Whether an unknown word is `$OPTIONS`, and not `$IMAGE` or `$PROGRAM`."""
    if word.prefix or word.name or not following or syntax.switches is None:
        return False
    if following[0].text.startswith("-"):
        # In `--entrypoint sh "$IMAGE" -ec TEXT`, the option is the shell's.
        return not (syntax.operands and re.fullmatch("-[elux]*c", following[0].text))
    return word.may_split and _looks_runnable(following) != bool(syntax.operands)


def _takes_value(option: str, following: Word, syntax: _Syntax) -> bool:
    if option in syntax.with_value.split():
        return True
    if syntax.switches is None or option in ("--", *syntax.switches.split()):
        return False
    has_own_value = "=" in option or bool(re.match(r"-[a-zA-Z][^a-zA-Z]|-[ev].", option))
    return not (has_own_value or following.text.startswith("-") or _looks_runnable((following,)))


def _looks_runnable(words: Words) -> bool:
    name = words[0].name
    is_launcher = name in _SYNTAX or name in ("uv", "coverage") or _PYTHON.fullmatch(name)
    is_script = name.endswith((".py", ".sh")) or SHELL.fullmatch(name)
    return bool(is_launcher or is_script or is_test_run([name, *(w.text for w in words[1:3])]))
