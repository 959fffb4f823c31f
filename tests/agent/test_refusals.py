"""The rules warn of exactly what the real agent refuses."""

import json

import pytest

from tests.support.real_agent import RefusedUploadError

VALUES = [
    *(
        "please",
        "short",
        "ééé",
        123456,
        False,
        "op://ci/npm/token",
        "$$ELSEWHERE",
        "$$A",
        "$$A$$B$$C",
    ),
    *("$${ELSEWHERE}", "$${ELSEWHERE:-}", "$${A:-other}", "$$ELSEWHERE/x", "$$(cat /run/hf)"),
    *("\\$ELSEWHERE", "$${A?give it}", "$${A#prefix}", "${UNSET:-default}", "${UNSET:-pad}"),
    *("$GIVEN", "$LONG", "$SHORT"),
]
NAMES = ["A_API_KEY", "a-b_SECRET", "_TOKEN", "TOKEN", "a_token", "MAX_TOKENS", "a/b_TOKEN"]
KNOWN = {"LONG": "a-long-value", "SHORT": "pad"}


def is_reported(folder, rule, document):
    folder.write("pipeline.json", json.dumps(document, ensure_ascii=False).encode())
    findings = folder.run("lint", "pipeline.json", "--format=json").json
    return any(finding["rule"] == rule for finding in findings)


def is_refused(real_agent, document):
    try:
        real_agent.dry_run(json.dumps(document, ensure_ascii=False), GIVEN="by-the-upload-step")
    except RefusedUploadError as error:
        assert "secret environment variables" in str(error)
        return True
    return False


@pytest.mark.parametrize("place", ["step", "pipeline"])
def test_secret_in_pipeline_follows_the_agent(real_agent, folder, place):
    envs = [{"A_TOKEN": value} for value in VALUES] + [{name: "please"} for name in NAMES]
    reported, refused = [], []
    for env in envs:
        top, own = (env, {}) if place == "pipeline" else ({}, env)
        document = {"env": KNOWN | top, "steps": [{"command": "make", "env": own}]}
        reported += [env] * is_reported(folder, "secret-in-pipeline", document)
        refused += [env] * is_refused(real_agent, document)
    assert reported == refused
    assert 0 < len(refused) < len(envs)


@pytest.mark.parametrize(("value", "is_found"), [("please", True), ("$$ELSEWHERE", False)])
def test_a_triggers_variables_count_too(folder, value, is_found):
    """From the source of agent v4. Version 3 does not look there."""
    document = {"steps": [{"trigger": "deploy", "build": {"env": {"A_TOKEN": value}}}]}
    assert is_reported(folder, "secret-in-pipeline", document) == is_found


def test_script_too_long_names_the_jobs_that_cannot_start(project, buildkite):
    most = 128 * 1024 - len("BUILDKITE_COMMAND=") - 1
    jobs = {
        "longest": {"commands": ["true #$".ljust(most, "$")]},
        "too-long": {"commands": ["true", "#é".ljust(most - 5, "x")]},
        "wrapped": {"commands": ["true #".ljust(most + 9, "x")], "runner": "script"},
    }
    project.jobs(json.dumps({"jobs": jobs}).encode())
    project.commit()
    build = buildkite.run(project, "pipegen upload amd --level ready")
    failed = {name for name in jobs if build.results[f"amd-ready-{name}"] == "failed"}
    findings = project.run("check", "--format=json").json
    named = {f["message"].split('"')[1] for f in findings if f["rule"] == "script-too-long"}
    assert named == failed == {"too-long", "wrapped"}
