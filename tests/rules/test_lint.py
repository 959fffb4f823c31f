import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pipegen import limits
from pipegen.buildkite.schema import official_schema
from pipegen.rules.lint.files import lint as lint_sources
from pipegen.text.source import Source

CLEAN = "steps:\n  - command: make\n    timeout_in_minutes: 5\n"
QUIET = "--ignore=no-timeout"


def places(findings):
    return [(finding["line"], finding["severity"], finding["rule"]) for finding in findings]


@pytest.mark.parametrize(
    ("text", "plain", "strict"),
    [(CLEAN, 0, 0), ("steps: [{command: make}]", 0, 1), ("steps: [{label: x}]", 1, 1)],
)
def test_errors_fail_and_under_strict_warnings_too(folder, text, plain, strict):
    folder.write("p.yml", text)
    assert folder.run("lint", "p.yml").status == plain
    assert folder.run("lint", "p.yml", "--strict").status == strict


def test_standard_input(folder):
    result = folder.spawn("lint", "-", stdin="steps:\n  - label: x\n")
    assert (result.status, result.stdout) == (1, "")
    assert result.findings[0].startswith("<stdin>:2:5: error: this step does nothing")


def test_a_file_that_cannot_be_read_does_not_hide_the_others(folder):
    folder.write("broken.yml", "steps: [")
    folder.write("p.yml", "steps: [{label: x}]")
    findings = folder.run("lint", "gone.yml", "broken.yml", "p.yml", "--format=json").json
    assert [f["rule"] for f in findings] == ["unreadable-file", "yaml-syntax", "empty-step"]


def test_ignoring_a_rule_that_does_not_exist_is_wrong_usage(folder):
    result = folder.run("lint", "p.yml", "--ignore=no-timout")
    assert result.status == 2
    assert 'did you mean "no-timeout"?' in result.stderr


def test_findings_point_through_anchors_and_come_once(lint):
    findings = lint(
        """
        common: &common
          timeout_in_minutes: 5
          retry: {automatic: {limit: 11}}
          artifact_paths: logs/
        steps:
          - {<<: *common, command: a}
          - {<<: *common, command: b}
        """
    )
    assert places(findings) == [(3, "error", "schema"), (4, "warning", "artifact-glob")]


def test_a_bare_list_and_a_nested_step(lint):
    findings = lint("- wait\n- command:\n    command: make\n    tpyo: 1\n", QUIET)
    assert places(findings) == [(4, "error", "unknown-field")]


@pytest.mark.parametrize(
    "step",
    [
        {"timeout_in_minutes": "${T?}", "parallelism": "${N:-2}", "soft_fail": "$SOFT"},
        {"key": "${CHIP:-a}_unit"},
        {"key": "${CHIP?}-${BUILDKITE_COMMIT:0:7}"},
        {"key": "${OPTIONAL:-}"},
        {"key": ""},
        {"${FIELD}": 1},
        {"depends_on": ["build-x86", "build-$ARCH", "$PREVIOUS", "image-anything"]},
        {"source_file_dependencies": ["a_named_set"], "mirror_hardwares": "l4_1"},
    ],
)
def test_values_are_judged_as_upload_leaves_them(lint, step):
    others = [{"key": key, "command": key} for key in ("build-${ARCH}", "image-${V}")]
    document = {"env": {"ARCH": "x86"}, "steps": [*others, {"command": "make", **step}]}
    assert lint(json.dumps(document), QUIET) == []


@pytest.mark.parametrize(
    ("step", "rule"),
    [
        ("{command: a, timeout_in_minutes: '${T:-ten}'}", "schema"),
        ("{command: a, timeout_in_minutes: 1.5}", "schema"),
        ("{command: a, key: '${CHIP:-a/b}'}", "bad-key"),
        ("{command: 'echo ${A[0]}'}", "bad-interpolation"),
        ("{command: a, if: a = b}", "bad-condition"),
        ("{commands: [echo result: ok]}", "schema"),
        ("{command: a, env: {A: [b]}}", "bad-value"),
        ("{label: x}", "empty-step"),
        ("{wait: , env: {}}", "unknown-field"),
        ("{command: a, plugins: [[docker]]}", "schema"),
        ("{group: g, steps: []}", "empty-group"),
        ("{group: g, env: {A: b}, steps: [wait]}", "unknown-field"),
        ("{command: a, key: k}, {command: b, key: k}", "duplicate-key"),
        ("{command: a, key: k, depends_on: k}", "dependency-cycle"),
    ],
)
def test_what_buildkite_refuses_is_an_error(lint, step, rule):
    assert places(lint(f"steps: [{step}]", QUIET)) == [(1, "error", rule)]


@pytest.mark.parametrize(
    "step",
    [
        "{command: a, label: 3.11, key: 7}",
        "{commands: [true]}",
        "{commands: [a, ~, [b, c]]}",
        "{command: a, soft_fail: yes}",
        "{command: a, env: {SINCE: 2026-01-02}}",
        "{command: a, timeout_in_minutes: '5', retry: {automatic: [{limit: '2'}]}}",
        "{command: a, env: , agents: , plugins: , artifact_paths: }",
        "{command: , plugins: [docker]}",
        "{command: a, commands: [b]}",
        "{command: a, matrix: [3.9, 3.11]}",
        "{command: a, matrix: {setup: {python: [3.9]}}}",
        "{command: a, if: true}",
        "{command: a, plugins: [{one: , option: a}]}",
        "{command: a, depends_on: elsewhere}",
        "{command: a, parallelism: 5000}",
        "{command: a, command: b}",
        "{block: Go, agents: {queue: cpu}}",
        "{input: Size, fields: [{key: n, select: N, options: [{label: 1, value: 1}]}]}",
    ],
)
def test_what_may_work_in_production_is_at_most_a_warning(lint, step):
    assert {f["severity"] for f in lint(f"steps: [{step}]", QUIET)} == {"warning"}


def test_another_file_may_define_a_dependency_and_repeat_a_key(folder):
    folder.write("a.yml", "steps: [{key: image, command: a}, {key: k, command: b}]")
    folder.write("b.yml", "steps: [{key: k, command: c, depends_on: image}]")
    folder.run("lint", "a.yml", "b.yml", "--strict", QUIET).ok()


def test_the_documents_of_one_file_share_a_build(lint):
    document = "---\nsteps: [{key: k, command: a}]\n"
    assert places(lint(document * 2, QUIET)) == [(4, "error", "duplicate-key")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# nothing\n", [(1, "warning", "no-steps")]),
        ("env: {A: b}\n", [(1, "warning", "no-steps")]),
        ("steps: []\n", []),
        ("just text\n", [(1, "error", "no-steps")]),
        ("steps: [wait]\n---\n", [(3, "error", "no-steps")]),
        ("step: [wait]\n", [(1, "error", "unknown-field")]),
        ("agent: {queue: a}\nsteps: [wait]\n", [(1, "warning", "unknown-field")]),
        ("agent: &agent {queue: a}\nsteps: [wait]\n", []),
    ],
)
def test_the_top_level(lint, text, expected):
    assert places(lint(text)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_findings(lint, encoding):
    text = "steps:\n  - label: Größe 🙂\n    commands:\n      - A=1\n      - echo ü $A\n"
    resaved = text.replace("\n", "\r\n").rstrip().encode(encoding)
    findings = lint(resaved, QUIET)
    assert findings == lint(text, QUIET)
    assert [(finding["line"], finding["column"]) for finding in findings] == [(5, 16)]


def test_a_message_names_all_that_a_field_takes(lint):
    [finding] = lint("steps: [{command: a, soft_fail: [{exit_status: any}]}]", QUIET)
    assert finding["message"].endswith('expected * or a whole number, not "any"')


@pytest.mark.parametrize("text", ["steps: [wait, {group: g, steps: [wait]}]", "---\n" * 3])
def test_too_many_steps_are_refused_before_any_is_judged(lint, monkeypatch, text):
    monkeypatch.setattr(limits, "JOBS", 2)
    assert places(lint(text)) == [(1, "error", "input-limit")]


def test_only_the_first_repeated_keys_are_reported(lint):
    findings = lint("steps: []\n" * (limits.FAULTS + 50))
    assert [f["severity"] for f in findings] == ["warning"] * limits.FAULTS


def test_a_no_break_space_is_named(lint):
    [finding] = lint("env:\n  MODE:\N{NO-BREAK SPACE}fast\nsteps: []\n")
    assert "no-break space" in finding["message"]


def test_an_amd_suite(lint):
    findings = lint(
        """
        steps:
          - {agent_pool: a, mirror_hardwares: [p], grade: Blocking, commands: [pytest a, pytest b]}
          - {agent_pool: a, mirror_hardwares: [p], grade: blocking, commands: [pytest c]}
          - {agent_pool: a, grade: Blocking, depends_on: amd-build, commands: [pytest d]}
        """,
        QUIET,
    )
    assert [finding["rule"] for finding in findings] == ["masked-failure", *["amd-suite"] * 2]


FIELDS = [
    *("command", "commands", "plugins", "wait", "block", "trigger", "group", "steps", "key", "if"),
    *("depends_on", "env", "matrix", "parallelism", "artifact_paths", "if_changed", "notify"),
    *("retry", "soft_fail", "branches", "skip", "timeout_in_minutes", "label", "type", "value"),
    *("agent_pool", "source_file_dependencies", "automatic", "setup", "step", "docker", "shell"),
]
SCALARS = st.sampled_from([None, True, 0, 2, 1.5, "", "k", "wait", "$A", "${", "pytest | x", "("])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.lists(st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=5) | VALUES, max_size=3))
def test_any_shape_gives_findings_that_have_a_place(steps):
    source = Source("p.yml", yaml.safe_dump({"steps": steps}))
    for finding in lint_sources({source: None}, official_schema()):
        assert 1 <= finding.line <= len(source.lines)
