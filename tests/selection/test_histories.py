"""Random histories in real repositories: `--changed` never leaves out a job that a change concerns.

The expected jobs come from the origin, which has the whole history and knows what was tested last.
pipegen sees only a reused checkout, which may be old or shallow, and whose remote may be down.
"""

import json
import random

import pytest

from tests.selection.support import names
from tests.support.workspace import Workspace

FOLDERS = ["a", "b", "c", "d"]
LINK, LINKED = "link", "d"
FOR_CHANGES = "build.pull_request.id != null || build.merge_queue.base_branch != null"
NEVER = 'build.branch == "misspelt"'
SETTINGS, JOBS = "platforms/pipegen.yml", "platforms/jobs/jobs.yml"
SEEDS = range(10)


class World:
    def __init__(self, path, seed, ci, monkeypatch):
        self.random, self.ci, self.monkeypatch = random.Random(seed), ci, monkeypatch
        self.origin, self.checkout = Workspace(path / "origin").start(), Workspace(path / "ci")
        self.depth = self.random.choice([(), ("--depth=1",), ("--depth=2",)])
        self.edits_rules = seed % 2
        self.write_settings(FOR_CHANGES, ["docs"])
        self.write_jobs(dict(zip(FOLDERS, ["a", "b", "c", LINK], strict=True)))
        for folder in [*FOLDERS, "docs"]:
            self.origin.write(f"{folder}/file", "0")
        (self.origin.path / LINK).symlink_to(LINKED)
        self.origin.commit()
        self.origin.git("clone", "--quiet", *self.depth, self.origin.path.as_uri(), path / "ci")

    def write_settings(self, when, ignore):
        levels = {"ready": {"when": when}, "merge": {"when": 'build.branch == "main"'}}
        settings = {"version": 1, "levels": levels, "changes": {"ignore": ignore}}
        self.origin.write(SETTINGS, json.dumps(settings))

    def write_jobs(self, sources):
        jobs = {name: {"sources": [path], "commands": [name]} for name, path in sources.items()}
        self.origin.write(JOBS, json.dumps({"jobs": jobs}))

    def commits(self):
        """A file has only two contents, so many edits undo an earlier one."""
        for _ in range(self.random.randint(1, 3)):
            file = f"{self.random.choice([*FOLDERS, 'docs', 'docs'])}/file"
            self.origin.write(file, str(1 - int(self.origin.read(file))))
            if self.edits_rules and self.random.random() < 0.2:
                ignore = ["docs", *self.random.sample([*FOLDERS, LINK, "platforms"], 3)]
                when = self.random.choice([FOR_CHANGES, NEVER])
                self.write_settings(when, self.random.choice([ignore, ["docs"]]))
            if self.edits_rules and self.random.random() < 0.15:
                self.write_jobs({job: self.random.choice(["a", "b", LINK]) for job in FOLDERS})
            head = self.origin.commit(str(self.random.random()))
        return head

    def merge(self, other):
        strategy = self.random.choice(["-Xours", "-Xtheirs", "--strategy=ours"])
        self.origin.git("merge", "--quiet", "--no-edit", "--no-ff", strategy, other)

    def branch(self, name):
        start = self.random.choice(self.origin.git("rev-list", "-3", "main").split())
        self.origin.git("checkout", "--quiet", "-B", name, start)

    def push(self):
        before = self.origin.git("rev-parse", "main")
        kind = self.random.choice(["commits", "commits", "merge", "rewrite"])
        if kind == "merge":
            self.branch("topic")
            self.commits()
        self.origin.git("checkout", "--quiet", "main")
        if kind == "rewrite":
            self.branch("main")
        self.merge("topic") if kind == "merge" else self.commits()
        after = self.origin.git("rev-parse", "main")
        has_webhook = self.random.random() < 0.8
        body = {"ref": "refs/heads/main", "before": before, "after": after}
        self.ci.set_webhook(body if has_webhook else None)
        self.build("main", [before], is_ordinary=has_webhook and kind != "rewrite")

    def pull_request(self):
        self.branch("topic")
        self.commits()
        if self.random.random() < 0.4:
            self.origin.git("checkout", "--quiet", "main")
            self.commits()
            self.origin.git("checkout", "--quiet", "topic")
            self.merge("main")
            self.commits()
        tested = self.origin.git("merge-base", "--all", "main", "topic").split()
        self.build("topic", tested, PULL_REQUEST="7", PULL_REQUEST_BASE_BRANCH="main")

    def queue(self):
        name = "gh-readonly-queue/main/pr-2"
        self.origin.git("checkout", "--quiet", "-B", name, "main")
        ahead = self.commits()
        self.commits()
        self.build(name, ["main"], MERGE_QUEUE_BASE_BRANCH="main", MERGE_QUEUE_BASE_COMMIT=ahead)

    def unbuilt_push(self):
        """Another agent has built it, so this checkout falls behind."""
        self.origin.git("checkout", "--quiet", "main")
        self.commits()

    def build(self, branch, tested, is_ordinary=True, **variables):
        url = self.origin.path.as_uri()
        self.checkout.git("fetch", "--quiet", *self.depth, url, branch)
        self.checkout.git("checkout", "--quiet", "--force", "FETCH_HEAD")
        trouble = self.random.choice([None, None, None, "remote down", "--no-fetch"])
        self.checkout.git("remote", "set-url", "origin", url + "-gone" * (trouble == "remote down"))
        options = ["--no-fetch"] * (trouble == "--no-fetch")
        with self.monkeypatch.context() as patch:
            for name, value in {"BRANCH": branch, "PULL_REQUEST": "false", **variables}.items():
                patch.setenv(f"BUILDKITE_{name}", value)
            result = self.checkout.run(
                "render", "amd", "--level=auto", "--changed", "--format=json", *options
            )
        if trouble and result.status:
            assert "[unknown-base]" in result.stderr
            return
        ran = {name.removeprefix("merge-") for name in names(result)}
        expected = {job for commit in tested for job in self.concerned(commit, branch)}
        assert expected <= ran, result.stderr
        changed = self.origin.git("diff", "--name-only", tested[0], branch, "--")
        # Running everything is no solution: an ordinary change runs exactly its own jobs.
        if is_ordinary and not trouble and changed and "platforms/" not in changed:
            assert ran == expected, result.stderr

    def concerned(self, tested, head):
        """The jobs that the rules of either commit select."""
        changed = self.origin.git("diff", "--name-only", tested, head, "--").split()
        folders = {path.partition("/")[0] for path in changed}
        folders |= {LINK} if LINKED in folders else set()
        sides = [
            [json.loads(self.origin.git("show", f"{commit}:{file}")) for file in (SETTINGS, JOBS)]
            for commit in (tested, head)
        ]
        if head != "main" and all(each["levels"]["ready"]["when"] == NEVER for each, _ in sides):
            return
        # `changes.ignore` makes no difference here: a source is either outside it or wholly in it.
        for _, jobs in sides:
            yield from (name for name, job in jobs["jobs"].items() if job["sources"][0] in folders)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_job_is_left_out_whose_sources_differ_from_the_tested_commit(
    seed, tmp_path, this_build, monkeypatch
):
    world = World(tmp_path, seed, this_build, monkeypatch)
    events = [world.push, world.pull_request, world.pull_request, world.queue, world.unbuilt_push]
    world.random.shuffle(events)
    for event in events:
        event()
