"""Which files pytest opens for a command."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from pipegen.inventory.collection.config import Config
from pipegen.inventory.collection.plugins import Plugin
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.commands.groups import Nodes, TestGroup, groups_in
from pipegen.inventory.commands.places import PathTarget, Places
from pipegen.inventory.files import TOP, base_name, is_within, joined, parent
from pipegen.inventory.model import TestFile
from pipegen.pytest_cli.arguments import Arguments, Option
from pipegen.pytest_cli.expression import Answer, all_of, any_of, negated
from pipegen.shell.calls import Word

_OPTIONS = ("--ignore", "--ignore-glob", "--pyargs", "--noconftest", "--confcutdir", "-p")


def search_of(suite: Suite, places: Places, config: Config, arguments: Arguments) -> Search:
    """Commands that differ only in other options, such as `-m`, share one search."""
    options = [Option(each.name, each.value) for each in arguments.options if each.name in _OPTIONS]
    own = Arguments(arguments.paths, options, arguments.perhaps_paths, arguments.unknown)
    words = tuple(own.paths), tuple(own.perhaps_paths), bool(own.unknown)
    key = Search, places, config, words, *options
    return suite.shared(key, lambda: Search(suite, places, config, own))


class Search:
    def __init__(self, suite: Suite, places: Places, config: Config, arguments: Arguments) -> None:
        self._suite = suite
        self._places = places
        self._config = config
        self._arguments = arguments
        self._entered: dict[str, Answer] = {}
        self._reached: dict[str, Nodes] = {}

    @cached_property
    def targets(self) -> list[PathTarget]:
        arguments, places = self._arguments, self._places
        if arguments.has("--pyargs"):
            return [t for word in arguments.paths for t in self._modules(word)] or self._default()
        named = [target for word in arguments.paths for target in places.targets(word)]
        possible = [
            target._replace(is_certain=False)
            for word in arguments.perhaps_paths
            for target in (places.targets(word) if word.known and places.exact(word) else ())
            if places.files.is_folder(target.path) or target.path in places.files.python_files
        ]
        if not arguments.paths:
            named = [t._replace(is_certain=t.is_certain and not possible) for t in self._default()]
        if arguments.unknown:
            possible.append(PathTarget(TOP, is_certain=False))
        copied = (t for word in arguments.paths or [Word(".")] for t in places.originals(word))
        # A copy of a file that the command names anyway adds nothing.
        possible += (
            t for t in copied if not any(is_within(t.path, n.path) and not n.node for n in named)
        )
        return [*named, *possible]

    def _default(self) -> list[PathTarget]:
        places, paths = self._places, []
        if places.cwd is not None and places.folder == self._config.folder:
            globs = (joined(places.folder, glob) for glob in self._config.words("testpaths"))
            paths = [path for glob in globs for path in places.files.glob(glob, recursive=True)]
        return [PathTarget(path, is_certain=places.knows_cwd) for path in paths or [places.folder]]

    def _modules(self, word: Word) -> Iterator[PathTarget]:
        """With `--pyargs`, the package that runs may be an installed copy."""
        name = word.value.partition("::")[0].removesuffix(".py").replace(".", "/")
        anywhere = self._places._replace(cwd=None)
        yield from anywhere.targets(Word.of(f"{name}.py")) or anywhere.targets(Word.of(name))

    @cached_property
    def files(self) -> list[str]:
        """Every file that may be opened. No test file is read for this."""
        return self._files_among(list)

    def _files_among(self, keep: Callable[[list[str]], list[str]]) -> list[str]:
        tree, found = self._suite.tree, set[str]()
        for target in self.targets:
            if tree.is_folder(target.path):
                below = keep(tree.python_files_in(target.path))
                found.update(filter(self._config.is_test_file, below))
            elif tree.is_file(target.path) and target.path.endswith(".py"):
                found.update(keep([target.path]))
        return sorted(path for path in found if self.reaches(path))

    @cached_property
    def test_files(self) -> list[TestFile]:
        suite = self._suite
        paths = self.files if suite.only is None else self._files_among(suite.wanted)
        return suite.read_all(paths, self._config)

    @cached_property
    def groups(self) -> list[TestGroup]:
        return groups_in((file, self.reaches(file.path)) for file in self.test_files)

    def reaches(self, path: str) -> Nodes:
        if path not in self._reached:
            found = [(t.node, self._keeps_target(t)) for t in self._by_path.get(path, ())]
            answer = self._enters(parent(path))
            if answer is not False and self._config.is_test_file(path):
                answer = all_of([answer, negated(self._is_ignored(path))])
                found += [] if answer is False else [("", answer)]
            self._reached[path] = tuple(found)
        return self._reached[path]

    def covers(self, path: str) -> bool:
        """Whether the file lies in one of the command's paths, even if it is then ignored."""
        return path in self._by_path or f"{path}/".startswith(self._prefixes)

    @cached_property
    def plugins(self) -> list[Plugin]:
        """Every plugin of the project that the run may load. Its hooks see all the run's tests."""
        suite, config = self._suite, self._config
        folders = {t.path if suite.tree.is_folder(t.path) else parent(t.path) for t in self.targets}
        below = (parent(p) for p in suite.conftests if self.covers(p))
        found = [
            p for folder in sorted({*folders, *below}) for p in suite.plugins_above(folder, config)
        ]
        names = [word.text for word in self._arguments.values("-p")]
        found += suite.plugins_named(names, joined(self._places.folder, "conftest.py"))
        return list(dict.fromkeys(found))

    @cached_property
    def _by_path(self) -> dict[str, list[PathTarget]]:
        by_path: dict[str, list[PathTarget]] = {}
        for target in self.targets:
            by_path.setdefault(target.path, []).append(target)
        return by_path

    @cached_property
    def _prefixes(self) -> tuple[str, ...]:
        folders = filter(self._suite.tree.is_folder, self._by_path)
        return tuple("" if folder == TOP else f"{folder}/" for folder in folders)

    def _keeps_target(self, target: PathTarget) -> Answer:
        """pytest 9 drops a path that lies in another. Older versions do not."""
        is_in_another = target.path != TOP and self.covers(parent(target.path))
        return (target.is_certain and not is_in_another) or None

    def _enters(self, folder: str) -> Answer:
        """Whether pytest searches the folder."""
        if folder not in self._entered:
            answer = folder != TOP and self._enters(parent(folder))
            is_ignored = answer is not False and self._is_ignored(folder)
            if is_ignored and any(is_within(path, folder) for path in self._by_path):
                is_ignored = None  # before version 9, pytest enters one that holds a named path
            named = map(self._keeps_target, self._by_path.get(folder, ()))
            self._entered[folder] = any_of([all_of([answer, negated(is_ignored)]), *named])
        return self._entered[folder]

    def _is_ignored(self, path: str) -> Answer:
        plugins = self._suite.plugins_above(parent(path), self._config)
        plugins = [plugin for plugin in plugins if plugin.may_ignore_files]
        answer = self._is_ignored_by_settings(path, plugins)
        decided = {each for p in plugins if p.decides_on_files for each in p.ignores(path)}
        return answer if decided <= {answer} else None

    def _is_ignored_by_settings(self, path: str, plugins: list[Plugin]) -> Answer:
        if self._suite.tree.is_folder(path) and self._config.skips_folder(path):
            return True
        if not (plugins or self._ignored_globs or path in self._ignored_paths):
            return False
        answers = [self._ignored_paths.get(path, False)]
        answers += (answer for glob, answer in self._ignored_globs if fnmatchcase(path, glob))
        by_conftest = _is_ignored_by_conftest(path, plugins)
        if by_conftest and self._arguments.has("--noconftest", "--confcutdir"):
            by_conftest = None
        answer = any_of([*answers, by_conftest])
        return None if answer and self._arguments.unknown else answer  # an unknown word may name it

    @cached_property
    def _ignored_paths(self) -> dict[str, Answer]:
        targets = (
            t for word in self._arguments.values("--ignore") for t in self._places.targets(word)
        )
        ordered = sorted(targets, key=lambda target: target.is_certain)
        return {target.path: target.is_certain or None for target in ordered if not target.node}

    @cached_property
    def _ignored_globs(self) -> list[tuple[str, Answer]]:
        globs = map(self._places.exact, self._arguments.values("--ignore-glob"))
        return [("*", None) if glob is None else (glob, True) for glob in globs]


def _is_ignored_by_conftest(path: str, plugins: list[Plugin]) -> Answer:
    """pytest uses only the nearest `collect_ignore`, and the nearest `collect_ignore_glob`."""
    answers: list[Answer] = []
    for variable, matches in (("collect_ignore", str.__eq__), ("collect_ignore_glob", fnmatchcase)):
        lists = (p.ignored(variable) for p in plugins if base_name(p.module.path) == "conftest.py")
        for entry, is_certain in next((found for found in lists if found is not None), ()):
            if entry is None or matches(path, entry):
                answers.append((is_certain and entry is not None) or None)
    return any_of(answers)
