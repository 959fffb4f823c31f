"""Handing a pipeline to the agent, so that each step reaches the build once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pipegen.buildkite.agent import Agent, AgentError
from pipegen.buildkite.emit import to_json, to_yaml
from pipegen.buildkite.interpolation import InterpolationError, interpolate
from pipegen.buildkite.steps import copies, walk
from pipegen.buildkite.validate import JobLimits
from pipegen.data import KeyPath, strings_with
from pipegen.findings import counted, raise_errors, some_of
from pipegen.plan import model as plan
from pipegen.render.pipeline import RenderedPipeline
from pipegen.upload.batches import split
from pipegen.upload.explicit import Fields, with_keys
from pipegen.upload.ledger import Ledger, digest
from pipegen.yaml.scalars import as_text

_SENDING, _SENT, _MIXED = "sending", "sent", "mixed"
_MOST_KEYS_SHOWN = 8


class Uploader:
    """The ledger has three kinds of entry.

    `batch`: whether a document is on its way, or has arrived.
    `setup`: what a setup step does, and which pipeline brought it. Others may share it.
    `attempt`: which batches an upload step set out to send, or that it has sent a mix.
    """

    def __init__(
        self,
        pipeline: RenderedPipeline,
        limits: JobLimits,
        agent: Agent,
        environment: Mapping[str, str],
        say: Callable[[str], None],
    ) -> None:
        self._pipeline = pipeline
        self._limits = limits
        self._agent = agent
        self._environment = environment
        self._say = say
        self._ledger = Ledger(agent, environment.get("BUILDKITE_BUILD_ID", ""), say)
        self._variables = _upload_variables(pipeline, environment)
        self._setup = _setup_digests(pipeline)
        self._step = f"{environment.get('BUILDKITE_STEP_ID')} {pipeline.name}"

    def upload(self) -> None:
        if not self._pipeline.document["steps"]:
            self._agent.upload(to_yaml(self._pipeline.document), may_replace=True)
            return
        present = self._shared_setup()
        batches = split(self._pipeline, self._limits, present)
        if self._differs_from_earlier_attempt(batches):
            self._say("an earlier attempt sent other jobs; asking Buildkite which ones it has")
            present = self._in_build(_keys(with_keys(self._pipeline.document, self._pipeline.name)))
            batches = split(self._pipeline, self._limits, present)
        self._send_all(batches, present)

    def _shared_setup(self) -> set[str]:
        entries = {key: self._ledger.read("setup", key).partition(" ") for key in self._setup}
        return {
            key
            for key, (content, _, owner) in entries.items()
            if content == self._setup[key] and owner != self._pipeline.render_hash
        }

    def _may_be_same_setup(self, key: str) -> bool:
        """The winner of a race may not have made its entry yet."""
        return self._ledger.read("setup", key).partition(" ")[0] in ("", self._setup[key])

    def _differs_from_earlier_attempt(self, batches: list[Fields]) -> bool:
        """As when a retry can fetch a base that the first attempt could not."""
        is_retry = self._environment.get("BUILDKITE_RETRY_COUNT", "") not in ("", "0")
        earlier = self._ledger.read("attempt", self._step) if is_retry else ""
        current = digest("".join(map(to_json, batches)))
        differs = earlier not in ("", current)
        self._ledger.write("attempt", self._step, _MIXED if differs else current)
        return differs

    def _send_all(self, batches: list[Fields], present: set[str]) -> None:
        if present:
            keys = some_of(sorted(present), _MOST_KEYS_SHOWN)
            self._say(f"already in the build, so not sent again: {keys}")
        arrived = set(present)
        for number, batch in enumerate(batches, 1):
            try:
                title = describe(self._pipeline, batch, number, len(batches))
                self._send(batch, title, is_first=not arrived)
            except AgentError:
                # Two upload steps that start together both bring the setup, and one of them loses.
                raced = self._in_build(self._setup_in(batch))
                if not raced or not all(map(self._may_be_same_setup, raced)):
                    raise
                self._ledger.write("attempt", self._step, _MIXED)
                arrived |= raced
                self._send_all(split(self._pipeline, self._limits, arrived), arrived)
                return
            arrived.update(_keys(batch))

    def _send(self, batch: Fields, title: str, *, is_first: bool) -> None:
        # An upload arrives whole or not at all, so one key tells what became of it.
        text, witness = to_yaml(batch), _keys(batch)[:1]
        state = self._ledger.read("batch", text)
        if state == _SENT or (state == _SENDING and self._in_build(witness)):
            self._say(f"{title}, already in the build")
            return
        self._say(title)
        if not self._in_build(witness):  # or another upload's step would pass for proof
            self._ledger.write("batch", text, _SENDING)
        self._agent.upload(text, may_replace=is_first)
        self._ledger.write("batch", text, _SENT)
        for key in self._setup_in(batch):
            self._ledger.write("setup", key, f"{self._setup[key]} {self._pipeline.render_hash}")

    def _setup_in(self, batch: Fields) -> list[str]:
        return [key for key in _keys(batch) if key in self._setup]

    def _in_build(self, keys: Iterable[str]) -> set[str]:
        return {key for key in keys if self._agent.has_step(interpolate(key, self._variables.get))}


def describe(pipeline: RenderedPipeline, batch: Mapping[str, Any], number: int, total: int) -> str:
    """The parts of a split pipeline add up to its job count, which the log has given already."""
    if total == 1:
        return "upload 1 of 1"
    setup = {job.step.key for job in pipeline.jobs if job.planned and job.planned.is_setup}
    jobs = (step for step in walk(batch) if step.kind == "command" and step.key not in setup)
    return f"upload {number} of {total}: {counted(sum(copies(job.fields) for job in jobs), 'job')}"


def _setup_digests(pipeline: RenderedPipeline) -> dict[str, str]:
    """By key. Edges and a group's members vary with the selection, so they do not count."""
    entries = plan.walk(pipeline.plan.entries if pipeline.plan else ())
    keys = {entry.key for entry in entries if entry.level is None}
    return {
        step.key: digest(to_json({**step.fields, "depends_on": None, "steps": None}))
        for step in walk(pipeline.document)
        if step.key in keys
    }


def _keys(document: Mapping[str, Any]) -> list[str]:
    return [step.key for step in walk(document) if step.key is not None]


def _upload_variables(pipeline: RenderedPipeline, environment: Mapping[str, str]) -> dict[str, str]:
    """What the agent will expand `$X` with. A missing `${X?}` fails here, before any upload."""
    variables = dict(environment)
    findings = []

    def expanded(path: KeyPath, text: str) -> str:
        try:
            return interpolate(text, variables.get)
        except InterpolationError as error:
            message = f"the upload would fail on {error}"
            findings.append(pipeline.locate(path).finding("bad-interpolation", message))
            return text

    for name, value in (pipeline.document.get("env") or {}).items():
        variables[name] = expanded(("env", name), as_text(value))
    for path, text in strings_with("${", pipeline.document["steps"], ("steps",)):
        expanded(path, text)
    raise_errors(findings)
    return variables
