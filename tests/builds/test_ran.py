"""`pipegen tests --ran`: what reports say about each test, held against the reading."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.fake_api import artifact, build, job, shards

A, B = "amd-ready-a", "amd-ready-b"
X, Y = "t/test_x.py::test_x", "t/test_y.py::test_y"
FAILED = {"state": "failed", "exit_status": 1}

SUITE = """
    import pytest, unittest
    def test_passes(): pass
    def test_fails(): assert False
    def test_skips(): pytest.skip("no FP8")
    def test_deselected(): pass
    @pytest.mark.xfail(reason="a bug")
    def test_expected(): assert False
    @pytest.mark.parametrize("size", ["a.b", "c[d]::e"])
    def test_one_case_skips(size):
        if size == "a.b": pytest.skip()
    tries = []
    @pytest.mark.flaky(reruns=1)
    def test_rerun(): tries.append(1); assert len(tries) == 2
    class TestOld(unittest.TestCase):
        def test_subtest_skips(self):
            with self.subTest():
                self.skipTest("one")
"""


def report(*names, result=""):
    cases = (f'<testcase classname="t.test_{n}" name="test_{n}">{result}</testcase>' for n in names)
    return f"<testsuite>{''.join(cases)}</testsuite>"


@pytest.fixture
def project(project):
    for name in "xy":
        project.write(f"t/test_{name}.py", f"def test_{name}(): pass")
    project.jobs("""
        defaults: {platforms: [amd], levels: [ready]}
        jobs: {a: {commands: [pytest t/test_x.py]}, b: {commands: [pytest t/test_y.py]}}
    """)
    return project


@pytest.fixture
def ran(project):
    """Save a build of these records, each with its report or None, and ask about it."""

    def run(*jobs, options=(), **fields):
        listing = []
        for record, text in jobs:
            if text is not None:
                listing.append(artifact(record["id"], "r.xml", text.encode()))
                project.write(f"../7.artifacts/{record['id']}/r.xml", text)
        project.write("../7.artifacts.json", json.dumps(listing))
        project.write("../7.json", json.dumps(build(*(record for record, _ in jobs), **fields)))
        return project.run("tests", *options, "--ran", "../7.json")

    return run


def results(done):
    return {test["id"].partition("::")[2]: test["ran"] for test in done.ok().json}


def words(done):
    return " ".join(done.ok().stdout.split())


@pytest.mark.parametrize("options", ["", "--junit-prefix=amd --rootdir=.. -ojunit_family=xunit1"])
def test_each_result_of_real_pytest(project, options):
    project.write("u/test_all.py", SUITE)
    project.write("u/test_gpu.py", "import pytest\npytest.importorskip('gpu')\ndef test_gpu(): ...")
    command = f"-mpytest -ppytest_rerunfailures u --junitxml=../r.xml {options}".split()
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(
        [sys.executable, *command, "-knot deselected"],
        cwd=project.path,
        env=env,
        capture_output=True,
    )
    assert results(project.run("tests", "u", "--format=json", "--ran", "../r.xml")) == {
        "test_passes": "passed",
        "test_fails": "failed",
        "test_skips": "skipped",
        "test_deselected": None,
        "test_expected": "passed",
        "test_one_case_skips": "passed",
        "test_rerun": "passed",
        "TestOld::test_subtest_skips": "passed" if pytest.version_tuple >= (9,) else "skipped",
        "test_gpu": "skipped",
    }
    said = words(project.run("tests", "u", "--unrun", "--ran", "../r.xml"))
    assert "test_skips skipped: no FP8" in said
    assert "test_gpu skipped: could not import 'gpu'" in said
    assert "test_expected skipped" not in said


def test_a_build_that_agrees_has_no_remark(ran):
    said = words(ran((job(A), report("x")), (job(B), report("y"))))
    assert said.startswith("2 tests: 2 passed, 0 failed, 0 skipped, 0 in no report.")
    assert "disagree" not in said
    assert "prove" not in said


@pytest.mark.parametrize(
    ("jobs", "why"),
    [
        ([(job(B, **FAILED), report())], "test failure (exit status 1)"),
        ([], "never scheduled (missing from the build)"),
        ([(job(B), None)], "it has no JUnit report"),
        ([(job(B), "")], "a report could not be read"),
        ([(job(B), report()[:-3])], "r.xml is of a run that failed or was stopped"),
        ([(job(B, command="other"), report())], "the build ran other commands"),
        ([(shards(B, 1, 1)[0], report())], "different pipeline"),
    ],
)
def test_a_job_that_proves_nothing_is_named_and_is_no_disagreement(ran, jobs, why):
    said = words(ran((job(A), report("x")), *jobs, options=["--unrun"]))
    assert f"{Y} in no report; no proof from b" in said
    assert f"b in amd/ready build 7 {why}" in said
    assert "disagree" not in said


def test_a_wrong_runs_shows_both_ways(project, ran):
    project.jobs("jobs: {a: {commands: [tox], runs: [pytest t/test_x.py]}}")
    said = words(ran((job(A), report("y")), options=["--platform=amd", "--level=ready"]))
    assert f"{Y} reported, but not selected by the job's `runs`" in said
    assert f"{X} selected by the job's `runs`, but not reported" in said


def test_a_skip_on_the_machine_and_an_unread_test_are_disagreements(project, ran):
    made = '<testcase classname="t.test_x" name="test_made"/></testsuite>'
    skipped = report("x", result='<skipped message="no GPU"/>').replace("</testsuite>", made)
    done = ran((job(A), skipped), (job(B), report("y")), options=["--format=json"])
    assert done.json[0]["skip_reason"] == "no GPU"
    assert f"{X}: read as running, but skipped: no GPU" in done.stderr
    assert "t/test_x.py::test_made: reported, but not found by reading" in done.stderr


def test_a_command_without_a_report_is_a_gap(project, ran):
    project.jobs("jobs: {a: {commands: [pytest t/test_x.py --junitxml=r.xml, pytest t/test_y.py]}}")
    said = words(ran((job(A), report("x"))))
    assert f"no report has the tests of one of its commands, such as {Y}" in said
    assert "disagree" not in said


def test_one_execution_anywhere_is_enough_and_a_failure_outweighs_a_pass(project):
    texts = [
        report("x", "y", result="<skipped/>"),
        report("x", "y"),
        report("y", result="<error/>"),
    ]
    files = [project.write(f"../{number}.xml", text) for number, text in enumerate(texts)]
    done = project.run("tests", "--format=json", "--ran", *files)
    assert results(done) == {"test_x": "passed", "test_y": "failed"}


def test_files_are_held_against_a_job_only_if_it_is_named(project):
    path = project.write("../r.xml", report("y"))
    assert "disagree" not in words(project.run("tests", "--ran", path))
    assert f"{X} selected by the job's" in words(project.run("tests", "--job=a", "--ran", path))


def test_a_filter_counts_only_the_reports_of_its_jobs(ran):
    options = ["--job=a", "--unrun", "--format=json"]
    assert results(ran((job(A), report("x")), (job(B), report("y")), options=options)) == {
        "test_y": None
    }


def test_a_name_that_fits_two_files_goes_to_the_one_that_the_job_runs(project, ran):
    project.write("pkg/t/test_x.py", "def test_x(): pass")
    project.jobs("jobs: {a: {commands: [cd pkg && pytest]}}")
    found = ran((job(A), report("x")), options=["--format=json"]).ok().json
    assert [test["file"] for test in found if test["ran"]] == ["pkg/t/test_x.py"]


def test_a_build_of_another_commit_is_pointed_out(project, ran):
    commit = project.commit()
    assert "is of commit" not in ran((job(A), report("x")), commit=commit).stderr
    assert "build 7: it is of commit c0ffee" in ran((job(A), report("x"))).stderr


def test_sources_without_reports_are_refused(project, ran):
    assert "has none of these jobs" in ran((job("other"), None), options=["--job=a"]).stderr
    (project.path / "../7.artifacts.json").unlink()
    for source, said in (("../7.json", "7.artifacts.json"), ("t/test_x.py", "not a JUnit")):
        done = project.run("tests", "--ran", source)
        assert (done.status, done.stdout, said in done.stderr) == (1, "", True)


def test_a_build_of_real_agents(project, buildkite):
    """Its shards add up their tests through the agent, so that only the empty job fails."""
    buildkite.agent.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in ("t/test_y.py", "u/test_a.py", "u/test_b.py"):
        project.write(name, "import pytest\ndef test_y(): pytest.skip('needs FP8')")
    project.write("t/test_x.py", "def test_x(): open('t.log', 'w').write('x')")
    project.jobs("""
        defaults:
          platforms: [amd]
          levels: [ready]
          commands: ["pytest ${{ job }} --junitxml=r.xml"]
          artifact_paths: [r.xml]
          expect: {junit: r.xml, artifacts: '${{ job }}.log'}
          shard: {minutes: 1}
        jobs: {t: {}, u: {}}
    """)
    files = {"t": ("t.test_x", "t.test_y"), "u": ("u.test_a", "u.test_b")}
    timings = {
        f"amd/ready/{name}/mi300": {"seconds": 100, "files": dict.fromkeys(own, 50)}
        for name, own in files.items()
    }
    project.write("platforms/timings.json", json.dumps({"version": 1, "jobs": timings}))
    project.commit()
    real = buildkite.run(project, "pipegen upload amd --level ready")
    assert real.results["amd-ready-t"] == "passed", real.logs
    assert "failed" in real.results["amd-ready-u"], real.logs
    assert "expected at least the job's 1 executed, found 0" in real.logs
    assert "no artifact matches u.log" in real.logs

    said = words(project.run("tests", "--unrun", "--api-url", buildkite.url, "--ran", real.url))
    assert said.startswith("3 of 4 tests executed in none of the reports.")
    assert f"{Y} skipped: needs FP8 u/test_a.py" in said
    assert "u/test_a.py::test_y skipped: needs FP8; no proof from u" in said
