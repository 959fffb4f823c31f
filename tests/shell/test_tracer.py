"""What the tracer says where bash cannot be the judge: unknown input, launchers and limits."""

import pytest

from pipegen.shell.calls import NOT_BASH, TOO_LARGE
from pipegen.shell.cursor import Checkout
from pipegen.shell.tracer import trace


def only_test(script, files=None, **options):
    [call] = [
        c
        for c in trace(script, checkout=Checkout((files or {}).get), **options).calls
        if c.name == "pytest"
    ]
    return call


@pytest.mark.parametrize(
    ("start", "launchers"),
    [
        ("timeout -s INT 5m python3.12 -X dev -m", ["timeout", "python"]),
        ("sudo -E -u ci nice -n 5 xvfb-run -a -s '-screen 0'", ["sudo", "nice", "xvfb-run"]),
        ("uv --quiet run --with pytest --frozen", ["uv run"]),
        ("uv run $OPTIONS coverage run --source app -p -m", ["uv run", "coverage run"]),
        ("conda run -n build $VENV/bin/python -um", ["conda run", "python"]),
        ("python -m torch.distributed.run --standalone --nnodes 1 -m", ["python", "torchrun"]),
        ("mpirun -np 2 --bind-to none --oversubscribe", ["mpirun"]),
        ('docker run --rm -it --gpus all $DEVICES -e A "$IMAGE"', ["docker run"]),
        ("docker exec --env PYTHON=/bin/python box", ["docker exec"]),
        ("podman run $IMAGE", ["docker run"]),
        ("docker run $OPTIONS python:3.12", ["docker run"]),
        ("docker compose -f ci.yml run --rm app", ["docker compose run"]),
        ("kubectl -n ci exec pod -c main --", ["kubectl exec"]),
        ("ssh -i key host", ["ssh", "sh"]),
    ],
)
def test_launchers_are_named_and_their_options_skipped(start, launchers):
    call = only_test(f"{start} pytest -x tests")
    assert call.texts == ("pytest", "-x", "tests")
    assert [launcher.name for launcher in call.launchers] == launchers
    assert call.certain


def test_a_launchers_options_can_be_read():
    [call] = trace("torchrun --nproc-per-node=2 --master_port 1 t/a.py --b").calls
    [torchrun] = call.launchers
    assert (torchrun.value("--nproc-per-node").text, torchrun.value("--master_port").text) == (
        "2",
        "1",
    )
    assert call.texts == ("a.py", "--b")


def test_a_container_has_its_own_folder_and_variables():
    script = 'export A=1 B=2; docker run -e A -e C=3 -v "$PWD/src:/app:ro" -w /app/t i pytest ../x'
    call = only_test(script)
    assert {name: word.text for name, word in call.env.items()} == {"A": "1", "C": "3"}
    assert (call.cwd, call.path(call.words[1])) == ("src/t", "src/x")
    assert only_test("docker run --entrypoint pytest image").cwd is None
    assert only_test("docker run --entrypoint sh \"$(cat image)\" -ec 'pytest'").cwd is None


def test_mounts_and_the_checkout_lead_back_to_the_repository():
    call = only_test(
        "cd /w/t; pytest /w/a $(git rev-parse --show-toplevel)/b c /wx", mounts=["/w/"]
    )
    assert [call.path(word) for word in call.arguments] == ["a", "b", "t/c", None]


def test_each_word_says_what_is_known_of_it():
    words = only_test("""pytest "t/$A" $B --n=${C:-2} t/*.py 't/*.py' "$(ls)" """).arguments
    assert [(w.text, w.known, w.may_split, bool(w.assumed), w.is_glob) for w in words] == [
        ("t/$A", False, False, False, False),
        ("$B", False, True, False, False),
        ("--n=2", True, False, True, False),
        ("t/*.py", True, False, False, True),
        ("t/*.py", True, False, False, False),
        ("$(ls)", False, False, False, False),
    ]
    assert words[0].prefix == "t/"


@pytest.mark.parametrize(
    "script",
    [
        """bash -c "pytest '$A'" """,
        "pytest ${BUILDKITE_PARALLEL_JOB:-0}",
        "pytest ${EXTRA:-}",
        "x=1; while next; do pytest $x; x=2; done",
        "x=1; make || x=2; pytest $x",
        "x=1; ((x++)); pytest $x",
        "ls | xargs pytest",
        r"find . -exec pytest {} \;",
    ],
)
def test_what_comes_from_outside_stays_unknown(script):
    assert not only_test(script).arguments[0].known


def test_a_loop_over_a_glob_keeps_the_glob():
    [word] = only_test('for f in t/*.py; do pytest "$f"; done').arguments
    assert (word.text, word.is_glob) == ("t/*.py", True)


@pytest.mark.parametrize(
    ("script", "certain"),
    [
        ("make && pytest", True),
        ("make || exit; pytest", True),
        ('[ -n "$A" ] || exit 1; pytest', True),
        ("make; rc=$?; if [ $rc != 0 ]; then exit $rc; fi; pytest", True),
        ("make || pytest", False),
        ("[ -f x ] && pytest", False),
        ("if make; then pytest; fi", False),
        ('if [ "$A" ]; then make; exit; fi; pytest', True),
        ('if [ "${A:-1}" = 1 ]; then pytest; fi', True),
        ('if [ "$A" = 1 ]; then pytest; fi', False),
        ('if [ "$(id)" ]; then make; exit; fi; pytest', False),
        ("trap pytest EXIT", False),
        ("./untracked.sh pytest", False),
        ("$PYTHON -m pytest", False),
    ],
)
def test_a_call_is_certain_if_only_a_failure_can_prevent_it(script, certain):
    assert only_test(script).certain == certain


def test_a_wrapper_that_hands_its_arguments_to_a_container_is_followed():
    wrapper = """#!/bin/bash
if [[ -n "${COMMAND:-}" ]]; then commands=$COMMAND; else commands="$*"; fi
options=(--rm)
[ "${DEV:-no}" = yes ] && options+=(-v "$PWD:/dev")
docker run "${options[@]}" ${TOKEN:+-e TOKEN} -w /app "image:$(id)" bash -c "$commands"
"""
    script = "echo\nci/run.sh 'cd t && pytest a'"
    call = only_test(script, {"ci/run.sh": wrapper}, mounts=["/app"])
    assert (call.path(call.words[1]), call.certain) == ("t/a", True)
    assert [launcher.name for launcher in call.launchers] == ["ci/run.sh", "docker run", "bash"]
    assert (call.place, call.origin) == ((None, 2, script.index("pytest")), script.index("ci/"))


def test_a_call_in_a_file_has_its_line():
    call = only_test("true; sh ci/a", {"ci/a": "\nbash -c 'echo\n  pytest'\n"})
    assert (call.place.file, call.place.line, call.origin) == ("ci/a", 3, 6)


@pytest.mark.parametrize(
    ("script", "unread"),
    [
        ("if x; then", [("the script", NOT_BASH)]),
        ("./bad.sh", [("bad.sh", NOT_BASH)]),
        (
            "bash gone.sh; . lib",
            [(f, "is not a file of the repository") for f in ("gone.sh", "lib")],
        ),
        ("cd /opt; ./a.sh", [("./a.sh", "is run in /opt, which is outside the repository")]),
        ('list[${#list[*]}]="$1"', []),
        ('eval "$A"; bash -c "$B"', [("$A", "is not known"), ("$B", "is not known")]),
        ("bash --version; bash -n bad.sh", []),
        ("curl x | sh", [("sh", "reads its script from a pipe or a file")]),
        ("docker run -itd --entrypoint /bin/bash image; docker run --detach image sh", []),
        ("f() { f; }; f; ./again.sh", [("f", "calls itself"), ("./again.sh", "calls itself")]),
        (". venv/bin/activate; . /etc/profile; ./tool; python -c 1", []),
    ],
)
def test_what_cannot_be_read_is_named(script, unread):
    files = {"bad.sh": "echo 'x", "again.sh": "./again.sh", "tool": "#!/usr/bin/perl\n("}
    assert [
        (u.text, u.reason) for u in trace(script, checkout=Checkout(files.get)).unread
    ] == unread


@pytest.mark.parametrize(
    "script",
    ['x=\'eval "$x"\'; eval "$x"', "for i in 1 2; do " * 20 + "echo {1..900}" + "; done" * 20],
)
def test_endless_work_is_cut_off(script):
    assert [unread.reason for unread in trace(script).unread] == [TOO_LARGE]


@pytest.mark.parametrize(
    "start",
    [
        "x=a;" + "x=$x$x;" * 99,
        "x=(a);" + 'x=("${x[@]}" "${x[@]}");' * 99,
        "x=(" + "{a,b}" * 99 + ");",
    ],
)
def test_a_value_that_keeps_doubling_becomes_unknown(start):
    assert not all(word.known for word in only_test(start + 'pytest "${x[@]}"').arguments)
