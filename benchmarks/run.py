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
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml
from entry_step import entry_commands
from inventory_workload import write_tested_project
from workload import write_catalogue, write_real_catalogue, write_wide_catalogue

HERE = Path(__file__).resolve().parent
PIPEGEN = str(Path(sys.executable).with_name("pipegen"))
RELEASE = "76201fa"
_IMPORT_LIBRARIES = """
import gc, os
gc.disable()
os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
import argparse, jsonschema_rs, minijinja, pydantic, yaml
class Model(pydantic.BaseModel):
    name: str = pydantic.Field("")
gc.freeze()
"""

Command = list[str]


class Case(NamedTuple):
    title: str
    command: Command
    against: str
    baseline: Command
    target: float | None
    is_slow: bool = False
    """Slow cases run a third as many pairs."""
    before: Sequence[Command] = ()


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
    yield from real_size_cases(scratch / "real")
    yield from one_pipeline_cases(scratch)
    yield from inventory_cases(scratch)
    yield from wide_cases(scratch)


def real_size_cases(root: Path) -> Iterator[Case]:
    write_real_catalogue(root)
    render = [PIPEGEN, "-C", str(root), "render", "cuda", "--level", "nightly"]
    subprocess.run([*render, "-o", "nightly.yml"], check=True)
    uploader = [sys.executable, str(HERE / "uploader.py"), str(root / "nightly.yml")]
    yield Case("`render`, 125 jobs in nine pipelines", render, "the uploader", uploader, 1.1)
    libraries = [sys.executable, "-c", _IMPORT_LIBRARIES]
    yield Case("importing the libraries alone", libraries, "the uploader", uploader, None)
    steps = entry_commands(root, root)
    yield Case("entry step, cold", steps["cold"], "a venv and pip", steps["old"], 0.6, True)
    warm = steps["warm"]
    yield Case("entry step, warm", warm, "a venv and pip", steps["old"], 0.1, True, [warm])


def inventory_cases(scratch: Path) -> Iterator[Case]:
    tests = {}
    for count in (5000, 50_000):
        write_tested_project(root := scratch / f"tested-{count}", count)
        tests[count] = [PIPEGEN, "-C", str(root), "tests", "--format", "json"]
    render = [*tests[5000][:3], "render", "cuda", "--level", "ready"]
    yield Case("`tests`, 5,000 functions and 125 jobs", tests[5000], "one `render`", render, 4)
    yield Case("`tests`, 50,000 functions", tests[50_000], "5,000", tests[5000], 10, True)


def wide_cases(scratch: Path) -> Iterator[Case]:
    """Against the first release, which git takes from this clone's history."""
    archive = subprocess.check_output(["git", "-C", str(HERE.parent), "archive", RELEASE])
    (release := scratch / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", str(release)], input=archive, check=True)
    compileall.compile_dir(release / "pipegen", quiet=1)
    for count, target in ((300, None), (3000, 0.5)):
        sides = {"now": [PIPEGEN], "then": ["env", f"PYTHONPATH={release}", PIPEGEN]}
        check, diff = {}, {}
        for name, pipegen in sides.items():
            root, edited = scratch / f"wide-{count}-{name}", scratch / f"wide-{count}-{name}-edited"
            write_wide_catalogue(root, count)
            shutil.copytree(root, edited)
            commit_and_edit(edited, "cuda.yml", "queue: h100", "queue: h200")
            check[name] = [*pipegen, "-C", str(root), "check"]
            diff[name] = [*pipegen, "-C", str(edited), "diff"]
        size = f"{count:,} jobs on 4 platforms at 3 levels"
        locks = [[*command[:-1], "lock"] for command in check.values()]
        is_slow = count > 300
        yield Case(f"`check`, {size}", check["now"], "0.1.0", check["then"], target, is_slow, locks)
        yield Case(f"`diff`, {size}", diff["now"], "0.1.0", diff["then"], target, is_slow)


def one_pipeline_cases(scratch: Path) -> Iterator[Case]:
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

    yield Case("`render`, 300 jobs", render[300], "the peer", peer[300], 0.5)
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
    warm_up = () if case.is_slow else (case.command, case.baseline)  # fills the file cache
    for command in (*case.before, *warm_up):
        measure(command)
    pairs = max(1, pairs // 3) if case.is_slow else pairs
    runs = [(measure(case.command), measure(case.baseline)) for _ in range(pairs)]
    own, other = (
        statistics.median(run.seconds for run in side) for side in zip(*runs, strict=True)
    )
    ratio = statistics.median(ours.seconds / theirs.seconds for ours, theirs in runs)
    # A child's figure starts at this process's own size, so small ones mean little.
    megabytes = max(ours.megabytes for ours, _ in runs)
    memory = f", {megabytes:.0f} MB" if megabytes > 100 else ""
    return (
        f"| {case.title} | {own:.2f} s{memory} | {case.against}, {other:.2f} s"
        f" | {ratio:.2f} | {case.target or ''} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=9)
    parser.add_argument("--only", default="", metavar="TEXT", help="cases whose title holds TEXT")
    args = parser.parse_args()
    compileall.compile_dir(HERE.parent / "pipegen", quiet=1)  # as pip does for a wheel
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # uv leaves the libraries to their first run
    print("| Case | Time | Against | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases(Path(scratch)):
            if args.only in case.title:
                print(row(case, args.pairs), flush=True)


if __name__ == "__main__":
    main()
