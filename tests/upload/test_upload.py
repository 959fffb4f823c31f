"""`pipegen upload` with the real agent."""

import itertools
import os
import subprocess
import sys

import pytest
import yaml

from tests.support.upload_rules import edges
from tests.support.workspace import flatten

IMAGE = "setup:\n  image: {queue: cpu, commands: [make image]}\n"


@pytest.fixture
def project(project):
    project.append("platforms/amd.yml", IMAGE)
    project.jobs("""
        jobs:
          unit: {sources: [app/], commands: ['echo "$HOME"']}
          lora: {sources: [lora/], commands: [pytest lora]}
    """)
    return project


@pytest.fixture
def split_project(project, buildkite):
    """Three uploads: the image and `d`, then `b` and `c`, then `a`."""
    project.append("platforms/pipegen.yml", "limits: {jobs_per_upload: 2}\n")
    project.jobs("jobs:\n" + "".join(f"  {name}: {{commands: [test]}}\n" for name in "abcd"))
    buildkite.jobs_per_upload = 2
    return project


def upload(project, *options, level="ready"):
    return project.run("upload", "amd", "--level", level, *options)


def keys(build):
    return sorted(step["key"] for step in flatten(build.steps))


def fail_upload(build, number, arrives=False):
    """With `arrives`, the service takes the upload but the agent reports a failure."""
    tries = itertools.count(1)

    def refusal(job):
        return "the service is down" if next(tries) == number else None

    setattr(build, "after_upload" if arrives else "before_upload", refusal)


def rendered_keys(project, level="ready"):
    return sorted(project.steps("amd", level))


def test_the_build_gets_what_render_prints(project, buildkite, this_build):
    result = upload(project).ok()
    assert this_build.uploads == buildkite.agent.dry_run(
        project.run("render", "amd", "--level=ready").stdout
    )
    assert result.stdout == ""
    assert "Successfully parsed and uploaded" in result.stderr


def test_the_agents_status_and_stderr_are_passed_on(project, this_build):
    """Fault 45."""
    fail_upload(this_build, 1)
    result = upload(project)
    assert result.status == 1
    assert "the service is down" in result.stderr
    assert this_build.annotations == []


def test_a_bad_catalogue_never_reaches_the_agent(project, buildkite, this_build):
    """Fault 44."""
    project.write("platforms/jobs/more.yml", "jobs:\n  x: {commands: [x], timeout_minutes: 5}\n")
    assert (upload(project).status, buildkite.calls) == (1, [])


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("{render} | buildkite-agent pipeline upload", 0),
        ("set -o pipefail; {render} | buildkite-agent pipeline upload", 1),
        ("{render} -o pipeline.yml\nbuildkite-agent pipeline upload pipeline.yml", 1),
    ],
)
def test_only_a_bare_pipe_hides_a_failed_render(folder, this_build, script, status):
    """Fault 44, as the documentation tells it."""
    script = script.format(render='"$0" -m pipegen -C missing render amd --level ready')
    done = subprocess.run(["bash", "-e", "-c", script, sys.executable], cwd=folder.path)
    assert (done.returncode, this_build.uploads) == (status, [])


@pytest.mark.parametrize(
    "arguments",
    [
        ["amd", "--level", "ready", "--only", "tpyo"],
        ["amd", "--level", "ready", "--only", ""],
        ["amd", "--level", "redy"],
        ["adm", "--level", "ready"],
    ],
)
def test_a_mistyped_selector_is_an_error(project, buildkite, this_build, arguments):
    """Fault 46."""
    assert (project.run("upload", *arguments).status, buildkite.calls) == (1, [])


def test_nothing_to_do_is_an_empty_upload_with_a_reason(project, this_build):
    """Fault 46."""
    project.append("platforms/pipegen.yml", "changes: {ignore: [docs/]}\n")
    project.commit()
    project.write("docs/a.md", "text")
    project.commit()
    result = upload(project, "--changed", "--base", "HEAD~1").ok()
    assert this_build.uploads == [{"steps": []}]
    for text in (result.stderr, *this_build.annotations):
        assert "nothing to run" in text
        assert "ignore" in text


def test_the_annotation_says_what_runs_and_what_was_left_out(project, this_build):
    base = project.commit()
    project.write("lora/<b>|x.py", "")
    project.commit()
    upload(project, "--changed", "--base", base).ok()
    [annotation] = this_build.annotations
    head, selected, left_out = annotation.split("<details>")
    assert head.startswith("**pipegen: amd/ready**: 1 job to run")
    assert base[:7] in head
    assert r"| lora | ready |" in selected
    assert r"lora/&lt;b&gt;\|x.py" in selected
    assert "| unit | ready |" in left_out


def test_the_annotation_can_be_left_out(project, this_build):
    upload(project, "--no-annotation").ok()
    assert (len(this_build.uploads), this_build.annotations) == (1, [])


@pytest.mark.parametrize("command", ["/annotations", "/data/", "steps/"])
def test_only_the_upload_itself_has_to_work(project, buildkite, this_build, command):
    buildkite.forbidden = command
    result = upload(project).ok()
    assert keys(this_build) == rendered_keys(project)
    assert ("this call is forbidden" in result.stderr) == (command != "steps/")


def test_a_dry_run_needs_no_agent_and_an_upload_does(split_project, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    result = upload(split_project, "--dry-run").ok()
    assert [len(batch["steps"]) for batch in yaml.safe_load_all(result.stdout)] == [2, 2, 1]
    assert "upload 3 of 3: 1 job" in result.stderr
    assert result.findings == []
    [finding] = upload(split_project).findings
    assert "cannot run buildkite-agent" in finding


def test_a_dry_run_of_one_upload_is_the_render(project):
    assert upload(project, "--dry-run", "--format=json").ok().json == project.render()


def test_switching_interpolation_off_does_not_corrupt_dollars(project, this_build, monkeypatch):
    monkeypatch.setenv("BUILDKITE_PIPELINE_NO_INTERPOLATION", "true")
    assert "ignoring BUILDKITE_PIPELINE_NO_INTERPOLATION" in upload(project).ok().stderr
    assert this_build.steps[1]["command"] == 'echo "$HOME"'


def test_the_agents_own_dry_run_switch_records_nothing(project, buildkite, this_build, monkeypatch):
    monkeypatch.setenv("BUILDKITE_PIPELINE_UPLOAD_DRY_RUN", "true")
    assert "amd-ready-unit" in upload(project).ok().stdout
    assert buildkite.calls == []


def test_replace_does_not_make_one_part_remove_another(split_project, this_build, monkeypatch):
    monkeypatch.setenv("BUILDKITE_PIPELINE_REPLACE", "true")
    upload(split_project).ok()
    assert keys(this_build) == rendered_keys(split_project)
    assert this_build.replacements == 1


def test_a_commit_message_with_dollars_arrives_as_written(project, this_build, monkeypatch):
    """Fault 36."""
    message = "cut cost to $5 for ${team"
    monkeypatch.setenv("BUILDKITE_MESSAGE", message)
    project.jobs(f"""
        jobs:
          deploy:
            trigger: deploy
            label: '{message}'
            build: {{message: "${{BUILDKITE_MESSAGE}}"}}
    """)
    upload(project).ok()
    assert (this_build.steps[-1]["label"], this_build.steps[-1]["build"]["message"]) == (
        message,
        message,
    )


def test_a_missing_variable_fails_before_the_first_part(split_project, buildkite, this_build):
    job = "jobs:\n  first: {commands: [x], env: {A: '${NEVER_SET?give it}'}}\n"
    split_project.write("platforms/jobs/a.yml", job)
    [finding] = upload(split_project).findings
    assert finding.startswith("platforms/jobs/a.yml:2:")
    assert ("$NEVER_SET: give it" in finding, buildkite.calls) == (True, [])


def test_3000_jobs_go_up_in_valid_batches(project, this_build):
    """Fault 49."""
    jobs = (f"  j{n}: {{group: G{n // 60}, commands: [test]}}\n" for n in range(3000))
    project.jobs("jobs:\n" + "".join(jobs))
    assert upload(project).ok().findings == []
    arrived = [step for step in flatten(this_build.steps) if step["key"].startswith("amd-ready-j")]
    assert [step["label"] for step in arrived] == [f"j{n}" for n in range(3000)]
    assert all(edges(step) == [("amd-image", False)] for step in arrived)
    assert len(this_build.uploads) == 7
    assert len(this_build.annotations[0].encode()) < 2**20


def test_a_retry_sends_nothing_twice(project, buildkite, this_build, monkeypatch):
    """Fault 23."""
    upload(project).ok()
    monkeypatch.setenv("BUILDKITE_RETRY_COUNT", "1")
    assert "already in the build" in upload(project).ok().stderr
    assert sum(call.endswith("/pipelines") for call in buildkite.calls) == 1
    assert len(this_build.annotations) == 1


@pytest.mark.parametrize(("number", "arrives"), [(1, True), (2, False), (2, True)])
def test_a_retry_finishes_a_partial_upload(split_project, this_build, monkeypatch, number, arrives):
    fail_upload(this_build, number, arrives=arrives)
    assert upload(split_project).status == 1
    monkeypatch.setenv("BUILDKITE_RETRY_COUNT", "1")
    upload(split_project).ok()
    assert keys(this_build) == rendered_keys(split_project)


def test_a_retry_that_selects_more_adds_only_what_is_missing(project, this_build, monkeypatch):
    project.jobs("defaults: {group: G}\njobs: {a: {commands: [a]}, b: {commands: [b]}}")
    upload(project, "--only", "a").ok()
    monkeypatch.setenv("BUILDKITE_RETRY_COUNT", "1")
    upload(project).ok()
    monkeypatch.setenv("BUILDKITE_RETRY_COUNT", "2")
    upload(project).ok()
    assert [step["label"] for step in flatten(this_build.steps) if "label" in step] == [
        "b",
        "image",
        "a",
    ]


@pytest.fixture
def upload_for(project, monkeypatch):
    def run(chip, attempt):
        monkeypatch.setenv("CHIP", chip)
        monkeypatch.setenv("BUILDKITE_RETRY_COUNT", attempt)
        monkeypatch.setenv("UPLOADER", f"job-{attempt}")
        return upload(project)

    return run


def test_one_job_uploads_a_pipeline_twice_with_other_variables(project, this_build, upload_for):
    project.jobs("jobs: {a: {key: '${CHIP}-a', commands: [x], env: {BY: $UPLOADER}}}")
    for attempt in "01":
        for chip in ("oak", "elm"):
            upload_for(chip, attempt).ok()
        assert keys(this_build) == ["amd-image", "elm-a", "oak-a"]
        assert len(this_build.annotations) == 2


@pytest.mark.parametrize("step", ["job", "setup"])
def test_a_second_upload_that_reuses_a_key_fails_on_a_retry_too(
    project, this_build, upload_for, step
):
    if step == "job":
        project.jobs("jobs: {a: {queue: $CHIP, commands: [x]}}")
    else:
        project.jobs("jobs: {a: {key: '${CHIP}-a', commands: [x]}}")
        project.write(
            "platforms/amd.yml", project.read("platforms/amd.yml").replace("cpu", "$CHIP")
        )
    for attempt in "01":
        upload_for("oak", attempt).ok()
        result = upload_for("elm", attempt)
        assert (result.status, "has already been used" in result.stderr) == (1, True)


def test_a_key_that_someone_else_took_stays_an_error_on_a_retry(project, this_build, monkeypatch):
    other = b"steps: [{key: amd-ready-unit, command: other}]"
    subprocess.run(["buildkite-agent", "pipeline", "upload"], input=other, check=True)
    for attempt in "01":
        monkeypatch.setenv("BUILDKITE_RETRY_COUNT", attempt)
        result = upload(project, "--no-setup")
        assert result.status == 1
        assert 'The key "amd-ready-unit" has already been used' in result.stderr


@pytest.mark.parametrize("at_the_same_moment", [False, True])
def test_two_levels_uploaded_apart_share_one_setup(project, this_build, at_the_same_moment):
    """Fault 23."""
    upload(project).ok()
    if at_the_same_moment:
        this_build.meta_data.clear()
    assert "not sent again: amd-image" in upload(project, level="merge").ok().stderr
    assert keys(this_build) == rendered_keys(project, "ready,merge")
    assert edges(this_build.steps[0]) == [("amd-image", False)]
    assert len(this_build.annotations) == 2


def test_a_different_setup_step_with_the_same_key_is_not_shared(project, this_build):
    upload(project).ok()
    project.write("platforms/amd.yml", project.read("platforms/amd.yml").replace("make", "bake"))
    result = upload(project, level="merge")
    assert (result.status, len(this_build.uploads)) == (1, 1)
    assert 'The key "amd-image" has already been used' in result.stderr


def test_each_reason_is_said_once(project, this_build):
    project.append("platforms/amd.yml", "levels: {merge: {when: build.branch == 'main'}}")
    lines = upload(project, "--branch", "topic", level="auto").ok().stderr.splitlines()
    assert len(lines) == len(set(lines)) > 2


def test_meta_data_from_another_build_is_not_taken_for_this_ones(
    project, buildkite, this_build, monkeypatch
):
    upload(project).ok()
    second = buildkite.new_build({})
    second.meta_data |= this_build.meta_data
    for name, value in second.join().items():
        monkeypatch.setenv(name, value)
    upload(project).ok()
    assert keys(second) == rendered_keys(project)


def test_paths_in_the_agents_variables_start_at_the_jobs_folder(project, this_build, monkeypatch):
    """pipegen reads the list for `--changed`, and the agent reads it for `if_changed`."""
    project.write("platforms/jobs/more.yml", "jobs: {docs: {if_changed: docs/**, commands: [x]}}")
    project.write("lora/a.py", "")
    project.commit()
    project.write("changed.txt", "lora/a.py\n")
    monkeypatch.setenv("BUILDKITE_CHANGED_FILES_PATH", "changed.txt")
    upload(project, "--changed", "-C", "platforms").ok()
    skipped = {step["key"]: "skip" in step for step in this_build.steps}
    assert skipped == {"amd-image": False, "amd-ready-lora": False, "amd-ready-docs": True}
