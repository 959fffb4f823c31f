"""A build proves only the commit, the commands and the queues that it ran."""

import json

import pytest

from tests.support.fake_api import build, job
from tests.support.workspace import Workspace

A = "amd-ready-a"


@pytest.mark.parametrize(
    ("spell", "status"),
    [(str, 0), (str.upper, 0), (lambda c: c[:7], 0), (lambda c: c[:2], 1), (lambda c: "HEAD", 1)],
)
def test_the_build_must_name_the_checkout_s_commit(project, qualify, spell, status):
    assert qualify(build(job(A), commit=spell(project.commit()))).status == status


def test_another_commit_can_be_accepted_and_is_still_named(project, qualify):
    earlier = build(job(A), commit=project.commit())
    said = f"but the checkout is at {project.commit()[:12]}"
    refused = qualify(earlier, form="text", options=["--accept=queue"])
    assert (refused.status, said in refused.stdout) == (1, True)
    accepted = qualify(earlier, form="markdown", options=["--accept=commit"]).ok()
    assert said in accepted.stdout


@pytest.mark.parametrize("edit", ["jobs: {a: {commands: [pytest]}}", "jobs: {a: ["])
def test_uncommitted_edits_do_not_count(project, qualify, edit):
    project.jobs("jobs: {a: {commands: [pytest]}, b: {commands: [pytest]}}")
    failed = build(job(A), job("amd-ready-b", state="failed"), commit=project.commit())
    project.jobs(edit)
    result = qualify(failed)
    assert (result.status, result.json["builds"][0]["levels"][0]["expected"]) == (1, 2)
    assert "uncommitted edits do not count" in result.stderr


def test_a_catalogue_in_a_submodule_is_the_one_that_the_commit_names(project, qualify, tmp_path):
    project.jobs("jobs: {a: {commands: [pytest]}, b: {commands: [pytest]}}")
    project.commit()
    outer = Workspace(tmp_path / "outer")
    outer.commit()
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", project.path, ".buildkite")
    outer.write("b.json", json.dumps(build(job(A), commit=outer.commit())))
    inner = Workspace(outer.path / ".buildkite")
    inner.jobs("jobs: {a: {commands: [pytest]}}")
    inner.commit()
    assert "missing from the build" in outer.run("qualify", "amd", "--level=ready", "b.json").stdout


def test_a_commit_that_cannot_be_read_is_never_passed_over_in_silence(project, qualify):
    assert "commits were not checked" in qualify(build(job(A))).ok().stderr
    project.write(".git", "gitdir: nowhere")
    assert "cannot read the checkout's commit" in qualify(build(job(A))).stderr
    qualify(build(job(A)), options=["--accept=commit"]).ok()


@pytest.mark.parametrize(
    ("fields", "ran", "is_same"),
    [
        ({"commands": ["a $X", "b \\$Y"]}, "a $X\r\nb \\$Y\n", True),
        ({"commands": ["a $X"]}, "a 1", False),
        ({"commands": ["a", "b"]}, "a", False),
        ({"commands": ["a"]}, "a || true", False),
        ({"commands": ["a"]}, "", False),
        ({"commands": ["a ${X:0:7} b $Y"], "interpolate": True}, "a 9fceb02 b", True),
        ({"commands": ["a $X b"], "interpolate": True}, "a 1 c", False),
        ({"commands": ["ab${X}bc"], "interpolate": True}, "abc", False),
        ({"commands": ["a {{matrix}}"], "matrix": ["p"]}, "a p", True),
        ({"commands": ["a {{matrix}}"], "matrix": ["p"]}, "a {{matrix}}", True),
        ({"commands": ["a {{matrix}}"], "matrix": ["p"]}, "a q", False),
        ({"commands": ["a"], "after": ["b"]}, "a", False),
    ],
)
def test_the_build_must_have_run_the_rendered_commands(project, qualify, fields, ran, is_same):
    project.jobs(json.dumps({"jobs": {"a": fields}}))
    record = build(job(A, command=ran))
    assert qualify(record).status == (0 if is_same else 1)
    [outcome] = (
        qualify(record, options=["--accept=commands"]).ok().json["builds"][0]["levels"][0]["jobs"]
    )
    assert outcome["accepted"] == ([] if is_same else ["the build ran other commands"])


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        (["queue=mi300-1", "card=big", "added=1"], None),
        (["queue=mi300-1"], None),
        (["queue=cpu"], "queue=cpu, not mi300-1"),
        (["*"], "queue=default, not mi300-1"),
        (["queue=mi300-1", "card=small"], "card=small, not big"),
    ],
)
def test_the_build_must_have_used_the_rendered_queue(project, qualify, rules, said):
    project.jobs("jobs: {a: {commands: [x], agents: {card: big}}}")
    record = build(job(A, agent_query_rules=rules))
    result = qualify(record, form="text", options=["--accept=commands"])
    assert result.status == (1 if said else 0)
    assert (said or "Qualified") in result.stdout
    qualify(record, options=["--accept=queue"]).ok()
