"""Where in the repository Python may find a module."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from pipegen.inventory.collection.config import PROJECT_FILES, Configs
from pipegen.inventory.files import TOP, Files, base_name, joined, parent, upwards

INIT = "__init__.py"


class ModuleFinder:
    def __init__(self, files: Files, configs: Configs) -> None:
        self._files = files
        self._configs = configs

    def roots(self, importer: str) -> Iterator[str]:
        """The folders that may be on `sys.path` when `importer` runs, the likeliest first."""
        for folder in upwards(parent(importer)):
            if folder == TOP or not self._files.is_file(joined(folder, INIT)):
                yield folder
        config = self._configs.around(importer)
        yield from (joined(config.folder, folder) for folder in config.words("pythonpath"))
        yield from self._installed

    def module_in(self, folder: str, name: str, may_be_folder: bool) -> str | None:
        """The module's file. For a namespace package, the `__init__.py` that it does not have."""
        stem = name if folder == TOP else f"{folder}/{name}"
        for path in (f"{stem}/{INIT}", f"{stem}.py"):
            if self._files.is_file(path):
                return path
        return f"{stem}/{INIT}" if may_be_folder and self._files.is_folder(stem) else None

    @cached_property
    def _installed(self) -> list[str]:
        projects = (parent(p) for p in self._files.tree.modes if base_name(p) in PROJECT_FILES)
        return [
            joined(folder, below) for folder in sorted({TOP, *projects}) for below in (".", "src")
        ]


def package_of(importer: str, level: int) -> str:
    """The `__init__.py` at which a relative import with `level` dots starts."""
    return joined(parent(importer), "../" * (level - 1) + INIT)
