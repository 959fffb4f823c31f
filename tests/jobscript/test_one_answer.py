"""The rules and the inventory see the same commands, from the finished step."""

import pytest


@pytest.fixture
def repository(project):
    for folder in "ab":
        project.write(f"t/{folder}/test_{folder}.py", "def test_it(): pass\n")
    return project


def define(repository, fields):
    shared = "platforms: [amd], levels: [ready], timeout_in_minutes: 5"
    repository.jobs(f"jobs:\n  j: {{{shared}, {fields}}}\n")
    repository.commit()


def runs(repository, fields):
    """For each folder whose test the job may run, whether that is certain."""
    define(repository, fields)
    tests = repository.run("tests", "--format=json").ok().json
    return {t["id"].split("/")[1]: run["certain"] for t in tests for run in t["runs"]}


def findings(repository, fields):
    define(repository, fields)
    repository.run("lock").ok()
    found = repository.run("check", "--format=json").json
    return [(f["rule"], f["severity"], f["file"]) for f in found if f["rule"] != "merge-queue"]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("env: {PYTEST_ADDOPTS: --ignore t/b}", {"a": True}),
        ("commands: [pytest t/b/test_b.py -k nothing]", {"a": True, "b": True}),
    ],
)
def test_what_a_template_adds_counts(repository, extra, expected):
    template = f'{{% extends "amd.yml.j2" %}}\n{{% block extra %}}\n{extra}\n{{% endblock %}}\n'
    repository.write("templates/amd.yml.j2", template)
    assert runs(repository, "commands: [pytest t]") == expected


def test_a_command_that_a_template_adds_is_read(repository):
    block = "{% block extra %}\ncommands: [pytest t/b]\n{% endblock %}\n"
    repository.write("templates/amd.yml.j2", '{% extends "amd.yml.j2" %}\n' + block)
    assert runs(repository, "commands: [pytest t/a]") == {"a": True, "b": True}


WRAPPED = "runner: script, wrapper: {command: bash ci/box.sh}, commands: "


@pytest.mark.parametrize(
    ("wrapper", "expected"),
    [
        ('exec bash -o pipefail -c "$TEST_COMMANDS"', []),
        ('set -o pipefail; eval "$TEST_COMMANDS"', []),
        ('docker run image bash -o pipefail -c "cd /app; $TEST_COMMANDS"', []),
        ('bash -c "$TEST_COMMANDS"', [("error", "platforms/jobs/jobs.yml")]),
        ('bash -c "$(decode "$TEST_COMMANDS")"', [("error", "platforms/jobs/jobs.yml")]),
        ('bash -o pipefail -c "$TEST_COMMANDS"\necho done', [("warning", "ci/box.sh")]),
    ],
)
def test_a_tracked_wrapper_decides_which_failures_count(repository, wrapper, expected):
    repository.write("ci/box.sh", wrapper)
    found = findings(repository, WRAPPED + "['pytest t | tee log']")
    assert found == [("masked-failure", *each) for each in expected]


@pytest.mark.parametrize(
    ("wrapper", "expected"),
    [
        ('export PYTEST_ADDOPTS="--ignore t/b"; bash -c "$TEST_COMMANDS"', {"a": True}),
        ('. /opt/x; . gone.sh; docker run i bash -c "$TEST_COMMANDS"', {"a": True, "b": True}),
        ('cd t/a; [ -e /dev/kfd ] && bash -c "cd ../..; $TEST_COMMANDS"', {"a": True, "b": True}),
    ],
)
def test_a_tracked_wrapper_decides_which_tests_run(repository, wrapper, expected):
    repository.write("ci/box.sh", wrapper)
    assert runs(repository, WRAPPED + "[pytest t]") == expected


@pytest.mark.parametrize(
    ("wrapper", "expected"),
    [
        (None, ["dead-path", "dead-path"]),
        ('bash -ec "$TEST_COMMANDS"', ["dead-path"]),
        ('docker run -w /in/image i bash -ec "$TEST_COMMANDS"', []),
    ],
)
def test_a_wrapper_and_what_it_runs_in_the_checkout_must_exist(repository, wrapper, expected):
    if wrapper:
        repository.write("ci/box.sh", wrapper)
    assert [rule for rule, *_ in findings(repository, WRAPPED + "[python t/gone.py]")] == expected


def test_a_script_in_a_containers_folder_is_read_by_both(repository):
    repository.write("ci.sh", "pytest t/a || true\n")
    fields = "working_dir: /app, commands: [./ci.sh]"
    assert findings(repository, fields) == [("masked-failure", "warning", "ci.sh")]
    assert runs(repository, fields) == {"a": False}


@pytest.mark.parametrize(
    ("plugin", "is_certain"),
    [("docker", True), ("buildkite-plugins/docker", True), ("docker-login", False)],
)
def test_only_the_docker_plugin_mounts_the_checkout(repository, plugin, is_certain):
    fields = f"commands: [pytest /workdir/t/a], plugins: [{{'{plugin}#v5.13.0': {{image: i}}}}]"
    assert runs(repository, fields) == {"a": is_certain}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest t/a $EXTRA ${MORE:-}", {"a": True}),
        ('export PYTEST_ADDOPTS="$PYTEST_ADDOPTS -x"; pytest t/a', {"a": True}),
        ("export PYTEST_ADDOPTS; pytest t/a", {"a": True}),
        ('if [ -z "$SKIP" ]; then pytest t/a; else pytest t/b; fi', {"a": True, "b": False}),
        ("pytest $TESTS", {"a": False, "b": False}),
        ("EXTRA=$(cat more); pytest t/a $EXTRA", {"a": False, "b": False}),
        ("pytest t/a $BUILDKITE_MESSAGE", {"a": False, "b": False}),
    ],
)
def test_a_variable_that_nothing_sets_is_taken_as_unset(repository, command, expected):
    assert runs(repository, f"commands: ['{command}']") == expected


def test_make_is_followed_by_both(repository):
    repository.write("Makefile", "test:\n\t-numactl -N 0 py.test t $(ARGS)\n")
    fields = "commands: [make test ARGS=--ignore=t/b]"
    assert runs(repository, fields) == {"a": True}
    assert findings(repository, fields) == [("masked-failure", "warning", "Makefile")]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("commands: [tox -e gpu]", {"a": False, "b": False}),
        ("commands: [tox -e gpu], runs: [pytest t/a]", {"a": True}),
        ("commands: [tox -e gpu, pytest t/b], runs: [pytest t/a]", {"a": True, "b": True}),
        ("commands: [tox], working_dir: /app, runs: [pytest t/a]", {"a": True}),
        ("commands: [tox], working_dir: t, runs: [pytest b]", {"b": True}),
        ("commands: [tox -e lint], runs: []", {}),
    ],
)
def test_a_job_can_say_what_it_runs(repository, fields, expected):
    assert runs(repository, fields) == expected


def test_runs_is_not_rendered(repository):
    define(repository, "commands: [tox]")
    before = repository.render()
    define(repository, "commands: [tox], runs: [pytest t]")
    assert repository.render() == before


def test_shards_see_every_spelling_of_pytest(repository):
    [(rule, *_)] = findings(repository, "parallelism: 2, commands: [py.test t]")
    assert rule == "shard-mismatch"
