"""What has been uploaded to this build, kept in its meta-data so that it outlives a job."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

from pipegen.buildkite.agent import Agent, AgentError


class Ledger:
    """Lets a retry skip what has been sent.

    If meta-data cannot be read or written, the upload goes on: Buildkite refuses a repeated key
    anyway. Each key includes the build's id, since a new build may copy another's meta-data.
    """

    def __init__(self, agent: Agent, build_id: str, say: Callable[[str], None]) -> None:
        self._agent = agent
        self._build_id = build_id
        self._say = say
        self._is_broken = False

    def read(self, kind: str, subject: str) -> str:
        return self._try(lambda: self._agent.meta_data(self._key(kind, subject))) or ""

    def write(self, kind: str, subject: str, value: str) -> None:
        self._try(lambda: self._agent.set_meta_data(self._key(kind, subject), value))

    def count(self, kind: str, subject: str) -> int:
        """Add one to a counter, and return it."""
        before = self.read(kind, subject)
        number = int(before) + 1 if before.isdecimal() else 1
        self.write(kind, subject, str(number))
        return number

    def _key(self, kind: str, subject: str) -> str:
        return f"pipegen-{kind}-{digest(self._build_id + subject)}"

    def _try(self, call: Callable[[], str | None]) -> str | None:
        if self._is_broken:
            return None
        try:
            return call()
        except AgentError as error:
            self._say(f"{error}; a retry of this step may not know what has been uploaded")
            self._is_broken = True
            return None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
