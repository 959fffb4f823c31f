"""The note on the build's page: levels, base, what runs and what was left out."""

from __future__ import annotations

from collections.abc import Sequence

from pipegen.buildkite.keys import derive_key
from pipegen.findings import counted
from pipegen.selection.model import Choice, Decision
from pipegen.text import markdown
from pipegen.text.budget import first_within

# Buildkite takes 1 MiB, which is more than anyone will scroll through.
_BYTES_PER_SECTION = 200_000


def context(choice: Choice, upload_id: str) -> str:
    """The same on a retry, which then replaces its own annotation and no other upload's."""
    return derive_key("pipegen", choice.pipeline.name, upload_id)


def body(choice: Choice) -> str:
    decisions = [decision for decision in choice.decisions if not decision.job.is_setup]
    running = [decision for decision in decisions if decision.runs]
    left_out = [decision for decision in decisions if not decision.runs]
    parts = [
        f"**pipegen: {markdown.text(choice.pipeline.name)}**: {markdown.text(summary(choice))}\n",
        _within_limit([f"- {markdown.text(note)}\n" for note in choice.notes]),
        _section("Selected", running),
        _section("Left out", left_out),
    ]
    return "\n".join(part for part in parts if part)


def summary(choice: Choice) -> str:
    pipeline = choice.pipeline
    count = sum(job.count for job in pipeline.jobs if job.runs)
    size = counted(count, "job") if pipeline.document["steps"] else "nothing"
    if not (causes := " and ".join(choice.narrowed_by)):
        return f"{size} to run"
    causes = causes[0].upper() + causes[1:]
    return f"{size} to run. {causes} narrowed this build, so it is not a full test"


def _section(title: str, decisions: Sequence[Decision]) -> str:
    if not decisions:
        return ""
    rows = [(decision.job.name, decision.job.level, decision.reason) for decision in decisions]
    table = markdown.table(("Job", "Level", "Why"), rows).splitlines(keepends=True)
    content = _within_limit(table)
    return f"<details><summary>{title} ({len(rows)})</summary>\n\n{content}\n</details>\n"


def _within_limit(lines: Sequence[str]) -> str:
    kept = first_within(lines, _BYTES_PER_SECTION)
    missing = len(lines) - len(kept)
    return "".join(kept) + (f"\n{missing} more do not fit here.\n" if missing else "")
