"""Every feature at once around real pytest, on every runner."""

import pytest

SUITES = {
    "pass": "def test_a(): pass\ndef test_b(): pass",
    "fail": "def test_a(): assert False",
    "nothing collected": "",
    "all skipped": "import pytest\ndef test_a(): pytest.skip()",
    "hang": """\
import os, pathlib, signal, subprocess, time
def test_a():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["/bin/sleep", "60"], start_new_session=True, env={})
    pathlib.Path(os.environ["PIDS"]).write_text(f"{os.getpid()} {child.pid}")
    pathlib.Path(os.environ["ALARM"]).touch()
    time.sleep(60)
""",
}


@pytest.mark.parametrize(
    ("suite", "status", "says"),
    [
        ("pass", 0, "executed tests: 2"),
        ("fail", 1, "1 failed"),
        ("nothing collected", 5, "no tests ran"),
        ("all skipped", 1, "expected at least 1 executed, found 0"),
        ("hang", 124, "timed out"),
    ],
)
def test_the_status_is_right_and_the_logs_arrive_despite_a_failing_after(
    any_runner, suite, status, says
):
    image, checkout = any_runner.root / "image", any_runner.checkout
    (image / "test_it.py").write_text(SUITES[suite])
    done = any_runner.run(
        working_dir=str(image),
        before=["mkdir results", "log=results/after.log"],
        commands=["pytest -q --assert=plain -p no:cacheprovider --junitxml=results/junit.xml"],
        after=['echo "$PIPEGEN_STATUS" >"$log"', "exit 9"],
        timeout_in_minutes=310,
        cleanup_minutes=10,
        gpus=2,
        device_probe="echo 2",
        expect={"devices": True, "junit": "results/*.xml", "artifacts": "results/*.log"},
        artifact_paths=["results/**/*"],
        env={"PIDS": str(checkout / "pids")},
    )
    assert done.returncode == status, done.errors
    assert says in done.stdout.decode() + done.errors
    assert "after failed with status 9" in done.errors
    assert (checkout / "results/after.log").read_text() == f"{0 if 'skip' in suite else status}\n"
    if suite == "hang":
        assert any_runner.survivors() == []
    else:
        assert (checkout / "results/junit.xml").read_text().startswith("<?xml")


def test_an_interrupted_run_fails_even_behind_tee(one_agent):
    suite = "def test_a(): pass\ndef test_b(): raise KeyboardInterrupt"
    (one_agent.checkout / "test_it.py").write_text(suite)
    done = one_agent.run(commands=["pytest --junitxml=r.xml | tee log"], expect={"junit": "r.xml"})
    assert (done.returncode, "was interrupted" in done.errors) == (1, True)


SUBTESTS = """\
import pytest, unittest
def test_one_subtest_skips(subtests):
    for n in range(2):
        with subtests.test(n=n):
            if n:
                pytest.skip("odd <one>")
def test_many_subtests_pass(subtests):
    for n in range(9):
        with subtests.test(n=n): pass
def test_skips_after_a_subtest(subtests):
    with subtests.test(): pass
    pytest.skip()
@pytest.mark.skip
def test_marked(subtests):
    with subtests.test():
        pytest.skip()
class TestOld(unittest.TestCase):
    def test_skips_itself(self): self.skipTest("all")
    @pytest.mark.filterwarnings("ignore")
    def test_one_subtest_skips(self):
        with self.subTest():
            self.skipTest("one")
"""
RERUNS = """\
import pytest
tries = []
@pytest.mark.flaky(reruns=2)
def test_passes_at_last(): tries.append("a"); assert tries.count("a") > 2
@pytest.mark.flaky(reruns=2)
def test_skips_at_last(): tries.append("b"); assert tries.count("b") > 1; pytest.skip()
class TestSameName:
    def test_passes_at_last(self): pass
"""


@pytest.mark.parametrize(("suite", "executed"), [(SUBTESTS, 3), (RERUNS, 2)], ids=["sub", "rerun"])
def test_a_rerun_or_a_test_with_subtests_is_one_test(one_agent, suite, executed):
    if suite == SUBTESTS and pytest.version_tuple < (9,):
        pytest.skip("pytest has subtests from version 9")
    (one_agent.checkout / "test_it.py").write_text(suite)
    commands = ["pytest -p pytest_rerunfailures --junitxml=r.xml"]
    done = one_agent.run(commands=commands, expect={"junit": "r.xml", "tests": executed})
    assert done.returncode == 0, done.errors
