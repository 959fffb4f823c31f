"""Catalogues of realistic jobs, half of them on docker and half on Kubernetes."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

FILES = 30
PLATFORMS = ("cuda", "amd", "intel", "npu")
LEVELS = ("ready", "merge", "nightly")
IMAGE = "registry.example/app:${BUILDKITE_COMMIT}"

_REAL_SIZES = {
    "cuda/nightly": 37,
    "cuda/merge": 26,
    "cuda/ready": 24,
    "amd/ready": 16,
    "amd/merge": 15,
    "amd/nightly": 4,
    "intel/ready": 1,
    "npu/ready": 1,
    "npu/nightly": 1,
}
_SETTINGS = """\
version: 1
levels:
  merge:
    vars: {suite: advanced_model}
"""
_PLATFORM = f"""\
hardware:
  l4:
    gpu_counts: [1, 2, 4]
    queue: l4-${{{{ gpus }}}}
    runner: docker
    image: {IMAGE}
    docker:
      volumes: ["/mnt/cache:/cache"]
      environment: [HF_TOKEN]
  h100:
    gpu_counts: [1, 2, 4]
    queue: h100
    runner: kubernetes
    image: {IMAGE}
    kubernetes:
      cpu: ${{{{ 10 * gpus }}}}
      memory: ${{{{ 40 * gpus }}}}Gi
      node_selector: {{accelerator: h100}}
      host_paths: {{/cache: /mnt/cache}}
      secrets:
        HF_TOKEN: {{name: huggingface, key: token}}
setup:
  image:
    label: Build image
    queue: cpu
    timeout_in_minutes: 45
    commands: [./ci/build-image.sh]
"""
_FILE = """\
defaults:
  group: Area {area}
  artifact_paths: ["results/**/*.xml"]
  retry:
    automatic: [{{exit_status: -1, limit: 1}}]
jobs:
"""
_JOB = """\
  {job.name}:
    label: Test {job.name}
    hardware: {job.hardware}
    gpus: {job.gpus}
    timeout_in_minutes: {job.timeout}
    sources: [app/{job.name}/, tests/{job.name}/]
    env: {{HF_HOME: /cache, SEED: "{job.number}"}}
    commands:
      - export LOG_DIR="$PWD/results/{job.name}"
      - pytest tests/{job.name} -m "${{{{ vars.suite }}}}" --junitxml="$LOG_DIR/junit.xml"
"""


class Job(NamedTuple):
    number: int
    name: str
    hardware: str
    gpus: int
    timeout: int


def areas(count: int, files: int = FILES) -> list[list[Job]]:
    jobs = [
        Job(n, f"model-{n}", ("l4", "h100")[n % 2], (1, 2, 4)[n % 3], 20 + n % 40)
        for n in range(count)
    ]
    return [jobs[count * area // files : count * (area + 1) // files] for area in range(files)]


def write_catalogue(root: Path, count: int) -> None:
    """One platform at one level."""
    (root / "platforms/jobs").mkdir(parents=True)
    (root / "platforms/pipegen.yml").write_text(_SETTINGS)
    (root / "platforms/cuda.yml").write_text(_PLATFORM)
    for area, jobs in enumerate(areas(count) if count else ()):
        text = _FILE.format(area=area) + "".join(_JOB.format(job=job) for job in jobs)
        (root / f"platforms/jobs/area-{area:02}.yml").write_text(text)


def write_real_catalogue(root: Path) -> None:
    """125 jobs, each in one of nine pipelines. CUDA nightly is the largest, as in vLLM-Omni."""
    write_catalogue(root, 0)
    levels = "".join(f"  {level}: {{vars: {{suite: {level}_model}}}}\n" for level in LEVELS)
    (root / "platforms/pipegen.yml").write_text(f"version: 1\nlevels:\n{levels}")
    for platform in PLATFORMS:
        (root / f"platforms/{platform}.yml").write_text(_PLATFORM)
    places = [place for place, count in _REAL_SIZES.items() for _ in range(count)]
    for area, jobs in enumerate(areas(len(places), files=9)):
        text = _FILE.format(area=area)
        for job in jobs:
            platform, level = places[job.number].split("/")
            text += _JOB.format(job=job) + f"    platforms: [{platform}]\n    levels: [{level}]\n"
        (root / f"platforms/jobs/area-{area:02}.yml").write_text(text)
