"""An image that stands in several places becomes a var, so that a new version takes one edit."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pipegen.importer.decide.draft import Addition, platform_file
from pipegen.importer.names import Names, slug
from pipegen.importer.read.machines import leaves
from pipegen.project import LoadedProject

_VARIABLE = "images"


def with_each_image_once(project: LoadedProject, additions: Sequence[Addition]) -> list[Addition]:
    uses = Counter(
        value
        for addition in additions
        for path, value in leaves(addition.value, tuple(addition.path))
        if path[-1] == "image" and isinstance(value, str) and "vars." not in value
    )
    names, variables = Names(()), {}
    for image in (image for image, count in uses.items() if count > 1):
        *folders, last = re.sub(r"\$\{?\w+", "", image).split("/")
        name, _, tag = last.partition(":")
        wishes = (slug(f"{name} {more.partition('.')[0]}") for more in ("", tag, *folders))
        claimed = names.claim(*(w if w[:1].isalpha() and w.isascii() else "image" for w in wishes))
        variables[image] = claimed.replace("-", "_")
    taken = [project.catalog.settings.model.vars]
    taken += [platform.model.vars for platform in project.catalog.platforms.values()]
    if not variables or any(_VARIABLE in own for own in taken):
        return list(additions)
    return [
        Addition(
            platform_file(project), ("vars", _VARIABLE), {name: i for i, name in variables.items()}
        ),
        *(a._replace(value=_replaced(a.value, variables, a.path[-1])) for a in additions),
    ]


def _replaced(value: Any, variables: Mapping[str, str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _replaced(item, variables, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, variables) for item in value]
    is_shared = key == "image" and value in variables
    return f"${{{{ vars.{_VARIABLE}.{variables[value]} }}}}" if is_shared else value
