"""The names by which a user means tests: a folder, a file, a class or a test's id."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator
from itertools import accumulate

from pipegen.findings import refusal, suggest
from pipegen.inventory.files import upwards
from pipegen.inventory.model import TestFunction
from pipegen.inventory.runs import Inventory


def normalized(name: str) -> str:
    """As `names_for` spells it."""
    path, colons, node = name.partition("::")
    return posixpath.normpath(path) + colons + node


def names_for(test: TestFunction) -> Iterator[str]:
    """The test's id, and every class, file and folder that holds it."""
    yield from reversed(list(accumulate((test.file, *test.name.split("::")), "{}::{}".format))[1:])
    yield from upwards(test.file)


def tests_named(inventory: Inventory, given: Iterable[str]) -> list[TestFunction]:
    """A path starts at the working folder, or else at the top of the repository."""
    top = inventory.suite.tree.tree.repository.top
    known = {name for test in inventory.tests for name in names_for(test)}
    known.update(file.path for file in inventory.files)
    wanted = set()
    for written in given:
        path, colons, node = written.partition("::")
        node = colons + node.partition("[")[0]
        spellings = [
            normalized(each + node) for each in (os.path.relpath(path or "?", top), path or "?")
        ]
        if not (name := next(filter(known.__contains__, spellings), None)):
            near = sorted(name for name in known if ("::" in name) == bool(colons))
            raise refusal("unknown-test", f'no test is in "{written}"{suggest(written, near)}')
        wanted.add(name)
    return [test for test in inventory.tests if not wanted.isdisjoint(names_for(test))]
