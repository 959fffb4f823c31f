"""Start a project: a small, commented catalogue that renders at once, and its entry steps.

In a project that exists, --pipegen adds only the entry steps and --gate only the gate.
No file is ever overwritten.

pipegen init
pipegen init .buildkite --pipegen https://HOST/pipegen.repository.git --gate
"""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipegen.catalog.files import LOCK_FILE, ROOT_CANDIDATES, ProjectFiles, is_project_file
from pipegen.catalog.json_schema import FILE_MODELS, json_schema
from pipegen.cli.output import json_text, note, undo_interrupted_write, write_files, writing_to
from pipegen.cli.workspace import read_input
from pipegen.findings import Finding, raise_errors, refusal
from pipegen.lock.model import lock_of
from pipegen.lock.text import format_lock
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError, Repository
from pipegen.starter import scaffold
from pipegen.starter.origin import git_url, running_origin, without_credentials

_UNPINNED = "HEAD moves with every push; pin a commit with --pipegen-ref"
_ASK_FOR_URL = "this pipegen has no git origin; name one with `init --pipegen URL`"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default=".", help="where platforms/ goes; default: here"
    )
    parser.add_argument(
        "--pipegen",
        metavar="URL",
        help="the git URL that the entry steps install; default: where this pipegen came from",
    )
    parser.add_argument(
        "--pipegen-ref", metavar="REF", help="the commit, tag or branch; default: this commit"
    )
    parser.add_argument(
        "--constraints", metavar="FILE", help="a pip constraints file that pins the dependencies"
    )
    parser.add_argument(
        "--gate", action="store_true", help="reject CUDA-only calls before any job runs"
    )


def run(args: Namespace) -> int:
    folder = Path(args.folder)
    with writing_to(folder):
        undo_interrupted_write(folder / ".buildkite")
        return _start(folder, args)


def _start(folder: Path, args: Namespace) -> int:
    existing = _existing_project(folder)
    wants_entry_steps = (args.pipegen, args.pipegen_ref, args.constraints) != (None, None, None)
    if existing and not (existing.has_settings and (args.gate or wants_entry_steps)):
        first = existing.root / existing.names("platforms")[0]
        raise refusal("project-exists", f"{first} exists, so nothing was written")
    root = existing.root if existing else folder
    in_checkout = _from_checkout(root)
    texts = {} if existing else _catalogue(scaffold.gate_step(in_checkout) if args.gate else "")
    if args.gate:
        texts |= scaffold.gate_files()
    install, remarks = _what_to_install(args) if wants_entry_steps or not existing else ({}, [])
    if install:
        texts |= scaffold.entry_files(existing or scaffold.starter(), in_checkout, install)
    elif wants_entry_steps:
        raise refusal("no-origin", _ASK_FOR_URL)
    if not existing:
        texts[LOCK_FILE] = _lock_text(root, texts)
    raise_errors(
        Finding.unplaced("file-exists", f"{root / name} exists, so nothing was written")
        for name in texts
        if os.path.lexists(root / name)
    )
    write_files(root, texts)
    for name in sorted(texts, key=lambda name: (name == LOCK_FILE, name)):
        note(f"wrote {root / name}")
    for remark in remarks:
        note(remark)
    if not existing:
        note("next: pipegen render cuda --level ready")
    elif args.gate:
        note("next: add this to `setup` in each platform's file:")
        for line in scaffold.gate_step(in_checkout).splitlines():
            note(line)
    return 0


def _what_to_install(args: Namespace) -> tuple[dict[str, str], list[str]]:
    """The vars of the entry steps, if they are known, and what the user should know about them."""
    origin = running_origin()
    if args.pipegen is not None:
        given = _given_url(args.pipegen)
    elif origin:
        given = origin.url
    else:
        return {}, [f"wrote no entry steps: {_ASK_FOR_URL}"]
    url = without_credentials(given)
    default_ref = origin.commit if origin else "HEAD"
    ref = default_ref if args.pipegen_ref is None else args.pipegen_ref
    install = {"pipegen": url, "pipegen_ref": ref}
    remarks = [f"the entry steps install {url}@{ref}"]
    if url != given:
        remarks.append("the URL's credentials were left out; set them up in git on the agents")
    if url.startswith("file:"):
        remarks.append("only this machine has that folder; for other agents use --pipegen URL")
    if args.pipegen_ref is None and (warning := origin.warning if origin else _UNPINNED):
        remarks.append(warning)
    if args.constraints is not None:
        read_input(args.constraints)
        install["constraints"] = _from_checkout(Path(args.constraints), args.constraints).as_posix()
    return install, remarks


def _given_url(address: str) -> str:
    url = git_url(address, Path())
    # The message does not show the URL: the `@` may follow a password that has a `/` in it.
    if re.search(r"://.*/.*@|#", url):
        message = "--pipegen takes a URL with no @REF or # in its path; use --pipegen-ref for a ref"
        raise refusal("bad-value", message)
    return url


def _lock_text(root: Path, texts: dict[str, str]) -> str:
    """The folder may already have templates, which the lock depends on."""
    new = {name: text.encode() for name, text in texts.items() if is_project_file(name)}
    project = LoadedProject.load(ProjectFiles(root, {**ProjectFiles.read(root).contents, **new}))
    return format_lock(lock_of(project, project.pipelines()))


def _existing_project(folder: Path) -> ProjectFiles | None:
    candidates = (ProjectFiles.read(folder / candidate) for candidate in ROOT_CANDIDATES)
    return next((files for files in candidates if files.names("platforms")), None)


def _catalogue(setup_step: str) -> dict[str, str]:
    schemas = {f"platforms/schema/{k}.json": json_text(json_schema(k)) for k in FILE_MODELS}
    return scaffold.catalogue(setup_step) | schemas


def _from_checkout(root: Path, outside_git: str = ".") -> Path:
    """`root` as a Buildkite job would name it, from the top of the repository."""
    root = root.resolve()
    nearest = next(folder for folder in (root, *root.parents) if folder.is_dir())
    try:
        return root.relative_to(Repository.around(nearest).top)
    except (GitError, ValueError):
        return Path(root.name if root.name in ROOT_CANDIDATES else outside_git)
