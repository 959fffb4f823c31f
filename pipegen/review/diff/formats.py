"""A diff as terminal text or as Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

from pipegen.findings import counted, printable
from pipegen.review.diff.model import Amount, Diff, PipelineChange, Size
from pipegen.review.diff.wording import Section, headline, loss_sections, other_sections
from pipegen.text import markdown
from pipegen.text.budget import first_within, size_in_bytes
from pipegen.text.colour import BOLD, GREEN, RED, YELLOW, painted
from pipegen.text.table import text_table

COMMENT_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment, and Buildkite 1 MiB in an annotation."""

_VERB_COLOURS = {"added": GREEN, "removed": RED}
_SIGN_COLOURS = {"+": GREEN, "-": RED}
_COLUMNS = ("Jobs", "GPU-minutes", "Expected", "Critical path (minutes)", "Expected")
"""One for each field of `Size`."""
_UNKNOWN = ("", "unbounded", "unmeasured", "unbounded", "unmeasured")
"""What each column calls the jobs that its figure leaves out."""
_ROOM_FOR_NOTICE = 200
_LARGEST_SHARE = 4  # when there is too much, no change or table gets more than a quarter


def as_text(diff: Diff, *, colour: bool, width: int | None = None) -> str:
    def paint(text: str, code: str | None) -> str:
        return painted(printable(text), code) if colour and code else printable(text)

    blocks = [f"{paint(headline(diff), BOLD)}\n"]
    for verb, title, lines in (*loss_sections(diff), *other_sections(diff)):
        lead = verb and f"{paint(verb, _VERB_COLOURS.get(verb, YELLOW))} "
        body = (f"  {paint(line, _SIGN_COLOURS.get(line[0]))}\n" for line in lines)
        blocks.append("".join([f"{lead}{paint(title, BOLD)}\n", *body]))
    table = _size_table(diff)
    return "\n".join([*blocks, text_table(table, width)] if len(table) > 1 else blocks)


def as_markdown(diff: Diff, most_bytes: int = COMMENT_BYTES) -> str:
    """A longer text is cut between lines, and ends with a notice that says so."""
    heading = f"### {markdown.text(headline(diff))}\n"
    header, *rows = _size_table(diff)
    table = [markdown.table(header, rows)] if rows else []
    losses, others = loss_sections(diff), other_sections(diff)
    whole = "\n".join([heading, *map(_markdown, losses), *table, *map(_markdown, others)])
    if size_in_bytes(whole) <= most_bytes:
        return whole
    share = most_bytes // _LARGEST_SHARE

    def shortened(section: Section) -> str:
        return _markdown(section._replace(lines=_shortened(section.lines, share)))

    table = ["".join(first_within(each.splitlines(keepends=True), share)) for each in table]
    blocks = [heading, *map(shortened, losses), *table, *map(shortened, others)]
    kept = first_within(blocks, most_bytes - _ROOM_FOR_NOTICE)
    missing = min(len(blocks) - len(kept), len(losses) + len(others))
    loss = f"{counted(missing, 'more change')} not shown" if missing else "some lines are not shown"
    return "\n".join([*kept, f"**Cut to fit: {loss}.** Run `pipegen diff` to see everything.\n"])


def _markdown(section: Section) -> str:
    verb, title, lines = section.verb.capitalize(), markdown.text(section.title), section.lines
    heading = f"**{verb}** {title}\n" if verb else f"**{title}**\n"
    return f"{heading}\n{markdown.code_block(lines, 'diff')}" if lines else heading


def _shortened(lines: Sequence[str], room: int) -> list[str]:
    kept = first_within(lines, room)
    missing = len(lines) - len(kept)
    return [*kept, f"  ... cut: {counted(missing, 'more line')}"] if missing else kept


def _size_table(diff: Diff) -> list[list[str]]:
    """A header, then a row for each pipeline whose figures change."""
    sizes = list(map(_sizes, diff.pipelines))
    is_measured = any(size.expected_critical_path_minutes for pair in sizes for size in pair)
    is_path_changed = any(
        p.before.critical_path_minutes.known != p.after.critical_path_minutes.known
        for p in diff.pipelines
        if p.before and p.after
    )
    shown = (True, True, is_measured, is_measured or is_path_changed, is_measured)
    table = [["Pipeline", *compress(_COLUMNS, shown)]]
    for pipeline, (old, new) in zip(diff.pipelines, sizes, strict=True):
        cells = list(compress(map(_cell, old, new, _UNKNOWN), shown))
        if not (pipeline.before and pipeline.after):
            table.append([f"{pipeline.name} ({'added' if pipeline.after else 'removed'})", *cells])
        elif cells != list(compress(map(_amount, new, _UNKNOWN), shown)):
            table.append([pipeline.name, *cells])
    return table


def _sizes(pipeline: PipelineChange) -> tuple[Size, Size]:
    zero = Amount(0)
    nothing = Size(zero, zero, None, zero, None)
    return pipeline.before or nothing, pipeline.after or nothing


def _cell(before: Amount | None, after: Amount | None, unknown: str) -> str:
    old, new = _amount(before, unknown), _amount(after, unknown)
    if old == new:
        return new
    # A job that loses its limit drops out of the sum, which must not read as a saving.
    if before is None or after is None or before.unknown != after.unknown:
        return f"{old} -> {new}"
    rest = f" + {len(after.unknown):,} {unknown}" if after.unknown else ""
    return f"{before.known:,} -> {after.known:,} ({after.known - before.known:+,}){rest}"


def _amount(amount: Amount | None, unknown: str) -> str:
    if amount is None:
        return "-"
    if not amount.unknown:
        return f"{amount.known:,}"
    jobs = f"{len(amount.unknown):,} {unknown}"
    return f"{amount.known:,} + {jobs}" if amount.known else jobs
