"""The example catalogue's contracts, written as any project would write its own."""

import pytest


def test_lock(pipegen_pipeline):
    assert pipegen_pipeline.check_lock() == []


def test_rules(pipegen_project):
    assert [found for found in pipegen_project.check() if found.rule != "lock-drift"] == []


@pytest.mark.pipegen(level="ready")
def test_a_pull_request_holds_at_most_two_gpus_a_job(pipegen_pipeline):
    assert max(job.gpus for job in pipegen_pipeline.jobs) <= 2


@pytest.mark.pipegen(platform=["amd", "cuda"], level=["ready", "merge"])
def test_every_job_waits_for_the_image(pipegen_pipeline):
    image = pipegen_pipeline.job("image").step["key"]
    assert all(image in job.step["depends_on"] for job in pipegen_pipeline.jobs)


@pytest.mark.parametrize("level", ["ready", "merge", "nightly"])
def test_amd_runs_as_many_jobs_as_cuda(pipegen_project, level):
    amd, cuda = (pipegen_project.render(platform, level) for platform in ("amd", "cuda"))
    assert amd.job_count == cuda.job_count
