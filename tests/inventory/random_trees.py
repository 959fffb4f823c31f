"""Seeded trees of tests, and pytest command lines for them.

A `plain` tree has nothing that depends on the machine, so every answer about it can be certain.
"""

import shlex
from textwrap import indent

MARKS = ["core", "slow", "gpu", "cuda", "rocm"]
FOLDERS = ["tests", "tests/lora", "tests/lora/deep", "tests/speech", "tests/build", "extra"]
WORDS = ["alpha", "beta", "gamma", "Lora", "speech", "Suite", "slow", "big", "2", "a-1", "test_f"]

HELPERS = """\
import functools, os, typing, unittest
import pytest

TAGS = {"fast": [pytest.mark.core], "heavy": [pytest.mark.slow, pytest.mark.gpu]}

def on(*platforms, cards=1):
    marks = [getattr(pytest.mark, name) for name in platforms]
    if cards > 1:
        marks.append(pytest.mark.gpu(cards=cards))
    return marks

def needs(*platforms, **options):
    def decorate(function):
        for mark in on(*platforms, **options):
            function = mark(function)
        return function
    return decorate

def keeps_marks(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)
    return wrapper

def perhaps(mark):
    if os.getpid() < 0:
        return lambda function: function
    return mark

def sizes(*names):
    for name in names:
        if name == "skipped":
            continue
        yield pytest.param(name, marks=TAGS["heavy"] if name == "big" else ())

class Shared:
    pytestmark = pytest.mark.rocm
    @pytest.mark.core
    def test_gamma_shared(self): ...
    def check_alpha_shared(self): ...

T = typing.TypeVar("T")

class Typed(typing.Generic[T]):
    @pytest.mark.slow
    def test_beta_typed(self): ...

class Middle(Typed[T]): ...

TypedInts = Middle[int]

class SharedCase(unittest.TestCase):
    def helper(self): ...
"""
PLAIN_DECORATORS = [
    *(f"pytest.mark.{mark}" for mark in MARKS),
    "pytest.mark.gpu(cards=2)",
    "needs('cuda')",
    "needs('cuda', 'rocm', cards=2)",
    "keeps_marks",
    "pytest.mark.skip",
    "mock.patch('os.sep', '/')",
]
UNSURE_DECORATORS = [
    "perhaps(pytest.mark.slow)",
    "(pytest.mark.core if os.getpid() < 0 else pytest.mark.cuda)",
    "getattr(pytest.mark, 'c' + os.environ.get('NOT_SET', 'uda'))",
    "functools.reduce(lambda a, b: b, [pytest.mark.core, pytest.mark.rocm])",
]
PLAIN_VALUES = [
    "[1, 2]",
    "['a', pytest.param('big', marks=pytest.mark.slow)]",
    "[pytest.param(1, id='beta', marks=on('rocm', cards=2)), None]",
    "list(sizes('small', 'skipped', 'big'))",
    "[pytest.param(n, marks=[m]) for n, m in zip('ab', TAGS['heavy'])]",
    "[{}, []], ids=['alpha', None]",
    "range(3), ids=lambda n: f'beta{n}'",
]
UNSURE_VALUES = [
    "[]",
    "sorted(os.sep)",
    "[object(), 'a', 'a']",
    "[pytest.param(n, marks=pytest.mark.cuda) for n in range(os.getpid() % 1)]",
    "[1] + ([pytest.param(2, marks=pytest.mark.slow)] if os.getpid() else [])",
]
PLAIN_CONFTESTS = [
    "collect_ignore = ['deep', 'test_f1.py']",
    "collect_ignore_glob = ['*_f2*']",
    "@pytest.fixture(autouse=True, params=[1, pytest.param(2, marks=pytest.mark.cuda)])\n"
    "def device(request): ...",
]
UNSURE_CONFTESTS = [
    "def pytest_collection_modifyitems(items):\n    for item in items:\n"
    "        if 'alpha' in item.name:\n            item.add_marker(pytest.mark.gpu)",
    "def pytest_collection_modifyitems(config, items):\n"
    "    items[:] = [item for item in items if 'beta' not in item.name]",
    "def pytest_ignore_collect(collection_path):\n    return 'f3' in collection_path.name",
    "def pytest_generate_tests(metafunc):\n    if 'tmp_path' in metafunc.fixturenames:\n"
    "        metafunc.parametrize('tmp_path', [pytest.param('big', marks=pytest.mark.rocm)])",
    "collect_ignore = []\nif os.getpid():\n    collect_ignore.append('test_f0.py')",
]
EACH_ITEM = (
    "def pytest_collection_modifyitems(config, items):\n    {}\n    for item in {}:\n        {}"
)
SKIP = "item.add_marker(pytest.mark.skip(reason='hook'))"
HOOKS = [
    EACH_ITEM.format(
        "if config.getoption('--all'): return", "items", f"if 'slow' in item.keywords: {SKIP}"
    ),
    EACH_ITEM.format(
        "keep = []",
        "items",
        "if os.getenv('QUICK') == '1' and not item.get_closest_marker('core'): continue\n"
        "        keep.append(item)\n    items[:] = keep",
    ),
    "def pytest_runtest_setup(item):\n    names = {m.name for m in item.iter_markers()}\n"
    "    if 'gpu' in names and not item.config.option.everything: pytest.skip()",
    EACH_ITEM.format(
        "pass",
        "items",
        "if 'lora' in str(item.path): item.add_marker('gpu')\n"
        f"        if any(item.iter_markers(name='gpu')) and 'big' in item.nodeid: {SKIP}",
    ),
    EACH_ITEM.format(
        "seen = set()",
        "list(items)",
        "if item.originalname in seen: items.remove(item)\n        seen.add(item.originalname)",
    ),
    EACH_ITEM.format("if config.option.markexpr: return", "items[::2]", SKIP),
    EACH_ITEM.format("pass", "items[:]", "if item.name.endswith('[1]'): items.remove(item)"),
]
ADD_OPTION = (
    "def pytest_addoption(parser):\n"
    "    parser.addoption('--all', dest='everything', action='store_true')\n"
)
CONFIGS = [
    ("pytest.ini", "[pytest]  # not [tool.x]\r; a note\raddopts: -m\r  'not gpu'\r"),
    ("tox.ini", "[DEFAULT]\naddopts = -m slow\n[pytest]\nAddOpts = -m core\n"),
    ("setup.cfg", "[tool:pytest]\r\naddopts =\r\n  # -m slow\r\n  -k 'not beta'\r\nx = 1%\r\n"),
    ("pytest.ini", "[pytest]\n"),
    ("pytest.ini", "[pytest]\ntestpaths = tests/lora tests/sp*\naddopts = -m 'not slow'\n"),
    ("tox.ini", "[pytest]\npython_files = test_*.py check_*.py\npython_functions = test check_\n"),
    ("setup.cfg", "[tool:pytest]\npython_classes = *Suite\nnorecursedirs = deep\n"),
    ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = ['--ignore=tests/speech']\n"),
    ("pyproject.toml", "[project]\nname = 'app'\n"),
]


class RandomTree:
    def __init__(self, random, plain, turn):
        """Trees take turns with the hooks and the settings, so that a few seeds cover them."""
        self._random, self._plain = random, plain
        config = CONFIGS[(2 * turn + plain) % len(CONFIGS)]
        self.files = dict([config, ("marking.py", HELPERS), ("Makefile", "PYTEST = pytest\n")])
        self.files["conftest.py"] = f"import os, pytest\n{ADD_OPTION}"
        self.files["conftest.py"] += "" if plain else HOOKS[turn % len(HOOKS)]
        self._nodes = []
        for number in range(7):
            folder = FOLDERS[number] if number < len(FOLDERS) else random.choice(FOLDERS)
            name = random.choice(["test_f{}.py"] * 4 + ["f{}_test.py", "check_f{}.py"])
            path = f"{folder}/{name.format(number)}"
            self.files[path] = self._test_file(path)
        hook = self._choose(PLAIN_CONFTESTS, UNSURE_CONFTESTS)
        self.files[f"{random.choice(FOLDERS[:2])}/conftest.py"] = f"import os, pytest\n{hook}\n"
        if random.random() < 0.2:
            self.files["tests/lora/pytest.ini"] = "[pytest]\naddopts = -k 'not beta'\n"

    def _choose(self, plain, unsure):
        return self._random.choice(plain if self._plain or self._random.random() < 0.6 else unsure)

    def _test_file(self, path):
        parts = [
            "import abc, functools, os, pytest\nfrom unittest import mock\nfrom marking import *"
        ]
        parts.append(
            self._choose(
                ["", "pytestmark = pytest.mark.core", "pytestmark = [*on('cuda'), *TAGS['fast']]"],
                [
                    "pytestmark = []\nif os.getpid():\n    pytestmark += TAGS['heavy']",
                    "pytest.importorskip('no_such_module')",
                    "try:\n    import no_such_module\n    pytestmark = pytest.mark.slow\n"
                    "except ImportError:\n    pytestmark = pytest.mark.gpu",
                ],
            )
        )
        parts.append("@pytest.fixture\ndef test_data(): ...")
        parts += (self._function(f"{path}::", name, "") for name in ("test_alpha", "test_beta"))
        parts.append(self._class(path))
        if not self._plain:
            parts.append("if os.getpid() < 0:\n" + indent(self._function("", "test_z", ""), "    "))
        return "\n\n".join(parts) + "\n"

    def _class(self, path):
        name = self._random.choice(["TestOne", "TestSuite", "GammaSuite"])
        bases = ["", "Shared", "Shared, SharedCase", "Shared, abc.ABC", "Typed[int]", "TypedInts"]
        base = self._random.choice(bases)
        body = [self._function(f"{path}::{name}::", "test_big", "self", "Case" not in base)]
        body += self._random.choices(
            [
                "pytestmark = [pytest.mark.slow]",
                "__test__ = False",
                "test_gamma_shared = None",
                "@abc.abstractmethod\ndef make(self): ...",
                "class TestInner:\n    def test_alpha(self): ...",
                "@staticmethod\ndef test_static(): ...",
                "def __init__(self, *args, **kwargs): super().__init__(*args, **kwargs)",
            ]
        )
        mark = self._random.choice(["", "@pytest.mark.cuda\n", "@needs('rocm', cards=2)\n"])
        return f"{mark}class {name}({base}):\n" + indent("\n".join(body), "    ")

    def _function(self, prefix, name, first, has_parameters=True):
        count = self._random.randrange(3)
        decorators = [self._choose(PLAIN_DECORATORS, UNSURE_DECORATORS) for _ in range(count)]
        parameters = ["x", "y"][: self._random.randrange(3) * has_parameters]
        for parameter in parameters:
            values = self._choose(PLAIN_VALUES, UNSURE_VALUES)
            decorators.append(f"pytest.mark.parametrize({parameter!r}, {values})")
        self._random.shuffle(decorators)
        self._nodes += [prefix + name] if prefix else []
        parameters = ", ".join(filter(None, [first, *parameters, "tmp_path" * has_parameters]))
        return "".join(f"@{each}\n" for each in decorators) + f"def {name}({parameters}): ..."

    def command(self, by_make=False):
        random = self._random
        cwd = random.choice(["", "", "", "tests/", "tests/lora/"])
        files = [path for path in self.files if path.endswith(".py") and "_f" in path]
        nodes = [*self._nodes, *(node.rpartition("::")[0] for node in self._nodes)]

        def some(*choices):
            path = random.choice(random.choice(choices))
            return path.removeprefix(cwd) if path.startswith(cwd) else "../" * cwd.count("/") + path

        globs = ["tests/*/test_*.py", "tests/lora/*.py", "tests/l?ra", "tests/lora/deep/"]
        words = [some(FOLDERS, FOLDERS, files, nodes, globs) for _ in range(random.randrange(3))]
        options = [
            f"-m {self._expression([*MARKS, 'gpu(cards=2)', 'skip'])}",
            f"-svm {self._expression(MARKS)}",
            f"-k {self._expression(WORDS)}",
            f"-k {self._expression(WORDS)}",
            f"--ignore {some(FOLDERS[1:], files)}",
            f"--ignore={some(FOLDERS[1:], files)}",
            f"--ignore-glob='*f{random.randrange(7)}*'",
            f"--deselect {random.choice([*nodes, 'tests/lo', 'test_f'])}",
            f"--deselect '{random.choice(self._nodes)}[1'",
            "-o python_functions=test_a",
            "--data=tests/speech",
            "--data tests/speech" if not self._plain else "-x",
        ]
        words += ["--all"] * (random.random() < 0.3 and "tests/lora/pytest.ini" not in self.files)
        words += random.sample(options, random.randrange(4))
        random.shuffle(words)
        lines = [f"cd {cwd}"] if cwd else []
        if random.random() < 0.15:
            lines.append(f"export PYTEST_ADDOPTS={shlex.quote(random.choice(options[:4]))}")
        if random.random() < 0.4:
            lines.append("export QUICK=1")
        if by_make:
            return self._by_make(lines, " ".join(words))
        return "\n".join([*lines, f"pytest {' '.join(words)}"])

    def _by_make(self, lines, arguments):
        """Adds a target to the Makefile, and gives the command that makes it."""
        name = f"t{len(self.files['Makefile'])}"
        recipe = " && \\\n\t".join([*lines, f"$(PYTEST) $({name}_ARGS)"])
        default, option = self._random.choice(
            [
                (f"{name}_ARGS := {arguments}", ""),
                (f"{name}_ARGS ?=\nifndef NOT_SET\n{name}_ARGS += {arguments}\nendif", ""),
                (f"{name}_ARGS = extra", f" {name}_ARGS={shlex.quote(arguments)}"),
            ]
        )
        start = self._random.choice([f": run-{name}", f":\n\t$(MAKE) run-{name}"])
        self.files["Makefile"] += f"{default}\n{name}{start}\nrun-{name}:\n\t@{recipe}\n"
        return f"make -s {name}{option}"

    def _expression(self, names):
        a, b, c = (self._random.choice(names) for _ in range(3))
        forms = [a, f"not {a}", f"{a} or {b}", f"{a} and not {b}", f"({a} or {b}) and not {c}"]
        return shlex.quote(self._random.choice(forms))
