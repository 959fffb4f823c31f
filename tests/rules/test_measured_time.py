"""The rules that read platforms/timings.json."""

import json

import pytest


@pytest.fixture
def measured(project):
    """Takes each job's minutes, or a map of them by file, with the rest under `overhead`."""

    def write(**jobs):
        entries = {}
        for name, minutes in jobs.items():
            parts = minutes if isinstance(minutes, dict) else {"overhead": minutes}
            files = {file: 60 * own for file, own in parts.items() if file != "overhead"}
            key = f"amd/{'setup' if name == 'image' else 'ready'}/{name}"
            entries[f"{key}/mi300"] = {"seconds": 60 * sum(parts.values()), "files": files}
        project.write("platforms/timings.json", json.dumps({"version": 1, "jobs": entries}))

    return write


@pytest.mark.parametrize(
    ("minutes", "said"),
    [
        ({"a": 10, "b": 10}, None),
        ({"a": 6, "b": 6, "c": 6}, "the slowest takes 12.0; raise max or minutes"),
        ({"a": 9, "b": 1, "overhead": 2}, "split the file a, which takes 9.0"),
        ({"a": 1, "b": 1, "overhead": 10}, "each shard spends 10.0 outside the tests"),
        (11, "add a JUnit report"),
    ],
)
def test_a_job_that_cannot_fit_is_told_why(check, measured, minutes, said):
    measured(a=minutes)
    findings = check("jobs: {a: {commands: [pytest], shard: {minutes: 10, max: 2}}}")
    assert [(f.rule, said in f.message) for f in findings] == [("shard-too-slow", True)] * bool(
        said
    )


@pytest.mark.parametrize(
    ("minutes", "fields", "is_near"),
    [
        (15, "", False),
        (16, "", True),
        (13, "cleanup_minutes: 5", True),
        (16, "skip: broken", False),
        ({"x": 12, "y": 12}, "shard: {minutes: 15}", False),
    ],
)
def test_a_job_that_is_close_to_its_timeout(check, measured, minutes, fields, is_near):
    measured(a=minutes)
    findings = check(f"jobs: {{a: {{commands: [pytest], {fields}}}}}")
    assert [finding.rule for finding in findings] == ["near-timeout"] * is_near


@pytest.mark.parametrize(("needs", "is_over"), [("a", True), ("unmeasured", False)])
def test_the_budget_is_for_the_longest_chain_after_setup(project, check, measured, needs, is_over):
    project.append(
        "platforms/amd.yml",
        """
        levels: {ready: {budget_minutes: 20}}
        setup: {image: {hardware: mi300, commands: [build], timeout_in_minutes: 60}}
        """,
    )
    measured(image=30, a=11, b=10)
    findings = check(f"""
        jobs:
          a: {{commands: [a]}}
          unmeasured: {{commands: [u]}}
          b: {{commands: [b], depends_on: {needs}}}
        """)
    said = "amd/ready is expected to take 21.0 minutes, over its budget of 20"
    said += "; its longest chain is a, b"
    assert [(f.file, f.message) for f in findings] == [("platforms/amd.yml", said)] * is_over
