"""A diff as terminal text or as Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from pipegen.findings import counted, printable
from pipegen.review.diff.model import Diff, Section
from pipegen.review.diff.wording.rules import rule_sections
from pipegen.review.diff.wording.steps import step_section
from pipegen.review.diff.wording.summary import headline, size_table
from pipegen.review.diff.wording.tests import sections_on_tests
from pipegen.text import markdown
from pipegen.text.budget import first_within, size_in_bytes
from pipegen.text.table import text_table

COMMENT_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment, and Buildkite 1 MiB in an annotation."""

_BOLD, _RED, _GREEN, _YELLOW = "1", "31", "32", "33"
_VERB_COLOURS = {"added": _GREEN, "removed": _RED}
_SIGN_COLOURS = {"+": _GREEN, "-": _RED}
_ROOM_FOR_NOTICE = 200
_LARGEST_SHARE = 4  # when there is too much, no change or table gets more than a quarter


def as_text(diff: Diff, *, colour: bool) -> str:
    def paint(text: str, code: str | None) -> str:
        return f"\x1b[{code}m{printable(text)}\x1b[0m" if colour and code else printable(text)

    blocks = [f"{paint(headline(diff), _BOLD)}\n"]
    for verb, title, lines in chain(*_sections(diff)):
        lead = verb and f"{paint(verb, _VERB_COLOURS.get(verb, _YELLOW))} "
        body = (f"  {paint(line, _SIGN_COLOURS.get(line[0]))}\n" for line in lines)
        blocks.append("".join([f"{lead}{paint(title, _BOLD)}\n", *body]))
    return "\n".join([*blocks, text_table(size_table(diff))] if diff.pipelines else blocks)


def as_markdown(diff: Diff, most_bytes: int = COMMENT_BYTES) -> str:
    """A longer text is cut between lines, and ends with a notice that says so."""
    heading = f"### {markdown.text(headline(diff))}\n"
    header, *rows = size_table(diff)
    table = [markdown.table(header, rows)] if rows else []
    losses, others = _sections(diff)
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


def _sections(diff: Diff) -> tuple[list[Section], list[Section]]:
    """The lost tests, which come first, and all the rest."""
    return list(sections_on_tests(change for change in diff.tests if change.is_loss)), [
        *rule_sections(diff.rules),
        *map(step_section, diff.changes),
        *sections_on_tests(change for change in diff.tests if not change.is_loss),
    ]


def _markdown(section: Section) -> str:
    verb, title, lines = section.verb.capitalize(), markdown.text(section.title), section.lines
    heading = f"**{verb}** {title}\n" if verb else f"**{title}**\n"
    return f"{heading}\n{markdown.code_block(lines, 'diff')}" if lines else heading


def _shortened(lines: Sequence[str], room: int) -> list[str]:
    kept = first_within(lines, room)
    missing = len(lines) - len(kept)
    return [*kept, f"  ... cut: {counted(missing, 'more line')}"] if missing else kept
