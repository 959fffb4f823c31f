"""Agent tags, which say where a step runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pipegen.data import listed
from pipegen.yaml.scalars import as_text


def agent_tags(*holders: Mapping[str, Any]) -> dict[str, str]:
    """The `agents` of a pipeline and its step, merged. Each is a map, or a list of `name=value`."""
    tags: dict[str, str] = {}
    for agents in (holder.get("agents") for holder in holders):
        if isinstance(agents, dict):
            tags |= {name: as_text(value) for name, value in agents.items()}
        else:
            tags |= dict(as_text(tag).partition("=")[::2] for tag in listed(agents))
    return tags
