"""Which files pytest opens for a command."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from pipegen.inventory.arguments import Arguments
from pipegen.inventory.config import Config
from pipegen.inventory.files import base_name, is_within, joined, parent, upwards
from pipegen.inventory.places import Places, Target
from pipegen.inventory.plugins import Plugin
from pipegen.inventory.suite import Suite
from pipegen.pytest_expression import Answer, all_of, any_of, negated
from pipegen.shell.calls import Word


class Search:
    def __init__(self, suite: Suite, places: Places, config: Config, arguments: Arguments) -> None:
        self._suite = suite
        self._places = places
        self._config = config
        self._arguments = arguments
        self._entered: dict[tuple[str, str], Answer] = {}

    @cached_property
    def targets(self) -> list[Target]:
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
            possible.append(Target(".", is_certain=False))
        return [*named, *possible]

    def _default(self) -> list[Target]:
        places, paths = self._places, []
        if places.cwd is not None and places.folder == self._config.folder:
            globs = (joined(places.folder, glob) for glob in self._config.words("testpaths"))
            paths = [path for glob in globs for path in places.files.glob(glob, recursive=True)]
        return [Target(path, is_certain=places.knows_cwd) for path in paths or [places.folder]]

    def _modules(self, word: Word) -> Iterator[Target]:
        """With `--pyargs`, the package that runs may be an installed copy."""
        name = word.value.partition("::")[0].removesuffix(".py").replace(".", "/")
        anywhere = self._places._replace(cwd=None)
        yield from anywhere.targets(Word.of(f"{name}.py")) or anywhere.targets(Word.of(name))

    @cached_property
    def files(self) -> list[str]:
        """Every file that may be opened. No test file is read for this."""
        tree, found = self._suite.tree, set()
        for target in self.targets:
            if tree.is_folder(target.path):
                found.update(self._suite.test_files_in(target.path, self._config))
            elif tree.is_file(target.path) and target.path.endswith(".py"):
                found.add(target.path)
        return sorted(path for path in found if self.reaches(path))

    def reaches(self, path: str) -> list[tuple[str, Answer]]:
        """The nodes of a file that the command asks for; "" is the whole file."""
        found: list[tuple[str, Answer]] = []
        for above in upwards(path):
            for target in self._by_path.get(above, ()):
                # pytest 9 drops a path that lies in another. Older versions do not.
                answer: Answer = (target.is_certain and not self._is_in_another(above)) or None
                if above != path:
                    answer = self._config.is_test_file(path) and all_of(
                        [answer, self._enters(path, above)]
                    )
                if answer is not False:
                    found.append((target.node if above == path else "", answer))
        return found

    def covers(self, path: str) -> bool:
        """Whether the file lies in one of the command's paths, even if it is then ignored."""
        return any(above in self._by_path for above in upwards(path))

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
    def _by_path(self) -> dict[str, list[Target]]:
        by_path: dict[str, list[Target]] = {}
        for target in self.targets:
            by_path.setdefault(target.path, []).append(target)
        return by_path

    def _is_in_another(self, path: str) -> bool:
        return path != "." and self.covers(parent(path))

    def _enters(self, path: str, start: str) -> Answer:
        """Whether pytest gets from the folder `start` down to the path."""
        if path == start:
            return True
        if (path, start) not in self._entered:
            above = self._enters(parent(path), start)
            is_wanted = above is not False and negated(self.is_ignored(path))
            if is_wanted is False and any(is_within(t.path, path) for t in self.targets):
                is_wanted = None  # before version 9, pytest enters a folder that holds a named path
            self._entered[path, start] = all_of([above, is_wanted])
        return self._entered[path, start]

    def is_ignored(self, path: str) -> Answer:
        plugins = self._suite.plugins_above(parent(path), self._config)
        if any(plugin.decides_on_files for plugin in plugins):
            return None
        if self._suite.tree.is_folder(path) and self._config.skips_folder(path):
            return True
        answers = [self._ignored_paths.get(path, False)]
        answers += (answer for glob, answer in self._ignored_globs if fnmatchcase(path, glob))
        by_conftest = _is_ignored_by_conftest(path, plugins)
        if by_conftest and self._arguments.has("--noconftest", "--confcutdir"):
            by_conftest = None
        answer = any_of([*answers, by_conftest])
        return None if answer and self._arguments.unknown else answer  # they may name the path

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
    """Of each of the two lists, only the nearest counts."""
    answers: list[Answer] = []
    for variable, matches in (("collect_ignore", str.__eq__), ("collect_ignore_glob", fnmatchcase)):
        lists = (p.ignored(variable) for p in plugins if base_name(p.module.path) == "conftest.py")
        for entry, is_certain in next((found for found in lists if found is not None), ()):
            if entry is None or matches(path, entry):
                answers.append((is_certain and entry is not None) or None)
    return any_of(answers)
