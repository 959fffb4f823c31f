"""The `buildkite-agent` commands that an upload needs."""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pipegen.findings import refusal

PROGRAM = "buildkite-agent"

# The agent takes each of these for the flag of that name.
DRY_RUN = "BUILDKITE_PIPELINE_UPLOAD_DRY_RUN"
NO_INTERPOLATION = "BUILDKITE_PIPELINE_NO_INTERPOLATION"
REPLACE = "BUILDKITE_PIPELINE_REPLACE"

_KILLED_BY_SIGNAL = 128


def is_on(environment: Mapping[str, str], switch: str) -> bool:
    return environment.get(switch, "").lower() in ("1", "t", "true")


class AgentError(Exception):
    """The agent failed, and its output has been passed on."""

    def __init__(self, command: str, status: int) -> None:
        super().__init__(f"{PROGRAM} {command} exited with status {status}")
        self.status = status


class _Reply(NamedTuple):
    status: int
    stdout: str
    stderr: str


class Agent:
    def __init__(self, environment: Mapping[str, str], relay: Callable[[str], object]) -> None:
        """`relay` gets what the agent prints."""
        self._replaces = is_on(environment, REPLACE)
        self._environment = {
            name: value
            for name, value in environment.items()
            if name not in (DRY_RUN, NO_INTERPOLATION, REPLACE)
        }
        self._relay = relay

    def upload(self, pipeline: str, *, may_replace: bool) -> None:
        """Always with interpolation: without it, a shell would read each `$$` as its PID."""
        options = ["--replace"] if self._replaces and may_replace else []
        reply = self._require("pipeline upload", *options, stdin=pipeline)
        self._relay(reply.stdout + reply.stderr)

    def annotate(self, body: str, context: str) -> None:
        self._require("annotate", "--context", context, "--style", "info", stdin=body)

    def meta_data(self, key: str) -> str:
        """Empty if the key is not set."""
        return self._require("meta-data get", key, "--default", "").stdout.strip()

    def set_meta_data(self, key: str, value: str) -> None:
        self._require("meta-data set", key, value)

    def has_step(self, key: str) -> bool:
        """False too when the agent cannot tell."""
        reply = self._run("step get", "key", f"--step={key}")
        return reply.status == 0 and reply.stdout.strip() == key

    def _require(self, command: str, *arguments: str, stdin: str = "") -> _Reply:
        reply = self._run(command, *arguments, stdin=stdin)
        if reply.status:
            self._relay(reply.stdout + reply.stderr)
            raise AgentError(command, reply.status)
        return reply

    def _run(self, command: str, *arguments: str, stdin: str = "") -> _Reply:
        try:
            done = subprocess.run(
                [PROGRAM, *command.split(), *arguments],
                input=stdin.encode(errors="backslashreplace"),
                capture_output=True,
                env=self._environment,
            )
        except OSError as error:
            advice = "--dry-run shows the uploads without it"
            raise refusal("no-agent", f"cannot run {PROGRAM}: {error.strerror}; {advice}") from None
        status = done.returncode if done.returncode >= 0 else _KILLED_BY_SIGNAL - done.returncode
        return _Reply(status, *(out.decode(errors="replace") for out in (done.stdout, done.stderr)))
