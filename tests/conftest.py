import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.paths import SHARED
from tests.support.workspace import Workspace

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _outside_any_build(monkeypatch):
    """The suite may itself be running in a Buildkite job or a git hook."""
    for name in list(os.environ):
        if name.startswith(("BUILDKITE", "GIT_")) or name in ("NIGHTLY", "RUN_ALL", "NO_COLOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference material in ../shared")
    return SHARED


@pytest.fixture
def folder(tmp_path):
    """An empty folder to run pipegen in."""
    return Workspace(tmp_path / "work")


@pytest.fixture
def project(folder):
    """A project with two levels, `amd` and `cuda`, and no jobs yet."""
    return folder.start()
