"""`PIPEGEN_ONLY`, with which somebody reruns a few jobs."""

import re

import pytest

from tests.support.workspace import flatten


def keys(this_build):
    return [step["key"] for step in flatten(this_build.steps)]


def test_the_variable_narrows_the_upload_and_the_annotation_warns(shop, this_build, monkeypatch):
    monkeypatch.setenv("PIPEGEN_ONLY", "ker*, core")
    shop.run("upload", "amd", "--level=ready", "--only=src,core").ok()
    assert keys(this_build) == ["amd-image", "amd-ready-core"]
    assert "narrowed this build" in this_build.annotations[0]
    assert [each["style"] for each in this_build.annotations_by_context.values()] == ["warning"]
    assert len(shop.steps()) == 4


def test_a_name_may_belong_to_another_upload_but_a_typo_fails(shop, this_build, monkeypatch):
    shop.write("platforms/jobs/more.yml", "jobs: {nccl: {platforms: cuda, commands: [a]}}")
    monkeypatch.setenv("PIPEGEN_ONLY", "nccl")
    shop.run("upload", "amd", "--level=ready").ok()
    assert keys(this_build) == []
    monkeypatch.setenv("PIPEGEN_ONLY", "ncl")
    [finding] = shop.run("upload", "amd", "--level=ready").findings
    assert 'PIPEGEN_ONLY: no job or group "ncl" on amd, cuda; did you mean "nccl"?' in finding


def test_the_log_has_one_job_count(shop, monkeypatch):
    monkeypatch.setenv("PIPEGEN_ONLY", " ")
    shop.jobs("jobs: {a: {group: G, parallelism: 3, commands: [a]}}")
    log = shop.run("upload", "amd", "--level=auto", "--label=ready", "--dry-run").ok().stderr
    assert re.findall(r"\d+ jobs?", log) == ["3 jobs"]


@pytest.mark.parametrize("level", ["ready", "auto"])
def test_a_name_may_belong_to_another_level(project, this_build, monkeypatch, level):
    project.write("platforms/pipegen.yml", "version: 1\nlevels: {ready: {when: 'true'}, merge: }")
    project.write("changed", "other.py\n")
    project.jobs("""
        jobs:
          unit: {commands: x}
          data: {commands: x, levels: [merge], sources: [a/]}
          soak: {commands: x, levels: [merge], sources: [a/], depends_on: data}
    """)
    monkeypatch.setenv("PIPEGEN_ONLY", "soak,unit")
    log = project.run("upload", "amd", f"--level={level}", "--changed-files=changed").ok().stderr
    assert keys(this_build) == ["amd-ready-unit", "amd-merge-data", "amd-merge-soak"]
    assert "PIPEGEN_ONLY takes soak from merge" in log


def test_a_named_job_runs_whatever_has_changed(project, this_build, monkeypatch):
    project.write("changed", "b/x.py\n")
    project.jobs("jobs: {a: {commands: x, sources: [a/]}, b: {commands: x, sources: [b/]}}")
    monkeypatch.setenv("PIPEGEN_ONLY", "a")
    project.run("upload", "amd", "--level=ready", "--changed-files=changed").ok()
    assert keys(this_build) == ["amd-ready-a"]


def test_a_skipped_job_is_not_counted(project):
    project.jobs("jobs: {a: {skip: true, commands: x}, b: {commands: x}}")
    assert "1 job to run" in project.run("upload", "amd", "--level=ready", "--dry-run").stderr
