import pytest

import pipegen
from pipegen.inventory.collection.suite import Suite
from pipegen.repository.tree import Tree


@pytest.fixture
def run(repo):
    repo.source("""
        @pytest.mark.core
        def test_a(): ...
        class TestB:
            def test_b(self): ...
        @pytest.mark.core
        @pytest.mark.skip
        def test_c(): ...
    """)
    repo.source("def test_d(): ...", "other/test_<d>.py")
    repo.jobs(unit="pytest tests -m core", rest={"commands": ["true"], "platforms": ["cuda"]})
    return repo.project.run


def test_json(run):
    unit = {"pipeline": "amd/ready", "job": "unit", "certain": True}
    a, b, c = run("tests", "tests", "--format=json").ok().json
    assert a == {
        "id": "tests/test_a.py::test_a",
        "file": "tests/test_a.py",
        "line": 4,
        "runs": [unit],
    }
    assert (b["runs"], b["reason"]) == ([], "has no `core` mark")
    assert c["runs"] == [unit | {"skipped": True}]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["--unrun"], "test_d test_b"),
        (["--unrun", "--platform=cuda"], "test_d test_a test_b test_c"),
        (["--job=unit"], "test_a test_c"),
        (["tests/test_a.py::TestB", "./other/"], "test_d test_b"),
        (["-C", "tests", "test_a.py::test_a[1]"], "test_a"),
    ],
)
def test_filters(run, arguments, names):
    tests = run("tests", *arguments, "--format=json").ok().json
    assert " ".join(test["id"].rpartition("::")[2] for test in tests) == names


@pytest.mark.parametrize(
    "wrong", ["tests/test_b.py", "--job=unti", "--platform=x", "--level=merge"]
)
def test_a_misspelt_question_is_refused(run, wrong):
    result = run("tests", wrong)
    assert (result.status, result.stdout, len(result.findings)) == (1, "", 1)


def test_unrun_tests_are_grouped_by_folder_with_reasons(run):
    text = run("tests", "--unrun", "--format=markdown").ok().stdout
    assert "### other: 1 test" in text
    assert r"| test\_&lt;d&gt;.py | 1 | is outside the paths of every command |" in text


def test_api(run, repo):
    project = pipegen.load(repo.project.path)
    assert [bool(test.runs) for test in project.tests()] == [False, True, False, True]
    assert project.tests()[1].runs == (pipegen.Run("amd/ready", "unit", True, False),)
    assert not any(test.runs for test in project.tests(project.render("cuda", "ready")))
    assert project.unread() == []


def test_a_fingerprint_survives_a_move_and_a_new_name(repo):
    repo.source("""
        def test_a(x):
            assert x
        class TestB:
            def test_b(self, x):
                # moved
                assert x
        def test_c(x):
            assert not x
    """)
    a, b, c = Suite(Tree.around(repo.project.path)).read("tests/test_a.py").tests
    assert a.fingerprint == b.fingerprint != c.fingerprint


@pytest.mark.parametrize("name", ["#old", " x", "a\nb", '"q"', "\udce9", "<<<<<<< a"])
def test_the_baseline_excuses_a_test_with_any_path(repo, name):
    repo.source("def test_a(): ...", f"{name}/test_a.py")
    repo.jobs(j="true")
    repo.project.run("tests", "--write-baseline").ok()
    assert repo.check() == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("rest", ["\r", "\r\ntests:\r\n"])
def test_the_baseline_keeps_the_settings_readable(run, repo, encoding, rest):
    settings = repo.project.path / "platforms/pipegen.yml"
    lines = settings.read_text().splitlines()
    settings.write_bytes((rest.partition("t")[0].join(lines) + rest).encode(encoding))
    run("tests", "--write-baseline").ok()
    assert repo.check() == []
    repo.source("def test_new(): ...", "other/test_new.py")
    assert "unrun-test" in repo.check()[0]


HOOK = "def pytest_collection_modifyitems(items): del items[5:]"


@pytest.mark.parametrize(
    ("command", "conftest", "words"),
    [
        ("tox -e gpu", "", "in j, `tox -e gpu` is not pytest itself; say what the job runs"),
        ("pytest /w/app/tests", "", "write `tests: {mounts: [/w/app]}`"),
        ("if lspci; then pytest; fi", "", "in j, pytest runs only under a condition"),
        ("pytest", HOOK, "conftest.py: a hook may remove tests"),
        ("pytest -m gpu", "", "declare it under `tests.helpers`"),
    ],
)
def test_a_cause_that_hides_many_tests_is_said_first(repo, command, conftest, words):
    repo.source("from library import helper\n@helper\ndef test_a(): ...")
    repo.write("conftest.py", conftest)
    repo.jobs(j=command)
    first = repo.project.run("tests", "--unrun").ok().stdout.partition("\n\n")[0]
    assert first.startswith("One cause leaves 1 of 1 test without a certain answer")
    assert words in " ".join(first.split())
    assert words in repo.project.run("tests", "--format=json").stderr.splitlines()[0]


def test_a_small_doubt_is_not_said_first(repo):
    repo.source("".join(f"def test_{number}(): ...\n" for number in range(9)))
    repo.source("def test_b(): ...", "other/test_b.py")
    repo.jobs(j="pytest tests; pytest /w/other")
    assert repo.project.run("tests").ok().stdout.startswith("10 tests in 2 files: 9 run, 1 may")


def test_a_variable_that_is_taken_as_unset_is_named(run, repo):
    repo.jobs(j="pytest tests $EXTRA")
    assert "assumed: j: $EXTRA is taken as unset" in run("tests", "--format=json").ok().stderr
