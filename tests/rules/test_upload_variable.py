import pytest


@pytest.mark.parametrize(
    ("commands", "reason"),
    [
        (["FLAG=--slow; pytest $FLAG"], "$FLAG before the script sets it"),
        (["export A=1", "echo '${A}'"], "$A before the script sets it"),
        (["make || rc=$?", "exit ${rc:-0}"], "$rc before the script sets it"),
        (["for f in *; do echo $f; done"], "$f before the script sets it"),
        (["bash -c 'read -r line; echo $line'"], "$line before the script sets it"),
        (["A=1", "cat <<EOF\n$A\nEOF"], "$A before the script sets it"),
        (["ls | awk '{print $NF}'"], "$NF before awk sees it"),
        (["echo $RANDOM"], "only a shell has it"),
        (["run ${BUILDKITE_PARALLEL_JOB:-0}"], "what it is in the uploading job"),
        (["export PATH=bin:$PATH"], "what it is in the uploading job"),
        (["run $MODE"], "without looking at the step's env"),
    ],
)
def test_a_variable_that_upload_takes_too_early(said, commands, reason):
    [message] = said("upload-variable", {"commands": commands, "env": {"MODE": "slow"}})
    assert reason in message


@pytest.mark.parametrize(
    "command",
    [
        "FLAG=--slow; pytest $$FLAG \\$FLAG",
        "docker push app:$BUILDKITE_COMMIT $FROM_THE_BUILD",
        "docker run -e TAG=$TAG app $TAG",
        "export TAG=$TAG; echo $TAG",
        "echo $TAG; TAG=other",
        "A=1 # sets $A",
        "run $SHARED ${MODE:-fast} $FORWARDED $? $1 $(date)",
    ],
)
def test_a_variable_that_is_meant_for_upload(said, command):
    env = {"MODE": "slow", "SHARED": "b", "FORWARDED": "$FORWARDED"}
    assert said("upload-variable", {"command": command, "env": env}, env={"SHARED": "a"}) == []


def test_a_doubled_dollar_in_a_plain_command(check):
    [finding] = check(
        """
        jobs:
          a:
            commands:
              - FLAG=1; echo $FLAG $HOME; kill $$; touch /tmp/$$.log
              - exit $$STATUS
        """
    )
    assert (finding.line, finding.column, finding.rule) == (6, 14, "upload-variable")
    assert "process id" in finding.message


def test_a_job_that_interpolates_follows_buildkite(check):
    [finding] = check("jobs: {a: {interpolate: true, runner: script, commands: A=1; echo $$A $A}}")
    assert "$A before the script sets it" in finding.message


@pytest.mark.parametrize("field", ["before", "after"])
def test_lines_of_the_harness_are_never_interpolated(check, field):
    [finding] = check(f"jobs: {{a: {{interpolate: true, commands: cd $$A, {field}: cd $$B}}}}")
    assert finding.source_line[finding.column - 1 :].startswith("$$B")


def test_upload_does_not_see_what_before_sets(check):
    [finding] = check("jobs: {a: {interpolate: true, before: A=1, commands: run $A}}")
    assert "$A before the script sets it" in finding.message
