"""Recognises a file that another tool fills in before the upload, such as a Jinja template."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pipegen.findings import Finding
from pipegen.text.source import Source

# A statement of Jinja, ERB or Go's templates on a line of its own.
_STATEMENT = re.compile(r"(?m)^ *(?:\{%.*%\}|<%.*%>|\{\{-? *(?:if|range|with|end)\b.*\}\}) *$")
# `{NAME}`, `{{ name }}` or `<%= name %>`, but not a variable or a matrix token.
_PLACEHOLDER = re.compile(r"(?<![${])\{[A-Za-z_]\w*\}|(?<!\$)\{\{-? *(?!matrix)[.\w]|<%=")
_KEY_LINE = re.compile(r"(?m)^[ -]*key:.*")
_NAMED_SO = re.compile(r"template|tmpl|\.tpl|\.j2|\.jinja|\.erb")


def is_template(source: Source, findings: Iterable[Finding]) -> bool:
    """Only a file that Buildkite would refuse counts, so no working pipeline goes unchecked."""
    errors = {f.line for f in findings if f.file == source.name and f.severity == "error"}
    if not errors:
        return False
    statements = {source.position(match.start())[0] for match in _STATEMENT.finditer(source.text)}
    if not errors.isdisjoint(statements):
        return True
    keys = [line for line in _KEY_LINE.findall(source.text) if _PLACEHOLDER.search(line)]
    is_named_so = _NAMED_SO.search(source.name.rpartition("/")[2].lower())
    return len(keys) > 1 or bool(is_named_so and (statements or _PLACEHOLDER.search(source.text)))
