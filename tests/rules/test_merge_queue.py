import json

import pytest

LABEL = 'build.pull_request.labels includes "ready"'


@pytest.mark.parametrize(
    ("ready", "merge", "warns"),
    [
        (LABEL, 'build.branch == "main"', True),
        ('build.pull_request.base_branch == "trunk"', "false", True),
        ("build.pull_request.id != null", "false", True),
        (f"{LABEL} || build.merge_queue.base_branch != null", "false", False),
        (LABEL, 'build.merge_queue.base_branch == "trunk"', False),
        (LABEL, "build.branch =~ /^gh-readonly-queue/", False),
        ('build.branch != "main"', "false", False),
        ('build.env("NIGHTLY") == "1"', 'build.branch == "main"', False),
    ],
)
def test_a_merge_queue_needs_a_level_if_pull_requests_get_one(project, ready, merge, warns):
    levels = {"ready": {"when": ready}, "merge": {"when": merge}}
    project.write("platforms/pipegen.yml", json.dumps({"version": 1, "levels": levels}))
    project.jobs("jobs: {a: {commands: [a], timeout_in_minutes: 5}}")
    project.run("lock").ok()
    findings = project.run("check").ok().findings
    assert ["[merge-queue]" in finding for finding in findings] == [True] * warns
