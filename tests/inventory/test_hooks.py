"""A hook makes uncertain only the tests that it can pick out."""

import pytest

SKIP = "item.add_marker(pytest.mark.skip)"


@pytest.fixture
def hooked(repo):
    repo.source("""
        @pytest.mark.slow
        def test_a(): ...
        @pytest.mark.parametrize("x", ["big"])
        def test_b(x): ...
    """)
    repo.source("def test_c(): ...", "tests/unit/test_c.py")

    def write(text, name="conftest.py"):
        option = "def pytest_addoption(parser): parser.addoption('--all', action='store_true')"
        repo.source(f"import os\n{option}\n{text}", name)
        return repo

    return write


def each_item(body, before="pass", after=""):
    head = "def pytest_collection_modifyitems(config, items):"
    return f"{head}\n  {before}\n  for item in items:\n    {body}\n  {after}\n"


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("'slow' in item.keywords", "test_a? test_b test_c"),
        ("item.keywords.get('unit')", "test_a test_b test_c?"),
        ("item.get_closest_marker('slow') is None", "test_a test_b? test_c?"),
        ("list(item.iter_markers(name='slow'))", "test_a? test_b test_c"),
        ("any(m.name == 'slow' for m in item.own_markers)", "test_a? test_b test_c"),
        ("item.name == 'test_b[big]'", "test_a test_b? test_c"),
        ("item.nodeid.startswith('tests/unit/')", "test_a test_b test_c?"),
        ("'/unit/' in str(item.fspath)", "test_a test_b test_c?"),
        ("item.path.parent.name == 'tests'", "test_a? test_b? test_c"),
        ("item.cls", "test_a? test_b? test_c?"),
    ],
)
def test_conditions(hooked, condition, expected):
    assert hooked(each_item(f"if {condition}: {SKIP}")).selects("pytest") == expected


def test_an_option_turns_the_hook_off(hooked):
    body = f"if 'slow' in item.keywords: {SKIP}"
    repo = hooked(each_item(body, "if config.getoption('--all'): return"))
    assert repo.selects("pytest --all tests/test_a.py") == "test_a test_b"
    assert repo.selects("pytest tests/test_a.py") == "test_a? test_b"
    repo.project.append("conftest.py", "def pytest_configure(config): config.option.all = f()\n")
    assert repo.selects("pytest --all tests/test_a.py") == "test_a? test_b"


def test_an_autouse_fixture_that_skips_by_mark_is_a_hook(hooked):
    is_slow = "request.node.get_closest_marker('slow') and not request.config.getoption('--all')"
    repo = hooked(f"@pytest.fixture(autouse=True)\ndef f(request):\n  if {is_slow}: pytest.skip()")
    assert repo.selects("pytest") == "test_a? test_b test_c"
    assert repo.selects("pytest --all") == "test_a test_b test_c"


@pytest.mark.parametrize("file", ["conftest.py", "__init__.py"])
def test_a_folder_that_may_skip_itself(hooked, file):
    repo = hooked("pytest.importorskip('torch')", f"tests/unit/{file}")
    assert repo.selects("pytest") == "test_a test_b test_c?"


def test_a_list_of_the_tests_to_keep(hooked):
    body = "if 'slow' in item.keywords: continue\n    keep.append(item)"
    assert hooked(each_item(body, "keep = []", "items[:] = keep")).selects("pytest") == (
        "test_a? test_b test_c"
    )


def test_what_happens_to_a_test_may_depend_on_the_others(hooked):
    hook = each_item(f"count += 1\n    if count > 2: {SKIP}", "count = 0")
    assert hooked(hook).selects("pytest") == "test_a? test_b? test_c?"


def test_a_mark_that_a_hook_adds_may_be_the_one_that_it_looks_for(hooked):
    body = f"if 'unit' in item.nodeid: item.add_marker('x')\n    if 'x' in item.keywords: {SKIP}"
    repo = hooked(each_item(body))
    assert repo.selects("pytest") == "test_a test_b test_c?"
    assert repo.selects("pytest -m x") == "test_c?"


def test_a_set_up_hook_sees_only_its_folder(hooked):
    repo = hooked("def pytest_runtest_setup(item): pytest.skip()", "tests/unit/conftest.py")
    assert repo.selects("pytest") == "test_a test_b test_c?"


def test_a_hook_of_a_registered_object(hooked):
    repo = hooked(
        f"class Gate:\n def pytest_itemcollected(self, item):\n  if item.name == 'test_a': {SKIP}"
    )
    assert repo.selects("pytest") == "test_a? test_b test_c"


def test_a_hook_that_ignores_files(hooked):
    hook = "def pytest_ignore_collect(path):\n  if path.basename == 'unit': return True"
    assert hooked(hook).selects("pytest") == "test_a test_b test_c?"


def test_a_plugin_that_the_project_installs(hooked):
    repo = hooked(each_item(f"if 'slow' in item.keywords: {SKIP}"), "gate.py")
    repo.write("pytest.ini", "[pytest]\n")
    repo.write("pyproject.toml", "[project.entry-points.pytest11]\ngate = 'gate'\n")
    assert repo.selects("pytest") == "test_a? test_b test_c"


def test_a_variable_that_a_hook_reads(hooked):
    before = "if os.environ.get('QUICK') != '1': return"
    repo = hooked(each_item(f"if 'slow' in item.keywords: {SKIP}", before))
    assert repo.selects("QUICK=1 pytest") == "test_a? test_b test_c"
    assert repo.selects("QUICK=$(mode) pytest") == "test_a? test_b test_c"
    assert repo.selects("QUICK=0 pytest") == "test_a test_b test_c"
    assert repo.selects("pytest") == "test_a test_b test_c"
    assert "- j: $QUICK is taken as unset" in repo.project.run("tests").stdout
    repo.project.append("conftest.py", "os.environ.setdefault('QUICK', '1')\n")
    assert repo.selects("pytest") == "test_a? test_b test_c"
