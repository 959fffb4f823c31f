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


def to_do(result):
    return "\n".join(line for line in result.stderr.splitlines() if "to do" in line)


@pytest.mark.parametrize(
    ("name", "condition"), [("pipeline", "if: __LEVEL_IF__"), ("bootstrap-upload-steps", "")]
)
def test_a_condition_in_the_uploaders_code_is_asked_for_and_not_invented(old, name, condition):
    text = re.sub(r"if: build.*", condition, old.read(".buildkite/pipeline.yml"))
    (old.path / ".buildkite/pipeline.yml").unlink()
    old.write(
        f".buildkite/{name}.yml",
        text.replace("image, c", f"image, {condition or 'type: script'}, c"),
    )
    listed = to_do(run(old, "--cut-over").ok())
    assert (
        f"cuda/nightly (.buildkite/{name}.yml:10): give it a `when`: the condition is in" in listed
    )
    assert "the uploader's code has this setup step's `if`" in listed
    assert b"when" not in b"".join(catalogue(old).values())
    assert "if" not in old.render("cuda")["steps"][0]
    assert "if" in old.render("cuda", "nightly")["steps"][2]


def test_what_else_an_upload_step_has_or_does_is_listed_with_its_line(old):
    old.write(
        ".buildkite/pipeline.yml",
        """
        - key: up-ready
          env: {TIER: fast}
          plugins: [vault#v1]
          command: |
            export PART=$$(cat part)
            python3 ci/upload_pipeline.py --e2e .buildkite/ready.yml
        """,
    )
    listed = to_do(run(old, "--cut-over").ok())
    assert "pipeline.yml:2: the upload step's `env` (TIER) is not carried over" in listed
    assert "pipeline.yml:3: the upload step's `plugins` is not carried over" in listed
    assert re.search(r"pipeline.yml:4: the upload step does more.*\$PART.*`parts`", listed)
    assert "cuda/ready (.buildkite/pipeline.yml:1): give it a `when`" in listed


def test_an_upload_steps_path_filter_goes_to_its_steps(old):
    upload = "buildkite-agent pipeline upload .buildkite/ready.yml"
    old.write(
        ".buildkite/pipeline.yml", f"- {{key: up-ready, if_changed: app/**, command: {upload}}}"
    )
    assert "if_changed" not in to_do(run(old, "--cut-over").ok())
    assert build(old, "--branch=any")["Unit"]["if_changed"] == "app/**"


def test_a_computed_name_gives_each_file_that_it_fits_a_level_without_a_condition(folder):
    upload = "- command: buildkite-agent pipeline upload .buildkite/{}\n"
    folder.write(
        ".buildkite/pipeline.yml", upload.format("gpu-$${CHIP}.yml") + upload.format("xpu.yml")
    )
    for name in ("gpu-h100", "gpu-l4", "xpu"):
        folder.write(f".buildkite/{name}.yml", f"- {{label: {name}, key: base, command: t}}")
    listed = to_do(run(folder, "--cut-over").ok())
    assert "pipeline.yml:1: the upload step picks its file by a computed name" in listed
    assert "cuda/l4 (.buildkite/pipeline.yml:1): give it a `when`" in listed
    advice = re.search(r"cuda: several levels have the key base.*`(rules: .*)`", listed)
    folder.append("platforms/pipegen.yml", f"{advice[1]}\n")
    folder.run("lock").ok()
    folder.run("check").ok()
    assert [step["label"] for step in folder.render("cuda", "l4")["steps"]] == ["gpu-l4"]
    assert [step["label"] for step in folder.render("intel", "auto", "--branch=b")["steps"]] == [
        "xpu"
    ]


def test_each_platform_of_one_bootstrap_gets_the_setup_steps_that_it_needs(folder):
    folder.write(
        ".buildkite/pipeline.yml",
        """
        - {key: cuda-image, command: a}
        - {key: amd-image, command: b}
        - {key: greet, command: c}
        - {depends_on: cuda-image, command: buildkite-agent pipeline upload .buildkite/ready.yml}
        - {depends_on: amd-image, command: buildkite-agent pipeline upload .buildkite/amd-ready.yml}
        """,
    )
    for name in ("ready", "amd-ready"):
        folder.write(f".buildkite/{name}.yml", "- command: t")
    run(folder, "--cut-over").ok()
    assert list(loaded(folder, "cuda")["setup"]) == ["cuda-image", "greet"]
    assert list(loaded(folder, "amd")["setup"]) == ["amd-image"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("buildkite-agent pipeline upload docs/$$KIND.yml", "still uploads docs/$$KIND.yml"),
        ("make steps | buildkite-agent pipeline upload", "steps that import cannot see"),
        ("bash .buildkite/more.sh", "still uploads steps through .buildkite/more.sh"),
    ],
)
def test_a_setup_step_that_still_uploads_is_listed(old, command, words):
    old.write(".buildkite/more.sh", "cat a/*.yml | buildkite-agent pipeline upload\n")
    step = f"  - {{label: Pick, command: {command}}}\n"
    old.write(".buildkite/pipeline.yml", old.read(".buildkite/pipeline.yml") + step)
    listed = to_do(run(old, "--cut-over").ok())
    assert re.search(rf'"Pick" \(.buildkite/pipeline.yml:14\): .*{re.escape(words)}', listed)


def test_the_variables_that_a_script_set_for_the_steps_are_listed(folder):
    folder.write(".buildkite/ready.yml", "- {command: t, agents: {queue: '${QUEUE:-small}'}}")
    folder.write(
        ".buildkite/start.sh", "export OTHER=1\nexport QUEUE=big\nupload .buildkite/ready.yml\n"
    )
    listed = to_do(run(folder).ok())
    assert ".buildkite/start.sh:3: the script uploads imported files" in listed
    assert ".buildkite/start.sh: the script sets $QUEUE (line 2) for the steps" in listed


@pytest.mark.parametrize("start", ["Q=1 ", "declare -x Q=1\n", "set -a; Q=1\n", ". $HERE/q.sh\n"])
def test_each_way_to_set_such_a_variable(folder, start):
    folder.write(".buildkite/ready.yml", "- {command: t, agents: {queue: $Q}}")
    folder.write(".buildkite/q.sh", "export Q=1\n")
    folder.write(".buildkite/start.sh", f"{start}upload .buildkite/ready.yml\n")
    assert to_do(run(folder).ok()).count("the script sets $Q (line 1)") == 1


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


@pytest.mark.parametrize(
    ("script", "on_main", "on_a_pull_request"),
    [
        ("upload_pipeline.py", False, False),
        ("upload_pipeline.py --all", True, True),
        ('on-main && X="--all"\\nupload_pipeline.py $$X', False, False),
    ],
)
def test_a_level_that_was_uploaded_whole_is_not_narrowed_by_a_change(
    folder, script, on_main, on_a_pull_request
):
    command = script.replace('"', "'") + " .buildkite/nightly.yml"
    folder.write(".buildkite/pipeline.yml", f'- {{if: "true", command: "{command}"}}')
    job = "- {{label: {0}, command: {1}, source_file_dependencies: {1}/}}\n"
    folder.write(".buildkite/nightly.yml", job.format("A", "a") + job.format("B", "b"))
    folder.write("changed.txt", "b/other.py\n")
    run(folder, "--cut-over").ok()

    def runs(*options):
        return "A" in build(folder, "--changed-files=changed.txt", *options)

    assert (runs("--branch=main"), runs("--pull-request")) == (on_main, on_a_pull_request)
    assert runs("--pull-request", "--env=RUN_ALL=1")
