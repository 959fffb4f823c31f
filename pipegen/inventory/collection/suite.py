"""The test files of a tree. Each is read when it is first asked for."""

from __future__ import annotations

import gc
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import TypeVar, cast

from pipegen.catalog.tests import TestSettings
from pipegen.inventory.collection.collector import collect
from pipegen.inventory.collection.config import PROJECT_FILES, Config, Configs, Naming
from pipegen.inventory.collection.plugins import Plugin
from pipegen.inventory.collection.python.finder import INIT
from pipegen.inventory.collection.python.statements import new_state
from pipegen.inventory.collection.python.values import Module
from pipegen.inventory.files import TOP, Files, base_name, joined, parent, upwards
from pipegen.inventory.model import TestFile
from pipegen.repository.tree import Tree
from pipegen.workers import cores, in_shares

CONFTEST = "conftest.py"
_FILES_BETWEEN_SWEEPS = 100
_FILES_FOR_A_PROCESS = 50
_T = TypeVar("_T")


class Suite:
    def __init__(self, tree: Tree, settings: TestSettings | None = None) -> None:
        self.tree = Files(tree)
        self.configs = Configs(self.tree)
        self.mounts = settings.mounts if settings else ()
        self._state = new_state(self.tree, self.configs, settings.helpers if settings else {})
        self._read: dict[tuple[str, Naming, str], TestFile] = {}
        self._shared: dict[Hashable, object] = {}
        self._plugins: dict[str, Plugin] = {}
        self._plugins_above: dict[tuple[str, Config], list[Plugin]] = {}
        self._may_skip_folder = cache(self._package_may_skip)
        self._twin: tuple[Suite, Container[str]] | None = None
        self.only: Container[str] | None = None
        """If set, an inventory has only the tests of these files. Set it before you ask for any."""

    def share_with(self, other: Suite, but: Container[str]) -> None:
        """Take the tests of every file, but for some, from another version of the tree."""
        self._twin = other, but

    def wanted(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if self.only is None or path in self.only]

    @cached_property
    def files(self) -> list[str]:
        """The files that pytest would find by their names, even outside `testpaths`."""
        return list(filter(self.is_test_file, self.tree.python_files))

    @cached_property
    def conftests(self) -> list[str]:
        return [path for path in self.tree.python_files if base_name(path) == CONFTEST]

    def is_test_file(self, path: str) -> bool:
        config = self.configs.around(path)
        folders = (folder for folder in upwards(parent(path)) if folder != TOP)
        skipped = filter(config.skips_folder, folders)
        return config.is_test_file(path) and all(map(self._may_hold_tests, skipped))

    def _may_hold_tests(self, folder: str) -> bool:
        """pytest skips `dist` and `build` as build output, but `tests/dist` is not that."""
        above = parent(folder)
        is_project = any(self.tree.is_file(joined(above, name)) for name in PROJECT_FILES)
        return base_name(folder) in ("dist", "build") and above != TOP and not is_project

    def read(self, path: str, config: Config | None = None) -> TestFile:
        """`config` is that of a command. The default is the one nearest to the file."""
        config = config or self.configs.around(path)
        if twin := self._twin_for(path, config):
            return twin.read(path)
        key = self._key(path, config)
        if key not in self._read:
            self._read[key] = self._collect(path, config)
            if len(self._read) % _FILES_BETWEEN_SWEEPS == 0:
                gc.collect(0)  # the program turns collection off, and closures hold cycles
        return self._read[key]

    def read_all(self, paths: Sequence[str], config: Config | None = None) -> list[TestFile]:
        """As `read`, on several cores if there are many files."""
        if self._twin:
            self._twin[0].read_all([path for path in paths if self._twin_for(path, config)])
        own = (path for path in paths if not self._twin_for(path, config))
        waiting = [path for path in own if self._key(path, config) not in self._read]
        if len(waiting) > 1:
            self.tree.fetch([*waiting, *self.conftests])
        if (count := min(cores(), len(waiting) // _FILES_FOR_A_PROCESS)) > 1:
            for files, unreadable in in_shares(partial(self._read_share, config), waiting, count):
                self._read |= {self._key(file.path, config): file for file in files}
                for path in unreadable:
                    self._state.modules.shared(path)  # so that `unread_support` has it here too
        files = [self.read(path, config) for path in paths]
        self.tree.fetch(())
        return files

    def _read_share(
        self, config: Config | None, paths: Sequence[str]
    ) -> tuple[list[TestFile], list[str]]:
        files = [self.read(path, config) for path in paths]
        return files, [module.path for module in self.unread_support]

    def _twin_for(self, path: str, config: Config | None) -> Suite | None:
        """The other suite, if it has the same tests in this file."""
        if self._twin is None or path in self._twin[1]:
            return None
        twin = self._twin[0]
        return twin if twin._key(path, None) == self._key(path, config) else None

    def _key(self, path: str, config: Config | None) -> tuple[str, Naming, str]:
        config = config or self.configs.around(path)
        return path, config.naming, config.folder

    def _collect(self, path: str, config: Config) -> TestFile:
        plugins = self.plugins_above(parent(path), config)
        module = self._state.modules.read(path)
        if self._may_skip_folder(parent(path)) or any(p.module.may_skip for p in plugins):
            module.is_imported = module.is_imported and None
        try:
            return collect(module, config.naming, plugins, self._state)
        except RecursionError:
            return TestFile(path, is_complete=False, problem="it is nested too deeply")
        finally:
            module.release()

    def _package_may_skip(self, folder: str) -> bool:
        """Whether the `__init__.py` of the folder, or of a package above it, may skip."""
        path = joined(folder, INIT)
        if (content := self.tree.read(path)) is None:
            return False
        is_skipping = b"skip" in content.lower() and self._state.modules.shared(path).may_skip
        return is_skipping or (folder != TOP and self._may_skip_folder(parent(folder)))

    def plugins_above(self, folder: str, config: Config) -> list[Plugin]:
        """Each conftest.py from the folder up, and the plugins that they and `config` name."""
        if (folder, config) not in self._plugins_above:
            conftest = joined(folder, CONFTEST)
            own = [self._state.modules.shared(conftest)] if self.tree.is_file(conftest) else []
            if folder in (config.folder, TOP):
                names = (*self.configs.installed_plugins(folder), *config.plugins)
                above = self.plugins_named(names, conftest)
            else:
                above = self.plugins_above(parent(folder), config)
            self._plugins_above[folder, config] = [*self._with_their_plugins(own), *above]
        return self._plugins_above[folder, config]

    def plugins_named(self, names: Iterable[str], importer: str) -> list[Plugin]:
        """The named plugins that are the project's own modules."""
        return self._with_their_plugins(list(self._modules(names, importer)))

    def _modules(self, names: Iterable[str], importer: str) -> Iterator[Module]:
        for name in names:
            module = self._state.modules.imported(name, importer)
            if isinstance(module, Module) and self.tree.is_file(module.path):
                yield self._state.modules.shared(module.path)

    def _with_their_plugins(self, modules: list[Module]) -> list[Plugin]:
        found: dict[str, Plugin] = {}
        for module in modules:  # the list grows
            if module.path not in self._plugins:
                self._plugins[module.path] = Plugin(module, self._state)
            if module.path not in found:
                found[module.path] = plugin = self._plugins[module.path]
                modules += self._modules(plugin.plugin_names, module.path)
        return list(found.values())

    def shared(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """Make a value once for all the commands that ask with the same key."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(_T, self._shared[key])

    @property
    def unread_support(self) -> list[Module]:
        """The helpers and plugins that were needed so far and could not be read."""
        return self._state.modules.unreadable
