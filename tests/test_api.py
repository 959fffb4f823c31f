import subprocess
import sys

import pytest

import pipegen


@pytest.fixture
def loaded(project):
    project.append("platforms/amd.yml", "setup: {image: {queue: cpu, commands: [make]}}\n")
    project.append("platforms/pipegen.yml", "pipelines: {docs: {}}\n")
    project.write("templates/pipelines/docs.yml.j2", "steps: [{key: html, command: make html}]")
    project.jobs("""
        jobs:
          unit:
            gpus: 2
            parallelism: 3
            timeout_in_minutes: 10
            commands: ["echo $HOME ${{ level }}"]
        """)
    return pipegen.load(project.path / "platforms/jobs")


def test_a_pipeline_is_what_render_prints(project, loaded):
    pipeline = loaded.render("AMD", "Ready")
    assert pipeline.to_yaml() == project.run("render", "amd", "--level=ready").stdout
    project.run("lock").ok()
    total = f"total amd/ready jobs={pipeline.job_count} sha256={pipeline.render_hash}"
    assert total in project.read("platforms/pipegen.lock")
    assert (pipeline.platform, pipeline.levels, pipeline.gpu_minutes) == ("amd", ("ready",), 60)


def test_every_pipeline(loaded):
    assert (loaded.platforms, loaded.levels) == (("amd", "cuda"), ("ready", "merge"))
    names = [pipeline.name for pipeline in loaded.pipelines()]
    assert names == ["amd/ready", "amd/merge", "cuda/ready", "cuda/merge", "docs"]
    assert loaded.render("docs").job("html").commands == ("make html",)


def test_jobs(loaded):
    pipeline = loaded.render("amd", "ready")
    [job] = pipeline.jobs
    assert (job.name, job.gpus, job.count, job.commands) == ("unit", 2, 3, ("echo $HOME ready",))
    assert pipeline.job("image").count == 0
    assert "unit" in pipeline
    assert "lint" not in pipeline
    job.step["agents"].clear()
    assert pipeline.job("unit").step["agents"] == {"queue": "mi300-2"}


def test_a_job_of_two_levels_is_looked_up_by_its_key(loaded):
    both = loaded.render("amd", "ready", "merge")
    assert both.job("amd-merge-unit").commands == ("echo $HOME merge",)
    with pytest.raises(pipegen.PipegenError, match="amd-ready-unit, amd-merge-unit"):
        both.job("unit")


def test_mistakes_raise_findings(loaded, tmp_path):
    with pytest.raises(pipegen.PipegenError, match='did you mean "unit"') as raised:
        loaded.render("amd", "ready").job("unti")
    assert isinstance(raised.value.findings[0], pipegen.Finding)
    with pytest.raises(pipegen.PipegenError, match="pipegen init"):
        pipegen.load(tmp_path)


def test_drift_belongs_to_its_own_pipeline(project, loaded):
    project.run("lock").ok()
    project.write("platforms/amd.yml", project.read("platforms/amd.yml").replace("make", "just"))
    edited = pipegen.load(project.path)
    assert [p.name for p in edited.pipelines() if p.check_lock()] == ["amd/ready", "amd/merge"]
    assert set(edited.render("amd", "ready").check_lock()) < set(edited.check())


def test_the_api_is_frozen():
    """Names may be added here, and never removed."""
    public = {
        pipegen: "Finding Job PipegenError Pipeline Project Run Test load",
        pipegen.Project: "check levels pipelines platforms render tests unread",
        pipegen.Pipeline: "check_lock gpu_minutes job job_count jobs levels name platform"
        " render_hash to_json to_yaml",
        pipegen.Job: "commands count gpus name step",
    }
    for owner, names in public.items():
        assert [name for name in dir(owner) if name[0] != "_"] == names.split()


def test_importing_the_package_or_the_plugin_loads_nothing_else():
    script = (
        "import sys, pytest; before = set(sys.modules); import pipegen.pytest_plugin;"
        "print(*sorted(set(sys.modules) - before))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["pipegen", "pipegen.pytest_plugin"]
