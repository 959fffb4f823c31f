"""Find and parse the files that a file imports."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections.abc import Callable
from importlib.util import decode_source

from pipegen.inventory.collection import limits
from pipegen.inventory.collection.config import Configs
from pipegen.inventory.collection.python.containers import doubt_if_empty
from pipegen.inventory.collection.python.finder import INIT, ModuleFinder, package_of
from pipegen.inventory.collection.python.values import ANY_MARK, Module, Unknown, Value, present
from pipegen.inventory.files import Files, base_name, parent

# The decorators of these libraries add no marks. Those of any other library may.
_WITHOUT_MARKS = sys.stdlib_module_names | {
    *("pytest", "_pytest", "pytest_asyncio", "pytest_mock", "mock", "freezegun", "time_machine"),
    *("hypothesis", "absl", "parameterized", "ddt", "responses", "respx", "moto", "tenacity"),
    *("torch", "numpy", "jax", "numba", "triton", "pydantic", "attr", "attrs", "typing_extensions"),
}
TEST_CODE = re.compile("test|(?<!bench)mark|fixture", re.IGNORECASE)
_MAY_MAKE_TESTS = re.compile(rb"def test|TestCase|(?:import .*|from \S*)(?:test|(?<!bench)mark)")
_SMALL_FILE_BYTES = 4096


class Modules:
    def __init__(
        self, files: Files, configs: Configs, evaluate: Callable[[Module, ast.Module], None]
    ) -> None:
        self._files = files
        self._finder = ModuleFinder(files, configs)
        self._evaluate = evaluate
        self._by_path: dict[str, Module] = {}
        self._found: dict[tuple[str, str], Value] = {}
        self._not_needed: set[str] = set()

    def read(self, path: str) -> Module:
        """Evaluate a file, and keep nothing of it."""
        module = self._new(path)
        self._load(module, self._files.read(path))
        return module

    def shared(self, path: str) -> Module:
        """Evaluate a file once, however many others import it."""
        module = self._at(path)
        if module.scope is None and module.problem is None:
            self._load(module, self._files.read(path))
        return module

    @property
    def unreadable(self) -> list[Module]:
        return [module for module in self._by_path.values() if module.problem]

    def imported(self, name: str, importer: str, level: int = 0) -> Value:
        """The module that `import name` gives in the file `importer`."""
        first, *rest = name.split(".")
        if level:
            value: Value = self._at(package_of(importer, level))
            rest = [first, *rest] if first else []
        else:
            key = first, parent(importer)
            if key not in self._found:
                self._found[key] = self._top_level(first, importer)
            value = self._found[key]
        for part in rest:
            is_module = isinstance(value, Module)
            value = (is_module and self._inside(value, part)) or _unread(name)
        return value

    def names_of(self, module: Value) -> dict[str, Value] | None:
        """The names of a module. None if it cannot be read, or cannot make marks or tests."""
        if not isinstance(module, Module) or not self._files.is_file(module.path):
            return None
        if module.scope is None and module.problem is None and module.path not in self._not_needed:
            content = self._files.read(module.path)
            if _is_worth_reading(module.path, content or b""):
                self._load(module, content)
                _doubt_registries(module)
            else:
                self._not_needed.add(module.path)
        return module.scope.names if module.scope else None

    def _attribute(self, module: Module, name: str) -> Value:
        self.names_of(module)
        if module.scope and name in module.scope.names:
            # A package may import its own submodule under the same name.
            value = module.scope.names.pop(name)
            try:
                found = present(value)
            finally:
                module.scope.names[name] = value
            return found
        if inside := self._inside(module, name):
            return inside
        if module.path in self._not_needed:
            return Unknown(f"{module.name}.{name}")
        return _unread(f"{module.name}.{name}")

    def _inside(self, package: Module, name: str) -> Module | None:
        if base_name(package.path) != INIT:
            return None
        return self._module_in(parent(package.path), name, may_be_folder=True)

    def _top_level(self, name: str, importer: str) -> Value:
        if name not in _WITHOUT_MARKS:
            for may_be_folder in (False, True):
                for root in self._finder.roots(importer):
                    if module := self._module_in(root, name, may_be_folder):
                        return module
        return _unread(name)

    def _module_in(self, folder: str, name: str, may_be_folder: bool) -> Module | None:
        path = self._finder.module_in(folder, name, may_be_folder)
        return self._at(path) if path else None

    def _at(self, path: str) -> Module:
        if path not in self._by_path:
            self._by_path[path] = self._new(path)
        return self._by_path[path]

    def _new(self, path: str) -> Module:
        name = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        return Module(name, path, self._attribute)

    def _load(self, module: Module, content: bytes | None) -> None:
        if content is None:
            module.problem = "it is not a readable file"
        elif len(content) > limits.FILE_BYTES:
            module.problem = f"it is larger than {limits.FILE_BYTES // 1024**2} MiB"
        else:
            try:
                tree = parse_python(content)
                decode_source(content)  # only some versions of Python check the comments too
                module.lines = content.splitlines()
                self._evaluate(module, tree)
            except SyntaxError as error:
                module.problem = f"line {error.lineno or 1}: {error.msg}"
            except UnicodeDecodeError as error:
                module.problem = f"it is not valid {error.encoding}"
            except (RecursionError, MemoryError):
                module.problem, module.scope = "it is nested too deeply", None
            except ValueError as error:
                module.problem, module.scope = str(error), None


def parse_python(content: bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the project's escape sequences
        return ast.parse(content)


def _doubt_registries(module: Module) -> None:
    """Other modules fill a registry when they are imported, and those are not evaluated."""
    for name, value in module.scope.names.items() if module.scope else ():
        if not name.startswith(("__", "pytest", "collect_ignore")):
            doubt_if_empty(value)


def _is_worth_reading(path: str, content: bytes) -> bool:
    """The project's own code is large, and cannot make marks unless it imports test code."""
    if len(content) < _SMALL_FILE_BYTES or TEST_CODE.search(path):
        return True
    return bool(_MAY_MAKE_TESTS.search(content))


def _unread(name: str) -> Unknown:
    if name.partition(".")[0] in _WITHOUT_MARKS:
        return Unknown(name)
    is_test_code = "test" in name.lower() or "marks" in name.lower()
    return Unknown(name, ANY_MARK if is_test_code else frozenset(), is_foreign=True)
