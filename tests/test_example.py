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
    steps = folder.render("amd", "ready,merge,nightly", "--example")["steps"]
    upload_step = 1
    assert count(steps) + upload_step == 84


@pytest.mark.parametrize("level", ["ready", "merge", "nightly"])
@pytest.mark.parametrize("platform", ["cuda", "amd", "intel", "npu"])
def test_every_pipeline_renders_without_a_warning(folder, platform, level):
    result = folder.run("--example", "render", platform, "--level", level).ok()
    assert result.stderr == ""
    assert f"key: {platform}-{level}-" in result.stdout
