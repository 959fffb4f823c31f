"""Every command hides the same secrets."""

import re
import subprocess

import pytest

from pipegen.text.secrets import Secrets

# Each secret holds "hush". The job has no timeout, so findings quote its first line.
JOB = """\
jobs:
  a:  # hush-copied
    label: log in as hush-copied
    vars: {hub_token: hush-var}
    env: {PASSWORD: hush-copied, HF_TOKEN: hush2, MAX_TOKENS: 4096, FROM_AGENT_TOKEN: $$PASSED}
    secrets: {HUB_TOKEN: name_in_buildkite}
    plugins:
      - docker#v5.13.0: {image: i, environment: [db_password=hush3 hush3]}
      - vault#v1.0.0: {api-key: hush4, env: [{name: MY_SECRET, value: hush5}]}
    before: ['export A_API_KEY="hush6 hush6"']
    commands:
      - login -u me:hush-copied | tee log
      - run -e "C_TOKEN=hush7 hush7" ${D_TOKEN:-hush8} hf_hushaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
"""
PIPELINE = """\
steps:
  - command: X=1; curl -u me:hush-copied $X
    env: {PASSWORD: hush-copied, A: 1}
    timeout_in_minutes: hush-copied
    plugins:
      - kubernetes:
          env:
            - name: MY_SECRET
              value: VALUE
          private_key: |
            hush$-2
"""


@pytest.mark.parametrize(
    "command",
    [
        "check",
        "check --format=json",
        *(f"diff --format={name}" for name in ("text", "markdown", "json")),
        *(f"explain a --format={name}" for name in ("text", "json", "script", "docker")),
        *(f"report --format={name}" for name in ("text", "markdown", "json", "html")),
    ],
)
def test_no_command_shows_a_secret_of_the_catalogue(project, command):
    project.jobs("jobs: {a: {commands: [make]}}")
    project.commit()
    project.jobs(JOB)
    result = project.run(*command.split())
    assert "hush" not in result.stdout + result.stderr
    assert re.search(r"\*\*\*|\\*|hidden|HIDDEN|secret-in-pipeline", result.stdout + result.stderr)


@pytest.mark.parametrize("command", ["lint p.yml", "import p.yml --platform=amd --level=ready"])
@pytest.mark.parametrize("value", ["hush", "hush: x", "hush\x00"])
def test_no_finding_shows_a_secret_of_a_file(folder, command, value):
    folder.write("p.yml", PIPELINE.replace("VALUE", value))
    result = folder.run(*command.split())
    assert result.findings
    assert "hush" not in result.stdout + result.stderr


def test_a_catalogue_that_does_not_load_shows_none_either(project):
    project.jobs(
        "jobs: {a: {commands: [make], gpus: hush-copied,\n  env: {PASSWORD: hush-copied}}}"
    )
    assert "hush" not in "".join(project.refused())


def test_what_is_no_secret_stays(project):
    project.jobs(JOB)
    shown = project.run("explain", "a").ok().stdout
    for text in ("4096", "$$PASSED", "name_in_buildkite"):
        assert text in shown
    command = 'bash -c "HF_TOKEN=$$HF_TOKEN pytest" && A_TOKEN=$$(cat file) B_TOKEN=$$A$$B run'
    command += ' && sh -c "export C_TOKEN=$$C" && echo "done"'
    assert Secrets().hide(command) == command


def test_the_script_takes_a_secret_variable_from_the_shell(project):
    project.jobs("jobs: {a: {env: {HF_TOKEN: hush}, commands: [echo $HF_TOKEN]}}")
    script = project.run("explain", "a", "--format=script").ok().stdout
    assert (
        subprocess.check_output(["bash"], input=f"HF_TOKEN=mine\n{script}", text=True) == "mine\n"
    )
