import pytest

JOB = {"label": "one", "command": "pytest tests/a", "agents": {"queue": "gpu"}}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"timeout_in_minutes": 5, "soft_fail": True, "key": "two"},
        {"command": ["# again", "pytest   tests/a "]},
    ],
)
def test_the_same_work_under_another_name(said, change):
    [message] = said(
        "duplicate-job", JOB, {"group": "g", "steps": [JOB | {"label": "two"} | change]}
    )
    assert message == '"two" does the same work as "one" at pipeline.yml:2'


@pytest.mark.parametrize(
    "change",
    [
        {"command": "pytest tests/b"},
        {"agents": {"queue": "cpu"}},
        {"env": {"MODE": "slow"}},
        {"if": "build.tag != null"},
        {"depends_on": "deploy"},
        {"matrix": ["a", "b"]},
        {"skip": True},
    ],
)
def test_any_real_difference_makes_it_other_work(said, change):
    assert said("duplicate-job", JOB, JOB | change) == []


def test_work_may_be_repeated_after_a_barrier(said):
    assert said("duplicate-job", JOB, "wait", JOB) == []


def test_groups_under_different_conditions_may_hold_the_same_job(said):
    groups = ({"group": "g", "if": f'build.branch == "{b}"', "steps": [JOB]} for b in "ab")
    assert said("duplicate-job", *groups) == []


@pytest.mark.parametrize("command", ["echo gate", 'run "$$BUILDKITE_LABEL"'])
def test_placeholders_and_scripts_that_read_their_label(said, command):
    assert said("duplicate-job", {"command": command}, {"command": command}) == []


@pytest.mark.parametrize("fields", ["runner: script", "after: [echo done]"])
def test_wrapped_commands_are_compared_too(check, fields):
    jobs = [f"{name}: {{commands: pytest {name[0]}, {fields}}}" for name in ("a", "b", "a2")]
    [finding] = check(f"jobs: {{{', '.join(jobs)}}}")
    assert finding.message.startswith('"a2" does the same work as "a"')


def test_one_job_at_two_levels_is_no_duplicate(check):
    assert not check("jobs: {a: {commands: pytest, levels: [ready, merge]}}")
