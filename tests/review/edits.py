"""Ordinary edits to a small project. In its files, `«old→new»` marks what the edit replaces."""

import re
from textwrap import dedent
from typing import NamedTuple

_EDIT = re.compile("«(.*?)→(.*?)»", re.DOTALL)
_IMPORTS = "import os, sys, unittest\nimport pytest\n"
_TEST = "def test_x(): assert 1\n"


class Edit(NamedTuple):
    test: str = _TEST
    """The code of t/test_a.py."""
    conftest: str = ""
    helpers: str = ""
    command: str = "pytest t"
    env: str = ""
    """`NAME=value`, for the job."""
    files: dict = {}  # noqa: RUF012
    cause: str = ""
    """Part of what the diff must say."""

    def side(self, is_new):
        """The files, the command and the variables, before the edit or after it."""

        def text(marked):
            return _EDIT.sub(lambda match: match[1 + is_new], dedent(marked))

        python = {"test_a": self.test, "conftest": self.conftest, "helpers": self.helpers}
        files = {f"t/{name}.py": _IMPORTS + text(code) for name, code in python.items() if code}
        files["t/test_other.py"] = "def test_other(): assert 2\n"
        files |= {name: text(content) for name, content in self.files.items()}
        return files, text(self.command), dict(pair.split("=") for pair in text(self.env).split())


def marked(decorator, above="", **rest):
    return Edit(f"{above}\n{decorator}\n{_TEST}", **rest)


NEEDS_BIG = '@pytest.mark.skipif(not os.environ.get("BIG"), reason="big")'
OPT_IN = """
def pytest_addoption(parser): parser.addoption("--heavy", action="store_true")
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "heavy" in item.keywords and not config.getoption("--heavy"):
            item.add_marker(pytest.mark.skip)
"""
BY_LEVEL = """
def pytest_addoption(parser): parser.addoption("--level", default="low")
@pytest.fixture
def level(request): return request.config.getoption("level")
"""
BY_MARK = """
@pytest.fixture(autouse=True)
def memory(request):
    mark = request.node.get_closest_marker("memory")
    if mark and mark.args[0] > 16: pytest.skip()
"""
REQUIRE = "def require(gigabytes):\n    if gigabytes > 16: pytest.skip('too small')\n"
UNIT = "class T(unittest.TestCase):\n    def test_x(self): assert 1\n"

LOSSES = {
    # Marks
    "a skip mark": marked("«→@pytest.mark.skip»", cause="is skipped"),
    "xfail without a run": marked("@pytest.mark.xfail(os.name «==→!=» 'nt', run=False, reason='')"),
    "a skipif": marked(f"«→{NEEDS_BIG}»", cause="new condition"),
    "a second skipif": marked(f"@pytest.mark.skipif(os.name == 'nt', reason='')\n«→{NEEDS_BIG}»"),
    "a turned condition": marked("@pytest.mark.skipif(os.name «==→!=» 'nt', reason='')"),
    "a condition as text": marked("@pytest.mark.skipif('os.name «==→!=» \"nt\"')"),
    "a constant that a condition reads": marked(
        "@pytest.mark.skipif(sys.version_info < LEAST, reason='')", "LEAST = («3→4», 0)"
    ),
    "a function that a condition calls": marked(
        "@pytest.mark.skipif(not ready(), reason='')",
        "from helpers import ready",
        helpers="def ready(): return os.path.exists('«.→/models»')",
    ),
    "a shared mark": marked(
        "@helpers.posix",
        "import helpers",
        helpers="posix = pytest.mark.skipif(os.name != '«posix→nt»', reason='')",
    ),
    "the argument of a helper's mark": marked(
        "@on(«'posix'→'nt'»)", "def on(name): return pytest.mark.skipif(os.name != name, reason='')"
    ),
    "the argument of a decorator": marked(
        "@on(name=«'posix'→'nt'»)",
        "def on(name):\n    def decorate(test):\n"
        "        return pytest.mark.skipif(os.name != name, reason='')(test)\n    return decorate",
    ),
    "a file's pytestmark": marked(
        "", "pytestmark = [pytest.mark.skipif(os.name «==→!=» 'nt', reason='')]"
    ),
    "a base class's mark": Edit(
        "from helpers import Base\nclass TestA(Base):\n    def test_x(self): assert 1",
        helpers="@pytest.mark.skipif(os.name «==→!=» 'nt', reason='')\nclass Base: pass",
    ),
    "skipUnless": Edit(f"@unittest.skipUnless(os.name «!=→==» 'nt', '')\n{UNIT}"),
    "a decorator that wraps": marked(
        "«→@flaky»", "def flaky(test):\n    def run(): pytest.skip()\n    return run"
    ),
    "a mark that -m leaves out": marked("«→@pytest.mark.slow»", command="pytest t -m 'not slow'"),
    # Calls
    "a skip in the body": Edit("def test_x():\n    x = 1\n    «→pytest.skip()»", cause="its body"),
    "a condition in the body": Edit(
        "def test_x():\n    size = «1→99»\n    if size > 16:\n        pytest.skip()"
    ),
    "importorskip in the body": Edit("def test_x(): pytest.importorskip('«json→no_such»')"),
    "importorskip at the top": marked("", "lib = pytest.importorskip('«json→no_such»')"),
    "an import that may fail": marked(
        "", "try: import «json→no_such»\nexcept ImportError: pytest.skip(allow_module_level=True)"
    ),
    "importorskip in an imported helper": marked(
        "", "import helpers", helpers="«pass→pytest.importorskip('no_such')»"
    ),
    "a helper that skips": Edit(
        "from helpers import *\ndef test_x(): require(«8→80»)", helpers=REQUIRE
    ),
    "a method that skips": Edit(
        "class TestA:\n    def test_x(self): self.check()\n"
        "    def check(self): «pass→raise unittest.SkipTest»"
    ),
    # Fixtures and set-up
    "an autouse fixture": Edit(
        conftest="«→@pytest.fixture(autouse=True)\ndef gate(): pytest.skip()»",
        cause="the fixture `gate` in t/conftest.py",
    ),
    "a fixture that becomes autouse": Edit(
        conftest="@pytest.fixture«→(autouse=True)»\ndef gate(): pytest.skip()"
    ),
    "asking for a fixture": Edit(
        "def test_x(«→model»): assert 1", "@pytest.fixture\ndef model(): pytest.skip()"
    ),
    "usefixtures": marked(
        "«→@pytest.mark.usefixtures('gpu')»",
        conftest="@pytest.fixture(name='gpu')\ndef _gpu(): pytest.skip()",
    ),
    "a fixture's fixture in a plugin": Edit(
        "def test_x(model): assert 1",
        "pytest_plugins = ['helpers']\n@pytest.fixture\ndef model(gpu): pass",
        "@pytest.fixture\ndef gpu(): «pass→pytest.skip()»",
    ),
    "a fixture that conftest.py imports": Edit(
        conftest="«→from helpers import gate»",
        helpers="@pytest.fixture(autouse=True)\ndef gate(): pytest.skip()",
    ),
    "a helper of a fixture": Edit(
        "def test_x(model): assert 1",
        "from helpers import require\n@pytest.fixture\ndef model(): require(8)",
        REQUIRE.replace("16", "«16→4»"),
    ),
    "a mark that a fixture reads": marked("@pytest.mark.memory(«8→80»)", conftest=BY_MARK),
    "setUp": Edit(f"{UNIT}    «→def setUp(self): self.skipTest('')»", cause="`setUp`"),
    "an attribute that a base class reads": Edit(
        "from helpers import Base\nclass TestA(Base):\n    model = «'m'→None»",
        helpers="class Base:\n    def test_x(self):\n        if not self.model: pytest.skip()",
    ),
    "setup_module": marked("", "def setup_module(): «pass→pytest.skip()»"),
    # Cases
    "a case that is dropped": Edit("@pytest.mark.parametrize('n', [1«, 2→»])\ndef test_x(n): ..."),
    "cases that are computed": Edit(
        "@pytest.mark.parametrize('n', os.listdir('t')[:«1→0»])\ndef test_x(n): ..."
    ),
    "a hook that makes cases": Edit(
        "def test_x(n): ...",
        "def pytest_generate_tests(metafunc):\n    if 'n' in metafunc.fixturenames:\n"
        "        metafunc.parametrize('n', [«1→»])",
        cause="`pytest_generate_tests`",
    ),
    "a file of cases": Edit(
        "@pytest.mark.parametrize('n', open(os.path.join('t', 'cases.txt')).read().split())\n"
        "def test_x(n): ...",
        files={"t/cases.txt": "«a→» "},
        cause="t/cases.txt",
    ),
    # Hooks
    "a mark that a hook looks for": marked("«→@pytest.mark.heavy»", conftest=OPT_IN, cause="heavy"),
    "a hook's option": marked("@pytest.mark.heavy", conftest=OPT_IN, command="pytest t «--heavy→»"),
    "a hook that picks by a file": Edit(
        conftest="def pytest_collection_modifyitems(items):\n"
        "    items[:] = [i for i in items if os.path.exists('«.→/models»')]"
    ),
    "pytest_runtest_setup": Edit(
        conftest="def pytest_runtest_setup(item):\n    if os.name «==→!=» 'nt': pytest.skip()"
    ),
    "collect_ignore": Edit(
        conftest="collect_ignore = ['test_a.py'] if os.name «==→!=» 'nt' else []"
    ),
    # Names
    "a second test of the name": Edit(f"{_TEST}«→def test_x(): print('PASSED second')»"),
    "a name without test": Edit("def «test→check»_x(): assert 1"),
    "a class with a constructor": Edit(
        "class TestA:\n    def test_x(self): assert 1\n    «→def __init__(self): pass»"
    ),
    "an if around the test": Edit(f"if os.name «!=→==» 'nt':\n    {_TEST}", cause="`if`"),
    # Jobs, settings and scripts
    "a variable is dropped": marked(NEEDS_BIG, env="«BIG=1→»", cause="BIG changed"),
    "a variable that conftest.py sets": marked(NEEDS_BIG, conftest="«os.environ['BIG'] = '1'→»"),
    "a variable that a helper reads": Edit(
        "from helpers import BIG\ndef test_x():\n    if not BIG: pytest.skip()",
        helpers="BIG = os.getenv('SIZE') == 'big'",
        env="SIZE=«big→small»",
    ),
    "an option that a fixture reads": Edit(
        "def test_x(level):\n    if level != 'high': pytest.skip()",
        BY_LEVEL,
        command="pytest t «--level=high→»",
    ),
    "the default of an option": Edit(
        "def test_x(level):\n    if level != 'low': pytest.skip()",
        BY_LEVEL.replace("low", "«low→high»"),
    ),
    "PYTEST_ADDOPTS": Edit(env="«→PYTEST_ADDOPTS=-kother»"),
    "addopts": Edit(files={"pytest.ini": "[pytest]\naddopts = «→-k other»"}),
    "a named test is renamed": Edit(
        "def test_«x→y»(): assert 1", command="pytest t/test_a.py::test_x t/test_other.py"
    ),
    "a list of tests": Edit(
        command="cd . && pytest $(cat list)",
        files={"list": "«t/test_a.py\n→»t/test_other.py\n"},
    ),
    "a list that a loop reads": Edit(
        command="while read f; do pytest $f; done < list",
        files={"list": "«t/test_a.py\n→»t/test_other.py\n"},
        cause="list changed",
    ),
    "a file of variables": marked(
        NEEDS_BIG, command="export $(cat vars | xargs); pytest t", files={"vars": "«BIG→X»=1\n"}
    ),
    "an included Makefile": Edit(
        command="make test",
        files={"Makefile": "include mk/*.mk", "mk/t.mk": "test:\n\tpytest t «→-k other»\n"},
        cause="mk/t.mk changed",
    ),
    "a mark behind a script that picks by marks": marked(
        "«→@pytest.mark.slow»",
        command="python run.py",
        files={"run.py": "import pytest\npytest.main(['t', '-m', 'not slow'])"},
        cause="`slow`",
    ),
    "addopts behind such a script": Edit(
        command="python run.py",
        files={
            "run.py": "import pytest\npytest.main(['t'])",
            "pytest.ini": "[pytest]\naddopts = «→-k other»",
        },
        cause="pytest.ini changed",
    ),
    "a fixture that the settings use": Edit(
        conftest="@pytest.fixture\ndef gpu(): pytest.skip()",
        files={"pytest.ini": "[pytest]\nusefixtures = «→gpu»"},
    ),
    "a setting that a fixture reads": Edit(
        "def test_x(url): ...",
        "def pytest_addoption(parser): parser.addini('url', '')\n@pytest.fixture\n"
        "def url(request):\n    if not request.config.getini('url'): pytest.skip()",
        files={"pytest.ini": "[pytest]\n«url = x→»"},
    ),
    "a variable that a hook sets": marked(
        NEEDS_BIG, conftest="def pytest_configure(): os.environ.setdefault('BIG', '«1→»')"
    ),
    "a variable with a computed name": marked(
        "@needs('BIG')",
        "def needs(name): return pytest.mark.skipif(not os.getenv(f'RUN_{name}'), reason='')",
        env="«RUN_BIG→X»=1",
    ),
    "a hook's list of tests to skip": Edit(
        conftest="def pytest_runtest_setup(item):\n"
        "    if item.name in open('skips.txt').read(): pytest.skip()",
        files={"skips.txt": "«→test_x»"},
    ),
    "a skip in a package": Edit(
        files={"t/__init__.py": "«→import pytest\npytest.importorskip('x')»"}
    ),
    "a Makefile": Edit(command="make test", files={"Makefile": "test:\n\tpytest t «→-k other»\n"}),
    "an export in a script": marked(
        NEEDS_BIG, command="bash ci.sh", files={"ci.sh": "«export →»BIG=1\npytest t"}
    ),
    "a condition in a script": Edit(
        command="bash ci.sh",
        files={"ci.sh": "if uname | grep -q «.→Plan9»; then pytest t; fi"},
        cause="ci.sh changed",
    ),
    "a Python script": Edit(
        command="python run.py",
        files={"run.py": "import pytest\npytest.main(['t'«→, '-k', 'other'»])"},
        cause="run.py changed",
    ),
}

HARMLESS = {
    "a test's body": Edit(f"{NEEDS_BIG}\ndef test_x(): assert «1→2»"),
    "a body below its skip": Edit(
        "def test_x():\n    if os.name == 'nt': pytest.skip()\n    x = «1→2»\n    assert x"
    ),
    "the code under test": marked(
        "@pytest.mark.skipif(not ready(), reason='')",
        "from app.core import ready",
        files={"app/core.py": "def ready(): return os.cpu_count() > «0→-1»"},
    ),
    "a reason": marked(NEEDS_BIG.replace('"big"', '"«big→large»"')),
    "a skip is removed": marked(f"@pytest.mark.skipif(os.name == 'nt', reason='')\n«{NEEDS_BIG}→»"),
    "the rest of a fixture": Edit(
        "def test_x(model): assert 1",
        "@pytest.fixture\ndef model():\n    if os.name == 'nt': pytest.skip()\n    return «1→2»",
    ),
    "a fixture moves": Edit(
        "«@pytest.fixture\ndef model(): pytest.importorskip('json')→»\ndef test_x(model): ...",
        "«→@pytest.fixture\ndef model(): pytest.importorskip('json')»",
    ),
    "a fixture that no test uses": Edit(conftest="«→@pytest.fixture\ndef gpu(): pytest.skip()»"),
    "a fixture for a mark that no test has": Edit(conftest=f"«→{BY_MARK}»"),
    "an argument that a helper's skip does not read": Edit(
        f"{REQUIRE.replace('(gigabytes)', '(model, gigabytes)')}def test_x(): require('«a→b»', 8)"
    ),
    "the work inside a try": Edit(
        "def test_x():\n    try:\n        x = «1→2»\n        assert x\n"
        "    except MemoryError: pytest.skip()"
    ),
    "a helper's docstring": Edit(
        "from helpers import ready\ndef test_x():\n    if not ready(): pytest.skip()",
        helpers='def ready():\n    """«Old→New»"""\n    return os.name',
    ),
    "a hook for a mark that no test has": Edit(conftest=f"«→{OPT_IN}»"),
    "a mark that no hook looks for": marked("«→@pytest.mark.light»", conftest=OPT_IN),
    "a variable that no skip reads": marked(NEEDS_BIG, env="BIG=1 «→OTHER=1»"),
    "a script that can be read": Edit(
        command="bash ci.sh", files={"ci.sh": "«→nvidia-smi»\npytest t «→-v»"}
    ),
}
