"""The rules. Each module here defines one `RULE`; adding a file adds a rule."""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache

from pipegen.rules.model import Rule


@cache
def all_rules() -> tuple[Rule, ...]:
    names = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    return tuple(importlib.import_module(name).RULE for name in names)
