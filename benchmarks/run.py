"""Time whole processes in alternating pairs, and print the table of docs/performance.md."""

from __future__ import annotations

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml
from workload import write_catalogue

HERE = Path(__file__).resolve().parent
PIPEGEN = str(Path(sys.executable).with_name("pipegen"))

Command = list[str]


class Case(NamedTuple):
    title: str
    command: Command
    against: str
    baseline: Command
    target: float


class Run(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: Command) -> Run:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {' '.join(command)}")
    return Run(seconds, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024))


def cases(scratch: Path) -> Iterator[Case]:
    render, changed, peer = {}, {}, {}
    for count in (300, 3000):
        root = scratch / str(count)
        write_catalogue(root, count)
        paths = (f"app/model-{n % (count // 2)}/file_{n}.py\n" for n in range(count * 10 // 3))
        (root / "changed.txt").write_text("".join(paths))
        render[count] = [PIPEGEN, "-C", str(root), "render", "cuda", "--level", "merge"]
        changed[count] = [*render[count], "--changed-files", "changed.txt"]
        peer[count] = [sys.executable, str(HERE / "peer.py"), str(count)]
    if output_of(render[300]) != output_of(peer[300]):
        sys.exit("the peer does not build the same steps")
    for count in render:
        shutil.copytree(scratch / str(count), scratch / f"edited-{count}")
        commit_and_edit(scratch / f"edited-{count}", "cuda.yml", "queue: h100", "queue: h200")

    example = scratch / "example"
    shutil.copytree(HERE.parent / "platforms", example / "platforms")
    shutil.copytree(example, edited := scratch / "edited")
    commit_and_edit(edited, "amd.yml", "amd-mi300-", "amd-mi325-")
    one_render = [PIPEGEN, "-C", str(example), "render", "amd", "--level", "merge"]
    diff = {count: [PIPEGEN, "-C", str(scratch / f"edited-{count}"), "diff"] for count in render}
    bare = [sys.executable, "-c", "pass"]

    yield Case("`render`, 300 jobs", render[300], "the peer", peer[300], 0.7)
    yield Case("`render`, 3,000 jobs", render[3000], "the peer", peer[3000], 0.5)
    yield Case("`render`, 3,000 jobs", render[3000], "300 jobs", render[300], 8)
    check = [PIPEGEN, "-C", str(example), "check"]
    yield Case("`check`, the example", check, "one `render`", one_render, 2)
    yield Case(
        "`diff`, the example", [PIPEGEN, "-C", str(edited), "diff"], "one `render`", one_render, 3
    )
    yield Case("`--version`", [PIPEGEN, "--version"], "a bare interpreter", bare, 4)
    yield Case("`--help`", [PIPEGEN, "--help"], "a bare interpreter", bare, 4)
    yield Case(
        "selecting, 3,000 jobs by 10,000 files", changed[3000], "a tenth of each", changed[300], 10
    )
    yield Case("`diff`, 3,000 jobs", diff[3000], "300 jobs", diff[300], 10)


def commit_and_edit(root: Path, file: str, old: str, new: str) -> None:
    git = [
        "git",
        "-C",
        str(root),
        "-c",
        "user.name=benchmark",
        "-c",
        "user.email=b@example.invalid",
    ]
    for arguments in (["init", "-q"], ["add", "platforms"], ["commit", "-qm", "base"]):
        subprocess.run([*git, *arguments], check=True)
    path = root / "platforms" / file
    path.write_text(path.read_text().replace(old, new))


def output_of(command: Command) -> object:
    return yaml.safe_load(subprocess.run(command, check=True, capture_output=True).stdout)


def row(case: Case, pairs: int) -> str:
    measure(case.command), measure(case.baseline)  # fills the file cache
    runs = [(measure(case.command), measure(case.baseline)) for _ in range(pairs)]
    own, other = (
        statistics.median(run.seconds for run in side) for side in zip(*runs, strict=True)
    )
    ratio = statistics.median(ours.seconds / theirs.seconds for ours, theirs in runs)
    memory = f", {max(ours.megabytes for ours, _ in runs):.0f} MB" if "3,000" in case.title else ""
    return (
        f"| {case.title} | {own:.2f} s{memory} | {case.against}, {other:.2f} s"
        f" | {ratio:.2f} | {case.target:g} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=9)
    parser.add_argument("--only", default="", metavar="TEXT", help="cases whose title holds TEXT")
    args = parser.parse_args()
    compileall.compile_dir(HERE.parent / "pipegen", quiet=1)  # as pip does for a wheel
    print("| Case | Time | Against | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases(Path(scratch)):
            if args.only in case.title:
                print(row(case, args.pairs), flush=True)


if __name__ == "__main__":
    main()
