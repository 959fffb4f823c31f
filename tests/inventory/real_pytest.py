"""Print what pytest collects for each request on stdin. A fork for each keeps the imports apart."""

import json
import os
import sys

import pytest


class Recorder:
    def __init__(self, top):
        self.top, self.ids, self.running = top, set(), set()

    def pytest_addoption(self, parser):
        parser.addoption("--data")  # as an installed plugin would, which pipegen cannot see

    def pytest_collection_finish(self, session):
        for item in session.items:
            name = item.nodeid.partition("::")[2].partition("[")[0]
            self.ids.add(test := f"{os.path.relpath(item.path, self.top)}::{name}")
            if not is_skipped_by_hook(item):
                self.running.add(test)


def is_skipped_by_hook(item):
    for hook in item.ihook.pytest_runtest_setup.get_hookimpls():
        if hook.plugin_name.endswith("conftest.py"):
            try:
                hook.function(item)
            except pytest.skip.Exception:
                return True
    return any(mark.kwargs.get("reason") == "hook" for mark in item.iter_markers("skip"))


def collect(top, cwd, addopts, quick_mode, arguments):
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    os.chdir(cwd)
    os.environ.update(PYTEST_ADDOPTS=addopts, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", QUICK=quick_mode)
    sys.path.insert(0, top)
    recorder = Recorder(top)
    quick = ["--collect-only", "--assert=plain", "--capture=no", "-p", "no:cacheprovider", "-qq"]
    status = pytest.main([*quick, *arguments], plugins=[recorder])
    found = [int(status), sorted(recorder.ids), sorted(recorder.running)]
    print(json.dumps(found), file=answer, flush=True)


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    for plugin in __import__("_pytest.config").config.default_plugins:
        __import__(f"_pytest.{plugin}")
    for request in json.load(sys.stdin):
        if not (child := os.fork()):
            try:
                collect(*request)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
