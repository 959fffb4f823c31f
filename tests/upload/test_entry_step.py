"""The entry step with `cache: true`, in a real shell, with real git and pip.

It installs a tiny package called pipegen, which builds itself, so no package index is needed.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.job_runner import uploaded
from tests.support.workspace import Workspace

BACKEND = """
    import os, pathlib, time, zipfile

    def build_wheel(folder, config_settings=None, metadata_directory=None):
        with open(os.environ["INSTALL_LOG"], "a") as log:
            log.write("install\\n")
        time.sleep(int(os.environ.get("INSTALL_SECONDS", 0)))
        name, info = "pipegen-1-py3-none-any.whl", "pipegen-1.dist-info/"
        with zipfile.ZipFile(pathlib.Path(folder, name), "w") as wheel:
            wheel.writestr("pipegen/__init__.py", "")
            wheel.write("main.py", "pipegen/__main__.py")
            wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: pipegen\\nVersion: 1")
            wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
            wheel.writestr(info + "RECORD", "")
        return name
"""
MAIN = "import os, sys\nprint('{}', *sys.argv[1:])\nsys.exit(int(os.environ.get('STATUS', 0)) * ('upload' in sys.argv))\n"  # noqa: E501
UPLOAD = "upload amd --level auto --changed\n"


class Agent:
    def __init__(self, project, home):
        self.project, self.home = project, home
        self.source = Workspace(home / "source")
        self.source.write("backend.py", BACKEND)
        self.source.write(
            "pyproject.toml",
            '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        )
        self.commit = self.publish("one")
        self.cache = home / "cache/pipegen"
        project.write("hashlib.py", "raise SystemExit('the checkout was imported')")

    def publish(self, name):
        self.source.write("main.py", MAIN.format(name))
        return self.source.commit()

    def start(self, ref=None, more="", **env):
        install = f"pipegen: '{self.source.path.as_uri()}', pipegen_ref: '{ref or self.commit}'"
        variables = f"{{platform: amd, queue: cpu, cache: true, {install}, {more}}}"
        settings = f"version: 1\nlevels: [a]\npipelines: {{entry: {{vars: {variables}}}}}"
        self.project.write("platforms/pipegen.yml", settings)
        [step] = uploaded(self.project.run("render", "entry", "--format=json").ok().json["steps"])
        env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "XDG_CACHE_HOME": str(self.cache.parent),
            "INSTALL_LOG": str(self.home / "log"),
            "PIP_NO_INDEX": "1",
            "TMPDIR": str(self.home),
            **env,
        }
        return subprocess.Popen(
            ["sh", "-e", "-c", "\n".join(step["commands"])],
            cwd=self.project.path,
            env=env,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def build(self, *arguments, **env):
        process = self.start(*arguments, **env)
        return process.communicate()[0], process.returncode

    @property
    def installs(self):
        log = self.home / "log"
        return len(log.read_text().split()) if log.exists() else 0


@pytest.fixture
def agent(project, tmp_path):
    return Agent(project, tmp_path)


def test_the_cache_serves_until_it_is_damaged(agent):
    assert agent.build() == (f"one {UPLOAD}", 0)
    installs = agent.installs
    agent.source.path.rename(agent.home / "away")
    assert agent.build(STATUS="3") == (f"one {UPLOAD}", 3)
    assert agent.installs == installs
    (agent.home / "away").rename(agent.source.path)

    [main] = agent.cache.glob("*/pipegen/__main__.py")
    main.write_text(main.read_text().replace("one", "bad"))
    assert agent.build() == (f"one {UPLOAD}", 0)
    assert len(list(agent.cache.iterdir())) == 1


def test_a_moving_ref_is_never_stale(agent):
    agent.source.git("tag", "--annotate", "--message=v1", "v1")
    assert agent.build("main")[0].startswith("one")
    agent.publish("two")
    assert agent.build("main")[0].startswith("two")
    assert agent.build("v1")[0].startswith("one")
    assert len(list(agent.cache.iterdir())) == 2
    agent.source.path.rename(agent.home / "away")
    assert agent.build("main") == ("", 1)


def test_two_agents_start_together_after_a_killed_install(agent):
    killed = agent.start(INSTALL_SECONDS="60")
    while not agent.installs and killed.poll() is None:
        time.sleep(0.05)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    both = [agent.start(), agent.start()]
    assert [(each.communicate()[0], each.returncode) for each in both] == [(f"one {UPLOAD}", 0)] * 2


def test_a_cache_that_cannot_be_written_is_passed_over(agent):
    agent.cache.parent.write_text("a file, since root can write to any folder")
    assert agent.build() == (f"one {UPLOAD}", 0)


def test_constraints_reach_the_installer(agent):
    assert agent.build(None, "constraints: pins.txt") == ("", 1)
    assert agent.installs == 0
    agent.project.write("pins.txt", "pipegen==1")
    assert agent.build(None, "constraints: pins.txt")[1] == 0
    agent.project.write("pins.txt", "pipegen==2")
    assert agent.build(None, "constraints: pins.txt") == ("", 1)
