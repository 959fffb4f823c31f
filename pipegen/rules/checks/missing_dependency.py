"""Steps that share an artifact or a meta-data key, although neither waits for the other."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from graphlib import CycleError
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from pipegen.buildkite.globs import artifact_globs
from pipegen.buildkite.graph import Graph
from pipegen.buildkite.known_plugins import plugin_configs
from pipegen.buildkite.steps import MATRIX_TOKEN, copies
from pipegen.data import KeyPath, grouped, listed
from pipegen.rules.facts.scripts import traced, traced_after
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.calls import Call, Word, option_values
from pipegen.yaml.scalars import as_text

Kind = Literal["artifact", "meta-data"]

_READS: dict[tuple[str, str], Kind] = {
    ("artifact", "download"): "artifact",
    ("meta-data", "get"): "meta-data",
}
_TAKES_A_VALUE = ("--step", "--build", "--job", "--default", "--content-type", "--format")
_UNKNOWN_PART = re.compile(rf"\$\{{[^}}]*\}}|\$\w+|{MATRIX_TOKEN.pattern}")
_PLAIN_START = re.compile(r"^(?:\w[\w./-]*)?")
_OF_THE_BUILD = re.compile(r"\$\{?BUILDKITE_(?:COMMIT|BRANCH|TAG|BUILD_(?:ID|NUMBER|URL))\}?")
_CONDITIONS = ("if", "branches", "if_changed")


class _Access(NamedTuple):
    step: StepContext
    kind: Kind
    name: str
    """A key or a glob, with `*` for what is unknown."""
    is_write: bool
    call: Call | None = None
    of_step: str = ""
    """The key or label of the only step whose artifacts a download takes."""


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
    for alike in grouped(reads, lambda read: (read.kind, read.name, read.of_step)).values():
        sources = [write for write in writes if _may_provide(write, alike[0])]
        for read in alike:
            _check_read(read, sources, order, report)
    for alike in keys.values():
        _check_writers(alike, order, report)


def _check_read(read: _Access, sources: list[_Access], order: _Order, report: Reporter) -> None:
    if any(w.step is read.step or order.waits(read.step, w.step) for w in sources):
        return
    named = [w for w in sources if _surely_provides(w, read)]
    beside = [write for write in named if not order.waits(write.step, read.step)]
    verb = "downloads" if read.kind == "artifact" else "reads the meta-data"
    if beside:
        fault = f'without waiting for "{beside[0].step.name}", which writes it'
        advice = "add that step to depends_on"
    elif named and named == sources and read.kind == "artifact":  # meta-data may come with a build
        fault, advice = f'before "{named[0].step.name}" can write it', "swap their order"
    else:
        return
    message = f'"{read.step.name}" {verb} {read.name} {fault}; {advice}'
    report(read.step.at("depends_on"), message, read.step, cause=f"reads {read.name}")


def _check_writers(writes: list[_Access], order: _Order, report: Reporter) -> None:
    """Steps with different conditions may never be in one build, and equal values hide nothing."""
    certain = [write for write in writes if write.call and write.call.certain]
    sure = max(grouped(certain, lambda w: _conditions(w.step)).values(), key=len, default=[])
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
        last_in_group: dict[str, KeyPath] = {}
        for step in (each.step for each in steps):
            # The jobs of a concurrency group of one start in the order of their steps.
            group, method = (
                as_text(step.fields.get(f"concurrency_{n}")) for n in ("group", "method")
            )
            if group and as_text(step.fields.get("concurrency")) == "1" and method != "eager":
                if before := last_in_group.get(group):
                    self._earlier[step.path] |= self._bits[before] | self._earlier[before]
                last_in_group[group] = step.path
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
    is_patient = any(call.name == "sleep" and not call.certain for call in calls)
    is_patient |= any(call.texts[2] in ("exists", "search") for call in own)
    for call in own:
        _, kind, action = call.texts[:3]
        name = _operands(call)[0].as_glob
        builds = option_values(call.arguments, "--build")
        is_other_build = any("BUILDKITE_BUILD_ID" not in build.text for build in builds)
        is_needed = call.certain and not (call.is_optional or is_patient or is_other_build)
        if (kind, action) == ("artifact", "upload"):
            yield from (
                _Access(step, "artifact", glob, True, call) for glob in artifact_globs(name)
            )
        elif (kind, action) == ("meta-data", "set"):
            yield _Access(step, "meta-data", name, True, call)
        elif (kind, action) in _READS and is_needed:
            of_step = "".join(word.as_glob for word in option_values(call.arguments, "--step"))
            yield _Access(step, _READS[kind, action], name, False, of_step=of_step)


def _in_fields(step: StepContext) -> Iterator[_Access]:
    fields = step.step.fields
    for glob in artifact_globs(fields.get("artifact_paths") or fields.get("artifacts")):
        yield _Access(step, "artifact", _UNKNOWN_PART.sub("*", glob), True)
    for config in plugin_configs(fields, "artifacts"):
        yield from _in_artifacts_plugin(step, config)
    for field in listed(fields.get("fields")):
        if isinstance(field, dict):
            yield _Access(
                step, "meta-data", _UNKNOWN_PART.sub("*", as_text(field.get("key"))), True
            )


def _in_artifacts_plugin(step: StepContext, config: Mapping[str, Any]) -> Iterator[_Access]:
    for option, stored_as in (("upload", "to"), ("download", "from")):
        for entry in listed(config.get(option)):
            own = {**config, **(entry if isinstance(entry, dict) else {stored_as: entry})}
            is_write = option == "upload"
            of_step = _UNKNOWN_PART.sub("*", as_text(own.get("step")))
            if is_write or not {"build", "ignore-missing"} & own.keys():
                for glob in artifact_globs(own.get("compressed") or own.get(stored_as)):
                    name = _UNKNOWN_PART.sub("*", glob)
                    yield _Access(step, "artifact", name, is_write, of_step=of_step)


def _may_provide(write: _Access, read: _Access) -> bool:
    """Not if the names start or end differently, or if the read is from another step."""
    names = (write.step.step.key or "", write.step.step.title)
    is_named = any(fnmatchcase(name, read.of_step or "*") for name in names)
    if write.kind != read.kind or not (is_named or read.of_step in names):
        return False
    one, other = (_PLAIN_START.findall(each.name.removeprefix("./"))[0] for each in (write, read))
    if not (one.startswith(other) or other.startswith(one)):
        return False
    if "{" in write.name + read.name or ("*" in _last(write) and "*" in _last(read)):
        return True
    return fnmatchcase(_last(write), _last(read)) or fnmatchcase(_last(read), _last(write))


def _surely_provides(write: _Access, read: _Access) -> bool:
    written, wanted = (each.name.removeprefix("./").replace("**/", "") for each in (write, read))
    if write.kind == "meta-data":
        return written == wanted and "*" not in written
    is_from_one_step = read.of_step and "*" not in read.of_step
    if not is_from_one_step and not all(re.search(r"\w", name) for name in (written, wanted)):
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
    return (
        words[0].text
        if words and (words[0].known or _OF_THE_BUILD.fullmatch(words[0].text))
        else ""
    )


def _conditions(step: StepContext) -> str:
    own = (each.fields for each in (step.step, step.step.group) if each)
    return str([(name, fields[name]) for fields in own for name in _CONDITIONS if name in fields])


RULE = Rule(
    "missing-dependency",
    "warning",
    "An artifact or meta-data that steps share without waiting for each other",
    check,
)
