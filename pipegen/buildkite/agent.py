"""The `buildkite-agent` commands that pipegen runs."""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Mapping

from pipegen.findings import PipegenError, refusal

PROGRAM = "buildkite-agent"

# Each of these variables has the same effect as the agent's flag of that name.
DRY_RUN = "BUILDKITE_PIPELINE_UPLOAD_DRY_RUN"
NO_INTERPOLATION = "BUILDKITE_PIPELINE_NO_INTERPOLATION"
REPLACE = "BUILDKITE_PIPELINE_REPLACE"

_KILLED_BY_SIGNAL = 128


def is_on(environment: Mapping[str, str], switch: str) -> bool:
    return environment.get(switch, "").lower() in ("1", "t", "true")


class AgentError(Exception):
    """The agent failed. Its output is already in the log."""

    def __init__(self, command: str, status: int) -> None:
        super().__init__(f"{PROGRAM} {command} exited with status {status}")
        self.status = status


class Agent:
    def __init__(
        self, environment: Mapping[str, str], relay: Callable[[str], object], folder: str = "."
    ) -> None:
        """`relay` gets what the agent prints. It runs in `folder`, where its paths start."""
        self._folder = folder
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

    def annotate(self, body: str, context: str, style: str) -> None:
        self._require("annotate", "--context", context, "--style", style, stdin=body)

    def meta_data(self, key: str) -> str:
        """Empty if the key is not set."""
        return self._require("meta-data get", key, "--default", "").stdout.strip()

    def webhook(self) -> str | None:
        """The body of the webhook that started the build, if there is one and an agent to ask."""
        try:
            reply = self._run("meta-data get", "buildkite:webhook")
        except PipegenError:
            return None
        return None if reply.returncode else reply.stdout

    def set_meta_data(self, key: str, value: str) -> None:
        self._require("meta-data set", key, value)

    def has_step(self, key: str) -> bool:
        """Also false if the agent fails."""
        reply = self._run("step get", "key", f"--step={key}")
        return reply.returncode == 0 and reply.stdout.strip() == key

    def _require(
        self, command: str, *arguments: str, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        reply = self._run(command, *arguments, stdin=stdin)
        if status := reply.returncode:
            self._relay(reply.stdout + reply.stderr)
            raise AgentError(command, status if status > 0 else _KILLED_BY_SIGNAL - status)
        return reply

    def _run(
        self, command: str, *arguments: str, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [PROGRAM, *command.split(), *arguments],
                input=stdin,
                encoding="utf-8",
                errors="backslashreplace",
                capture_output=True,
                cwd=self._folder,
                env=self._environment,
            )
        except OSError as error:
            advice = "--dry-run shows the uploads without it"
            raise refusal("no-agent", f"cannot run {PROGRAM}: {error.strerror}; {advice}") from None
