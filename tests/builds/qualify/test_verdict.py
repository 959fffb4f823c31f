import json
import subprocess
import sys

import pytest

from tests.support.fake_api import artifact, build, job, shards

A = "amd-ready-a"
REPEAT = ["--repeat", "2"]


def level(result):
    return result.json["builds"][0]["levels"][0]


def failures(result):
    assert (result.status, result.json["qualified"]) == (1, False)
    return [tuple(job["failure"].values()) for job in level(result)["jobs"] if job["failure"]]


@pytest.fixture
def with_image(project):
    project.append("platforms/amd.yml", "setup: {image: {queue: cpu, commands: [build]}}\n")


def test_time_leaves_out_the_queue_and_the_image(project, qualify, with_image):
    project.jobs("jobs: {a: {commands: [x]}, b: {commands: [y], parallelism: 2, levels: [ready]}}")
    jobs = [job("amd-image", -60, 30), job(A, 3, 31), *shards("amd-ready-b", 9, 9)]
    others = [job("amd-merge-a", 50), job("cuda-ready-a", state="failed"), {"type": "waiter"}]
    result = qualify(build(*jobs, *others, state="failed"), level="ready,merge", form="text").ok()
    assert [line.split()[2:5] for line in result.stdout.splitlines()[4:6]] == [
        ["ready", "3/3", "34m00s"],
        ["merge", "1/1", "5m00s"],
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"state": "failed", "exit_status": 1}, "test failure"),
        ({"exit_status": 1, "soft_failed": True}, "test failure"),
        ({"exit_status": 2}, "test failure"),
        ({"state": "timed_out", "exit_status": -1}, "timeout"),
        ({"state": "failed", "exit_status": 124}, "timeout"),
        ({"signal_reason": "cancel"}, "timeout"),
        ({"state": "failed", "exit_status": -1}, "lost agent"),
        ({"state": "failed", "exit_status": 143, "signal_reason": "agent_stop"}, "lost agent"),
        ({"state": "failed", "exit_status": None}, "lost agent"),
        ({"state": "failed", "exit_status": -7}, "infrastructure"),
        ({"state": "failed", "exit_status": -10, "signal_reason": "stack_error"}, "infrastructure"),
        ({"state": "failed", "exit_status": 94}, "infrastructure"),
        ({"start": None, "state": "failed"}, "never scheduled"),
        ({"start": None, "state": "expired"}, "never scheduled"),
        ({"start": None, "state": "skipped"}, "never scheduled"),
        ({"start": None, "state": "broken"}, "never scheduled"),
        ({"step_key": "another"}, "never scheduled"),
        ({"start": None, "state": "waiting_failed"}, "stopped by a dependency"),
        ({"start": None, "state": "blocked"}, "stopped by a dependency"),
        ({"state": "canceled", "signal_reason": "cancel"}, "canceled"),
        ({"state": "running", "finished_at": None}, "unfinished"),
        ({"state": "invented-later"}, "unfinished"),
        ({"exit_status": None}, "unfinished"),
        ({"finished_at": None}, "unfinished"),
        ({"retries_count": 1}, "retried"),
        ({"retry_source": {"job_id": "x"}}, "retried"),
        ({"retried": True}, "retried"),
        ({"parallel_group_index": 0, "parallel_group_total": 2}, "different pipeline"),
    ],
)
def test_failures_are_classed_whatever_the_build_says(qualify, fields, cause):
    result = qualify(build(job(A, **fields), state="passed"))
    assert [found for found, _ in failures(result)] == [cause]
    assert level(result)["passed"] == 0


def test_a_retry_names_what_went_wrong_first(qualify):
    first = job(A, id="first", state="failed", exit_status=-1, retried=True)
    result = qualify(build(job(A, 6, retries_count=1), first))
    assert failures(result) == [("retried", "passed at attempt 2, after: lost agent")]
    assert level(result)["retries"] == 1


@pytest.mark.parametrize("state", ["broken", "skipped", "failed"])
def test_a_stopped_job_names_the_failure_upstream(project, qualify, with_image, state):
    project.jobs("jobs: {a: {commands: [x]}, b: {commands: [y], depends_on: [a]}}")
    stopped = [job(A, None, state="waiting_failed"), job("amd-ready-b", None, state=state)]
    result = qualify(build(job("amd-image", state="failed", exit_status=1), *stopped))
    assert failures(result) == [("stopped by a dependency", "image did not pass")] * 2


def test_setup_may_be_left_out_but_not_retried(qualify, with_image):
    qualify(build(job(A))).ok()
    assert qualify(build(job("amd-image", retries_count=1), job(A))).status == 1


def test_one_shard_cannot_stand_in_for_another(project, qualify):
    project.jobs("jobs: {a: {commands: [x], parallelism: 2}}")
    first, _ = shards(A, 1, 1)
    assert failures(qualify(build(first, first)))[-1][1] == "missing from the build"


@pytest.mark.parametrize(
    "cell", [lambda v: {"matrix": {"os": v}}, lambda v: {"matrix": [v]}, lambda v: {"name": v}]
)
def test_each_matrix_cell_must_run(project, qualify, cell):
    project.jobs(
        "jobs: {a: {label: '{{matrix.os}}', commands: [x], matrix: {setup: {os: [p, q]}}}}"
    )
    p, q = (job(A, id=value, **cell(value)) for value in "pq")
    assert level(qualify(build(q, p)).ok())["passed"] == 2
    assert ("never scheduled", "missing from the build") in failures(qualify(build(p, p)))


@pytest.mark.parametrize("indexes", [(1, 2), (None, None)])
def test_shards_that_count_from_one_or_not_at_all(project, qualify, indexes):
    project.jobs("jobs: {a: {commands: [x], parallelism: 2}}")
    one, other = (
        shard | {"parallel_group_index": index}
        for shard, index in zip(shards(A, 1, 1), indexes, strict=True)
    )
    assert level(qualify(build(one, other)).ok())["passed"] == 2
    for lacking in ([one], [other], [other, other]):
        assert ("never scheduled", "missing from the build") in failures(qualify(build(*lacking)))


def test_one_record_cannot_prove_two_cells_that_look_alike(project, qualify):
    project.jobs("jobs: {a: {commands: [x], matrix: [p, q]}}")
    qualify(build(job(A, id="p"), job(A, id="q"))).ok()
    assert qualify(build(job(A, id="p"), job(A, id="p"))).status == 1


def test_each_matrix_cell_has_its_own_artifacts(project, qualify):
    project.jobs("jobs: {a: {commands: [x], matrix: [p], artifact_paths: '{{matrix}}.xml'}}")
    project.write("0.artifacts.json", json.dumps([artifact("j", "p.xml", b"<a/>")]))
    project.write("0.artifacts/j/p.xml", b"<a/>")
    qualify(build(job(A, id="j")), options=["--artifacts"]).ok()


@pytest.mark.parametrize(("split", "status"), [("shard: {minutes: 1}", 0), ("parallelism: 2", 1)])
def test_only_measured_shards_share_their_artifacts(project, qualify, split, status):
    project.jobs(f"jobs: {{a: {{commands: [pytest], {split}, artifact_paths: a.png}}}}")
    jobs = {"amd/ready/a/mi300": {"seconds": 120, "files": {"x": 60, "y": 60}}}
    project.write("platforms/timings.json", json.dumps({"version": 1, "jobs": jobs}))
    first, second = shards(A, 1, 1)
    project.write("0.artifacts.json", json.dumps([artifact(second["id"], "a.png", b"x")]))
    project.write(f"0.artifacts/{second['id']}/a.png", b"x")
    assert qualify(build(first, second), options=["--artifacts"]).status == status
    assert failures(qualify(build(first))) == [("never scheduled", "missing from the build")]


def test_what_upload_fills_in_comes_from_the_build(project, qualify):
    project.jobs("jobs: {a: {commands: [x], key: 'a-$BUILDKITE_BUILD_NUMBER', parallelism: $N}}")
    assert level(qualify(build(*shards("a-7", 1, 1, 1))).ok())["expected"] == 3


def test_one_job_cannot_prove_two_levels(project, qualify):
    project.jobs("jobs: {a: {commands: [x], key: same}}")
    assert "[duplicate-key]" in qualify(build(job("same")), level="ready,merge").stderr


def test_the_platform_overrides_the_budget(project, qualify):
    project.write("platforms/pipegen.yml", "version: 1\nlevels: {ready: {budget_minutes: 5}}\n")
    project.append("platforms/amd.yml", "levels: {ready: {budget_minutes: 10}}\n")
    qualify(build(job(A, minutes=10))).ok()
    late = qualify(build(job(A, minutes=10.5)), form="text")
    assert (late.status, "0m30s over budget" in late.stdout) == (1, True)


@pytest.mark.parametrize(
    ("one", "other", "problem"),
    [
        ({}, {}, "got 1 different build"),
        ({}, {"web_url": None}, "got 1 different build"),
        ({}, {"number": 8, "commit": "beef"}, "of 2 commits"),
        ({"commit": "HEAD"}, {"number": 8, "commit": "HEAD"}, "not a commit hash"),
    ],
)
def test_repeat_demands_different_builds_of_one_commit(qualify, one, other, problem):
    result = qualify(build(job(A), **one), build(job(A), **other), options=REPEAT)
    assert result.status == 1
    assert problem in result.json["repeat"]["problem"]


def test_passing_twice_does_not_make_up_for_a_failure(qualify):
    good = [build(job(A), number=number) for number in (7, 8)]
    qualify(*good, options=REPEAT).ok()
    assert qualify(*good, build(number=9), options=REPEAT).status == 1


def test_advice_from_measured_times(project, qualify):
    project.jobs("""
        defaults: {commands: [x], timeout_in_minutes: 60}
        jobs: {a: {cleanup_minutes: 10}, b: {}, c: {parallelism: 2}, d: {parallelism: 2}}
    """)
    jobs = [job(A, minutes=41), job("amd-ready-b", minutes=4)]
    result = qualify(build(*jobs, *shards("amd-ready-c", 10, 30), *shards("amd-ready-d", 28, 30)))
    assert [tuple(advice.values())[1:] for advice in result.ok().json["advice"]] == [
        ("a", "close to timeout", "took 41m00s of 50m"),
        ("b", "generous timeout", "took 4m00s of 60m; a timeout of 10 would do"),
        ("c", "uneven shards", "from 10m00s to 30m00s"),
    ]


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_records_text_stays_text(qualify, form):
    record = build(job(A, state="\x1b[2J|<b>"), web_url="javascript:alert(1)")
    output = qualify(record, form=form).stdout
    assert "\x1b" not in output
    assert "javascript" not in output
    assert ("\\x1b[2J|<b>" if form == "text" else "\\|&lt;b&gt;") in output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b"\xff\x00\xfe", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "but a list"),
        (b'{"message": "Not Found"}', 'an error from the API: "Not Found"'),
        (b'{"steps": []}', "it has no number, state, commit, jobs"),
        (json.dumps(build(None)).encode(), "jobs[0]: expected an object"),
        (json.dumps(build(job(A, exit_status=False))).encode(), "jobs[0].exit_status"),
        (json.dumps(build(job(A, started_at="noon"))).encode(), "jobs[0].started_at"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_a_build(project, qualify, content, message):
    project.write("bad.json", content)
    result = qualify(options=["bad.json", "absent.json"])
    assert (result.status, result.stdout, len(result.findings)) == (1, "", 2)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({}, None),
        ({"job_id": "another"}, "no finished artifact"),
        ({"path": "out/deeper/a.xml"}, "no finished artifact"),
        ({"state": "error"}, "out/a.xml is error"),
        ({"sha1sum": "0" * 40}, "SHA-1"),
        ({"sha256sum": "0" * 64}, "SHA-256"),
        ({"sha1sum": None}, "no checksum"),
        ({"file_size": 9}, "not the recorded 9"),
        ({"path": "out/b.xml"}, "there is no file"),
        ({"path": "out/.."}, "there is no file"),
    ],
)
def test_artifacts_beside_a_saved_build(project, qualify, fields, problem):
    project.write("0.artifacts.json", json.dumps([artifact("j", "out/a.xml", b"<a/>") | fields]))
    project.write("0.artifacts/j/out/a.xml", b"<a/>")
    result = qualify(build(job(A, id="j")), options=["--artifacts"])
    check = result.json["builds"][0]["artifacts"]
    assert (result.status, check["verified"]) == ((1, 0) if problem else (0, 1))
    assert [problem in fault["problem"] for fault in check["faults"]] == [True] * bool(problem)


def test_a_saved_artifact_cannot_lie_outside_its_folder(project, qualify):
    project.write("0.artifacts.json", json.dumps([artifact("..", "out/a", b"x")]))
    project.write("out/a", b"x")
    assert "leads out of" in qualify(build(job(A, id="..")), options=["--artifacts"]).stdout


def test_artifacts_that_cannot_be_had_are_not_taken_on_trust(qualify):
    result = qualify(build(job(A)), options=["--artifacts"])
    assert (result.status, "needs 0.artifacts.json" in result.stderr) == (1, True)


def test_files_need_no_http_library(project, qualify):
    qualify(build(job(A))).ok()
    command = [sys.executable, "-Ximporttime", "-mpipegen", "qualify", "amd", "--level=ready"]
    done = subprocess.run([*command, "0.json"], cwd=project.path, capture_output=True, check=True)
    assert b"pydantic" in done.stderr
    assert b"httpx" not in done.stderr
