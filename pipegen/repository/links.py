"""Symbolic links give a file several names. A job may watch it under any of them."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from pipegen.repository.git import GitError
from pipegen.repository.paths import PathIndex
from pipegen.repository.tree import Tree, lineage

_MOST_ALIASES = 200_000


def tracked_index(tree: Tree) -> PathIndex:
    """Every name under which a change to the tree can show up."""
    outside = (link for link in tree.links if tree.resolve(link).split("/")[0] == "..")
    return index_with_aliases(tree.modes, {*tree.submodules, *outside}, tree.links)


def all_links(tree: Tree) -> dict[str, str]:
    """The links of the tree and of its checked-out submodules, which may point back into it."""
    links = dict(tree.links)
    for path in tree.submodules:
        with suppress(GitError):
            for link, target in all_links(tree.submodule(path)).items():
                links[f"{path}/{link}"] = posixpath.normpath(f"{path}/{target}")
    return links


def index_with_aliases(
    files: Iterable[str], folders: Collection[str], links: Mapping[str, str]
) -> PathIndex:
    """The files and folders, also under each name that links give them."""
    if not links:
        return PathIndex(files, folders)
    by_target: dict[str, list[str]] = {}
    for link, target in links.items():
        by_target.setdefault(target, []).append(link)

    def aliases(path: str, is_folder: bool) -> Iterator[tuple[str, str]]:
        """Each link that leads to the path or into it, and the name that it gives."""
        yield from ((link, f"{link}/{path}") for link in by_target.get(".", ()))
        for part in lineage(path):
            yield from ((link, link + path[len(part) :]) for link in by_target.get(part, ()))
        if is_folder:
            yield from ((link, link) for link, to in links.items() if to.startswith(f"{path}/"))

    names = dict.fromkeys(files, False) | dict.fromkeys(folders, True)
    limit = len(names) + _MOST_ALIASES
    # Links may form a cycle, so each link is followed at most once for a name.
    pending: list[tuple[str, tuple[str, ...]]] = [(path, ()) for path in names]
    for path, used in pending:
        for link, alias in aliases(path, names[path]):
            if link not in used and (alias not in names or names[path] > names[alias]):
                names[alias] = names[path]
                pending.append((alias, (*used, link)))
        if len(names) > limit:
            return PathIndex(names, [*folders, *links])
    return PathIndex(names, (path for path, is_folder in names.items() if is_folder))
