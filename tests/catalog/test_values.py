"""What is typed in the catalogue is what the job gets."""

import pytest

TYPED = [
    "3.10",
    "010",
    "no",
    "24:00:00",
    "1e3",
    "True",
    "0x1F",
    "2026-01-02",
    "null",
    "1_000",
    "0.5",
]


@pytest.mark.parametrize("text", TYPED)
def test_text_fields_keep_what_was_typed(project, text):
    project.jobs(f"""
        jobs:
          a:
            commands:
              - {text}
            env:
              V: {text}
              {text}: key
    """)
    step = project.steps()["amd-ready-a"]
    assert step["env"] == {"V": text, text: "key"}
    assert step["commands"] == [text]


def test_free_form_fields_keep_versions_and_type_the_rest(project):
    project.jobs("""
        jobs:
          a:
            commands: python${{ vars.python }}
            vars: {python: 3.10}
            matrix: [3.9, 3.10, 4]
            retry: {automatic: [{exit_status: "137", limit: "2"}], manual: False}
            plugins:
              - tool#v1: {version: 1.10, zone: 010, force: True, count: 2, defaultMode: 0644}
    """)
    step = project.steps()["amd-ready-a"]
    assert step["commands"] == ["python3.10"]
    assert step["matrix"] == ["3.9", "3.10", 4]
    assert step["retry"] == {"automatic": [{"exit_status": 137, "limit": 2}], "manual": False}
    config = {"version": "1.10", "zone": "010", "force": True, "count": 2, "defaultMode": 0o644}
    assert step["plugins"] == [{"tool#v1": config}]


def test_buildkites_other_spellings(project):
    project.jobs("""
        jobs:
          a:
            name: Other
            id: own-key
            command: make
            agents: [queue=cpu, os=linux]
            plugins: {one#v1: {a: 1}, two#v2: }
            env: {EMPTY: }
    """)
    assert project.steps()["own-key"] == {
        "label": "Other",
        "key": "own-key",
        "commands": ["make"],
        "agents": {"queue": "cpu", "os": "linux"},
        "plugins": [{"one#v1": {"a": 1}}, {"two#v2": None}],
        "env": {"EMPTY": ""},
    }


def test_fields_named_like_python_keywords(project):
    project.jobs("""
        jobs:
          a:
            commands: make
            if: build.branch == "main"
            notify: [{slack: "#ci", if: step.outcome == "hard_failed"}]
            matrix: {setup: {os: [a, b]}, adjustments: [{with: {os: b}, soft_fail: true}]}
          b: {trigger: deploy, async: true}
    """)
    steps = project.steps()
    assert steps["amd-ready-a"]["if"] == 'build.branch == "main"'
    assert steps["amd-ready-a"]["notify"][0]["if"] == 'step.outcome == "hard_failed"'
    assert steps["amd-ready-a"]["matrix"]["adjustments"][0]["with"] == {"os": "b"}
    assert steps["amd-ready-b"]["async"] is True


def test_jinja_syntax_is_plain_text(project):
    text = '{{- with secret "x" -}} {% raw %} {# not a comment #} {{matrix}}'
    project.jobs(
        f"jobs:\n  a:\n    label: '{text}'\n    commands: '{text}'\n    env: {{V: '{text}'}}"
    )
    step = project.steps()["amd-ready-a"]
    assert (step["label"], step["commands"], step["env"]) == (text, [text], {"V": text})


def test_a_branch_named_like_a_number_is_text(project):
    project.jobs("jobs: {a: {command: x, branches: [1.5, 1.10, 2]}}")
    assert project.steps()["amd-ready-a"]["branches"] == ["1.5", "1.10", "2"]


def test_the_docker_runner_in_any_case_takes_another_shell(project):
    project.jobs(
        "jobs: {a: {command: x, runner: Docker, image: i, docker: {options: {shell: [sh]}}}}"
    )
    [plugin] = project.steps()["amd-ready-a"]["plugins"]
    assert [options["shell"] for options in plugin.values()] == [["sh"]]
