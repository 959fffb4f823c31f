"""YAML joins the lines of a value without `|`, so a second command never runs."""

from __future__ import annotations

import re
from itertools import pairwise

from pipegen.rules.model import Line, Reporter, Rule, Upload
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


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        for path, text in job.lines.items():
            if _MAY_BE_FOLDED.search(text) and (fold := _first_bad_fold(job.at(*path))):
                line, effect = fold
                advice = "start the value with |, or make it a list"
                report(line, f"YAML joins this line to the one above, {effect}; {advice}", job)


def _first_bad_fold(location: Location) -> tuple[Line, str] | None:
    node, source = location.node, location.source
    lines = source.text[node.start : node.end].split("\n")
    if node.kind != "scalar" or re.match(r"(?:&\S+\s+)?[|\"']", lines[0]):
        return None
    first = source.position(node.start)[0]
    for number, (above, below) in enumerate(pairwise(map(str.strip, lines)), first + 1):
        # An empty or a deeper line keeps its line break.
        is_joined = above and below and f"{above} {below}" in node.text
        if is_joined and (effect := _effect(above, below)):
            return Line(source, number, source.lines[number - 1].index(below) + 1), effect
    return None


def _effect(above: str, below: str) -> str | None:
    if above.endswith(" \\"):
        return "whose \\ then escapes a space"
    last = _OPERATOR.split(above)[-1].strip()
    goes_on = above.count('"') % 2 or above.count("'") % 2 or last.endswith("pip install")
    if _IS_COMPLETE.match(last) and _STARTS_A_COMMAND.match(below) and not goes_on:
        return f"as arguments of {last.split()[0]}"
    return None


RULE = Rule(
    "folded-commands", "warning", "Lines of a script that YAML joins into one command", check
)
