import pytest

from tests.importer.helpers import catalogue, loaded, run_import

PRESETS = """
    x-retry: &retry {automatic: [{exit_status: -1, limit: 1}]}
    mirror_hardwares:
      l4_1: {agents: {queue: l4}, retry: *retry, plugins: [{kubernetes: {gpu: 1, shm: 24Gi}}]}
      l4_2: {agents: {queue: l4}, retry: *retry, plugins: [{kubernetes: {gpu: 2, shm: 48Gi}}]}
      l4_4: {agents: {queue: l4}, retry: *retry, plugins: [{kubernetes: {gpu: 4, shm: 96Gi}}]}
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
          steps: [{label: A, command: a, automatic_shard: true}]
        - {label: B, command: b, source_file_dependencies: [core/x.py, tools]}
    """
    result = run_import(omni, source).ok()
    assert loaded(omni, "pipegen")["paths"] == {
        "speech_function": ["core", "tests/speech/"],
        "core": ["app/core/", "./Makefile"],
    }
    sources = [job["sources"] for job in loaded(omni)["jobs"].values()]
    assert sources == [["speech_function"], ["core/x.py", "./tools"]]
    assert "automatic_shard is not carried over" in result.stderr
    assert "source_filter_fallback is not carried over" in result.stderr


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("mirror_hardwares: l4_3", 'unknown preset "l4_3"; did you mean'),
        ("mirror_hardwares: l4_1, image: i", "both mirror_hardwares and image"),
        ("source_file_dependencies: speech_functon", 'did you mean "speech_function"'),
        ("commands: [pytest -m 'H100 and cards_2']", "inferred from the pytest markers"),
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
        (step["agents"]["queue"], step["soft_fail"], step["depends_on"], step["env"])
        for step in folder.render()["steps"]
    ] == [
        ("amd_mi300_2", False, ["amd-build"], {"TEST_COMMANDS": "a"}),
        ("amd_mi300_1", True, ["amd-build"], {"TEST_COMMANDS": "b"}),
    ]
    assert 'only "Blocking" blocks' in result.stderr
    assert "lacks amdproduction" in result.stderr
