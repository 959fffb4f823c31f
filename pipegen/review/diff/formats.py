"""A diff as terminal text, Markdown or JSON."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pipegen import markdown
from pipegen.differences import ABSENT
from pipegen.findings import counted, printable
from pipegen.review.diff.model import Case, Change, Diff, Place
from pipegen.review.diff.wording import body, headline, size_table, title
from pipegen.table import text_table

COMMENT_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment, and Buildkite 1 MiB in an annotation."""

_BOLD, _RED, _GREEN, _YELLOW = "1", "31", "32", "33"
_KIND_COLOURS = {"added": _GREEN, "removed": _RED}
_SIGN_COLOURS = {"+": _GREEN, "-": _RED}
_ROOM_FOR_NOTICE = 200
_LARGEST_SHARE = 4  # when there is too much, no change or table gets more than a quarter


def as_text(diff: Diff, *, colour: bool) -> str:
    def paint(text: str, code: str | None) -> str:
        return f"\x1b[{code}m{printable(text)}\x1b[0m" if colour and code else printable(text)

    blocks = [f"{paint(headline(diff), _BOLD)}\n"]
    for change in diff.changes:
        kind = paint(change.kind, _KIND_COLOURS.get(change.kind, _YELLOW))
        lines = [f"  {paint(line, _SIGN_COLOURS.get(line[0]))}\n" for line in body(change)]
        blocks.append("".join([f"{kind} {paint(title(change), _BOLD)}\n", *lines]))
    return "\n".join([*blocks, text_table(size_table(diff))] if diff.pipelines else blocks)


def as_markdown(diff: Diff) -> str:
    """Within `COMMENT_BYTES`. It is cut only between lines, and says so."""
    heading = f"### {markdown.text(headline(diff))}\n"
    if not diff.pipelines:
        return heading
    header, *rows = size_table(diff)
    table = markdown.table(header, rows)
    sections = [(change, list(body(change))) for change in diff.changes]
    whole = "\n".join([heading, table, *(_section(*section) for section in sections)])
    if _size(whole) <= COMMENT_BYTES:
        return whole
    share = COMMENT_BYTES // _LARGEST_SHARE
    blocks = [heading, "".join(_first(table.splitlines(keepends=True), share))]
    blocks += [_section(change, _shortened(lines, share)) for change, lines in sections]
    kept = _first(blocks, COMMENT_BYTES - _ROOM_FOR_NOTICE)
    missing = min(len(blocks) - len(kept), len(sections))
    loss = f"{counted(missing, 'more change')} not shown" if missing else "some lines are not shown"
    return "\n".join([*kept, f"**Cut to fit: {loss}.** Run `pipegen diff` to see everything.\n"])


def as_json(diff: Diff) -> dict[str, Any]:
    pipelines = [
        {
            "name": pipeline.name,
            "before": pipeline.before and pipeline.before._asdict(),
            "after": pipeline.after and pipeline.after._asdict(),
        }
        for pipeline in diff.pipelines
    ]
    changes = list(map(_change_json, diff.changes))
    return {"base": diff.base, "head": diff.head, "pipelines": pipelines, "changes": changes}


def _section(change: Change, lines: list[str]) -> str:
    heading = f"**{change.kind.capitalize()}** {markdown.text(title(change))}\n"
    return f"{heading}\n{markdown.code_block(lines, 'diff')}" if lines else heading


def _shortened(lines: list[str], room: int) -> list[str]:
    kept = _first(lines, room)
    missing = len(lines) - len(kept)
    return [*kept, f"  ... cut: {counted(missing, 'more line')}"] if missing else kept


def _first(texts: Iterable[str], room: int) -> list[str]:
    """As many as fit, each on a line of its own."""
    kept = []
    for text in texts:
        if (room := room - _size(text) - 1) < 0:
            break
        kept.append(text)
    return kept


def _size(text: str) -> int:
    return len(text.encode(errors="backslashreplace"))


def _change_json(change: Change) -> dict[str, Any]:
    result: dict[str, Any] = {"kind": change.kind, "steps": _places_json(change.places)}
    if change.kind == "renamed":
        result["old_name"] = change.old_name
    if change.kind == "moved":
        result["follows"] = change.follows and change.follows.name
    return result | {"fields": [_case_json(case) for edit in change.edits for case in edit]}


def _case_json(case: Case) -> dict[str, Any]:
    values = {"before": case.field_change.before, "after": case.field_change.after}
    present = {side: value for side, value in values.items() if value is not ABSENT}
    return {"field": case.field_change.field, **present, "steps": _places_json(case.places)}


def _places_json(places: Iterable[Place]) -> list[dict[str, str]]:
    return [{"pipeline": pipeline, "type": role, "name": name} for pipeline, (role, name) in places]
