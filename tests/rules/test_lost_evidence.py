import os
import random
import subprocess

import pytest

from pipegen.shell.failures import follow_failures
from pipegen.shell.programs import Options
from pipegen.shell.tracer import trace

UPLOAD = "buildkite-agent artifact upload r.xml"
DOWNLOAD = "buildkite-agent artifact download '*.xml' ."
ANNOTATE = {"plugins": [{"junit-annotate#v2.4.1": {"artifacts": "r.xml"}}]}
TESTS = {"key": "t", "command": "pytest"}


@pytest.mark.parametrize(
    "step",
    [
        {"command": f"pytest\n{UPLOAD}"},
        {"command": f"go test ./... && {UPLOAD}"},
        {"command": f"pytest || exit 1\n{UPLOAD}"},
        {"command": f"t() {{ pytest; }}; t\nif [ $$? != 0 ]; then {UPLOAD}; fi"},
        {"command": 'pytest\nbuildkite-agent artifact upload "$$OUT/*.log"'},
        {"command": "pytest\nbuildkite-agent annotate --style error < failures.md"},
        {"command": "pytest --junitxml=a.xml\npython show.py a.xml | buildkite-agent annotate"},
        {"command": "pytest\nbuildkite-agent annotate < summary.md"},
        {"command": "pytest --junitxml=a.xml\ncurl -F data=@a.xml $$URL"},
        {"command": "pytest --junitxml=/tmp/a.xml\ncp /tmp/a.xml out/", "artifact_paths": "out/*"},
        {"command": "pytest\ntar czf logs.tgz logs", "artifact_paths": "*.tgz"},
        {"command": "pytest\ndocker compose logs > app.txt", "artifact_paths": "app.txt"},
        {"command": "pytest\naws s3 cp --recursive logs s3://bucket/1"},
    ],
)
def test_evidence_that_only_a_success_keeps(said, step):
    [message] = said("lost-evidence", step)
    assert "does not run if" in message


@pytest.mark.parametrize(
    "step",
    [
        {"command": f"pytest || rc=$$?\n{UPLOAD}\nexit $$rc"},
        {"command": f"trap '{UPLOAD}' EXIT\npytest"},
        {"command": f"pytest || {{ {UPLOAD}; exit 1; }}\n{UPLOAD}"},
        {"command": f"if [ $$A ]; then pytest; else {UPLOAD}; fi"},
        {"command": f"pytest\n{UPLOAD}", "artifact_paths": "*.xml"},
        {"command": f"make\n{UPLOAD}"},
        {"command": "pytest\ntar czf app.tgz dist", "artifact_paths": "*.tgz"},
        {"command": "pytest\naws s3 cp app.whl s3://bucket/logs"},
        {"command": "pytest\nbuildkite-agent artifact upload 'dist/*.whl;coverage.xml'"},
        {"command": "pytest\nbuildkite-agent annotate --style success passed"},
    ],
)
def test_an_upload_that_is_safe_or_only_wanted_after_success(said, step):
    assert said("lost-evidence", step) == []


def test_a_command_that_is_called_skipped_never_runs_after_a_failure(tmp_path):
    (tmp_path / "pytest").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "pytest").chmod(0o755)
    forms = [
        *("{}; {}", "{}; {}", "{} && {}", "{} || {}", "( {} ); {}", "{{ {}; }} | cat; {}"),
        *("set +e; {}; {}", "f() {{ {}; }}; f; {}", "if true; then {}; fi; {}"),
        *("{{ {}; }} || exit 1; {}", "for i in 1; do {}; done; {}"),
    ]
    chance, found = random.Random(1), 0
    for _ in range(150):
        script = "pytest"
        for number in range(3):
            script = (
                chance.choice(forms)
                .replace("f()", f"f{number}()")
                .replace("f;", f"f{number};")
                .format(script, f"echo {number}")
            )
        skipped = follow_failures(trace(script), Options(errexit=True)).skipped
        numbers = {call.texts[1] for call in skipped if call.name == "echo"}
        env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
        assert numbers.isdisjoint(done.stdout.split()), script
        found += len(numbers)
    assert found > 100


@pytest.mark.parametrize(
    ("steps", "fix"),
    [
        ([TESTS, {"depends_on": "t", **ANNOTATE}], "allow_dependency_failure"),
        ([TESTS, "wait", ANNOTATE], "continue_on_failure"),
        ([{"group": "g", "key": "g", "steps": [TESTS]}, {"depends_on": "g", **ANNOTATE}], "allow_"),
        (
            [
                TESTS,
                "wait",
                {"command": f"{DOWNLOAD}; buildkite-agent annotate"},
            ],
            "wait",
        ),
        (
            [
                TESTS,
                "wait",
                {"command": "[ $$(buildkite-agent step get outcome --step t) = hard_failed ]"},
            ],
            "wait",
        ),
    ],
)
def test_a_report_step_that_a_failure_stops(said, steps, fix):
    [message] = said("lost-evidence", *steps)
    assert fix in message


@pytest.mark.parametrize(
    "steps",
    [
        [TESTS, {"depends_on": "t", "allow_dependency_failure": True, **ANNOTATE}],
        [{"command": "make"}, "wait", TESTS, {"wait": None, "continue_on_failure": True}, ANNOTATE],
        [{**TESTS, "soft_fail": True}, "wait", ANNOTATE],
        [
            {"key": "b", "command": "make"},
            TESTS,
            {"depends_on": ["b", {"step": "t", "allow_failure": True}], **ANNOTATE},
        ],
        [TESTS, "wait", {"command": "./deploy"}],
    ],
)
def test_a_report_step_that_runs_after_a_failure(said, steps):
    assert said("lost-evidence", *steps) == []


@pytest.mark.parametrize(
    ("command", "globs", "count"),
    [
        ("pytest --junitxml=new/r.xml", "old/*.xml", 1),
        ("cd t && pytest --junit-xml r.xml", "r.xml", 1),
        ("timeout 5 pytest --html=out/a/r.html", "out/*", 1),
        ("pytest --junitxml=/tmp/r.xml", "out/*.xml", 1),
        ("pytest --junitxml=new/r-$$ID.xml", "old/r-$$ID.xml", 1),
        ("PYTEST_ADDOPTS=--junitxml=r.xml pytest", "*.log", 1),
        ("gotestsum --junitfile r.xml", "*.log", 1),
        ("pytest --junitxml=./out/r.xml", "a;./out/*.xml", 0),
        ("cd t && pytest --junitxml=../r.xml", "r.xml", 0),
        ("pytest --junitxml=/app/out/r.xml", "out/*.xml", 0),
        ("pytest --junitxml=out/r-$$ID.xml", "out/r-?.xml", 0),
        ("pytest --junitxml=$$OUT/r.xml", "out/*.xml", 0),
        ("trap 'mv *.xml out' EXIT; pytest --junitxml=r.xml", "out/*.xml", 0),
        ("pytest --junitxml=r.xml", None, 0),
    ],
)
def test_a_report_must_match_an_artifact_glob(said, command, globs, count):
    assert len(said("lost-evidence", {"command": command, "artifact_paths": globs})) == count


def test_a_report_that_a_later_step_wants_must_be_uploaded(said):
    tests = {"key": "t", "command": "pytest --junitxml=r.xml"}
    later = {"depends_on": "t", "allow_dependency_failure": True, **ANNOTATE}
    assert "never uploads it" in said("lost-evidence", tests, later)[0]
    plugin = {"plugins": [{"artifacts#v1.9.4": {"upload": "r.xml"}}]}
    assert said("lost-evidence", tests | plugin, later) == []


@pytest.mark.parametrize(
    ("fields", "count"),
    [
        (f"commands: [pytest, {UPLOAD}]", 1),
        (f"commands: [pytest, {UPLOAD}], keep_going: true", 0),
        (f"commands: [pytest --junitxml=r.xml], after: [{UPLOAD}]", 0),
        ("commands: [pytest --junitxml=r.xml], artifact_paths: [r.xml], working_dir: t", 0),
        ("commands: [pytest --junitxml=r.xml], artifact_paths: [a], expect: {junit: r.xml}", 0),
    ],
)
def test_the_harness_keeps_evidence(check, fields, count):
    assert [f.rule for f in check(f"jobs: {{a: {{{fields}}}}}")].count("lost-evidence") == count


def test_a_report_step_may_need_the_step_that_gathers_the_reports(said):
    gather = {"key": "g", "command": DOWNLOAD, "artifact_paths": "*.xml"}
    wait = {"wait": None, "continue_on_failure": True}
    assert said("lost-evidence", TESTS, wait, gather, ANNOTATE | {"depends_on": "g"}) == []


@pytest.mark.parametrize(
    "command", ["pytest --junitxml {}", "rspec --out {}", "phpunit --log-junit {}"]
)
@pytest.mark.parametrize(("path", "count"), [("r.xml", 0), ("out/r.xml", 1), ("/tmp/r.xml", 1)])
def test_the_reports_of_other_runners(said, command, path, count):
    step = {"command": command.format(path), "artifact_paths": "*.xml"}
    assert len(said("lost-evidence", step)) == count


@pytest.mark.parametrize(
    ("pattern", "count"), [("tmp/*.xml", 1), ("*.xml", 0), ("out/**/r.xml", 0), ("$$DIR/*", 0)]
)
def test_a_report_plugin_must_look_where_the_report_is(said, pattern, count):
    tests = {"command": "pytest --junitxml out/r.xml", "artifact_paths": "out/*"}
    wait = {"wait": None, "continue_on_failure": True}
    annotate = {"plugins": [{"junit-annotate#v2.4.1": {"artifacts": pattern}}]}
    assert len(said("lost-evidence", tests, wait, annotate)) == count
