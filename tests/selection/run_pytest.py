"""Print pytest's exit status for each request on stdin. A fork for each keeps the imports apart."""

import importlib
import json
import os
import sys

import pytest
from _pytest.config import default_plugins

QUICK = ["--assert=plain", "--capture=no", "--tb=no", "-p", "no:cacheprovider"]


def status_of(top, installed, arguments):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1  # a plugin that cannot be imported raises an error
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(1, 2)
        os.chdir(top)
        sys.path += [f"{top}/{folder}" for folder in installed]
        status = pytest.main([*QUICK, *arguments])
    finally:
        os._exit(status)


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for plugin in default_plugins:
        importlib.import_module(f"_pytest.{plugin}")
    print(json.dumps([status_of(*request) for request in json.load(sys.stdin)]))
