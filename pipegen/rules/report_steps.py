"""Finds the steps that report on other jobs' tests, and whether they run when those fail."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pipegen.buildkite.graph import BARRIERS, Graph, Link
from pipegen.buildkite.steps import plugins
from pipegen.data import KeyPath
from pipegen.rules.model import Report, Subject, Upload
from pipegen.rules.scripts import may_fail, traced
from pipegen.shell.failures import is_test

_REPORT_PLUGIN = re.compile(r"junit-annotate|test-summary|junit-slack-notification")


def check_report_steps(jobs: list[Subject], upload: Upload, report: Report) -> set[Subject]:
    """Returns the jobs whose JUnit files a plugin of a later step wants."""
    reporters = [job for job in jobs if _only_reports(job, upload)]
    if not reporters:
        return set()
    by_path = {subject.step.path: subject for subject in upload.subjects}
    graph = Graph.of_steps(subject.step for subject in upload.subjects)
    awaited: set[Subject] = set()
    for reporter in reporters:
        before = [
            (job, link)
            for path, link in _jobs_before(reporter.step.path, graph, by_path)
            if not (job := by_path[path]).is_skipped and job not in reporters
        ]
        awaited.update(job for job, _ in before if _has_report_plugin(reporter))
        strict = [
            (job, link) for job, link in before if not link.edge.allow_failure and not may_fail(job)
        ]
        # Next to a job that may fail, a strict dependency that runs no test is a deliberate one.
        tests = [
            (job, link) for job, link in strict if any(map(is_test, traced(job, upload).commands()))
        ]
        if culprits := tests or (strict if len(strict) == len(before) else []):
            job, link = culprits[0]
            is_wait = link.cause == "barrier" or not reporter.step.edges
            fix = (
                "give the wait `continue_on_failure: true`"
                if is_wait
                else "add `allow_dependency_failure: true`"
            )
            message = (
                f'"{reporter.name}" reports on "{job.name}", but does not run if that fails; {fix}'
            )
            report(reporter.at("depends_on"), message, reporter)
    return awaited


def _only_reports(job: Subject, upload: Upload) -> bool:
    calls = traced(job, upload).calls
    agent = [" ".join(call.texts[1:]) for call in calls if call.name == "buildkite-agent"]
    downloads = any(
        re.match(r"artifact download .*(?:junit|test.*\.xml|\*\.xml)", text) for text in agent
    )
    annotates = downloads and any(text.startswith("annotate") for text in agent)
    asks = any(re.match(r"step get (?:.* )?outcome\b", text) and "--step" in text for text in agent)
    expects_failure = asks and any(
        "fail" in call.text.lower() for call in traced(job, upload).commands()
    )
    return (_has_report_plugin(job) or annotates or expects_failure) and not any(
        map(is_test, calls)
    )


def _has_report_plugin(job: Subject) -> bool:
    return any(_REPORT_PLUGIN.search(name) for name, _ in plugins(job.step.fields))


def _jobs_before(
    path: KeyPath, graph: Graph[KeyPath], by_path: dict[KeyPath, Subject]
) -> Iterator[tuple[KeyPath, Link[KeyPath]]]:
    """The jobs that a step names, or else those between the last two waits in front of it."""
    links = [(step, k) for step, k in graph.starts_after(path) if step and k.cause != "setup"]
    kinds = {step: by_path[step].step.kind for step, _ in links}
    if "command" not in kinds.values() and links and kinds[wait := links[-1][0]] == "wait":
        links = [(step, link) for step, link in graph.starts_after(wait) if step]
        barriers = (
            n
            for n, (step, _) in enumerate(links)
            if by_path[step].step.kind in BARRIERS
            and by_path[step].step.group == by_path[wait].step.group
        )
        links = links[max(barriers, default=0) :]
    return ((step, link) for step, link in links if by_path[step].step.kind == "command")
