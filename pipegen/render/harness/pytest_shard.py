# The pytest plugin of a sharded job. pipegen never imports it: the job's script writes it to a
# temporary folder, without these comments. It must work with any Python 3.7+ and pytest 6+.
#
# Every shard collects the same tests, and a test's shard depends only on the name of its file.
# So each selected test runs exactly once, whatever the timings say.
from __future__ import annotations

import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

import pytest

FOLDER = Path(__file__).parent
FILES = json.loads((FOLDER / "files.json").read_text())
PLACES = {name: shard for shard, names in enumerate(FILES) for name in names}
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


def shard_of(item: Any) -> int:
    name = re.sub(r"\.py$", "", item.nodeid.partition("::")[0]).replace("/", ".")
    return PLACES.get(name, zlib.crc32(ascii(name).encode()) % len(FILES))


def is_skipped_by(mark: Any) -> bool:
    if mark.name not in ("skipif", "xfail"):
        return bool(mark.name == "skip")
    conditions = mark.args or [mark.kwargs.get("condition", True)]
    return any(condition and not isinstance(condition, str) for condition in conditions)


# As a wrapper, it sees what is left after -k, -m and the project's own hooks.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(config: Any, items: list[Any]) -> Any:
    yield
    os.environ.update(PARALLEL)
    if config.option.collectonly:
        return
    for item in items:
        COUNTS["selected"][shard_of(item)] += 1
        COUNTS["to_run"][shard_of(item)] += not any(map(is_skipped_by, item.iter_markers()))
    config.hook.pytest_deselected(items=[item for item in items if shard_of(item) != SHARD])
    items[:] = [item for item in items if shard_of(item) == SHARD]
    getattr(config, "workeroutput", {})["pipegen"] = COUNTS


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
    is_idle = any(COUNTS["selected"]) and not COUNTS["selected"][SHARD]
    if is_idle and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
        session.exitstatus = 0
    with (FOLDER / "runs").open("a") as runs:
        runs.write("" if is_idle else "busy\n")
    # `expect` reads this line to work out the shard's part of the expected number of tests.
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "LogXML":
            with Path(plugin.logfile).open("a") as report:
                report.write(
                    f"\n<!-- pipegen {sum(to_run[:SHARD])} {to_run[SHARD]} {sum(to_run)} -->\n"
                )
