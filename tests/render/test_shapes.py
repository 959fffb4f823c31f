"""Jobs that share one run of the bundled templates get the steps that their own runs would give."""

import pytest

JOBS = """
jobs:
  a: {commands: [echo a], env: {X: "1"}, artifact_paths: [a.xml]}
  b: {label: "B: $x", commands: ["echo $B", 'echo "é"'], env: {X: "2"}}
  other-names: {commands: [echo c], env: {Y: "1", X: ""}}
  no-label: {label: null, key: own, commands: [echo d], env: {X: "1"}}
  slow: {commands: [echo e], env: {X: "1"}, timeout_in_minutes: 600}
  plugin-only: {plugins: [{own#v1: {x: 1}}], env: {X: "1"}}
  harness: {commands: [echo f], after: [echo g], env: {X: "1"}}
  passed: {commands: [echo h], passthrough: {env: {Z: 1}}}
"""


def set_up(project, platform, runner):
    project.write(
        f"platforms/{platform}.yml",
        "defaults: {hardware: m}\n"
        f"hardware: {{m: {{gpu_counts: [2], queue: q, runner: {runner}, image: app}}}}",
    )
    project.jobs(f"defaults: {{platforms: [{platform}]}}{JOBS}")


@pytest.mark.parametrize("runner", ["shell", "docker", "kubernetes", "script"])
@pytest.mark.parametrize("platform", ["cuda", "amd", "intel", "npu"])
def test_the_output_is_the_same_as_with_one_run_for_each_job(project, platform, runner):
    set_up(project, platform, runner)
    shared = project.run("render", platform, "--level=ready").ok().stdout
    project.write("templates/generic.yml.j2", '{% extends "pipegen/generic.yml.j2" %}')
    assert project.run("render", platform, "--level=ready").ok().stdout == shared


def test_each_job_gets_its_own_warning(project):
    set_up(project, "tpu", "docker")
    warnings = project.run("render", "tpu", "--level=ready").ok().stderr
    assert warnings.count("has no device flags") == 8
