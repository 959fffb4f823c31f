"""Colours for a terminal."""

from __future__ import annotations

from pipegen.findings import Finding

BOLD, RED, GREEN, YELLOW = "1", "31", "32", "33"


def painted(text: str, code: str) -> str:
    return f"\x1b[{code}m{text}\x1b[0m"


def painted_finding(finding: Finding) -> str:
    """`str(finding)` with a bold place, and its severity and its pointer in red or yellow."""
    code = RED if finding.severity == "error" else YELLOW
    place, severity, rest = str(finding).partition(f" {finding.severity}:")
    if "\n" in rest:
        rest = rest.removesuffix("^") + painted("^", code)
    return f"{painted(place, BOLD)} {painted(severity.lstrip(), code)}{rest}"
