"""What `mapfile` reads from `printf`, and `$(…)` from files, against bash."""

import subprocess

import pytest

from pipegen.shell.cursor import Checkout
from pipegen.shell.tracer import trace


@pytest.mark.parametrize("words", ["a", "a a", "b a ''", "''", "'a b' c"])
@pytest.mark.parametrize("filters", ["", "| sort", "| sort -u | grep -v '^$'"])
def test_the_number_of_lines(words, filters):
    script = f"mapfile -t x < <(printf '%s\\n' {words} {filters}); echo ${{#x[@]}}"
    printed = subprocess.check_output(["bash", "-c", script], text=True)
    assert trace(script).calls[-1].texts == ("echo", printed.strip())


@pytest.mark.parametrize(
    "script",
    [
        "run $(cat ci/list)",
        'run "$(< ci/list)"',
        "run $(cat ci/list ci/vars | grep -v '^#' | xargs)",
        "export $(grep -v '^#' ci/vars | xargs); run $A $B",
        'mapfile -t all < <(cat ci/list); run "${all[@]}"',
    ],
)
def test_the_text_of_a_tracked_file(checkout, script):
    checkout.write("ci/list", "a b\n\nc\n")
    checkout.write("ci/vars", "# note\nA=1\nB=2\n")
    call = trace(script, checkout=Checkout(checkout.read)).calls[-1]
    assert [(".", list(call.texts[1:]))] == checkout.bash(script)


@pytest.mark.parametrize("edit", ["echo b >> list", "sed -i s/a/b/ list", "cp other list"])
def test_a_file_that_the_script_may_have_changed_is_unknown(edit):
    call = trace(f"{edit}; run $(cat list)", checkout=Checkout({"list": "a"}.get)).calls[-1]
    assert not call.arguments[0].known
