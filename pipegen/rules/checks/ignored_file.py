"""pipegen does not read backups and editors' leftovers. One that git tracks may hold real jobs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pipegen.catalog.files import is_passed_over, is_project_file
from pipegen.project import LoadedProject
from pipegen.repository.text_files import read_source
from pipegen.repository.tree import Tree
from pipegen.rules.model import Line, ProjectScope, Reporter, Rule
from pipegen.text.source import Source

_HAS_BACKUP_SUFFIX = re.compile(r"\.ya?ml[.~][^/]*$", re.IGNORECASE)
_HAS_DEFINITIONS = re.compile(r"^(?:jobs|groups|bases|hardware|setup) *:", re.MULTILINE)
_MESSAGE = (
    "git tracks this file, but pipegen does not read it, since its name is that of a backup or "
    "a hidden file; rename or remove it"
)


def check_project(scope: ProjectScope, report: Reporter) -> None:
    for source in _ignored_files(scope.project, scope.tree):
        report(Line(source, 1), _MESSAGE)


def _ignored_files(project: LoadedProject, tree: Tree | None) -> Iterator[Source]:
    if not tree:
        return
    below_top = project.files.root.resolve().parts[len(tree.repository.top.resolve().parts) :]
    prefix = "".join(f"{part}/" for part in below_top)
    for path in tree.modes:
        if path.startswith(f"{prefix}platforms/") and _is_ignored(path.removeprefix(prefix)):
            source = read_source(tree, path)
            if source and _HAS_DEFINITIONS.search(source.text):
                yield source


def _is_ignored(name: str) -> bool:
    is_copy = _HAS_BACKUP_SUFFIX.search(name) is not None and not is_project_file(name)
    return is_copy or is_passed_over(name)


RULE = Rule(
    "ignored-file",
    "warning",
    "A tracked catalogue file that pipegen takes for a backup",
    check_project=check_project,
    needs_tree=True,
)
