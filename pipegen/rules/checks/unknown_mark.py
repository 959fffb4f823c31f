"""A mark that is not registered. If it is a typo, `-m` quietly selects other tests than meant."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from pipegen.findings import nearest
from pipegen.inventory.collection.config import Config
from pipegen.inventory.collection.plugins import Plugin
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.commands.search import Search
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.files import parent
from pipegen.inventory.model import TestFile
from pipegen.rules.facts.tests import inventory_of, line_in, pytest_calls
from pipegen.rules.model import ProjectScope, Reporter, Rule, Upload

# What pytest and widely used plugins register. pipegen cannot see which plugins a job has.
_REGISTERED_ELSEWHERE = """
    skip skipif xfail parametrize usefixtures filterwarnings tryfirst trylast asyncio anyio trio
    timeout flaky forked xdist_group order run dependency depends repeat benchmark hypothesis
    no_cover django_db urls freeze_time vcr default_cassette block_network respx httpx_mock env
    mpi* limit_memory limit_leaks datafiles enable_socket disable_socket allow_hosts subtests
    execution_timeout setup_timeout teardown_timeout mpl_image_compare remote_data allure_* qt_*
    thread_unsafe parallel_threads iterations isolate random_order snapshot* celery ray_*
"""


def check(upload: Upload, report: Reporter) -> None:
    searches: dict[Search, TestSelection] = {}
    for each in pytest_calls(upload):
        selection = each.selection
        word, marks = selection.own_arguments.last("-m"), selection.filters.marks
        if word and marks and selection.knows_options:
            known = _registered(selection.config, selection.search.plugins)
            for name in sorted(marks.names):
                if not _is_in(name, known) and not _is_in_use(name, selection, known):
                    message = f'the mark "{name}" in -m is not registered{_hint(name, known)}'
                    each.report(report, message, name)
        if upload.settings is None:  # otherwise `check_project` sees every file
            searches.setdefault(selection.search, selection)
    for selection in searches.values():
        for file in selection.files:
            _check_file(selection.suite, file, selection.config, report)


def check_project(scope: ProjectScope, report: Reporter) -> None:
    if inventory := inventory_of(scope):
        for file in inventory.files:
            _check_file(inventory.suite, file, inventory.suite.configs.around(file.path), report)


def _check_file(suite: Suite, file: TestFile, config: Config, report: Reporter) -> None:
    for name, line, hint in _unregistered(suite, file, config):
        place = line_in(suite, file.path, line, f"mark.{name}")
        report(place, f'the mark "{name}" is not registered{hint}')


@lru_cache(maxsize=4096)
def _unregistered(suite: Suite, file: TestFile, config: Config) -> list[tuple[str, int, str]]:
    """A project that registers no marks at all is not asked to."""
    known = _registered(config, suite.plugins_above(parent(file.path), config))
    if not known and not config.is_strict:
        return []
    lines = {
        mark.name: group[0].line
        for group in reversed(file.alike.values())
        for case in group[0].cases
        for mark in case.marks
        if mark.name and mark.is_certain
    }
    return [
        (name, line, _hint(name, known)) for name, line in lines.items() if not _is_in(name, known)
    ]


def _registered(config: Config, plugins: Iterable[Plugin]) -> frozenset[str]:
    if config.problem:
        return frozenset("*")
    return config.markers.union(*(plugin.markers for plugin in plugins))


@lru_cache(maxsize=4096)
def _is_in(name: str, known: frozenset[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in (*known, *_REGISTERED_ELSEWHERE.split()))


def _is_in_use(name: str, selection: TestSelection, known: frozenset[str]) -> bool:
    """If the project registers no marks, report only a mark that no test has."""
    if known or selection.config.is_strict:
        return False
    suite, search = selection.suite, selection.search
    added = (name for plugin in search.plugins for name in plugin.added_marks)
    in_files = suite.shared((_marks_in, search), lambda: _marks_in(search.test_files))
    anywhere = suite.shared(_marks_in, lambda: _marks_in(suite.read_all(suite.files)))
    return any(fnmatchcase(name, glob) for glob in {*added, *in_files, *anywhere})


def _marks_in(files: Iterable[TestFile]) -> set[str]:
    return {name for file in files for name in (file.mark_names if file.is_complete else "*")}


def _hint(name: str, known: frozenset[str]) -> str:
    meant = nearest(name, sorted(known), 0.75)
    return f'; did you mean "{meant}"?' if meant else ""


RULE = Rule(
    "unknown-mark",
    "warning",
    "A mark in `-m` or on a test that is not registered",
    check,
    check_project,
    needs_tree=True,
)
