import pytest

NEEDS_CARDS = """
    import torch
    @pytest.mark.skipif(torch.cuda.device_count() < 4, reason="")
    def test_four(): ...
    @pytest.mark.distributed_cuda(num_cards=8)
    @pytest.mark.distributed_rocm(num_cards=2)
    def test_two(): ...
"""


@pytest.fixture(autouse=True)
def _tests(repo):
    repo.write(
        "pytest.ini", "[pytest]\nmarkers =\n core: x\n distributed_cuda\n distributed_rocm\n"
    )
    repo.write(".gitignore", "made/\n")
    repo.source("@pytest.mark.core\ndef test_a(): ...\ndef test_b(): ...", "tests/a/test_a.py")
    repo.source("@pytest.mark.skip\ndef test_c(): ...", "tests/b/test_c.py")


@pytest.mark.parametrize(
    ("command", "finding"),
    [
        ("pytest tests/a/test_aa.py", 'did you mean "tests/a/test_a.py"? [missing-test]'),
        ("pytest tests/a/test_a.py::test_x", "does not exist, so pytest runs nothing"),
        ("pytest tests/*/test_x*.py", "does not exist"),
        ("pytest --ignore=tests/gone", "`--ignore tests/gone` matches nothing [missing-test]"),
        ("cd tests; pytest --deselect a/test_a.py::test_a", "matches nothing"),
        ("pytest tests/b -m core", "selects no test [empty-selection]"),
        ("pytest tests/b", "selects only 1 test that pytest skips"),
        ("pytest -m 'core and'", "pytest refuses the expression of -m"),
        ("pytest -m 'not coer'", 'is not registered; did you mean "core"? [unknown-mark]'),
        ("pytest tests --ignore tests/b tests/a", "repeat --ignore for each [ignore-many]"),
        ("pytest --ignore tests/b tests/a", "[ignore-many]"),
        ("torchrun --nproc-per-node=2 -m pytest", 'needs 2 GPUs, but "j" has 1 [too-few-cards]'),
        ("vllm serve m --tensor-parallel-size 4", "needs 4 GPUs"),
    ],
)
def test_warns(repo, command, finding):
    repo.jobs(j=command)
    [found] = repo.check()
    assert finding in found
    assert found.startswith("platforms/jobs/jobs.yml:")
    assert ": warning: " in found


@pytest.mark.parametrize(
    "command",
    [
        "pytest --ignore tests/b tests --ignore=made --deselect tests/a/test_a.py::test_b",
        "pytest tests/b --ignore tests/b/test_c.py tests/a -m 'not timeout'",
        "git clone https://example.invalid/lib.git && pytest lib/tests",
        "pytest /opt/other/test_x.py tests/$X",
        "pytest --doctest-modules platforms",
        "torchrun --nnodes 2 --nproc-per-node 1 -m serve --tensor-parallel-size 2",
    ],
)
def test_clean(repo, command):
    repo.jobs(j=command)
    assert repo.check() == []


def test_a_project_without_python_tests_hears_nothing(repo):
    for name in ("tests/a/test_a.py", "tests/b/test_c.py"):
        (repo.project.path / name).unlink()
    repo.jobs(j="pytest tests/gone -m typo")
    assert repo.check() == []


def test_a_mark_on_a_test_must_be_registered_somewhere(repo):
    repo.source("@pytest.mark.own\n@pytest.mark.asyncio\n@pytest.mark.sp\ndef test_d(): ...")
    repo.write(
        "conftest.py",
        "def pytest_configure(config):\n config.addinivalue_line('markers', 'own: x')",
    )
    repo.jobs(j="pytest")
    [found] = repo.check()
    assert found.startswith('tests/test_a.py:4:9: warning: the mark "sp" is not registered')


def test_cards_count_on_their_own_platform_only(repo):
    repo.source(NEEDS_CARDS)
    repo.jobs(j={"commands": ["pytest"], "gpus": 2})
    [found] = repo.check()
    assert '1 test needs 4 GPUs, but "j" has 2: tests/test_a.py::test_four' in found


@pytest.mark.parametrize(
    ("second", "is_repeated"),
    [
        ("timeout 1m pytest tests -v", True),
        ("pytest tests -m core", False),
        ("pytest tests --config=other.json", False),
        ("BACKEND=other pytest tests", False),
        ({"commands": ["pytest tests"], "gpus": 2}, False),
    ],
)
def test_repeated_tests(repo, second, is_repeated):
    repo.jobs(one="pytest tests/a", two=second)
    found = [f for f in repo.check() if '2 of the 2 tests of "two" also run in "one"' in f]
    assert len(found) == is_repeated


def test_lint_reads_the_repository_and_points_into_scripts(repo):
    repo.write("ci/run.sh", "set -e\npytest tests/gone.py\n")
    repo.write("p.yml", "steps: [{command: bash ci/run.sh, timeout_in_minutes: 5}]\n")
    repo.project.commit()
    [found] = repo.project.run("lint", "p.yml").ok().findings
    assert found.startswith("ci/run.sh:2:1: warning: tests/gone.py does not exist")


def test_a_path_that_is_not_added_to_git_yet(repo):
    repo.jobs(j="pytest tests tests/new; sh ci/new.sh")
    repo.project.run("lock").ok()
    repo.project.commit()
    repo.project.write("tests/new/test_n.py", "def test_n(): ...")
    repo.project.write("ci/new.sh", "")
    [finding] = repo.project.run("check").findings
    assert "git does not track tests/new" in finding


def test_unittests_skip_unless(repo):
    repo.source(
        "import unittest\n@unittest.skipUnless(False, '')\ndef test_u(): ...", "u/test_u.py"
    )
    repo.jobs(j="pytest u")
    assert "selects only 1 test that pytest skips" in repo.check()[0]


def test_an_optional_job_is_the_reason_for_its_tests(repo):
    repo.jobs(j="pytest tests/b", big={"commands": ["pytest tests/a"], "optional": True})
    assert "is only in the optional job big" in repo.project.run("tests", "--unrun").ok().stdout


def settings(repo, text):
    repo.project.append("platforms/pipegen.yml", text)


def test_unrun_tests_fail_once_the_settings_have_tests(repo):
    repo.jobs(j="pytest -m 'core or skip'")
    assert repo.check() == []
    settings(repo, "tests:\n")
    assert repo.check() == [
        "tests/a/test_a.py:4:1: error: no job runs test_b: it has no `core` mark [unrun-test]"
    ]


def test_excuses_need_a_reason_and_a_test(repo):
    repo.jobs(j="pytest tests/a -m core")
    settings(
        repo,
        """
        tests:
          unrun:
            tests/b/: broken
            tests/a/test_a.py::test_a: runs
            tests/gone: gone
            tests/a/test_a.py::test_b: ""
        """,
    )
    assert [found.partition(": ")[2].removesuffix(" [unrun-test]") for found in repo.check()] == [
        "warning: tests/a/test_a.py::test_a is run by a job now; remove the excuse",
        "warning: tests/gone holds no test; remove the excuse",
        "error: say why no job need run tests/a/test_a.py::test_b",
        "error: no job runs test_b: it has no `core` mark",
    ]


def test_a_baseline_stops_new_unrun_tests_even_in_the_same_file(repo):
    repo.jobs(j="pytest tests/a")
    repo.project.run("tests", "--write-baseline").ok()
    assert repo.check() == []
    repo.project.append("tests/b/test_c.py", "\n\ndef test_new(): ...\n")
    [found] = repo.check()
    assert "error: no job runs test_new" in found


def test_a_command_that_may_run_anything_does_not_hide_unrun_tests(repo):
    repo.jobs(j="pytest tests/a", k="make test")
    settings(repo, "tests: {}\n")
    [found] = repo.check()
    assert 'warning: 1 test may run in no job; in "k", `make test` is not pytest itself' in found


@pytest.mark.parametrize(
    ("contract", "finding"),
    [
        ("{match: {platform: amd}, require_tests: core}", None),
        ("{match: {platform: cuda}, require_tests: core}", "no job of the contract runs test_a"),
        ("{require_tests: coer}", "so the contract can never fail"),
        ("{require_tests: core and}", "not an expression for -m"),
    ],
)
def test_a_contract_can_require_tests(repo, contract, finding):
    repo.jobs(j="pytest", k={"commands": ["pytest -m 'not core'"], "platforms": ["cuda"]})
    settings(repo, f"contracts: {{c: {contract}}}\n")
    assert [finding in found for found in repo.check()] == ([True] if finding else [])


def test_paths_that_all_lie_in_one_folder_are_reported_once(repo):
    repo.jobs(j="pytest a", k="pytest a/test_a.py --ignore b", l="pytest b", m="pytest gone")
    in_tests, gone = repo.check()
    assert "a and 2 more test paths do not exist, but they do under tests/" in in_tests
    assert "gone does not exist" in gone
