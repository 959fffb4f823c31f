"""What is read from test files. test_against_pytest.py covers pytest's ordinary rules."""

import pytest

from pipegen.inventory.collection import limits

TWO_TESTS = "\n@helper\ndef test_a(): ...\ndef test_b(): ...\n"


@pytest.mark.parametrize(
    ("helper", "gpu", "slow"),
    [
        ("helper = pytest.mark.gpu", "test_a", ""),
        ("from unittest.mock import patch as helper", "", ""),
        ("from other_package import helper", "test_a?", "test_a?"),
        ("import os\nhelper = pytest.mark.gpu if os.sep else pytest.mark.cpu", "test_a?", ""),
        ("import os\nhelper = getattr(pytest.mark, f'g{os.sep}')", "test_a?", ""),
        ("def helper(f):\n  while True: pass\n  return pytest.mark.gpu(f)", "test_a", ""),
        ("def helper(f):\n  return helper(pytest.mark.gpu(f))", "test_a", ""),
        ("class H:\n  def __call__(s, f): return pytest.mark.gpu(f)\nhelper = H()", "test_a?", ""),
        ("import sys\nhelper = sys.modules.get('pytest').mark.gpu", "test_a", ""),
    ],
)
def test_an_unknown_helper_is_uncertain_only_about_its_own_marks(repo, helper, gpu, slow):
    repo.source(helper + TWO_TESTS)
    assert repo.selects("pytest -m gpu") == gpu
    assert repo.selects("pytest -m slow") == slow


def test_a_wrapper_without_wraps_loses_the_marks_below_it(repo):
    repo.source("""
        def helper(f):
            def wrapper(): return f()
            return wrapper
        @pytest.mark.slow
        @helper
        @pytest.mark.gpu
        def test_a(): ...
    """)
    assert (repo.selects("pytest -m gpu"), repo.selects("pytest -m slow")) == ("", "test_a")


def test_helpers_are_followed_through_packages_and_relative_imports(repo):
    repo.write("src/app/__init__.py", "from .needs import *\n")
    repo.write("src/app/needs.py", "import pytest as p\nfrom . import needs\ngpu = p.mark.gpu\n")
    repo.source("from app import gpu as helper" + TWO_TESTS)
    assert repo.selects("pytest -m gpu") == "test_a"


def test_nothing_of_the_project_is_executed(repo):
    trap = "import os\nopen('ran', 'w')\nos.mkdir('ran')\n"
    repo.write("conftest.py", trap)
    repo.source(trap + "eval(\"open('ran', 'w')\")\ndef test_a(): ...")
    assert repo.selects("pytest") == "test_a"
    assert not (repo.project.path / "ran").exists()


@pytest.mark.parametrize(
    "code",
    [
        "x = 'a' * 10**12; y = 9**9**9; z = '%9999999999d' % 1; w = '{:>9999999999}'.format(1)",
        "x = [1]\nfor _ in range(4000): x = [x, x]\ny = x == x",
        "x = [1]\nwhile True: x += x",
        "x = [1 for a in range(4000) for b in range(4000) for c in range(4000)]",
        "def f(n): return f(n) + f(n) + f(n) + f(n)\nx = f(1)",
        "import os\nx = os\nfor _ in range(99): x = x.a() if os.sep else x.b()",
    ],
)
def test_work_is_bounded(repo, code):
    repo.source(f"{code}\n@pytest.mark.gpu\ndef test_a(): ...")
    assert repo.selects("pytest -m gpu") == "test_a"


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"def test_a():\n    x = = 1\n", "line 2: invalid syntax"),
        (b"def test_a(): '\xe9'\n", "line 1: "),
        (b"def test_a(): ...\n\n\n# \xe9\n", ""),
        ("def test_a(): ...".encode("utf-16"), ""),
        (b"#" * (limits.FILE_BYTES + 1), "it is larger than 2 MiB"),
    ],
    ids=["syntax", "latin-1", "comment", "utf-16", "size"],
)
def test_a_file_that_cannot_be_read_is_named_and_causes_no_finding(repo, content, problem):
    repo.write("tests/test_a.py", content)
    repo.jobs(j="pytest tests/test_a.py::test_a -m skip")
    assert f"- tests/test_a.py: {problem}" in repo.project.run("tests").ok().stdout
    assert repo.check() == []


def test_hypothesis_and_asyncio_may_add_their_own_marks(repo):
    repo.source("""
        from hypothesis import given, settings
        @pytest.mark.gpu
        @settings(deadline=None)
        @given(n=numbers())
        def test_a(n): ...
        async def test_b(): ...
    """)
    assert repo.selects("pytest -m 'not hypothesis'") == "test_a? test_b"
    assert repo.selects("pytest -m gpu") == "test_a"
    assert repo.selects("pytest -m asyncio") == ""
    repo.write("pytest.ini", "[pytest]\nasyncio_mode = auto\n")
    assert "test_b?" in repo.selects("pytest -m asyncio")
    assert repo.selects("pytest -m asyncio --asyncio-mode=strict") == ""


@pytest.mark.parametrize(
    ("arguments", "is_skipped"),
    [("run=False", True), ("True, run=False", True), ("X, run=False", False), ("", False)],
)
def test_an_xfail_that_is_not_run_counts_as_skipped(repo, arguments, is_skipped):
    repo.source(f"@pytest.mark.xfail({arguments})\ndef test_a(): ...")
    repo.jobs(j="pytest")
    [test] = repo.project.run("tests", "--format=json").ok().json
    assert test["runs"][0].get("skipped", False) == is_skipped


def test_a_file_that_makes_tests_at_import_is_named(repo):
    repo.source("globals().update(make_tests())\ndef test_a(): ...")
    imports = "from unittest import TestCase\nfrom fastapi.testclient import TestClient\n"
    repo.source(f"{imports}def test_b(): ...", "tests/test_b.py")
    repo.jobs(j="pytest")
    lines = repo.project.run("tests").ok().stdout.splitlines()
    assert lines[-1] == "- tests/test_a.py: more tests may be made at import"


def test_a_declared_encoding_is_read(repo):
    repo.write("tests/test_a.py", b"# coding: latin-1\ndef test_a(): '\xe9'\n")
    assert repo.selects("pytest") == "test_a"


@pytest.mark.parametrize(
    ("body", "gpu", "cpu"),
    [
        ("items.sort(key=str)", "test_a", ""),
        ("items[:] = sorted(items, key=str)", "test_a", ""),
        ("for item in items: item.add_marker(pytest.mark.cpu)", "test_a", "test_a? test_b?"),
        ("for item in items: tag(item)", "test_a", "test_a? test_b?"),
        ("del items[1:]", "test_a?", ""),
        ("config.option.markexpr = 'x'", "test_a? test_b?", "test_a? test_b?"),
    ],
)
def test_a_hook_makes_uncertain_only_what_it_may_touch(repo, body, gpu, cpu):
    hook = f"def pytest_collection_modifyitems(config, items):\n  {body}"
    repo.source(f"def tag(item): item.add_marker('cpu')\n{hook}", "tests/hooks.py")
    repo.write("conftest.py", "pytest_plugins = ['tests.hooks']\n")
    repo.source("helper = pytest.mark.gpu" + TWO_TESTS)
    assert (repo.selects("pytest -m gpu"), repo.selects("pytest -m cpu")) == (gpu, cpu)


def test_a_declared_helper_replaces_its_source(repo):
    repo.project.append(
        "platforms/pipegen.yml",
        """
        tests:
          helpers:
            lib.on:
              arguments: {res: null, n: 1}
              marks: ["{res.keys}", "{res}", "cards_{n}"]
              may_add: [gpu]
              cards: n
        """,
    )
    repo.source("""
        from lib import on
        @on({"rocm": ["MI325", "MI300"]}, n={"rocm": 2})
        def test_a(): ...
        @pytest.mark.parametrize("x", [pytest.param(1, marks=on(res={"cuda": "L4"}))])
        def test_b(x): ...
    """)
    assert repo.selects("pytest -m 'cuda and L4 and cards_1'") == "test_b"
    assert repo.selects("pytest -m 'gpu or slow'") == "test_a? test_b?"
    assert repo.selects("pytest -m 'MI300 or slow'") == "test_a"
    assert any("1 test needs 2 GPUs" in finding for finding in repo.check())


def test_a_helper_may_use_only_its_own_arguments(repo):
    repo.project.append("platforms/pipegen.yml", "tests: {helpers: {on: {marks: ['{res}']}}}\n")
    [finding] = repo.project.run("tests").findings
    assert "platforms/pipegen.yml:3:" in finding
    assert '"res" is not among' in finding


def test_marks_that_are_added_by_reflection_are_uncertain(repo):
    repo.source("""
        def on_gpu(cls):
            for name in dir(cls):
                setattr(cls, name, pytest.mark.gpu(getattr(cls, name)))
            return cls
        @on_gpu
        class TestA:
            def test_a(self): ...
    """)
    assert (repo.selects("pytest -m gpu"), repo.selects("pytest -m cpu")) == ("TestA::test_a?", "")


def test_a_class_with_a_constructor_is_not_certain_to_be_collected(repo):
    repo.source("""
        from dataclasses import dataclass
        @dataclass(frozen=True)
        class TestA:
            def test_a(self): ...
        class TestB(Exception):
            def test_b(self): ...
    """)
    assert repo.selects("pytest") == "TestB::test_b?"


def test_a_base_class_that_cannot_be_followed_is_named(repo):
    repo.source("""
        class Base:
            def __class_getitem__(cls, item): return other(cls)
        class TestA(Base[int]):
            def test_a(self): ...
    """)
    repo.jobs(j="pytest")
    assert "tests/test_a.py: more tests may be made" in repo.project.run("tests").ok().stdout


def test_tests_in_a_folder_named_like_build_output_count(repo):
    for path in ("tests/dist/test_a.py", "build/lib/test_a.py", "tests/venv/test_a.py"):
        repo.source("def test_a(): ...", path)
    repo.jobs(j="pytest")
    [test] = repo.project.run("tests", "--format=json").ok().json
    assert test["file"] == "tests/dist/test_a.py"
    assert "norecursedirs" in test["reason"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [(b"[pytest]\nx = 1\nx = 2\n", "line 3: duplicate"), (b"[pytest]\n#\xe9", "the file's enc")],
)
def test_settings_that_pytest_refuses_are_named(repo, content, problem):
    repo.source("def test_a(): ...")
    repo.write("pytest.ini", content)
    assert repo.selects("pytest") == "test_a?"
    assert f"pytest.ini: {problem}" in repo.project.run("tests").stdout


@pytest.mark.parametrize(
    "code",
    [
        "a = (pytest.mark.x,)\n" + "a = (a, a)\n" * 40 + "pytestmark = a",
        "a = 1\n" + "a = pytest.mark.parametrize('x', [a, a])\n" * 40 + "pytestmark = f(a)",
        f"pytestmark = pytest.mark.parametrize('x', [0x{'f' * 4000}])",
    ],
    ids=["marks", "parameters", "number"],
)
def test_huge_values_are_unknown(repo, code):
    repo.source(f"{code}\ndef test_a(x): ...")
    assert repo.selects("pytest") == "test_a"


def test_the_number_of_tests_in_a_file_is_bounded(repo, monkeypatch):
    monkeypatch.setattr(limits, "FILE_FUEL", 5000)
    names = " = ".join(f"Test{number}" for number in range(20))
    repo.source("class A:\n def test_a(self): ...\n" + f"class A:\n {names} = A\n" * 6 + "Test = A")
    repo.jobs(j="pytest")
    assert "more tests may be made" in repo.project.run("tests").ok().stdout


@pytest.mark.parametrize(
    "code",
    [
        "from collections import defaultdict\nd = defaultdict(list)\nd[1].append(ON_GPU)\nC = d[1]",
        "class R: ...\nr = R()\nr.cases = [ON_GPU]\nC = r.cases",
        "import heapq\nC = []\nheapq.heappush(C, ON_GPU)",
        "class R:\n C = []\n @classmethod\n def add(c, x): c.C.append(x)\nR.add(ON_GPU)\nC = R.C",
        "import sys\nsys.modules[__name__].pytestmark = pytest.mark.gpu\nC = [1]",
    ],
)
def test_a_mark_that_is_stored_out_of_sight_stays_possible(repo, code):
    case = "ON_GPU = pytest.param(1, marks=pytest.mark.gpu)"
    repo.source(f"{case}\n{code}\n@pytest.mark.parametrize('x', C)\ndef test_a(x): ...")
    assert (repo.selects("pytest -m gpu"), repo.selects("pytest -m cpu")) == ("test_a?", "")


def test_a_hook_may_take_cases_from_the_class(repo):
    repo.source("""
        def pytest_generate_tests(metafunc): metafunc.parametrize("x", metafunc.cls.cases)
        class TestA:
            cases = [pytest.param(1, marks=pytest.mark.gpu)]
            def test_a(self, x): ...
    """)
    assert repo.selects("pytest -m gpu") == "TestA::test_a?"


def test_an_imported_registry_is_not_taken_as_empty(repo):
    repo.write("app.py", "MODELS = {}\nimport models\n")
    repo.source("from app import MODELS\n@pytest.mark.parametrize('x', MODELS)\ndef test_a(x): ...")
    repo.jobs(j="pytest")
    assert repo.check() == []


def test_a_test_file_that_calls_its_tests_may_run_them_as_a_script(repo):
    repo.source("def test_a(): ...\ntest_a()")
    repo.source("def test_b(): ...", "tests/test_b.py")
    assert repo.selects("torchrun tests/test_a.py; python tests/test_b.py") == "test_a?"
