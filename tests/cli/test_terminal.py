"""Colour and width, on a real pseudo-terminal."""

import contextlib
import os
import pty
import re
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from pipegen.text.table import text_table


def on_terminal(project, *arguments, **env):
    reader, writer = pty.openpty()
    command = [sys.executable, "-m", "pipegen", *arguments]
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "60", **env}
    with subprocess.Popen(command, cwd=project.path, env=env, stdout=writer, stderr=writer):
        os.close(writer)
        shown = b""
        with contextlib.suppress(OSError):  # Linux reports the end as an error
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    return shown.decode().replace("\r\n", "\n")


def test_findings_have_colour_only_on_a_terminal_that_allows_it(project):
    project.jobs("jobs: {a: {comands: make}}")
    plain, coloured = project.run("check").stderr, on_terminal(project, "check")
    assert "\x1b[31merror:\x1b[0m" in coloured
    assert re.sub(r"\x1b\[\d+m", "", coloured) == plain
    assert on_terminal(project, "check", NO_COLOR="1") == plain


def test_a_table_fits_the_terminal_and_a_pipe_gets_whole_rows(project):
    name = "a-job-whose-name-is-much-too-long-for-a-narrow-terminal"
    project.jobs(f"jobs: {{{name}: {{commands: make}}}}")
    lines = on_terminal(project, "list", "amd", "--level=ready").splitlines()
    assert max(map(len, lines)) <= 60
    start, end = lines[0].index("JOB"), lines[0].index("QUEUE")
    assert "".join(line[start:end].strip() for line in lines[1:]) == name
    assert name in project.run("list", "amd", "--level=ready").stdout


CELLS = st.text("ab -/,界", max_size=30)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=3), st.integers(16, 70))
def test_wrapping_loses_no_text(rows, width):
    table = text_table(rows, width)
    assert all(len(line) + line.count("界") <= width for line in table.splitlines())
    assert sorted("".join(table.split())) == sorted("".join(text_table(rows).split()))
