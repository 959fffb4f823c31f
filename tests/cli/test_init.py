"""`pipegen init`."""

import json
import shlex
import shutil

import pytest
import yaml

from tests.support.paths import REPOSITORY
from tests.support.workspace import Workspace

URL = "ssh://git@git.example.invalid/ci/pipegen.repository.git"


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


def entry_commands(folder, name):
    """What the step installs, and the arguments of pipegen."""
    [step] = yaml.safe_load(folder.read(name))["steps"]
    url, ref, _, *arguments, _ = shlex.split(step["commands"][0].partition("\n")[0])[3:]
    return f"git+{url}@{ref}", arguments


@pytest.mark.parametrize("options", [[], ["--gate"]])
def test_the_starter_renders_and_passes_its_checks(folder, options):
    folder.run("init", "--pipegen", URL, *options).ok()
    assert folder.run("render", "cuda", "--level", "ready").ok().stderr == ""
    folder.commit()
    folder.run("lock").ok()
    assert folder.run("check").ok().findings == []
    assert folder.run("lint", ".buildkite/entry-amd.yml").ok().findings == []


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


def test_the_entry_steps_pin_the_commit_that_pip_installed(folder, tmp_path):
    vcs = {"vcs": "git", "commit_id": "a" * 40, "requested_revision": "main"}
    env = installed_copy(tmp_path, {"url": "https://me:s3cret@host.invalid/p.git", "vcs_info": vcs})
    assert "s3cret" not in folder.spawn("init", env=env).ok().stderr
    source, _ = entry_commands(folder, ".buildkite/entry-cuda.yml")
    assert source == f"git+https://host.invalid/p.git@{'a' * 40}"


def test_the_entry_steps_pin_the_clone_that_pip_installed(folder, tmp_path):
    clone = Workspace(tmp_path / "my clone")
    commit = clone.commit()
    clone.git("remote", "add", "origin", "git@host.invalid:ci/p.git")
    env = installed_copy(tmp_path, {"url": clone.path.as_uri(), "dir_info": {}})
    assert "push it" in folder.spawn("init", env=env).ok().stderr
    source, _ = entry_commands(folder, ".buildkite/entry-cuda.yml")
    assert source == f"git+ssh://git@host.invalid/ci/p.git@{commit}"


def test_a_wheel_in_another_projects_repository_asks_for_the_url(folder):
    folder.commit()
    env = installed_copy(folder.path)
    assert "init --pipegen URL" in folder.spawn("init", env=env).ok().stderr
    assert not (folder.path / ".buildkite").exists()
    folder.spawn("init", "--pipegen", "https://token@host.invalid/p.git?key=1", env=env).ok()
    source, _ = entry_commands(folder, ".buildkite/entry-cuda.yml")
    assert source == "git+https://host.invalid/p.git@HEAD"


@pytest.mark.parametrize(
    ("where", "entry"),
    [
        (".", ".buildkite/entry-amd.yml"),
        (".buildkite", ".buildkite/entry-amd.yml"),
        ("my ci", "my ci/.buildkite/entry-amd.yml"),
    ],
)
def test_the_steps_work_from_the_top_of_the_checkout(folder, where, entry):
    folder.commit()
    folder.run("init", where, "--pipegen", URL, "--pipegen-ref", "0f3c9e1", "--gate").ok()
    source, arguments = entry_commands(folder, entry)
    assert source == f"git+{URL}@0f3c9e1"
    pipeline = folder.run(*arguments, "--branch", "main", "--dry-run", "--format=json").ok().json
    gate, *jobs = pipeline["steps"]
    assert (folder.path / shlex.split(gate["commands"][0])[1]).is_file()
    assert [job["depends_on"] for job in jobs] == [["amd-portability"]] * 2


@pytest.mark.parametrize(
    "existing",
    [
        "platforms/mine.yml",
        ".buildkite/platforms/pipegen.yml",
        ".buildkite/entry-amd.yml",
        "platforms/schema/jobs.json",
    ],
)
def test_nothing_is_overwritten_or_half_written(folder, existing):
    folder.write(existing, "mine")
    before = contents(folder)
    [finding] = folder.run("init").findings
    assert f"{existing} exists, so nothing was written" in finding
    assert contents(folder) == before


@pytest.mark.parametrize(
    "address", ["git@git.example.invalid:ci/pipegen.repository.git", f"git+{URL}"]
)
def test_the_url_may_be_written_as_for_git_or_pip(project, address):
    project.run("init", "--pipegen", address, "--pipegen-ref", "v1").ok()
    assert entry_commands(project, ".buildkite/entry-amd.yml")[0] == f"git+{URL}@v1"


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("pipegen.repository.git", "pipegen's address must be a git URL"),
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


@pytest.mark.parametrize(
    ("options", "added"),
    [
        (["--gate"], {"portability.sh", "portability.toml"}),
        (["--pipegen", URL], {"entry-amd.yml", "entry-cuda.yml"}),
    ],
)
def test_an_existing_project_gets_only_what_is_asked_for(project, options, added):
    before = contents(project)
    project.run("init", *options).ok()
    after = contents(project)
    assert {path.name for path in after.keys() - before.keys()} == added
    assert after.items() >= before.items()
    assert project.run("init", *options).status == 1


def test_the_starters_nightly_runs_whatever_the_last_commit_changed(folder):
    folder.run("init").ok()
    changed = folder.write("changed.txt", "docs/index.md")
    assert folder.steps("amd", "auto", "--env", "NIGHTLY=1", "--changed-files", changed)
