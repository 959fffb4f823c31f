"""The files that `init` adds to a folder, and what the user should know about them."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipegen.buildkite.tags import agent_tags
from pipegen.catalog.bundled import BUNDLED
from pipegen.catalog.files import LOCK_FILE, ROOT_CANDIDATES, ProjectFiles, is_project_file
from pipegen.catalog.json_schema import FILE_MODELS, json_schema
from pipegen.catalog.load import platform_name
from pipegen.catalog.writer import block_lines
from pipegen.findings import refusal, some_of, suggest
from pipegen.inventory.collection.suite import Suite
from pipegen.lock.model import lock_of
from pipegen.lock.text import format_lock
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError, Repository
from pipegen.repository.tree import Tree
from pipegen.starter.entry_steps import DEFAULT_QUEUE, EntrySteps, launcher_text
from pipegen.starter.first_jobs import first_jobs, own_tests
from pipegen.starter.origin import ASK_FOR_URL, source_to_pin
from pipegen.text.source import read_bytes

PLATFORMS = ("cuda", "amd", "intel", "npu")

_LEVELS = ("ready", "merge", "nightly")
_SETTINGS_FILE = "platforms/pipegen.yml"
_JOB_FILE = "platforms/jobs/tests.yml"
_GATE_SCRIPT = "platforms/portability.sh"
_GATE_FILES = (_GATE_SCRIPT, "platforms/portability.toml")
_EXAMPLE_EXCEPTION = re.compile(r'^(?="app/)', re.MULTILINE)
_GENERATED = "# pipegen wrote these, so reviews can fold them away.\n*.json linguist-generated\n"
_UNIX_LINES = "# With CRLF, the launcher does not start.\n/pipegen text eol=lf\n"


@dataclass(frozen=True)
class InitOptions:
    """None, or empty, is an option that was not given."""

    platforms: Sequence[str] = ()
    queue: str | None = None
    url: str | None = None
    ref: str | None = None
    constraints: Path | None = None
    gate: bool = False


class Scaffold:
    """Works out in memory what a folder lacks. A file that exists is never replaced."""

    def __init__(self, folder: Path, options: InitOptions) -> None:
        self._options = options
        self._files = _project_files(folder)
        self._is_new = not self._files.has_settings
        self.root = self._files.root
        self._top, in_checkout = _checkout_around(self.root)
        self.steps = EntrySteps(self.root, in_checkout)
        self._queue = options.queue or self.steps.queue_in_use() or DEFAULT_QUEUE
        self.texts: dict[str, str] = {}
        """The files to write, by their paths below the root."""
        self.notes: list[str] = []

        self._add_catalogue()
        project = self._loaded()
        self._add_schemas(project)
        self._add_lock(project)
        if self._add_launcher():
            self._add_steps(project)
        if options.gate and not self._is_new and _GATE_SCRIPT in self.texts:
            self.notes.append("next: add this to `setup` in each platform's file:")
            self.notes += block_lines(self._gate_step(), 2, "setup")
        if ignored := self._ignored_by_git():
            self.notes.append(
                f"git ignores some new files, so run: git add -f {shlex.join(ignored)}"
            )

    def _ignored_by_git(self) -> list[str]:
        """Many a `.gitignore` has `*.lock` or `.*`, and a build needs those files."""
        paths = {str(self.steps.in_checkout / name): str(self.root / name) for name in self.texts}
        question = ("--no-literal-pathspecs", "check-ignore", "--", *paths)
        found = Repository(self._top).ask(*question).splitlines()
        return [paths.get(path, path) for path in found]

    def _add(self, name: str, text: str) -> bool:
        """False if the file exists."""
        if not os.path.lexists(self.root / name):
            self.texts[name] = text
        elif self._is_new:
            self.notes.append(f"kept {self.root / name}, which was there before")
        return name in self.texts

    def _add_catalogue(self) -> None:
        if self._is_new:
            self._add(_SETTINGS_FILE, _starter_text(_SETTINGS_FILE))
            self._add_jobs()
        present = {platform_name(n) for n in self._files.names("platforms") if n.count("/") == 1}
        for name in self._options.platforms or (PLATFORMS if self._is_new else ()):
            if name not in present:
                self._add_platform(name)
        for name in _GATE_FILES if self._options.gate else ():
            text = (BUNDLED / name).read_text(encoding="utf-8")
            self._add(name, _EXAMPLE_EXCEPTION.sub("# ", text))

    def _add_jobs(self) -> None:
        suite = Suite(Tree.around(self._top))
        jobs = first_jobs(suite, _LEVELS, self._options.platforms or PLATFORMS)
        self._add(_JOB_FILE, _starter_text(_JOB_FILE, jobs=jobs))
        if not suite.files:
            self.notes.append(f"found no pytest tests; edit {self.root / _JOB_FILE}")
        elif others := sorted({*suite.files} - {*own_tests(suite)}):
            self.notes.append(f"no job runs {some_of(others, 3)}; edit {self.root / _JOB_FILE}")

    def _add_platform(self, name: str) -> None:
        if name not in PLATFORMS:
            message = f'there is no starter for the platform "{name}"{suggest(name, PLATFORMS)}'
            advice = f"to add your own, copy a platform's file to platforms/{name}.yml first"
            raise refusal("unknown-platform", f"{message} ({advice})")
        file = f"platforms/{name}.yml"
        sections = {"setup": self._gate_step()} if self._options.gate else {}
        self._add(file, _starter_text(file, **sections))

    def _gate_step(self) -> dict[str, object]:
        command = shlex.join(["sh", (self.steps.in_checkout / _GATE_SCRIPT).as_posix()])
        step = {"label": "Portability gate", "queue": self._queue, "timeout_in_minutes": 5}
        return {"portability": step | {"commands": [command]}}

    def _loaded(self) -> LoadedProject:
        new = {name: text.encode() for name, text in self.texts.items() if is_project_file(name)}
        return LoadedProject.load(ProjectFiles(self.root, {**self._files.contents, **new}))

    def _add_schemas(self, project: LoadedProject) -> None:
        for kind in FILE_MODELS:
            schema = json_schema(kind, project.catalog, project.renderer.runners)
            text = json.dumps(schema, indent=2, ensure_ascii=False)
            self._add(f"platforms/schema/{kind}.json", f"{text}\n")
        self._add("platforms/schema/.gitattributes", _GENERATED)

    def _add_lock(self, project: LoadedProject) -> None:
        is_added = self._add(LOCK_FILE, format_lock(lock_of(project, project.pipelines())))
        if not is_added and any(map(is_project_file, self.texts)):
            self.notes.append("the pipelines have changed; run `pipegen lock`")

    def _add_launcher(self) -> bool:
        """Whether the project will have one."""
        options, path = self._options, self.root / self.steps.launcher
        is_asked_for = (options.url, options.ref, options.constraints) != (None, None, None)
        if path.is_file():
            if is_asked_for:
                self.notes.append(f"kept {path}; to pin another pipegen, edit its first lines")
            return True
        if os.path.lexists(path):
            raise refusal("file-exists", f"{path} is in the way, so nothing was written")
        if not (source := source_to_pin(options.url, options.ref)):
            if is_asked_for:
                raise refusal("no-origin", ASK_FOR_URL)
            self.notes.append(f"wrote no entry steps: {ASK_FOR_URL}")
            return False
        constraints = ""
        if options.constraints:
            read_bytes(options.constraints)  # refuses a file that cannot be read
            constraints = os.path.relpath(options.constraints.resolve(), path.resolve().parent)
        self._add(self.steps.launcher, launcher_text(source.url, source.ref, constraints))
        self._add(Path(self.steps.launcher).with_name(".gitattributes").as_posix(), _UNIX_LINES)
        self.notes += [f"{path} installs {source.url}@{source.ref}", *source.warnings]
        return True

    def _add_steps(self, project: LoadedProject) -> None:
        steps = self.steps
        self._add(steps.review, steps.review_text(self._queue))
        for platform in self._options.platforms or project.catalog.platforms:
            file = steps.entry(platform)
            is_added = self._add(file, steps.entry_text(platform, self._queue))
            if not is_added and steps.launcher in self.texts and not self._is_new:
                path = self.root / file
                self.notes.append(f"to make {path} use the launcher, delete it and run init again")
        self.notes += self._what_to_set(project)

    def _what_to_set(self, project: LoadedProject) -> Iterator[str]:
        steps = self.steps
        platforms = [name for name in project.catalog.platforms if steps.entry(name) in self.texts]
        files = [f for f in (steps.review, *map(steps.entry, platforms)) if f in self.texts]
        if not files:
            return
        yield "next: commit these files, and in Buildkite:"
        yield "- run each of these as a step, in one pipeline or in several:"
        yield from (f"    {steps.upload_command(file)}" for file in files)
        yield f'- have agents with Python and git on the queue "{self._queue}" (see --queue)'
        if queues := _queues(project, platforms):
            yield f"- have agents that can run your tests on {', '.join(queues)};"
            yield f"  or put your queues in {self.root / 'platforms'}/*.yml and run `pipegen lock`"
        if self._is_new:
            yield '- build pull requests when labels change, since the label "ready" starts tests'
            yield "- for the nightly level, add a schedule that sets NIGHTLY=1"


def _project_files(folder: Path) -> ProjectFiles:
    """Those of the project that the folder has, or else those that a new one would get."""
    candidates = [ProjectFiles.read(folder / candidate) for candidate in ROOT_CANDIDATES]
    if existing := next((files for files in candidates if files.has_settings), None):
        return existing
    if names := candidates[0].names("platforms"):
        message = f"{folder / names[0]} exists, so nothing was written"
        raise refusal("project-exists", f"{message}; try `pipegen init {folder / '.buildkite'}`")
    return candidates[0]


def _checkout_around(root: Path) -> tuple[Path, Path]:
    """The top of the repository, and the path from there to `root`, which may not exist yet."""
    root = root.resolve()
    try:
        top = Repository.around(next(each for each in (root, *root.parents) if each.is_dir())).top
        return top, root.relative_to(top)
    except (GitError, ValueError):
        top = root.parent if root.name in ROOT_CANDIDATES else root
        return top, root.relative_to(top)


def _starter_text(name: str, **sections: Mapping[str, object]) -> str:
    """One of the files in this package, with more top-level sections at its end."""
    text = (Path(__file__).parent / name).read_text(encoding="utf-8")
    return "\n".join([text, *block_lines(sections, 0), ""]) if sections else text


def _queues(project: LoadedProject, platforms: Sequence[str]) -> list[str]:
    plans = (plan for name in platforms for plan in project.plans_of(name).values())
    jobs = (job for plan in plans for job in plan.jobs() if not job.is_setup)
    queues = (agent_tags({"agents": job.spec.agents}).get("queue") for job in jobs)
    return sorted(set(filter(None, queues)))
