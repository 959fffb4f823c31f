"""bash is the judge: each script is also run, with a `pytest` that fails where told to."""

import os
import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipegen.shell.failures import follow_failures
from pipegen.shell.programs import Options
from pipegen.shell.tracer import trace

MASKED = [
    "pytest bad || true",
    "pytest bad || echo failed with $?",
    "pytest bad || exit 0",
    "pytest bad || { date; head /dev/null; }",
    "failed=0\npytest bad || failed=1\necho $failed",
    "pytest bad || status=$?\necho done",
    "if ! pytest bad; then failed=1; fi",
    "pytest bad | tee /dev/null",
    "pytest bad 2>&1 | tail -n 5",
    "cd . && pytest bad && echo ok\necho done",
    "set +e\npytest bad\necho done",
    "set +o errexit\npytest bad\nset -e",
    "set +e\npytest bad\nSTATUS=$?\necho $STATUS",
    "set +e\npytest bad\necho done\nexit $?",
    "bash -c 'pytest bad; pytest good'",
    'timeout 20m bash -c "\n  export A=1\n  pytest bad\n  pytest good\n"',
    "set -o pipefail\nbash -ec 'pytest bad | cat'",
    "bash <<EOF\npytest bad\npytest good\nEOF",
    "pytest bad &\nwait",
    "set +e\nfor suite in bad good; do pytest $suite; done",
    "(pytest bad; pytest good) || exit 1",
    "{ pytest bad && true; }\necho done",
    "if ! pytest bad; then echo failed; fi",
    "case x in\n  x|y) pytest bad || true ;;\n  *) ;;\nesac",
    "A=1 env B=2 pytest \\\n  bad || : # why not",
]
MASKED_LESS_PLAINLY = [
    "pytest bad || cp /dev/null copy",
    "pytest bad || { mkdir -p logs; rm -f logs/a; date > logs/b; }",
    "pytest bad || { if [ -f log ]; then cat log; fi; }",
    "pytest bad || [ $? -eq 5 ] || true",
    'warn() { echo "$1"; }\npytest bad || warn failed',
    "t() { pytest bad; }\nt || true",
    "t() { pytest bad || return 1; }\nt | cat",
    "t() { pytest bad; echo done; }\nt || exit 1",
    "t() { pytest bad; pytest good; }\nif ! t; then exit 1; fi",
    "(pytest bad || exit 1) || true",
    "(set +e; pytest bad; rc=$?; exit $rc) | cat",
    "echo $(pytest bad)",
    'export out="$(pytest bad)"',
    "out=$(pytest bad; echo done)",
    "cat <(pytest bad)",
    "for line in `pytest bad`; do echo $line; done",
    'runner="pytest bad"\n$runner || true',
    "eval 'pytest bad | cat'",
    "relax() { set +e; }\nrelax\npytest bad\necho done",
    "trap 'echo bye; exit 0' EXIT\npytest bad",
    "echo bad | xargs pytest || true",
    "pytest bad &\nwait $! || true",
    "pytest bad &\npid=$!\nset +e\nwait $pid\necho done",
    'pytest bad & pids+=($!)\nfor pid in "${pids[@]}"; do wait $pid || echo failed; done',
    "pytest bad & a=$!\ntrue & b=$!\nwait $a $b",
    "for try in 1 2; do pytest bad && break; sleep 0; done",
    "for try in 1 2; do pytest bad && break || echo again; done",
    r"find . -maxdepth 0 -exec pytest bad \;",
]
COUNTED = [
    "out=$(pytest bad)",
    "pytest bad || [ $? -eq 5 ]",
    "pytest bad || touch failed\n[ ! -e failed ]",
    "die() { echo no; exit 1; }\npytest bad || die",
    "t() { pytest bad || exit 1; echo done; }\nt || true",
    "failed=0\ntrap 'exit $failed' EXIT\npytest bad || failed=1",
    'out=$(pytest bad || true)\n[ -n "$out" ]',
    "pytest bad\necho done",
    "pytest good && pytest bad",
    "cd . && pytest bad\necho done",
    "pytest bad || exit 1\necho done",
    "pytest bad || { echo failed; exit 1; }",
    "pytest bad || pytest bad --lf",
    "pytest bad || status=$?\necho done\nexit ${status:-0}",
    "failed=0\npytest bad || failed=1\n((failed==0))",
    "export failed=0\npytest bad || failed=1\n! env | grep -q ^fail.d=1",
    "pytest bad || log=$(false)",
    "pytest bad || echo 1 > status\nexit $(cat status)",
    "set -o pipefail\npytest bad | tee /dev/null",
    "set -euxo pipefail\npytest bad | tee /dev/null\necho done",
    "pytest bad | cat\nexit ${PIPESTATUS[0]}",
    "set +e\npytest bad\nSTATUS=$?\necho uploading\nexit $STATUS",
    "set +e\npytest bad\nA=$?\npytest good\nB=$?\nexit $((A | B))",
    "set +e\npytest bad\nif [ $? -ne 0 ]; then exit 1; fi",
    "set +e\npytest bad\nexit",
    "set +e\nexec pytest bad\necho never",
    "set +e\ntrap 'exit 1' ERR\npytest bad\necho done",
    "bash -c 'set -e; pytest bad; pytest good'",
    "bash -euo pipefail -c 'pytest bad | cat; pytest good'",
    "bash -c 'pytest bad && pytest good'",
    "pytest bad &\npid=$!\nwait $pid",
    "true & server=$!\npytest bad & tests=$!\nwait $server || true\nwait $tests",
    "pytest bad & a=$!\nwait $a || rc=$?\nwait $a || true\nexit $rc",
    'pytest bad & p+=($!)\ntrue & p+=($!)\nfor a in "${p[@]}"; do wait $a || rc=1; done\nexit $rc',
    "pytest bad & a=$!\nif [ -e stuck ]; then kill $a; wait $a || true; exit 1; fi\nwait $a",
    "for try in 1 2; do pytest bad && break; done",
    "for try in 1 2; do pytest bad && break; echo again; done\n[ $try = 1 ]",
    "find . -maxdepth 0 -exec pytest bad {} +",
    "for try in 1 2; do pytest bad && exit 0; done\nexit 1",
    "if pytest bad; then echo ok; else exit 1; fi",
    "run() {\n  pytest bad\n  echo done\n}\nrun",
    "cat <<EOF\npytest bad || true\nEOF\npytest bad",
    "echo 'pytest bad || true' # pytest bad || true\npytest bad",
    "pytest --version || true\npytest bad",
    'suites=(bad "x y")\n[[ $(echo ")") =~ (a|b) ]] || pytest "${suites[@]}"',
]


@pytest.fixture(scope="module")
def passes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "pytest").write_text('#!/bin/sh\n[ "$1" != bad ]\n')
    (folder / "pytest").chmod(0o755)
    env = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}

    def run(script):
        done = subprocess.run(["bash", "-ec", script], env=env, cwd=folder, capture_output=True)
        return done.returncode == 0

    return run


def losses(script):
    traced = trace(script)
    assert traced.script, "the script was not read"
    return follow_failures(traced, Options(errexit=True)).lost


@pytest.mark.parametrize("script", MASKED)
def test_a_failure_that_bash_loses_is_found(passes, script):
    assert passes(script)
    assert {loss.is_plain for loss in losses(script)} == {True}


@pytest.mark.parametrize("script", MASKED_LESS_PLAINLY)
def test_a_less_plain_loss_is_found_too(passes, script):
    assert passes(script)
    assert len(losses(script)) == 1


@pytest.mark.parametrize("script", COUNTED)
def test_a_failure_that_bash_counts_is_left_alone(passes, script):
    assert not passes(script)
    assert losses(script) == []


AROUND = [
    *("{}; true", "true; {}", "{} && true", "true && {}", "{} || true", "{} | cat", "true | {}"),
    *("( {} )", "{{ {}; }}", "if true; then {}; fi", "set +e; {}", "set -o pipefail; {}"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(AROUND), max_size=5))
def test_the_verdict_on_any_nesting_is_that_of_bash(passes, layers):
    script = "pytest bad"
    for layer in layers:
        script = layer.format(script)
    assert bool(losses(script)) == passes(script), script


FURTHER_AROUND = [
    *AROUND,
    *("fN() {{ {}; }}; fN", "{} || cp /dev/null copy", "echo $( {} )", "x=$( {} )", "{} || exit 1"),
    *("for i in 1 2; do {}; done", "{} || [ $? = 5 ]", "case a in a) {} ;; esac", "{} || false"),
]


def test_a_failure_that_is_called_lost_is_lost(passes):
    chance, found, masked = random.Random(1), 0, 0
    for _ in range(400):
        script = "pytest bad"
        for number in range(chance.randint(1, 4)):
            script = chance.choice(FURTHER_AROUND).replace("N", str(number)).format(script)
        is_lost = [loss for loss in losses(script) if loss.test.text == "pytest bad"]
        is_green = passes(script)
        # Of two rounds, the first may be lost and the second still fail the job.
        assert is_green or not is_lost or "for i" in script, script
        found, masked = found + bool(is_lost and is_green), masked + is_green
    assert found > 0.95 * masked > 100


PIECES = [*"'\"`(){}|&;<>\\\n $#", "$(", "${", "<<E", "E", "if ", "then ", "fi", "for ", "do "]
PIECES += ["done", "case ", " in ", ";;", "esac", "function ", "pytest ", "bash -c ", "[[ ", " ]]"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_can_be_judged(text):
    for loss in follow_failures(trace(text), Options()).lost:
        assert loss.test.name == "pytest"


@pytest.mark.parametrize("opener", ["(", "$(", "{ ", '"$(', "f() ", "if "])
def test_endless_nesting_is_not_read(opener):
    assert trace(opener * 5000).unread[0].is_syntax_error


@pytest.mark.parametrize(
    "command",
    ["python3 -m pytest", "uv run pytest", "go test ./...", "npm run test", "./run_tests.sh"],
)
def test_other_ways_to_run_tests(said, command):
    assert len(said("masked-failure", {"command": f"{command} || true"})) == 1


@pytest.mark.parametrize(
    "command",
    [
        *("pip install pytest", "python -m pip install -U pytest", "pkill pytest"),
        *("docker rm -f pytest", "make clean-tests", "./upload_test_results.sh", "test -d x"),
    ],
)
def test_other_commands_may_fail_quietly(said, command):
    assert said("masked-failure", {"command": f"{command} || true"}) == []


def test_the_steps_own_shell_counts(said):
    def step(*shell):
        plugin = {"docker#v5": {"image": "x", "shell": list(shell)}}
        return {"commands": ["pytest a | tee log", "echo done"], "plugins": [plugin]}

    assert said("masked-failure", step("bash", "-eo", "pipefail", "-c")) == []
    assert len(said("masked-failure", step("bash", "-o", "pipefail", "-c"))) == 1


@pytest.mark.parametrize(
    ("fields", "count"),
    [
        ("runner: script", 0),
        ("runner: script, wrapper: {errexit: false}", 1),
        ("runner: script, wrapper: {errexit: false}, keep_going: true", 0),
        ("runner: script, wrapper: {errexit: false}, expect: {junit: a.xml}", 0),
        ("after: [pytest --cache-clear || true]", 0),
        ("before: [pytest smoke || true]", 1),
        ("before: [set +e]", 1),
    ],
)
def test_a_wrapper_or_a_harness_changes_what_counts(check, fields, count):
    findings = check(f"jobs: {{a: {{commands: [pytest a, pytest b], {fields}}}}}")
    assert [finding.rule for finding in findings] == ["masked-failure"] * count


def test_options_that_before_sets_count(check):
    assert not check("jobs: {a: {before: set -o pipefail, commands: pytest a | tee log}}")


@pytest.mark.parametrize(
    ("commands", "count"),
    [
        ("[pytest a && echo ok, pytest b]", 0),
        ("[pytest a &&, pytest b]", 0),
        ("['pytest a \\', -x || true]", 1),
    ],
)
def test_keep_going_sees_the_status_of_each_command(check, commands, count):
    assert len(check(f"jobs: {{a: {{keep_going: true, commands: {commands}}}}}")) == count


def test_showing_a_log_does_not_fail_the_job(said):
    assert said("masked-failure", {"command": "pytest || docker compose logs server"})


def test_a_catalogues_finding_is_at_the_command(check):
    [finding] = check("jobs: {a: {commands: [pytest a -x, 'env pytest ${{ job }} || true']}}")
    assert finding.source_line[finding.column - 1 :].startswith("pytest ${{ job }} || true")


@pytest.mark.parametrize(
    ("fields", "severity"),
    [
        ("commands: [pytest t || true]", "error"),
        ("commands: [pytest t || cp a b]", "warning"),
        ("commands: [python t/test_c.py | tee log]", "warning"),
        ("commands: [setsid pytest t || true]", "error"),
        ("commands: ['for x do :; done', 'a=(\"x)\")', pytest t || true]", "error"),
        ("commands: ['t() { pytest t | cat; }', t]", "error"),
        ("commands: ['t() { pytest t; }', t || true]", "warning"),
        ("commands: [pytest t || true], soft_fail: true", "warning"),
        ("commands: [$RUN t || true], env: {RUN: pytest}", "warning"),
        ("commands: [make], after: [pytest t]", "warning"),
    ],
)
def test_only_a_plain_loss_is_an_error(check, fields, severity):
    [finding] = check(f"jobs: {{a: {{{fields}}}}}", "rules: {masked-failure: error}")
    assert (finding.rule, finding.severity) == ("masked-failure", severity)


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("./gen.py | UPLOAD", 1),
        ("cat a.yml | envsubst | UPLOAD --replace", 1),
        ('echo "$$(./gen.py)" | UPLOAD', 1),
        ("set -o pipefail; UPLOAD <(./gen.py)", 1),
        ("set -o pipefail; ./gen.py | UPLOAD", 0),
        ("./gen.py > a.yml; UPLOAD a.yml", 0),
        ("steps() { echo a; echo b; }; steps | UPLOAD", 0),
        ("cat <<E | UPLOAD\nlabel: $$(date)\nE", 0),
    ],
)
def test_a_generator_that_fails_must_fail_the_upload(said, command, count):
    command = command.replace("UPLOAD", "buildkite-agent pipeline upload")
    assert len(said("masked-failure", {"command": command})) == count


@pytest.fixture
def places(folder, lint):
    """Where masked-failure reports, for two jobs that run a command next to a tracked file."""

    def run(command, path, text):
        folder.write(path, text)
        folder.commit()
        steps = "".join(f"- command: {command}\n  label: {name}\n" for name in "ab")
        return [
            (f["file"], f["line"])
            for f in lint(f"steps:\n{steps}")
            if f["rule"] == "masked-failure"
        ]

    return run


IN_THE_JOBS = [("pipeline.yml", 2), ("pipeline.yml", 4)]


@pytest.mark.parametrize(
    ("command", "script", "expected"),
    [
        ("ci/t.sh", "#!/bin/bash\npytest a\npytest b\n", [("ci/t.sh", 2)]),
        ("ci/t.sh", "#!/bin/bash -e\npytest a\npytest b\n", []),
        ("bash ci/t.sh", "#!/bin/bash -e\npytest a\npytest b\n", [("ci/t.sh", 2)]),
        ("bash -e ci/t.sh", "pytest a\npytest b\n", []),
        (". ci/t.sh", "pytest a\npytest b\n", []),
        ("ci/t.sh pytest a", 'set -e\n\n"$@" | tee log\n', [("ci/t.sh", 3)]),
        ("ci/t.sh || true", "pytest || rc=$?\nexit $rc\n", IN_THE_JOBS),
        ("ci/t.sh 'pytest a; echo'", 'docker run image bash -c "$1"\n', IN_THE_JOBS),
        ("ci/t.sh strict", "if [ $1 = lax ]; then pytest || true; else pytest; fi\n", []),
    ],
)
def test_a_tracked_script_is_followed(places, command, script, expected):
    assert places(command, "ci/t.sh", script) == expected


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("", IN_THE_JOBS),
        ("if __name__ == '__main__':\n    pytest.main([__file__])", IN_THE_JOBS),
        ("if __name__ == '__main__':\n    sys.exit(pytest.main([__file__]))", []),
        ("unittest.main()", []),
        ("unittest.main(exit=False)", IN_THE_JOBS),
        ("test_a()", []),
        ("(", []),
    ],
)
def test_a_test_file_that_python_runs_must_run_its_tests(places, ending, expected):
    assert places("python test_a.py", "test_a.py", f"def test_a(): pass\n{ending}\n") == expected


@pytest.mark.parametrize(("flags", "count"), [("-c", 1), ("-ec", 0)])
def test_the_command_of_a_container_is_read(said, flags, count):
    docker = {"image": "app", "command": ["bash", flags, "pytest a; pytest b"]}
    assert len(said("masked-failure", {"plugins": [{"docker#v5.13.0": docker}]})) == count


def test_an_error_is_dropped_if_a_function_makes_the_failure_count(said):
    assert said("masked-failure", {"command": "on() { set -o pipefail; }; on; pytest | cat"}) == []


@pytest.mark.parametrize(
    ("command", "is_test"),
    [
        ("./gradlew clean :app:testDebugUnitTest", True),
        ("mvn -B clean verify", True),
        ("make -C app test-unit", True),
        ("npm run test:e2e", True),
        ("cargo +nightly test", True),
        ("python manage.py test", True),
        ("bundle exec cucumber", True),
        ("julia --project -e 'using Pkg; Pkg.test()'", True),
        ("./gradlew assemble -x test", False),
        ("make -C test clean", False),
        ("make test-clean", False),
        ("npm install test", False),
    ],
)
def test_a_less_common_test_command_is_only_a_warning(check, command, is_test):
    findings = check(f"jobs:\n  a:\n    commands: |\n      {command} || true")
    assert [(f.rule, f.severity) for f in findings] == [("masked-failure", "warning")] * is_test
