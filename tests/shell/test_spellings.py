"""Less common ways to set a variable or to start a program."""

import pytest

from pipegen.shell.calls import TOO_LARGE
from pipegen.shell.tracer import trace


@pytest.mark.parametrize(
    "script",
    [
        "n=X; export $n=1; run ${X:-a}",
        "pair=X=1; export $pair; bash -c 'run ${X:-a}'",
        "X=1 env -uX bash -c 'run ${X:-a}'",
        "env -Ca run",
        "trap -- 'run a' EXIT",
    ],
)
def test_the_calls_are_those_of_bash(checkout, script):
    calls = [call for call in trace(script).calls if call.name == "run"]
    assert [(call.cwd, list(call.texts[1:])) for call in calls] == checkout.bash(script)


@pytest.mark.parametrize("loading", ["export $(cat vars)", 'while read v; do export "$v"; done'])
def test_no_variable_is_taken_as_unset_after_unknown_ones_are_exported(loading):
    assert not trace(f"{loading}; pytest ${{SUITE:-t}}").calls[-1].arguments[0].known


@pytest.mark.parametrize(
    ("script", "is_certain"),
    [
        ("flock lock -c 'pytest t'", True),
        ("su ci -c 'pytest t'", True),
        ("script -qec 'pytest t' /dev/null", True),
        ("nsys profile -o out pytest t", False),
        ("apptainer exec --nv image.sif pytest t", False),
    ],
)
def test_pytest_is_found_behind_other_programs(script, is_certain):
    call = trace(script).calls[-1]
    assert (call.texts, call.certain) == (("pytest", "t"), is_certain)


@pytest.mark.parametrize(("option", "is_kept"), [("", 0), ("-EH", 1), ("--preserve-env=B,A", 1)])
def test_sudo_keeps_only_the_variables_that_it_is_told_to(option, is_kept):
    assert ("A" in trace(f"A=1 sudo {option} pytest").calls[-1].env) == is_kept


def test_text_that_runs_itself_is_given_up_early():
    traced = trace("""A='eval "$A"; eval "$A"'; eval "$A" """)
    assert [unread.reason for unread in traced.unread] == [TOO_LARGE]
    assert len(list(traced.commands())) < 1000
