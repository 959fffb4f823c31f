"""Which files of the repository a Python file imports.

Where a name may mean several files, all of them count. Files are scanned for imports and not
parsed. That is several times faster, and works on syntax that is newer than this Python.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Container, Iterator
from functools import cache, cached_property
from importlib.util import decode_source
from typing import NamedTuple

from pipegen.data import grouped
from pipegen.inventory.collection.config import PROJECT_FILES
from pipegen.inventory.collection.python.finder import INIT, ModuleFinder, package_of
from pipegen.inventory.collection.suite import CONFTEST, Suite
from pipegen.inventory.files import TOP, base_name, is_within, joined, parent, upwards

_COMMENT_OR_STRING = re.compile(
    r"#.*"
    r'|"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*"""'
    r"|'''[^'\\]*(?:(?:\\[\s\S]|'(?!''))[^'\\]*)*'''"
    r'|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"'
    r"|'[^'\\\n]*(?:\\[\s\S][^'\\\n]*)*'"
)
_IMPORT = re.compile(r"import(?<!\wimport)\b[ \t]*(\([^)]*\)|[^\n;]*)")
_FROM = re.compile(r"\bfrom\b([\w. \t]+)$")
_FIRST_ARGUMENT = re.compile(r"""\(\s*(?:\w+=)?["']([\w.]+)["']""")
_CALLS_THAT_IMPORT = (
    *("import_module", "__import__", "importorskip", "run_module", "import_plugin"),
    *("patch", "patch.dict", "patch.multiple", "setattr", "delattr"),
)
_DOTTED_STRING = re.compile(r"""["']([\w.]+)["':]""")
_USES_TEST_FRAMEWORK = re.compile(
    rb"\n(?:(?:import|from) _?pytest\b|class \w+\([\w., ]*TestCase\)| +def test_)"
)
_PLUGINS = re.compile(r"pytest_plugins[^=\n]*=\s*(\[[^]]*\]|\([^)]*\)|.*)")
_ALIAS = re.compile(r"^[ \t]*(\w+)[ \t]*=[ \t]*([\w.]+)[ \t]*$", re.MULTILINE)
_TEST_NAME = re.compile(r"(?:^|[/_.-])(?:conftest|pytest|test(?:s|ing|utils?|lib)?)(?:[/_.-]|$)")
_SUPPORT_FOLDERS = ("fixtures", "helpers", "support")  # at the top of the repository
_PYTHON_SHEBANG = re.compile(rb"#!.*python")

Names = tuple[str, ...]


class Import(NamedTuple):
    """`from ..a import b as c` has level 2, the names `a` and `b`, and binds `c`."""

    level: int
    names: Names
    binds: str = ""

    @classmethod
    def of(cls, dotted: str, binds: str = "") -> Import:
        absolute = dotted.lstrip(".")
        return cls(len(dotted) - len(absolute), tuple(filter(None, absolute.split("."))), binds)


class PythonText:
    """The text of a Python file."""

    def __init__(self, content: bytes) -> None:
        try:
            self.text = decode_source(content)
        except (SyntaxError, UnicodeDecodeError):
            self.text = ""  # Python cannot load it either
        self.code = _COMMENT_OR_STRING.sub("", self.text).replace("\\\n", " ")

    @cached_property
    def statements(self) -> list[Import]:
        """One for each name in an import statement, also inside functions and conditions."""
        found = []
        for match in _IMPORT.finditer(self.code):
            line_start = self.code.rfind("\n", 0, match.start()) + 1
            origin = _FROM.search(self.code, line_start, match.start())
            module = "".join(origin[1].split()) if origin else ""
            prefix = module if not module or module.endswith(".") else f"{module}."
            for words in filter(None, map(str.split, match[1].strip("()").split(","))):
                name, bound = words[0], words[-1]
                if "." in bound:  # `import a.b` binds `a`
                    found.append(Import.of(name))
                    name = bound = name.partition(".")[0]
                found.append(Import.of(prefix + name, bound))
        return found

    def in_strings(self) -> Iterator[Import]:
        """As in `import_module("a.b")`, `patch("a.b.c")` and `pytest_plugins`."""
        for match in _FIRST_ARGUMENT.finditer(self.text):
            if self.text.endswith(_CALLS_THAT_IMPORT, 0, match.start()):
                yield Import.of(match[1])
        for plugins in _PLUGINS.findall(self.text):
            yield from map(Import.of, re.findall(r"\w[\w.]*", plugins))

    @property
    def computes_plugins(self) -> bool:
        """As when `pytest_plugins` is made from a glob."""
        return any(re.search(r"\w", value) for value in _PLUGINS.findall(self.code))

    @cached_property
    def lazy_imports(self) -> list[Import]:
        """For a package that loads its names on first use: each string that may name a module."""
        if "__getattr__" not in self.code and "Lazy" not in self.code:
            return []
        found = [Import.of(f"{name}.*", "*") for name in set(_DOTTED_STRING.findall(self.text))]
        return [*found, *(each._replace(level=1) for each in found if not each.level)]

    def attributes_of(self, name: str) -> set[Names]:
        """`("b", "c")` for each `name.b.c` in the code."""
        uses = re.findall(rf"{re.escape(name)}\.([\w.]+)", self.code)
        return {Import.of(use).names for use in uses}

    def defines(self, name: str) -> bool:
        if name not in self.words:
            return False
        is_imported = any(each.binds == name for each in self.statements)
        return is_imported or bool(re.search(rf"(?:def|class) {name}\b|\b{name} *[:=]", self.code))

    def may_give(self, name: str) -> bool:
        """To a star import."""
        return name in self.words or any(each.binds == "*" for each in self.statements)

    @cached_property
    def aliases(self) -> dict[str, Names]:
        """From assignments such as `Engine = core.Engine`."""
        return {name: Import.of(value).names for name, value in _ALIAS.findall(self.code)}

    @cached_property
    def added_folders(self) -> frozenset[str]:
        """If it edits `sys.path`, each of its words may name a folder on that path."""
        return frozenset(self.words if "sys.path" in self.code else ())

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.text))


class ImportGraph:
    def __init__(self, suite: Suite, former_test_code: Container[str] = ()) -> None:
        """`former_test_code` was test code before a change, which may have broken it."""
        self._suite, self._files, self._former_test_code = suite, suite.tree, former_test_code
        self._finder = ModuleFinder(suite.tree, suite.configs)
        # The caches belong to this object, so they go when it goes.
        self.imported_by = cache(self._imported_by)
        self.is_support = cache(self._is_support)
        self.is_test_code = cache(self._is_test_code)
        self._text = cache(self._read)
        self._starts = cache(self._top_level)
        self._modules = cache(self._follow)
        self._holds_tests = cache(self._is_test_folder)
        self._inline: dict[str, bytes] = {}
        self.inline = cache(self._add_inline)

    def named(self, dotted: str, importer: str) -> list[str]:
        """The files that `import dotted` loads."""
        return sorted(filter(self._files.is_file, self._resolve(Import.of(dotted), importer)))

    def module_files(self, dotted: str, folder: str) -> list[str]:
        """As `named`, for a command in a folder, and without the packages above the module."""
        stem = dotted.replace(".", "/")
        ends = (f"/{stem}.py", f"/{stem}/{INIT}")
        return [p for p in self.named(dotted, joined(folder, INIT)) if f"/{p}".endswith(ends)]

    def run_as_module(self, dotted: str, folder: str) -> list[str]:
        """What `python -m` runs. For unittest, the name may go on with a class and a test."""
        names = (f"{dotted}.__main__", *(dotted.rsplit(".", cut)[0] for cut in range(3)))
        return next(filter(None, (self.module_files(name, folder) for name in names)), [])

    def is_python(self, path: str) -> bool:
        if "." not in base_name(path) and path not in self._inline:
            return bool(_PYTHON_SHEBANG.match(self._files.read(path) or b""))
        return path in self._inline or (path.endswith(".py") and self._files.is_file(path))

    def folders_added_by(self, path: str) -> frozenset[str]:
        return self._text(path).added_folders

    def packages_of(self, path: str) -> Iterator[str]:
        """The `__init__.py` files that Python or pytest runs before it runs the file."""
        return filter(self._files.is_file, (joined(each, INIT) for each in upwards(parent(path))))

    def _add_inline(self, code: str, folder: str) -> str:
        """A made-up path for Python that stands in a command."""
        path = joined(folder, f"<inline Python {len(self._inline) + 1}>")
        self._inline[path] = code.encode(errors="replace")
        return path

    def _imported_by(self, path: str, on_path: frozenset[str] = frozenset()) -> list[str]:
        """With the packages above each module, and the modules behind names that they pass on.

        `on_path` are the names of more folders that may be on `sys.path`.
        """
        if not self.is_python(path):
            return []
        text, found = self._read(path), list[str]()
        on_path |= text.added_folders
        for each in {*text.statements, *text.in_strings()}:
            found += self._in_folders(each, on_path) if on_path and not each.level else ()
            found += (modules := self._resolve(each, path))
            package = f"/{''.join(each.names[-1:])}/{INIT}"
            if each.binds and any(f"/{module}".endswith(package) for module in modules):
                for names in text.attributes_of(each.binds):
                    found += self._resolve(each._replace(names=each.names + names), path)
        if base_name(path) == CONFTEST and text.computes_plugins:
            below = set(self._files.python_files_in(parent(path))) - set(self._suite.files)
            found += filter(self.is_test_code, below - set(self._suite.conftests))
        return sorted(filter(self._files.is_file, set(found) - {path}))

    def _read(self, path: str) -> PythonText:
        return PythonText(self._inline.get(path) or self._files.read(path) or b"")

    def _resolve(self, wanted: Import, importer: str) -> list[str]:
        return [path for start in self._origins(wanted, importer) for path in self._modules(*start)]

    def _in_folders(self, wanted: Import, names: Container[str]) -> Iterator[str]:
        first, rest = "".join(wanted.names[:1]), wanted.names[1:]
        for folder in self._folders_with.get(first, ()):
            if base_name(folder) in names and (module := self._inside(folder, first)):
                yield from self._modules(module, rest)

    def _origins(self, wanted: Import, importer: str) -> list[tuple[str, Names]]:
        """Each module at which the import may start, with the names that are left."""
        if wanted.level:
            return [(package_of(importer, wanted.level), wanted.names)]
        starts = self._starts(wanted.names[0], parent(importer)) if wanted.names else ()
        return [(module, wanted.names[1:]) for module in starts]

    def _top_level(self, name: str, folder: str) -> list[str]:
        if not (holders := self._folders_with.get(name)):
            return []
        roots = [root for root in self._finder.roots(joined(folder, INIT)) if root in holders]
        found = [module for root in roots if (module := self._inside(root, name))]
        regular = list(filter(self._files.is_file, found))
        if regular and not all(map(self._may_have_namesake, regular)):
            # In a repository with two packages of one name, a package means itself.
            own = [m for m in regular if base_name(m) == INIT and is_within(folder, parent(m))]
            return own[:1] or regular
        if name in sys.stdlib_module_names:
            return regular
        # `PYTHONPATH`, `sys.path.insert` or the build settings may put any folder on the path.
        others = (root for root in holders if self._holds_tests(root) or not self._is_package(root))
        return [*found, *filter(None, (self._inside(root, name) for root in others))]

    def _may_have_namesake(self, module: str) -> bool:
        """`tests/app/` does not hide `python/app/`, and a namespace package has several folders."""
        if base_name(module) != INIT:
            return False
        is_namespace = not self._text(module).words.isdisjoint(("extend_path", "declare_namespace"))
        return is_namespace or self._holds_tests(parent(parent(module)))

    def _follow(self, start: str, all_names: Names) -> set[str]:
        """The modules on the way from `start` to `start.a.b`."""
        found, looked_up = set(), set()
        pending = [(start, all_names)]
        for module, names in pending:
            found.add(module)
            if not names or base_name(module) != INIT:
                continue
            if inside := self._inside(parent(module), names[0]):
                pending.append((inside, names[1:]))
            if (module, names[0]) not in looked_up:
                looked_up.add((module, names[0]))
                pending += self._passed_on(module, names[0], names[1:])
        return found

    def _passed_on(self, package: str, name: str, rest: Names) -> Iterator[tuple[str, Names]]:
        """Where an `__init__.py` gets a name from."""
        text = self._text(package)
        if name == "*":
            yield from ((package, (word,)) for word in text.words)
        if name in text.aliases:
            yield package, text.aliases[name] + rest
        is_bound = any(each.binds == name for each in text.statements)
        stars = []
        for each in (*text.statements, *(() if is_bound else text.lazy_imports)):
            if each.binds == name:
                yield from self._origins(each._replace(names=each.names + rest), package)
            elif each.binds == "*":
                starts = self._origins(each._replace(names=each.names[:-1]), package)
                stars += [(start, names, self._star_text(start, names)) for start, names in starts]
        # If nothing defines the name, the change may have removed it from any of these.
        is_lost = stars and not (
            self._inside(parent(package), name)
            or any(each and each.defines(name) for each in (text, *(star[2] for star in stars)))
        )
        for start, names, module in stars:
            if module and (is_lost or module.may_give(name)):
                yield start, (*names, name, *rest)

    def _star_text(self, module: str | None, names: Names) -> PythonText | None:
        """The text of the module in `from module.names import *`."""
        for part in names:
            module = module and self._inside(parent(module), part)
        return self._text(module) if module else None

    def _inside(self, folder: str, name: str) -> str | None:
        """A submodule, or a link that leaves the repository, stands for all that is in it."""
        if self._files.opaque and (path := joined(folder, name)) in self._files.opaque:
            if not self._files.is_folder(real := self._files.tree.resolve(path)):
                return path
            folder, name = parent(real), base_name(real)
        return self._finder.module_in(folder, name, may_be_folder=True)

    @cached_property
    def _folders_with(self) -> dict[str, list[str]]:
        """For each name of a module or package, the folders that hold one."""
        files = self._files
        paths = (*files.python_files, *files.folders, *files.opaque)
        by_name = grouped(paths, lambda path: base_name(path).removesuffix(".py"))
        return {name: list(map(parent, found)) for name, found in by_name.items()}

    def _is_package(self, folder: str) -> bool:
        return self._files.is_file(joined(folder, INIT))

    def _is_support(self, path: str) -> bool:
        """Whether a file is there for the tests, and is not the code that they test."""
        if _TEST_NAME.search(base_name(path)) or self._suite.is_test_file(path):
            return True
        return any(map(self._holds_tests, upwards(parent(path))))

    def _is_test_code(self, path: str) -> bool:
        """Support, or a file elsewhere that has fixtures or base classes. This reads the file."""
        if self.is_support(path) or path in self._former_test_code:
            return True
        return uses_test_framework(self._files.read(path) or b"")

    def _is_test_folder(self, folder: str) -> bool:
        names = set(map(base_name, self._files.children(folder)))
        if folder == TOP or base_name(folder) == "src" or not names.isdisjoint(PROJECT_FILES):
            return False
        if _TEST_NAME.search(base_name(folder)):
            return True
        if base_name(folder) in _SUPPORT_FOLDERS and parent(folder) == TOP:
            return True
        if tests := list(filter(self._suite.is_test_file, self._files.children(folder))):
            # Some projects keep `test_x.py` beside `x.py`.
            subjects = {re.sub(r"^test_|_test(?=\.py)", "", base_name(path)) for path in tests}
            return subjects.isdisjoint(names - set(map(base_name, tests)))
        config = self._suite.configs.around(joined(folder, INIT))
        test_paths = (joined(config.folder, path) for path in config.words("testpaths"))
        return INIT not in names and (CONFTEST in names or folder in test_paths)


def uses_test_framework(python: bytes) -> bool:
    return bool(_USES_TEST_FRAMEWORK.search(b"\n" + python))
