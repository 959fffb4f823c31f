"""What a step hands to its shell: the text, its variables, its folder and the shell's options."""

from __future__ import annotations

import os.path
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pipegen.buildkite.build_env import BuildEnv
from pipegen.buildkite.docker import secret_names
from pipegen.buildkite.known_plugins import plugin_name
from pipegen.buildkite.steps import MATRIX_TOKEN, Step, copies, matrix_cells, plugins, with_cell
from pipegen.catalog.runners import Wrapper
from pipegen.data import KeyPath
from pipegen.jobscript.container import StepContainer, container_of
from pipegen.plan.document import for_upload
from pipegen.plan.model import PlannedJob
from pipegen.shell.calls import hide
from pipegen.shell.parser import parse
from pipegen.shell.programs import Options
from pipegen.shell.tracer import WrapperCall
from pipegen.yaml.scalars import as_text

_MOST_CELLS = 256
_options_after = lru_cache(maxsize=64)(Options().after)


class ScriptItem(NamedTuple):
    """One or more lines of a script."""

    path: KeyPath
    """Where the job has them, such as `("commands", 2)`. Empty if a template added them."""
    text: str
    """As the shell gets them, after upload."""


class JobScript(NamedTuple):
    """Equal scripts run the same programs, whichever jobs they belong to."""

    items: tuple[ScriptItem, ...]
    """The script whose exit status is the job's."""
    env: tuple[tuple[str, str], ...] = ()
    cwd: str = "."
    mounts: tuple[str, ...] = ()
    """Where the job's container sees the checkout."""
    options: Options = Options(errexit=True)
    wrapper: WrapperCall | None = None
    after_items: tuple[ScriptItem, ...] = ()
    runs: tuple[str, ...] | None = None
    """What the job says that its unreadable commands run."""
    cells: tuple[tuple[tuple[str, str], ...], ...] = ()
    """The values of each job of a matrix."""
    own_plugins: tuple[str, ...] = ()
    """The step's Buildkite plugins that lie in the repository, such as `./ci/plugin`."""

    @property
    def text(self) -> str:
        return "\n".join(item.text for item in self.items)

    def only(self, items: Iterable[ScriptItem]) -> JobScript:
        """Other commands, in the same surroundings."""
        return self._replace(items=tuple(items), wrapper=None, after_items=(), runs=None)

    @property
    def after(self) -> JobScript:
        return self.only(self.after_items)

    def for_each_cell(self) -> list[JobScript]:
        """One script for each job of a matrix."""
        return [self._filled(dict(cell)) for cell in self.cells] or [self]

    def item_at(self, line: int) -> tuple[ScriptItem, int] | None:
        """The item that holds a line of the text, and the index of that line in it."""
        wrapper = [ScriptItem(("wrapper",), self.wrapper.command)] if self.wrapper else []
        for item in (*self.items, *wrapper):
            if line <= (count := item.text.count("\n") + 1):
                return item, line - 1
            line -= count
        return None

    def _filled(self, cell: Mapping[str, str]) -> JobScript:
        return self._replace(
            items=tuple(item._replace(text=with_cell(item.text, cell)) for item in self.items),
            env=tuple((name, with_cell(value, cell)) for name, value in self.env),
            cwd=with_cell(self.cwd, cell),
            runs=self.runs and tuple(with_cell(text, cell) for text in self.runs),
            cells=(),
        )


def script_of(
    step: Step,
    build_env: BuildEnv,
    planned: PlannedJob | None = None,
    commands: Sequence[str] | None = None,
) -> JobScript:
    """`step` is finished, so what a template added counts. `planned` is the job that it came from.

    A job's own commands stand for the harness that pipegen puts around them. For a plain step,
    `commands` take the place of its own.
    """
    fields, docker = step.fields, planned and planned.runner == "docker" and planned.spec.docker
    container = container_of(fields, plugin_name(docker.plugin) if docker else "docker")
    written = step.commands if commands is None else commands
    if planned:
        script = script_of_plan(planned, build_env.expand)
        script = script._replace(items=_with_added(script.items, written, planned, build_env))
    else:
        script = JobScript(_items("commands", map(build_env.expand, written)))
    env = _env_of(fields, container, build_env)
    shell = container.shell or tuple(env.get("BUILDKITE_SHELL", "bash -e -c").split())
    if script.wrapper:
        env.pop(script.wrapper.variable, None)
    in_container = (ScriptItem(("plugins",), build_env.expand(c)) for c in container.commands)
    matrix = fields.get("matrix")
    cells = matrix_cells(matrix) if matrix and copies(fields) <= _MOST_CELLS else []
    return script._replace(
        items=(*script.items, *in_container),
        env=tuple(env.items()),
        mounts=(container.mount,) if container.mount else (),
        options=_options_after(shell),
        cells=tuple(tuple(cell.items()) for cell in cells),
        own_plugins=tuple(plugin_name(name) for name, _ in plugins(fields) if name[:1] == "."),
    )


def script_of_plan(job: PlannedJob, expand: Callable[[str], str]) -> JobScript:
    """The part that is known before a template has run. `expand` does what upload does to `$`."""
    spec, wrapper = job.spec, job.wrapper
    commands: Iterable[str] = spec.commands or ()
    commands = map(expand, commands) if spec.interpolate else commands
    commands = _with_recorded_status(commands) if spec.keep_going else commands
    # With `expect.junit`, a failed test fails the job even if the shell goes on.
    is_strict = bool(spec.keep_going or (spec.expect and spec.expect.junit))
    return JobScript(
        (*_items("before", spec.before or ()), *_items("commands", commands)),
        env=tuple((name, as_text(value)) for name, value in (spec.env or {}).items()),
        cwd=spec.working_dir or ".",
        wrapper=_call_of(wrapper, is_strict) if wrapper else None,
        after_items=_items("after", spec.after or ()),
        runs=None if spec.runs is None else tuple(spec.runs),
    )


def plain_script(text: str) -> JobScript:
    return JobScript(_items("commands", [text]))


def with_unknown_matrix(script: JobScript) -> JobScript:
    """One script for all the jobs of a matrix. What differs between them is unknown."""
    if not script.cells and "{{" not in script.text:
        return script
    first, *others = [dict(cell.env) for cell in script.for_each_cell()]
    env = []
    for name, value in first.items():
        start = os.path.commonprefix([value, *(other[name] for other in others)])  # noqa: RUF071
        is_shared = all(other[name] == value for other in others)
        env.append((name, _hide_matrix(value) if is_shared else start + hide(f"${name}")))
    items = (item._replace(text=_hide_matrix(item.text)) for item in script.items)
    return script._replace(items=tuple(items), env=tuple(env), cells=())


def _call_of(wrapper: Wrapper, is_strict: bool) -> WrapperCall:
    sets_errexit = wrapper.errexit or is_strict
    return WrapperCall(wrapper.command or "", wrapper.variable, sets_errexit, wrapper.export_env)


def _hide_matrix(text: str) -> str:
    return MATRIX_TOKEN.sub(lambda token: hide(token[0]), text)


def _items(field: str, texts: Iterable[str]) -> tuple[ScriptItem, ...]:
    return tuple(ScriptItem((field, index), text) for index, text in enumerate(texts))


def _with_added(
    items: tuple[ScriptItem, ...], finished: Sequence[str], job: PlannedJob, build_env: BuildEnv
) -> tuple[ScriptItem, ...]:
    """With the commands that a template put before and after the job's own."""
    own = [for_upload(job, command) for command in job.spec.commands or ()]
    if len(finished) <= len(own) or job.spec.asks_for_harness or job.wrapper:
        return items
    added = [ScriptItem((), build_env.expand(text)) for text in finished]
    for start in range(len(finished) - len(own) + 1):
        if finished[start : start + len(own)] == own:
            return (*added[:start], *items, *added[start + len(own) :])
    return items


def _env_of(
    fields: Mapping[str, Any], container: StepContainer, build_env: BuildEnv
) -> dict[str, str]:
    def known_start(value: str) -> str:
        start, dollar, rest = value.partition("$")
        return f"{start}{hide(dollar + rest)}"

    own = fields.get("env")
    values = dict(build_env.values)
    for name, value in own.items() if isinstance(own, dict) else ():
        values[name] = build_env.expand(as_text(value))
    values |= {name: f"${name}" for name in secret_names(fields)}
    env = dict(values) if container.forwards_env else {}
    for name, value in container.env.items():
        if value is not None:
            env[name] = build_env.expand(value)
        elif name in values or container.forwards_env:
            env[name] = values.get(name, f"${name}")
    return {name: known_start(value) for name, value in env.items()}


def _with_recorded_status(commands: Iterable[str]) -> Iterator[str]:
    """`keep_going` records the status of each command. Items that only parse together are one."""
    pending = ""
    for command in commands:
        pending += f"{command}\n"
        is_whole = parse(f"{{ :\n{pending}}}").error_offset is None
        yield f"{command}\nrecord $?" if is_whole else command
        pending = "" if is_whole else pending
