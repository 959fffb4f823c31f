import pytest

BUILD = {"key": "build", "label": "Build it", "command": "make"}
DOWNLOAD = "buildkite-agent artifact download '*' ."


@pytest.mark.parametrize(
    "step",
    [
        {"command": f"{DOWNLOAD} --step biuld"},
        {"command": f"{DOWNLOAD} --step=biuld --build $$BUILDKITE_BUILD_ID"},
        {"command": 'if [ "$$(buildkite-agent step get outcome --step biuld)" ]; then :; fi'},
        {"command": "for k in build biuld; do buildkite-agent step cancel --step $$k; done"},
        {"command": "ls", "plugins": [{"artifacts#v1.9.4": {"download": "a", "step": "biuld"}}]},
    ],
)
def test_a_key_that_no_step_has(said, step):
    assert said("unknown-step-key", BUILD, step) == [
        'no step has the key "biuld"; did you mean "build"?'
    ]


@pytest.mark.parametrize(
    "command",
    [
        f"{DOWNLOAD} --step build",
        f"{DOWNLOAD} --step 'Build it'",
        f"{DOWNLOAD} --step other --build $$PARENT",
        f"{DOWNLOAD} --step $$KEY",
        f"{DOWNLOAD} --step 'b{{{{matrix}}}}'",
        f"{DOWNLOAD} --step 0190046e-e199-453b-a302-a21a4d649d31",
        f"{DOWNLOAD} --step other; ./generate | buildkite-agent pipeline upload",
        "train --step 5",
    ],
)
def test_a_name_that_may_be_right(said, command):
    assert said("unknown-step-key", BUILD, {"command": command}) == []


def test_only_artifacts_are_found_by_label(said):
    assert said(
        "unknown-step-key", BUILD, {"command": "buildkite-agent step get state --step 'Build it'"}
    )


def test_a_sibling_file_may_have_the_key(folder, said):
    folder.write("other.yml", "steps: [{key: other, command: make}]")
    assert said("unknown-step-key", {"command": f"{DOWNLOAD} --step other"}) == []


def test_a_jobs_name_is_not_its_key(check):
    [finding] = check(
        "jobs: {a: {commands: [make]}, b: {commands: [buildkite-agent step get state --step a]}}"
    )
    assert 'the job "a" has the key "amd-ready-a"' in finding.message
