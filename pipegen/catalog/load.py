"""The load phase: a project's files become a `Catalog`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from pipegen import limits
from pipegen.catalog.expressions import syntax_errors
from pipegen.catalog.files import TIMINGS_FILE, ProjectFiles, overlooked
from pipegen.catalog.jobs import GroupDefinition, JobDefinition, JobFile
from pipegen.catalog.layered import FROM_FILE
from pipegen.catalog.model import Model
from pipegen.catalog.platforms import Platform, PlatformLevel
from pipegen.catalog.reader import read_catalog_file
from pipegen.catalog.settings import Level, Settings
from pipegen.catalog.validation import validate_leniently
from pipegen.findings import Finding, PipegenError, refusal
from pipegen.yaml.location import Location

if TYPE_CHECKING:
    from pipegen.catalog.timings import Timing

M = TypeVar("M", bound=Model)
N = TypeVar("N", bound=Model)

SETTINGS_NAME = "pipegen"
AUTO = "auto"


@dataclass(frozen=True)
class Located(Generic[M]):
    model: M
    location: Location

    def child(self, model: N, *keys: str) -> Located[N]:
        return Located(model, self.location.at(*keys))


@dataclass(frozen=True)
class JobEntry:
    name: str
    definition: Located[JobDefinition]
    defaults: Located[JobDefinition] | None


class LevelEntry(NamedTuple):
    """What the settings or a platform say about a level. The names are in lower case."""

    platform: str | None
    level: str
    written: Located[Level]


@dataclass(frozen=True)
class Catalog:
    """Platform and level names are in lower case. Jobs are in the order of their files."""

    settings: Located[Settings]
    platforms: Mapping[str, Located[Platform]]
    jobs: Mapping[str, JobEntry]
    """The definitions. `Expansion.placements` has the jobs, one for each variant."""
    bases: Mapping[str, Located[JobDefinition]]
    groups: Mapping[str, Located[GroupDefinition]]
    external_keys: frozenset[str]
    gaps: tuple[Location, ...]
    """Wrong values that were dropped. Later checks do not report them again as missing."""
    unreadable: frozenset[str]
    """Files that could not be read: platforms by name, and job files by path."""
    timings: Mapping[str, Timing]

    @cached_property
    def level_entries(self) -> list[LevelEntry]:
        """From low precedence to high: the settings' entries, then the platforms'."""
        files: list[tuple[str | None, Located[Any]]] = [(None, self.settings)]
        return [
            LevelEntry(platform, name.lower(), file.child(own, "levels", name))
            for platform, file in (*files, *self.platforms.items())
            for name, own in file.model.levels.items()
        ]

    @property
    def levels(self) -> list[str]:
        return [entry.level for entry in self.level_entries if entry.platform is None]

    def entries_for(self, platform: str | None, level: str | None) -> list[Located[Level]]:
        """What one platform's file says about a level. With None, what the settings say."""
        return [each.written for each in self.level_entries if each[:2] == (platform, level)]

    def unsupported(self, platform: str, level: str) -> str | None:
        """The reason that a platform gives for not having a level."""
        models = (entry.model for entry in self.entries_for(platform, level))
        reasons = (model.unsupported for model in models if isinstance(model, PlatformLevel))
        return next(filter(None, reasons), None)

    def why_no_jobs(self, platform: str, level: str) -> str:
        if reason := self.unsupported(platform, level):
            return f"{platform} has no {level} level: {reason}"
        return f"{platform} has no jobs at {level}"

    def hardware(self, platform: str) -> list[str]:
        """The lower-case names of the hardware that a platform can use."""
        names = [*self.settings.model.hardware, *self.platforms[platform].model.hardware]
        return list(dict.fromkeys(map(str.lower, names)))


def load_catalog(files: ProjectFiles, findings: list[Finding]) -> Catalog:
    """As much of the catalogue as can be read. Raises only if the settings cannot be."""
    return _Loader(files, findings).catalog()


def platform_name(file_name: str) -> str:
    return PurePosixPath(file_name).stem.lower()


class _Loader:
    def __init__(self, files: ProjectFiles, findings: list[Finding]) -> None:
        self._files = files
        self._findings = findings
        self._gaps: list[Location] = []
        self._job_count = 0

    def catalog(self) -> Catalog:
        top_level, job_files = self._sort_files()
        self._findings += overlooked(self._files)
        if SETTINGS_NAME not in top_level:
            raise refusal("no-project", f"{self._files.root} has no platforms/pipegen.yml")
        settings = self._read(top_level.pop(SETTINGS_NAME), Settings)
        optional = ["hardware"] if settings and settings.model.hardware else []
        platforms = {name: self._read(file, Platform, optional) for name, file in top_level.items()}
        by_path = {file: self._read(file, JobFile) for file in job_files}
        readable = [file for file in by_path.values() if file]
        jobs, groups = self._jobs(readable), self._by_name(readable, "group")
        bases = self._by_name(readable, "base")
        for name in bases.keys() & jobs.keys():
            self._repeated("name", name, bases[name].location, jobs[name].definition.location)
        if settings is None:
            raise PipegenError(self._findings)
        self._check_names(settings, platforms)
        holders: list[Located[Settings] | Located[JobFile]] = [settings, *readable]
        return Catalog(
            settings,
            {name: platform for name, platform in platforms.items() if platform},
            jobs,
            bases,
            groups,
            frozenset(key for holder in holders for key in holder.model.external_keys),
            tuple(self._gaps),
            frozenset(name for name, read in (*platforms.items(), *by_path.items()) if not read),
            self._timings(),
        )

    def _timings(self) -> Mapping[str, Timing]:
        if TIMINGS_FILE not in self._files.contents:
            return {}
        from pipegen.catalog.timings import read_timings

        try:
            return read_timings(self._files.source(TIMINGS_FILE))
        except PipegenError as error:
            self._findings += error.findings
            return {}

    def _sort_files(self) -> tuple[dict[str, str], list[str]]:
        top_level: dict[str, str] = {}
        job_files = []
        for file in self._files.names("platforms"):
            parts = file.split("/")
            if len(parts) > 2 and parts[1].lower() == "jobs":
                job_files.append(file)
            elif len(parts) > 2:
                self._reject(file, "stray-file", "job files belong below platforms/jobs/")
            elif (first := top_level.setdefault(platform_name(file), file)) != file:
                self._reject(file, "duplicate-name", f"{first} has the same name; keep one")
        return top_level, job_files

    def _reject(self, file: str, rule: str, message: str) -> None:
        name = (self._files.root / file).as_posix()
        self._findings.append(Finding(name, 1, 1, "error", rule, message))

    def _read(self, file: str, model: type[M], optional: Iterable[str] = ()) -> Located[M] | None:
        try:
            location = Location(self._files.source(file))
            data = read_catalog_file(location.source, self._findings)
        except PipegenError as error:
            self._findings += error.findings
            return None
        self._count_jobs(data, file)
        if isinstance(data, dict):
            data |= {name: {} for name in optional if data.get(name) is None}
        result, problems = validate_leniently(model, data, FROM_FILE)
        self._findings += [location.at(*problem.path).report(problem) for problem in problems]
        self._gaps += [location.at(*problem.path) for problem in problems]
        self._check_expressions(data, location)
        return Located(result, location) if result else None

    def _count_jobs(self, data: Any, file: str) -> None:
        """Check the limit before validation, which is the slow part."""
        if isinstance(data, dict) and isinstance(data.get("jobs"), dict):
            self._job_count += len(data["jobs"])
        if self._job_count > limits.JOBS:
            message = f"the catalogue is over the limit of {limits.JOBS:,} jobs"
            self._reject(file, "input-limit", message)
            raise PipegenError(self._findings)

    def _check_expressions(self, data: Any, location: Location) -> None:
        """Check syntax here too: an expression that is always overridden is never evaluated."""
        for error in syntax_errors(data):
            place = location.at(*error.path)
            self._findings.append(
                place.finding("expression", str(error), containing=error.fragment)
            )

    def _jobs(self, files: Iterable[Located[JobFile]]) -> dict[str, JobEntry]:
        jobs: dict[str, JobEntry] = {}
        for file in files:
            defaults = file.child(file.model.defaults, "defaults") if file.model.defaults else None
            for name, model in file.model.jobs.items():
                definition = file.child(model, "jobs", name)
                if name in jobs:
                    self._repeated("job", name, definition.location, jobs[name].definition.location)
                else:
                    jobs[name] = JobEntry(name, definition, defaults)
        return jobs

    def _by_name(self, files: Iterable[Located[JobFile]], what: str) -> dict[str, Located[Any]]:
        """The groups or the bases of all files."""
        found: dict[str, Located[Any]] = {}
        for file in files:
            for name, model in getattr(file.model, f"{what}s").items():
                entry = file.child(model, f"{what}s", name)
                if (first := found.setdefault(name, entry)) is not entry:
                    self._repeated(what, name, entry.location, first.location)
        return found

    def _repeated(self, what: str, name: str, location: Location, first: Location) -> None:
        message = f'the {what} "{name}" is already defined at {first}'
        self._findings.append(location.finding("duplicate-name", message, on_key=True))

    def _check_names(self, settings: Located[Settings], platforms: Mapping[str, object]) -> None:
        """Names are typed on the command line, where case does not count."""
        seen = {AUTO: "means `--level auto`"}
        for name in settings.model.levels:
            fault = "holds a comma" if "," in name else seen.get(name.lower())
            seen[name.lower()] = "differs from another only in case"
            if fault:
                place = settings.location.at("levels", name)
                message = f'the level name "{name}" {fault}'
                self._findings.append(place.finding("bad-name", message, on_key=True))
        taken = set(platforms)
        for name in settings.model.pipelines:
            if name.lower() in taken:
                place = settings.location.at("pipelines", name)
                message = f'"{name}" is already the name of a platform or a pipeline'
                self._findings.append(place.finding("duplicate-name", message, on_key=True))
            taken.add(name.lower())
