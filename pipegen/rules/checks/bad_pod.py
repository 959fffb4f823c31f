"""The upload accepts any pod. Its mistakes show only when the job starts, or never."""

from __future__ import annotations

from typing import Any

from pipegen.buildkite.kubernetes.pod import Pod
from pipegen.data import KeyPath, cached_by_value
from pipegen.findings import Problem
from pipegen.rules.facts.plugin_places import plugin_place, uses_of
from pipegen.rules.model import Reporter, Rule, Upload


def check(upload: Upload, report: Reporter) -> None:
    for job, reference, config in uses_of(upload, "kubernetes"):
        agents = str([upload.document.get("agents"), job.step.fields.get("agents")])
        for problem in _problems(config, "resource_class" in agents):
            place = plugin_place(job, reference, problem.path)
            report(place, problem.message, job, on_key=problem.rule == "unknown-field")
        if path := _gpus_without_shm(config):
            message = (
                "a container with several GPUs has only 64 MB of /dev/shm, too little for their"
                " workers; mount an emptyDir with `medium: Memory` there"
            )
            report(plugin_place(job, reference, path), message, job, cause="no shm")


@cached_by_value
def _gpus_without_shm(config: Any) -> KeyPath | None:
    return Pod(config).gpus_without_shm()


@cached_by_value
def _problems(config: Any, has_resource_class: bool) -> list[Problem]:
    return Pod(config, has_resource_class).problems()


RULE = Rule(
    "bad-pod", "warning", "A pod field that Kubernetes refuses, or the stack ignores", check
)
