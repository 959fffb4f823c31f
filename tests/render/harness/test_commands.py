"""`before`, `after`, `working_dir` and `keep_going`, and users' shell text inside them."""

import hashlib
import json

import pytest

from tests.support.job_runner import uploaded

AWKWARD = [
    "# only a comment",
    "printf '%s\\n' -m 'not slow' -k \"a or b\" \\\n  continued # it's a comment",
    "cat <<'__PIPEGEN__'\n$HOME \\$x `no` ) }\nPâté\n__PIPEGEN__",
    "for word in one two; do",
    '  echo "${word#o}"',
    "done",
    "cat <<END",
    "$# arguments",
    "END",
    "true &&",
    "echo joined",
    "(exit 4) & wait $! || echo $?",
]
FEATURES = [
    {"before": ["true"]},
    {"after": ["true"]},
    {"keep_going": True},
    {"cleanup_minutes": 1, "timeout_in_minutes": 5},
    {"expect": {"artifacts": "log"}, "before": ["echo x >log"]},
]


@pytest.mark.parametrize("feature", FEATURES, ids=lambda feature: next(iter(feature)))
def test_commands_mean_what_they_mean_in_a_plain_job(any_runner, feature):
    done = any_runner.run(commands=AWKWARD, **feature)
    assert (done.returncode, done.errors) == (0, "")
    assert done.lines == [
        *("-m", "not slow", "-k", "a or b", "continued", "$HOME \\$x `no` ) }", "Pâté"),
        *("ne", "two", "0 arguments", "joined", "4"),
    ]


def test_fields_that_ask_for_nothing_leave_a_job_plain(one_agent):
    step = one_agent.step(
        commands=["a", "b $X"],
        before=[],
        after=None,
        keep_going=False,
        device_probe="count",
        expect={"devices": False},
    )
    assert step["commands"] == ["a", "b $$X"]


def test_before_and_working_dir_add_only_their_own_lines(one_agent):
    step = one_agent.step(commands=["test"], before=["prepare"], working_dir="app")
    assert step["commands"] == ['cd "./app" || exit', "prepare", "test"]


def test_a_feature_brings_no_other_feature_s_shell(one_agent):
    script = "\n".join(one_agent.step(commands=["test"], expect={"artifacts": "a"})["commands"])
    assert not [word for word in ("trap", "sleep", "mktemp", "awk", "mkdir") if word in script]


@pytest.mark.parametrize(
    ("files", "digest"),
    [({}, "df9a9c2f5d3b5f71"), ({"junit": "*.xml", "artifacts": "*.log"}, "d3db26449f2e279e")],
)
def test_the_script_that_users_have_locked_does_not_move(one_agent, files, digest):
    step = one_agent.step(
        commands=["test"],
        before=["prepare"],
        after=["tidy"],
        working_dir="/app",
        keep_going=True,
        timeout_in_minutes=20,
        cleanup_minutes=5,
        device_probe="count",
        expect={"devices": True, **files},
        artifact_paths=["*.log"],
    )
    assert "$$" not in "\n".join(uploaded(step["commands"])), "Kubernetes may read it as $"
    assert hashlib.sha256(json.dumps(step["commands"]).encode()).hexdigest()[:16] == digest


def test_interpolate_covers_the_commands_alone(agent):
    done = agent.run(
        interpolate=True,
        keep_going=True,
        before=["HOME=/run/time", "echo $HOME"],
        commands=["echo $HOME $$HOME"],
        after=["echo ${HOME#/}"],
    )
    assert done.lines == ["/run/time", "/home/uploader /run/time", "run/time"]


def test_matrix_tokens_reach_every_field(agent):
    (agent.root / "image/a b").mkdir()
    step = agent.step(
        matrix=["a b"],
        working_dir="../image/{{matrix}}",
        keep_going=True,
        commands=['echo x >"{{matrix}}.json"'],
        expect={"artifacts": "{{matrix}}.{json,txt}"},
        artifact_paths=["{{matrix}}.*"],
    )
    cell = json.loads(json.dumps(step).replace("{{matrix}}", "a b"))
    assert agent.run_step(cell).returncode == 0
    assert (agent.checkout / "a b.json").exists()


@pytest.mark.parametrize("feature", [{}, {"keep_going": True}])
def test_a_failing_before_stops_the_job(any_runner, feature):
    done = any_runner.run(before=["(exit 7)", "echo no"], commands=["echo no"], **feature)
    assert (done.returncode, done.lines) == (7, [])


@pytest.mark.parametrize(
    "feature",
    [
        {"before": ["true"]},
        {"working_dir": "../image", "artifact_paths": ["*.log"]},
        {"after": ["true"], "before": ["true"]},
        {"cleanup_minutes": 1, "timeout_in_minutes": 5},
        {"expect": {"artifacts": "log"}},
    ],
    ids=lambda feature: next(iter(feature)),
)
@pytest.mark.parametrize(("flags", "status", "lines"), [("-c", 0, ["on"]), ("-ec", 1, [])])
def test_the_wrapper_decides_about_errexit(agent, feature, flags, status, lines):
    agent.runner = "script"
    wrapper = {"command": f'{agent.shell} {flags} "$TEST_COMMANDS"', "errexit": False}
    done = agent.run(wrapper=wrapper, commands=["false", "echo on | tee log"], **feature)
    assert (done.returncode, done.lines) == (status, lines)


def test_a_container_s_own_shell_decides_about_errexit(one_agent):
    one_agent.runner = "docker"
    docker = {"options": {"shell": ["bash", "-c"]}}
    done = one_agent.run(docker=docker, after=["true"], commands=["false", "echo on"])
    assert (done.returncode, done.lines) == (0, ["on"])


@pytest.mark.parametrize("line", ["set -eu", "set -x -o errexit"])
def test_before_may_ask_for_errexit(one_agent, line):
    one_agent.runner = "script"
    done = one_agent.run(before=[line], commands=["false", "echo no"])
    assert (done.returncode, done.lines) == (1, [])


@pytest.mark.parametrize(
    ("commands", "status"),
    [
        (["true"], 0),
        (["(exit 3)", "echo no"], 3),
        (["exit 0", "echo no"], 0),
        (["set +e", "false", "(exit 4)"], 4),
        (["trap 'true' EXIT", "exit 5"], 5),
        (["exec sh -c 'exit 6'"], 6),
        (["set -fu; IFS=x; cd /; PATH=/nowhere; exit 7"], 7),
        (["if then ("], 2),
        (['rm -f "$TMPDIR"/*', "exit 8"], 8),
    ],
)
def test_after_runs_however_the_commands_end(agent, commands, status):
    done = agent.run(
        before=["name=kept"],
        commands=commands,
        after=["false", 'echo "$name $PIPEGEN_STATUS $PWD"', "exit 0"],
    )
    assert (done.returncode, done.lines) == (status, [f"kept {status} {agent.checkout}"])


@pytest.mark.parametrize("keep_going", [False, True])
def test_after_sees_the_variables_of_the_job(agent, keep_going):
    done = agent.run(
        keep_going=keep_going,
        before=["a=1"],
        commands=['export B="it\'s\n2"; a=3; false'],
        after=['echo "$a"', "printenv B"],
    )
    assert done.lines == ["3", "it's", "2"]


def test_after_follows_a_failing_before(agent):
    done = agent.run(before=["a=1", "exit 3"], commands=["echo no"], after=["echo $a"])
    assert (done.returncode, done.lines) == (3, ["1"])


@pytest.mark.parametrize(
    ("commands", "status", "lines"),
    [
        (["false", "true"], 1, []),
        (["true", "echo b"], 0, ["b"]),
        (["exit 3", "exit 4", "echo c", "exit 0", "echo e"], 3, ["c", "e"]),
        (["export A=1; b=2; f() { pwd; }; cd /", "false", "echo $A $b; f"], 1, ["1 2", "/"]),
        (["a=1\n(exit 3)\necho no", "echo $a"], 3, ["1"]),
        (["set -eu", "false", "(exit 2)", "echo c"], 1, ["c"]),
        (["set +e", "(exit 2)", "echo c"], 2, ["c"]),
        (["false && echo no", "echo b"], 1, ["b"]),
        (["trap 'echo last' EXIT", "false", "echo c"], 1, ["c", "last"]),
        (["a=1", "trap 'echo own' EXIT\n(exit 3)", "echo $a"], 3, ["own", "1"]),
        (["false", "trap 'exit 0' EXIT", "echo c"], 1, ["c"]),
        (["exec sh -c 'exit 3'", "echo b"], 3, ["b"]),
        (["false", 'rm -f "$TMPDIR"/*', "echo c"], 1, ["c"]),
        (["echo a", "if true; then"], 2, ["a"]),
        (["cat", "echo b"], 0, ["b"]),
        (["false"] * 40 + ["echo last"], 1, ["last"]),
    ],
)
def test_keep_going_runs_every_command_and_ends_with_the_first_failure(
    agent, commands, status, lines
):
    done = agent.run(keep_going=True, commands=commands)
    assert (done.returncode, done.lines) == (status, lines), done.errors


def test_keep_going_names_each_failure_once(agent):
    done = agent.run(keep_going=True, commands=["exit 3", "true", "(exit 4)"])
    assert done.errors.splitlines() == [
        "pipegen: command 1 failed with status 3",
        "pipegen: command 3 failed with status 4",
    ]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("-", "-"),
        ('it\'s "a" `b` *\\ ü', 'it\'s "a" `b` *\\ ü'),
        ("\\$SUB", "$SUB"),
        ("$SUB", "sub"),
        ("~/$${SUB}2", "sub2"),
    ],
)
def test_working_dir_is_a_path_with_run_time_variables(agent, written, name):
    (agent.checkout / name).mkdir()
    agent.env |= {"SUB": "sub", "HOME": str(agent.checkout)}
    assert agent.run(working_dir=written, commands=["pwd"]).lines == [f"{agent.checkout}/{name}"]


@pytest.mark.parametrize("written", ["missing", "$UNSET/"])
def test_no_command_runs_in_the_wrong_folder(any_runner, written):
    done = any_runner.run(working_dir=written, commands=["echo no"])
    assert done.returncode != 0
    assert done.lines == []


def test_after_runs_even_without_the_working_dir(agent):
    done = agent.run(working_dir="missing", commands=["echo no"], after=["echo after"])
    assert (done.returncode, done.lines) == (1, ["after"])
