"""The launcher, and the steps that call it. A build has no pipegen before them."""

from __future__ import annotations

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipegen.buildkite.emit import inline_json, to_yaml
from pipegen.buildkite.interpolation import escape, preview
from pipegen.buildkite.keys import derive_key
from pipegen.buildkite.steps import walk
from pipegen.buildkite.tags import agent_tags
from pipegen.catalog.files import ROOT_CANDIDATES
from pipegen.findings import PipegenError, printable
from pipegen.text.source import decode, read_bytes
from pipegen.yaml.reader import read_documents

DEFAULT_QUEUE = "default"

_HEADER = """\
# {purpose} The queue's agents need Python 3.10 or later, and git.
# In the Buildkite pipeline's settings, run: {upload}
"""


@dataclass(frozen=True)
class EntrySteps:
    """Files are named by their paths below the project's root."""

    root: Path
    in_checkout: Path
    """The root as a job names it, from the top of the repository."""

    @property
    def launcher(self) -> str:
        return self._file("pipegen")

    @property
    def review(self) -> str:
        return self._file("review.yml")

    def entry(self, platform: str) -> str:
        return self._file(f"entry-{platform}.yml")

    def upload_command(self, file: str) -> str:
        return shlex.join(["buildkite-agent", "pipeline", "upload", self._from_top(file)])

    def review_text(self, queue: str) -> str:
        step = {"label": ":mag: Review", "key": "review", "if": "build.pull_request.id != null"}
        purpose = "Checks a pull request, and posts what it changes."
        return self._text(self.review, purpose, step, queue, ["review"])

    def entry_text(self, platform: str, queue: str) -> str:
        step = {"label": f":pipeline: Upload {platform}", "key": derive_key("upload", platform)}
        arguments = ["upload", platform, "--level", "auto", "--changed"]
        purpose = f"The first step of a build on {platform}."
        return self._text(self.entry(platform), purpose, step, queue, arguments)

    def queue_in_use(self) -> str | None:
        """The queue of the entry steps that the project already has."""
        for path in sorted(self.root.glob(self.entry("*"))):
            with suppress(PipegenError):
                documents = read_documents(decode(path.as_posix(), read_bytes(path)))
                steps = (s for each in documents if isinstance(each, dict) for s in walk(each))
                for step in steps:
                    if queue := agent_tags(step.fields).get("queue"):
                        return preview(queue)
        return None

    def _file(self, name: str) -> str:
        return name if self.in_checkout.name == ".buildkite" else f".buildkite/{name}"

    def _from_top(self, file: str) -> str:
        return (self.in_checkout / file).as_posix()

    def _text(
        self, file: str, purpose: str, step: dict[str, Any], queue: str, arguments: list[str]
    ) -> str:
        folder = self.in_checkout.as_posix()
        start = [] if folder in ROOT_CANDIDATES else ["-C", folder]
        step = step | {
            "agents": {"queue": escape(queue)},
            "timeout_in_minutes": 10,
            "retry": {"automatic": [{"exit_status": -1, "signal_reason": "none", "limit": 2}]},
            "command": escape(shlex.join([self._from_top(self.launcher), *start, *arguments])),
        }
        header = _HEADER.format(purpose=purpose, upload=printable(self.upload_command(file)))
        return header + to_yaml({"steps": [step]})


def launcher_text(url: str, ref: str, constraints: str) -> str:
    """`launcher.py`, with these values for its constants."""
    values = {"URL": url, "REF": ref, "CONSTRAINTS": constraints}
    source = Path(__file__).with_name("launcher.py").read_text(encoding="utf-8")
    return re.sub(
        rf'^({"|".join(values)}) = ".*?"',
        lambda match: f"{match[1]} = {inline_json(values[match[1]])}",
        source,
        flags=re.MULTILINE,
    )
