"""`--failed-in`: a job is left out only if an earlier build proves that it passed."""

import json

import pytest

from pipegen.cli.builds import api_client
from tests.support.fake_api import TOKEN, FakeApi, Server, build, job, shards

A, B = "amd-ready-a", "amd-ready-b"
FAILED = {"state": "failed", "exit_status": 1}


@pytest.fixture
def rerun(project):
    """The names of the steps that run after a build with these records."""
    project.jobs("jobs: {a: {commands: [x]}, b: {commands: [x]}}")

    def run(*records, options=()):
        project.write("../7.json", json.dumps(build(*records)))
        steps = project.steps("amd", "ready", "--failed-in=../7.json", *options)
        return [key.removeprefix("amd-").removeprefix("ready-") for key in steps]

    return run


@pytest.mark.parametrize(
    "records",
    [
        [job(B, **FAILED)],
        [job(B, soft_failed=True, **FAILED)],
        [job(B, signal_reason="cancel")],
        *([job(B, start=None, state=state)] for state in ("waiting_failed", "skipped", "broken")),
        *([job(B, start=None, state=state)] for state in ("blocked", "scheduled", "canceled")),
        [job(B, start=None)],
        [job(B, retried=True)],
        [job(B, id="first", retried=True), job(B, retries_count=1, **FAILED)],
        [job(B, command="other")],
        [job(B, agent_query_rules=["queue=other"])],
        shards(B, 1, 1),
        [job("amd-merge-b"), job("cuda-ready-b")],
        [],
    ],
)
def test_what_did_not_pass_runs(rerun, records):
    assert rerun(job(A), *records) == ["b"]


def test_a_pass_at_the_second_attempt_is_a_pass(rerun):
    assert rerun(job(A), job(B, id="first", retried=True, **FAILED), job(B, retries_count=1)) == []


def test_every_shard_and_cell_must_have_passed(project, rerun):
    project.jobs("jobs: {a: {commands: [x], parallelism: 2}, b: {commands: [x], matrix: [p, q]}}")
    cells = [job(B, id=value, matrix=[value]) for value in "pq"]
    assert rerun(*shards(A, 1, 1), *cells) == []
    assert rerun(shards(A, 1, 1)[0], cells[0]) == ["a", "b"]


def test_a_job_brings_what_it_needs_and_a_new_setup_step_runs(project, rerun):
    project.append("platforms/amd.yml", "setup: {image: {queue: cpu, commands: [x]}}")
    project.jobs("jobs: {a: {commands: [x]}, b: {commands: [x], depends_on: a}, c: {commands: x}}")
    passed = [job(A), job("amd-ready-c")]
    assert rerun(job("amd-image"), *passed, job(B, **FAILED)) == ["image", "a", "b"]
    assert rerun(job("amd-image"), *passed, job(B)) == []
    assert rerun(*passed, job(B)) == ["image"]


def test_a_failure_outranks_the_change(project, rerun):
    jobs = {name: {"commands": ["x"], "sources": [f"{name}/"]} for name in "abcd"}
    project.jobs(json.dumps({"jobs": jobs}))
    project.write("../changed", "c/x.py\nd/x.py\n")
    options = ["--changed-files=../changed"]
    assert rerun(job(A, **FAILED), job("amd-ready-d"), options=options) == ["a", "c"]


def test_an_optional_job_runs_unasked_only_if_it_failed(project, rerun):
    project.jobs("jobs: {a: {commands: [x]}, b: {commands: [x], optional: true}}")
    assert rerun(job(A), job(B, **FAILED)) == ["b"]
    assert "offer:amd-ready-b" in rerun(job(A), job(B, start=None, state="waiting_failed"))
    assert rerun(job(A), job(B)) == []


@pytest.mark.parametrize(("source", "status"), [("gone.json", 1), ("7", 1), ("", 2)])
def test_a_build_that_cannot_be_read_gives_no_pipeline(project, rerun, source, status):
    result = project.run("render", "amd", "--level=ready", "--failed-in", source)
    assert (result.status, result.stdout) == (status, "")


def test_a_narrowed_build_is_no_base_for_a_push(monkeypatch):
    monkeypatch.setenv("BUILDKITE_API_TOKEN", TOKEN)
    with Server() as storage, FakeApi(storage) as api:
        for number, env in enumerate(({}, {"PIPEGEN_FAILED_IN": "1"}, {"PIPEGEN_ONLY": "a"})):
            api.publish(build(job(A), number=number, commit=str(number), branch="main", env=env))
        assert list(api_client(api.url).passed_commits("acme", "ci", "main", [A], None, any)) == [
            "0"
        ]


def test_the_variable_reruns_the_failures_of_a_real_build_on_a_new_commit(project, buildkite):
    project.jobs("jobs: {a: {commands: ['echo $HOME']}, b: {commands: [test -e mended]}}")
    project.commit()
    upload = f"pipegen upload amd --level ready --api-url {buildkite.url}"
    first = buildkite.run(project, upload)
    assert first.results == {A: "passed", B: "failed"}, first.logs
    project.write("mended", "")
    project.commit()
    env = {"PIPEGEN_FAILED_IN": str(first.number), "BUILDKITE_API_TOKEN": TOKEN}
    second = buildkite.run(project, upload, env=env)
    assert second.results == {B: "passed"}, second.logs
    [annotation] = second.annotations_by_context.values()
    assert annotation["style"] == "warning"
    assert "did not pass in build 1 narrowed this build, so it is not a full" in annotation["body"]
    assert "| a | ready | it passed in build 1 |" in annotation["body"]
