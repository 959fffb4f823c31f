"""Replay a repository's commits through `--changed`, and count the jobs with `sources` that run.

    python benchmarks/replay_selection.py REPOSITORY [--commits 300] [--platform cuda]

The catalogue is imported from the last commit's `.buildkite`. Each commit is judged with its own
files. A second, simple reading of imports with `ast` then looks for jobs that were wrongly left
out, and the exit status is 1 if there are any. The repository itself is not touched.
"""

import argparse
import ast
import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pipegen
from pipegen.repository.paths import PathIndex


def git(folder, *arguments):
    command = ["git", "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@cache
def imported_files(path, content):
    """Every path that the file's import statements may mean, from the top of the repository."""
    names = []
    for node in ast.walk(ast.parse(content)):
        if isinstance(node, ast.Import):
            names += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = path.split("/")[: -node.level] if node.level else []
            start += node.module.split(".") if node.module else []
            names += [[*start, alias.name] for alias in node.names]
    stems = {"/".join(name[:end]) for name in names for end in range(1, len(name) + 1)}
    return {stem + end for stem in stems for end in (".py", "/__init__.py")}


def importing_tests(clone, job, changed):
    """The test files below the paths in the job's commands that import a changed file."""
    for word in set(re.findall(r"\btests\b[\w/.*-]*", "\n".join(job.commands))):
        for path in clone.glob(word.rstrip("/")):
            for file in path.rglob("test_*.py") if path.is_dir() else [path]:
                name = file.relative_to(clone).as_posix()
                if file.suffix == ".py" and imported_files(name, file.read_bytes()) & changed:
                    yield name


def wrongly_left_out(clone, pipeline, job, changed):
    files = set(importing_tests(clone, job, changed))
    if not files:
        return []
    # The job's `-m` may leave those files out.
    project = pipegen.load(clone)
    tests = project.tests(project.render(*pipeline.name.split("/")))
    return sorted({t.file for t in tests if t.file in files and job.name in job_names(t)})


def job_names(test):
    return {run.job for run in test.runs}


def sources_of(job):
    return job._job.planned.sources


def replay(clone, platform, levels, count):
    project = pipegen.load(clone)
    pipelines = [project.render(platform, level) for level in levels]
    jobs = [(each, job) for each in pipelines for job in each.jobs if sources_of(job)]
    commits = ran = listed = missed = 0
    for commit in git(clone, "rev-list", "--first-parent", f"-{count}", "HEAD").split():
        listing = git(clone, "diff", "--name-only", "--no-renames", "-z", f"{commit}~", commit)
        changed = set(listing.split("\0")[:-1])
        if all(path.startswith("docs/") or path.endswith(".md") for path in changed):
            continue
        git(clone, "checkout", "--quiet", commit)
        selected = {
            job.step["key"] for job in project.select(platform, *levels, files=changed).jobs
        }
        commits += 1
        ran += sum(job.step["key"] in selected for _, job in jobs)
        listed += sum(bool(PathIndex(changed).covered(sources_of(job))) for _, job in jobs)
        for pipeline, job in jobs:
            if job.step["key"] not in selected:
                files = wrongly_left_out(clone, pipeline, job, changed)
                missed += bool(files)
                print(*(f"{commit:.9} {job.name}: {file}\n" for file in files), sep="", end="")
    print(f"{commits} of {count} commits change more than docs")
    print(f"{ran / (commits * len(jobs)):.1%} of the {len(jobs)} jobs with sources run")
    print(f"{listed / (commits * len(jobs)):.1%} would run for their sources alone")
    print(f"{missed} were left out although their tests import a changed file")
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repository", type=Path)
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--platform", default="cuda")
    parser.add_argument("--levels", nargs="+", default=["ready", "merge"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        git(folder, "clone", "--quiet", "--shared", args.repository.resolve(), ".")
        command = [sys.executable, "-m", "pipegen", "import", ".buildkite", "--reorder"]
        command += ["--platform", args.platform]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return bool(replay(Path(folder), args.platform, args.levels, args.commits))


if __name__ == "__main__":
    sys.exit(main())
