import os
import subprocess

import pytest

RECORDER = """#!/bin/sh
here=${PWD#"$TOP"}
{ printf '%s\\037' ".$here" "$@"; printf '\\036'; } >> "$TOP/.log"
[ "$1" != bad ]
"""


class BashFolder:
    """A folder in which real bash runs scripts. The program `run` records how it was called."""

    def __init__(self, top):
        self.top = top
        for folder in ("a/b", "ci", "bin"):
            (top / folder).mkdir(parents=True)
        self.write("bin/run", RECORDER)

    def write(self, path, text):
        (self.top / path).write_text(text)
        (self.top / path).chmod(0o755)

    def read(self, path):
        file = self.top / path
        return file.read_text() if file.is_file() else None

    def bash(self, script, **variables):
        """The folder and the arguments of each `run`."""
        self.write(".log", "")
        path = f"{self.top}/bin{os.pathsep}{os.environ['PATH']}"
        env = {"PATH": path, "TOP": str(self.top), **variables}
        subprocess.run(
            ["bash", "-c", script], env=env, cwd=self.top, capture_output=True, input=b""
        )
        records = [record.split("\x1f")[:-1] for record in self.read(".log").split("\x1e")[:-1]]
        return [(os.path.normpath(cwd), words) for cwd, *words in records]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return BashFolder(tmp_path_factory.mktemp("checkout").resolve())
