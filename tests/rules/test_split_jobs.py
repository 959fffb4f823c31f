"""`check` warns about what gets in the way of `shard` from files that a render does not read."""

import json

import pytest

LIMIT = "[report]\nfail_under = 90"
REPLACES = "export PYTHONPATH=src\n"


def warnings(project, commands, files, **fields):
    job = {"commands": commands, "shard": {"minutes": 5}, "timeout_in_minutes": 30, **fields}
    project.jobs(json.dumps({"jobs": {"a": job}}))
    for name, text in {"t/test_a.py": "def test_a(): pass", **files}.items():
        project.write(name, text)
    project.run("lock").ok()
    project.commit()
    return project.run("check").ok().findings


@pytest.mark.parametrize(
    ("commands", "files", "said"),
    [
        ("pytest", {"pytest.ini": "[pytest]\naddopts = --cov=a --cov-fail-under=9"}, "first shard"),
        ("pytest --cov=a", {".coveragerc": LIMIT}, "first shard"),
        (
            ". ./e.sh; pytest --cov=a",
            {"e.sh": "export PYTEST_ADDOPTS=--cov-fail-under=9"},
            "first shard",
        ),
        ("coverage run -m pytest; coverage xml", {".coveragerc": LIMIT}, "`coverage xml`"),
        ("coverage run -m pytest; coverage report --fail-under 9", {}, "`coverage report`"),
        ("bash -ec '. ./e.sh; pytest'", {"e.sh": REPLACES}, "replaces PYTHONPATH"),
        ("pytest; bash more.sh", {"more.sh": f"{REPLACES}pytest t"}, "replaces PYTHONPATH"),
        ("pytest; . ./e.sh", {"e.sh": "python -m unittest"}, "in e.sh runs its tests in every"),
    ],
)
def test_an_obstacle_is_a_warning(project, commands, files, said):
    [finding] = warnings(project, commands, files)
    assert said in finding
    assert finding.endswith("[shard-mismatch]")


@pytest.mark.parametrize(
    ("commands", "files"),
    [
        ("pytest", {".coveragerc": LIMIT}),
        ("pytest --cov=a", {".coveragerc": "[report]\nfail_under = 0"}),
        ("coverage run -m pytest; coverage xml --fail-under=0", {".coveragerc": LIMIT}),
        (". ./e.sh; timeout 60 pytest", {"e.sh": REPLACES}),
        ("pytest; bash more.sh", {"more.sh": "PYTHONPATH=src:$PYTHONPATH pytest t"}),
    ],
)
def test_what_the_shards_cope_with_passes(project, commands, files):
    assert warnings(project, commands, files) == []


@pytest.mark.parametrize("mount", [False, True, None])
def test_shards_in_a_container_need_the_agent_to_add_up(project, mount):
    entry = {"seconds": 480, "files": {"x": 240, "y": 240}}
    timings = json.dumps({"version": 1, "jobs": {"amd/ready/a/mi300": entry}})
    docker = {} if mount is None else {"options": {"mount-buildkite-agent": mount}}
    fields = {"runner": "docker", "image": "app", "docker": docker, "expect": {"junit": "r.xml"}}
    found = warnings(
        project, "pytest --junitxml=r.xml", {"platforms/timings.json": timings}, **fields
    )
    assert ["[missing-agent]" in finding for finding in found] == ([True] if mount is False else [])
