"""What real pytest collects lies between the certain and the possible tests."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from tests.inventory.random_trees import RandomTree

COMMANDS_A_TREE = 6
HAS_MAKE = bool(shutil.which("make"))
SEEDS = range(int(os.environ.get("PIPEGEN_TEST_TREES", "14")))
SHOW_ARGUMENTS = '#!/bin/sh\nprintf "%s\\0" "$(pwd)" "${PYTEST_ADDOPTS:-}" "${QUICK:-}" "$@"\n'


def collected_by_pytest(top, commands, programs):
    """bash and make expand each command line, and pytest collects for it."""
    (programs / "pytest").write_text(SHOW_ARGUMENTS)
    (programs / "pytest").chmod(0o755)
    env = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    requests = []
    for command in commands:
        words = subprocess.check_output(["bash", "-c", command], cwd=top, env=env, text=True)
        cwd, addopts, quick_mode, *arguments = words.split("\0")[:-1]
        requests.append([str(top), cwd, addopts, quick_mode, arguments])
    script = Path(__file__).with_name("real_pytest.py")
    output = subprocess.check_output(
        [sys.executable, script], input=json.dumps(requests), text=True
    )
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize("seed", SEEDS)
def test_pytest_collects_all_that_is_certain_and_only_what_is_possible(
    project, seed, monkeypatch, tmp_path_factory
):
    for name in ("PYTEST_ADDOPTS", "QUICK", "MAKEFLAGS", "MAKELEVEL"):
        monkeypatch.delenv(name, raising=False)
    is_plain = seed % 2 == 0
    tree = RandomTree(Random(seed), is_plain, seed // 2)
    commands = [tree.command(by_make=HAS_MAKE and n % 3 == 0) for n in range(COMMANDS_A_TREE)]
    for name, text in tree.files.items():
        project.write(name, text.encode())
    jobs = {f"j{number}": {"commands": [text]} for number, text in enumerate(commands)}
    project.jobs(json.dumps({"jobs": jobs}))
    tests = project.run("tests", "--platform=amd", "--level=ready", "--format=json").ok().json

    decided = 0
    results = collected_by_pytest(
        project.path.resolve(), commands, tmp_path_factory.mktemp("programs")
    )
    for job, command, (status, real, running) in zip(jobs, commands, results, strict=True):
        runs = {t["id"]: run["certain"] for t in tests for run in t["runs"] if run["job"] == job}
        certain = {test for test, is_certain in runs.items() if is_certain}
        assert certain - set(running) == set(), (command, status)
        assert set(real) - runs.keys() == set(), (command, status)
        decided += certain == runs.keys()
    # An inventory that always said "maybe" would pass all of the above.
    assert decided >= (2 if is_plain else 0)
