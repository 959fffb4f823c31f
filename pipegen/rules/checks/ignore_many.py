"""`pytest --ignore a b` ignores only `a`, and runs `b`."""

from __future__ import annotations

from pipegen.findings import some_of
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.files import is_within
from pipegen.rules.facts.tests import pytest_calls
from pipegen.rules.model import Reporter, Rule, Upload
from pipegen.shell.calls import Word

_EXCLUSIONS = ("--ignore", "--deselect")


def check(upload: Upload, report: Reporter) -> None:
    for each in pytest_calls(upload):
        for name, value, _, after in each.selection.own_arguments.options:
            if name in _EXCLUSIONS and value and after and _is_slip(each.selection, value, after):
                paths = some_of([word.text for word in after], 3)
                message = f"{name} takes one path, so pytest runs {paths}; repeat {name} for each"
                each.report(report, message, name)


def _is_slip(selection: TestSelection, excluded: Word, after: tuple[Word, ...]) -> bool:
    """`--ignore tests/slow tests` is fine, and so is `a --ignore a/slow b`."""
    paths = selection.own_arguments.paths
    places = {
        w: selection.places.exact(Word(w.text.partition("::")[0])) for w in (excluded, *paths)
    }
    if not all(word.known and place for word, place in places.items()):
        return False

    def holds(outer: Word, inner: Word) -> bool:
        is_whole = "::" not in outer.text and outer.text != inner.text
        return is_whole and is_within(places[inner] or "", places[outer] or "")

    if any(holds(word, excluded) for word in after):
        return False
    others = [word for word in paths if word not in after]
    return not others or any(holds(other, after[0]) for other in others)


RULE = Rule("ignore-many", "warning", "One `--ignore` before several paths", check, needs_tree=True)
