"""A secret that would be part of the uploaded pipeline, which everyone on the build can read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pipegen.buildkite.interpolation import has_variables, variables
from pipegen.data import KeyPath, strings_with
from pipegen.location import Location
from pipegen.rules.model import Alarm, Rule, Subject, Upload
from pipegen.secrets import SECRET_NAME, written_secrets

_TOP_LEVEL = ("env", "agents", "image", "notify")


def check(upload: Upload) -> Iterator[Alarm]:
    top = {name: upload.document.get(name) for name in _TOP_LEVEL}
    yield from _alarms(top, upload.locate)
    for subject in upload.subjects:
        fields = {k: v for k, v in subject.step.fields.items() if k not in ("steps", "secrets")}
        yield from _alarms(fields, _locator(subject), subject)


def _alarms(
    fields: Mapping[str, Any], locate: Callable[[KeyPath], Location], *subjects: Subject
) -> Iterator[Alarm]:
    for path, what, _ in written_secrets(fields):
        message = f"{what} is written into the pipeline; take it from `secrets` or an agent hook"
        yield Alarm(locate(path), message, subjects)
    for path, text in strings_with("$", fields):
        names = (variable.name for variable in variables(text)) if has_variables(text) else ()
        for name in dict.fromkeys(filter(SECRET_NAME.fullmatch, names)):
            advice = f"write $${name}" if path[0] in ("command", "commands") else "use `secrets`"
            message = f"upload writes the value of ${name} into the pipeline; {advice}"
            yield Alarm(locate(path), message, subjects, name)


def _locator(subject: Subject) -> Callable[[KeyPath], Location]:
    """A harness or a wrapper moves the commands, but they are still written where they were."""

    def locate(path: KeyPath) -> Location:
        location = subject.at(*path)
        is_moved = path[0] in ("env", "commands") and not (
            location.path[-1:] == path[-1:] and location.exists()
        )
        return subject.at("commands") if is_moved else location

    return locate


RULE = Rule("secret-in-pipeline", "warning", check)
