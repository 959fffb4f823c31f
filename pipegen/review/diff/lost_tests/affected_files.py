"""Which test files a change can affect, so that the diff need not read the others.

A test file is affected if it changed, or if it uses a name of the test code whose definition
changed. Names are matched as text, so some files are read in vain. A change to the
code under test affects none.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property

from pipegen.inventory.collection.config import Config, may_hold_settings
from pipegen.inventory.collection.suite import CONFTEST
from pipegen.inventory.files import TOP, base_name, is_within, parent
from pipegen.review.diff.lost_tests.definitions import (
    NO_NAME,
    Definitions,
    fixture_name,
    fixture_options,
    is_autouse,
)

_ANY_NAME = "*"
_APPLIES_TO_A_WHOLE_RUN = ("pytest_", "collect_ignore")


class AffectedFiles:
    def __init__(self, before: Definitions, after: Definitions) -> None:
        self._before, self._after = before, after
        self._names: dict[str, set[str]] = {}
        """For each file of test code, its names that may mean something else now."""
        self._pending: list[tuple[str, set[str]]] = []
        self._folders: set[str] = set()
        """Every test below these is affected."""

    @property
    def by_name(self) -> Collection[str]:
        """The files that are affected by their own code, and not only by hooks or settings."""
        return self._names

    def by(self, changed: Collection[str]) -> set[str]:
        """The affected files. Helpers are among them, since a command may name any file."""
        sides = self._before, self._after
        for path in changed:
            if any(side.is_test_code(path) for side in sides):
                self._add(path, self._changed_names(path))
            for name in self._after.names_of_data(path):
                self._add_users(path, name, {name})
        while self._pending:
            self._spread(*self._pending.pop())
        old, new = (side.suite for side in sides)
        affected = set(self._names)
        if self._folders or any(map(may_hold_settings, changed)):
            affected.update(
                path
                for path in {*old.files, *new.files, *self._test_code}
                if any(is_within(path, folder) for folder in self._folders)
                or settings_of(old.configs.around(path)) != settings_of(new.configs.around(path))
            )
        return affected

    def _changed_names(self, path: str) -> set[str]:
        if self._after.suite.is_test_file(path):
            return {_ANY_NAME}  # it is read anyway, and other files rarely import it
        old, new = self._before.file(path), self._after.file(path)
        if not (old.statements and new.statements):
            return {_ANY_NAME, *old.by_name, *new.by_name}
        return {name for name, _ in old.code.items() ^ new.code.items()}

    def _add(self, path: str, names: set[str]) -> None:
        """Also adds the file's other names whose definitions mention one of these."""
        known = self._names.setdefault(path, set())
        added = set()
        while names := names - known:
            known |= names
            added |= names
            if _ANY_NAME not in known:
                names = self._names_using(names, path)
        if added:
            self._pending.append((path, added))

    def _spread(self, path: str, names: set[str]) -> None:
        """Mark what uses the names. A statement without a name may change the whole file."""
        is_whole = not names.isdisjoint({_ANY_NAME, NO_NAME})
        module = base_name(path.removesuffix(".py").removesuffix("/__init__"))
        self._add_users(path, module, {module} if is_whole else names, is_whole)
        if self._after.suite.is_test_file(path):
            return
        # pytest finds hooks and fixtures without an import.
        sides = [(side, side.file(path)) for side in (self._before, self._after)]
        own = {name for _, file in sides for name in file.by_name} if _ANY_NAME in names else names
        nodes = [
            each.node for side, file in sides for name in own for each in side.of([name], file)
        ]
        is_conftest = base_name(path) == CONFTEST
        if any(name.startswith(_APPLIES_TO_A_WHOLE_RUN) for name in own):
            self._folders.add(TOP)
        elif any(map(is_autouse, nodes)) or (is_conftest and is_whole):
            self._folders.add(parent(path) if is_conftest else TOP)
        elif is_whole and base_name(path) == "__init__.py":
            self._folders.add(parent(path))
        if fixtures := {fixture_name(n) for n in nodes if fixture_options(n) is not None}:
            self._add_users(path, "", fixtures)

    def _add_users(self, path: str, module: str, names: set[str], is_whole: bool = False) -> None:
        """The files that mention the module and one of the names."""
        package = parent(path) if base_name(path) == "__init__.py" else None
        word, pattern = module.encode(), _any_word(names)
        for user, content in self._test_code.items():
            if user == path or _ANY_NAME in self._names.get(user, ()):
                continue
            if not (word in content or (package and is_within(user, package))):
                continue
            takes_all = module and b"import *" in content
            if not (takes_all or pattern.search(content)):
                continue
            if is_whole and path not in self._imported_by(user):
                continue
            if is_whole or takes_all or self._after.suite.is_test_file(user):
                self._add(user, {_ANY_NAME})
            else:
                self._add(user, self._names_using(names, user))

    def _imported_by(self, path: str) -> set[str]:
        return {*self._before.graph.imported_by(path), *self._after.graph.imported_by(path)}

    def _names_using(self, names: Collection[str], path: str) -> set[str]:
        pattern = _any_word(names)
        return {name for name, code in self._after.file(path).code.items() if pattern.search(code)}

    @cached_property
    def _test_code(self) -> dict[str, bytes]:
        files = self._after.suite.tree
        return files.tree.read(filter(self._after.graph.is_support, files.python_files))


def settings_of(config: Config) -> object:
    return config.folder, config.values, config.problem


def _any_word(names: Collection[str]) -> re.Pattern[bytes]:
    words = b"|".join(re.escape(name.encode(errors="replace")) for name in names if name)
    return re.compile(rb"(?:%s)\b" % words if words else rb"(?!)")
