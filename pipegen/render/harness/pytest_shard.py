# The pytest plugin of a sharded job. pipegen never imports it: the job's script writes it to a
# temporary folder, without these comments. It must work with any Python 3.7+ and pytest 6.1+.
#
# Every shard collects the same tests, and a test's shard depends only on its file's path inside
# the checkout. So each selected test runs exactly once, whatever the timings say.
from __future__ import annotations

import json
import os
import re
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import pytest

FOLDER = Path(__file__).parent
FILES = json.loads((FOLDER / "files.json").read_text())
# The agent's checkout, and the folder in which the job's script started.
CHECKOUTS = [Path(line).resolve() for line in (FOLDER / "checkouts").read_text().splitlines()]
# A test may start pytest itself. That run must not be split, so it does not get these variables.
ENVIRONMENT = {name: os.environ.pop(name) for name in ("PIPEGEN_SHARD", "PYTEST_PLUGINS")}
SHARD = int(ENVIRONMENT["PIPEGEN_SHARD"])
OTHERS = [name for name in ENVIRONMENT["PYTEST_PLUGINS"].split(",") if name != __name__]
if OTHERS:
    os.environ["PYTEST_PLUGINS"] = ",".join(OTHERS)
# These are hidden until the tests are collected, or a conftest.py might split them a second time.
NAMES = {"BUILDKITE_PARALLEL_JOB", "BUILDKITE_PARALLEL_JOB_COUNT"}
PARALLEL = {name: os.environ.pop(name) for name in NAMES.intersection(os.environ)}
# For each shard, how many tests are selected, and how many of those no mark will skip.
COUNTS = {"selected": [0] * len(FILES), "to_run": [0] * len(FILES)}
EXECUTED: list[str] = []
# Other plugins' options for this same split: the number of shards, and this shard's index.
SAME_SPLIT = (
    {"num_shards": len(FILES), "shard_id": SHARD},
    {"splits": len(FILES), "group": SHARD + 1},
    {"test-group-count": len(FILES), "test-group": SHARD + 1},
)


def endings(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[start:]) for start in range(len(parts))]


# The timings may name a file from another folder, or with a report's prefix. A full name wins.
PLACES = {end: shard for shard, names in enumerate(FILES) for n in names for end in endings(n)}
PLACES.update({name: shard for shard, names in enumerate(FILES) for name in names})


@lru_cache(maxsize=None)  # noqa: UP033
def shard_of(file: Path, rootdir: Path) -> int:
    # A path from a folder above the checkout may hold the agent's name, which differs by shard.
    file, starts = file.resolve(), (*CHECKOUTS, rootdir.resolve())
    safe = [start for start in starts if not any(start in top.parents for top in CHECKOUTS)]
    start = next((folder for folder in file.parents if folder in safe), file.parent)
    name = re.sub(r"\.py$", "", ".".join(file.relative_to(start).parts))
    listed = (PLACES[end] for end in endings(name) if end in PLACES)
    return next(listed, zlib.crc32(ascii(name).encode()) % len(FILES))


def coverage_limit(config: Any) -> Any:
    options = getattr(config.pluginmanager.get_plugin("_cov"), "options", None)
    return options and not options.no_cov and options.cov_fail_under


def shards_of(config: Any, items: list[Any]) -> list[int]:
    # Only a run of all the tests can reach a coverage limit, so the first shard takes them all.
    if coverage_limit(config):
        return [0] * len(items)
    # Another plugin has already picked this shard's tests. A second split would lose some.
    if any(options.items() <= vars(config.option).items() for options in SAME_SPLIT):
        return [SHARD] * len(items)
    files = (getattr(item, "path", None) or Path(item.fspath) for item in items)
    return [shard_of(file, config.rootpath) for file in files]


def is_skipped_by(mark: Any) -> bool:
    if mark.name not in ("skipif", "xfail"):
        return bool(mark.name == "skip")
    conditions = mark.args or [mark.kwargs.get("condition", True)]
    return any(condition and not isinstance(condition, str) for condition in conditions)


# As a wrapper, this hook sees the tests that are left after -k, -m and the project's hooks.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(config: Any, items: list[Any]) -> Any:
    yield
    os.environ.update(PARALLEL)
    if config.option.collectonly:
        return
    placed = list(zip(items, shards_of(config, items)))  # noqa: B905
    for item, shard in placed:
        COUNTS["selected"][shard] += 1
        COUNTS["to_run"][shard] += not any(map(is_skipped_by, item.iter_markers()))
    config.hook.pytest_deselected(items=[item for item, shard in placed if shard != SHARD])
    items[:] = [item for item, shard in placed if shard == SHARD]
    getattr(config, "workeroutput", {})["pipegen"] = COUNTS


def pytest_report_header(config: Any) -> list[str]:
    note = "pipegen: this run has a coverage limit, so the first shard runs all of its tests"
    return [note] if coverage_limit(config) else []


# As the innermost wrapper, it ends before pytest-cov compares the coverage with its limit.
@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtestloop(session: Any) -> Any:
    yield
    if SHARD and coverage_limit(session.config):
        session.config.pluginmanager.get_plugin("_cov").options.cov_fail_under = None


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" and not report.skipped:
        EXECUTED.append(report.nodeid)


# Under pytest-xdist the workers collect the tests, so they need the plugin too.
@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes() -> None:
    os.environ.update(ENVIRONMENT, **PARALLEL)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    COUNTS.update(getattr(node, "workeroutput", {}).get("pipegen", {}))


# As a wrapper, it runs after the JUnit report has been written.
@pytest.hookimpl(hookwrapper=True)
def pytest_sessionfinish(session: Any) -> Any:
    yield
    config, to_run = session.config, COUNTS["to_run"]
    if config.option.collectonly or hasattr(config, "workerinput"):
        return
    is_empty = any(COUNTS["selected"]) and not COUNTS["selected"][SHARD]
    if is_empty and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
        session.exitstatus = 0
    is_idle = is_empty or (not EXECUTED and sum(to_run) > to_run[SHARD])
    with (FOLDER / "runs").open("a") as runs:
        runs.write("" if is_idle else "busy\n")
    # `expect` reads this line to work out the shard's part of the expected number of tests.
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "LogXML":
            with Path(plugin.logfile).open("a") as report:
                report.write(
                    f"\n<!-- pipegen {sum(to_run[:SHARD])} {to_run[SHARD]} {sum(to_run)} -->\n"
                )
