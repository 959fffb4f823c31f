"""The lock as a file; see docs/reference/behaviour/review.md. Every older version must still open.

No line depends on another, so a merge may mix lines from both sides and lose nothing.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import cast

from pipegen.findings import Finding, PipegenError
from pipegen.lock.model import HASH_DIGITS, VERSION, Lock, Record, Total
from pipegen.lock.snapshot import TOP_LEVEL, PartName, Role
from pipegen.text.source import Source, decode

REPAIR = "run `pipegen lock` to write it again"

_HEADING = "# Written by `pipegen lock` and compared by `pipegen check`. Do not edit."
_BARE = re.compile(r"[A-Za-z0-9_./:+@-]+")
_WORD = rf'(?:{_BARE.pattern}|"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{{4}})*")'
_DIGEST = rf"[0-9a-f]{{{HASH_DIGITS}}}"
_VERSION = re.compile(r"version: ([1-9][0-9]{0,17})")
_TOTAL = re.compile(rf"total +({_WORD}) +jobs=([0-9]{{1,18}}) +sha256=([0-9a-f]{{64}})")
_RULES = rf"((?: +[a-z_.]+={_DIGEST})*)"
_FIELDS = re.compile(rf"fields +({_WORD}) +({_DIGEST}){_RULES}")
_STEP = re.compile(rf"(job|setup|group) +({_WORD}) +({_WORD}) +({_DIGEST})(?: +({_WORD}))?{_RULES}")


def format_lock(lock: Lock) -> str:
    blocks = _by_pipeline(lock) if lock.totals else _by_job(lock)
    text = "\n\n".join(map("\n".join, [[_HEADING, f"version: {VERSION}"], *blocks]))
    return f"{text}\n"


def read_lock(name: str, content: bytes) -> Lock:
    refuse_newer(name, content)
    try:
        source = decode(name, content)
    except PipegenError as error:
        [fault] = error.findings
        is_conflict = fault.rule == "merge-conflict"
        what = "holds git conflict markers" if is_conflict else f"is damaged ({fault.message})"
        raise _damaged(name, fault.line, what) from None
    lines = _meaningful_lines(source)
    number, first = next(lines, (1, ""))
    if not (version := _VERSION.fullmatch(first)):
        raise _damaged(name, number, "is damaged: it does not start with its version")
    totals, records = [], []
    for number, line in lines:
        if match := _STEP.fullmatch(line):
            role, pipeline, step, digest, file, rules = map(_unquoted, match.groups(""))
            part = PartName(cast(Role, role), step)
            records.append(Record(pipeline, part, digest, file, _rules(rules), number))
        elif match := _FIELDS.fullmatch(line):
            records.append(
                Record(_unquoted(match[1]), TOP_LEVEL, match[2], "", _rules(match[3]), number)
            )
        elif match := _TOTAL.fullmatch(line):
            totals.append(Total(_unquoted(match[1]), int(match[2]), match[3], number))
        else:
            raise _damaged(name, number, "is damaged at this line")
    return Lock(tuple(totals), tuple(records), int(version[1]))


def refuse_newer(name: str, content: bytes) -> None:
    """Checks both sides of a merge conflict, so that `pipegen lock` never lowers the version."""
    for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
        if (match := _VERSION.fullmatch(line.strip())) and int(match[1]) > VERSION:
            message = (
                f"the lock has version {match[1]}, which is newer than the version {VERSION}"
                " that this pipegen knows; upgrade pipegen"
            )
            raise PipegenError([Finding(name, number, 1, "error", "lock-version", message)])


def _by_pipeline(lock: Lock) -> list[list[str]]:
    blocks = {
        total.pipeline: [
            f"total {_quoted(total.pipeline)} jobs={total.job_count} sha256={total.render_hash}"
        ]
        for total in lock.totals
    }
    for record in lock.records:
        blocks[record.pipeline].append(_line(record))
    return list(blocks.values())


def _by_job(lock: Lock) -> list[list[str]]:
    """The layout without totals, made so that edits to different jobs merge without conflict.

    git needs an unchanged line between two edits. So each job has a comment above and a blank line
    below, each file has a heading, and `## end` follows the last job.
    """
    blocks: dict[str, list[str]] = {}
    for record in lock.records:
        if record.file:
            blocks.setdefault(f"## {_quoted(record.file)}", [])
        blocks.setdefault(f"# {' '.join(map(_quoted, _title(record)))}", []).append(_line(record))
    return [*([title, *lines] for title, lines in blocks.items()), ["## end"]]


def _title(record: Record) -> list[str]:
    """Records with the same title are written together, since one edit often changes them all."""
    role, name = record.part
    if record.file:
        return [name]
    if role == "pipeline":
        return ["fields", record.pipeline]
    if role == "group":
        return [role, name]
    return [role, record.pipeline.partition("/")[0] if role == "setup" else record.pipeline, name]


def _line(record: Record) -> str:
    if record.part == TOP_LEVEL:
        words = ["fields", record.pipeline, record.digest]
    else:
        words = [record.part.role, record.pipeline, record.part.name, record.digest]
    words += [record.file] if record.file else []
    return " ".join([*map(_quoted, words), *map("=".join, record.rules)])


def _rules(text: str) -> tuple[tuple[str, str], ...]:
    return tuple(re.findall(r"(\S+)=(\S+)", text))


def _quoted(word: str) -> str:
    if _BARE.fullmatch(word):
        return word
    return json.dumps(word, ensure_ascii=not word.isprintable())


def _unquoted(word: str) -> str:
    return str(json.loads(word)) if word.startswith('"') else word


def _meaningful_lines(source: Source) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, source.lines), 1):
        if line and not line.startswith("#"):
            yield number, line


def _damaged(name: str, line: int, what: str) -> PipegenError:
    message = f"the lock {what}; {REPAIR}"
    return PipegenError([Finding(name, line, 1, "error", "damaged-lock", message)])
