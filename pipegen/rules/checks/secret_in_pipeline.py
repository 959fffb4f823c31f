"""A secret that would be part of the uploaded pipeline, which everyone on the build can read."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pipegen.buildkite.build_env import BuildEnv
from pipegen.buildkite.interpolation import has_variables, interpolate_or_keep, variables
from pipegen.data import KeyPath, cached_by_value, strings_with
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.text.secrets import SECRET_ENDINGS, SECRET_NAME, SHORTEST_SECRET, written_secrets
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

_TOP_LEVEL = ("env", "agents", "image", "notify")
_SWITCH_WORDS = ("please", "enabled", "disabled", "enable", "disable", "required", "optional")
_REFERENCE = re.compile(r"^(?:op://|arn:|vault:|ssm:|ENC\[)|U2FsdGVkX1")  # the last is OpenSSL's
_FETCHES_SECRETS = re.compile(r"secret|vault|ssm|aws-sm|1password")
_ASKS_FOR_IT = re.compile(
    r"(?:^|_)(?:GET|FETCH|LOAD|USE|NEEDS?|REQUIRES?|ENABLE|DISABLE|SKIP|WITH|HAS)_"
)


Leak = tuple[KeyPath, str, str]
"""The path, the text to point at, and the message."""


def check(upload: Upload, report: Reporter) -> None:
    top = {name: upload.document.get(name) for name in _TOP_LEVEL}
    for path, fragment, message in _leaks(top, upload.build_env, is_top=True):
        report(upload.locate(path), message, containing=fragment)
    for subject in upload.subjects:
        fields = {k: v for k, v in subject.step.fields.items() if k not in ("steps", "secrets")}
        for path, fragment, message in _leaks(fields, upload.build_env):
            report(_place(subject, path, fragment), message, subject, containing=fragment)


def _leaks(fields: Mapping[str, Any], build_env: BuildEnv, *, is_top: bool = False) -> list[Leak]:
    leaks = [leak for name, value in fields.items() for leak in _leaks_in(name, value)]
    reported = {path for path, _, _ in leaks}
    for path, value in _variables(fields):
        if path not in reported and _agent_refuses(build_env.expand_if_known(value), is_top):
            message = (
                f"agent v4 refuses to upload this value of {path[-1]}, secret or not;"
                " rename the variable, or set it in `secrets`, a command or an agent hook"
            )
            leaks.append((path, "", message))
    return leaks


def _variables(fields: Mapping[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    """The variables with a secret's name. The agent looks in `env` and in a trigger's `env`."""
    build = fields.get("build")
    triggered = build.get("env") if isinstance(build, dict) else None
    for path, env in ((("env",), fields.get("env")), (("build", "env"), triggered)):
        for name, value in env.items() if isinstance(env, dict) else ():
            if name.endswith(SECRET_ENDINGS) and "/" not in name:
                yield (*path, name), as_text(value)


def _agent_refuses(value: str | None, is_top: bool) -> bool:
    """The agent's rule for a value after upload. None means that only the upload knows it."""
    if value is None:
        return True
    if len(value.encode(errors="replace")) < SHORTEST_SECRET:
        return False
    # A top-level value joins the agent's own variables, and then even a bare `$NAME` counts.
    return is_top or interpolate_or_keep(value, lambda _: None) != ""


@cached_by_value
def _leaks_in(field: str, value: Any) -> list[Leak]:
    return [*_written({field: value}), *_expanded({field: value})]


def _written(fields: Mapping[str, Any]) -> Iterator[Leak]:
    for path, what, value in written_secrets(fields):
        if _is_a_switch(str(path[-1]), value) or _is_a_reference(path, value):
            continue
        message = f"{what} is written into the pipeline; take it from `secrets` or an agent hook"
        yield path, value, message


def _expanded(fields: Mapping[str, Any]) -> Iterator[Leak]:
    for path, text in strings_with("$", fields):
        names = (variable.name for variable in variables(text)) if has_variables(text) else ()
        for name in dict.fromkeys(filter(SECRET_NAME.fullmatch, names)):
            advice = f"write $${name}" if path[0] in ("command", "commands") else "use `secrets`"
            message = f"upload writes the value of ${name} into the pipeline; {advice}"
            yield path, name, message


def _is_a_switch(name: str, value: str) -> bool:
    """`GET_NPM_TOKEN: please` tells a hook to fetch the secret, and is no secret itself."""
    is_word = re.fullmatch("[a-z]{1,12}", value) is not None
    return value.lower() in _SWITCH_WORDS or (is_word and _ASKS_FOR_IT.search(name) is not None)


def _is_a_reference(path: KeyPath, value: str) -> bool:
    """The value is encrypted, or names the secret, as the `env` of a secrets plugin does."""
    plugin = [key for key in path[1:3] if path[0] == "plugins" and isinstance(key, str)]
    return bool(_REFERENCE.search(value) or (plugin and _FETCHES_SECRETS.search(plugin[0])))


def _place(subject: StepContext, path: KeyPath, fragment: str) -> Location:
    """Where the author wrote the text. A harness or a wrapper may have moved it since."""
    location = subject.at(*path)
    is_written_there = location.path[-1:] == path[-1:] and location.exists()
    is_moved = path[0] == "commands" or (path[0] == "env" and fragment and not is_written_there)
    return subject.at_command(fragment) if subject.planned and is_moved else location


RULE = Rule("secret-in-pipeline", "warning", "A secret in the uploaded pipeline", check)
