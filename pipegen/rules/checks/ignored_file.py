"""pipegen does not read backups and editors' leftovers. One that git tracks may hold real jobs."""

from __future__ import annotations

import re

from pipegen.catalog.files import is_passed_over, is_project_file
from pipegen.rules.model import Line, ProjectScope, Report, Rule
from pipegen.rules.tracked import read_source

_HAS_BACKUP_SUFFIX = re.compile(r"\.ya?ml[.~][^/]*$", re.IGNORECASE)
_HAS_DEFINITIONS = re.compile(r"^(?:jobs|groups|bases|hardware|setup) *:", re.MULTILINE)


def check_project(scope: ProjectScope, report: Report) -> None:
    if not (tree := scope.tree):
        return
    root, top = scope.project.files.root.resolve(), tree.repository.top.resolve()
    prefix = "".join(f"{part}/" for part in root.parts[len(top.parts) :])
    for path in tree.modes:
        if not path.startswith(f"{prefix}platforms/"):
            continue
        name = path.removeprefix(prefix)
        is_ignored = is_passed_over(name) or (
            _HAS_BACKUP_SUFFIX.search(name) and not is_project_file(name)
        )
        source = read_source(tree, path) if is_ignored else None
        if source and _HAS_DEFINITIONS.search(source.text):
            message = (
                "git tracks this file, but pipegen does not read it, since its name is that of a "
                "backup or a hidden file; rename or remove it"
            )
            report(Line(source, 1), message)


RULE = Rule(
    "ignored-file",
    "warning",
    "A tracked catalogue file that pipegen takes for a backup",
    check_project=check_project,
    needs_tree=True,
)
