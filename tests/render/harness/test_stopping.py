"""`cleanup_minutes`, and jobs that are cancelled."""

import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.job_runner import uploaded

LIMITED = {"timeout_in_minutes": 310, "cleanup_minutes": 10}
FAMILY = """\
stubborn='trap "" TERM; /bin/sleep 60 & echo $$ $! >>pids; wait'
sh -c "$stubborn" &
(sh -c "$stubborn" &)
env -i sh -c "$stubborn" &
until [ "$(wc -l <pids)" = 3 ]; do /bin/sleep 0.01; done
"""
HANG = 'touch "$ALARM"; /bin/sleep 60'


@pytest.mark.parametrize("keep_going", [False, True])
def test_children_orphans_and_those_that_ignore_term_are_gone_before_after(agent, keep_going):
    done = agent.run(
        **LIMITED,
        keep_going=keep_going,
        commands=[": >pids", FAMILY, "set +e", HANG, "echo no"],
        after=['for pid in $(cat pids); do grep -s "State:.[^Z]" /proc/$pid/status; done; echo $?'],
    )
    assert done.returncode == 124
    assert len(done.lines) == 1
    assert agent.survivors() == []
    assert (agent.root / "alarm.log").read_text().split()[0] == str(300 * 60)


def test_a_job_that_answers_term_with_success_has_still_timed_out(agent):
    commands = ["trap 'echo saved; exit 0' TERM", "/bin/sleep 60 &", 'touch "$ALARM"', "wait"]
    done = agent.run(**LIMITED, commands=commands)
    assert (done.returncode, done.lines) == (124, ["saved"])


def test_a_hanging_before_is_stopped_too(agent):
    done = agent.run(**LIMITED, before=["a=1", HANG], commands=["echo no"], after=["echo $a"])
    assert (done.returncode, done.lines) == (124, ["1"])


def test_a_hanging_after_leaves_half_of_the_cleanup_to_the_upload(agent):
    done = agent.run(**LIMITED, commands=["exit 3"], after=[HANG])
    assert done.returncode == 3
    assert 304 * 60 < int((agent.root / "alarm.log").read_text().split()[-1]) <= 305 * 60


def test_a_job_that_ends_in_time_leaves_no_timer_behind(agent):
    (agent.root / "bin/sleep").write_text('#!/bin/sh\necho $$ >pids; exec /bin/sleep "$1"')
    done = agent.run(**LIMITED, commands=["until [ -s pids ]; do :; done", "wait", "exit 3"])
    assert (done.returncode, done.errors, agent.survivors()) == (3, "", [])


def test_the_image_needs_only_the_documented_tools(agent):
    for tool in ("sh", agent.shell, "awk", "cat", "date", "grep", "mkdir", "mktemp", "rm", "sort"):
        (agent.root / "bin" / tool).symlink_to(shutil.which(tool))
    agent.env["PATH"] = str(agent.root / "bin")
    done = agent.run(
        **LIMITED,
        keep_going=True,
        commands=['/bin/sleep 60 & echo $! >pids; : >"$ALARM"; wait'],
        after=["echo after"],
    )
    assert (done.returncode, done.lines, agent.survivors()) == (124, ["after"], [])


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["as docker", "as the agent"])
@pytest.mark.parametrize("feature", [{}, {"keep_going": True, **LIMITED}], ids=["after", "all"])
def test_a_cancelled_job_stops_runs_after_and_fails(agent, send, feature):
    hang = "sh -c 'echo $$ >pids; echo ready; exec /bin/sleep 60'"
    step = agent.step(
        commands=["a=1", hang, "echo no"], after=['echo "$a $PIPEGEN_STATUS"'], **feature
    )
    with start(agent, step, stdout=subprocess.PIPE) as job:
        assert job.stdout.readline() == b"ready\n"
        send(job.pid, signal.SIGTERM)
        assert job.communicate(timeout=30)[0] == b"1 143\n"
    assert (job.returncode, agent.survivors()) == (143, [])


@pytest.mark.parametrize("feature", [{"after": ["true"]}, {"keep_going": True, **LIMITED}])
def test_commands_keep_the_terminal_and_under_bash_their_interrupts(agent, feature):
    check = "import signal; assert signal.getsignal(2) is signal.default_int_handler"
    commands = ["test -t 0", "test -t 1", "read -r word", 'test "$word" = typed']
    if agent.shell == "bash":
        commands.append(f"{sys.executable} -S -c '{check}'")
    step = agent.step(commands=commands, **feature)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"typed\n")
    with start(agent, step, stdin=terminal, stdout=terminal, preexec_fn=hear_interrupts) as job:
        assert job.wait(timeout=30) == 0
    os.close(keyboard)
    os.close(terminal)


def hear_interrupts():
    """The suite may itself have been started with `&`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start(agent, step, **options):
    command = [agent.shell, "-e", "-c", "\n".join(uploaded(step["commands"]))]
    return subprocess.Popen(
        command, cwd=agent.checkout, env=agent.env, start_new_session=True, **options
    )
