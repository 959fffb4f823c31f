"""Break one file of a random project. Real pytest says which jobs fail, and they must be selected.

The generator knows what imports what, so it also says which jobs must be spared.
"""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.selection.support import names, render

JOBS = {"one": "tests/one", "two": "tests/two", "three": "tests/three", "slow": "tests -m slow"}
BREAKS_PER_SEED = 6


class RandomProject:
    """Each file has a function that calls those of the files that it imports."""

    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.root = ["", "src/", "lib/", "python/"][seed % 4]
        self.imports = {}
        self.passed_on = {}
        settings = "[pytest]\nmarkers = slow\n" + "pythonpath = lib\n" * (self.root == "lib/")
        folder.write("pytest.ini", settings)
        self.installed = [] if self.root == "lib/" else [self.root]
        modules = self.write_modules()
        helpers = []
        for number in range(4):
            used = self.some(helpers[-2:], 1) + self.some(modules, 1)
            helpers.append(self.write(f"tests/helpers/help{number}", used))
        self.write_tests(modules, helpers)

    def write_modules(self):
        self.write("app/__init__", [])
        modules = []
        for package in ("left", "right"):
            leaf = self.write(f"app/{package}/{package}_leaf", [])
            self.write(f"app/{package}/__init__", [])
            name = self.random.choice([function(leaf), "*"])
            self.folder.append(
                self.path(f"app/{package}/__init__"), f"from .{package}_leaf import {name}\n"
            )
            self.imports[f"app/{package}/__init__"] = {leaf}
            self.passed_on[leaf] = f"app.{package}"
            modules.append(leaf)
        for number in range(6):
            package = self.random.choice(["left", "right"])
            modules.append(self.write(f"app/{package}/part{number}", self.some(modules, 1)))
        return modules

    def write_tests(self, modules, helpers):
        for package in ("tests", "tests/helpers", "tests/one", "tests/two", "tests/three"):
            self.write(f"{package}/__init__", [])
        self.write("tests/plugin", self.some(helpers[:1], 1))
        self.write("conftest", [], 'pytest_plugins = ["tests.plugin"]\n')
        self.imports["conftest"] = {"tests/plugin", "tests/__init__"}
        self.write("tests/two/conftest", self.some(helpers, 1))
        self.tests = [f"tests/{job}/test_{n}" for job in ("one", "two", "three") for n in "ab"]
        self.slow = self.random.sample(self.tests, 2)
        for name in self.tests:
            mark = "import pytest\n@pytest.mark.slow\n" * (name in self.slow)
            used = self.some(modules, 2) + self.some(helpers, 1)
            self.write(name, used, f"{mark}def test_it():\n    {function(name)}()\n")

    def some(self, choices, most):
        return self.random.sample(choices, min(len(choices), self.random.randint(0, most)))

    def path(self, name):
        return f"{self.root * name.startswith('app/')}{name}.py"

    def write(self, name, used, more=""):
        top, body = [], ["pass"]
        for other in used:
            statement, call = self.spelling(name, other)
            self.random.choice([top, top, body]).append(statement)
            body.append(f"{call}()")
        lines = [*top, f"def {function(name)}():", *(f"    {line}" for line in body)]
        self.folder.write(self.path(name), ("\n".join(lines) + f"\n{more}").encode())
        self.imports[name] = {*used, *(init for other in used for init in packages(other))}
        return name

    def spelling(self, importer, name):
        dotted, call = name.replace("/", "."), function(name)
        package, _, last = dotted.rpartition(".")
        choices = [
            (f"import {dotted} as the_{last}", f"the_{last}.{call}"),
            (f"from {package} import {last}", f"{last}.{call}"),
            (f"from {dotted} import (\n        {call},  # it\n    )", call),
            ("pass", f'__import__("importlib").import_module("{dotted}").{call}'),
        ]
        if importer.count("/") == 2 and importer.split("/")[0] == name.split("/")[0]:
            choices.append((f"from ..{dotted.partition('.')[2]} import {call}", call))
        if name in self.passed_on and importer.startswith("tests/"):
            choices += [(f"from {package} import {call}", call)] * 2
            choices.append((f"import {package} as via_{last}", f"via_{last}.{call}"))
        return self.random.choice(choices)

    def inputs(self, job, depth):
        tests = [name for name in self.tests if job in ("slow", name.split("/")[1])]
        if job == "slow" and depth == "direct":
            tests = self.slow
        found = [*tests, "conftest", *["tests/two/conftest"] * (job in ("two", "slow"))]
        found += {init for name in found for init in packages(name)}
        for name in found:
            if depth == "all" or not name.startswith("app/"):
                found += (
                    other
                    for other in self.imports[name] - set(found)
                    if depth == "all" or name in tests or not other.startswith("app/")
                )
        return found

    def spoil(self, name, how):
        file = self.folder.path / self.path(name)
        if how == "deleted":
            file.unlink()
        elif how == "import fails":
            file.write_text(f"{file.read_text()}raise ValueError\n")
        else:
            file.write_text(file.read_text().replace("    pass\n", "    raise ValueError\n", 1))


def function(name):
    return f"check_{name.rpartition('/')[2]}"


def packages(name):
    parts = name.split("/")
    return [f"{'/'.join(parts[:end])}/__init__" for end in range(1, len(parts))]


def failing_jobs(copies, installed):
    requests = [(str(copy), installed, words.split()) for copy in copies for words in JOBS.values()]
    command = [sys.executable, Path(__file__).with_name("run_pytest.py")]
    done = subprocess.run(command, input=json.dumps(requests), capture_output=True, text=True)
    statuses = iter(json.loads(done.stdout))
    return [{job for job in JOBS if next(statuses)} for _ in copies]


@pytest.mark.parametrize("seed", range(4))
def test_failing_jobs_are_selected_and_unrelated_ones_are_spared(project, tmp_path, seed):
    world = RandomProject(project, seed)
    jobs = {job: {"sources": ["x/"], "commands": [f"pytest {w}"]} for job, w in JOBS.items()}
    # With a job that always runs, a missed input cannot hide behind `unwatched-file`.
    project.jobs(json.dumps({"jobs": jobs | {"lint": {"commands": ["lint"]}}}))
    # No test file is deleted: its marks would be unknown, so no job could be spared.
    breaks = [
        (name, world.random.choice(["import fails", "call fails", "deleted"][: 2 + is_library]))
        for name in world.random.sample(sorted(world.imports), BREAKS_PER_SEED)
        for is_library in [name not in world.tests]
    ]
    copies = [shutil.copytree(project.path, tmp_path / "sound")]
    selected = {}
    for depth in ("all", "direct"):
        settings = {"version": 1, "levels": ["ready"], "changes": {"imports": depth}}
        project.write("platforms/pipegen.yml", json.dumps(settings))
        project.commit()
        for name, how in breaks:
            world.spoil(name, how)
            selected[name, depth] = set(names(render(project, "--base", "HEAD"))) - {"lint"}
            if depth == "all":
                copy = tmp_path / str(len(copies))
                copies.append(shutil.copytree(project.path, copy, ignore=lambda *_: [".git"]))
            project.git("checkout", "--", ".")

    without_a_break, *failures = failing_jobs(copies, world.installed)
    assert not without_a_break
    assert any(failures)
    for (name, how), failing in zip(breaks, failures, strict=True):
        assert failing <= selected[name, "all"], (name, how)
        for depth in ("all", "direct"):
            reach = "all" if how == "deleted" else depth
            users = {job for job in JOBS if name in world.inputs(job, reach)}
            assert selected[name, depth] == users, (name, how, depth)
        if how == "import fails" and name.startswith("app/"):
            assert selected[name, "direct"] <= failing, name
