"""What `mapfile` reads from `printf`, against bash."""

import subprocess

import pytest

from pipegen.shell.tracer import trace


@pytest.mark.parametrize("words", ["a", "a a", "b a ''", "''", "'a b' c"])
@pytest.mark.parametrize("filters", ["", "| sort", "| sort -u | grep -v '^$'"])
def test_the_number_of_lines(words, filters):
    script = f"mapfile -t x < <(printf '%s\\n' {words} {filters}); echo ${{#x[@]}}"
    printed = subprocess.check_output(["bash", "-c", script], text=True)
    assert trace(script).calls[-1].texts == ("echo", printed.strip())
