"""Finds the steps that report on other jobs' tests, and whether they run when those fail."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pipegen.buildkite.graph import BARRIERS, Graph, Link
from pipegen.buildkite.steps import fails_softly, plugins
from pipegen.data import KeyPath
from pipegen.rules.facts.scripts import traced
from pipegen.rules.model import Reporter, StepContext, Upload
from pipegen.shell.failures import is_test

_REPORT_PLUGIN = re.compile(r"junit-annotate|test-summary|junit-slack-notification")
_DOWNLOADS_REPORTS = re.compile(r"(?m)^artifact download .*(?:junit|\.xml\b)")
_PLAIN_PATTERN = re.compile(r"[\w./*-]+")
_ANNOTATES = re.compile(r"(?m)^annotate")
_ASKS_FOR_OUTCOME = re.compile(r"(?m)^step get(?=.* --step).* outcome\b")

Before = list[tuple[StepContext, Link[KeyPath]]]


def check_report_steps(
    jobs: list[StepContext], upload: Upload, report: Reporter
) -> dict[StepContext, list[str]]:
    """Returns the jobs whose JUnit files a plugin of a later step wants, with its patterns."""
    reporters = [job for job in jobs if _is_reporter(job, upload)]
    if not reporters:
        return {}
    by_path = {subject.step.path: subject for subject in upload.subjects}
    graph = Graph.of_steps(subject.step for subject in upload.subjects)
    candidates, wanted = set(jobs) - set(reporters), dict[StepContext, list[str]]()
    for reporter in reporters:
        before = [pair for pair in _before(reporter, graph, by_path) if pair[0] in candidates]
        for pattern in _patterns(reporter):
            for job, _ in before:
                wanted.setdefault(job, []).append(pattern)
        for job, link in _blocking(before, upload)[:1]:
            fix = "add `allow_dependency_failure: true`"
            if link.cause == "barrier":
                fix = "give the wait `continue_on_failure: true`"
            fault = f'"{reporter.name}" reports on "{job.name}", but does not run if that fails'
            report(reporter.at("depends_on"), f"{fault}; {fix}", reporter)
    return wanted


def _is_reporter(job: StepContext, upload: Upload) -> bool:
    trace, agent = traced(job, upload), _agent_commands(job, upload)
    reports = (
        _patterns(job)
        or (_DOWNLOADS_REPORTS.search(agent) and _ANNOTATES.search(agent))
        or (
            _ASKS_FOR_OUTCOME.search(agent)
            and any("fail" in c.text.lower() for c in trace.commands())
        )
    )
    return bool(reports) and not _runs_tests(job, upload)


def _patterns(job: StepContext) -> list[str]:
    """The artifacts that each of the step's report plugins reads; `*` if that is not known."""
    configs = (config for name, config in plugins(job.step.fields) if _REPORT_PLUGIN.search(name))
    patterns = (config.get("artifacts") if isinstance(config, dict) else None for config in configs)
    return [p if isinstance(p, str) and _PLAIN_PATTERN.fullmatch(p) else "*" for p in patterns]


def _runs_tests(job: StepContext, upload: Upload) -> bool:
    return any(map(is_test, traced(job, upload).commands()))


def _before(
    step: StepContext, graph: Graph[KeyPath], by_path: Mapping[KeyPath, StepContext]
) -> Before:
    """The step's dependencies, or else the steps between the last two barriers before it."""

    def direct(subject: StepContext) -> Before:
        links = graph.starts_after(subject.step.path)
        return [(by_path[path], link) for path, link in links if path and link.cause != "setup"]

    before = direct(step)
    kinds = [subject.step.kind for subject, _ in before]
    if kinds[-1:] != ["wait"] or "command" in kinds:
        return before
    before = direct(before[-1][0])
    # A wait inside a group is no barrier here, since the link leads to the group.
    barriers = (
        n for n, (s, k) in enumerate(before) if s.step.kind in BARRIERS and s.step.path == k.target
    )
    return before[max(barriers, default=0) :]


def _blocking(before: Before, upload: Upload) -> Before:
    """The jobs whose failure stops the report.

    If the author lets some jobs fail, a job without tests, such as a build, is meant to stop it.
    """
    strict = [
        (job, k) for job, k in before if not k.edge.allow_failure and not fails_softly(job.step)
    ]
    with_tests = [(job, link) for job, link in strict if _runs_tests(job, upload)]
    if with_tests or len(strict) < len(before):
        return with_tests
    return [(job, link) for job, link in strict if not _only_gathers_reports(job, upload)]


def _only_gathers_reports(job: StepContext, upload: Upload) -> bool:
    """For a job that runs no tests. If it fails, there is nothing to report."""
    return bool(_DOWNLOADS_REPORTS.search(_agent_commands(job, upload)))


def _agent_commands(job: StepContext, upload: Upload) -> str:
    """The arguments of each `buildkite-agent` call, one call a line."""
    calls = (call for call in traced(job, upload).calls if call.name == "buildkite-agent")
    return "\n".join(" ".join(call.texts[1:]) for call in calls)
