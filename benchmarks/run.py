"""Time whole processes in alternating pairs, and print the figures for docs/performance.md."""

from __future__ import annotations

import argparse
import compileall
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from entry_step import entry_commands
from inventory_workload import LIKE_OMNI, Size, write_tested_project
from workload import write_catalogue, write_real_catalogue

HERE = Path(__file__).resolve().parent
PIPEGEN = str(Path(sys.executable).with_name("pipegen"))
_FLOOR = """
import ast, gc, pathlib, sys
gc.disable()
for path in pathlib.Path(sys.argv[1], "tests").rglob("*.py"):
    ast.parse(path.read_bytes())
"""

Command = list[str]


class Case(NamedTuple):
    title: str
    command: Command
    against: str
    baseline: Command
    target: float
    pairs: int = 3
    may_find_errors: bool = False
    """Whether it may exit with 1, as `check` does for a test that no job runs."""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def change_cases(scratch: Path, options: argparse.Namespace) -> Iterator[Case]:
    """What people wait for in a pull request. Each edit is undone before the next."""
    if options.tree:
        git(scratch, "clone", "--quiet", "--shared", str(options.tree.resolve()), ".")
    else:
        write_tested_project(scratch, LIKE_OMNI)
        commit_with_lock(scratch)
    floor = [sys.executable, "-c", _FLOOR, str(scratch)]

    def case(title: str, arguments: str, target: float) -> Case:
        command = pipegen(scratch, arguments)
        return Case(title, command, "the floor", floor, target, may_find_errors=target == 2)

    review = "review --base HEAD --no-fetch --dry-run"
    yield case("`check`", "check", 2)

    paths = git(scratch, "ls-files", "*.py").splitlines()
    product = [path for path in paths if not re.search("test|example|bench", path)]
    append(scratch / product[len(product) // 2], "\nEDITED = True\n")
    yield case("`diff`, product code edited", "diff", 0.75)
    changed = "render cuda --level ready --changed --base HEAD --no-fetch"
    yield case("`render --changed`, product code edited", changed, 0.75)
    yield case("`review`, product code edited", review, 2)
    git(scratch, "checkout", "--quiet", ".")

    limit = r"(timeout_in_minutes: \d+)"
    files = (scratch / path for path in git(scratch, "ls-files", "*platforms/*.yml").splitlines())
    timed = next(file for file in files if re.search(limit, file.read_text()))
    timed.write_text(re.sub(limit, r"\g<1>0", timed.read_text(), count=1))
    yield case("`diff`, a timeout edited", "diff", 0.75)
    git(scratch, "checkout", "--quiet", ".")

    tests = [path for path in paths if re.match(r"tests/(.*/)?test_[^/]*$", path)]
    append(scratch / tests[len(tests) // 2], "\n\ndef test_added():\n    assert True\n")
    yield case("`diff`, one test file edited", "diff", 1)
    yield case("`review`, one test file edited", review, 2)


def growth_cases(scratch: Path, options: argparse.Namespace) -> Iterator[Case]:
    for name, size in (("small", Size(125, 5000)), ("large", Size(1250, 50_000))):
        write_tested_project(scratch / name, size)
        commit_with_lock(scratch / name)
    small, large = (pipegen(scratch / name, "check") for name in ("small", "large"))
    title = "`check`, 1,250 jobs and 50,000 tests"
    yield Case(title, large, "a tenth of each", small, 12, pairs=1, may_find_errors=True)

    for count in (300, 3000):
        write_catalogue(root := scratch / str(count), count)
        commit_with_lock(root)
        paths = (f"app/model-{n % (count // 2)}/file_{n}.py\n" for n in range(count * 10 // 3))
        (root / "changed.txt").write_text("".join(paths))

    def case(title: str, arguments: str, against: str) -> Case:
        small, large = (pipegen(scratch / name, arguments) for name in ("300", "3000"))
        return Case(title, large, against, small, 10, pairs=1)

    select = "render cuda --level merge --changed-files changed.txt"
    yield case("Selecting, 3,000 jobs by 10,000 files", select, "a tenth of each")
    for file in scratch.glob("3*/platforms/cuda.yml"):
        file.write_text(file.read_text().replace("queue: h100", "queue: h200"))
    yield case("`diff`, 3,000 jobs with another queue", "diff", "300 jobs")


def start_cases(scratch: Path, options: argparse.Namespace) -> Iterator[Case]:
    write_real_catalogue(scratch)
    render = pipegen(scratch, "render cuda --level nightly")
    if options.against:
        other = [options.against, *render[1:]]
        yield Case(
            "`render`, 125 jobs in nine pipelines", render, "the other pipegen", other, 1, 21
        )
    bare = [sys.executable, "-c", "pass"]
    yield Case("`--version`", [PIPEGEN, "--version"], "a bare interpreter", bare, 4, 9)
    yield Case("`--help`", [PIPEGEN, "--help"], "a bare interpreter", bare, 4, 9)


def entry_cases(scratch: Path, options: argparse.Namespace) -> Iterator[Case]:
    write_real_catalogue(scratch)
    steps = entry_commands(scratch, scratch)
    yield Case("Entry step, cold", steps["cold"], "a venv and pip", steps["old"], 0.6)
    yield Case("Entry step, warm", steps["warm"], "a venv and pip", steps["old"], 0.1)


GROUPS: dict[str, Callable[[Path, argparse.Namespace], Iterator[Case]]] = {
    "change": change_cases,
    "growth": growth_cases,
    "start": start_cases,
    "entry": entry_cases,
}


def pipegen(root: Path, arguments: str) -> Command:
    return [PIPEGEN, "-C", str(root), *arguments.split()]


def git(root: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=root, text=True)


def commit_with_lock(root: Path) -> None:
    subprocess.run(pipegen(root, "lock"), check=True, capture_output=True)
    for arguments in ("init --quiet", "add .", "commit --quiet --message=base"):
        git(root, *arguments.split())


def append(file: Path, text: str) -> None:
    file.write_text(file.read_text(encoding="utf-8") + text, encoding="utf-8")


def measure(command: Command, may_find_errors: bool) -> Run:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        said = errors.read().decode(errors="replace")
    # An error that is about no file means that the command did not do its work.
    if process.returncode not in (0, may_find_errors) or re.search("(?m)^pipegen: error", said):
        sys.exit(f"failed: {' '.join(command)}\n{said[-2000:]}")
    megabytes = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return Run(seconds, usage.ru_utime + usage.ru_stime, megabytes)


def row(case: Case, options: argparse.Namespace) -> str:
    runs = [
        [measure(command, case.may_find_errors) for command in (case.command, case.baseline)]
        for _ in range(options.pairs or case.pairs)
    ]
    times = [[run.cpu_seconds if options.cpu else run.seconds for run in pair] for pair in runs]
    own, other = map(statistics.median, zip(*times, strict=True))
    ratio = statistics.median(ours / theirs for ours, theirs in times)
    # A child's figure starts at this process's own size, so small ones mean little.
    megabytes = max(ours.megabytes for ours, _ in runs)
    memory = f", {megabytes:.0f} MB" if megabytes > 100 else ""
    shown = f"**{ratio:.2f}**" if ratio > case.target else f"{ratio:.2f}"
    return (
        f"| {case.title} | {own:.2f} s{memory} | {case.against}, {other:.2f} s"
        f" | {shown} | {case.target} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--group", action="append", choices=GROUPS, help="default: all but entry, which is slow")
    add("--only", default="", metavar="TEXT", help="cases whose title holds TEXT")
    add("--tree", type=Path, help="a repository with a committed catalogue, for the group change")
    add("--against", metavar="PIPEGEN", help="another installed pipegen, for a plain render")
    add("--pairs", type=int, help="default: 1 to 21, by how long a case takes")
    add("--cpu", action="store_true", help="count CPU time, for a machine that is busy")
    options = parser.parse_args()
    compileall.compile_dir(HERE.parent / "pipegen", quiet=1)  # as pip does for a wheel
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # uv leaves the libraries to their first run
    print("| Case | Time | Against | Ratio | Target |\n|---|---|---|---|---|")
    for group in options.group or ("change", "growth", "start"):
        with tempfile.TemporaryDirectory() as scratch:
            for case in GROUPS[group](Path(scratch), options):
                if options.only in case.title:
                    print(row(case, options), flush=True)


if __name__ == "__main__":
    main()
