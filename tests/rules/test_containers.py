import pytest


def step(command="make", version="v5.13.0", **options):
    options = {name.replace("_", "-"): value for name, value in options.items()}
    return {"command": command, "plugins": [{f"docker#{version}": {"image": "app", **options}}]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shell": "bash -e"}, "unless shell is a list"),
        ({"shell": True}, "unless shell is a list"),
        ({"shell": False}, None),
        ({"user": "ci", "propagate_uid_gid": False}, "both user and propagate-uid-gid"),
        ({"propagate_uid_gid": False}, "any value"),
        ({"propagate_uid_gid": True}, None),
    ],
)
def test_conflicts(said, options, message):
    found = said("docker-conflict", step(**options))
    assert [message in each for each in found] == ([True] if message else [])


def test_a_command_option_is_fine_only_without_commands(said):
    plugins = [{"docker#v5.13.0": {"image": "app", "command": ["make"]}}]
    assert said("docker-conflict", {"plugins": plugins}) == []
    assert len(said("docker-conflict", {"plugins": plugins, "command": "a"})) == 1


def test_an_option_of_the_runner_is_reported_where_it_is_written(check):
    [finding] = check("""
        jobs:
          a:
            runner: docker
            image: app
            command: make
            docker:
              options:
                command: [make]
    """)
    assert (finding.rule, finding.line) == ("docker-conflict", 9)


@pytest.mark.parametrize(
    ("fields", "lost"),
    [
        (step("echo $$MODE $${HF}"), ["MODE", "HF"]),
        (step("echo $$MODE $$HF", propagate_environment=True), ["HF"]),
        (step("echo $$MODE $$HF", environment=["MODE=x", "HF"]), []),
        (step("MODE=own; echo $$MODE $$HF_HOME $$OTHER"), []),
    ],
)
def test_variables_that_the_commands_read_but_the_container_lacks(said, fields, lost):
    found = said("docker-conflict", {**fields, "env": {"MODE": "a"}}, secrets=["HF"])
    assert [message.split()[0] for message in found] == lost


UPLOAD = "buildkite-agent artifact upload a"


@pytest.mark.parametrize(
    ("fields", "is_missing"),
    [
        (step(UPLOAD), True),
        (step("v=$$(buildkite-agent meta-data get v)"), True),
        (step(f"timeout 5 {UPLOAD} || true", mount_buildkite_agent=False), True),
        (step(UPLOAD, mount_buildkite_agent=True), False),
        (step(UPLOAD, "v3.14.0"), False),
        (step(UPLOAD, "7f3c2a1"), False),
        (step(UPLOAD, "7f3c2a1", mount_buildkite_agent=False), True),
        (step(UPLOAD, "main"), True),
        (step(UPLOAD, volumes=["/usr/bin/buildkite-agent:/usr/bin/buildkite-agent"]), False),
        (step(UPLOAD, image="buildkite/agent:3"), False),
        (step(f"echo {UPLOAD}"), False),
        (step(f"if command -v buildkite-agent; then {UPLOAD}; fi"), False),
        ({"command": UPLOAD}, False),
    ],
)
def test_missing_agent(said, fields, is_missing):
    assert len(said("missing-agent", fields)) == is_missing


def test_the_agent_is_looked_for_in_after_and_in_tracked_scripts(project):
    project.write("ci/report.sh", f"#!/bin/sh\nset -e\n{UPLOAD}\n")
    project.jobs(f"""
        defaults: {{runner: docker, image: app, timeout_in_minutes: 5}}
        jobs:
          a: {{command: sh ci/report.sh}}
          b: {{command: make, after: [{UPLOAD}]}}
    """)
    project.run("lock").ok()
    project.commit()
    findings = project.run("check", "--format=json").json
    places = [(f["file"], f["line"]) for f in findings if f["rule"] == "missing-agent"]
    assert places == [("ci/report.sh", 3), ("platforms/jobs/jobs.yml", 4)]
