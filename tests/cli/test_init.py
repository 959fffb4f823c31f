"""`pipegen init`."""

import shlex

import pytest
import yaml

from pipegen import __version__

URL = "ssh://git@git.example.invalid/ci/pipegen.git"


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


def entry_commands(folder, name):
    """The arguments of pip and of pipegen."""
    [step] = yaml.safe_load(folder.read(name))["steps"]
    *_, install, upload = map(shlex.split, step["commands"])
    return install[-1], upload[1:]


@pytest.mark.parametrize("options", [[], ["--gate"]])
def test_the_starter_renders_and_passes_its_checks(folder, options):
    folder.run("init", *options).ok()
    assert folder.run("render", "cuda", "--level", "ready").ok().stderr == ""
    folder.commit()
    folder.run("lock").ok()
    assert folder.run("check").ok().findings == []
    assert folder.run("lint", ".buildkite/entry-amd.yml").ok().findings == []


def test_the_entry_steps_have_a_placeholder_until_a_url_is_given(folder):
    result = folder.run("init").ok()
    source, _ = entry_commands(folder, ".buildkite/entry-cuda.yml")
    assert source == f"git+https://git.example.invalid/pipegen.git@v{__version__}"
    assert "put in your own" in result.stderr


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


def test_a_bad_url_writes_nothing(folder):
    [finding] = folder.run("init", "--pipegen", "pipegen.git").findings
    assert finding.startswith("pipegen: error: pipegen's address must be a git URL")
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
