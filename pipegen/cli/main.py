"""Parse the arguments, run one command, and turn a refusal into an exit status."""

from __future__ import annotations

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pipegen import __version__
from pipegen.cli.commands import COMMANDS, add_project_options, command_parser

_EPILOG = """\
try it:
  pipegen --example list
  pipegen --example render amd --level merge

`pipegen COMMAND --help` describes a command.
exit status: 0 fine, 1 findings or bad input, 2 wrong usage"""

_INTERRUPTED = 130


def run() -> None:
    """The program's entry point."""
    # A run is short and makes few reference cycles. Collecting them doubles a large load's time.
    gc.disable()
    # Without this, pydantic reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    _guard_closed_streams()
    try:
        status = main(sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        status = 1
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        advice = "this is a bug; run with PYTHONDEVMODE=1 to see where"
        print(f"pipegen: error: {error!r}; {advice} [internal-error]", file=sys.stderr)
        status = 1
    gc.freeze()  # skips a slow garbage collection at exit
    # Python flushes both streams at exit, and would exit with 120 if one of them is broken.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


def _guard_closed_streams() -> None:
    """Open /dev/null for each closed stream, so that no file gets that stream's descriptor."""
    for stream, mode in ((sys.stdin, os.O_WRONLY), (sys.stdout, os.O_RDONLY)):
        if stream is None:
            os.open(os.devnull, mode)  # with the wrong mode, so that using it still fails
    if sys.stderr is None:  # `print` would fall back to stdout
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115


def main(argv: list[str]) -> int:
    overview = _overview()
    args = overview.parse_args(argv)
    if args.command is None:
        overview.print_help(sys.stderr)
        return 2

    from pipegen.cli.output import UsageError, report
    from pipegen.findings import PipegenError, suggest

    if args.command not in COMMANDS:
        overview.error(f'unknown command "{args.command}"{suggest(args.command, COMMANDS)}')
    parser = command_parser(args.command)
    parser.parse_intermixed_args(args.arguments, args)
    try:
        args.first_folder = _enter(args.folders or ())
        _trust_checkout(args.first_folder)
        return int(args.run(args))
    except UsageError as error:
        parser.error(str(error))
    except PipegenError as error:
        report(error.findings)
        return 1


def _enter(folders: Sequence[str]) -> str:
    """Follow -C. Returns the folder before that, since the agent's paths are relative to it."""
    from pipegen.findings import refusal

    first_folder = os.curdir
    with suppress(OSError):
        first_folder = os.getcwd()  # noqa: PTH109
    folder = "the working folder"
    try:
        for folder in folders:
            os.chdir(folder)
        os.getcwd()  # noqa: PTH109 (it fails if the folder has been deleted)
    except OSError as error:
        raise refusal("no-project", f"cannot enter {folder}: {error.strerror}") from None
    return first_folder


def _trust_checkout(first_folder: str) -> None:
    if checkout := os.environ.get("BUILDKITE_BUILD_CHECKOUT_PATH"):
        from pipegen.repository.git import Repository  # a plain render needs no git

        Repository.build_checkout = Path(first_folder, checkout)


def _overview() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="pipegen",
        usage="pipegen [-C DIR] [--example] COMMAND ...",
        description=f"Buildkite pipelines from one catalogue of jobs.\n\ncommands:\n{commands}",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pipegen {__version__}")
    parser.add_argument("command", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    add_project_options(parser)
    return parser
