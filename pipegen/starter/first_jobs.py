"""The jobs of a new project: pytest, started as the repository's own developers would start it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import Any

from pipegen.buildkite.keys import derive_key
from pipegen.data import grouped
from pipegen.inventory.collection.config import PROJECT_FILES
from pipegen.inventory.collection.gpus import gpus_needed
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.files import TOP, joined, parent, upwards

_TEST_FOLDERS = ("test", "tests")
_SOURCE_FOLDERS = ("src", "lib", "python")
_NOT_THE_SUITE = re.compile(
    r"examples?|samples|demos?|docs?|benchmarks?|scripts|tools"
    r"|_?(?:third[_-]?party|3rdparty|vendor|extern(?:al)?)"
)
"""Folders whose files may be named like tests, but which a project's developers do not run."""
_GPU_COUNTS = (1, 2, 4, 8)
"""What the hardware of every starter platform offers."""


def first_jobs(
    suite: Suite, levels: Sequence[str], platforms: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """One job, or one for each Python project if the top of the repository has no tests itself."""
    own = own_tests(suite)
    by_project = grouped(own, lambda path: _project_folder(suite, path))
    if TOP in by_project or not by_project or suite.configs.of_command(TOP, []).words("testpaths"):
        by_project = {TOP: own}
    jobs: dict[str, dict[str, Any]] = {}
    for folder, files in by_project.items():
        name = "unit" if folder == TOP else derive_key("unit", folder)
        job: dict[str, Any] = {"label": "Unit tests", "levels": list(levels)}
        if folder != TOP:
            job |= {"label": f"Unit tests of {folder}", "working_dir": folder}
        if (gpus := _gpu_count(suite, files, platforms)) > 1:
            job["gpus"] = gpus
        if sources := [name for name in _SOURCE_FOLDERS if _holds_packages(suite, folder, name)]:
            job["env"] = {"PYTHONPATH": ":".join(sources)}
        # Unlike `pytest`, `python3 -m pytest` can import a package that is not installed.
        words = ["python3", "-m", "pytest", *_paths(suite, folder, files)]
        jobs[name] = job | {"commands": [shlex.join([*words, f"--junitxml=results/{name}.xml"])]}
    return jobs


def own_tests(suite: Suite) -> list[str]:
    """The test files, without those of examples and vendored code, unless pytest names them."""
    if suite.configs.of_command(TOP, []).words("testpaths"):
        return suite.files
    own = [path for path in suite.files if not _NOT_THE_SUITE.fullmatch(_first_folder(path))]
    return own or suite.files


def _first_folder(path: str) -> str:
    return parent(path).partition("/")[0]


def _project_folder(suite: Suite, path: str) -> str:
    """The outermost Python project below the top that holds a file, or else the top."""
    for folder in () if _first_folder(path) in _TEST_FOLDERS else [*upwards(parent(path))][-2::-1]:
        if any(suite.tree.is_file(joined(folder, name)) for name in PROJECT_FILES):
            return folder
    return TOP


def _paths(suite: Suite, folder: str, files: Sequence[str]) -> list[str]:
    """The one folder that holds all tests. Otherwise, or with `testpaths`, pytest finds them."""
    if suite.configs.of_command(folder, []).words("testpaths"):
        return []
    holders = {_first_folder(path.removeprefix(f"{folder}/")) for path in files}
    if len(holders) == 1 and TOP not in holders:
        return list(holders)
    others = set(map(_first_folder, suite.files)) - holders if folder == TOP else ()
    return [f"--ignore={name}" for name in sorted(others)]


def _gpu_count(suite: Suite, files: Sequence[str], platforms: Sequence[str]) -> int:
    """Enough for each test whose marks ask for GPUs, since such a test skips with fewer."""
    cases = {case for path in files for test in suite.read(path).tests for case in test.cases}
    needs = (gpus_needed(case, name) for case in cases if not case.is_skipped for name in platforms)
    most = max(needs, default=0)
    return next((count for count in _GPU_COUNTS if count >= most), _GPU_COUNTS[-1])


def _holds_packages(suite: Suite, folder: str, name: str) -> bool:
    source = joined(folder, name)
    is_package = suite.tree.is_file(joined(source, "__init__.py"))
    return not is_package and bool(suite.tree.python_files_in(source))
