"""Mistakes in a project's templates that minijinja does not report."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping

from pipegen.catalog.files import STEP_TEMPLATE
from pipegen.findings import Finding, suggest
from pipegen.text.source import Source

_TOKEN = re.compile(r"\{#.*?#\}|\{%[-+]?\s*(\w+)(.*?)[-+]?%\}|\{\{.*?\}\}|\S[^\n{]*", re.DOTALL)
_EXTENDS = re.compile(r"""^[ \t]*\{%[-+]?\s*extends\s+["']([^"']+)["']\s*[-+]?%\}""", re.MULTILINE)
_BLOCK = re.compile(r"\{%[-+]?\s*block\s+(\w+)")
_FAIL_OR_WARN = re.compile(r"\{\{[-+]?\s*(?:fail|warn)\(")
_CATALOGUE_SYNTAX = re.compile(
    r"(?<![$\\])\$\{\{\s*(?:level|platform|job\.(?:name|gpus|hardware|queue)"
    r"|vars\.(?!\w*(?:var|variable|env|name)\b)\w+)\b"  # these may hold a variable's name
)
_COMPUTED_NAME = re.compile(
    r"""\{%[-+]?\s*(?:extends|include|import|from)\s+(?!"[^"]*"\s*[^~+\s]|'[^']*'\s*[^~+\s])"""
)

Load = Callable[[str, str], tuple[str, Source | None]]
"""Takes the name in `extends` and the extending template. Returns the full name and the file."""


def catalogue_syntax(source: Source) -> Iterator[Finding]:
    """`${{ level }}` prints a dollar and the value, which the upload then takes for a variable."""
    for match in _CATALOGUE_SYNTAX.finditer(source.text):
        message = "in a template, write {{ ... }} without the $; upload would read a variable here"
        yield source.finding(*source.position(match.start()), "template", message, "warning")


def unused(own: Mapping[str, Source], in_use: Collection[str]) -> Iterator[Finding]:
    """The templates of steps that neither a platform nor another template uses."""
    if any(_COMPUTED_NAME.search(s.text) for name, s in own.items() if name != "generic.yml.j2"):
        return
    for_platforms = ", ".join(name for name in in_use if "/" not in name)
    for name, source in own.items():
        is_named = any(name in other.text for other in own.values() if other is not source)
        if name not in in_use and not is_named and re.search(STEP_TEMPLATE, source.text):
            advice = (
                "a runner belongs in templates/runners/"
                if "macro step(" in source.text
                else f"a platform's template is one of {for_platforms}"
            )
            yield source.finding(1, 1, "template", f"nothing uses this file; {advice}", "warning")


def ignored_parts(name: str, source: Source, load: Load) -> Iterator[Finding]:
    """Warn about a block that no parent template has, and about output outside all blocks."""
    if (inherited := _inherited_blocks(name, source.text, load)) is None:
        return
    depth = 0
    for token in _TOKEN.finditer(source.text):
        tag, rest = token[1], (token[2] or "").strip()
        message = ""
        if tag == "block" and not depth and rest not in inherited:
            message = f'no extended template has the block "{rest}"{suggest(rest, inherited)}'
        elif not (depth or tag or token[0].startswith("{#") or _FAIL_OR_WARN.match(token[0])):
            message = "a template that extends another prints only what is inside its blocks"
        if message:
            yield source.finding(*source.position(token.start()), "template", message, "warning")
        depth += tag in ("block", "macro") or (tag == "set" and "=" not in rest)
        depth -= tag in ("endblock", "endmacro", "endset")


def _inherited_blocks(name: str, text: str, load: Load) -> list[str] | None:
    """None if the template extends nothing, or if only rendering can tell what it extends."""
    blocks: dict[str, list[str]] = {}
    while parent := _EXTENDS.search(text):
        name, loaded = load(parent[1], name)
        if loaded is None or name in blocks:
            return None
        blocks[name], text = _BLOCK.findall(loaded.text), loaded.text
    return [block for own in blocks.values() for block in own] if blocks else None
