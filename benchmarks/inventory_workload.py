"""A repository of Python tests, with jobs that run them by path and by mark.

Its shape follows vLLM-Omni's: ten tests a file, marks from a helper, and a few jobs that select
from the whole tree.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple


class Size(NamedTuple):
    jobs: int
    tests: int
    checks: int = 0
    """More blocks of five lines in each test."""
    modules: int = 0
    """Files of the code under test."""


LIKE_OMNI = Size(jobs=144, tests=7950, checks=3, modules=2200)
"""vLLM-Omni in August 2026, which has 9.6 MB of Python under `tests/`."""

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
_FIXTURES = """\
import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--run-level")


@pytest.fixture(autouse=True)
def clean_env(monkeypatch):
    monkeypatch.setenv("SEED", "0")


@pytest.fixture
def cache(tmp_path):
    if not os.environ.get("HF_HOME"):
        pytest.skip("no cache")
    return tmp_path
"""
_MODULE = "import torch\n\n\nclass Model(torch.nn.Module): ...\n"
_CHECK = """\
    # Each result has the size of its request.
    request = dict(prompt="a photo of a lighthouse at dusk", num_inference_steps={steps})
    outputs = engine.generate(request, return_full_result=True)
    assert outputs.request_output.finished, "not finished"
    assert outputs.images[0].size == expected_size

"""
_HEAD = """\
import pytest
import torch

from app.area_{area}.model_{number} import Model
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
def test_output_{number}(cache{size}):
    """The engine gives the same output twice."""
    engine = Engine(MODEL, cache=cache, seed={number})
    first = engine.generate("prompt", steps=4)
    second = engine.generate("prompt", steps=4)
    assert first.shape == (1, 3)
    assert torch.equal(first, second)
'''


def write_tested_project(root: Path, size: Size) -> None:
    files = {
        "pyproject.toml": _CONFIG,
        "app/__init__.py": "",
        "app/engine.py": "class Engine: ...\n",
        "tests/helpers.py": _HELPER,
        "tests/fixtures.py": _FIXTURES,
        "tests/conftest.py": 'pytest_plugins = ["tests.fixtures"]\n',
        "platforms/pipegen.yml": f"version: 1\nlevels: [{', '.join(_SUITES)}]\n",
        "platforms/jobs/tests.yml": "jobs:\n" + "".join(map(_job, range(size.jobs))),
        **{f"platforms/{name}.yml": _PLATFORM.format(name=name) for name in ("cuda", "amd")},
    }
    for number in range(size.tests // _TESTS_IN_A_FILE):
        path = f"tests/area_{number % _AREAS}/test_model_{number}.py"
        files[path] = _test_file(number, size.checks)
    for number in range(size.modules):
        files[f"app/area_{number % _AREAS}/model_{number}.py"] = _MODULE
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def _test_file(number: int, checks: int) -> str:
    suite = list(_SUITES.values())[number % len(_SUITES)]
    text = _HEAD.format(suite=suite, number=number, area=number % _AREAS)
    for index in range(_TESTS_IN_A_FILE):
        decorators = _DECORATORS[index % len(_DECORATORS)]
        size = ", size" if "size" in decorators else ""
        text += _TEST.format(decorators=decorators, number=number * 100 + index, size=size)
        text += "".join(_CHECK.format(steps=steps) for steps in range(checks))
    return text


def _job(number: int) -> str:
    level, suite = list(_SUITES.items())[number % len(_SUITES)]
    platform, vendor = ("amd", "rocm") if number % 4 == 3 else ("cuda", "cuda")
    area = f"tests/area_{number % _AREAS}"
    if number % 125 < 12:
        selection = f'-m "{suite} and cpu" --ignore={area}'
    elif number % 2:
        selection = f'{area} -m "{suite} and {vendor}" --run-level {suite}'
    else:
        selection = f"{area}/test_model_{number}.py -k output"
    return (
        f"  job-{number}:\n    platforms: [{platform}]\n    levels: [{level}]\n    gpus: 2\n"
        f"    sources: [app/area_{number % _AREAS}/]\n"
        f"    commands:\n      - timeout 20m pytest -sv {selection}\n"
    )
