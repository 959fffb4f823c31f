"""Steps that share an artifact or a meta-data key, although neither waits for the other."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from graphlib import CycleError
from itertools import pairwise
from typing import Literal, NamedTuple

from pipegen.buildkite.globs import artifact_globs
from pipegen.buildkite.graph import Graph
from pipegen.buildkite.known_plugins import plugin_configs
from pipegen.buildkite.steps import MATRIX_TOKEN, copies
from pipegen.data import grouped, listed
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.rules.scripts import traced, traced_after
from pipegen.shell.calls import Call, Word
from pipegen.yaml.scalars import as_text

Kind = Literal["artifact", "meta-data"]

_READS: dict[tuple[str, str], Kind] = {
    ("artifact", "download"): "artifact",
    ("meta-data", "get"): "meta-data",
}
_TAKES_A_VALUE = ("--step", "--build", "--job", "--default", "--content-type", "--format")
_UNKNOWN_PART = re.compile(rf"\$\{{[^}}]*\}}|\$\w+|{MATRIX_TOKEN.pattern}")
_CONDITIONS = ("if", "branches", "if_changed")


class _Access(NamedTuple):
    step: StepContext
    kind: Kind
    name: str
    """A key or a glob, with `*` for what is unknown."""
    is_write: bool
    call: Call | None = None


def check(upload: Upload, report: Reporter) -> None:
    steps = [step for step in upload.subjects if not step.is_skipped]
    by_calls = [access for step in steps for access in _in_commands(step, upload)]
    if not by_calls and not any("plugins" in step.step.fields for step in steps):
        return
    accesses = by_calls + [access for step in steps for access in _in_fields(step)]
    reads = [access for access in accesses if not access.is_write]
    writes = [access for access in accesses if access.is_write]
    keys = grouped((w for w in writes if w.kind == "meta-data" and w.call), lambda w: w.name)
    if not (reads or keys):
        return
    try:
        order = _Order(upload.subjects)
    except CycleError:  # validation reports it
        return
    for alike in grouped(reads, lambda read: (read.kind, read.name)).values():
        sources = [write for write in writes if _may_provide(write, alike[0])]
        for read in alike:
            _check_read(read, sources, order, report)
    for alike in keys.values():
        _check_writers(alike, order, report)


def _check_read(read: _Access, sources: list[_Access], order: _Order, report: Reporter) -> None:
    if any(w.step is read.step or order.waits(read.step, w.step) for w in sources):
        return
    named = (w for w in sources if _surely_provides(w, read) and not order.waits(w.step, read.step))
    if write := next(named, None):
        verb = "downloads" if read.kind == "artifact" else "reads the meta-data"
        message = (
            f'"{read.step.name}" {verb} {read.name} without waiting for "{write.step.name}",'
            " which writes it; add that step to depends_on"
        )
        report(read.step.at("depends_on"), message, read.step, cause=f"reads {read.name}")


def _check_writers(writes: list[_Access], order: _Order, report: Reporter) -> None:
    """Steps with conditions may never be in one build, and equal values hide nothing."""
    sure = [w for w in writes if w.call and w.call.certain and not _has_condition(w.step)]
    if "*" in writes[0].name:
        return
    for first, second in pairwise([*sure[:1], *sure]):
        one, other = first.step, second.step
        is_twice = copies(one.step.fields) > 1 if one is other else not order.relates(one, other)
        if is_twice and not (_value(first) and _value(first) == _value(second)):
            who = (
                f'the jobs of "{one.name}"' if one is other else f'"{one.name}" and "{other.name}"'
            )
            message = f"{who} set the meta-data {first.name} side by side, so the last one wins"
            report(other.at(), message, one, other, cause=f"writes {first.name}")
            return


class _Order:
    """Which steps end before others start."""

    def __init__(self, steps: Sequence[StepContext]) -> None:
        graph = Graph.of_steps(step.step for step in steps)
        self._bits = {step.step.path: 1 << index for index, step in enumerate(steps)}
        self._earlier = dict.fromkeys(self._bits, 0)
        for path in graph.order():
            for before in graph.ends_after[path]:
                self._earlier[path] |= self._bits[before] | self._earlier[before]

    def waits(self, step: StepContext, for_step: StepContext) -> bool:
        return bool(self._earlier[step.step.path] & self._bits[for_step.step.path])

    def relates(self, one: StepContext, other: StepContext) -> bool:
        return self.waits(one, other) or self.waits(other, one)


def _in_commands(step: StepContext, upload: Upload) -> Iterator[_Access]:
    if step.step.kind != "command":
        return
    calls = (*traced(step, upload).calls, *traced_after(step, upload).calls)
    own = [call for call in calls if call.name == "buildkite-agent" and _operands(call)]
    # A job that sleeps and asks again, or asks first, knows that the data may be missing.
    is_patient = any(call.name == "sleep" for call in calls) or any(
        call.texts[2] in ("exists", "search") for call in own
    )
    for call in own:
        _, kind, action = call.texts[:3]
        name = _operands(call)[0].as_glob
        is_other_build = any(text.startswith("--build") for text in call.texts)
        if (kind, action) == ("artifact", "upload"):
            yield from (
                _Access(step, "artifact", glob, True, call) for glob in artifact_globs(name)
            )
        elif (kind, action) == ("meta-data", "set"):
            yield _Access(step, "meta-data", name, True, call)
        elif (kind, action) in _READS and call.certain and not (is_patient or is_other_build):
            yield _Access(step, _READS[kind, action], name, False)


def _in_fields(step: StepContext) -> Iterator[_Access]:
    fields = step.step.fields
    uploads, downloads = [fields.get("artifact_paths") or fields.get("artifacts")], []
    for config in plugin_configs(fields, "artifacts"):
        uploads += [e.get("to") if isinstance(e, dict) else e for e in listed(config.get("upload"))]
        if not {"build", "ignore-missing"} & config.keys():
            downloads += [e for e in listed(config.get("download")) if isinstance(e, str)]
    for is_write, entries in ((True, uploads), (False, downloads)):
        for glob in (glob for entry in entries for glob in artifact_globs(entry)):
            yield _Access(step, "artifact", _UNKNOWN_PART.sub("*", glob), is_write)
    for field in listed(fields.get("fields")):
        if isinstance(field, dict):
            yield _Access(
                step, "meta-data", _UNKNOWN_PART.sub("*", as_text(field.get("key"))), True
            )


def _may_provide(write: _Access, read: _Access) -> bool:
    """Artifacts are compared by file name, since each job may start in another folder."""
    if write.kind != read.kind:
        return False
    if "{" in write.name + read.name or ("*" in _last(write) and "*" in _last(read)):
        return True
    return fnmatchcase(_last(write), _last(read)) or fnmatchcase(_last(read), _last(write))


def _surely_provides(write: _Access, read: _Access) -> bool:
    written, wanted = (each.name.removeprefix("./") for each in (write, read))
    if write.kind == "meta-data":
        return written == wanted and "*" not in written
    if not all(re.search(r"\w", name) for name in (written, wanted)):
        return False
    return fnmatchcase(wanted, written) or fnmatchcase(written, wanted)


def _last(access: _Access) -> str:
    return access.name.rpartition("/")[2] if access.kind == "artifact" else access.name


def _operands(call: Call) -> list[Word]:
    """The words after `buildkite-agent artifact upload` or the like, without the options."""
    return [
        word
        for before, word in pairwise(call.words[2:])
        if not word.prefix.startswith("-") and before.text not in _TAKES_A_VALUE
    ]


def _value(write: _Access) -> str:
    """Empty if it is not known."""
    words = _operands(write.call)[1:] if write.call else []
    return words[0].text if words and words[0].known else ""


def _has_condition(step: StepContext) -> bool:
    own = (step.step, step.step.group)
    return any(name in each.fields for each in own if each for name in _CONDITIONS)


RULE = Rule(
    "missing-dependency",
    "warning",
    "An artifact or meta-data that steps share without waiting for each other",
    check,
)
