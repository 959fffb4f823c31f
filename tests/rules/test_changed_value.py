import pytest


@pytest.fixture
def changed(lint):
    def run(line):
        findings = lint(f"steps:\n  - command: make\n    {line}\n")
        return [(f["line"], f["message"]) for f in findings if f["rule"] == "changed-value"]

    return run


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("env: {PY: 3.10}", "3.10 as 3.1;"),
        ("env: {PY: &py 3.10}", "3.10 as 3.1;"),
        ("env: {UMASK: 022}", "022 as 18;"),
        ("env: {COMMIT: 1234e56}", "as 1.234e+59;"),
        ("env: {DAY: 2026-01-02}", "as 2026-01-02T00:00:00Z;"),
        ("env: {DEBUG: True}", "True as true;"),
        ("matrix: [3.9, 3.10]", "3.10 as 3.1;"),
        ("matrix: {setup: {cuda: [12.0]}}", "12.0 as 12;"),
        ("plugins: [{a/julia#v1: {version: 1.10}}]", "1.10 as 1.1;"),
        ("agents: {ubuntu: 20.10}", "20.10 as 20.1;"),
        ("branches: 1.0", "1.0 as 1;"),
        ("branches: !main", "!main for a tag"),
        ("label: Shard #1", "#1 for a comment"),
        ("notify:\n      - slack: #builds", "#builds for a comment"),
        ("skip: no", "a reason to skip"),
    ],
)
def test_a_value_that_the_job_does_not_get_as_written(changed, line, fault):
    [(number, message)] = changed(line)
    assert number == 3 + line.count("\n")
    assert fault in message


@pytest.mark.parametrize(
    "line",
    [
        'env: {PY: "3.10", A: 3.9, B: 10, C: true, D: yes, E: 1.2.0, F: ~, G: !!str 3.10}',
        "plugins: [{kubernetes: {defaultMode: 0755, readOnly: True}}]",
        "branches: '!main'",
        "skip: False",
        "label: Shard #a remark",
        'label: "Shard" #1',
        "env: {A: 30} #30 minutes",
    ],
)
def test_a_value_that_arrives_as_it_is_meant(changed, line):
    assert changed(line) == []


def test_a_catalogue_keeps_the_spelling_but_a_template_does_not(check, project):
    jobs = "jobs: {a: {commands: make, env: {PY: 3.10}}}"
    assert check(jobs) == []
    project.write(
        "templates/pipelines/docs.yml.j2",
        "steps:\n  - command: |\n      a: 1.20\n    timeout_in_minutes: 5\n    env: {PY: 3.10}\n",
    )
    [finding] = check(jobs, "pipelines: {docs: {}}")
    assert (finding.rule, finding.line) == ("changed-value", 5)


@pytest.mark.parametrize(
    ("style", "lines", "is_wrong"),
    [
        ("", ["pip install -e .", "pytest tests"], True),
        (">-", ["cd app && make", "pytest"], True),
        (">", ["pytest \\", "-m fast"], True),
        ("|", ["cd app", "pytest \\", "-m fast"], False),
        (">", ["cd app &&", "pytest tests"], False),
        (">", ["cd app", "", "pytest tests"], False),
        (">", ["docker run image", "pytest tests"], False),
        (">", ["pip install", "pytest numpy"], False),
        (">", ["pytest tests", "-m fast"], False),
    ],
)
def test_commands_that_yaml_joins(lint, check, style, lines, is_wrong):
    value = "".join(f"\n      {line}" for line in lines)
    findings = lint(f"steps:\n  - command: {style}{value}")
    assert [f["line"] for f in findings if f["rule"] == "folded-commands"] == [4] * is_wrong
    findings = check(f"jobs:\n  a:\n    commands: {style}{value}")
    assert [f.line for f in findings if f.rule == "folded-commands"] == [6] * is_wrong
