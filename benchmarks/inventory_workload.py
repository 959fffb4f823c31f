"""A repository of Python tests, with 125 jobs that run them by path and by mark.

Its shape follows vLLM-Omni's: ten tests a file, marks from a helper, and a few jobs that select
from the whole tree.
"""

from __future__ import annotations

import subprocess
from pathlib import Path

JOBS = 125
_TESTS_IN_A_FILE = 10
_AREAS = 40
_SUITES = {"ready": "core_model", "merge": "advanced_model", "nightly": "full_model"}
_PLATFORM = """\
defaults: {{hardware: card, timeout_in_minutes: 30}}
hardware:
  card:
    gpu_counts: [1, 2, 4]
    queue: {name}-${{{{ gpus }}}}
    runner: docker
    image: registry.example/{name}:latest
"""
_CONFIG = f"""\
[tool.pytest.ini_options]
testpaths = ["tests"]
addopts = ["--strict-markers"]
markers = {[*_SUITES.values(), "cpu", "gpu", "cuda", "rocm", "L4", "MI325", "distributed"]}
"""
_HELPER = """\
import pytest
import torch


def hardware_marks(*, res, num_cards=1):
    marks = [pytest.mark.gpu]
    for platform, card in res.items():
        marks += [getattr(pytest.mark, platform), getattr(pytest.mark, card)]
    if num_cards > 1:
        marks.append(pytest.mark.distributed(num_cards=num_cards))
        marks.append(pytest.mark.skipif(torch.cuda.device_count() < num_cards, reason="cards"))
    return marks


def hardware_test(**options):
    def decorate(function):
        for mark in hardware_marks(**options):
            function = mark(function)
        return function

    return decorate
"""
_HEAD = """\
import pytest
import torch

from app.engine import Engine
from tests.helpers import hardware_test

pytestmark = [pytest.mark.{suite}]
MODEL = "org/model-{number}"
"""
_DECORATORS = (
    "@pytest.mark.cpu",
    '@hardware_test(res={"cuda": "L4", "rocm": "MI325"})',
    '@pytest.mark.cpu\n@pytest.mark.parametrize("size", [1, 8, 64])',
    "@pytest.mark.cpu",
    '@hardware_test(res={"cuda": "L4"}, num_cards=2)',
)
_TEST = '''

{decorators}
def test_output_{number}(tmp_path{size}):
    """The engine gives the same output twice."""
    engine = Engine(MODEL, cache=tmp_path, seed={number})
    first = engine.generate("prompt", steps=4)
    second = engine.generate("prompt", steps=4)
    assert first.shape == (1, 3)
    assert torch.equal(first, second)
'''


def write_tested_project(root: Path, functions: int) -> None:
    """A git repository with `functions` tests. Its largest pipeline is cuda/ready."""
    files = {
        "pyproject.toml": _CONFIG,
        "app/engine.py": "class Engine: ...\n",
        "tests/helpers.py": _HELPER,
        "tests/conftest.py": 'def pytest_addoption(parser):\n    parser.addoption("--run-level")\n',
        "platforms/pipegen.yml": f"version: 1\nlevels: [{', '.join(_SUITES)}]\n",
        "platforms/jobs/tests.yml": "jobs:\n" + "".join(map(_job, range(JOBS))),
        **{f"platforms/{name}.yml": _PLATFORM.format(name=name) for name in ("cuda", "amd")},
    }
    for number in range(functions // _TESTS_IN_A_FILE):
        files[f"tests/area_{number % _AREAS}/test_model_{number}.py"] = _test_file(number)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    subprocess.run(["git", "add", "."], cwd=root, check=True)


def _test_file(number: int) -> str:
    text = _HEAD.format(suite=list(_SUITES.values())[number % len(_SUITES)], number=number)
    for index in range(_TESTS_IN_A_FILE):
        decorators = _DECORATORS[index % len(_DECORATORS)]
        size = ", size" if "size" in decorators else ""
        text += _TEST.format(decorators=decorators, number=number * 100 + index, size=size)
    return text


def _job(number: int) -> str:
    level, suite = list(_SUITES.items())[number % len(_SUITES)]
    platform, vendor = ("amd", "rocm") if number % 4 == 3 else ("cuda", "cuda")
    area = f"tests/area_{number % _AREAS}"
    if number < 12:
        selection = f'-m "{suite} and cpu" --ignore={area}'
    elif number % 2:
        selection = f'{area} -m "{suite} and {vendor}" --run-level {suite}'
    else:
        selection = f"{area}/test_model_{number}.py -k output"
    return (
        f"  job-{number}:\n    platforms: [{platform}]\n    levels: [{level}]\n    gpus: 2\n"
        f"    sources: [app/]\n    commands:\n      - timeout 20m pytest -sv {selection}\n"
    )
