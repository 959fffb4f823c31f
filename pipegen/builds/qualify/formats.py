"""A verdict as text, Markdown or JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from pipegen.builds.qualify.advice import advise, clock
from pipegen.builds.qualify.verdict import BuildResult, BuildVerdict, JobOutcome, LevelResult
from pipegen.builds.rest import BuildRecord
from pipegen.findings import counted
from pipegen.text.blocks import Block, Bullets, Heading, Table, blocks_markdown, blocks_text

_BUILD_PAGE = re.compile(r"https://buildkite\.com/[\w./-]+", re.ASCII)


def to_text(verdict: BuildVerdict, width: int | None = None) -> str:
    return blocks_text([*_results(verdict), _advice(verdict)], width)


def to_markdown(verdict: BuildVerdict) -> str:
    """The advice is collapsed, since readers of a pull request want the verdict."""
    builds = ", ".join(_link(result.build) for result in verdict.builds)
    hashes = ", ".join(f"`{level.pipeline.render_hash[:12]}`" for level in verdict.levels)
    parts = [blocks_markdown(_results(verdict)), f"Evidence: {builds}. Rendered as {hashes}.\n"]
    if advice := blocks_markdown([_advice(verdict)]):
        parts.append(f"<details><summary>Timeouts and shards</summary>\n\n{advice}\n</details>\n")
    return "\n".join(parts)


def to_json(verdict: BuildVerdict) -> dict[str, Any]:
    return {
        "qualified": verdict.qualified,
        "platform": verdict.platform,
        "levels": [level.name for level in verdict.levels],
        "repeat": {"required": verdict.repeat, "problem": verdict.repeat_problem},
        "builds": [
            {
                "qualified": result.qualified,
                **result.build.model_dump(include={"number", "web_url", "commit", "state"}),
                "other_commit": result.other_commit,
                "setup": list(map(_outcome_json, result.setup)),
                "levels": list(map(_level_json, result.levels)),
                "artifacts": result.artifacts and asdict(result.artifacts),
            }
            for result in verdict.builds
        ],
        "advice": list(map(asdict, advise(verdict))),
    }


def _level_json(result: LevelResult) -> dict[str, Any]:
    return {
        "level": result.level.name,
        "qualified": result.qualified,
        "passed": result.passed,
        "expected": len(result.outcomes),
        "soft_failures": result.soft_failures,
        "retries": result.retries,
        "seconds": result.seconds,
        "budget_minutes": result.level.budget_minutes,
        "over_budget": result.is_over_budget,
        "render_hash": result.level.pipeline.render_hash,
        "jobs": list(map(_outcome_json, result.outcomes)),
    }


def _outcome_json(outcome: JobOutcome) -> dict[str, Any]:
    run, last = outcome.run, outcome.run.last
    return {
        "job": run.job.name,
        "key": run.job.step.key,
        "part": run.part or None,
        "failure": outcome.failure and asdict(outcome.failure),
        "accepted": outcome.accepted,
        "retries": run.retries,
        **{
            field: last and getattr(last, field)
            for field in ("state", "exit_status", "soft_failed", "seconds", "web_url")
        },
    }


def _results(verdict: BuildVerdict) -> Iterator[Block]:
    levels = ", ".join(level.name for level in verdict.levels)
    answer = "Qualified" if verdict.qualified else "Not qualified"
    yield Heading(f"{answer}: {verdict.platform} {levels}")
    yield Table(
        ["Build", "Commit", "Level", "Passed", "Time", "Budget", "Soft failures", "Retries"],
        [
            [
                build.build.number,
                build.build.commit[:12],
                result.level.name,
                f"{result.passed}/{len(result.outcomes)}",
                "-" if result.seconds is None else clock(result.seconds),
                f"{result.level.budget_minutes}m" if result.level.budget_minutes else "-",
                result.soft_failures,
                result.retries,
            ]
            for build in verdict.builds
            for result in build.levels
        ],
    )
    if verdict.qualified:
        yield _summary(verdict)
    remarks = [remark for build in verdict.builds for remark in _remarks(build)]
    yield Bullets([*filter(None, [verdict.repeat_problem]), *remarks])
    yield Table(
        ["Build", "Level", "Job", "Cause", "Detail"],
        [row for build in verdict.builds for row in _failures(build)],
    )
    yield Table(
        ["Build", "Job", "Artifact", "Problem"],
        [
            [build.build.number, fault.job, fault.path, fault.problem]
            for build in verdict.builds
            if build.artifacts
            for fault in build.artifacts.faults
        ],
    )


def _summary(verdict: BuildVerdict) -> str:
    repeated = f", in {verdict.repeat} builds of one commit" if verdict.repeat > 1 else ""
    summary = f"Every job exited 0, with no soft failure and no retry{repeated}."
    if checks := [build.artifacts for build in verdict.builds if build.artifacts]:
        verified = counted(sum(check.verified for check in checks), "artifact")
        return f"{summary} Every declared glob was matched, and {verified} verified by checksum."
    return summary


def _remarks(build: BuildResult) -> Iterator[str]:
    if build.other_commit:
        advice = "accepted" if build.accepts_commit else "check that commit out, or --accept commit"
        yield f"Build {build.build.number}: {build.other_commit} ({advice})"
    for outcome in (*build.setup, *(o for result in build.levels for o in result.outcomes)):
        for difference in outcome.accepted:
            yield f"Build {build.build.number}, {outcome.run.name}: {difference} (accepted)"
    for result in build.levels:
        where = f"Build {build.build.number}, {result.level.name}"
        if not result.outcomes:
            yield f"{where}: the level has no job that a build could prove"
        elif result.is_absent:
            key = result.outcomes[0].run.job.step.key
            yield (
                f"{where}: every job is missing (no step has a key such as {key});"
                " is it a build of this platform and level?"
            )
        if result.is_over_budget:
            excess = (result.seconds or 0) - 60 * (result.level.budget_minutes or 0)
            yield f"{where}: {clock(excess)} over budget"


def _failures(build: BuildResult) -> Iterator[list[object]]:
    parts: list[tuple[str, Sequence[JobOutcome]]] = [("setup", build.setup)]
    parts += [(r.level.name, r.outcomes) for r in build.levels if not r.is_absent]
    for level, outcomes in parts:
        for outcome in outcomes:
            if failure := outcome.failure:
                yield [build.build.number, level, outcome.run.name, failure.cause, failure.detail]


def _advice(verdict: BuildVerdict) -> Table:
    rows = [[advice.level, advice.job, advice.kind, advice.detail] for advice in advise(verdict)]
    return Table(["Level", "Job", "Advice", "Measured"], rows)


def _link(build: BuildRecord) -> str:
    """A record's `web_url` is untrusted, so only one that leads to Buildkite becomes a link."""
    title = f"build {build.number}"
    return f"[{title}]({build.web_url})" if _BUILD_PAGE.fullmatch(build.web_url or "") else title
