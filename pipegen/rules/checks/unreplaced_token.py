"""A token that Buildkite does not replace, so that the job gets the token itself as text."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pipegen.buildkite.steps import MATRIX_TOKEN, matrix_dimensions, matrix_token
from pipegen.catalog.expressions import NAMES
from pipegen.data import KeyPath, may_hold, strings_with, without
from pipegen.findings import suggest
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

_EXPANDED_IN = ("command", "commands", "label", "name", "env", "plugins", "agents", "image")
_TOP_LEVEL = ("env", "agents", "image", "notify", "cache")
# Also near misses, such as {matrix.os}, {{Matrix.os}} and {{matrix[os]}}.
_ANY_TOKEN = re.compile(r"\{\{\s*([\w.\[\]'\"-]+)\s*\}\}|(?<![$\w{])\{matrix\.\w+\}")
_NAME = rf"(?:{'|'.join(NAMES)})\b"
_TEMPLATE_SYNTAX = re.compile(
    rf"(?<![${{])\{{\{{\s*{_NAME}[^{{}}]*\}}\}}|\{{%-?\s*(?:if|for \w+ in)\s+{_NAME}[^%]*%\}}"
)
_VARIABLE_SYNTAX = re.compile(rf"(?<![$\\])\$\{{\s*({_NAME}(?:\.\w+)?)\s*\}}")
_SCRIPTS = ("commands", "before", "after", "device_probe", "wrapper", "plugins", "vars")
_SHARD_TOKEN = re.compile(r"%[nNtT]\b")
_HAS_OWN_FORMAT = re.compile(r"(?i)date|printf|format|pretty|stat|srun|sbatch|pattern|%[a-mo-su-z]")


def check(upload: Upload, report: Reporter) -> None:
    top = {name: upload.document.get(name) for name in _TOP_LEVEL}
    for path, text in strings_with("{{", top):
        # The default agent tags and image become each step's own.
        if path[0] not in ("agents", "image") and (token := MATRIX_TOKEN.search(text)):
            message = f"{token[0]} is not replaced in the top-level {path[0]}"
            report(upload.locate(path), message, containing=token[0])
    for subject in upload.subjects:
        _check_step(subject, report)
        _check_shard_tokens(subject, report)
    if any(subject.planned for subject in upload.subjects):
        _check_expressions(upload, report)


def _check_expressions(upload: Upload, report: Reporter) -> None:
    """In a catalogue, only `${{ }}` is an expression."""
    for path, found, message in _other_syntax(without(upload.document, "steps")):
        report(upload.locate(path), message, containing=found)
    for subject in upload.subjects:
        job = subject.planned
        written = job.spec.given() if job else without(subject.step.fields, "steps")
        for path, found, message in _other_syntax(written):
            place = job.layers.locate(*path) if job else subject.at(*path)
            report(place, message, subject, containing=found)


def _other_syntax(fields: Mapping[str, Any]) -> Iterator[tuple[KeyPath, str, str]]:
    for path, text in strings_with("{", fields):
        for match in _TEMPLATE_SYNTAX.finditer(text):
            meant = f"${match[0]}" if match[0].startswith("{{") else "${{ A if CONDITION else B }}"
            yield path, match[0], f"{match[0]} is plain text in the catalogue; write {meant}"
        # In a script, ${gpus} may well be the shell's variable.
        for match in _VARIABLE_SYNTAX.finditer(text) if path[0] not in _SCRIPTS else ():
            message = f"{match[0]} is not pipegen's {match[1]}; write ${{{{ {match[1]} }}}}"
            yield path, match[0], message


def _check_shard_tokens(subject: StepContext, report: Reporter) -> None:
    fields = subject.step.fields
    if fields.get("parallelism") is None:
        if token := _SHARD_TOKEN.search(as_text(subject.step.get("label"))):
            message = f"{token[0]} is not replaced in the label of a step without parallelism"
            report(subject.at("label"), message, subject, containing=token[0])
        return
    texts = {name: fields.get(name) for name in ("env", "artifact_paths")}
    for path, text in strings_with("%", {**texts, "commands": list(subject.commands)}):
        if (token := _SHARD_TOKEN.search(text)) and not _HAS_OWN_FORMAT.search(text):
            message = f"{token[0]} is replaced only in the label; use BUILDKITE_PARALLEL_JOB"
            report(subject.at(*path), message, subject, containing=token[0])


def _check_step(subject: StepContext, report: Reporter) -> None:
    fields = subject.step.fields
    dimensions = matrix_dimensions(fields["matrix"]) if fields.get("matrix") else {}
    if not dimensions and not may_hold("matrix", without(fields, "steps")):
        return
    for path, text in strings_with("{", without(fields, "steps", "matrix")):
        for token in _ANY_TOKEN.finditer(text):
            fault = _fault(token, path, dimensions)
            if fault and not _is_for_another_step(path, text):
                report(_place(subject, path, token[0]), fault, subject, containing=token[0])


def _fault(token: re.Match[str], path: KeyPath, dimensions: Collection[str]) -> str | None:
    hint = suggest(token[0], map(matrix_token, dimensions))
    if not (exact := MATRIX_TOKEN.fullmatch(token[0])):
        # Other programs, such as `docker inspect` and Helm, have tokens of their own.
        inside = (token[1] or "matrix").lower()
        is_meant = inside.startswith("matri") or token[1] in dimensions
        return f"{token[0]} is not a matrix token{hint}" if dimensions and is_meant else None
    if not dimensions:
        return f"{token[0]} is not replaced, since the step has no matrix"
    if (exact[1] or "") not in dimensions:
        return f"{token[0]} names no dimension of the matrix{hint}"
    if path[0] not in _EXPANDED_IN:
        return f"{token[0]} is not replaced in {path[0]}; every cell gets the same text"
    if path[0] == "env" and token[0] in str(path[-1]):
        return f"{token[0]} is not replaced in the name of a variable"
    return None


def _is_for_another_step(path: KeyPath, text: str) -> bool:
    """A command or a plugin may upload steps that have a matrix of their own."""
    return "matrix:" in text or (path[0] == "plugins" and "watch" in path)


def _place(subject: StepContext, path: KeyPath, token: str) -> Location:
    """A harness or a runner may have moved the commands to another field."""
    is_moved = subject.planned and path[0] == "commands"
    return subject.at_command(token) if is_moved else subject.at(*path)


RULE = Rule(
    "unreplaced-token", "warning", "A `{{matrix}}` or `%n` that Buildkite does not replace", check
)
