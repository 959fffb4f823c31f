"""`pipegen measure`: what goes into platforms/timings.json, and what leaves it alone."""

import json
import os
import pty
import subprocess
import sys

import pytest

from pipegen import limits
from tests.support.fake_api import TOKEN, FakeApi, Server, artifact, build, job, shards

A, KEY, FILE = "amd-ready-a", "amd/ready/a/mi300", "platforms/timings.json"


def report(extra="", suite="", **seconds):
    cases = "".join(
        f'<testcase classname="t.{name}.TestA" name="test_a" time="{time}"/>'
        for name, time in seconds.items()
    )
    return f"<testsuites><testsuite {suite}>{cases}{extra}</testsuite></testsuites>"


def timing(seconds, **files):
    return {"seconds": seconds} | (
        {"files": {f"t.{name}": own for name, own in files.items()}} if files else {}
    )


class Measurer:
    def __init__(self, project):
        self.project = project
        project.jobs("jobs: {a: {commands: [pytest], shard: {minutes: 10}}, b: {commands: [b]}}")

    def run(self, *arguments):
        return self.project.run("measure", "amd", "--level=ready", *arguments)

    @property
    def jobs(self):
        return json.loads(self.project.read(FILE))["jobs"]

    def reports(self, *texts):
        files = [self.project.write(f"{number}.xml", text) for number, text in enumerate(texts)]
        self.run("--job=a", *files).ok()
        return self.jobs[KEY]

    def save(self, name, *records, reports=()):
        """A build, with one report for each of its first jobs."""
        listing = []
        for record, text in zip(records, reports, strict=False):
            listing.append(artifact(record["id"], "r.xml", text.encode()))
            self.project.write(f"{name}.artifacts/{record['id']}/r.xml", text)
        self.project.write(f"{name}.artifacts.json", json.dumps(listing))
        return self.project.write(f"{name}.json", json.dumps(build(*records)))

    def build(self, *records, reports=()):
        self.run(self.save("build", *records, reports=reports)).ok()
        return self.jobs[KEY]


@pytest.fixture
def measure(project):
    return Measurer(project)


def test_a_real_report_names_files_as_the_shards_do(project, measure):
    project.write("t/v1.5/base.py", "class Base:\n def test_a(self): pass")
    project.write("t/v1.5/test_x.py", "from base import *\nclass TestA:\n class TestB(Base): pass")
    for family in ("xunit1", "xunit2"):
        command = [sys.executable, "-mpytest", f"-ojunit_family={family}", "--junitxml=r.xml"]
        env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        subprocess.run(command, cwd=project.path, env=env, check=True, capture_output=True)
        slow = project.read("r.xml").replace('time="0.', 'time="9.')
        assert list(measure.reports(slow)["files"]) == ["t.v1.5.test_x"]


def test_shards_of_a_build_add_up_and_each_pays_the_overhead(project, measure):
    found = measure.build(*shards(A, 9, 8), reports=[report(x=480), report(y=300, z=120)])
    assert found == timing(960, x=480, y=300, z=120)
    assert project.steps()[A]["parallelism"] == 2


def test_noise_changes_no_byte(project, measure):
    measure.build(job(A, minutes=21), reports=[report(x=600, y=590, z=3, tiny=0.9)])
    before = project.read(FILE)
    measure.build(job(A, minutes=22.5), reports=[report(x=690, y=560, z=7, tiny=1.4)])
    assert project.read(FILE) == before


def test_a_real_change_moves_only_what_changed(measure):
    measure.reports(report(x=600, y=100))
    assert measure.reports(report(x=610, y=150, new=20)) == timing(770, x=600, y=150, new=20)


def test_many_small_changes_are_a_real_one(measure):
    measure.reports(report(**{f"f{number}": 4 for number in range(30)}))
    assert measure.reports(report(**{f"f{number}": 8 for number in range(30)}))["seconds"] == 240


FAILURE = '<testcase classname="t.y" name="test_b"><failure/></testcase>'


@pytest.mark.parametrize(
    "text",
    [
        report(FAILURE, x=60, y=300),
        report('<testcase time="0.001"/>', x=60, y=300),
        report(x=60, y=300)[:-20],
        report('<testcase classname="t.x" name="test_a"><skipped/></testcase>', y=300),
    ],
    ids=["failed", "interrupted", "cut off", "skipped"],
)
def test_a_report_of_a_bad_run_only_lengthens(measure, text):
    measure.reports(report(x=600, y=100, z=50))
    assert measure.reports(text) == timing(950, x=600, y=300, z=50)


@pytest.mark.parametrize(
    "records",
    [
        [job(A, minutes=1, state="failed", exit_status=137)],
        [job(A, minutes=1, state="canceled")],
        [job(A, minutes=1, signal_reason="cancel")],
        [job(A, minutes=1, exit_status=1, soft_failed=True)],
        shards(A, 1, 1)[:1],
    ],
    ids=["killed", "canceled", "timed out", "soft failure", "a shard is missing"],
)
@pytest.mark.parametrize("has_reports", [False, True])
def test_a_job_that_did_not_pass_shortens_nothing(measure, records, has_reports):
    before = measure.build(job(A, minutes=20), reports=[report(x=600, y=500)] * has_reports)
    assert measure.build(*records, reports=[report(x=30)] * has_reports) == before


def test_a_timeout_lengthens_and_a_retry_counts_once(measure):
    assert measure.build(job(A, minutes=30, state="timed_out")) == timing(1800)
    first = job(A, id="first", minutes=1, state="failed", retried=True)
    assert measure.build(first, job(A, minutes=10)) == timing(600)


def test_a_shard_without_its_report_costs_no_file(measure):
    before = measure.build(*shards(A, 9, 9), reports=[report(x=480), report(y=480)])
    assert measure.build(*shards(A, 9, 9), reports=[report(x=480)]) == before


def test_several_runs_give_the_middle_time(measure):
    assert measure.reports(report(x=100), report(x=900, y=50), report(x=110)) == timing(
        160, x=110, y=50
    )
    builds = [measure.save(name, job("amd-ready-b", minutes=name)) for name in (3, 40, 4)]
    measure.run(*builds).ok()
    assert measure.jobs["amd/ready/b/mi300"] == timing(240)


def test_tests_that_ran_side_by_side_share_the_clock(measure):
    assert measure.reports(report(suite='time="150"', x=100, y=100, z=100))["seconds"] == 150


def test_the_file_stays_small(measure):
    found = measure.reports(report(a=0.4, b=0.6, **{f"f{n}": 2 + n for n in range(502)}))
    assert (len(found["files"]), found["files"]["*"]) == (501, 6)


def test_what_is_gone_leaves_the_file(project, measure):
    measure.build(job(A), job("amd-ready-b"), reports=[report(x=100, y=100, z=100)])
    project.jobs("jobs: {a: {commands: [pytest]}}")
    project.write("python/t/x.py", "")
    project.write("python/t/y.py", "")
    project.commit()
    assert measure.reports(report(x=100)) == timing(200, x=100, y=100)
    assert list(measure.jobs) == [KEY]
    assert measure.build(job(A, minutes=2), reports=[report(x=100)]) == timing(120, x=100)


def test_a_job_on_another_queue_or_with_its_own_split(project, measure):
    project.jobs("jobs: {a: {commands: [x], parallelism: 2}, b: {commands: [b]}}")
    moved = job("amd-ready-b", agent_query_rules=["queue=other"])
    assert measure.build(*shards(A, 4, 6), moved, reports=[report(x=100)]) == timing(360)
    assert list(measure.jobs) == [KEY]


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("t.GPT2.TestA", "t.GPT2"),
        ("amd.t.GPT2.TestA", "t.GPT2"),
        ("builds.gpu-1.ci.t.GPT2", "t.GPT2"),
        ("GPT2.describe_a", "GPT2"),
        ("other.New_test.TestA", "other.New_test"),
    ],
    ids=["capital", "prefix", "rootdir above", "rootdir below", "untracked"],
)
def test_a_file_is_named_from_inside_the_checkout(project, measure, address, name):
    project.write("t/GPT2.py", "")
    project.write("app/amd.py", "")
    project.commit()
    text = report(f'<testcase classname="{address}" name="test_a" time="60"/>')
    assert measure.reports(text)["files"] == {name: 60}


def test_the_tries_of_a_rerun_add_up(measure):
    rerun = '<testcase classname="t.x.TestA" name="test_a" time="40"/>'
    assert measure.reports(report(rerun * 2, x=40)) == timing(120, x=120)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (report(x="1,5"), 'r.xml:1:25: error: time="1,5" is not a number of seconds'),
        *((report(x=time), "is not a number") for time in ("", "-3", "NaN", "2s", "0,123")),
        (report(x=2e9), "the clock was wrong"),
        (report(suite='time="soon"', x=5), 'time="soon"'),
        ('<?xml version="1.0" encoding="GBK"?>' + report(x=5), "save it as UTF-8"),
        (
            " \n<?xml version='1.0'?>" + report(x=5),
            "r.xml:2:1: error: not a JUnit report: not well",
        ),
        ("", "it is empty"),
        ('<!DOCTYPE a [<!ATTLIST testcase a CDATA "a">]>' + report(x=5), "has definitions"),
    ],
    ids=range(12),
)
def test_a_report_that_cannot_be_read_is_refused_with_the_cause(project, measure, text, said):
    project.write("r.xml", text.encode())
    result = measure.run("--job=a", "r.xml")
    assert (result.status, said in result.stderr) == (1, True), result.stderr


def test_a_report_as_people_save_it_gives_the_same_times(project, measure):
    text = report(x="1,200.5").replace("><", ">\r\n<")
    for encoding in ("utf-8-sig", "utf-16"):
        assert measure.reports(text.encode(encoding)) == timing(1200, x=1200)


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        ("<a>" * 70, "nests them too deeply"),
        ("<a/>" * 101, "too many"),
        ('<testcase name="b"/><testcase name="c"/>', "more than 2 tests"),
        ("<a b='" + "c" * 2000, "tag"),
    ],
    ids=range(4),
)
def test_reading_stops_at_a_limit(project, measure, monkeypatch, extra, said):
    monkeypatch.setattr(limits, "JUNIT_TESTS", 2)
    monkeypatch.setattr(limits, "JUNIT_ELEMENTS", 100)
    monkeypatch.setattr(limits, "JUNIT_TAG_BYTES", 1000)
    text = report(x=5).replace("</testsuite></testsuites>", extra)
    result = measure.run("--job=a", project.write("r.xml", text))
    assert (result.status, said in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("stored", "recorded", "said"),
    [
        ("", report(y=480), "the download does not match its SHA-1 checksum"),
        (report(y=48), report(y=480), "the download does not match"),
        ("", "", "it is empty"),
        (report(y="?"), report(y="?"), 'line 1: time="?" is not a number'),
    ],
    ids=range(4),
)
def test_a_bad_download_is_named_and_costs_no_file(project, measure, stored, recorded, said):
    records = shards(A, 9, 9)
    before = measure.build(*records, reports=[report(x=480), report(y=480)])
    saved = measure.save("bad", *records, reports=[report(x=480), recorded])
    project.write(f"bad.artifacts/{records[1]['id']}/r.xml", stored)
    assert said in measure.run(saved).ok().stderr
    assert measure.jobs[KEY] == before


def test_a_job_that_ends_before_it_starts_is_refused(measure):
    result = measure.run(measure.save("build", job(A, minutes=-1)))
    assert (result.status, "a finished before it started" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["r.xml"], 2, "--job must say"),
        (["--job=aa", "r.xml"], 1, 'did you mean "a"'),
        (["--job=a", "absent.xml"], 1, "cannot read absent.xml"),
        (["--job=a", "r.xml", "other.xml"], 1, "other.xml:1:1: error: not a JUnit report"),
        (["--job=a", "bomb.xml"], 1, "not a JUnit report"),
        (["--job=a", "empty.xml"], 1, "no job passed or left a report"),
        (["cuda.json"], 1, "ran none of these jobs"),
    ],
)
def test_bad_input_writes_nothing(project, measure, arguments, status, said):
    project.write("r.xml", report(x=5))
    project.write("other.xml", "<coverage/>")
    project.write("empty.xml", report())
    project.write("bomb.xml", '<!DOCTYPE a [<!ENTITY a "a">]>' + report(x=5))
    measure.save("cuda", job("cuda-ready-a"))
    result = measure.run(*arguments)
    assert (result.status, result.stdout, said in result.stderr) == (status, "", True)
    assert not (project.path / FILE).exists()


def test_reports_are_downloaded_with_progress_on_a_terminal(project, measure, monkeypatch):
    monkeypatch.setenv("BUILDKITE_API_TOKEN", TOKEN)
    with Server() as storage, FakeApi(storage) as api:
        arguments = ["--api-url", api.url, api.publish(build(job(A, id="j")))]
        api.upload("j", "out/r.xml", report(x=200).encode())
        api.upload("j", "coverage.xml", b"<coverage/>")
        api.upload("j", "video.mp4", b"")
        api.upload("another job", "r.xml", report(y=200).encode())
        assert "downloading" not in measure.run(*arguments).ok().stderr
        assert (measure.jobs, len(storage.requests)) == ({KEY: timing(300, x=200)}, 2)
        screen, terminal = pty.openpty()
        command = [sys.executable, "-mpipegen", "measure", "amd", "--level=ready", *arguments]
        subprocess.run(
            command, cwd=project.path, stdout=subprocess.PIPE, stderr=terminal, check=True
        )
    assert b"reports of build 7: 2/2\r" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


def test_a_family_is_measured_from_a_build_but_not_from_one_report(project, measure):
    project.jobs("jobs: {a: {commands: [pytest], variants: [x, y]}, b: {commands: [b]}}")
    saved = measure.save("build", *(job(f"amd-ready-{name}") for name in ("a-x", "a-y", "b")))
    measure.run("--job=a", saved).ok()
    assert list(measure.jobs) == ["amd/ready/a-x/mi300", "amd/ready/a-y/mi300"]
    [finding] = measure.run("--job=a", project.write("r.xml", report(x=5))).findings
    assert "name one of a-x, a-y" in finding
