"""vLLM's job files, for import and lint."""

import pytest

from tests.importer.helpers import catalogue, loaded
from tests.support.workspace import flatten

CONFIG = """
    name: vllm_ci
    job_dirs: [.buildkite/images, .buildkite/areas]
    run_all_patterns: [docker/Dockerfile, csrc/]
    run_all_exclude_patterns: [docker/Dockerfile., csrc/cpu/]
"""
IMAGES = """
    group: Images
    steps:
      - {label: ":docker: Build", key: image-build, commands: [build $IMAGE_TAG]}
      - {label: Build for AMD, key: image-build-amd, device: amd_cpu, commands: [build rocm]}
"""
AREA = """
    group: Adapters
    depends_on: [image-build]
    steps:
      - label: Small
        key: small
        timeout_in_minutes: 20
        env: {A: a}
        source_file_dependencies: [app/lora, "!app/lora/examples/"]
        commands: [pytest lora -m 'not slow']
        mirror:
          amd: {device: mi300_2, env: {B: b}, source_file_dependencies: [app/rocm.py]}
      - label: Large
        device: h100
        num_devices: 4
        optional: true
        working_dir: /vllm-workspace
        source_file_dependencies: [app/lora]
        commands: [pytest tests/lora]
      - label: On the host
        device: cpu-small
        no_plugin: true
        commands: [make check]
"""


@pytest.fixture
def vllm(folder):
    for name, text in {"ci_config": CONFIG, "images/all": IMAGES, "areas/lora": AREA}.items():
        folder.write(f".buildkite/{name}.yaml", text)
    folder.write(".buildkite/release.yaml", "steps: [command: publish]")
    return folder


def add_step(folder, step):
    name = ".buildkite/areas/lora.yaml"
    folder.write(name, f"{folder.read(name)}  - {step}\n")


def jobs(folder, *arguments):
    steps = flatten(folder.render(*arguments)["steps"])
    return {step["label"]: step for step in steps if "agents" in step}


def running(folder, platform, level, *changed):
    """The jobs that wait for no block step."""
    folder.write("changed.txt", "\n".join(changed))
    steps = list(flatten(folder.render(platform, level, "--changed-files=changed.txt")["steps"]))
    blocks = {step["key"] for step in steps if "block" in step}
    jobs = (step for step in steps if "agents" in step)
    return {job["label"] for job in jobs if blocks.isdisjoint(job.get("depends_on", ()))}


def test_one_command_gives_a_catalogue_that_renders(vllm):
    result = vllm.run("import", ".buildkite").ok()
    rows = vllm.run("list", "--level=nightly", "--format=json").ok().json
    assert {(row["platform"], row["job"], row["queue"], row["gpus"]) for row in rows} == {
        ("cuda", "build", "image-builder", 0),
        ("cuda", "small", "default-gpu", 1),
        ("cuda", "large", "h100", 4),
        ("cuda", "host", "cpu-small", 0),
        ("amd", "build-amd", "amd_cpu", 0),
        ("amd", "small", "mi300", 2),
    }
    assert "not in the files: cpu-small, default-gpu, h100, image-builder" in result.stderr
    assert "$IMAGE_TAG (.buildkite/images/all.yaml:3): the generator fills" in result.stderr
    assert "release.yaml: left out" in result.stderr
    cuda = jobs(vllm, "cuda", "nightly")
    assert "/vllm-workspace/tests" in "\n".join(cuda["Small"]["commands"])
    assert cuda[":docker: Build"]["commands"] == ["build $IMAGE_TAG"]
    vllm.run("lock").ok()
    assert "duplicate-key" not in vllm.run("check").stderr


def test_a_mirror_is_the_same_job_with_its_own_timeout_and_dependency(vllm):
    vllm.run("import", ".buildkite").ok()
    mirror = jobs(vllm, "amd", "ready")["Small"]
    assert (mirror["key"], mirror["depends_on"]) == ("amd-small", ["image-build-amd"])
    assert (mirror["timeout_in_minutes"], mirror["env"]) == (180, {"A": "a", "B": "b"})
    assert "pytest lora -m 'not slow'" in "\n".join(mirror["commands"])


def test_a_change_selects_what_the_generator_would(vllm):
    vllm.run("import", ".buildkite").ok()
    build, everything = {":docker: Build"}, {":docker: Build", "Small", "On the host"}
    assert running(vllm, "cuda", "ready", "app/lora/a.py") == build | {"Small"}
    assert running(vllm, "cuda", "ready", "app/lora/examples/a.py") == build
    assert running(vllm, "cuda", "ready", "docs/a.md") == set()
    assert running(vllm, "cuda", "ready", "docker/Dockerfile") == everything
    assert running(vllm, "cuda", "ready", "docker/Dockerfile.cpu", "app/lora/a") == build | {
        "Small"
    }
    assert running(vllm, "amd", "ready", "app/rocm.py") == {"Build for AMD", "Small"}
    assert running(vllm, "cuda", "nightly", "app/lora/a.py") == everything | {"Large"}


def test_hardware_that_was_filled_in_is_used_and_a_job_without_a_plugin_stays_on_the_host(vllm):
    vllm.write("platforms/pipegen.yml", "version: 1\nlevels: [ready]\n")
    entry = "{gpu_counts: [%d], queue: real, runner: docker, image: ci}"
    vllm.write("platforms/cuda.yml", f"hardware: {{h100: {entry % 4}, cpu-small: {entry % 0}}}")
    result = vllm.run("import", ".buildkite", "--platform=cuda", "--level=ready").ok()
    assert "not in the files: default-gpu, image-builder" in result.stderr
    steps = jobs(vllm, "cuda", "ready")
    assert (steps["Large"]["agents"], "plugins" in steps["Large"]) == ({"queue": "real"}, True)
    assert "plugins" not in steps["On the host"]
    again = vllm.run("import", ".buildkite", "--platform=cuda", "--level=ready").ok()
    assert again.stderr.count("nothing to do") == 2


@pytest.mark.parametrize("path", ["areas", "areas/lora.yaml", "ci_config.yaml"])
def test_a_part_of_the_files_finds_the_configuration(vllm, path):
    vllm.run("import", f".buildkite/{path}").ok()
    assert loaded(vllm, "pipegen")["paths"]["run_all"][:2] == ["docker/Dockerfile*", "csrc/"]


def test_a_second_configuration_is_a_platform_with_its_own_changes(vllm):
    vllm.write(
        ".buildkite/ci_config_intel.yaml", "job_dirs: [.buildkite/x]\nrun_all_patterns: [xpu/]"
    )
    vllm.write(".buildkite/x/a.yaml", "steps: [{label: X, device: intel_gpu, commands: [x]}]")
    vllm.run("import", ".buildkite", "--platform=cuda").ok()
    assert running(vllm, "intel", "ready", "xpu/a.cpp") == {"X"}
    assert "On the host" not in running(vllm, "cuda", "ready", "xpu/a.cpp", "app/lora/a.py")


@pytest.mark.parametrize(
    ("expression", "pattern", "is_exact"),
    [
        (r"^setup\.py$", "setup.py", True),
        ("csrc/.*", "csrc/", True),
        (r"tools/.*\.py", "tools/", False),
        ("Makefiles?", "./Makefile*", False),
        ("a/|b/", "**", False),
    ],
)
def test_a_pattern_that_no_glob_says_runs_more_jobs_and_never_fewer(
    vllm, expression, pattern, is_exact
):
    lists = f"run_all_patterns: ['{expression}']\nrun_all_exclude_patterns: ['{expression}']"
    vllm.write(".buildkite/ci_config.yaml", f"job_dirs: [.buildkite/areas]\n{lists}")
    result = vllm.run("import", ".buildkite/areas").ok()
    assert loaded(vllm, "pipegen")["paths"]["run_all"] == [pattern, *[f"!{pattern}"] * is_exact]
    assert len(result.findings) == 2 * (not is_exact)


def test_quotes_are_swapped_where_that_changes_what_the_generator_runs(vllm):
    add_step(vllm, r"""{label: Q, commands: ["sh -c 'a \"b c\"'"]}""")
    result = vllm.run("import", ".buildkite").ok()
    assert [finding.split(":")[1] for finding in result.findings] == ["23"]
    assert 'sh -c "a "b c""' in "\n".join(jobs(vllm, "cuda", "ready")["Q"]["commands"])


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ("num_gpus: 2", 0, 'the generator ignores "num_gpus"; did you mean "num_devices"?'),
        ("artifact_paths: a", 0, 'the generator ignores "artifact_paths"'),
        ("mirror: {intel: {}}", 0, 'the generator ignores the mirror "intel"'),
        ("num_devices: two", 1, "num_devices: expected a number"),
        ("mirror: [amd]", 1, "mirror: expected a map"),
        ("mirror: {amd: {device: h100}}", 1, "a mirror needs an AMD device"),
    ],
)
def test_lint_and_import_name_the_same_mistakes(vllm, fields, status, words):
    add_step(vllm, f"{{label: M, commands: [m], {fields}}}")
    for command in (["lint", "--ignore=no-timeout"], ["import"]):
        result = vllm.run(*command, ".buildkite/areas")
        assert result.status == status
        assert words in result.stdout + result.stderr
    assert bool(catalogue(vllm)) is (status == 0)


@pytest.mark.parametrize("name", ["ci_config.yaml", "areas/more.yaml"])
def test_a_broken_file_is_reported_with_its_line(vllm, name):
    vllm.write(f".buildkite/{name}", "steps:\njob_dirs: [\n")
    for command in ("lint", "import"):
        result = vllm.run(command, ".buildkite/areas")
        assert result.status == 1
        assert f".buildkite/{name}:" in result.stdout + result.stderr


def test_lint_reads_the_commands_from_the_folder_that_the_generator_gives_them(vllm):
    vllm.write("tests/lora/test_a.py", "def test_a(): pass")
    for name in ("app/lora/a.py", "app/rocm.py"):
        vllm.write(name, "")
    mirror = "{amd: {device: mi300_1, commands: [pytest lora/test_rocm.py]}}"
    add_step(vllm, f"{{label: M, commands: [torchrun --nproc-per-node=2 a], mirror: {mirror}}}")
    vllm.git("init")
    vllm.git("add", ".")
    found = vllm.run("lint", "--ignore=no-timeout,dead-path", "--format=json", ".buildkite/areas")
    rules = {(own["line"], own["rule"]) for own in found.json}
    assert rules >= {(23, "missing-test"), (23, "too-few-cards")}
    assert [line for line, rule in rules if rule in ("missing-test", "no-effect")] == [23]


@pytest.mark.parametrize(("nodes", "count"), [(1, 1), (2, 0)])
def test_a_job_on_several_nodes_starts_at_the_top(vllm, nodes, count):
    vllm.write("ci/nodes.sh", "")
    add_step(vllm, f"{{label: M, num_nodes: {nodes}, working_dir: app, commands: [ci/nodes.sh]}}")
    vllm.commit()
    found = vllm.run("lint", "--format=json", ".buildkite/areas").json
    assert sum("nodes.sh does not exist" in each["message"] for each in found) == count


def test_lint_reads_the_older_amd_format_and_import_refuses_it(folder):
    job = "{label: A, agent_pool: mi300_2, num_gpus: 2, mirror_hardwares: [amdproduction]"
    folder.write(
        "amd.yaml", f"steps: [{job}, timeout_in_minutes: 5, commands: [pytest a, pytest b]}}]"
    )
    folder.run("lint", "--strict", "amd.yaml").ok()
    result = folder.run("import", "amd.yaml", "--level=ready")
    assert (result.status, "older AMD format" in result.stderr) == (1, True)
