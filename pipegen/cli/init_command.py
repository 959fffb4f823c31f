"""Start a project: jobs that run the repository's tests, and the steps that upload and review them.

Run it again to add what is missing, such as the entry step of a new platform.
No file is ever overwritten.

pipegen init --queue cpu
pipegen init .buildkite --platform cuda,amd --pipegen https://HOST/pipegen.git --gate
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipegen.cli.output import UsageError, note, undo_interrupted_write, write_files, writing_to
from pipegen.cli.workspace import comma_separated
from pipegen.starter.entry_steps import DEFAULT_QUEUE
from pipegen.starter.scaffold import PLATFORMS, InitOptions, Scaffold


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default=".", help="where platforms/ goes; default: here"
    )
    parser.add_argument(
        "--platform",
        action="extend",
        type=comma_separated,
        metavar="NAME,...",
        help=f"only these platforms; default: {', '.join(PLATFORMS)}, or those of the project",
    )
    parser.add_argument(
        "--queue",
        metavar="NAME",
        help=f"the queue of the entry and review steps; default: {DEFAULT_QUEUE}",
    )
    parser.add_argument(
        "--pipegen",
        metavar="URL",
        help="the git URL that the launcher installs; default: where this pipegen came from",
    )
    parser.add_argument(
        "--pipegen-ref", metavar="REF", help="the commit, tag or branch; default: this commit"
    )
    parser.add_argument(
        "--constraints",
        type=Path,
        metavar="FILE",
        help="a pip constraints file that pins the dependencies",
    )
    parser.add_argument(
        "--gate", action="store_true", help="reject CUDA-only calls before any job runs"
    )


def run(args: Namespace) -> int:
    if "" in (args.queue, args.pipegen_ref):
        raise UsageError("--queue and --pipegen-ref need a name")
    options = InitOptions(
        platforms=list(dict.fromkeys(map(str.lower, args.platform or ()))),
        queue=args.queue,
        url=args.pipegen,
        ref=args.pipegen_ref,
        constraints=args.constraints,
        gate=args.gate,
    )
    folder = Path(args.folder)
    with writing_to(folder):
        undo_interrupted_write(folder / ".buildkite")
        scaffold = Scaffold(folder, options)
        write_files(scaffold.root, scaffold.texts)
    for name in sorted(scaffold.texts):
        note(f"wrote {scaffold.root / name}")
    if not scaffold.texts:
        note("no file is missing, so nothing was written")
    for text in scaffold.notes:
        note(text)
    return 0
