"""The printed line is run by a real shell, with a function in place of docker."""

import subprocess
from itertools import pairwise

import pytest

from pipegen.render.docker_run import docker_run


def arguments(line, **env):
    script = f"docker() {{ printf '%s\\0' \"$@\"; }}\n{line}"
    done = subprocess.run(["bash", "-c", script], cwd="/", env=env, capture_output=True, check=True)
    return done.stdout.decode().split("\0")[:-1]


def line_for(project, job, platform="cuda"):
    project.jobs(f"jobs:\n  a: {job}")
    options = (f"--platform={platform}", "--level=ready", "--format=docker")
    return project.run("explain", "a", *options).stdout


@pytest.mark.parametrize("runner", ["docker", "kubernetes"])
def test_both_runners_give_the_same_container(project, runner):
    pipeline = "pipeline: {env: {REPO: reg/app, IMAGE: '${REPO}:${TAG}'}, secrets: [HF]}"
    project.append("platforms/pipegen.yml", pipeline)
    line = line_for(
        project,
        f"""
    runner: {runner}
    gpus: 2
    image: ${{IMAGE}}
    parallelism: 3
    env: {{MODE: "it's $$5 ${{UNSET:-fine}}", API_TOKEN: hunter22, AT: "${{TAG:0:2}}"}}
    commands: ["kill -0 $$", 'echo \\$x "$(HOME)"']
    docker: {{volumes: /mnt/a:/a, shm_size: 1024m}}
    kubernetes: {{host_paths: {{/a: /mnt/a}}, shm: 1Gi}}""",
    )
    words = arguments(line, TAG="v1 x")
    assert words[-5:] == [
        "reg/app:v1 x",
        "/bin/bash",
        "-e",
        "-c",
        'kill -0 $$\necho \\$x "$(HOME)"',
    ]
    assert set(pairwise(words)) >= {
        ("--gpus", "2"),
        ("--shm-size", "1024m"),
        ("-v", "/mnt/a:/a"),
        ("-v", "/:/workdir"),
        ("-e", "MODE=it's $5 fine"),
        ("-e", "AT=v1"),
        ("-e", "API_TOKEN"),
        ("-e", "HF"),
        ("-e", "BUILDKITE_PARALLEL_JOB_COUNT=3"),
    }
    assert "hunter22" not in line


@pytest.mark.parametrize(
    ("platform", "pair"),
    [
        ("amd", ("--device", "/dev/kfd")),
        ("intel", ("-v", "/dev/dri/by-path:/dev/dri/by-path")),
        ("npu", ("--device", "/dev/davinci1")),
    ],
)
def test_a_pods_accelerators_become_devices(project, platform, pair):
    project.write(f"platforms/{platform}.yml", project.read("platforms/cuda.yml"))
    line = line_for(project, "{runner: kubernetes, image: app, command: x, gpus: 2}", platform)
    assert pair in pairwise(arguments(line))


def test_the_flags_come_from_the_projects_template(project):
    flags = '{"docker": {"devices": ["/dev/accel" ~ job.gpus]}, "resource": "google.com/tpu"}'
    project.write(
        "templates/cuda.yml.j2",
        f'{{% extends "generic.yml.j2" %}}{{% set accelerator = {flags} %}}',
    )
    line = line_for(
        project, "{runner: kubernetes, image: app, command: x, gpus: 2, optional: true}"
    )
    assert ("--device", "/dev/accel2") in pairwise(arguments(line)) and "without" not in line


def test_a_plugin_written_by_hand():
    options = {
        "image": "app",
        "command": ["pytest", "-k", "a b"],
        "environment": ["KEPT", "FROM_HOST", "PASSWORD=hunter22"],
        "volumes": ["./data:/data"],
        "mount-checkout": False,
    }
    step = {"env": {"KEPT": 1, "NOT_PASSED": 2}, "plugins": {"docker#v5.9.0": options}}
    assert arguments(docker_run(step, {}))[4:] == [
        *("-v", "//data:/data", "-e", "KEPT=1", "-e", "FROM_HOST", "-e", "PASSWORD"),
        *("app", "pytest", "-k", "a b"),
    ]


def test_what_docker_cannot_give_is_named():
    container = {
        "image": "app",
        "resources": {"limits": {"google.com/tpu": 4}},
        "volumeMounts": [{"name": "models", "mountPath": "/models"}],
        "env": [{"name": "HF", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}],
    }
    step = {"command": "x", "plugins": [{"kubernetes": {"podSpec": {"containers": [container]}}}]}
    line = docker_run(step, {}, script='"$(echo mine)"')
    assert line.endswith("# without: the resource google.com/tpu, the volume at /models")
    assert arguments(line)[-6:] == ["-e", "HF", "app", "/bin/sh", "-ec", "mine"]


def test_a_job_on_the_host_has_no_line(project):
    assert line_for(project, "{command: x}") == ""
