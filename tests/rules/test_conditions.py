import pytest

MAIN, TAG = 'build.branch == "main"', "build.tag != null"


@pytest.mark.parametrize(
    "condition",
    [
        'build.branch = "main"',
        'build.brnach == "main"',
        'build.state == "failed"',
        "$BAD",
        "${X:-<}",
    ],
)
def test_a_condition_that_buildkite_cannot_evaluate(said, condition):
    group = {"group": "g", "if": condition, "steps": [{"command": "make", "if": condition}]}
    assert len(said("bad-condition", group, env={"BAD": "a and b"})) == 2


@pytest.mark.parametrize(
    "condition",
    [MAIN, "build.tag =~ /^v1$$/", "$FROM_THE_BUILD", 'build.source == "${SOURCE?}"', "${X:-true}"],
)
def test_a_condition_is_judged_as_upload_leaves_it(said, condition):
    assert said("bad-condition", {"command": "make", "if": condition}) == []


def test_a_notification_has_more_variables(said):
    notify = [
        {"email": "a@example.invalid", "if": f'build.{v} == "failed"'} for v in ("state", "x")
    ]
    [message] = said("bad-condition", "wait", notify=notify)
    assert "build.x" in message


def warnings(said, dependency, dependant):
    first = {"key": "b", "command": "build", **dependency}
    return said("conditional-dependency", first, {"command": "t", "depends_on": "b", **dependant})


@pytest.mark.parametrize(
    ("dependency", "dependant"),
    [
        ({"if": MAIN}, {}),
        ({"if": f"{MAIN} && {TAG}"}, {"if": MAIN}),
        ({"if": MAIN}, {"if": f"{MAIN} || {TAG}"}),
        ({"branches": "main"}, {"branches": "main dev"}),
        ({"branches": "release/*"}, {}),
        ({"skip": "broken"}, {}),
        ({"if": MAIN}, {"if": TAG}),
        ({"branches": "release/*"}, {"branches": "main"}),
    ],
)
def test_a_dependency_that_runs_in_fewer_builds(said, dependency, dependant):
    assert len(warnings(said, dependency, dependant)) == 1


@pytest.mark.parametrize(
    ("dependency", "dependant"),
    [
        ({}, {"if": MAIN}),
        ({"if": MAIN}, {"if": "(build.branch=='main')"}),
        ({"if": MAIN}, {"if": f"{TAG} && {MAIN}"}),
        ({"if": f"{MAIN} || {TAG}"}, {"if": "!(build.tag == null)"}),
        ({"if": 'build.branch != "dev"'}, {"if": MAIN}),
        ({"if": "build.branch =~ /^ma/"}, {"if": MAIN}),
        ({"if": MAIN}, {"branches": "main"}),
        ({"branches": "!dev"}, {"branches": ["main"]}),
        ({"if": MAIN}, {"allow_dependency_failure": True}),
        ({"if_changed": "src/**"}, {}),
        ({"if": "env('BUILDKITE_BRANCH') == 'main'"}, {"branches": "main"}),
        ({"if": MAIN}, {"if": f"$HAS_FILE && {MAIN}"}),
        ({"if": MAIN}, {"label": "Notify the team"}),
    ],
)
def test_a_dependency_that_runs_whenever_it_is_needed(said, dependency, dependant):
    assert warnings(said, dependency, dependant) == []


def test_a_groups_condition_is_its_members_too(said):
    build = {"group": "a", "if": MAIN, "steps": [{"key": "b", "command": "build"}]}
    test = {"command": "test", "depends_on": "b"}
    assert len(said("conditional-dependency", build, test)) == 1
    assert said("conditional-dependency", build, {"group": "t", "if": MAIN, "steps": [test]}) == []


def test_alternatives_and_conditional_block_steps_are_deliberate(said):
    steps = [
        {"key": "a", "command": "build release", "if": MAIN},
        {"key": "b", "command": "build debug", "if": 'build.branch != "main"'},
        {"key": "gate", "block": "Go?", "if": TAG},
        {"command": "test", "depends_on": ["a", "b", "gate"]},
    ]
    assert said("conditional-dependency", *steps) == []


def test_a_dependency_for_another_kind_of_build_is_deliberate(said):
    steps = [{"key": "a", "command": "build"}, {"key": "b", "command": "deploy", "if": MAIN}]
    release = {"command": "release", "if": TAG, "depends_on": ["a", "b"]}
    assert said("conditional-dependency", *steps, release) == []


def test_a_group_runs_only_when_a_job_in_it_does(said):
    sometimes = {"command": "a", "if": "build.tag != null"}

    def alarms(*members):
        group = {"group": "g", "key": "g", "steps": list(members)}
        return said("conditional-dependency", group, {"command": "z", "depends_on": "g"})

    assert len(alarms(sometimes, "wait")) == 1
    assert alarms(sometimes, {"command": "b"}) == []
