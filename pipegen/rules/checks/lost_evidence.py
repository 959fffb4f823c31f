"""Reports and logs that are missing exactly when a test fails, or are never uploaded."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from pipegen.buildkite.globs import GlobError, artifact_globs, compile_glob
from pipegen.buildkite.steps import plugins
from pipegen.rules.model import Report, Rule, Subject, Upload
from pipegen.rules.report_steps import check_report_steps
from pipegen.rules.scripts import failures_of, position, traced, traced_after
from pipegen.shell.calls import Call, Word, option_values, resolve
from pipegen.shell.failures import is_test

_REPORT_OPTIONS = (
    *("--junitxml", "--junit-xml", "--html", "--report-log", "--json-report-file"),
    *("--junitfile", "--output-junit"),
)
_EVIDENCE = re.compile(
    r"\.(?:xml|trx)\b|\blogs?\b|junit|report|test.?result|screenshot", re.IGNORECASE
)
_UNKNOWN_IN_GLOB = re.compile(r"[$~]|\{\{")
_LEAVE_FILES_ALONE = frozenset({"mkdir", "rm", "cd", "echo", "ls", "export", "for", "case"})


def check(upload: Upload, report: Report) -> None:
    jobs = [job for job in upload.jobs if not job.is_skipped]
    reported_on = check_report_steps(jobs, upload, report)
    for job in jobs:
        _check_skipped_uploads(job, upload, report)
        _check_reports(job, upload, report, is_awaited=job in reported_on)


def _check_skipped_uploads(job: Subject, upload: Upload, report: Report) -> None:
    skipped = failures_of(job, upload).skipped
    if not skipped:
        return
    calls = (*traced(job, upload).calls, *traced_after(job, upload).calls)
    reports = {word.name for call in calls for word in _reports_of(call)} - {""}
    anyway = {call.texts for call in calls if call not in skipped}
    for call, test in skipped.items():
        if call.texts not in anyway and _saves_evidence(call, reports, job):
            what = " ".join(call.texts[:3]) if call.name == "buildkite-agent" else call.name
            fix = "use `after` or artifact_paths" if job.planned else "use artifact_paths or a trap"
            place, containing = position(call, job, upload)
            message = (
                f"`{what}` does not run when `{test.name}` fails, which is when it is needed; {fix}"
            )
            report(place, message, job, containing=containing)
            return


def _saves_evidence(call: Call, reports: set[str], job: Subject) -> bool:
    """Whether it uploads, or copies for upload, a file that `artifact_paths` does not have."""
    if call.texts[:2] == ("buildkite-agent", "annotate"):
        return any(style.text == "error" for style in option_values(call.arguments, "--style"))
    is_copy = call.name in ("cp", "mv") or call.texts[:2] == ("docker", "cp")
    files = call.arguments[:-1] if is_copy else call.arguments
    if is_copy or _uploads(call):
        named = (w for w in files if _EVIDENCE.search(w.text) and "cov" not in w.text)
        files = (*named, *(word for word in files if word.name in reports))
        is_wanted = _uploads(call) or bool(_globs(job))
        return is_wanted and any(not _is_matched(word, call, _globs(job)) for word in files)
    is_sent = call.name in ("curl", "aws", "gsutil", "gcloud", "scp")
    return is_sent and any(
        word.text.rpartition("@")[2].rpartition("/")[2] in reports for word in files
    )


def _check_reports(job: Subject, upload: Upload, report: Report, is_awaited: bool) -> None:
    trace = traced(job, upload)
    calls = (*trace.calls, *traced_after(job, upload).calls)
    globs = [*_globs(job), *(glob for call in calls for glob in _uploads(call))]
    if trace.unread or not (globs or is_awaited):
        return
    for test in trace.calls:
        for file in _reports_of(test):
            if not _is_matched(file, test, globs) and not _is_handled(file, job, calls):
                verdict = "no glob of artifact_paths matches it" if globs else "never uploads it"
                message = f'"{job.name}" writes the report {file.text}, but {verdict}'
                place, containing = position(test, job, upload)
                report(place, message, job, containing=containing)
                return


def _reports_of(call: Call) -> list[Word]:
    if call.name == "buildkite-agent" or not is_test(call):
        return []
    added = call.env.get("PYTEST_ADDOPTS", Word("")).value.split() if call.name == "pytest" else ()
    return option_values((*map(Word.of, added), *call.arguments), *_REPORT_OPTIONS)


def _globs(job: Subject) -> list[str]:
    written = job.step.fields.get("artifact_paths") or job.step.fields.get("artifacts")
    return [job.build_env.expand(glob) for glob in artifact_globs(written)]


def _uploads(call: Call) -> list[str]:
    """The globs of `buildkite-agent artifact upload`, from the top of the repository."""
    if call.texts[:3] != ("buildkite-agent", "artifact", "upload"):
        return []
    globs = artifact_globs([text for text in call.texts[3:] if not text.startswith("-")])
    return [posixpath.join(call.cwd or "$PWD", glob) for glob in globs]


def _is_matched(file: Word, call: Call, globs: Sequence[str]) -> bool:
    """True if in doubt. If only the file's name is unknown, its folder decides."""
    folder = file.value.rpartition("/")[0]
    path = resolve(file if file.known else Word.of(f"{folder or '.'}/x"), call.cwd, call.mounts)
    if path is None or any(_UNKNOWN_IN_GLOB.search(glob) for glob in globs):
        return bool(globs) or path is None
    for glob in map(posixpath.normpath, globs):
        any_name = posixpath.join(
            posixpath.dirname(glob), "**" if "**" in posixpath.basename(glob) else "*"
        )
        try:
            if glob == path or compile_glob(glob if file.known else any_name).matches(path):
                return True
        except GlobError:
            return True
    return False


def _is_handled(file: Word, job: Subject, calls: Sequence[Call]) -> bool:
    """Whether a command, a plugin or `expect` may take the report from where it is written."""
    others = (c for c in calls if not (is_test(c) or _uploads(c) or c.name in _LEAVE_FILES_ALONE))
    texts = [" ".join((call.text, *call.texts)) for call in others]
    texts += [str(config) for _, config in plugins(job.step.fields)]
    texts += [str(job.planned.spec.expect)] if job.planned and job.planned.spec.expect else []
    parts = [part for part in file.text.split("/") if part.strip(".")]
    signs = {*parts, "*" + posixpath.splitext(file.text)[1]}
    in_container = any("compose" in name for name, _ in plugins(job.step.fields))
    return in_container or any(sign in text for sign in signs for text in texts)


RULE = Rule("lost-evidence", "warning", "A report or a log that is not kept when tests fail", check)
