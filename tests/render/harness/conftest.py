import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.job_runner import run_step

# Stands in for the clock. A long wait is over when the job says so, by creating $ALARM.
SLEEP = """\
#!/bin/sh
[ "$1" -gt 1 ] || exec /bin/sleep 0.02
echo "$1" >>"$ALARM.log"
until [ -e "$ALARM" ]; do /bin/sleep 0.02; done
rm "$ALARM"
"""


class Agent:
    """Renders one job for a runner and a shell, and runs it in a checkout."""

    def __init__(self, project, root, shell, runner="shell"):
        self.project, self.shell, self.runner = project, shell, runner
        self.root, self.checkout = root, root / "checkout"
        for name in ("checkout", "bin", "tmp", "image"):
            (root / name).mkdir()
        (root / "bin/sleep").write_text(SLEEP)
        (root / "bin/sleep").chmod(0o755)
        self.env = {
            "PATH": f"{root / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "TMPDIR": str(root / "tmp"),
            "ALARM": str(root / "alarm"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }

    def define(self, **fields):
        options = {
            "shell": {},
            "docker": {"image": "tests", "docker": {"shell": self.shell}},
            "kubernetes": {"image": "tests", "kubernetes": {"shell": self.shell}},
            "script": {
                "wrapper": {"command": f'{self.shell} -c "$TEST_COMMANDS"', "errexit": False}
            },
        }[self.runner]
        job = {"runner": self.runner, "levels": ["ready"], **options, **fields}
        self.project.jobs(json.dumps({"jobs": {"job": job}}, indent=1, ensure_ascii=False))

    def step(self, **fields):
        self.define(**fields)
        return self.project.steps()["amd-ready-job"]

    def run(self, **fields):
        return self.run_step(self.step(**fields))

    def run_step(self, step):
        done = run_step(step, self.checkout, env=self.env, agent_shell=self.shell, timeout=30)
        assert not list((self.root / "tmp").iterdir()), "the job left scratch files"
        done.lines = done.stdout.decode().splitlines()
        done.errors = done.stderr.decode()
        return done

    def survivors(self):
        """Which of the processes that the job listed in `pids` still run."""
        pids = (self.checkout / "pids").read_text().split()
        assert pids
        return [pid for pid in pids if _is_running(pid)]


def _is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.fixture(params=["bash", "dash"])
def agent(request, project, tmp_path):
    return Agent(project, tmp_path, request.param)


@pytest.fixture(params=["shell-dash", "docker-bash", "kubernetes-dash", "script-bash"])
def any_runner(request, project, tmp_path):
    """Each runner once, and each shell twice."""
    runner, shell = request.param.split("-")
    return Agent(project, tmp_path, shell, runner)


@pytest.fixture
def one_agent(project, tmp_path):
    return Agent(project, tmp_path, "dash")
