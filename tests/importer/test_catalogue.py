"""What import writes, and how it treats what is there."""

from itertools import pairwise

import pytest

from tests.importer.helpers import catalogue, loaded, rendered, run_import

UNIT = "- {label: Unit, command: unit, agents: {queue: gpu_1}}\n"
LINT = "- {label: Lint, command: lint, agents: {queue: gpu_1}}\n"


def pod(label, gpus):
    limits = f"{{nvidia.com/gpu: {gpus}, cpu: '{10 * gpus}', memory: {40 * gpus}Gi}}"
    return (
        f"- {{label: {label}, command: t, timeout_in_minutes: 9, agents: {{queue: h100-pool}},"
        f" plugins: [{{kubernetes: {{limits: {limits}}}}}]}}\n"
    )


def test_blocks_that_scale_become_one_hardware_entry_and_repeats_a_default(folder):
    run_import(folder, pod("A", 1) + pod("B", 4)).ok()
    run_import(folder, pod("C", 2).replace("command: t", "command: u"), "cuda", "merge").ok()
    [(name, hardware)] = loaded(folder, "cuda")["hardware"].items()
    assert (name, hardware["gpu_counts"]) == ("h100", [1, 2, 4])
    assert hardware["plugins"][0]["kubernetes"]["limits"]["memory"] == "${{ 40 * gpus }}Gi"
    assert loaded(folder)["defaults"]["timeout_in_minutes"] == 9
    assert loaded(folder)["jobs"]["b"] == {"label": "B", "gpus": 4, "command": "t"}


def test_a_repeated_job_becomes_one_with_overrides(folder):
    run_import(folder, UNIT).ok()
    run_import(folder, LINT + UNIT.replace("unit,", "all,"), "cuda", "merge").ok()
    run_import(folder, UNIT.replace("gpu_1", "mi300_2"), "amd", "ready").ok()
    jobs = loaded(folder)["jobs"]
    assert list(jobs) == ["lint", "unit"]
    assert jobs["unit"]["levels"] == {"ready": {}, "merge": {"command": "all"}}
    assert jobs["unit"]["platforms"] == {"cuda": {}, "amd": {"gpus": 2, "levels": ["ready"]}}


def test_comments_come_along(folder):
    source = """
        # yaml-language-server: $schema=elsewhere.json
        env:
          A: a  # for all
        steps:
          # why the group
          - group: G
            steps:
              # why the job
              - label: "A # b"
                timeout_in_minutes: 5  # why so long
                agents:
                  queue: q  # which machine
                commands:
                  - |
                    # of the script
                    a
                  # why this line
                  - b
          # - command: one day
    """
    run_import(folder, source).ok()
    text = folder.read("platforms/jobs/main.yml") + folder.read("platforms/cuda.yml")
    lines = [line.strip() for line in text.splitlines()]
    assert {line: below for line, below in pairwise(lines) if line[:1] == "#"} == {
        "# why the group": "g:",
        "# why the job": "a-b:",
        "# why so long": "timeout_in_minutes: 5",
        "# of the script": "a",
        "# why this line": "- b",
        "# - command: one day": "hardware:",
        "# which machine": "queue: q",
        "# for all": "A: a",
    }


HAND_WRITTEN = {
    "block": "# mine\njobs:\n  unit:  # keep\n    label:   Unit\n"
    "    commands: [unit]\n\n  # last\n  z:\n    command: z",
    "flow": "jobs: {unit: {label: Unit, command: unit, levels: [merge, ready]}, z: {command: z}}\n",
    "lists": "jobs:\n  unit:\n    label: Unit\n    command: unit\n    platforms:\n    - CUDA # a\n",
    "anchor": "jobs:\n  unit: &u {label: Unit, command: unit}\n  z: {<<: *u, label: Z}\n",
    "windows": "\ufeffjobs:\r\n  unit:\r\n    label: Unit\r\n    command: |\r\n      unit\r\n",
}


@pytest.mark.parametrize("style", HAND_WRITTEN)
@pytest.mark.parametrize("target", [("cuda", "weekly"), ("tpu", "ready")])
def test_a_hand_written_project_is_only_added_to(project, style, target):
    project.jobs(HAND_WRITTEN[style].encode())
    before, pipeline = catalogue(project), rendered(project)
    run_import(project, LINT + UNIT, *target).ok()
    assert [step["label"] for step in project.render(*target)["steps"]] == ["Lint", "Unit"]
    assert rendered(project) == pipeline
    for name, old in before.items():
        remaining = iter(catalogue(project)[name])
        assert all(byte in remaining for byte in old), name


def test_a_job_that_cannot_be_edited_is_named_and_the_others_are_joined(project):
    project.jobs(
        "jobs:\n  lint: {label: Lint, command: lint}\n  unit: &u {label: Unit, command: unit}"
    )
    result = run_import(project, LINT + UNIT, "tpu").ok()
    assert "2 jobs, 1 that the project had" in result.stderr
    assert "steps like unit became jobs of their own, since those use anchors" in result.stderr


def test_what_the_platform_would_add_is_cleared(project):
    project.append("platforms/amd.yml", "setup: {image: {command: build, queue: cpu}}\n")
    text = project.read("platforms/amd.yml")
    project.write("platforms/amd.yml", text.replace("mi300}", "mi300, env: {A: a}, priority: 1}"))
    result = run_import(project, "[{command: a, env: {B: b}}]", "amd").ok()
    assert "holds besides these: 1" in result.stderr
    assert project.steps()["amd-ready-a"] == {
        "key": "amd-ready-a",
        "commands": ["a"],
        "env": {"B": "b"},
    }


def test_a_difference_is_named_and_nothing_is_written(project):
    template = '{% extends "generic.yml.j2" %}{% block extra %}\npriority: 7\n{% endblock %}'
    project.write("templates/cuda.yml.j2", template)
    before = catalogue(project)
    result = run_import(project, UNIT)
    assert (result.status, catalogue(project)) == (1, before)
    assert result.findings == [
        'pipeline.yml:1:3: error: "Unit": the render adds priority: 7 [import-differs]'
    ]


def test_importing_again_neither_duplicates_nor_overwrites(folder):
    run_import(folder, UNIT).ok()
    before = catalogue(folder)
    run_import(folder, UNIT).ok()
    assert catalogue(folder) == before
    edited = folder.read("platforms/jobs/main.yml").replace("command: unit", "command: mine")
    folder.write("platforms/jobs/main.yml", edited)
    result = run_import(folder, UNIT)
    assert result.status == 1
    assert "commands is unit here, but mine in the render" in result.stderr
    assert folder.read("platforms/jobs/main.yml") == edited


def test_another_file_joins_a_level_unless_a_barrier_would_tie_them(folder):
    run_import(folder, UNIT).ok()
    assert "use another level" in run_import(folder, LINT + "- wait").stderr
    run_import(folder, LINT).ok()
    assert sorted(folder.steps("cuda")) == ["cuda-ready-lint", "cuda-ready-unit"]
    assert "nothing to do" in run_import(folder, UNIT).ok().stderr


@pytest.mark.parametrize(
    ("key", "needed"), [("${CHIP:-l4}_a", "${CHIP:-l4}_a"), ("${CHIP:-l4}_a", "l4_a"), ("a", "a")]
)
def test_the_key_of_an_earlier_import_is_not_external(folder, key, needed):
    run_import(folder, f'- {{label: A, key: "{key}", command: a}}').ok()
    run_import(folder, f'- {{label: B, depends_on: "{needed}", command: b}}').ok()
    assert b"external_keys" not in b"".join(catalogue(folder).values())


def test_a_dry_run_writes_nothing(folder):
    assert "would write" in run_import(folder, UNIT, "cuda", "ready", "--dry-run").ok().stderr
    assert catalogue(folder) == {}


@pytest.mark.parametrize("target", [("../up", "a"), ("pipegen", "a"), ("a", "auto"), ("a", "b,c")])
def test_a_name_that_cannot_work_is_refused(folder, target):
    assert run_import(folder, UNIT, *target).findings[0].endswith("[bad-name]")
