"""`pytest --ignore a b` ignores only `a`, and runs `b`."""

from __future__ import annotations

from pipegen.findings import some_of
from pipegen.inventory.files import is_within
from pipegen.inventory.selection import Selection
from pipegen.rules.model import Report, Rule, Upload
from pipegen.rules.tests import pytest_calls
from pipegen.shell.calls import Word


def check(upload: Upload, report: Report) -> None:
    for each in pytest_calls(upload):
        for name, value, _, after in each.selection.own_arguments.options:
            is_exclusion = name in ("--ignore", "--deselect") and value and after
            if value and is_exclusion and _were_meant_too(each.selection, value, after):
                paths = some_of([word.text for word in after], 3)
                message = f"{name} takes one path, so pytest runs {paths}; repeat {name} for each"
                each.report(report, message, name)


def _were_meant_too(selection: Selection, excluded: Word, after: tuple[Word, ...]) -> bool:
    """`--ignore tests/slow tests` is fine, and so is `a --ignore a/slow b`."""

    def holds(outer: Word, inner: Word) -> bool:
        folder, path = (
            selection.places.exact(Word(w.text.partition("::")[0])) for w in (outer, inner)
        )
        return (
            folder is None
            or path is None
            or (is_within(path, folder) and outer.text != inner.text and "::" not in outer.text)
        )

    if not all(word.known for word in (excluded, *after)) or any(holds(w, excluded) for w in after):
        return False
    others = [word for word in selection.own_arguments.paths if word not in after]
    is_useless = not any(holds(other, excluded) for other in others)
    return (is_useless and not others) or any(holds(other, after[0]) for other in others)


RULE = Rule("ignore-many", "warning", "One `--ignore` before several paths", check, needs_tree=True)
