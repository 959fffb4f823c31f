"""The texts of a new project's files, by their paths below its root."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from pipegen.buildkite.emit import inline_text, to_yaml
from pipegen.catalog.bundled import BUNDLED
from pipegen.catalog.files import ROOT_CANDIDATES, ProjectFiles
from pipegen.findings import Finding, PipegenError
from pipegen.project import LoadedProject

_GATE_SCRIPT = "platforms/portability.sh"
_GATE_FILES = (_GATE_SCRIPT, "platforms/portability.toml")
_EXAMPLE_OLD_FILE = re.compile(r'^(?="app/)', re.MULTILINE)
_ENTRY_HEADER = """\
# The first step of a build on {platform}. Set `queue` to one whose agents have Python and git.
# In the Buildkite pipeline's settings, run: buildkite-agent pipeline upload {path}
"""


def starter() -> ProjectFiles:
    return ProjectFiles.read(Path(__file__).parent)


def catalogue(setup_step: str) -> dict[str, str]:
    """`setup_step`, unless it is empty, becomes each platform's first."""
    texts = {name: content.decode() for name, content in starter().contents.items()}
    for name, text in texts.items():
        if setup_step and "\nhardware:\n" in text:
            before, _, steps = text.partition("\nsetup:\n")
            texts[name] = f"{before}\nsetup:\n{setup_step}{steps}"
    return texts


def gate_files() -> dict[str, str]:
    """The example's own, with its one old file left as a comment."""
    texts = {name: (BUNDLED / name).read_text(encoding="utf-8") for name in _GATE_FILES}
    return {name: _EXAMPLE_OLD_FILE.sub("# ", text) for name, text in texts.items()}


def gate_step(in_checkout: Path) -> str:
    command = shlex.join(["sh", (in_checkout / _GATE_SCRIPT).as_posix()])
    return (
        "  portability:\n"
        "    label: Portability gate\n"
        "    queue: cpu\n"
        "    timeout_in_minutes: 5\n"
        "    commands:\n"
        f"      - {inline_text(command)}\n"
    )


def entry_files(files: ProjectFiles, in_checkout: Path, install: dict[str, str]) -> dict[str, str]:
    """The `entry` pipeline of each platform, as a file: a build has no pipegen before it.

    `install` has the template's vars that say which pipegen to install.
    """
    variables: dict[str, object] = {"queue": "cpu", "cache": True, **install}
    if in_checkout.as_posix() not in ROOT_CANDIDATES:
        variables["directory"] = in_checkout.as_posix()
    folder = "" if in_checkout.name == ".buildkite" else ".buildkite/"
    texts = {}
    for platform in LoadedProject.load(files).catalog.platforms:
        name = f"{folder}entry-{platform}.yml"
        header = _ENTRY_HEADER.format(platform=platform, path=(in_checkout / name).as_posix())
        texts[name] = header + _render_entry(platform, variables)
    return texts


def _render_entry(platform: str, variables: dict[str, object]) -> str:
    settings = {
        "version": 1,
        "levels": ["any"],
        "pipelines": {
            f"{platform}-entry": {"template": "entry", "vars": {"platform": platform, **variables}}
        },
    }
    contents = {
        "platforms/pipegen.yml": to_yaml(settings).encode(),
        f"platforms/{platform}.yml": b"hardware: {}",
    }
    try:
        [pipeline] = LoadedProject.load(ProjectFiles(Path(), contents)).pipelines()
    except PipegenError as error:
        # These settings are in no file, so a finding can only be about the options.
        raise PipegenError(Finding.unplaced(f.rule, f.message) for f in error.findings) from None
    return pipeline.to_yaml()
