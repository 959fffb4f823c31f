import pytest

from pipegen.buildkite.steps import copies, matrix_cells

SETUP = {"os": ["linux", "mac"], "arch": ["x86", "arm"]}
JOB = {"command": "make {{matrix.os}} {{ matrix.arch }}", "matrix": {"setup": SETUP}}


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"concurrency": 1, "concurrency_group": "{{matrix.os}}"}, "in concurrency_group"),
        ({"artifact_paths": "{{matrix.os}}/*"}, "in artifact_paths"),
        ({"if": 'build.branch == "{{matrix.os}}"'}, "in if"),
        ({"env": {"A_{{matrix.os}}": "1"}}, "name of a variable"),
        ({"label": "{{matrix.oss}}"}, 'did you mean "{{matrix.os}}"'),
        ({"label": "{{matrix}}"}, "names no dimension"),
        ({"label": "{{os}}"}, "not a matrix token"),
        ({"label": "{matrix.os}"}, "not a matrix token"),
        ({"label": "{{ matrix['os'] }}"}, "not a matrix token"),
        ({"command": "make {{matrix}}", "matrix": None}, "has no matrix"),
        ({"label": "shard %n"}, "without parallelism"),
    ],
)
def test_a_token_that_stays_as_it_is(said, fields, fault):
    [message] = said("unreplaced-token", JOB | fields)
    assert fault in message


def test_tokens_outside_a_command_step(said):
    group = {"group": "{{matrix.os}}", "steps": [JOB]}
    assert len(said("unreplaced-token", group, env={"OS": "{{matrix.os}}"})) == 2


def test_tokens_that_are_replaced_or_belong_to_another_program(said):
    steps = [
        JOB | {"agents": {"os": "{{matrix.os}}"}, "plugins": [{"a#v1": {"b": "{{matrix.os}}"}}]},
        JOB | {"env": {"FORMAT": "{{.State}} {{name}}"}, "label": "100%test"},
        {"command": "upload <<E\n- command: a {{matrix}}\n  matrix: [a]\nE"},
        {"command": "make", "parallelism": 2, "label": "%N of %t"},
    ]
    assert said("unreplaced-token", *steps) == []


def test_a_dimension_that_nothing_uses(said):
    [message] = said("matrix-mismatch", JOB | {"command": "make {{matrix.os}}"})
    assert "{{matrix.arch}}" in message
    assert said("matrix-mismatch", {"command": "a", "label": "{{matrix}}", "matrix": [1, 2]}) == []


def adjusted(*adjustments):
    return JOB | {"matrix": {"setup": SETUP, "adjustments": list(adjustments)}}


def test_skipping_a_cell_that_does_not_exist(said):
    cell = {"os": "macos", "arch": "arm"}
    [message] = said("matrix-mismatch", adjusted({"with": cell, "skip": True}))
    assert 'did you mean "mac"' in message
    assert said("matrix-mismatch", adjusted({"with": cell})) == []


@pytest.mark.parametrize(("change", "count"), [({"skip": True}, 2), ({"soft_fail": True}, 4)])
def test_an_adjustment_may_name_some_dimensions(said, change, count):
    step = adjusted({"with": {"arch": "arm"}, **change})
    assert said("bad-value", step) == []
    assert "no value for os" in said("partial-adjustment", step)[0]
    assert copies(step) == len(matrix_cells(step["matrix"])) == count


def test_an_adjustment_may_not_name_another_dimension(said):
    [message] = said("bad-value", adjusted({"with": {"os": "mac", "arc": "arm"}}))
    assert 'did you mean "arch"' in message


@pytest.mark.parametrize(
    ("command", "count"), [("make SHARD=%n", 1), ("date +%N", 0), ("git log --format=%s%n", 0)]
)
def test_a_shard_token_is_replaced_only_in_the_label(said, command, count):
    assert len(said("unreplaced-token", {"command": command, "parallelism": 2})) == count
