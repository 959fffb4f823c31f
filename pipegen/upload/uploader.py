"""Hand a pipeline to the agent, so that each step reaches the build once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from pipegen.buildkite.agent import Agent, AgentError
from pipegen.buildkite.emit import to_json, to_yaml
from pipegen.buildkite.interpolation import InterpolationError, interpolate, interpolate_or_keep
from pipegen.buildkite.steps import copies, walk
from pipegen.buildkite.validate import JobLimits
from pipegen.data import KeyPath, strings_with, without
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
    """Uploads one pipeline. It keeps four kinds of entry in the ledger.

    `count`: how often this job has uploaded a pipeline of this name.
    `attempt`: which batches the upload meant to send, or that its attempts sent different ones.
    `batch`: whether a document is on its way, or has arrived.
    `setup`: what a setup step does, and which pipeline brought it. Others may share it.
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
        self._setup = {key: self._digest(fields) for key, fields in _setup_steps(pipeline)}

    def upload(self) -> str:
        """Returns an id of this upload, which is the same in a retry of the job."""
        if self._pipeline.document["steps"]:
            self._upload_steps()
        else:
            self._agent.upload(to_yaml(self._pipeline.document), may_replace=True)
        return self._id

    @cached_property
    def _id(self) -> str:
        """A job may upload several times. Its second upload is no retry of its first."""

        def named(*variables: str) -> str:
            values = (self._environment.get(f"BUILDKITE_{name}", "") for name in variables)
            return "\n".join((self._pipeline.name, *values))

        number = self._ledger.count("count", named("JOB_ID", "RETRY_COUNT"))
        # The shards and matrix cells of a step share its id.
        return digest(f"{number} {named('STEP_ID', 'PARALLEL_JOB', 'LABEL')}")

    @cached_property
    def _owner(self) -> str:
        return self._digest(self._pipeline.document)

    def _digest(self, data: Any) -> str:
        """A hash of `data` and of the values that the agent will put in for its variables."""
        expanded = [self._expand(text) for _, text in strings_with("$", data)]
        return digest(to_json({"written": data, "expanded": expanded}))

    def _expand(self, text: str) -> str:
        return interpolate_or_keep(text, self._variables.get)

    def _upload_steps(self) -> None:
        present = self._shared_setup()
        batches = split(self._pipeline, self._limits, present)
        if self._differs_from_earlier_attempt(batches):
            self._say("an earlier attempt sent other jobs; asking Buildkite which ones it has")
            present = self._in_build(_keys(with_keys(self._pipeline.document, self._pipeline.name)))
            batches = split(self._pipeline, self._limits, present)
        self._send_all(batches, present)

    def _shared_setup(self) -> set[str]:
        """The setup steps that another pipeline has brought."""
        entries = {key: self._setup_entry(key) for key in self._setup}
        return {
            key
            for key, (content, owner) in entries.items()
            if content == self._setup[key] and owner != self._owner
        }

    def _setup_entry(self, key: str) -> tuple[str, str]:
        content, _, owner = self._ledger.read("setup", self._expand(key)).partition(" ")
        return content, owner

    def _may_be_same_setup(self, key: str) -> bool:
        """An empty entry counts, since the other upload may not have written it yet."""
        return self._setup_entry(key)[0] in ("", self._setup[key])

    def _differs_from_earlier_attempt(self, batches: list[Fields]) -> bool:
        """A retry may select other jobs, as when it can fetch a base and the first could not."""
        is_retry = self._environment.get("BUILDKITE_RETRY_COUNT", "") not in ("", "0")
        earlier = self._ledger.read("attempt", self._id) if is_retry else ""
        current = self._digest(batches)
        differs = earlier not in ("", current)
        self._ledger.write("attempt", self._id, _MIXED if differs else current)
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
                self._ledger.write("attempt", self._id, _MIXED)
                arrived |= raced
                self._send_all(split(self._pipeline, self._limits, arrived), arrived)
                return
            arrived.update(_keys(batch))

    def _send(self, batch: Fields, title: str, *, is_first: bool) -> None:
        # An upload arrives whole or not at all, so one key tells what became of it.
        content, first_key = self._digest(batch), _keys(batch)[:1]
        state = self._ledger.read("batch", content)
        if state == _SENT or (state == _SENDING and self._in_build(first_key)):
            self._say(f"{title}, already in the build")
            return
        self._say(title)
        # If another upload has taken the key, a retry must not conclude that this one arrived.
        if not self._in_build(first_key):
            self._ledger.write("batch", content, _SENDING)
        self._agent.upload(to_yaml(batch), may_replace=is_first)
        self._ledger.write("batch", content, _SENT)
        for key in self._setup_in(batch):
            self._ledger.write("setup", self._expand(key), f"{self._setup[key]} {self._owner}")

    def _setup_in(self, batch: Fields) -> list[str]:
        return [key for key in _keys(batch) if key in self._setup]

    def _in_build(self, keys: Iterable[str]) -> set[str]:
        return {key for key in keys if self._agent.has_step(self._expand(key))}


def describe(pipeline: RenderedPipeline, batch: Mapping[str, Any], number: int, total: int) -> str:
    """A line for the log. It counts jobs as the lock does, without setup steps."""
    if total == 1:
        return "upload 1 of 1"
    setup = {job.step.key for job in pipeline.jobs if job.planned and job.planned.is_setup}
    jobs = (step for step in walk(batch) if step.kind == "command" and step.key not in setup)
    return f"upload {number} of {total}: {counted(sum(copies(job.fields) for job in jobs), 'job')}"


def _setup_steps(pipeline: RenderedPipeline) -> Iterator[tuple[str, Fields]]:
    """Each key and its fields, without edges and members, which vary with the selection."""
    entries = plan.walk(pipeline.plan.entries if pipeline.plan else ())
    keys = {entry.key for entry in entries if entry.level is None}
    for step in walk(pipeline.document):
        if step.key in keys:
            yield step.key, without(step.fields, "depends_on", "steps")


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
