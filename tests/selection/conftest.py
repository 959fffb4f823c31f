import pytest

from tests.selection.support import JOBS, SETTINGS


@pytest.fixture
def shop(project):
    """A project whose jobs watch a few folders, with one setup step on amd."""
    project.write("platforms/pipegen.yml", SETTINGS)
    project.append("platforms/amd.yml", "setup:\n  image: {queue: cpu, commands: [build]}\n")
    project.jobs(JOBS)
    return project
