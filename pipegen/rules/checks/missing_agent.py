"""The docker plugin does not put `buildkite-agent` into the container unless it is asked to."""

from __future__ import annotations

import re
from typing import Any

from pipegen.buildkite.docker import docker_options, is_on
from pipegen.rules.facts.plugin_places import uses_of
from pipegen.rules.facts.scripts import position, traced, traced_after
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.yaml.scalars import as_text

_AGENT = "buildkite-agent"
# Earlier releases mount the agent by default, and a commit may be of any age.
_FROM_V5 = re.compile(r"[^#]*(?:#(?:main|master|v?(?:[5-9]|[1-9][0-9])(?:\..*)?))?")
_LOOK_UPS = ("command", "which", "type", "hash")
_MESSAGE = f"{_AGENT} is not in the container; set the docker plugin's mount-buildkite-agent: true"


def check(upload: Upload, report: Reporter) -> None:
    for job, reference, config in uses_of(upload, "docker"):
        if _may_have_agent(job, reference, docker_options(config)):
            continue
        spec = job.planned and job.planned.spec
        expect = spec.expect if spec and spec.shard and spec.parallelism else None
        if expect and (expect.junit or expect.artifacts):
            message = f'the shards of "{job.name}" cannot add up what `expect` counts: {_MESSAGE}'
            report(job.at("expect"), message, job)
        for field, trace in (("", traced(job, upload)), ("after", traced_after(job, upload))):
            if any(c.name in _LOOK_UPS and _AGENT in c.texts for c in trace.calls):
                break  # the script is written to work without it
            # A shared script may call the agent only for jobs that run on the host.
            calls = (c for c in trace.calls if c.name == _AGENT and (c.certain or not c.place.file))
            if call := next(calls, None):
                place, containing = position(call, job, upload, field)
                report(place, _MESSAGE, job, containing=containing)
                break


def _may_have_agent(job: StepContext, reference: str, options: dict[str, Any]) -> bool:
    mount = options.get("mount-buildkite-agent", not _FROM_V5.fullmatch(reference))
    by_hand = str([options.get(name) for name in ("volumes", "mounts")])
    return (
        is_on(mount)
        or "$" in as_text(mount)
        or _AGENT in by_hand
        or "buildkite" in as_text(options.get("image")).partition("$")[0]
        or "BUILDKITE_AGENT_BINARY_PATH" in {*job.env, *job.build_env.values}
    )


RULE = Rule(
    "missing-agent", "warning", "`buildkite-agent` in a container that does not mount it", check
)
