import pytest


def test_only_a_command_that_runs_needs_a_timeout(said):
    steps = [
        {"label": "bare", "command": "a"},
        {"command": "b", "timeout_in_minutes": "${T?}"},
        {"command": "c", "timeout": 5},
        {"command": "d", "skip": "broken"},
        {"trigger": "other"},
        "wait",
    ]
    assert said("no-timeout", *steps) == ['"bare" has no timeout_in_minutes']


@pytest.mark.parametrize(
    ("command", "minutes"),
    [
        ("timeout 20m pytest", 20),
        ("timeout 1200 pytest", 20),
        ("cd x && timeout -k 30s --signal TERM 0.5h pytest", 30),
        ("timeout 15m pytest a\ntimeout 10m pytest b", 25),
        ("docker run image bash -c 'timeout 1h pytest'", 60),
        ("timeout ${LIMIT:-25m} pytest", 25),
    ],
)
def test_an_inner_timeout_with_no_room(said, command, minutes):
    [message] = said("inner-timeout", {"command": command, "timeout_in_minutes": 20})
    assert f" {minutes} minutes, but the step stops them after 20" in message


@pytest.mark.parametrize(
    "command",
    [
        "timeout 19m pytest",
        "timeout -k 30m 5m pytest",
        "timeout 15m bash -c 'timeout 14m pytest a; timeout 14m pytest b'",
        "if x; then timeout 15m pytest a; else timeout 15m pytest b; fi",
        "timeout 2h serve &\npytest",
        "timeout $$LIMIT pytest",
        "pytest --timeout 3600",
        "echo timeout 30m",
    ],
)
def test_an_inner_timeout_with_room(said, command):
    assert said("inner-timeout", {"command": command, "timeout_in_minutes": 20}) == []


def test_cleanup_minutes_take_from_the_room(check):
    [finding] = check("jobs: {a: {commands: timeout 15m pytest, cleanup_minutes: 5}}")
    assert "15 minutes, but the step stops them after 15" in finding.message


def test_a_timeout_in_before_takes_from_the_room_too(check):
    [finding] = check("jobs: {a: {before: timeout 5m fetch, commands: timeout 15m pytest}}")
    assert "20 minutes, but the step stops them after 20" in finding.message


def test_check_says_no_timeout_once_for_each_file(project):
    project.jobs("jobs: {a: {commands: x}, b: {commands: y}, c: {commands: z}}")
    project.write("platforms/jobs/other.yml", "jobs: {d: {commands: w}}")
    project.run("lock").ok()
    assert [finding["message"] for finding in project.run("check", "--format=json").json] == [
        '"a" has no timeout_in_minutes (in amd/ready and 3 more) (and 2 more steps in this file)',
        '"d" has no timeout_in_minutes (in amd/ready and 3 more)',
    ]
