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
    assert (job.queue, job.hardware) == ("mi300-2", "mi300")
    assert (pipeline.job("image").count, pipeline.job("image").queue) == (0, "cpu")
    html = loaded.render("docs").job("html")
    assert (html.queue, html.hardware) == (None, None)
    assert "unit" in pipeline
    assert "lint" not in pipeline
    job.step["agents"].clear()
    assert pipeline.job("unit").step["agents"] == {"queue": "mi300-2"}


def test_a_job_of_two_levels_is_looked_up_by_its_key(loaded):
    both = loaded.render("amd", "ready", "merge")
    assert both.job("amd-merge-unit").commands == ("echo $HOME merge",)
    with pytest.raises(pipegen.PipegenError, match="amd-ready-unit, amd-merge-unit"):
        both.job("unit")


def test_a_job_without_a_queue_has_the_pipelines(project):
    project.append("platforms/pipegen.yml", "pipelines: {docs: {}}\n")
    text = "{agents: [queue=cpu], steps: [{key: html, command: make}, {key: go, block: Go}]}"
    project.write("templates/pipelines/docs.yml.j2", text)
    docs = pipegen.load(project.path).render("docs")
    assert (docs.job("html").queue, docs.job("go").queue) == ("cpu", None)


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["app/lora/a.py"], ["lora"]),
        (["docs/a.md"], []),
        (["/app/lora/a.py"], ["lora", "speech"]),
        (["platforms/amd.yml"], ["lora", "speech"]),
    ],
)
def test_select_gives_what_changed_files_gives(project, in_git, files, names):
    project.append("platforms/pipegen.yml", "changes: {ignore: [docs/]}\n")
    project.jobs("""
        jobs:
          lora: {sources: [app/lora/], commands: [make lora]}
          speech: {sources: [app/speech/], commands: [make speech]}
        """)
    for name in ("app/lora/a.py", "app/speech/a.py", "docs/a.md"):
        project.write(name, "")
    if in_git:
        project.commit()
    pipeline = pipegen.load(project.path).select("amd", "merge", files=files)
    assert [job.name for job in pipeline.jobs] == names
    listing = project.write("changed.txt", "\n".join(files))
    printed = project.run("render", "amd", "--level=merge", "--changed-files", listing).ok()
    assert pipeline.to_yaml() == printed.stdout


def test_select_refuses_one_string(loaded):
    with pytest.raises(TypeError, match="a list of paths"):
        loaded.select("amd", "merge", files="app/a.py")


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
        pipegen: "Finding Job PipegenError Pipeline Project Run Test build load",
        pipegen.Project: "check levels pipelines platforms render select tests unread",
        pipegen.Pipeline: "check_lock gpu_minutes job job_count jobs levels name platform"
        " render_hash to_json to_yaml",
        pipegen.Job: "commands count gpus hardware name queue step",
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
