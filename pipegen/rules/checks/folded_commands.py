"""YAML joins the lines of a value without `|`, so a second command never runs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from pipegen.rules.model import Line, Report, Rule, Upload
from pipegen.yaml.location import Location

_COMMAND = (
    r"(?:cd|export|echo|source|pytest|python3?|make|npm|yarn|bash|go|cargo|pip3?) \S|\./\S+\.sh\b"
)
_MAY_BE_FOLDED = re.compile(rf"[^;&|\s] +(?:{_COMMAND}|pytest$)|\\ ")
_STARTS_A_COMMAND = re.compile(rf"{_COMMAND}|pytest$")
# Unlike `docker run` or `timeout`, these never run their arguments.
_IS_COMPLETE = re.compile(
    r"(?:cd|export|echo|source|set|mkdir|make|pytest|npm (?:ci|install)|pip3? install)\b"
)
_OPERATOR = re.compile(r"&&|[;|&]")


def check(upload: Upload, report: Report) -> None:
    for job in upload.jobs:
        for path, text in job.lines.items():
            if _MAY_BE_FOLDED.search(text):
                for line, fault in _folds(job.at(*path)):
                    report(line, f"{fault}; start the value with |, or make it a list", job)


def _folds(location: Location) -> Iterator[tuple[Line, str]]:
    node, source = location.node, location.source
    lines = source.text[node.start : node.end].split("\n")
    if node.kind != "scalar" or re.match(r"(?:&\S+\s+)?[|\"']", lines[0]):
        return
    first = source.position(node.start)[0]
    for number, (above, below) in enumerate(pairwise(map(str.strip, lines)), first + 1):
        if not above or not below or f"{above} {below}" not in node.text:
            continue  # an empty or a deeper line keeps its line break
        place = Line(source, number, source.lines[number - 1].index(below) + 1)
        last = _OPERATOR.split(above)[-1].strip()
        is_in_quotes = above.count('"') % 2 or above.count("'") % 2
        if above.endswith(" \\"):
            yield place, "YAML joins this line to the one above, whose \\ then escapes a space"
            return
        if (
            _IS_COMPLETE.match(last)
            and _STARTS_A_COMMAND.match(below)
            and not is_in_quotes
            and not last.endswith("pip install")
        ):
            yield (
                place,
                f"YAML joins this line to the one above, as arguments of {last.split()[0]}",
            )
            return


RULE = Rule(
    "folded-commands", "warning", "Lines of a script that YAML joins into one command", check
)
