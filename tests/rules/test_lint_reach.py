"""Folders, sibling files, comments, and the formats for code hosts."""

import pytest

JOB = "{command: make, timeout_in_minutes: 5%s}"
PIPELINE = f"steps: [{JOB % ''}]"


def rules(findings):
    return [(finding["line"], finding["rule"]) for finding in findings]


def test_no_timeout_is_said_once_a_file(lint):
    [finding] = lint("steps: [{command: a}, {command: b}]\n---\nsteps: [{command: c}]")
    assert finding["message"] == '"a" has no timeout_in_minutes (and 2 more steps in this file)'


@pytest.mark.parametrize(("value", "leaks"), [("please", 0), ("always", 0), ("x7Gq91LmZ", 1)])
def test_a_switch_is_no_secret_though_the_agent_refuses_it(said, value, leaks):
    [message] = said("secret-in-pipeline", {"command": "make", "env": {"GET_NPM_TOKEN": value}})
    assert ("is written into the pipeline" if leaks else "agent v4 refuses") in message


@pytest.mark.parametrize(
    ("sibling", "text", "is_found"),
    [
        (".buildkite/pipeline.yml", f"steps: [{JOB % ', key: image'}]", True),
        (".buildkite/b/c.yml.j2", "steps:\n{% if a %}\n  - key: image\n{% endif %}", True),
        (".buildkite/pipeline.yml", "tolerations:\n  - key: image", False),
        (".buildkite/pipeline.yml", f"steps: [{JOB % ', key: $ANY'}]", False),
        (".buildkite/list.yml", f"# a list\n- {JOB % ', key: image'}", True),
        ("elsewhere/pipeline.yml", f"steps: [{JOB % ', key: image'}]", False),
    ],
)
def test_a_key_may_be_in_a_file_that_was_not_named(folder, sibling, text, is_found):
    folder.write(sibling, text)
    folder.write(".buildkite/a/test.yml", f"steps: [{JOB % ', depends_on: image'}]")
    findings = folder.run("lint", ".buildkite/a/test.yml", "--format=json").json
    assert rules(findings) == ([] if is_found else [(1, "unknown-dependency")])


def test_a_folder_stands_for_the_pipelines_in_it(folder):
    pipelines = {
        ".buildkite/a/b.yaml": "- command: make",
        ".buildkite/broken.yml": "steps:\n  - command: [",
        ".buildkite/pipeline.yml": "step: []",
        "ci/c.json": '{\n  "steps": [{"command": "make"}]\n}',
    }
    others = {
        ".buildkite/docker-compose.yml": "services: {a: {command: make}}",
        ".buildkite/platforms/jobs/a.yml": "jobs: {a: {commands: make}}",
        ".buildkite/manifest.json": '[{"block": "a.yml", "paths": ["a"]}]',
        ".venv/pipeline.yml": "steps: [{command: make}]",
        "azure.yml": "steps: [{script: make}]",
        "cloudbuild.yaml": "steps: [{name: gcc, args: [a]}]",
        "drone.yml": "kind: pipeline\nsteps: [{commands: [make]}]",
    }
    for name, text in (pipelines | others).items():
        folder.write(name, text)
    findings = folder.run("lint", ".", "--format=json").json
    assert {finding["file"] for finding in findings} == set(pipelines)


def test_a_folder_without_a_pipeline_does_not_pass(folder):
    result = folder.run("lint", ".", "--format=json")
    assert (result.status, rules(result.json)) == (1, [(0, "no-pipeline")])


def test_a_comment_silences_one_rule_on_one_step(lint):
    text = """
        common: &common
          env: {PY: 3.10}
        retry: {automatic: true}  # pipegen: ignore no-effect
        steps:
          # pipegen: ignore masked-failure, no-timeout (it only fills the cache)
          # More about it.
          - command: pytest a || true
          - group: g
            steps:
              - command: pytest b || true
                depends_on: other  # pipegen: ignore unknown-dependency
                timeout_in_minutes: 5
              - command: pytest c || true  # pipegen: ignore masked-failure
          - <<: *common
            command: make
            # pipegen: ignore changed-value, no-timeout
          - command: make more
            timeout_in_minutes: 5
        """
    assert rules(lint(text)) == [(10, "masked-failure"), (13, "no-timeout")]


@pytest.mark.parametrize(
    ("names", "rule"),
    [("no-timeout", "unused-waiver"), ("no-timout", "unknown-rule"), ("", "unknown-rule")],
)
def test_a_comment_that_silences_nothing(lint, names, rule):
    assert rules(lint(f"{PIPELINE}  # pipegen: ignore {names}")) == [(1, rule)]


def test_a_comment_on_a_group_covers_its_members(lint):
    text = """
        steps:
          # pipegen: ignore no-timeout
          - group: g
            steps:
              - command: a
              - command: b
          - command: c
        """
    assert rules(lint(text)) == [(7, "no-timeout")]


def test_a_comment_cannot_silence_a_file_that_does_not_parse(lint):
    assert rules(lint("steps: [}  # pipegen: ignore yaml-syntax")) == [(1, "yaml-syntax")]


def test_sarif_names_the_rule_and_the_file_from_the_top_of_the_repository(folder):
    folder.write("ci/a b.yml", "steps:\n  - command: make")
    folder.commit()
    [run] = folder.run("-C", "ci", "lint", "a b.yml", "gone.yml", "--format=sarif").json["runs"]
    unreadable, result = run["results"]
    assert (unreadable["level"], len(unreadable["locations"])) == ("error", 1)
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["shortDescription"] == {
        "text": "A job without timeout_in_minutes"
    }
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "ci/a%20b.yml"},
        "region": {"startLine": 2, "startColumn": 5},
    }


def test_every_sarif_result_of_check_has_a_location(project):
    def files(*options):
        [run] = project.run(*options, "check", "--format=sarif").json["runs"]
        places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
        return [place["artifactLocation"]["uri"] for place in places]

    assert files("--schema", "gone.json") == ["platforms/pipegen.yml"]
    (project.path / "platforms/pipegen.yml").unlink()
    assert files() == ["platforms/pipegen.yml"]


def test_a_users_text_cannot_start_a_github_command(folder):
    folder.write("a,b.yml", 'steps:\n  - {command: make, label: "5%\\r::error::x"}')
    result = folder.run("lint", "a,b.yml", "--format=github", "--strict")
    assert (result.status, result.stdout) == (
        1,
        "::warning file=a%2Cb.yml,line=2,col=5,title=no-timeout"
        '::"5%25%0D::error::x" has no timeout_in_minutes\n',
    )


def test_fields_that_buildkite_has_and_its_schema_lacks(lint):
    text = """
        cache: {paths: [.cache], size: 20g}
        checkout: {commit_verification: "off"}
        steps:
          - {block: Release, submit: Go}
          - {input: Details, submit: Save}
          - {timeout_in_minutes: 5, plugins: [{a/a#v1: ~, a/b#v1: ~}]}
        """
    assert lint(text) == []


def test_a_reference_to_a_secret_is_no_secret(said):
    step = {
        "command": "make",
        "env": {"A_TOKEN": "op://ci/a/token", "B_TOKEN": "bGl2ZQ==;U2FsdGVkX1/bGl2ZQ=="},
        "plugins": [{"own/secret-manager#v1": {"env": {"C_TOKEN": "name-of-the-secret"}}}],
    }
    assert not any("is written into" in message for message in said("secret-in-pipeline", step))


@pytest.mark.parametrize(
    "field", ["agents: [{queue: a}]", """if: '!build.pull_request.labels includes "a"'"""]
)
def test_what_pipelines_in_production_have_is_no_error(lint, field):
    [finding] = lint(f"steps: [{JOB % f', {field}'}]")
    assert finding["severity"] == "warning"
