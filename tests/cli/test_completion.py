import subprocess

import pytest


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", ["render", "review", "report"]),
        ("--example li", ["list", "lint"]),
        ("render amd --le", ["--level"]),
        ("-C ci diff --format m", ["markdown"]),
        ("render amd --format ", ["yaml", "json"]),
        ("lint pipe", []),
    ],
)
def test_in_bash(folder, typed, offered):
    ask = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _pipegen; echo "${COMPREPLY[@]}"'
    script = folder.run("completion").ok().stdout + ask
    command = ["bash", "-c", script, "bash", "pipegen", *typed.split(" ")]
    assert (
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
        == offered
    )
