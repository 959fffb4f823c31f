"""An unquoted value that YAML changes, such as `3.10`, which reaches the job as `3.1`."""

from __future__ import annotations

import re
from functools import cache, partial

from pipegen.buildkite.changed_values import changed_number, changed_values, scalars
from pipegen.rules.model import Line, ProjectScope, Reporter, Rule, Upload
from pipegen.yaml.scalars import typed

_UNQUOTED_NUMBER = re.compile(
    r"(?:([\w-]{1,100}):|[-,\[]) *(?<=[ \[,])([0-9][\w.+-]{0,40})(?= *(?:[,\]}#]|$))", re.M
)


def check(upload: Upload, report: Reporter) -> None:
    # A catalogue keeps each value as it is spelt, and pipegen quotes it in the output.
    if not any(subject.planned for subject in upload.subjects):
        by_path = {subject.step.path: [subject] for subject in upload.subjects}
        for step_path, location, message in changed_values(upload.document, upload.locate):
            report(location, message, *by_path.get(step_path, ()))


def check_project(scope: ProjectScope, report: Reporter) -> None:
    """A template is not YAML yet, so a number in it counts only if a pipeline has that value."""
    files = scope.project.files
    rendered = cache(partial(_rendered_values, scope))
    for source in map(files.source, files.names("templates")):
        for found in _UNQUOTED_NUMBER.finditer(source.text):
            key, value = found[1] or "", typed(found[2])
            message = changed_number(found[2], value, ("plugins", key))
            if message and (key, repr(value)) in rendered():
                report(Line(source, *source.position(found.start(2))), message)


def _rendered_values(scope: ProjectScope) -> set[tuple[str, str]]:
    """Each value with its key, which is empty for an item of a list."""
    values = (item for upload in scope.uploads.values() for item in scalars(upload.document, ()))
    return {(key if isinstance(key, str) else "", repr(value)) for (*_, key), value in values}


RULE = Rule(
    "changed-value",
    "warning",
    "An unquoted value that YAML changes, such as `3.10`",
    check,
    check_project,
)
