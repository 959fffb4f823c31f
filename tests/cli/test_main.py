import json
import os
import stat
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
import yaml

from pipegen import __version__
from tests.support.paths import REPOSITORY
from tests.support.workspace import Workspace

JOB = "jobs: {a: {commands: make}}"
RENDER = ("render", "amd", "--level", "ready")
OFFICIAL_SCHEMA = Path(find_spec("buildkite_sdk").origin).with_name("schema.json")


def test_version_and_help(folder):
    assert folder.run("--version").ok().stdout == f"pipegen {__version__}\n"
    overview = folder.run("--help").ok().stdout.partition("commands:\n")[2].partition("\n\n")[0]
    for line in overview.splitlines():
        command = line.split()[0]
        assert f"usage: pipegen {command}" in folder.run(command, "--help").ok().stdout


@pytest.mark.parametrize(
    "arguments", [(), ("rendr",), ("render",), ("render", "amd"), (*RENDER, "--format=xml")]
)
def test_wrong_usage(project, arguments):
    project.jobs(JOB)
    result = project.run(*arguments)
    assert (result.status, result.stdout) == (2, "")
    assert "usage: pipegen" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("adm", "ready"), 'unknown platform "adm"; did you mean "amd"?'),
        (("amd", "ready,merg"), 'unknown level "merg"; did you mean "merge"?'),
        (("amd", ""), 'unknown level ""'),
        (("amd", "ready", "--only", ""), 'no job or group ""'),
        (("amd", "ready", "-C", "nowhere"), "cannot enter nowhere"),
    ],
)
def test_a_mistyped_name_is_bad_input(project, arguments, message):
    project.jobs(JOB)
    assert message in project.refused(*arguments)[0]


@pytest.mark.parametrize(
    "arguments", [("lint", "-"), ("import", "-", "--platform=amd", "--level=ready")]
)
def test_a_closed_stdin_is_bad_input(folder, monkeypatch, arguments):
    monkeypatch.setattr("sys.stdin", None)
    result = folder.run(*arguments)
    assert result.status == 1
    assert "cannot read stdin" in result.stdout + result.stderr


def test_a_wrong_folder_never_gives_the_example(folder):
    assert "pipegen init" in folder.refused()[0]


@pytest.mark.parametrize("root", [".", ".buildkite"])
def test_the_project_is_found_from_below_and_with_dash_c(folder, root):
    Workspace(folder.path / root).start().jobs(JOB)
    expected = folder.run(*RENDER).ok().stdout
    assert Workspace(folder.path / "src/deep").run(*RENDER).ok().stdout == expected
    assert Workspace(folder.path.parent).run("-C", "work", "-C", "src", *RENDER).stdout == expected


def test_output_replaces_a_file_whole_or_not_at_all(project):
    target = project.write("out.yml", "old")
    target.chmod(0o640)
    project.jobs("jobs: {a: {comands: make}}")
    project.refused("amd", "ready", "-o", "out.yml")
    assert project.read("out.yml") == "old"

    project.jobs(JOB)
    assert project.run(*RENDER, "-o", "out.yml").ok().stdout == ""
    assert project.read("out.yml") == project.run(*RENDER).stdout
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert {path.name for path in project.path.iterdir()} == {"out.yml", "platforms"}
    assert "cannot write" in project.refused("amd", "ready", "-o", "no/such/folder.yml")[0]


def test_warnings_stay_out_of_the_result(project):
    project.jobs("groups: {unused: }\n" + JOB)
    result = project.run(*RENDER).ok()
    assert "[unused-group]" in result.stderr
    assert yaml.safe_load(result.stdout) == project.render()


@pytest.mark.parametrize("output", ["yaml", "json"])
def test_output_is_the_same_bytes_anywhere(project, output):
    for file in (REPOSITORY / "platforms").rglob("*.yml"):
        project.write(file.relative_to(REPOSITORY), file.read_bytes())
    project.write("platforms/jobs/größe.yml", "jobs: {größe: {commands: echo 🚀}}")
    arguments = ("render", "cuda", "--level=nightly,ready", f"--format={output}")
    expected = project.run(*arguments).ok().stdout
    elsewhere = Workspace(project.path / "src")
    plain_c = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONHASHSEED": "1"}
    latin = {"PYTHONIOENCODING": "latin-1", "PYTHONHASHSEED": "2", "BUILDKITE_COMMIT": "abc"}
    assert "🚀" in expected
    assert project.spawn(*arguments, env=plain_c).ok().stdout == expected
    assert elsewhere.spawn(*arguments, env=latin).ok().stdout == expected


def test_the_example_passes_the_official_schema_as_a_whole(folder):
    validator = jsonschema.Draft7Validator(json.loads(OFFICIAL_SCHEMA.read_bytes()))
    for platform in ("cuda", "amd", "intel", "npu"):
        assert validator.is_valid(folder.render(platform, "nightly", "--example"))


def test_another_schema(project):
    project.jobs("jobs: {a: {commands: make, passthrough: {brand_new: 1}}}")
    assert 'unknown field "brand_new"' in project.refused()[0]
    newer = json.loads(OFFICIAL_SCHEMA.read_bytes())
    newer["definitions"]["commandStep"]["properties"]["brand_new"] = {"type": "integer"}
    project.write("newer.json", json.dumps(newer))
    assert project.steps("amd", "ready", "--schema=newer.json")["amd-ready-a"]["brand_new"] == 1


@pytest.mark.parametrize("content", ["not json", "[]", "{}", '{"type": 1}'])
def test_a_file_that_is_no_schema(project, content):
    project.jobs(JOB)
    project.write("schema.json", content)
    assert "schema.json is not" in project.refused("amd", "ready", "--schema=schema.json")[0]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_an_error(project):
    project.jobs(JOB)
    assert os.strerror(28) in project.refused("amd", "ready", "-o", "/dev/full")[0]
