"""`pipegen init`."""

import json
import os
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

import pipegen
from tests.support.job_runner import run_step, uploaded
from tests.support.paths import REPOSITORY
from tests.support.workspace import Workspace

URL = "ssh://git@git.example.invalid/ci/pipegen.git"


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


def pinned(folder, name=".buildkite/pipegen"):
    constants = runpy.run_path(folder.path / name)
    return f"{constants['URL']}@{constants['REF']}"


def step_in(folder, name):
    [step] = uploaded(yaml.safe_load(folder.read(name)))["steps"]
    return step


def added_by(folder, *options):
    """The names of the new files. No other file may change."""
    before = contents(folder)
    folder.run("init", *options).ok()
    after = contents(folder)
    assert after.items() >= before.items()
    return {path.name for path in after.keys() - before.keys()}


@pytest.mark.parametrize("options", [[], ["--gate"]])
def test_the_starter_passes_a_strict_check_before_and_after_its_commit(folder, options):
    folder.write("tests/unit/test_a.py", "def test_a(): pass")
    folder.commit()
    folder.run("init", "--pipegen", URL, *options).ok()
    for _ in range(2):
        assert folder.run("check", "--strict").ok().stderr.startswith("pipegen: passed")
        folder.commit()
    folder.run("lint", "--strict", ".buildkite").ok()
    names = {pipeline.name for pipeline in pipegen.load(folder.path).pipelines()}
    platforms, levels = ("cuda", "amd", "intel", "npu"), ("ready", "merge", "nightly")
    assert names == {f"{platform}/{level}" for platform in platforms for level in levels}
    schema = "platforms/schema/jobs.json"
    assert folder.git("check-attr", "linguist-generated", schema).endswith(": set")
    assert folder.read(schema) == folder.run("schema", "jobs").stdout
    assert len(folder.read(".buildkite/entry-amd.yml").splitlines()) < 30


def test_it_names_the_new_files_that_git_ignores_and_the_tests_that_it_leaves(folder):
    for name in ("tests/test_a.py", "examples/speed_test.py"):
        folder.write(name, "def test_a(): pass")
    folder.write(".gitignore", "*.lock")
    folder.commit()
    log = folder.run("init", "--platform=amd").ok().stderr
    assert "git add -f platforms/pipegen.lock\n" in log
    assert "no job runs examples/speed_test.py" in log


PASSES = "import app\ndef test_it(): pass"
FAILS = "raise ImportError"


@pytest.mark.parametrize(
    "files",
    [
        {"app.py": "", "tests/unit/test_a.py": PASSES, "tests/b_test.py": PASSES},
        {"app/__init__.py": "", "app/test_a.py": PASSES, "test_b.py": PASSES},
        {"src/app/__init__.py": "", "my tests/test_a.py": PASSES},
        {
            "pytest.ini": "[pytest]\ntestpaths = t/unit\npython_files = check_*.py",
            "app.py": "",
            "t/unit/check_a.py": PASSES,
            "t/manual/check_b.py": FAILS,
        },
        {
            "conftest.py": "collect_ignore = ['examples']",
            "app.py": "",
            "tests/test_a.py": PASSES,
            "examples/test_b.py": FAILS,
        },
        {
            "a/pyproject.toml": "",
            "a/app.py": "",
            "a/tests/test_it.py": PASSES,
            "b/setup.py": "",
            "b/src/app.py": "",
            "b/tests/test_it.py": PASSES,
        },
        {"pyproject.toml": "", "a/setup.py": "", "a/app.py": "", "a/tests/test_it.py": PASSES},
        {"python/app.py": "", "test_a.py": PASSES, "third_party/x/test_b.py": FAILS},
    ],
    ids=[
        "flat",
        "scattered",
        "src",
        "testpaths",
        "collect_ignore",
        "two-projects",
        "workspace",
        "vendored",
    ],
)
def test_the_jobs_run_the_tests_that_the_projects_pytest_runs(folder, files, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name, text in files.items():
        folder.write(name, text)
    folder.commit()
    folder.run("init", ".buildkite", "--platform=npu").ok()
    folder.commit()
    folder.run("check", "--strict").ok()
    for step in folder.steps("npu").values():
        done = run_step(step, folder.path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
        assert done.returncode == 0, done.stdout + done.stderr
    reports = "".join(path.read_text() for path in folder.path.glob("results/*.xml"))
    assert reports.count("<testcase ") == list(files.values()).count(PASSES)


def test_the_job_gets_the_gpus_that_the_tests_ask_for(folder):
    mark = '@pytest.mark.skipif(torch.cuda.device_count() < 3, reason="")'
    folder.write("tests/test_a.py", f"import pytest, torch\n{mark}\ndef test_a(): pass")
    folder.run("init").ok()
    folder.commit()
    folder.run("check", "--strict").ok()
    assert pipegen.load(folder.path).render("cuda", "ready").job("unit").gpus == 4


def test_it_says_so_if_there_are_no_tests(folder):
    assert "found no pytest tests" in folder.run("init").ok().stderr


def test_it_ends_with_what_to_set_in_buildkite(folder):
    said = folder.run("init", "--platform=AMD,npu", "--queue=my $queue").ok().stderr
    assert re.findall(r"pipeline upload \.buildkite/(.*)", said) == [
        *("review.yml", "entry-amd.yml", "entry-npu.yml")
    ]
    assert 'the queue "my $queue"' in said
    assert "amd-mi300-1, ascend-a2-1" in said
    assert step_in(folder, ".buildkite/review.yml")["agents"] == {"queue": "my $queue"}


def test_a_second_run_adds_only_what_is_missing(folder):
    folder.run("init", "--platform=amd", "--queue=cpu$", "--pipegen", URL, "--pipegen-ref=v1").ok()
    assert added_by(folder) == set()
    assert "edit its first lines" in folder.run("init", "--pipegen-ref=v2").ok().stderr
    assert pinned(folder) == f"{URL}@v1"
    folder.write("platforms/tpu.yml", folder.read("platforms/amd.yml"))
    assert added_by(folder) == {"entry-tpu.yml"}
    assert step_in(folder, ".buildkite/entry-tpu.yml")["agents"] == {"queue": "cpu$"}
    assert added_by(folder, "--platform=intel") == {"intel.yml", "entry-intel.yml"}
    assert added_by(folder, "--gate") == {"portability.sh", "portability.toml"}


def test_entry_steps_of_an_earlier_release_are_kept(project):
    project.write(".buildkite/entry-amd.yml", "steps: [{command: old, agents: {queue: small}}]")
    said = project.run("init", "--pipegen", URL).ok().stderr
    assert "to make .buildkite/entry-amd.yml use the launcher, delete it" in said
    assert step_in(project, ".buildkite/entry-amd.yml")["command"] == "old"
    assert step_in(project, ".buildkite/entry-cuda.yml")["agents"] == {"queue": "small"}
    assert pipegen.load(project.path).platforms == ("amd", "cuda")


def installed_copy(tmp_path, record=None):
    """pipegen as pip leaves it, with its record of where it came from."""
    site = tmp_path / "site"
    shutil.copytree(REPOSITORY / "pipegen", site / "pipegen")
    for name in ("templates", "platforms"):
        shutil.copytree(REPOSITORY / name, site / "pipegen/_bundled" / name)
    info = Workspace(site / "pipegen-0.1.0.dist-info")
    info.write("METADATA", "Metadata-Version: 2.1\nName: pipegen\nVersion: 0.1.0\n")
    if record:
        info.write("direct_url.json", json.dumps(record))
    return {"PYTHONPATH": str(site)}


def test_the_launcher_pins_the_commit_that_pip_installed(folder, tmp_path):
    vcs = {"vcs": "git", "commit_id": "a" * 40, "requested_revision": "main"}
    env = installed_copy(tmp_path, {"url": "https://me:s3cret@host.invalid/p.git", "vcs_info": vcs})
    assert "s3cret" not in folder.spawn("init", env=env).ok().stderr
    assert pinned(folder) == f"https://host.invalid/p.git@{'a' * 40}"


def test_the_launcher_pins_the_clone_that_pip_installed(folder, tmp_path):
    clone = Workspace(tmp_path / "my clone")
    commit = clone.commit()
    clone.git("remote", "add", "origin", "git@host.invalid:ci/p.git")
    env = installed_copy(tmp_path, {"url": clone.path.as_uri(), "dir_info": {}})
    assert "push it" in folder.spawn("init", env=env).ok().stderr
    assert pinned(folder) == f"ssh://git@host.invalid/ci/p.git@{commit}"


def test_a_wheel_in_another_projects_repository_asks_for_the_url(folder):
    folder.commit()
    env = installed_copy(folder.path)
    assert "init --pipegen URL" in folder.spawn("init", env=env).ok().stderr
    assert not (folder.path / ".buildkite").exists()
    folder.spawn("init", "--pipegen", "https://token@host.invalid/p.git?key=1", env=env).ok()
    assert pinned(folder) == "https://host.invalid/p.git@HEAD"


@pytest.mark.parametrize(
    ("where", "steps"),
    [(".", ".buildkite"), (".buildkite", ".buildkite"), ("my $ci", "my $ci/.buildkite")],
)
def test_the_steps_work_from_the_top_of_the_checkout(folder, where, steps):
    folder.commit()
    folder.run("init", where, "--pipegen", URL, "--pipegen-ref", "0f3c9e1", "--gate").ok()
    launcher, *arguments = shlex.split(step_in(folder, f"{steps}/entry-amd.yml")["command"])
    assert pinned(folder, launcher) == f"{URL}@0f3c9e1"
    assert os.access(folder.path / launcher, os.X_OK)
    pipeline = folder.run(*arguments, "--branch", "main", "--dry-run", "--format=json").ok().json
    gate, job = uploaded(pipeline["steps"])
    assert (folder.path / shlex.split(gate["commands"][-1])[1]).is_file()
    assert job["depends_on"] == ["amd-portability"]


@pytest.mark.parametrize("name", [".buildkite/review.yml", "platforms/schema/jobs.json"])
def test_a_file_that_is_there_is_kept(folder, name):
    folder.write(name, "mine")
    assert f"kept {name}" in folder.run("init").ok().stderr
    assert folder.read(name) == "mine"


@pytest.mark.parametrize(
    ("existing", "option", "message"),
    [
        ("platforms/mine.yml", "--gate", "nothing was written; try `pipegen init .buildkite`"),
        (".buildkite/platforms/pipegen.yml", "--gate", "expected a map"),
        (".buildkite/pipegen/mine.py", "--gate", "is in the way"),
        ("README.md", "--platform=cdua", 'did you mean "cuda"'),
        ("README.md", "--constraints=pins.txt", "cannot read pins.txt"),
    ],
)
def test_a_refusal_writes_nothing(folder, existing, option, message):
    folder.write(existing, "mine")
    before = contents(folder)
    [finding] = folder.run("init", option).findings
    assert message in finding
    assert contents(folder) == before


@pytest.mark.parametrize("address", ["git@git.example.invalid:ci/pipegen.git", f"git+{URL}"])
def test_the_url_may_be_written_as_for_git_or_pip(project, address):
    project.run("init", "--pipegen", address, "--pipegen-ref", "v1").ok()
    assert pinned(project) == f"{URL}@v1"


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("pipegen.git", "pipegen's address must be a git URL"),
        (f"{URL}@v1", "use --pipegen-ref"),
        (f"{URL}#subdirectory=tools", "no @REF or #"),
        ("https://me:s3/cret@host.invalid/p.git", "no @REF or #"),
    ],
)
def test_a_bad_url_writes_nothing(folder, address, message):
    [finding] = folder.run("init", "--pipegen", address).findings
    assert message in finding
    assert "cret" not in finding
    assert contents(folder) == {}


def test_the_starters_nightly_runs_whatever_the_last_commit_changed(folder):
    folder.run("init").ok()
    changed = folder.write("changed.txt", "docs/index.md")
    assert folder.steps("amd", "auto", "--env", "NIGHTLY=1", "--changed-files", changed)


def test_the_launcher_keeps_its_line_ends_in_a_clone_that_wants_crlf(folder):
    folder.git("init")
    folder.run("init", "--pipegen", URL).ok()
    folder.commit()
    folder.git("clone", "--config=core.autocrlf=true", ".", "clone")
    assert b"\r" in (folder.path / "clone/platforms/amd.yml").read_bytes()
    assert b"\r" not in (folder.path / "clone/.buildkite/pipegen").read_bytes()
