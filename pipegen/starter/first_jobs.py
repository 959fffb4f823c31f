"""The jobs of a new project: pytest, started as the repository's own developers would start it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any

from pipegen.buildkite.keys import derive_key
from pipegen.data import grouped
from pipegen.inventory.collection.gpus import cards_needed
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.files import TOP, joined, parent, upwards

_PACKAGE_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_GPU_COUNTS = (1, 2, 4, 8)
"""What the hardware of every starter platform offers."""


def first_jobs(
    suite: Suite, levels: Sequence[str], platforms: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """One job, or one for each Python project if the top of the repository is not one itself."""
    by_project = grouped(suite.files, lambda path: _project_folder(suite, path))
    if TOP in by_project or not by_project:
        by_project = {TOP: suite.files}
    jobs: dict[str, dict[str, Any]] = {}
    for folder, files in by_project.items():
        name = "unit" if folder == TOP else derive_key("unit", folder)
        job: dict[str, Any] = {"label": "Unit tests", "levels": list(levels)}
        if folder != TOP:
            job |= {"label": f"Unit tests of {folder}", "working_dir": folder}
        if (gpus := _gpus_needed(suite, files, platforms)) > 1:
            job["gpus"] = gpus
        if _has_src_layout(suite, folder):
            job["env"] = {"PYTHONPATH": "src"}
        # Unlike `pytest`, `python3 -m pytest` can import a package that is not installed.
        words = ["python3", "-m", "pytest", *_paths(suite, folder, files)]
        jobs[name] = job | {"commands": [shlex.join([*words, f"--junitxml=results/{name}.xml"])]}
    return jobs


def _project_folder(suite: Suite, path: str) -> str:
    """The outermost folder above a file that is a Python project, or else the top."""
    for folder in reversed(list(upwards(parent(path)))):
        if any(suite.tree.is_file(joined(folder, name)) for name in _PACKAGE_FILES):
            return folder
    return TOP


def _paths(suite: Suite, folder: str, files: Sequence[str]) -> list[str]:
    """The one folder that holds all tests. Otherwise, or with `testpaths`, pytest finds them."""
    if suite.configs.of_command(folder, []).words("testpaths"):
        return []
    holders = {parent(path.removeprefix(f"{folder}/")).partition("/")[0] for path in files}
    return sorted(holders - {TOP}) if len(holders) == 1 else []


def _gpus_needed(suite: Suite, files: Sequence[str], platforms: Sequence[str]) -> int:
    """Enough for each test whose marks ask for GPUs, since such a test skips with fewer."""
    cases = {case for path in files for test in suite.read(path).tests for case in test.cases}
    needs = (
        cards_needed(case, name) for case in cases if not case.is_skipped for name in platforms
    )
    most = max(needs, default=0)
    return next((count for count in _GPU_COUNTS if count >= most), _GPU_COUNTS[-1])


def _has_src_layout(suite: Suite, folder: str) -> bool:
    source = joined(folder, "src")
    is_package = suite.tree.is_file(joined(source, "__init__.py"))
    return not is_package and bool(suite.tree.python_files_in(source))
