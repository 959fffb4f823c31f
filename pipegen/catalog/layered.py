"""The base of the models that are layers of a job, and whose values may hold expressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from pydantic import Field, ValidationInfo, model_serializer, model_validator

from pipegen.buildkite.steps import ALIASES
from pipegen.catalog.expressions import OPENER
from pipegen.catalog.model import Model, Trait

EVALUATED = "evaluated"
"""The validation context for values that no longer hold expressions."""
FROM_FILE = "from a file"
"""The validation context for the data of a file."""

# Python cannot pass `if=` or `async=` to a constructor.
_PYTHON_NAMES = {"if_": "if", "async_": "async"}


class Layered(Model):
    keeps_nulls: ClassVar[bool] = True
    aliases: ClassVar[dict[str, str]] = {}

    deferred: dict[str, str] = Field(default_factory=dict, exclude=True, repr=False)
    """Fields given as an expression. Their type is checked once it has a value."""

    @model_validator(mode="before")
    @classmethod
    def _set_expressions_aside(cls, given: Any, info: ValidationInfo) -> Any:
        if info.context == EVALUATED or not isinstance(given, dict):
            return given
        if "deferred" in given:
            raise ValueError('unknown field "deferred"')
        aliases = cls.aliases if info.context == FROM_FILE else cls.aliases | _PYTHON_NAMES
        values, deferred = {}, {}
        for spelling, value in given.items():
            name = str(aliases.get(spelling, spelling))
            if name in values or name in deferred:
                same = [key for key in given if aliases.get(key, key) == name]
                raise ValueError(f"{' and '.join(same)} are one field; keep one of them")
            if isinstance(value, str) and OPENER in value and cls._may_defer(name):
                deferred[name] = value
            else:
                values[name] = value
        return {**values, "deferred": deferred} if deferred else values

    @model_serializer(mode="wrap")
    def _with_expressions(self, dump: Callable[[Any], Any]) -> Any:
        """Without this, `model_dump` would lose the fields that hold an expression."""
        return dump(self) | self.deferred

    @classmethod
    def _may_defer(cls, name: str) -> bool:
        return name in cls.spellings() and name not in cls.fields_with(Trait.STRUCTURAL)

    def given(self) -> dict[str, Any]:
        values = super().given()
        values.pop("deferred", None)
        # A field is in both only after `model_copy(update=...)`, whose value must win.
        return values | {name: text for name, text in self.deferred.items() if name not in values}


class StepModel(Layered):
    aliases: ClassVar[dict[str, str]] = ALIASES
