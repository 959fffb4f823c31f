"""A platform's own `changes`."""


def selected(project, platform, file):
    project.write("changed", f"{file}\n")
    return [
        step["label"]
        for step in project.steps(platform, "ready", "--changed-files=changed").values()
    ]


def test_its_lists_add_to_the_settings_on_that_platform_only(project):
    project.append("platforms/pipegen.yml", "changes: {ignore: [docs/], run_all: [setup.py]}")
    project.jobs("jobs: {a: {commands: x, sources: [a/]}, b: {commands: x}}")
    project.run("lock").ok()
    project.append("platforms/amd.yml", "changes: {ignore: [csrc/cuda/], run_all: [rocm.txt]}")
    assert (
        selected(project, "amd", "rocm.txt") == selected(project, "amd", "setup.py") == ["a", "b"]
    )
    assert selected(project, "amd", "csrc/cuda/k.cu") == selected(project, "amd", "docs/a.md") == []
    assert (
        selected(project, "cuda", "rocm.txt")
        == selected(project, "cuda", "csrc/cuda/k.cu")
        == ["b"]
    )
    assert "changes.run_all" in project.run("check").stderr
