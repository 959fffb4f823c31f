"""Every command and the API take the same names for a job."""

import pytest

import pipegen

NAMES = ["core", "CORE", "amd-ready-core", "Core tests", ":zap: core tests", "co*", "Fast", "F?st"]


@pytest.fixture
def shop(project):
    project.write("tests/test_core.py", "def test_core(): pass")
    project.write("tests/test_other.py", "def test_other(): pass")
    project.write(
        "junit.xml",
        '<testsuite><testcase file="tests/test_core.py" name="t" time="9"/></testsuite>',
    )
    project.jobs("""
        jobs:
          core: {label: ":zap: Core tests", group: Fast, commands: [pytest tests/test_core.py]}
          other: {commands: [pytest tests/test_other.py]}
    """)
    project.commit()
    return project


@pytest.mark.parametrize("name", NAMES)
def test_a_name_means_the_same_job_everywhere(shop, name):
    assert list(shop.steps("amd", "ready", "--only", name))[1:] == ["amd-ready-core"]
    explained = shop.run("explain", name, "--format=json").ok().json
    assert {row["job"] for row in explained["pipelines"]} == {explained["job"]} == {"core"}
    tests = shop.run("tests", "--job", name).ok().stdout
    assert "test_core" in tests and "test_other" not in tests
    shop.run("measure", "amd", "--level=ready", "--job", name, "junit.xml").ok()
    assert "amd/ready/core" in shop.read("platforms/timings.json")
    pipeline = pipegen.load(shop.path).render("amd", "ready")
    assert name in pipeline and pipeline.job(name).name == "core"


@pytest.mark.parametrize(
    "command",
    [
        ["render", "amd", "--level=ready", "--only"],
        ["explain"],
        ["tests", "--job"],
        ["measure", "amd", "--level=ready", "junit.xml", "--job"],
    ],
)
def test_a_typo_gets_the_same_hint(shop, command):
    [finding] = shop.run(*command, "cor").findings
    assert 'no job or group "cor"' in finding and 'did you mean "core"?' in finding


def test_a_name_of_both_a_family_and_a_group_means_both(project):
    project.jobs(
        "jobs: {a: {group: E2E, commands: x}, e2e: {variants: [p], commands: x}, b: {commands: x}}"
    )
    assert list(project.steps("amd", "ready", "--only=e2e"))[1:] == [
        "amd-ready-a",
        "amd-ready-e2e-p",
    ]
