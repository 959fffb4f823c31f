"""pytest's configuration files, and which of them applies to a command."""

from __future__ import annotations

import posixpath
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property, reduce
from itertools import pairwise
from operator import getitem
from typing import Any, NamedTuple

from pipegen.findings import PipegenError
from pipegen.inventory.files import TOP, Files, base_name, is_glob, joined, parent, upwards
from pipegen.text.source import decode

FILE_NAMES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# A list in setup.py, or a value with its indented lines in setup.cfg.
_ENTRY_POINTS = re.compile(r"""pytest11["']?\s*[:=][ \t]*(\[[^]]*|.*(?:\n[ \t]+.*)*)""")
_DEFAULTS = {
    "python_files": "test_*.py *_test.py",
    "python_classes": "Test",
    "python_functions": "test",
    "norecursedirs": "*.egg .* _darcs build CVS dist node_modules venv {arch}",
}


class Naming(NamedTuple):
    """The settings that say what in a file is a test."""

    classes: tuple[str, ...]
    functions: tuple[str, ...]
    collects_imported: bool

    def is_class(self, name: str) -> bool:
        return _starts_or_matches(name, self.classes)

    def is_function(self, name: str) -> bool:
        return _starts_or_matches(name, self.functions)


@dataclass(frozen=True, eq=False)
class Config:
    folder: str
    """Where the file is, or else pytest's root. pytest loads no conftest.py above it."""
    file: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    problem: str | None = None
    """Why the file could not be read."""

    def words(self, name: str) -> tuple[str, ...]:
        value = self.values.get(name, _DEFAULTS.get(name, ""))
        if isinstance(value, list):
            return tuple(map(str, value))
        try:
            return tuple(shlex.split(str(value)))
        except ValueError:
            return tuple(str(value).split())

    def overridden(self, overrides: Mapping[str, str]) -> Config:
        return replace(self, values={**self.values, **overrides}) if overrides else self

    @cached_property
    def naming(self) -> Naming:
        imported = str(self.values.get("collect_imported_tests")).lower()
        return Naming(
            self.words("python_classes"),
            self.words("python_functions"),
            imported not in ("false", "no", "off", "0", "n", "f"),
        )

    @cached_property
    def markers(self) -> frozenset[str]:
        lines = self.values.get("markers", ())
        return marker_names(map(str, lines) if isinstance(lines, list) else str(lines).split("\n"))

    @property
    def plugins(self) -> tuple[str, ...]:
        """The modules that `addopts` loads with `-p`."""
        return tuple(word for before, word in pairwise(self.words("addopts")) if before == "-p")

    @property
    def is_strict(self) -> bool:
        """Whether pytest refuses marks that are not registered."""
        settings = (str(self.values.get(name)).lower() for name in ("strict", "strict_markers"))
        return "true" in settings or bool(
            {"--strict", "--strict-markers"} & {*self.words("addopts")}
        )

    def is_test_file(self, path: str) -> bool:
        return path.endswith(".py") and self._python_files(path)

    def skips_folder(self, path: str) -> bool:
        return self._norecursedirs(path)

    @cached_property
    def _python_files(self) -> Callable[[str], bool]:
        return _path_matcher(self.words("python_files"))

    @cached_property
    def _norecursedirs(self) -> Callable[[str], bool]:
        return _path_matcher((*self.words("norecursedirs"), "__pycache__"))


def marker_names(lines: Iterable[str]) -> frozenset[str]:
    """From lines such as `cards(n): needs n cards`."""
    return frozenset(re.split("[:(]", line)[0].strip() for line in lines) - {""}


class Configs:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._read: dict[str, Config | None] = {}
        self._nearest: dict[str, Config | None] = {}
        self._empty: dict[tuple[str, str | None], Config] = {}

    def around(self, path: str) -> Config:
        """The configuration of `pytest PATH`, run at the top."""
        return self._above(parent(path)) or self._without_settings(TOP)

    def of_command(self, cwd: str, paths: Sequence[str]) -> Config:
        folders = [
            path if self._files.is_folder(path) else parent(path)
            for path in paths
            if self._files.exists(path)
        ]
        shared = _common_folder(folders or [cwd])
        if config := self._above(shared):
            return config
        for folder in upwards(shared):
            if self._files.is_file(joined(folder, "setup.py")):
                return self._without_settings(folder)
        own = next(filter(None, map(self._above, folders)), None)
        return own or self._without_settings(_common_folder([cwd, shared]))

    def named(self, path: str) -> Config:
        """The file of `pytest -c`."""
        return self._file(path) or self._without_settings(parent(path), path)

    def installed_plugins(self, folder: str) -> list[str]:
        """The modules that the project around the folder installs as pytest plugins."""
        paths = (joined(above, name) for above in upwards(folder) for name in PROJECT_FILES)
        return next(filter(None, map(self.plugins_declared_in, paths)), [])

    def plugins_declared_in(self, path: str) -> list[str]:
        """The modules of the `pytest11` entry points in one of the `PROJECT_FILES`."""
        if "pytest11" not in (text := self._files.text(path) or ""):
            return []
        if not path.endswith(".toml"):
            return re.findall(r"=\s*([\w.]+)", "\n".join(_ENTRY_POINTS.findall(text)))
        for table in (("project", "entry-points"), ("tool", "poetry", "plugins")):
            with suppress(ValueError, RecursionError, KeyError, TypeError, AttributeError):
                entries = reduce(getitem, table, _toml(text))["pytest11"].values()
                return [entry.partition(":")[0] for entry in entries]
        return []

    def _above(self, start: str) -> Config | None:
        if start not in self._nearest:
            prefixes = ("" if folder == TOP else f"{folder}/" for folder in upwards(start))
            paths = [prefix + name for prefix in prefixes for name in FILE_NAMES]
            paths = list(filter(self._files.is_file, paths))
            config = next(filter(None, map(self._file, paths)), None)
            project = next((path for path in paths if base_name(path) == "pyproject.toml"), None)
            if project and not config:
                config = self._without_settings(parent(project), project)
            self._nearest[start] = config
        return self._nearest[start]

    def _without_settings(self, folder: str, file: str | None = None) -> Config:
        return self._empty.setdefault((folder, file), Config(folder, file))

    def _file(self, path: str) -> Config | None:
        """None if the file says nothing about pytest."""
        if path not in self._read:
            try:
                if (content := self._files.read(path)) is None:
                    raise ValueError("it is not a readable file")
                values = _settings(base_name(path), decode(path, content).text)
                config = None if values is None else Config(parent(path), path, values)
            except PipegenError as error:
                config = Config(parent(path), path, problem=error.findings[0].message)
            except (ValueError, RecursionError) as error:
                config = Config(parent(path), path, problem=str(error).partition("\n")[0])
            self._read[path] = config
        return self._read[path]


def _settings(name: str, text: str) -> Mapping[str, Any] | None:
    is_pytests_own = name.lstrip(".") in ("pytest.toml", "pytest.ini")
    values: Any = None
    if "pytest" in text and not name.endswith(".toml"):
        values = _ini_section(text, "tool:pytest" if name.endswith(".cfg") else "pytest")
    elif "pytest" in text:
        document = _toml(text)
        with suppress(KeyError, TypeError, AttributeError):
            has_own_table = is_pytests_own or (name != "pyproject.toml" and "pytest" in document)
            values = document["pytest"] if has_own_table else document["tool"]["pytest"]
            values = values.get("ini_options", values or None)
    return values if isinstance(values, dict) else {} if is_pytests_own else None


def may_hold_settings(path: str) -> bool:
    """`pytest -c` may name any such file."""
    return path.endswith((".toml", ".ini", ".cfg"))


def _toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return tomllib.loads(text)


def _ini_section(text: str, section: str) -> dict[str, str] | None:
    from iniconfig import IniConfig, ParseError

    try:
        sections = IniConfig("", text).sections
    except ParseError as error:
        raise ValueError(f"line {error.lineno + 1}: {error.msg}") from None
    return dict(sections[section]) if section in sections else None


def _common_folder(folders: Sequence[str]) -> str:
    return posixpath.commonpath(folders) or TOP


def _starts_or_matches(name: str, patterns: tuple[str, ...]) -> bool:
    return name.startswith(patterns) or any(is_glob(p) and fnmatchcase(name, p) for p in patterns)


def _path_matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """A glob without a slash is for the last part of a path. Many commands ask the same."""

    @cache
    def matches(path: str) -> bool:
        name = base_name(path)
        return any(
            fnmatchcase(f"/{path}", f"*/{glob}") if "/" in glob else fnmatchcase(name, glob)
            for glob in globs
        )

    return matches
