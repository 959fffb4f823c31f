"""Every pipeline as a file in one folder, for `render --all`."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pipegen.findings import refusal
from pipegen.render.pipeline import RenderedPipeline
from pipegen.text.source import read_bytes

MANIFEST = ".pipegen-rendered"
"""Lists the files that pipegen wrote, in the format of `sha256sum`."""


def folder_texts(pipelines: Iterable[RenderedPipeline], *, as_json: bool) -> dict[str, str]:
    """By file name, with the manifest."""
    texts: dict[str, str] = {}
    owners: dict[str, str] = {}
    for pipeline in pipelines:
        stem = "-".join([plan.platform, *plan.levels]) if (plan := pipeline.plan) else pipeline.name
        name = f"{stem}.{'json' if as_json else 'yml'}"
        if "/" in name or not name.isprintable():
            raise refusal("bad-name", f'{pipeline.name} cannot be written as the file "{name}"')
        if (first := owners.setdefault(name.lower(), pipeline.name)) != pipeline.name:
            raise refusal(
                "bad-name", f"{first} and {pipeline.name} would both be written as {name}"
            )
        texts[name] = pipeline.to_json() if as_json else pipeline.to_yaml()
    lines = (_manifest_line(name, text.encode()) for name, text in texts.items())
    return texts | {MANIFEST: "".join(f"{line}\n" for line in lines)}


def outdated_files(folder: Path, texts: Mapping[str, str]) -> list[Path]:
    """The files of an earlier run that `texts` no longer has. One that was edited is not listed."""
    if not (folder / MANIFEST).is_file():
        return []
    lines = read_bytes(folder / MANIFEST).decode(errors="replace").splitlines()
    gone = {line.partition("  ")[2] for line in lines} - texts.keys()
    return [
        path
        for path in sorted(folder.iterdir())
        if path.name in gone
        and path.is_file()
        and _manifest_line(path.name, path.read_bytes()) in lines
    ]


def _manifest_line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"
