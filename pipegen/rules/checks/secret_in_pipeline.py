"""A secret that would be part of the uploaded pipeline, which everyone on the build can read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pipegen.buildkite.interpolation import has_variables, variables
from pipegen.data import KeyPath, strings_with
from pipegen.rules.model import Report, Rule, Subject, Upload
from pipegen.secrets import SECRET_NAME, written_secrets
from pipegen.yaml.location import Location

_TOP_LEVEL = ("env", "agents", "image", "notify")


def check(upload: Upload, report: Report) -> None:
    top = {name: upload.document.get(name) for name in _TOP_LEVEL}
    for path, fragment, message in _leaks(top):
        report(upload.locate(path), message, containing=fragment)
    for subject in upload.subjects:
        fields = {k: v for k, v in subject.step.fields.items() if k not in ("steps", "secrets")}
        for path, fragment, message in _leaks(fields):
            report(_place(subject, path, fragment), message, subject, containing=fragment)


def _leaks(fields: Mapping[str, Any]) -> Iterator[tuple[KeyPath, str, str]]:
    """The path, the text to point at, and the message."""
    for path, what, value in written_secrets(fields):
        message = f"{what} is written into the pipeline; take it from `secrets` or an agent hook"
        yield path, value, message
    for path, text in strings_with("$", fields):
        names = (variable.name for variable in variables(text)) if has_variables(text) else ()
        for name in dict.fromkeys(filter(SECRET_NAME.fullmatch, names)):
            advice = f"write $${name}" if path[0] in ("command", "commands") else "use `secrets`"
            message = f"upload writes the value of ${name} into the pipeline; {advice}"
            yield path, name, message


def _place(subject: Subject, path: KeyPath, fragment: str) -> Location:
    """Where the author wrote the text. A harness or a wrapper may have moved it since."""
    location = subject.at(*path)
    is_written_there = location.path[-1:] == path[-1:] and location.exists()
    is_moved = path[0] == "commands" or (path[0] == "env" and not is_written_there)
    return subject.at_command(fragment) if subject.planned and is_moved else location


RULE = Rule("secret-in-pipeline", "warning", "A secret in the uploaded pipeline", check)
