"""Pipelines that run in production come back with their meaning."""

import pytest
import yaml

from tests.importer.helpers import by_label, catalogue, rendered
from tests.support.workspace import Workspace, flatten

SUITES = {"ready": "test-amd-ready.yaml", "merge": "test-amd-merge.yml"}


def bring_in(folder, file, platform, level):
    folder.run("import", file, "--platform", platform, "--level", level).ok()


def test_every_native_file_comes_back_the_same(shared, judge, tmp_path):
    omni = [file for file in shared.glob("omni/*.y*ml") if file.name not in SUITES.values()]
    files = [*omni, *shared.glob("corpus/*/*.y*ml")]
    assert len(files) == 28
    for index, file in enumerate(files):
        folder = Workspace(tmp_path / str(index))
        bring_in(folder, file, "cuda", "ready")
        assert judge(file.read_text(encoding="utf-8"), rendered(folder)) == [], file


NATIVE = {
    **{f"test-{level}.yml": ("cuda", level) for level in ("ready", "merge", "nightly", "weekly")},
    **{f"test-npu-{level}.yaml": ("npu", level) for level in ("ready", "nightly")},
    "pipeline-intel.yaml": ("intel", "ready"),
}


def test_the_whole_folder_comes_back_the_same(shared, judge, folder):
    result = folder.run("import", shared / "omni", "--platform=cuda").ok()
    assert "keeps these jobs apart: diffusion-batch" in result.stderr
    for name, target in NATIVE.items():
        original = (shared / "omni" / name).read_text(encoding="utf-8")
        assert judge(original, rendered(folder, *target)) == []


def test_the_reordered_folder_is_small_and_its_jobs_span_platforms(shared, judge, folder):
    folder.run("import", shared / "omni", "--platform=cuda", "--reorder").ok()
    for name, target in NATIVE.items():
        original = (shared / "omni" / name).read_text(encoding="utf-8")
        assert judge(by_label(original), by_label(rendered(folder, *target))) == []
    text = b"".join(catalogue(folder).values()).decode()
    lines = [line for line in text.splitlines() if line.strip()[:1] not in ("", "#")]
    assert len(lines) <= 1250
    assert (
        sum("vllm-ci-test-repo" in line for line in lines) == 2
    )  # one image for each of two machines
    platforms = {}
    for row in folder.run("list", "--format=json").ok().json:
        platforms.setdefault(row["job"], set()).add(row["platform"])
    assert sum(len(names) > 1 for names in platforms.values()) >= 18
    assert not [name for name in platforms if name.endswith("-2")]


def test_three_levels_add_up_to_half_their_lines(shared, judge, folder):
    files = {level: shared / f"omni/test-{level}.yml" for level in ("ready", "merge", "nightly")}
    for level, file in files.items():
        bring_in(folder, file, "cuda", level)
    for level, file in files.items():
        assert judge(file.read_text(encoding="utf-8"), rendered(folder, "cuda", level)) == []
    before = sum(file.read_bytes().count(b"\n") for file in files.values())
    assert sum(text.count(b"\n") for text in catalogue(folder).values()) <= before / 2


@pytest.mark.parametrize("level", SUITES)
def test_an_amd_suite_is_right_job_by_job(shared, folder, level):
    file = shared / "omni" / SUITES[level]
    bring_in(folder, file, "amd", level)
    suite = flatten(yaml.safe_load(file.read_text(encoding="utf-8"))["steps"])
    for job, step in zip(suite, flatten(folder.render("amd", level)["steps"]), strict=True):
        if "group" in job:
            assert (step["group"], len(step["steps"])) == (job["group"], len(job["steps"]))
            continue
        assert step["label"] == job["label"]
        assert step["agents"] == {"queue": f"amd_{job['agent_pool']}"}
        assert step.get("soft_fail", False) is (job.get("grade") != "Blocking")
        assert step.get("timeout_in_minutes") == job.get("timeout_in_minutes")
        assert step["env"]["TEST_COMMANDS"].endswith("\n" + "\n".join(job["commands"]))


TEMPLATE = """
{% extends "generic.yml.j2" %}
{% block label %}
label: {{ job.label if job.is_setup else job.hardware ~ "_" ~ job.gpus ~ ": " ~ job.label }}
{% endblock %}
{% block run %}
{% if job.is_setup %}
{{ super() }}
{% else %}
{% set script = namespace(lines=[vars.prologue]) %}
{% for name, value in pipeline.env | items %}
  {% set script.lines = script.lines + ["export " ~ name ~ '="' ~ value ~ '"'] %}
{% endfor %}
command: {{ vars.runner }}
env:
  TEST_COMMAND: {{ (script.lines + job.commands) | join("\\n") | trim }}
{% endif %}
{% endblock %}
"""


def test_amd_suites_with_a_template_give_what_their_own_template_does(shared, judge, folder):
    expected = {
        level: (shared / f"omni/expected/amd-{level}.yml").read_text(encoding="utf-8")
        for level in SUITES
    }
    # The project's own texts are read from its output, not repeated here.
    build_group, first_group, *_ = yaml.safe_load(expected["ready"])["steps"]
    [build], job = build_group["steps"], first_group["steps"][0]
    script = job["env"].pop("TEST_COMMAND")
    platform = {
        "vars": {"runner": job["command"], "prologue": script.partition("\n")[0]},
        "defaults": {"priority": job["priority"], "env": job["env"]},
        "hardware": {"mi325": {"gpu_counts": [1, 2, 4], "queue": "amd_mi325_${{ gpus }}"}},
        "setup": {"image": {**build, "group": "image", "interpolate": True}},
    }
    group = {"label": build_group["group"], "depends_on": None}
    folder.write("platforms/pipegen.yml", "version: 1\nlevels: [ready]\n")
    folder.write("platforms/amd.yml", yaml.safe_dump(platform))
    folder.write("templates/amd.yml.j2", TEMPLATE)
    for level, name in SUITES.items():
        bring_in(folder, shared / "omni" / name, "amd", level)
    folder.write("platforms/jobs/setup.yml", yaml.safe_dump({"groups": {"image": group}}))
    for level in SUITES:
        assert judge(expected[level], rendered(folder, "amd", level)) == []
