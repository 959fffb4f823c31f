"""Settings for selecting jobs by what changed."""

from __future__ import annotations

from pipegen.catalog.model import Model, Texts, field


class Changes(Model):
    ignore: Texts = field("If every changed file is one of these, nothing runs.", ())
    run_all: Texts = field("If any changed file is one of these, everything runs.", ())


class SelectionSettings(Model):
    changes: Changes | None = field("How `--changed` treats particular files.")
