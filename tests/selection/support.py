from tests.support.workspace import Workspace, flatten

SETTINGS = """
    version: 1
    levels:
      ready: {when: 'build.pull_request.labels includes "ready"'}
      merge: {when: build.branch == "main"}
    changes:
      ignore: [docs/, "**/*.md"]
      run_all: [docker/, "!docker/x"]
"""
JOBS = """
    jobs:
      src: {sources: [src/], commands: [test src]}
      kernels: {sources: [csrc/], commands: [test kernels]}
      core: {sources: [core], commands: [test core]}
"""
EVERYTHING = ["image", "src", "kernels", "core"]


def names(result):
    """The rendered jobs, without the platform and level of their keys."""
    steps = (step for step in flatten(result.ok().json["steps"]) if "group" not in step)
    return [step["key"].removeprefix("amd-").removeprefix("ready-") for step in steps]


def render(workspace, *options, level="ready"):
    return workspace.run("render", "amd", "--level", level, "--format=json", *options)


def changing(workspace, *files, level="ready", options=()):
    listing = workspace.write("../changed.txt", "".join(f"{file}\n" for file in files).encode())
    return render(workspace, "--changed-files", listing, *options, level=level)


def edit(workspace, *files, branch=None):
    if branch:
        workspace.git("checkout", "--quiet", "-b", branch)
    for file in files:
        workspace.write(file, f"changed at {workspace.git('rev-parse', 'HEAD')}\n")
    return workspace.commit()


def clone(origin, *options):
    path = origin.path.with_name("clone")
    origin.git("clone", "--quiet", *options, origin.path.as_uri(), path)
    return Workspace(path)


def in_build(monkeypatch, **variables):
    for name, value in {"PULL_REQUEST": "false", **variables}.items():
        monkeypatch.setenv(f"BUILDKITE_{name}", value)
