"""The release, rebase and entry pipelines, and this repository's own."""

import json
import shlex
import sys

import pytest
import yaml

from pipegen.buildkite.graph import Graph
from pipegen.buildkite.steps import walk
from tests.support.job_runner import run_step, uploaded
from tests.support.paths import REPOSITORY
from tests.support.workspace import flatten

URL = "https://git.example.invalid/pipegen.repository.git"
VARS = {
    "release": {
        "package": "My-App",
        "queue": "release",
        "staging_image": "registry.example/staging",
        "image": "registry.example/app",
        "architectures": {"x86": {"queue": "x86"}, "arm64": {"queue": "arm"}},
    },
    "rebase": {"platform": "amd", "queue": "cpu", "pipegen": URL, "build": "make $IMAGE"},
    "entry": {"platform": "amd", "queue": "cpu", "pipegen": URL},
}


def declare(project, template, **changes):
    variables = {k: value for k, value in (VARS[template] | changes).items() if value is not None}
    settings = {
        "version": 1,
        "levels": ["ready", "merge", "nightly"],
        "vars": {"unrelated": "x"},
        "pipelines": {template: {"vars": variables}},
    }
    project.write("platforms/pipegen.yml", json.dumps(settings))


def render(project, template, **changes):
    declare(project, template, **changes)
    return project.run("render", template, "--format=json").ok().json


def release_step(project, name, **changes):
    steps = flatten(render(project, "release", **changes)["steps"])
    return next(step for step in steps if step["key"] == f"release-{name}")


@pytest.fixture
def recorder(buildkite, this_build):
    """Puts a program on PATH that prints its arguments, one to a line."""

    def install(name):
        program = buildkite.agent.programs / name
        program.write_text("#!/bin/sh\nprintf '[%s]\\n' \"$@\"\n")
        program.chmod(0o755)

    return install


def arguments(done):
    return [line[1:-1] for line in done.stdout.decode().splitlines() if line.startswith("[")]


def graph(document):
    steps = list(walk(document))
    needs = Graph.of_steps(steps).ends_after
    return [
        (step.kind, needs[step.path], step.get("allow_dependency_failure"), step.get("agents"))
        for step in steps
    ]


def test_release_reproduces_the_graph_of_vllm_omni(project, shared):
    original = yaml.safe_load((shared / "omni/release-pipeline.yaml").read_text())
    wheel, small, x86, arm = (
        s.get("agents") for s in walk(original) if s.path[1] in (1, 2, 6) and s.kind == "command"
    )
    steps = {"wheel": {"agents": wheel}, "images": {"allow_dependency_failure": True}}
    architectures = {"x86": x86, "arm64": arm}
    rendered = render(
        project, "release", queue=small["queue"], architectures=architectures, steps=steps
    )
    assert graph(rendered) == graph(original)


def test_a_release_step_takes_more_fields_and_its_dependants_follow_its_key(project):
    steps = {"wheel": {"key": "build", "env": {"A": "1"}, "timeout_in_minutes": 5}}
    _, wheel, index, *_ = render(project, "release", steps=steps)["steps"]
    assert {name: wheel[name] for name in steps["wheel"]} == steps["wheel"]
    assert index["depends_on"] == ["build"]
    assert "--step build\n" in index["commands"][0]


WHEELS = [
    "my_app-1.4.0-py3-none-any.whl",
    "My_App-1.4.0-cp312-abi3-linux_aarch64.whl",
    "my_app-1.4.0rc1-py3-none-any.whl",
    "my_app-1.4.0.dev3-py3-none-any.whl",
    "my_app-1.4.0+cu128-py3-none-any.whl",
    "my_app-1.4.0.post1-py3-none-any.whl",
    "my_app-11.4.0-py3-none-any.whl",
    "my_app_extras-1.4.0-py3-none-any.whl",
]


@pytest.fixture
def publish(project, buildkite, this_build, recorder):
    recorder("twine")
    for wheel in WHEELS:
        buildkite.upload(this_build.jobs[0].id, f"dist/{wheel}", b"")
    project.write("dist/my_app-1.4.0-stale-none-any.whl", "")
    step = release_step(project, "publish-wheels", upload_wheels='twine "$@"')

    def run(version, shell="sh"):
        this_build.meta_data["release-version"] = version
        return run_step(step, project.path, agent_shell=shell)

    return run


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    ("version", "chosen"),
    [("1.4.0", WHEELS[:2]), ("v1.4.0", WHEELS[:2]), ("1.4.0rc1", WHEELS[2:3])],
)
def test_only_that_versions_wheels_are_published(publish, shell, version, chosen):
    done = publish(version, shell)
    assert done.returncode == 0, done.stderr
    assert sorted(path.rpartition("/")[2] for path in arguments(done)) == sorted(chosen)
    everything, _, picked = done.stdout.decode().partition("[")[0].partition("Chosen wheels:")
    assert sorted(everything.split()[2:]) == sorted(WHEELS)
    assert sorted(picked.split()) == sorted(chosen)


def test_no_wheel_to_publish_is_a_failure(publish):
    done = publish("1.4")
    assert (done.returncode, arguments(done)) == (1, [])
    assert done.stderr.endswith(b"No wheel of My-App has the version 1.4\n")


@pytest.mark.parametrize("version", ["", "1.4.0.dev3", "1.4.0+cu128", "*", "1.4.0\nx", "$(id)"])
def test_a_version_that_is_no_release_is_refused(publish, version):
    done = publish(version)
    assert (done.returncode, arguments(done)) == (1, [])
    assert done.stderr.startswith(b"Not a release version")


def test_the_index_links_every_wheel(project, this_build, publish):
    assert run_step(release_step(project, "index"), project.path).returncode == 0
    index = this_build.artifacts["dist/index.html"].decode()
    assert all(f'href="{wheel}"' in index for wheel in WHEELS)


def test_values_reach_docker_as_single_arguments_even_when_empty(project, recorder):
    """Faults 36 and 38."""
    recorder("docker")
    build_args = {"BASE": "", "NOTE": "it's $5 for ${team"}
    step = release_step(project, "image-x86", dockerfile="", build_args=build_args)
    tag = "registry.example/staging:abc-x86"
    assert arguments(run_step(step, project.path, env={"BUILDKITE_COMMIT": "abc"})) == [
        *("build", "--file", "", "--build-arg", "BASE="),
        *("--build-arg", "NOTE=it's $5 for ${team", "--tag", tag, ".", "push", tag),
    ]


def test_the_published_image_joins_every_architecture(project, this_build, recorder):
    recorder("docker")
    this_build.meta_data["release-version"] = "2.0"
    step = release_step(project, "publish-images", login="docker login")
    assert arguments(run_step(step, project.path, env={"BUILDKITE_COMMIT": "abc"})) == [
        *("login", "buildx", "imagetools", "create", "--tag", "registry.example/app:v2.0"),
        *("registry.example/staging:abc-x86", "registry.example/staging:abc-arm64"),
    ]


def test_rebase_builds_once_and_then_uploads_each_level(project, this_build):
    project.append("platforms/amd.yml", "setup:\n  image: {queue: cpu, commands: [make]}\n")
    project.jobs("jobs: {unit: {commands: [test]}}")
    declare(project, "rebase")
    project.run("upload", "rebase").ok()
    image, *uploaders = this_build.steps
    assert image["command"] == "make $IMAGE"
    assert [step["depends_on"] for step in uploaders] == [image["key"]] * 3
    assert [step.get("if") for step in uploaders] == [None, None, 'build.env("NIGHTLY") == "1"']
    for step in uploaders:
        project.run(*shlex.split(step["command"].splitlines()[-1])[1:]).ok()
    added = [step["key"] for step in this_build.steps[:-4]]
    assert added == ["amd-nightly-unit", "amd-merge-unit", "amd-ready-unit"]


def test_the_entry_step_pins_pipegen(project):
    [step] = uploaded(render(project, "entry")["steps"])
    *_, install, run = map(shlex.split, step["commands"])
    assert install[-1] == f"git+{URL}@v0.1.0"
    assert run[1:] == ["upload", "amd", "--level", "auto", "--changed"]


def test_the_entry_steps_options_stay_words(project):
    """Fault 38."""
    changes = {"pipegen_ref": "0f3c9e1", "directory": "my ci", "options": ["--base", ""]}
    [step] = uploaded(render(project, "entry", **changes)["steps"])
    *_, install, run = map(shlex.split, step["commands"])
    assert install[-1].endswith("@0f3c9e1")
    assert run[1:] == ["-C", "my ci", "upload", "amd", "--base", ""]


@pytest.mark.parametrize(
    ("template", "changes", "message"),
    [
        ("release", {"dockerfle": "x"}, 'unknown var "dockerfle"; did you mean "dockerfile"?'),
        ("release", {"package": None}, 'the var "package" is required'),
        ("release", {"architectures": {}}, 'the var "architectures" is required'),
        ("release", {"architectures": ["x86"]}, "architectures must be a map"),
        ("release", {"architectures": {"x86": {"qeue": "q"}}}, 'did you mean "queue"?'),
        ("release", {"steps": {"weel": {}}}, 'unknown step "weel"; did you mean "wheel"?'),
        ("release", {"steps": {"wheel": {"timeout_minutes": 5}}}, "timeout_minutes"),
        ("release", {"build_wheel": [{"echo a": "b"}]}, "commands must be text"),
        ("release", {"build_wheel": []}, "commands is empty"),
        ("release", {"image": ["a", "b"]}, 'the var "image" must be text'),
        ("rebase", {"levels": ["redy"]}, 'unknown level "redy"; did you mean "ready"?'),
        ("rebase", {"levels": []}, "levels is empty"),
        ("rebase", {"conditions": {"nighly": "true"}}, 'did you mean "nightly"?'),
        ("entry", {"platform": "adm"}, 'unknown platform "adm"'),
        ("entry", {"pipegen": "git@host:pipegen.repository.git"}, "must be a git URL"),
        ("entry", {"pipegen_ref": ""}, 'the var "pipegen_ref" is empty'),
        ("entry", {"options": "--level auto"}, "options must be a list"),
    ],
)
def test_a_wrong_var_is_refused(project, template, changes, message):
    declare(project, template, **changes)
    result = project.run("render", template)
    [finding] = result.findings
    assert (result.status, result.stdout) == (1, "")
    assert finding.startswith("platforms/pipegen.yml:")
    assert message in finding


def test_this_repositorys_pipeline_annotates_a_pull_request_with_its_diff(project, this_build):
    steps = yaml.safe_load((REPOSITORY / ".buildkite/pipeline.yml").read_text())["steps"]
    project.write("Makefile", b"install:\n")
    (project.path / ".venv").symlink_to(sys.prefix)
    project.jobs("jobs: {unit: {commands: [test]}}")
    project.commit()
    project.git("remote", "add", "origin", project.path)
    project.git("switch", "--quiet", "--create", "topic")
    project.jobs("jobs: {unit: {commands: [test]}, brand-new: {commands: [test]}}")
    project.commit()
    done = run_step(steps[-1], project.path, env={"BUILDKITE_PULL_REQUEST_BASE_BRANCH": "main"})
    assert done.returncode == 0, done.stderr
    assert "brand-new" in this_build.annotations[0]


def test_this_repositorys_pipeline_passes_the_rules(folder):
    assert folder.run("lint", REPOSITORY / ".buildkite/pipeline.yml").ok().findings == []
