import json

import pytest


@pytest.mark.parametrize(
    "line",
    [
        'a=("x)" y)',
        "a=( # (\n)",
        "echo ${a:-'}'}",
        "for a do :; done",
        "{ while read a; do :; done }",
        "case $a in x) ;; done) ;; esac",
        '[[ $a == " ]] " ]]',
    ],
)
def test_rare_bash_is_read_and_changes_no_severity(check, line):
    commands = [line, "pytest a || true"]
    findings = check(
        f"jobs: {{a: {{commands: {json.dumps(commands)}}}}}", "rules: {masked-failure: error}"
    )
    assert [(finding.rule, finding.severity) for finding in findings] == [
        ("masked-failure", "error")
    ]


@pytest.mark.parametrize("field", ["commands: [pytest, fi]", "commands: [pytest], after: [ls, fi]"])
def test_a_script_that_is_not_bash_is_reported_at_its_line(check, field):
    [finding] = check(f"jobs: {{a: {{{field}}}}}")
    assert (finding.rule, finding.severity) == ("unread-script", "warning")
    assert finding.source_line[finding.column - 1 :].startswith("fi]")


def test_a_tracked_script_is_reported_once(folder, lint):
    folder.write("a.sh", "echo\ndone\n")
    folder.commit()
    findings = lint("steps: [{command: ./a.sh 1}, {command: ./a.sh 2}]", "--ignore=no-timeout")
    assert [(f["rule"], f["file"], f["line"]) for f in findings] == [("unread-script", "a.sh", 2)]


@pytest.mark.parametrize(
    "step",
    [
        {"command": "if (x) { y }", "agents": {"queue": "windows"}},
        {"command": "if (x) { y }", "env": {"BUILDKITE_SHELL": "pwsh -c"}},
        {"command": "if ($$env:A) { Write-Host y }"},
        {"command": "./generated.sh; $$TOOL"},
    ],
)
def test_other_shells_and_unknown_programs_are_left_alone(said, step):
    assert said("unread-script", step) == []
