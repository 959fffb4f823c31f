"""A bootstrap pipeline becomes setup steps and the levels' conditions."""

import re

import pytest

from tests.importer.helpers import catalogue, loaded
from tests.support.workspace import flatten

BOOTSTRAP = """
    env: {REGISTRY: r}
    agents: {queue: cpu}
    steps:
      - {label: Image, key: image, command: build $BUILDKITE_COMMIT}
      - {label: Big image, key: big, command: build --big}
      - key: up-ready
        depends_on: image
        if: build.pull_request.labels includes "ready"
        command: buildkite-agent pipeline upload .buildkite/ready.yml
      - key: up-nightly
        depends_on: [image, big]
        if: build.env("NIGHTLY") == "1" || build.env("SPEECH") == "1"
        command: buildkite-agent pipeline upload .buildkite/nightly.yml
"""
READY = "- {label: Unit, command: unit, depends_on: up-ready, agents: {queue: gpu}}"
NIGHTLY = """
    - group: Speech
      depends_on: up-nightly
      if: build.env("SPEECH") == "1" || build.env("NIGHTLY") == "1" || build.tag != null
      steps: [{label: TTS, key: tts, command: tts, agents: {queue: gpu}}]
    - {label: Mail, command: mail, depends_on: [up-nightly, tts], if: build.env("NIGHTLY") == "1"}
"""


@pytest.fixture
def old(folder):
    for name, text in {"pipeline": BOOTSTRAP, "ready": READY, "nightly": NIGHTLY}.items():
        folder.write(f".buildkite/{name}.yml", text)
    return folder


def run(folder, *options):
    return folder.run("import", ".buildkite", "--platform=cuda", *options)


def build(folder, *options):
    document = folder.render("cuda", "auto", *options)
    return {step.get("label") or step["group"]: step for step in flatten(document["steps"])}


def test_builds_become_setup_and_upload_steps_become_levels(old):
    result = run(old, "--cut-over").ok()
    ready, nightly = build(old, "--label=ready"), build(old, "--branch=main", "--env=NIGHTLY=1")
    assert ready["Unit"]["depends_on"] == ["image"]
    assert ready["Image"]["agents"] == {"queue": "cpu"}
    assert "Unit" not in nightly
    assert sorted(nightly["Mail"]["depends_on"]) == ["big", "image", "tts"]
    assert ("if" in nightly["Speech"], "if" in nightly["Mail"]) == (False, True)
    assert build(old, "--branch=main") == {}
    assert old.render("cuda")["env"] == {"REGISTRY": "r"}
    assert b"up-" not in b"".join(catalogue(old).values())
    assert (
        "cuda/nightly: jobs wait for image, big; dependencies on upload steps removed: 2"
        in result.stderr
    )
    assert "nothing to do" in run(old, "--cut-over").ok().stderr


def test_without_the_option_the_render_does_not_change(old):
    result = run(old).ok()
    assert loaded(old, "cuda")["external_keys"] == ["up-ready", "up-nightly"]
    assert "run this again with --cut-over" in result.stderr


def test_a_plain_import_can_be_cut_over_until_it_is_edited(old):
    run(old).ok()
    plain = catalogue(old)
    old.append("platforms/cuda.yml", "# mine\n")
    edited, result = catalogue(old), run(old, "--cut-over")
    assert (result.status, catalogue(old)) == (1, edited)
    assert "this one was edited" in result.stderr
    old.write("platforms/cuda.yml", plain["platforms/cuda.yml"])
    run(old, "--cut-over").ok()
    assert list(loaded(old, "cuda")["setup"]) == ["image", "big"]


def test_a_step_that_ran_past_a_wait_still_does(old):
    old.write(
        ".buildkite/ready.yml",
        f"- {{label: First, command: a}}\n- wait\n{READY}\n- {{label: Last, command: z}}",
    )
    run(old, "--cut-over").ok()
    steps = {step.get("label", "wait"): step for step in old.render("cuda")["steps"]}
    assert steps["Unit"]["depends_on"] == ["image"]
    assert steps["wait"]["key"] in steps["Last"]["depends_on"]


def test_a_wait_in_the_bootstrap_counts_as_a_dependency(old):
    upload = "buildkite-agent pipeline upload .buildkite/ready.yml"
    old.write(
        ".buildkite/pipeline.yml",
        f"[{{label: I, key: image, command: b}}, wait, {{key: up-ready, command: {upload}}}]",
    )
    result = run(old, "--cut-over").ok()
    assert build(old, "--branch=any")["Unit"]["depends_on"] == ["image"]
    assert "cuda/nightly: give it a `when`" in result.stderr
    assert "check that other uploads define up-nightly" in result.stderr


def test_a_condition_that_the_uploader_computes_gets_the_usual_one_and_a_note(old):
    text = old.read(".buildkite/pipeline.yml")
    text = text.replace('build.pull_request.labels includes "ready"', "__UPLOAD_READY_IF__")
    old.write(
        ".buildkite/pipeline.yml", text.replace("key: image,", "key: image, if: __IMAGE_IF__,")
    )
    result = run(old, "--cut-over").ok()
    assert "cuda/ready: the uploader computes its condition" in result.stderr
    assert "if" not in build(old, "--label=ready", "--branch=topic")["Image"]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("{block: Go}", "only plain steps and waits"),
        ("{command: report, depends_on: up-ready}", "it waits for the tests"),
    ],
)
def test_what_cannot_become_setup_is_refused(old, step, words):
    old.write(".buildkite/pipeline.yml", old.read(".buildkite/pipeline.yml") + f"  - {step}\n")
    result = run(old, "--cut-over")
    assert (result.status, catalogue(old)) == (1, {})
    assert words in result.stderr


def test_a_platform_without_conditions_gets_none_of_another(old):
    old.write(".buildkite/amd-ready.yml", "- {label: Unit, command: unit}")
    run(old, "--cut-over").ok()
    assert "no level has a `when` on amd" in old.refused("amd", "auto", "--branch=main")[0]


def test_a_computed_condition_has_the_labels_that_the_levels_groups_ask_for(old):
    text = old.read(".buildkite/pipeline.yml")
    old.write(".buildkite/pipeline.yml", re.sub(r"if: build.env.*", "if: __NIGHTLY_IF__", text))
    old.write(
        ".buildkite/nightly.yml",
        '- {label: A, command: a, if: build.pull_request.labels includes "tts"}',
    )
    run(old, "--cut-over").ok()
    assert "if" in build(old, "--label=tts", "--branch=topic")["A"]


def test_a_label_that_only_narrows_a_condition_does_not_start_the_level(old):
    text = old.read(".buildkite/pipeline.yml")
    old.write(".buildkite/pipeline.yml", re.sub(r"if: build.env.*", "if: __NIGHTLY_IF__", text))
    npu, tts = (
        f'build.pull_request.labels includes "{label}"' for label in ("npu", "nightly-test")
    )
    condition = (
        f'(build.pull_request.id == null || {npu}) && (build.env("NIGHTLY") == "1" || {tts})'
    )
    old.write(".buildkite/nightly.yml", f"- {{label: A, command: a, if: '{condition}'}}")
    run(old, "--cut-over").ok()
    assert build(old, "--label=npu", "--branch=topic") == {}
    assert "A" in build(old, "--label=npu,nightly-test", "--branch=topic")


@pytest.mark.parametrize(
    ("script", "on_main", "on_a_pull_request"),
    [
        ("upload_pipeline.py", False, False),
        ("upload_pipeline.py --all", True, True),
        ('on-main && X="--all"\\nupload_pipeline.py $$X', True, False),
    ],
)
def test_a_level_that_was_uploaded_whole_is_not_narrowed_by_a_change(
    folder, script, on_main, on_a_pull_request
):
    command = script.replace('"', "'") + " .buildkite/nightly.yml"
    folder.write(".buildkite/pipeline.yml", f'- {{command: "{command}"}}')
    folder.write(".buildkite/nightly.yml", "- {label: A, command: a, source_file_dependencies: a/}")
    folder.write("changed.txt", "b/other.py\n")
    run(folder, "--cut-over").ok()

    def runs(*options):
        return "A" in build(folder, "--changed-files=changed.txt", *options)

    assert (runs("--branch=main"), runs("--pull-request")) == (on_main, on_a_pull_request)
    assert runs("--pull-request", "--env=RUN_ALL=1")


def test_advice_for_several_levels_is_given_once(old):
    text = re.sub(r"if: build.*", "if: __LEVEL_IF__", old.read(".buildkite/pipeline.yml"))
    old.write(".buildkite/pipeline.yml", text)
    assert "cuda/ready, cuda/nightly: the uploader computes" in run(old, "--cut-over").ok().stderr
