"""Real agents check out a repository, run the upload step, and then run its jobs."""

import itertools
import json
import re
from pathlib import Path

import pytest

UPLOAD = "pipegen upload amd --level auto --changed"
MESSAGE = """Don't run "$(false)" or `false`"""
SETTINGS = """
    version: 1
    levels:
      ready: {when: build.pull_request.id != null}
      merge: {when: build.branch == "main"}
    changes: {ignore: [docs/]}
"""
JOBS = """
    jobs:
      lora: {sources: [app/lora/], commands: [pytest tests/lora]}
      speech: {sources: [app/speech/], commands: [pytest tests/speech]}
      video: {sources: [app/video/], commands: ["true"]}
"""


@pytest.fixture
def project(project, buildkite):
    buildkite.agent.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # they take a second to load
    project.write("platforms/pipegen.yml", SETTINGS)
    project.jobs(JOBS)
    for name in ("lora", "speech"):
        project.write(f"app/{name}/model.py", "")
        project.write(f"tests/{name}/test_{name}.py", "def test_it(): pass")
    project.commit()
    return project


@pytest.fixture
def build_jobs(project, buildkite):
    """Commit these jobs to main, and start a build of all of them."""

    def start(jobs):
        project.jobs(jobs)
        project.commit(MESSAGE)
        return buildkite.start(project, "pipegen upload amd --level merge")

    return start


@pytest.fixture
def read_build(project, buildkite):
    """Run `qualify` or `measure` on a build's records."""

    def run(command, build, *options):
        target = ("amd", "--level=merge", "--api-url", buildkite.url)
        return project.run(command, *target, *options, build.url)

    return run


def test_a_pull_request_runs_the_jobs_of_its_own_change(project, buildkite):
    project.git("switch", "--create", "topic")
    project.write("tests/lora/test_lora.py", "def test_it(): assert 1 == 2")
    project.commit()
    project.git("switch", "main")
    project.write("app/speech/model.py", "later = True")
    project.commit()
    project.git("switch", "topic")
    build = buildkite.run(project, UPLOAD, pull_request=7)
    assert (build.state, build.results) == ("failed", {"amd-ready-lora": "failed"}), build.logs
    assert "assert 1 == 2" in build.job("amd-ready-lora").log
    [annotation] = build.annotations
    assert "| speech | ready |" in annotation.partition("Left out")[2]


def test_a_push_runs_the_jobs_of_all_its_commits(project, buildkite, read_build):
    before = project.git("rev-parse", "HEAD")
    for file in ("app/speech/model.py", "docs/index.md"):
        project.write(file, "changed = True")
        project.commit()
    build = buildkite.run(project, UPLOAD, before=before)
    assert (build.state, build.results) == ("passed", {"amd-merge-speech": "passed"}), build.logs
    assert "1 passed" in build.job("amd-merge-speech").log
    verdict = read_build("qualify", build)
    assert (verdict.status, verdict.stdout.count("never scheduled")) == (1, 2)


def test_a_split_upload_that_is_killed_is_finished_by_the_retry(project, buildkite):
    buildkite.jobs_per_upload = 2
    project.append("platforms/pipegen.yml", "limits: {jobs_per_upload: 2}\n")
    project.append("platforms/amd.yml", "setup: {image: {queue: cpu, commands: ['true']}}\n")
    project.jobs("jobs:\n" + "".join(f"  {name}: {{commands: ['true']}}\n" for name in "abcd"))
    project.commit()
    uploads = itertools.count(1)
    with buildkite.changed:
        build = buildkite.start(project, "pipegen upload amd --level merge")
        # The second part arrives, but its agent does not live to hear so.
        build.after_upload = lambda job: job.lose_agent() if next(uploads) == 2 else None
    assert build.wait().job("first").exit_status == -1
    build.job("first").retry()
    keys = ["amd-image", *(f"amd-merge-{name}" for name in "abcd")]
    assert build.wait().results == dict.fromkeys(keys, "passed"), build.logs
    assert (build.state, len(build.uploads), len(build.annotations)) == ("passed", 3, 1)
    assert build.job("first").log.count("already in the build") == 2


@pytest.mark.parametrize("settings", ["pytest.ini", "../agents/pytest.ini"])
def test_measured_shards_run_each_test_once_and_qualify(project, build_jobs, read_build, settings):
    """With settings above the checkouts, pytest's name for each test holds the agent's name."""
    project.write(settings, "[pytest]")
    for name in "bcdefg":
        project.write(f"tests/suite/test_{name}.py", f"def test_{name}(): pass")
    project.write("tests/suite/test_a.py", "import time\ndef test_a(): time.sleep(2)")
    jobs = """
        jobs:
          suite:
            commands: [pytest -v tests/suite --junitxml=out/suite.xml]
            artifact_paths: [out/*.xml]
            expect: {junit: out/*.xml, tests: 7}
            shard: {minutes: 2, max: 3}
    """
    # Times that need three shards. They do not know the seventh file.
    cases = (f'<testcase classname="tests.suite.test_{n}" name="t" time="50"/>' for n in "abcdef")
    report = project.write("../earlier.xml", f"<testsuite>{''.join(cases)}</testsuite>")
    project.jobs(jobs)
    project.run("measure", "amd", "--level=merge", "--job=suite", report).ok()

    build = build_jobs(jobs).wait()
    assert build.results == {"amd-merge-suite": "passed"}, build.logs
    shards = build.jobs_of("amd-merge-suite")
    assert len({shard.agent_name for shard in shards}) == 3
    ran = [re.findall(r"::test_(\w) PASSED", shard.log) for shard in shards]
    assert all(ran)
    assert sorted(itertools.chain(*ran)) == list("abcdefg")

    assert read_build("qualify", build, "--artifacts").ok().stdout.startswith("Qualified")
    read_build("measure", build).ok()
    [timing] = json.loads(project.read("platforms/timings.json"))["jobs"].values()
    assert timing["seconds"] < 300
    assert 2 <= timing["files"]["tests.suite.test_a"] < 50


def test_expect_fails_a_job_that_proves_nothing(project, build_jobs, read_build):
    project.write("tests/test_gpu.py", "import pytest\ndef test_it(): pytest.skip('no GPU')")
    build = build_jobs("""
        defaults: {artifact_paths: ["*.xml"]}
        jobs:
          honest:
            commands: [pytest tests/lora --junitxml=a.xml]
            device_probe: echo 1
            expect: {junit: a.xml, devices: 1}
          skips: {commands: [pytest tests/test_gpu.py --junitxml=b.xml], expect: {junit: b.xml}}
          no-gpu: {commands: ["true"], device_probe: echo 0, expect: {devices: 1}}
          later: {commands: ["true"], depends_on: [skips]}
    """).wait()
    assert build.results == {
        "amd-merge-honest": "passed",
        "amd-merge-skips": "failed",
        "amd-merge-no-gpu": "failed",
        "amd-merge-later": "waiting_failed",
    }, build.logs
    assert sorted(build.artifacts) == ["a.xml", "b.xml"]
    verdict = read_build("qualify", build)
    assert verdict.status == 1
    assert re.search(r"later +stopped by a dependency +skips did not pass", verdict.stdout)


def test_a_cancelled_job_cleans_up_and_keeps_its_logs(build_jobs, read_build, tmp_path):
    (tmp_path / "app").mkdir()
    build = build_jobs(f"""
        jobs:
          soak:
            working_dir: {tmp_path}/app
            before: ["sleep 600 & echo $! > server.pid"]
            commands: [echo "soak" "started", sleep 600]
            after: ['echo "stopped with $PIPEGEN_STATUS" > after.log']
            artifact_paths: [after.log, server.pid]
    """)
    build.wait(until=lambda: "soak started" in build.logs)
    build.job("amd-merge-soak").cancel()
    assert build.wait().results == {"amd-merge-soak": "canceled"}
    assert build.artifacts.get("after.log") == b"stopped with 143\n", build.logs
    assert not is_running(int(build.artifacts["server.pid"]))
    assert re.search(r"soak +canceled", read_build("qualify", build).stdout)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except FileNotFoundError:
        return False


def test_a_shell_and_a_wrapper_get_the_commands_as_written(project, build_jobs, read_build):
    project.write("wrapper.sh", 'env -i PATH="$PATH" bash -c "$TEST_COMMANDS"')
    build = build_jobs(r"""
        defaults:
          env: {PRICE: "$$5 'each'", AT_UPLOAD: "${BUILDKITE_MESSAGE}"}
          commands:
            - for word in one two; do echo "${word^^} \$word"; done > "${{ job }}.txt"
            - printf '%s\n' "$PRICE" "$AT_UPLOAD" | awk '{print $NF, $0}' >> "${{ job }}.txt"
          artifact_paths: ["*.txt"]
        jobs:
          plain: {}
          wrapped: {runner: script, wrapper: {command: sh wrapper.sh, export_env: true}}
    """).wait()
    expected = b"ONE $word\nTWO $word\n'each' $5 'each'\n`false` %s\n" % MESSAGE.encode()
    assert build.artifacts == {"plain.txt": expected, "wrapped.txt": expected}, build.logs
    read_build("qualify", build, "--artifacts").ok()


def test_a_failure_inside_a_wrapper_fails_the_build(build_jobs):
    build = build_jobs("jobs: {a: {runner: script, commands: [sh -c 'exit 3', 'true']}}").wait()
    assert (build.state, build.job("amd-merge-a").exit_status) == ("failed", 3), build.logs
