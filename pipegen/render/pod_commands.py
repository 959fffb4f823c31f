"""Protect a step's commands from Kubernetes, which expands them again after the upload.

The agent stack passes the commands in a variable of the container. There, Kubernetes turns `$$`
into `$`, and `$(NAME)` into the value of another variable. It leaves any other `$(...)` whole.
"""

from __future__ import annotations

import re
from bisect import bisect
from itertools import accumulate
from typing import Any

from pipegen.buildkite.steps import Step
from pipegen.data import listed, strings_with

# The text is not uploaded yet, so each `$` for the shell is still written `$$` or `\$`.
_DOLLAR = r"(?:[$\\]\$|\$(?![A-Za-z{]))"
_EXPANDED = rf"\\\\|(?P<pair>[$\\]\${_DOLLAR})|{_DOLLAR}\((?P<name>[^)]*)\)|[$\\]\$"


def expanded_by_kubernetes(script: str, plugins: Any) -> list[re.Match[str]]:
    """The places that Kubernetes would change in a script that is written for upload."""

    def is_variable(name: str | None) -> bool:
        # The cluster may add variables that we cannot see. Their names are in capitals.
        if name is None or not re.fullmatch(r"[\w.-]+", name):
            return False
        written = (path[-3::2] for path, text in strings_with(name, plugins) if text == name)
        return name.isupper() or ("env", "name") in written

    matches = re.finditer(_EXPANDED, script)
    return [match for match in matches if match["pair"] or is_variable(match["name"])]


def with_pod_escapes(fields: dict[str, Any]) -> dict[str, Any]:
    """A step whose commands come out of Kubernetes' expansion as they are in `fields`."""
    field = Step((), "command", fields).spelling("commands")
    lines = listed(fields.get(field))
    if not all(isinstance(line, str) for line in lines) or "$" not in (script := "\n".join(lines)):
        return fields
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    for match in reversed(expanded_by_kubernetes(script, fields.get("plugins"))):
        index = bisect(starts, match.start()) - 1
        line, at = lines[index], match.start() - starts[index]
        lines[index] = line[:at] + ("$$$$" if match["pair"] else "$$") + line[at:]
    return fields | {field: lines[0] if isinstance(fields[field], str) else lines}


def without_pod_escapes(script: str) -> str:
    """The script as the pod's shell gets it, but still written for upload."""
    return re.sub(_EXPANDED, lambda match: "$$" if match["pair"] else match[0], script)
