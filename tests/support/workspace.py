"""A folder in which tests use pipegen as a user does: by writing files and running commands."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from pipegen.cli.main import main
from tests.support.paths import SHARED

SETTINGS = "version: 1\nlevels: [ready, merge]\n"
PLATFORM = """\
defaults: {{hardware: {name}}}
hardware:
  {name}:
    gpu_counts: [1, 2, 4]
    queue: {name}-${{{{ gpus }}}}
"""


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    def ok(self):
        assert self.status == 0, self.stderr + self.stdout
        return self

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def findings(self):
        """The first line of each finding on stderr."""
        return re.findall(r"^\S.*: (?:error|warning): .* \[[a-z-]+\]$", self.stderr, re.MULTILINE)


class Workspace:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)

    def start(self):
        self.write("platforms/pipegen.yml", SETTINGS)
        self.write("platforms/amd.yml", PLATFORM.format(name="mi300"))
        self.write("platforms/cuda.yml", PLATFORM.format(name="l4"))
        return self

    def write(self, name, content):
        """Text is dedented, and loses the line break after its opening quotes."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = dedent(content).removeprefix("\n").encode()
        path.write_bytes(content)
        return path

    def append(self, name, text):
        return self.write(name, (self.read(name) + dedent(text).removeprefix("\n")).encode())

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def jobs(self, content):
        return self.write("platforms/jobs/jobs.yml", content)

    def run(self, *arguments):
        """Run pipegen in this process, where a crash fails the test with its traceback."""
        stdout, stderr = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
        before = Path.cwd()
        os.chdir(self.path)
        try:
            with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
                status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        finally:
            os.chdir(before)
        stdout.flush()
        return Result(status, stdout.buffer.getvalue().decode(), stderr.getvalue())

    def spawn(self, *arguments, env=None, stdin=""):
        """Run pipegen as a process of its own."""
        done = subprocess.run(
            [sys.executable, "-m", "pipegen", *map(str, arguments)],
            cwd=self.path,
            env={**os.environ, **(env or {})},
            input=stdin.encode(),
            capture_output=True,
        )
        return Result(done.returncode, done.stdout.decode(), done.stderr.decode())

    def render(self, platform="amd", level="ready", *options):
        return self.run("render", platform, "--level", level, "--format=json", *options).ok().json

    def steps(self, *arguments):
        """The rendered steps and groups by key, in order."""
        return {step["key"]: step for step in flatten(self.render(*arguments)["steps"])}

    def refused(self, platform="amd", level="ready", *options):
        """The findings of a render that has to fail."""
        result = self.run("render", platform, "--level", level, *options)
        assert (result.status, result.stdout) == (1, ""), result.stderr
        return result.findings

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(
            ["git", *identity, *map(str, arguments)], cwd=self.path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout.strip()

    def commit(self, message="change"):
        """Commit everything, starting a repository on `main` if need be."""
        if not (self.path / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")


def flatten(steps):
    for step in steps:
        yield step
        yield from step.get("steps", ())


def judge(original, rendered):
    """The verdict of the independent judge on a file and rendered text: "same", or why not."""
    done = subprocess.run(
        [sys.executable, SHARED / "tools/same_pipeline.py", original, "-"],
        input=rendered.encode(),
        capture_output=True,
    )
    return (done.stdout + done.stderr).decode().strip()
