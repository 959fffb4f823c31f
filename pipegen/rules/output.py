"""Findings for code hosts: SARIF 2.1.0, and the workflow commands of GitHub Actions."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pipegen import __version__
from pipegen.findings import Finding, printable
from pipegen.rules.registry import rules_by_name

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def sarif_log(findings: Sequence[Finding], top: Path, main_file: str) -> dict[str, Any]:
    """`top` is the folder from which the paths start.

    A finding without a file goes to `main_file`: GitHub refuses a result that has no location.
    """
    findings = [each if each.file else replace(each, file=main_file) for each in findings]
    rules: dict[str, dict[str, Any]] = {
        name: {
            "id": name,
            "shortDescription": {"text": rule.description.replace("`", "")},
            "defaultConfiguration": {"level": rule.severity},
        }
        for name, rule in rules_by_name().items()
    }
    # Contracts and errors in the input are not in the registry.
    rules |= {f.rule: {"id": f.rule} for f in findings if f.rule not in rules}
    indexes = {name: index for index, name in enumerate(rules)}
    results = [
        {
            "ruleId": finding.rule,
            "ruleIndex": indexes[finding.rule],
            "level": finding.severity,
            "message": {"text": finding.message},
            "locations": [{"physicalLocation": _place(finding, top)}],
        }
        for finding in findings
    ]
    driver = {"name": "pipegen", "version": __version__, "rules": list(rules.values())}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def github_commands(findings: Sequence[Finding], top: Path) -> str:
    return "".join(f"{_command(finding, top)}\n" for finding in findings)


def _place(finding: Finding, top: Path) -> dict[str, Any]:
    return {
        "artifactLocation": {"uri": quote(os.fsencode(_path(finding, top)))},
        "region": {"startLine": max(finding.line, 1), "startColumn": max(finding.column, 1)},
    }


def _command(finding: Finding, top: Path) -> str:
    place = {"file": _path(finding, top), "line": finding.line, "col": finding.column}
    properties = {**(place if finding.file else {}), "title": finding.rule}
    written = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{finding.severity} {written}::{_escaped(finding.message)}"


def _escaped(text: str) -> str:
    """A line break in a user's text must not start another command."""
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _path(finding: Finding, top: Path) -> str:
    path = Path(finding.file)
    return Path(os.path.relpath(path, top)).as_posix() if path.exists() else finding.file
