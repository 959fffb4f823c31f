"""`pipegen render --all`."""

import pytest


@pytest.fixture
def project(project):
    project.jobs("jobs: {unit: {commands: make}}")
    project.append("platforms/pipegen.yml", "pipelines: {docs: {}}\n")
    project.write("templates/pipelines/docs.yml.j2", "steps: [{command: make html}]")
    return project


def files(project):
    return {path.name: path.read_text() for path in project.path.glob("out/[!.]*")}


@pytest.mark.parametrize(("form", "suffix"), [("yaml", "yml"), ("json", "json")])
def test_each_file_is_what_render_prints(project, form, suffix):
    assert project.run("render", "--all", "-o", "out", "--format", form).ok().stdout == ""
    arguments = {f"{p}-{v}": (p, "--level", v) for p in ("amd", "cuda") for v in ("ready", "merge")}
    assert files(project) == {
        f"{name}.{suffix}": project.run("render", *own, "--format", form).stdout
        for name, own in (arguments | {"docs": ("docs",)}).items()
    }


def test_it_removes_only_its_own_outdated_files(project):
    project.run("render", "--all", "-o", "out").ok()
    project.write("out/cuda-nightly.yml", project.read("out/cuda-ready.yml").encode())
    project.append("out/cuda-merge.yml", "# edited\n")
    (project.path / "platforms/cuda.yml").unlink()
    assert "removed out/cuda-ready.yml" in project.run("render", "--all", "-o", "out").ok().stderr
    kept = {"amd-ready", "amd-merge", "docs", "cuda-merge", "cuda-nightly"}
    assert files(project).keys() == {f"{name}.yml" for name in kept}


def test_an_error_in_one_pipeline_changes_no_file(project):
    project.run("render", "--all", "-o", "out").ok()
    before = files(project)
    project.jobs("jobs: {unit: {commands: just, levels: ready}}")
    project.write("templates/pipelines/docs.yml.j2", "steps: [{comand: make html}]")
    assert project.run("render", "--all", "-o", "out").status == 1
    assert files(project) == before


@pytest.mark.parametrize(
    ("name", "said"), [("amd-merge", "both be written"), ("../a", "cannot be")]
)
def test_a_name_that_makes_no_file_of_its_own(project, name, said):
    settings = project.read("platforms/pipegen.yml")
    project.write("platforms/pipegen.yml", settings.replace("docs: {", f"{name}: {{template: docs"))
    assert said in project.run("render", "--all", "-o", "out").findings[0]


@pytest.mark.parametrize(
    "arguments", ["", "--all", "--all -o out amd", "--all -o out --changed", "--all -o platforms/a"]
)
def test_wrong_usage(project, arguments):
    assert project.run("render", *arguments.split()).status == 2
