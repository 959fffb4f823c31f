import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.fake_api import TOKEN, Server
from tests.support.paths import SHARED
from tests.support.real_agent import RealAgent
from tests.support.service import Service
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
        is_switch = name in ("NIGHTLY", "RUN_ALL", "NO_COLOR", "PIPEGEN_ONLY", "PIPEGEN_FAILED_IN")
        if is_switch or name.startswith(("BUILDKITE", "GIT_")):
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


@pytest.fixture
def real_agent(tmp_path):
    return RealAgent(tmp_path / "agents")


@pytest.fixture
def buildkite(real_agent, monkeypatch):
    """Buildkite's service on loopback, with real agents. `buildkite.run(project)` is a build."""
    monkeypatch.setenv("BUILDKITE_API_TOKEN", TOKEN)
    with Server() as storage, Service(storage, real_agent) as service:
        yield service


@pytest.fixture
def this_build(buildkite, monkeypatch):
    """The test is a job of this build, so pipegen reaches it through the real agent."""
    build = buildkite.new_build({})
    for name in list(os.environ):
        if not name.startswith(("BUILDKITE", "PYTEST")):
            monkeypatch.delenv(name)
    for name, value in build.join().items():
        monkeypatch.setenv(name, value)
    return build
