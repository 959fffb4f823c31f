"""Reports and logs that are missing exactly when a test fails, or are never uploaded."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from pipegen.buildkite.globs import GlobError, artifact_globs, compile_glob
from pipegen.buildkite.known_plugins import plugin_configs, plugin_name
from pipegen.buildkite.steps import plugins
from pipegen.data import CACHE_SIZE, listed
from pipegen.pytest_cli.arguments import pytest_words
from pipegen.rules.facts.report_steps import check_report_steps
from pipegen.rules.facts.scripts import position, traced, traced_after
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.calls import Call, Word, option_values, resolve
from pipegen.shell.failures import is_test
from pipegen.shell.programs import is_pytest

_REPORT_OPTIONS = (
    *("--junitxml", "--junit-xml", "--html", "--report-log", "--json-report-file"),
    *("--junitfile", "--output-junit", "--log-junit", "--outputFile"),
)
_EVIDENCE = re.compile(r"(?i)\.(?:xml|trx|png)\b|\blogs?\b|junit|report|result|screenshot")
_LOGS = re.compile(r"\blogs?\b")
_ARCHIVE = re.compile(r"\.(?:tar|tgz|zip)\b")
_PRINTS_LOGS = re.compile(r"(?:docker|podman|kubectl)\b.* logs\b|dmesg|journalctl")
_UNKNOWN_IN_GLOB = re.compile(r"\$\w+|\$\{.*?\}|\$\(.*\)|\{\{.*?\}\}|^~")
_PATH_PART = re.compile(r"[\w.*-]+")
_LEAVE_FILES_ALONE = frozenset({"mkdir", "rm", "cd", "echo", "ls", "cat", "export", "for", "case"})
_SENDS_FILES = frozenset({"curl", "aws", "gsutil", "gcloud", "scp"})


def check(upload: Upload, report: Reporter) -> None:
    jobs = [job for job in upload.jobs if not job.is_skipped]
    wanted = check_report_steps(jobs, upload, report)
    for job in jobs:
        _check_skipped_uploads(job, upload, report)
        _check_reports(job, upload, report, wanted.get(job, []))


def _check_skipped_uploads(job: StepContext, upload: Upload, report: Reporter) -> None:
    skipped = upload.scripts.failures(job.script).skipped
    if not skipped or (job.planned and job.planned.spec.keep_going):
        return
    calls = (*traced(job, upload).calls, *traced_after(job, upload).calls)
    reports = {word.name for call in calls for word in _reports_of(call)} - {""}
    anyway = {call.texts for call in calls if call not in skipped}
    has_read_a_report = False
    for call, test in skipped.items():
        names_a_report = not is_test(call) and not reports.isdisjoint(_path_parts(call))
        has_read_a_report |= names_a_report
        is_needed = (
            _saves_evidence(call, reports, _globs(job))
            or _gathers_logs(call, tuple(_globs(job)))
            or _annotates_failure(call, has_read_a_report)
            or (call.name in _SENDS_FILES and names_a_report)
        )
        if is_needed and call.texts not in anyway:
            what = call.name
            if what == "buildkite-agent":
                what += " artifact upload" if _uploads(call) else " annotate"
            fix = "`after`" if job.planned else "an EXIT trap"
            message = f"`{what}` does not run if `{test.name}` fails; use artifact_paths or {fix}"
            place, containing = position(call, job, upload)
            report(place, message, job, containing=containing)
            return


def _saves_evidence(call: Call, reports: set[str], globs: Sequence[str]) -> bool:
    """Whether it uploads, or copies for upload, a report or a log that `globs` do not match."""
    is_copy = call.name in ("cp", "mv") or call.texts[:2] == ("docker", "cp")
    if not (_uploads(call) or (is_copy and globs)):
        return False
    return any(
        not globs or not _is_matched(file, call, tuple(globs))
        for file in (call.arguments[:-1] if is_copy else call.arguments)
        if file.name in reports or (_EVIDENCE.search(file.text) and "cov" not in file.text)
    )


def _gathers_logs(call: Call, globs: tuple[str, ...]) -> bool:
    """Whether it sends logs away, or packs or prints them into a file that `globs` match."""
    if call.name in ("aws", "gsutil"):
        sources = (text for text in call.texts[:-1] if "://" not in text)
        return "://" in call.text and any(map(_LOGS.search, sources))
    if call.name in ("tar", "zip"):
        files = [word for word in call.arguments if _ARCHIVE.search(word.text)][:1]
    else:
        files = list(call.outputs) if _PRINTS_LOGS.match(" ".join(call.texts)) else []
    is_evidence = bool(globs and _LOGS.search(call.text))
    return is_evidence and any(file.known and _is_matched(file, call, globs) for file in files)


def _annotates_failure(call: Call, has_read_a_report: bool) -> bool:
    if call.texts[:2] != ("buildkite-agent", "annotate"):
        return False
    styles = [style.text for style in option_values(call.arguments, "--style")]
    is_report = has_read_a_report or re.search(
        r"(?i)(?:junit|report|result|summary)\S*\.\w", call.text
    )
    return "error" in styles or (bool(is_report) and "success" not in styles)


def _check_reports(job: StepContext, upload: Upload, report: Reporter, wanted: list[str]) -> None:
    """`wanted` are the patterns with which later steps look for the job's reports."""
    trace = traced(job, upload)
    calls = (*trace.calls, *traced_after(job, upload).calls)
    globs = (*_globs(job), *(glob for call in calls for glob in _uploads(call)))
    if trace.unread or not (globs or wanted):
        return
    for test in trace.calls:
        for file in _reports_of(test):
            fault = _why_unseen(file, test, globs, wanted)
            if fault and not _is_handled(file, job, calls):
                message = f'"{job.name}" writes the report {file.text}, but {fault}'
                place, containing = position(test, job, upload)
                report(place, message, job, containing=containing)
                return


def _why_unseen(file: Word, test: Call, globs: tuple[str, ...], wanted: list[str]) -> str | None:
    if not _is_matched(file, test, globs):
        return "no artifact glob matches it" if globs else "never uploads it"
    path = test.path(file) or ""
    # In a search for artifacts, `*` may match a `/` too.
    patterns = (pattern.removeprefix("./").replace("**/", "*") for pattern in wanted)
    if wanted and path.endswith(".xml") and not any(fnmatchcase(path, p) for p in patterns):
        return f"the step that reports on it looks for {wanted[0]}"
    return None


@lru_cache(CACHE_SIZE)
def _reports_of(call: Call) -> list[Word]:
    if call.name == "buildkite-agent" or not is_test(call):
        return []
    words = pytest_words(call).words if is_pytest(call) else call.arguments
    own = ("--out",) if call.name in ("rspec", "cucumber") else ()
    return option_values(words, *_REPORT_OPTIONS, *own)


def _globs(job: StepContext) -> list[str]:
    """What the agent or the artifacts plugin uploads, however the job ends."""
    written = [job.step.fields.get("artifact_paths") or job.step.fields.get("artifacts")]
    for config in plugin_configs(job.step.fields, "artifacts"):
        written += [
            e.get("from") if isinstance(e, dict) else e for e in listed(config.get("upload"))
        ]
    globs = [job.build_env.expand(glob) for entry in written for glob in artifact_globs(entry)]
    folder = job.planned and job.planned.spec.working_dir  # the harness copies them from there
    return globs + [posixpath.join(folder, glob) for glob in globs if folder]


def _uploads(call: Call) -> list[str]:
    """The globs of `buildkite-agent artifact upload`, from the top of the repository."""
    if call.texts[:3] != ("buildkite-agent", "artifact", "upload"):
        return []
    globs = artifact_globs([text for text in call.texts[3:] if not text.startswith("-")])
    return [resolve(Word(glob), call.cwd or "$PWD", call.mounts) or glob for glob in globs]


@lru_cache(CACHE_SIZE)
def _is_matched(file: Word, call: Call, globs: tuple[str, ...]) -> bool:
    """True if in doubt. If only the file's name is unknown, its folder decides."""
    folder = file.value.rpartition("/")[0]
    path = resolve(file if file.known else Word.of(f"{folder or '.'}/x"), call.cwd, call.mounts)
    if path is None:
        return True
    # A container may see the checkout at any absolute folder, though hardly at /tmp itself.
    parts = path.split("/")
    may_be_mounted = path.startswith("/") and posixpath.dirname(path) != "/tmp"
    paths = ["/".join(parts[n:]) for n in range(len(parts))] if may_be_mounted else [path]
    for written in globs:
        glob = posixpath.normpath(_UNKNOWN_IN_GLOB.sub("**", written)).replace("***", "**")
        if not file.known:
            folder, name = posixpath.split(glob)
            glob = posixpath.join(folder, "**" if "**" in name else "*")
        try:
            if glob in paths or any(map(compile_glob(glob).matches, paths)):
                return True
        except GlobError:
            return True
    return False


def _is_handled(file: Word, job: StepContext, calls: Sequence[Call]) -> bool:
    """Whether a command, a plugin or `expect` may take the report from where it is written."""
    others = (c for c in calls if not (is_test(c) or _uploads(c) or c.name in _LEAVE_FILES_ALONE))
    named = {part for call in others for part in _path_parts(call)}
    configs = {plugin_name(name): config for name, config in plugins(job.step.fields)}
    configs.pop("artifacts", None)
    named.update(_PATH_PART.findall(str([configs, job.planned and job.planned.spec.expect])))
    signs = {*_PATH_PART.findall(file.text), "*" + posixpath.splitext(file.text)[1]} - {".", ".."}
    return "docker-compose" in configs or not signs.isdisjoint(named)


def _path_parts(call: Call) -> list[str]:
    return _PATH_PART.findall(" ".join((call.text, *call.texts)))


RULE = Rule("lost-evidence", "warning", "A report or a log that is not kept when tests fail", check)
