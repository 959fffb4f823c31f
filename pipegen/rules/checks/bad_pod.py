"""The upload accepts any pod. Its mistakes show only when the job starts, or never."""

from __future__ import annotations

from pipegen.buildkite.kubernetes.pod import Pod
from pipegen.rules.model import Report, Rule, Upload
from pipegen.rules.plugin_places import plugin_place, uses_of


def check(upload: Upload, report: Report) -> None:
    for job, reference, config in uses_of(upload, "kubernetes"):
        agents = str([upload.document.get("agents"), job.step.fields.get("agents")])
        for problem in Pod(config, has_resource_class="resource_class" in agents).problems():
            place = plugin_place(job, reference, problem.path)
            report(place, problem.message, job, on_key=problem.rule == "unknown-field")


RULE = Rule(
    "bad-pod", "warning", "A pod field that Kubernetes refuses, or the stack ignores", check
)
