"""The bundled example has the shape that its documentation claims."""

import pytest

from tests.support.workspace import flatten


def count(steps):
    return sum(
        step.get("parallelism", 1) * len(step.get("matrix", [None]))
        for step in flatten(steps)
        if "commands" in step
    )


@pytest.mark.parametrize(("level", "jobs"), [("ready", 34), ("merge", 30), ("nightly", 18)])
def test_amd_job_counts(folder, level, jobs):
    assert count(folder.render("amd", level, "--example", "--no-setup")["steps"]) == jobs


def test_all_amd_levels_share_one_image_build(folder):
    """The portability gate adds no job here: it is the image build's first command."""
    steps = folder.render("amd", "ready,merge,nightly", "--example")["steps"]
    upload_step = 1
    assert count(steps) + upload_step == 84


@pytest.mark.parametrize("platform", ["cuda", "amd", "intel", "npu"])
def test_no_accelerator_is_taken_before_the_portability_gate(folder, platform):
    steps = folder.steps(platform, "ready,merge,nightly", "--example").values()
    gate, *jobs = (step for step in steps if "commands" in step)
    on_accelerators = [job for job in jobs if not job["agents"]["queue"].endswith("cpu")]
    assert gate["commands"][0] == "sh platforms/portability.sh"
    assert gate["agents"]["queue"].endswith("cpu")
    assert on_accelerators
    assert all(gate["key"] in job["depends_on"] for job in on_accelerators)


@pytest.mark.parametrize("level", ["ready", "merge", "nightly"])
@pytest.mark.parametrize("platform", ["cuda", "amd", "intel", "npu"])
def test_every_pipeline_renders_without_a_warning(folder, platform, level):
    result = folder.run("--example", "render", platform, "--level", level).ok()
    assert result.stderr == ""
    assert f"key: {platform}-{level}-" in result.stdout
