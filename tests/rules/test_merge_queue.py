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
    project.write(
        "platforms/pipegen.yml",
        json.dumps({"version": 1, "levels": levels, "rules": {"merge-queue": "warning"}}),
    )
    project.jobs("jobs: {a: {commands: [a], timeout_in_minutes: 5}}")
    project.run("lock").ok()
    findings = project.run("check").ok().findings
    assert ["[merge-queue]" in finding for finding in findings] == [True] * warns


def test_without_a_sign_of_a_queue_the_warning_does_not_fail_strict(project):
    project.write("platforms/pipegen.yml", f"version: 1\nlevels:\n  ready:\n    when: {LABEL}\n")
    project.jobs("jobs: {a: {commands: [a], timeout_in_minutes: 5}}")
    project.run("lock").ok()
    project.commit()
    warning = "pipegen.yml:4: warning: pull requests get a level, but a merge queue"
    assert warning in project.run("check", "--strict").ok().stderr
    project.git("update-ref", "refs/remotes/origin/gh-readonly-queue/main/pr-1-abc", "HEAD")
    result = project.run("check", "--strict")
    assert (result.status, result.stderr.count("pull requests get a level")) == (1, 1)
    project.append("platforms/pipegen.yml", 'rules: {merge-queue: "off"}\n')
    assert "merge queue" not in project.run("check", "--strict").ok().stderr
