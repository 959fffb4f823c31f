import pytest

from tests.selection.support import JOBS, SETTINGS


@pytest.fixture
def shop(project):
    """A project whose jobs watch a few folders, with one setup step on amd."""
    project.write("platforms/pipegen.yml", SETTINGS)
    project.append("platforms/amd.yml", "setup:\n  image: {queue: cpu, commands: [build]}\n")
    project.jobs(JOBS)
    return project


@pytest.fixture
def origin(shop):
    for file in ("src/a.py", "csrc/k.cu", "docs/a.md"):
        shop.write(file, f"the first text of {file}\n")
    shop.commit("start")
    return shop
