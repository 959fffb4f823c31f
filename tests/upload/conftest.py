import pytest

from tests.support.fake_agent import FakeAgent


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.setenv("BUILDKITE_STEP_ID", "0190f1a2-0000-4000-8000-00000000000a")
    return FakeAgent(tmp_path / "build").install(monkeypatch)
