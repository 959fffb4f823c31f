"""The same work twice in one pipeline, most often a copy that was never edited."""

from __future__ import annotations

import json
import re
from typing import Any

from pipegen.buildkite.graph import Graph
from pipegen.buildkite.steps import ALIASES, Step
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.data import grouped, listed
from pipegen.dialects import NOT_THE_WORK
from pipegen.rules.facts.scripts import own_commands
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.programs import only_prints
from pipegen.yaml.scalars import as_text

_NOT_THE_WORK = JobFields.fields_with(Trait.NOT_THE_WORK) | NOT_THE_WORK | {"steps", "timeout"}
_KNOWS_ITS_NAME = re.compile(r"BUILDKITE_(?:LABEL|STEP_KEY|STEP_IDENTIFIER|GROUP_)")


def check(upload: Upload, report: Reporter) -> None:
    jobs = (job for job in upload.jobs if not job.is_skipped)
    same_commands = grouped(jobs, lambda job: _commands(job.step.get("commands"))).values()
    if not (suspects := [job for alike in same_commands if len(alike) > 1 for job in alike]):
        return
    graph = Graph.of_steps(subject.step for subject in upload.subjects)
    first: dict[tuple[frozenset[object], str, str], StepContext] = {}
    for job in suspects:
        # The same commands may well be needed again after a `wait`.
        links = (*graph.links(job.step.path), *graph.inherited(job.step.path))
        barriers = frozenset(link.target for link in links if link.cause == "barrier")
        group = _work(job.step.group) if job.step.group else "{}"
        other = first.setdefault((barriers, group, _work(job.step)), job)
        if other is not job and _does_real_work(job, upload):
            message = f'"{job.name}" does the same work as "{other.name}" at {other.at()}'
            report(job.at(), message, job, other)


def _work(step: Step) -> str:
    fields = {ALIASES.get(name, name): value for name, value in step.fields.items()}
    work = {name: value for name, value in fields.items() if name not in _NOT_THE_WORK and value}
    if "commands" in work:
        work["commands"] = _commands(work["commands"])
    if "depends_on" in work:
        work["depends_on"] = sorted(step.edges)
    return json.dumps(work, sort_keys=True)


def _commands(written: Any) -> tuple[str, ...]:
    """Without comments, empty lines and extra spaces."""
    lines = "\n".join(map(as_text, listed(written or None))).splitlines()
    return tuple(" ".join(line.split()) for line in lines if line.strip()[:1] not in ("", "#"))


def _does_real_work(job: StepContext, upload: Upload) -> bool:
    commands = own_commands(job, upload)
    is_placeholder = commands and all(map(only_prints, commands))
    return not is_placeholder and not _KNOWS_ITS_NAME.search(job.script.text)


RULE = Rule("duplicate-job", "warning", "The same work twice in one pipeline", check)
