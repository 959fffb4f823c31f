"""The real Buildkite agent, which `.ci/install-programs` builds.

Left alone it calls the live service. So every run gets a loopback endpoint, and inherits no
variable. To try another version, set PIPEGEN_TEST_AGENT to the path of its program.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.programs import needed

_TOKEN = "5c1f0e7a-token-of-no-service"
_NOWHERE = "http://127.0.0.1:1/v3"


class RealAgent:
    """A machine with the agent on it. Tests may add to its `env`, and to its `programs`."""

    def __init__(self, folder):
        program = needed(os.environ.get("PIPEGEN_TEST_AGENT", "pipegen-test-agent"))
        self.folder, self.programs = folder, folder / "bin"
        self.programs.mkdir(parents=True)
        (self.programs / "buildkite-agent").symlink_to(program)
        self.env = {
            "PATH": f"{self.programs}:{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(folder),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ALLOW_PROTOCOL": "file",
            "BUILDKITE_AGENT_ENDPOINT": _NOWHERE,
            "BUILDKITE_AGENT_ACCESS_TOKEN": _TOKEN,
            # Agent v4 rejects secrets by default.
            "BUILDKITE_AGENT_PIPELINE_UPLOAD_REJECT_SECRETS": "true",
            "BUILDKITE_AGENT_PIPELINE_UPLOAD_REJECT_PARSE_WARNINGS": "true",
        }

    def dry_run(self, text, **variables):
        """The documents that the agent would send for `text`. Raises `RefusedUploadError`."""
        done = subprocess.run(
            ["buildkite-agent", "pipeline", "upload", "--dry-run"],
            cwd=self.folder,
            env=self.env | variables,
            input=text.encode(),
            capture_output=True,
        )
        if done.returncode:
            raise RefusedUploadError(done.stderr.decode())
        documents, rest = [], done.stdout.decode()
        while rest := rest.lstrip():
            document, end = json.JSONDecoder().raw_decode(rest)
            documents.append(document)
            rest = rest[end:]
        return documents

    def start(self, name, job_id):
        """Start an agent that runs one job. Its checkout and its own log are in `folder`."""
        options = [f"--name={name}", f"--acquire-job={job_id}", f"--token={_TOKEN}"]
        options += [f"--build-path={self.folder}/builds", f"--config={os.devnull}"]
        options += ["--ping-mode=poll-only", "--no-pty", "--no-color", "--no-ssh-keyscan"]
        options += ["--no-ansi-timestamps", "--disable-warnings-for=job-api-disabled"]
        with (self.folder / f"{name}.log").open("w") as log:
            return subprocess.Popen(
                ["buildkite-agent", "start", *options],
                cwd=self.folder,
                # The job API's socket would need a shorter path than pytest's folders have.
                env=self.env | {"BUILDKITE_AGENT_NO_JOB_API": "true"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


class RefusedUploadError(Exception):
    pass


def kill(agent):
    """Kill an agent that `start` returned, with its job, as when a machine is lost."""
    if agent.poll() is None:
        agent.kill()
        # The job has process groups of its own, but stays in the agent's session.
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(int(entry.name)) == agent.pid:
                    os.kill(int(entry.name), signal.SIGKILL)
