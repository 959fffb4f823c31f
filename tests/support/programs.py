"""Programs that some tests need. `.ci/run` installs them."""

import os
import shutil

import pytest


def needed(name):
    """The program's path. Without it the test skips, but not in CI."""
    if path := shutil.which(name):
        return path
    stop = pytest.fail if os.environ.get("PIPEGEN_TESTS_NEED_PROGRAMS") else pytest.skip
    return stop(f"needs {name} on the path; .ci/install-programs installs it")
