"""The harness in an image that has only BusyBox, and what shellcheck says about it."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from pipegen.render import harness
from tests.render.harness.conftest import Agent
from tests.support.job_runner import uploaded
from tests.support.programs import needed

PIECES = sorted(Path(harness.__file__).parent.glob("shell/*.sh"))
REPORT = "echo '<testsuite><testcase name=\"a\">%s</testcase></testsuite>' >report.xml"
FEATURES = {
    "before": {"before": ["true"], "working_dir": "sub dir"},
    "after": {"after": ["echo after"]},
    "keep_going": {"keep_going": True},
    "deadline": {"timeout_in_minutes": 30, "cleanup_minutes": 5},
    "devices": {"device_probe": "echo 1", "expect": {"devices": 1}},
    "evidence": {
        "expect": {"devices": 1, "junit": "*.xml", "tests": 1, "artifacts": "out/**/*"},
        "device_probe": "echo 1",
    },
    "copy": {"working_dir": "sub dir", "artifact_paths": ["out/**/*"]},
}
EVERYTHING = {name: value for fields in FEATURES.values() for name, value in fields.items()}
SHARDED = {"shard": {"minutes": 5}}
WORK = ["mkdir -p out/a", "echo data >'out/a/b c'"]


@pytest.fixture
def agent(project, tmp_path):
    agent = Agent(project, tmp_path, "sh")
    (agent.checkout / "sub dir").mkdir()
    return agent


@pytest.fixture
def in_busybox(agent):
    """Only BusyBox's programs are on the path."""
    busybox, image = needed("busybox"), agent.root / "image"
    for name in subprocess.check_output([busybox, "--list"], text=True).split():
        (image / name).symlink_to(busybox)
    agent.env["PATH"] = f"{agent.root / 'bin'}:{image}"
    return agent


def test_every_feature_at_once(in_busybox):
    done = in_busybox.run(**EVERYTHING, commands=["readlink /proc/$$/exe", *WORK, REPORT % ""])
    assert (done.returncode, done.errors) == (0, "")
    assert "busybox" in done.stdout.decode()
    assert "after" in done.lines
    assert (in_busybox.checkout / "out/a/b c").read_text() == "data\n"


@pytest.mark.parametrize("feature", FEATURES)
def test_a_failure_is_the_status(in_busybox, feature):
    assert in_busybox.run(**FEATURES[feature], commands=["(exit 7)", "true"]).returncode == 7


@pytest.mark.parametrize("result", ["<failure/>", "<skipped/>"])
def test_a_report_without_a_passed_test_fails_the_job(in_busybox, result):
    done = in_busybox.run(**EVERYTHING, commands=[*WORK, REPORT % result])
    assert done.returncode == 1
    assert "pipegen: tests" in done.errors


def test_a_rerun_and_a_skipped_subtest_are_counted(in_busybox):
    (in_busybox.checkout / "t.py").write_text("def test_a():\n with subtests.test():\n  skip()")
    rerun = '<testcase classname="t" name="b"/>' * 2
    skip = '<testcase name="a"><skipped type="pytest.skip">t.py:3: </skipped></testcase>'
    write = f"""echo '<testsuite tests="3" skipped="1">{rerun}{skip}</testsuite>' >r.xml"""
    done = in_busybox.run(commands=[write], expect={"junit": "r.xml", "tests": 2})
    assert (done.returncode, done.errors) == (0, "")


def test_files_of_an_earlier_run_do_not_count(in_busybox):
    fields = FEATURES["evidence"]
    assert in_busybox.run(**fields, commands=[*WORK, REPORT % ""]).returncode == 0
    assert in_busybox.run(**fields, commands=WORK).returncode == 1
    assert in_busybox.run(**fields, commands=[*WORK, REPORT % ""]).returncode == 0


def test_the_deadline_stops_the_commands_and_their_children(in_busybox):
    hang = ["(/bin/sleep 60 & echo $! >pids)", 'touch "$ALARM"; /bin/sleep 60']
    done = in_busybox.run(**FEATURES["deadline"], **FEATURES["after"], commands=hang)
    assert (done.returncode, done.lines[-1]) == (124, "after")
    assert in_busybox.survivors() == []


def shellcheck(script, *options):
    command = [needed("shellcheck"), "--shell=sh", "--format=gcc", *options, "-"]
    return subprocess.run(command, input=script, capture_output=True, text=True).stdout


@pytest.mark.parametrize("piece", PIECES, ids=lambda p: p.name)
def test_shellcheck_accepts_each_piece(piece):
    assert shellcheck(piece.read_text()) == ""


@pytest.mark.parametrize("fields", [*FEATURES.values(), EVERYTHING, EVERYTHING | SHARDED])
def test_shellcheck_accepts_the_whole_script(agent, fields):
    measured = {"amd/ready/job/mi300": {"seconds": 600, "files": {"test_a": 300, "test_b": 300}}}
    agent.project.write("platforms/timings.json", json.dumps({"version": 1, "jobs": measured}))
    step = agent.step(**fields, commands=["pytest"])
    assert ("parallelism" in step) == ("shard" in fields)
    # A rendered script has lost the pieces' directives, and calls its functions through `eval`.
    directives = re.findall(r"shellcheck disable=(\S+)", "".join(p.read_text() for p in PIECES))
    ignored = ",".join([*directives, "SC2317", "SC2329"])
    assert shellcheck("\n".join(uploaded(step["commands"])), f"--exclude={ignored}") == ""
