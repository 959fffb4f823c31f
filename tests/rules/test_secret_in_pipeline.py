import json

import pytest

VALUE = "correct9horse9battery"
TOKEN = "hf_" + "a1" * 17
POD = {"containers": [{"env": [{"name": "HUB_TOKEN", "value": VALUE}]}]}


@pytest.mark.parametrize(
    "fields",
    [
        {"env": {"HUB_TOKEN": VALUE}},
        {"env": {"HUB_TOKEN": f"{VALUE}\n{VALUE}\n"}},
        {"env": {"ANY": TOKEN}},
        {"command": f"export DB_PASSWORD={VALUE}; pytest || true"},
        {"command": f"pytest {TOKEN} || true"},
        {"plugins": [{"docker#v5": {"environment": [f"HUB_TOKEN={VALUE}"]}}]},
        {"plugins": [{"kubernetes": {"podSpec": POD}}]},
    ],
)
@pytest.mark.parametrize("format_", ["text", "json"])
def test_a_written_secret_is_reported_and_never_shown(folder, fields, format_):
    # On one line, so that the excerpt of every other finding would hold it too.
    folder.write("p.json", json.dumps({"steps": [{"command": "make", "tpyo": 1, **fields}]}))
    result = folder.run("lint", "p.json", "--format", format_)
    output = result.stdout + result.stderr
    assert output.count("secret-in-pipeline") == 1
    assert "unknown-field" in output
    assert "horse" not in output
    assert "a1a1" not in output


def test_a_syntax_error_does_not_show_it_either(folder):
    folder.write("p.yml", f"env:\n  HUB_TOKEN: {VALUE}: x\n")
    assert "horse" not in folder.run("lint", "p.yml").stderr


def test_a_secret_that_upload_would_write_in(said):
    step = {"command": "login $HUB_API_KEY", "env": {"TOKEN": "$HUB_TOKEN"}}
    assert said("secret-in-pipeline", step, env={"A": "${DB_PASSWORD:-}"}) == [
        "upload writes the value of $DB_PASSWORD into the pipeline; use `secrets`",
        "upload writes the value of $HUB_API_KEY into the pipeline; write $$HUB_API_KEY",
        "upload writes the value of $HUB_TOKEN into the pipeline; use `secrets`",
    ]


def test_names_references_and_dummies_are_no_secrets(said):
    step = {
        "command": "VLLM_API_KEY=dummy login $$HUB_TOKEN",
        "env": {"HUB_TOKEN": "$$OTHER", "MAX_TOKENS": "4096000", "PAD_TOKEN": "pad"},
        "secrets": {"HUB_TOKEN": "the_name_in_buildkite"},
        "plugins": [{"docker#v5": {"environment": ["HUB_TOKEN"]}}],
    }
    assert said("secret-in-pipeline", step) == []


def test_in_a_catalogue(check):
    findings = check(
        f"""
        jobs:
          a:
            commands: [pytest --token "$HUB_TOKEN"]
            env: {{HUB_TOKEN: {VALUE}}}
          b:
            runner: script
            commands: [login {TOKEN}]
        """,
        "contracts: {other-token: {match: {name: a}, require: {env.HUB_TOKEN: x}}}",
    )
    assert sorted((finding.line, finding.rule) for finding in findings) == [
        (5, "other-token"),
        (5, "secret-in-pipeline"),
        (8, "secret-in-pipeline"),
    ]
    assert not [f for f in findings if "horse" in str(f) or "a1a1" in str(f)]


@pytest.mark.parametrize("runner", ["shell", "script"])
def test_a_secret_in_the_harness_is_found_where_it_is_written(check, runner):
    [finding] = check(
        f"""
        jobs:
          a:
            runner: {runner}
            commands: [make, make install]
            after: [HUB_TOKEN=0123456789abcdef publish]
        """
    )
    assert (finding.line, finding.rule) == (6, "secret-in-pipeline")
