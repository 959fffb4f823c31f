"""Sharded jobs around real pytest: each selected test runs once, whatever the timings say."""

import json
import random
import re
import shutil

import pytest

PYTEST = "python -m pytest -q --assert=plain -p no:cacheprovider -p no:unraisableexception"
# Each test that runs writes its id to a log.
CONFTEST = """\
import os
def pytest_runtest_call(item):
    with open(os.environ["RAN"], "a") as log:
        print(item.nodeid, file=log)
collect_ignore_glob = ["*ignored*"]
"""
TWO_TESTS = "def test_a(): pass\nclass TestB:\n    def test_slow(self): pass\n"


class ShardedJob:
    def __init__(self, agent):
        self.agent, self.log = agent, agent.root / "ran"
        agent.env["RAN"] = str(self.log)
        self.write("conftest.py", CONFTEST)

    def write(self, name, text=TWO_TESTS):
        path = self.agent.checkout / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def measured(self, **minutes):
        files = {name: 60 * own for name, own in minutes.items()}
        jobs = {"amd/ready/job/mi300": {"seconds": sum(files.values()), "files": files}}
        self.agent.project.write("platforms/timings.json", json.dumps({"version": 1, "jobs": jobs}))

    def run(self, commands, most=2, **fields):
        """The result of each shard, and the ids of all the tests that ran."""
        self.log.write_text("")
        shard = {"minutes": 1, "max": most} if most else None
        step = self.agent.step(commands=commands, shard=shard, **fields)
        count, shards = step.get("parallelism", 1), []
        for index in range(count):
            self.agent.env["BUILDKITE_PARALLEL_JOB"] = str(index)
            self.agent.env["BUILDKITE_PARALLEL_JOB_COUNT"] = str(count)
            shards.append(self.agent.run_step(step))
        return shards, sorted(self.log.read_text().splitlines())


def statuses(shards):
    return [shard.returncode for shard in shards]


@pytest.fixture
def job(one_agent):
    job = ShardedJob(one_agent)
    job.measured(test_x=2, test_y=1)
    return job


@pytest.mark.parametrize("seed", range(4))
def test_each_test_runs_once_after_files_are_added_deleted_and_renamed(one_agent, seed):
    one_agent.runner = ["shell", "docker", "kubernetes", "script"][seed % 4]
    one_agent.shell = ["dash", "bash"][seed % 2]
    job, pick = ShardedJob(one_agent), random.Random(seed)
    folders = ["t", "t/sub", "t/v1.5", "t/a $b 'é'", "u"]
    names = [f"{pick.choice(folders)}/test_{number}.py" for number in range(12)]
    job.measured(**{name[:-3].replace("/", "."): pick.randint(1, 9) for name in names})
    for name in names:
        fates = [name, name, None, name.replace("test_", "test_new"), name[:-3] + "_ignored.py"]
        if fate := pick.choice(fates):
            job.write(fate)
    for name in ("t/test_added.py", "t/sub/test_added_too.py", "u/named.py"):
        job.write(name)
    commands = [
        [f"{PYTEST} -k 'not slow' --ignore=t/sub --deselect t/test_added.py"],
        [f"{PYTEST} t u/named.py::test_a", f"{PYTEST} t/sub -k slow"],
        ["cd t", f"timeout 60 sh -c '{PYTEST} --rootdir=.. . ../u/named.py'"],
        [f"PYTHONPATH=u:$PYTHONPATH {PYTEST} t/test_*.py t/sub"],
    ][seed]
    [whole], selected = job.run(commands, most=None)
    others = [{}, {"keep_going": True}, {"working_dir": "."}, {"cleanup_minutes": 1}][seed]
    shards, ran = job.run(commands, most=3, timeout_in_minutes=5, **others)
    assert (whole.returncode, statuses(shards)) == (0, [0, 0, 0])
    assert ran == selected != []
    assert sum(b" passed" in shard.stdout for shard in shards) > 1


def test_an_emptied_shard_passes_but_an_emptied_job_does_not(job):
    job.write("test_y.py", "def test_a(): open('out.log', 'a').write('x')")
    expect = {"junit": "r.xml", "artifacts": "out.log"}
    commands, fields = [f"{PYTEST} --junitxml=r.xml"], {"before": ["rm -f out.log"]}
    shards, ran = job.run(commands, expect=expect, **fields)
    assert (statuses(shards), ran) == ([0, 0], ["test_y.py::test_a"])
    assert statuses(job.run([f"{PYTEST} -k nothing"])[0]) == [5, 5]


def test_a_failure_fails_its_shard_and_other_commands_run_in_each(job):
    job.write("test_x.py")
    job.write("test_y.py", "def test_a(): assert False")
    shards, _ = job.run(["echo first", PYTEST, "echo last"], after=["echo after"])
    assert statuses(shards) == [0, 1]
    assert [
        [line for line in shard.lines if line.isalpha() and line.islower()] for shard in shards
    ] == [
        ["first", "last", "after"],
        ["first", "after"],
    ]


MARKED = "import pytest\n@pytest.mark.skipif(True, reason='')\ndef test_a(): pass\n"
SKIPS_ITSELF = "import pytest\ndef test_a(): pytest.skip()\n"


@pytest.mark.parametrize(
    ("x", "y", "counts", "passes"),
    [
        (TWO_TESTS + MARKED.replace("_a", "_c"), TWO_TESTS, {"tests": 4}, True),
        (TWO_TESTS, TWO_TESTS, {"tests": 3}, False),
        (TWO_TESTS, MARKED, {"min_tests": 2}, True),
        (MARKED, MARKED, {}, False),
        (SKIPS_ITSELF, TWO_TESTS, {}, True),
        (TWO_TESTS, SKIPS_ITSELF, {"min_tests": 2}, True),
        (TWO_TESTS, SKIPS_ITSELF, {"min_tests": 3}, False),
    ],
    ids=["exact", "too many", "marked", "all marked", "first skips", "last skips", "too few"],
)
def test_expect_counts_the_tests_of_the_whole_job(job, x, y, counts, passes):
    job.write("test_x.py", x)
    job.write("test_y.py", y)
    shards, _ = job.run([f"{PYTEST} --junitxml=r.xml"], expect={"junit": "r.xml", **counts})
    assert (statuses(shards) == [0, 0]) == passes
    assert any("of the job's" in shard.errors for shard in shards) != passes


def test_a_shard_whose_tests_all_skip_need_not_write_artifacts(job):
    job.write("test_x.py", "def test_a(): open('out.log', 'w').write('x')")
    job.write("test_y.py", SKIPS_ITSELF)
    shards, _ = job.run([PYTEST], expect={"artifacts": "out.log"}, before=["rm -f out.log"])
    assert statuses(shards) == [0, 0]


def test_a_file_s_shard_does_not_depend_on_where_the_checkout_is(job):
    names = [f"u/test_{letter}.py" for letter in "abcdef"]
    for name in names:
        job.write(name, "def test_a(): pass")
    agent, original = job.agent, job.agent.checkout
    (agent.root / "ci.ini").write_text("[pytest]")
    step = agent.step(commands=[f"{PYTEST} u -c {agent.root}/ci.ini"], shard={"minutes": 2})
    ran = []
    for index, name in [(0, "gpu-1"), (1, "gpu-2"), (1, "gpu-10")]:
        job.log.write_text("")
        agent.checkout = shutil.copytree(original, agent.root / name / "ci")
        agent.env["BUILDKITE_PARALLEL_JOB"] = str(index)
        assert agent.run_step(step).returncode == 0
        ran.append(re.findall(r"u/\w+\.py", job.log.read_text()))
    assert sorted(ran[0] + ran[1]) == sorted(ran[0] + ran[2]) == names


def test_timings_with_a_prefix_still_place_the_files(job):
    job.measured(**{f"amd.test_{name}": 2 if name == "a" else 1 for name in "abc"})
    for name in "abc":
        job.write(f"test_{name}.py", "def test_a(): pass")
    shards, _ = job.run([PYTEST])
    assert [re.search(rb"(\d) passed", shard.stdout)[1] for shard in shards] == [b"1", b"2"]


@pytest.mark.parametrize(
    ("shell", "commands", "fields"),
    [
        ("bash", [f"(set -u; source env.sh && {PYTEST})"], {"keep_going": True}),
        ("dash", [f". ./env.sh && {PYTEST}"], {}),
    ],
)
def test_a_sourced_file_may_replace_the_plugin_s_variables(job, shell, commands, fields):
    job.agent.shell = shell
    job.write("env.sh", "export PYTHONPATH=src; unset PYTEST_PLUGINS")
    job.write("src/app.py", "")
    job.write("test_x.py", "def test_a(): import app")
    job.write("test_y.py")
    shards, ran = job.run(commands, **fields)
    assert (statuses(shards), len(ran)) == ([0, 0], 3)


@pytest.mark.parametrize(
    ("settings", "limit", "passes"),
    [
        ("pytest.ini", "[pytest]\naddopts = --cov-fail-under=100", True),
        (".coveragerc", "[report]\nfail_under = 100", False),
    ],
)
def test_a_coverage_limit_is_held_against_all_the_tests(job, settings, limit, passes):
    job.write(settings, limit)
    job.write("app.py", "def x():\n    return 1\ndef y():\n    return 1\n")
    job.write("test_x.py", "import app\ndef test_a(): app.x()")
    job.write("test_y.py", f"import app\ndef test_a(): app.{'y' if passes else 'x'}()")
    shards, ran = job.run([f"{PYTEST} -p pytest_cov.plugin --cov=app"])
    assert (statuses(shards), len(ran)) == ([0 if passes else 1, 0], 2)


def test_a_split_by_a_sourced_option_is_not_applied_on_top(job):
    own_split = """
def pytest_addoption(parser):
    parser.addoption("--shard-id", type=int)
    parser.addoption("--num-shards", type=int)
def pytest_collection_modifyitems(config, items):
    items[:] = items[config.option.shard_id :: config.option.num_shards]
"""
    job.write("conftest.py", CONFTEST + own_split)
    job.write("env.sh", 'export PYTEST_ADDOPTS="--shard-id=$BUILDKITE_PARALLEL_JOB --num-shards=2"')
    job.write("test_x.py")
    job.write("test_y.py")
    shards, ran = job.run([". ./env.sh", PYTEST])
    assert (statuses(shards), len(set(ran)), len(ran)) == ([0, 0], 4, 4)


def test_a_pytest_that_a_test_starts_is_not_split(job):
    job.write("inner.py")
    start = f"import os\ndef test_a(): assert not os.system('PYTHONPATH= {PYTEST} inner.py')"
    job.write("test_x.py", start)
    shards, ran = job.run([PYTEST])
    assert (statuses(shards), len(ran)) == ([0, 0], 3)


def test_a_project_s_own_split_is_not_applied_on_top(job):
    own_split = """
JOB = int(os.environ.get("BUILDKITE_PARALLEL_JOB", 0))
def pytest_collection_modifyitems(items):
    items[:] = items[JOB :: int(os.environ.get("BUILDKITE_PARALLEL_JOB_COUNT", 1))]
"""
    job.write("conftest.py", CONFTEST + own_split)
    job.write("test_x.py")
    job.write("test_y.py", "import os\ndef test_a(): assert os.environ['BUILDKITE_PARALLEL_JOB']")
    shards, ran = job.run([PYTEST])
    assert (statuses(shards), len(ran)) == ([0, 0], 3)


def test_the_workers_of_xdist_split_alike(job):
    pytest.importorskip("xdist")
    job.write("test_y.py")
    commands = [f"{PYTEST} -p xdist.plugin -n1 --basetemp=.tmp --junitxml=r.xml"]
    shards, ran = job.run(commands, expect={"junit": "r.xml", "tests": 2})
    assert (statuses(shards), len(ran)) == ([0, 0], 2)


@pytest.mark.parametrize(("index", "count"), [("", ""), ("2", "2"), ("0", "3")])
def test_a_shard_that_does_not_know_its_place_runs_nothing(job, index, count):
    job.agent.env |= {"BUILDKITE_PARALLEL_JOB": index, "BUILDKITE_PARALLEL_JOB_COUNT": count}
    done = job.agent.run(commands=["echo ran", PYTEST], shard={"minutes": 1})
    assert (done.returncode, done.lines) == (1, [])


def test_the_log_says_if_nothing_was_split(job):
    shards, _ = job.run(["[ -e tests ] || exit 0", PYTEST])
    assert ["no pytest run was split" in shard.errors for shard in shards] == [True, True]
