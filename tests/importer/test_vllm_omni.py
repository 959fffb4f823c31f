import subprocess

import pytest

from pipegen.buildkite.interpolation import preview
from tests.importer.helpers import catalogue, loaded, run_import

PRESETS = """
    x-retry: &retry {automatic: [{exit_status: -1, limit: 1}]}
    mirror_hardwares:
      l4_1: {agents: {queue: l4}, retry: *retry, plugins: [{kubernetes: {gpu: 1, shm: 24Gi}}]}
      l4_2: {agents: {queue: l4}, retry: *retry, plugins: [{kubernetes: {gpu: 2, shm: 48Gi}}]}
      l4_4: {agents: {queue: l4}, retry: *retry, plugins: [{kubernetes: {gpu: 4, shm: 96Gi}}]}
      h100_1: {agents: {queue: h100}, image: "ci:1", plugins: [{kubernetes: {gpu: 1}}]}
      h100_2: {agents: {queue: h100}, image: "ci:1", plugins: [{kubernetes: {gpu: 2}}]}
      b200_2: {agents: {queue: b200}, image: "ci:1", plugins: [{kubernetes: {gpu: 2}}]}
      a3_npu_2: {agents: {queue: a3, resource_class: npu-2}, image: "ci:$COMMIT"}
"""
REGISTRY = """
    x-core: &core [app/core/, Makefile]
    source_file_dependencies:
      source_filter_fallback: [setup.py]
      speech_function: [*core, [tests/speech/]]
      unused: [docs/]
"""


@pytest.fixture
def omni(folder):
    folder.write("common/ci_mirror_hardwares.yml", PRESETS)
    folder.write("common/ci_source_file_dependencies.yml", REGISTRY)
    return folder


def test_presets_become_hardware_and_a_jobs_retry_replaces_theirs(omni):
    source = """
        - {label: A, command: a, mirror_hardwares: l4_2}
        - {label: B, command: b, mirror_hardwares: l4_2, retry: {manual: false}}
        - {label: C, command: c, mirror_hardwares: a3_npu_2}
    """
    run_import(omni, source).ok()
    hardware = loaded(omni, "cuda")["hardware"]
    assert {name: entry["gpu_counts"] for name, entry in hardware.items()} == {
        "l4": [1, 2, 4],
        "a3-npu": [2],
    }
    a, b, c = omni.render("cuda")["steps"]
    assert a["plugins"] == [{"kubernetes": {"gpu": 2, "shm": "48Gi"}}]
    assert (list(a["retry"]), b["retry"]) == (["automatic"], {"manual": False})
    assert (c["agents"]["resource_class"], c["image"]) == ("npu-2", "ci:$COMMIT")


def test_registry_names_become_path_sets(omni):
    source = """
        - group: G
          source_file_dependencies: speech_function
          steps: [{label: A, command: a}]
        - {label: B, command: b, source_file_dependencies: [core/x.py, tools]}
    """
    run_import(omni, source).ok()
    assert loaded(omni, "pipegen")["changes"] == {"run_all": ["setup.py"]}
    assert loaded(omni, "pipegen")["paths"] == {
        "speech_function": ["core", "tests/speech/"],
        "core": ["app/core/", "./Makefile"],
    }
    sources = [job["sources"] for job in loaded(omni)["jobs"].values()]
    assert sources == ["speech_function", ["core/x.py", "./tools"]]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("mirror_hardwares: l4_3", 'unknown preset "l4_3"; did you mean'),
        ("mirror_hardwares: l4_1, image: i", "both mirror_hardwares and image"),
        ("source_file_dependencies: speech_functon", 'did you mean "speech_function"'),
        ("commands: [pytest -m 'L4 and cards_3']", 'unknown preset "l4_3"'),
        ("commands: [pytest -m 'L4 and slow']", "has a chip but no cards_N"),
    ],
)
def test_what_cannot_be_carried_over_is_named(omni, fields, words):
    command = "" if "commands" in fields else ", command: a"
    result = run_import(omni, f"- {{label: A, {fields}{command}}}")
    assert (result.status, catalogue(omni)) == (1, {})
    assert words in result.stderr


def test_a_missing_companion_file_is_asked_for(folder):
    source = "- {command: a, mirror_hardwares: l4_1, source_file_dependencies: speech_function}"
    result = run_import(folder, source)
    assert "--presets FILE" in result.stderr
    assert "--path-sets FILE" in result.stderr
    folder.write("a.yml", PRESETS)
    folder.write("b.yml", REGISTRY)
    run_import(folder, source, "cuda", "ready", "--presets=a.yml", "--path-sets=b.yml").ok()


def test_a_suite_keeps_the_meaning_that_its_template_gives_it(folder):
    source = """
        - {label: A, command: a, agent_pool: mi300_2, mirror_hardwares: [amdproduction],
           grade: Blocking}
        - {label: B, command: b, agent_pool: mi300_1, mirror_hardwares: [amdproduction],
           grade: blocking}
        - group: G
          steps: [{label: C, command: c, agent_pool: mi300_1, mirror_hardwares: [amdtentative]}]
    """
    result = run_import(folder, source, "amd").ok()
    assert [
        (step["agents"]["queue"], step.get("soft_fail", False), step["depends_on"], step["env"])
        for step in folder.render()["steps"]
    ] == [
        ("amd_mi300_2", False, ["amd-build"], {"TEST_COMMANDS": "a"}),
        ("amd_mi300_1", True, ["amd-build"], {"TEST_COMMANDS": "b"}),
    ]
    assert 'only "Blocking" blocks' in result.stderr
    assert "lacks amdproduction" in result.stderr


def test_a_suites_env_reaches_the_tests_behind_a_wrapper_that_forwards_nothing(folder):
    source = """
        env: {MODE: fast}
        steps:
          - {label: A, agent_pool: mi300_1, mirror_hardwares: [amdproduction],
             env: {OUT: $$HOME/out}, command: 'echo "$$MODE $$OUT"'}
    """
    run_import(folder, source, "amd").ok()
    [step] = folder.render()["steps"]
    script = preview(step["env"]["TEST_COMMANDS"])
    done = subprocess.run(
        ["bash", "-c", script], env={"HOME": "/h"}, capture_output=True, text=True
    )
    assert done.stdout == "fast /h/out\n"


@pytest.mark.parametrize(
    ("marks", "hardware", "gpus"),
    [
        ("L4 and cards_2", "l4", 2),
        ("(L4 or H100) and cards_1", "h100", 1),
        ("L4 and not H100 and (cards_1 or cards_4)", "l4", 4),
        ("L4 and not cards_1", "l4", 4),
    ],
)
def test_hardware_follows_from_the_pytest_marks(omni, marks, hardware, gpus):
    run_import(omni, f"- {{label: A, commands: [\"pytest -m '{marks}'\"]}}").ok()
    [step] = omni.render("cuda")["steps"]
    assert (step["agents"]["queue"], step["plugins"][0]["kubernetes"]["gpu"]) == (hardware, gpus)


def test_only_jobs_whose_marks_name_another_chip_move_to_it(omni):
    source = """
        - {label: A, commands: ["pytest -m '(H100 or B200) and cards_2'"]}
        - {label: B, commands: ["pytest -m 'H100 and cards_2'"]}
        - {label: C, commands: ["pytest -m 'B200 and cards_2'"]}
    """
    result = run_import(omni, source).ok()
    assert '"C" is left out, as the uploader does' in result.stderr
    steps = omni.render("cuda", "ready", "--hardware=b200")["steps"]
    assert [s["label"] for s in steps if s["agents"]["queue"] == "b200"] == ["A"]


def test_presets_that_no_step_uses_are_kept_with_each_image_once(omni):
    run_import(omni, "- {label: A, command: a, mirror_hardwares: l4_2}").ok()
    assert list(loaded(omni, "pipegen")["hardware"]) == ["h100", "b200", "a3-npu"]
    assert b"".join(catalogue(omni).values()).count(b"ci:1") == 1
    run_import(omni, "- {label: B, command: b, mirror_hardwares: a3_npu_2}", "npu").ok()
    assert not loaded(omni, "npu")["hardware"]
    assert omni.render("npu")["steps"][0]["image"] == "ci:$COMMIT"


def test_automatic_shard_becomes_shard_where_the_job_can_be_split(omni):
    source = """
        - {label: A, command: pytest tests/a, timeout_in_minutes: 50, automatic_shard: true}
        - {label: B, command: make, timeout_in_minutes: 50, automatic_shard: true}
    """
    [warning] = run_import(omni, source).ok().findings
    assert [job.get("shard") for job in loaded(omni)["jobs"].values()] == [{"minutes": 40}, None]
    assert warning.startswith("pipeline.yml:2:") and "the job runs whole" in warning


@pytest.mark.parametrize(("shell", "is_masked"), [("bash -c", True), ("bash -ec", False)])
def test_lint_asks_the_runner_that_the_suites_template_names(folder, shell, is_masked):
    job = "{label: A, agent_pool: mi300_1, mirror_hardwares: [a], commands: [pytest a, pytest b]}"
    folder.write("ci/suite.yml", f"steps: [{job}]")
    folder.write("ci/suite.j2", "command: bash ci/run.sh\nenv:\n  TEST_COMMANDS: |-\n")
    folder.write("ci/run.sh", f'{shell} "$TEST_COMMANDS"\n')
    folder.git("init")
    folder.git("add", ".")
    assert ("masked-failure" in folder.run("lint", "ci/suite.yml").stderr) is is_masked
