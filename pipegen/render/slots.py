"""The values that a template prints. Each leaves the template as a slot: see `skeleton.py`."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import minijinja

from pipegen import limits
from pipegen.buildkite.emit import inline_json
from pipegen.buildkite.interpolation import escape
from pipegen.catalog.expressions import describe
from pipegen.render.skeleton import (
    SLOT,
    SLOT_START,
    SlotError,
    bind_text,
    slot,
    slot_number,
)
from pipegen.yaml.scalars import as_text


class Slots:
    def __init__(self) -> None:
        self.values: list[Any] = []
        # Names that start with `_` are written into templates by `captures.py`.
        self.filters: dict[str, Callable[..., Any]] = {
            "tojson": lambda value: minijinja.safe(inline_json(self._plain(_defined(value)))),
            "literal": lambda text: escape(self._text(text)),
            "shell_quote": lambda text: shlex.quote(self._text(text)),
            "_text": lambda value, test="_has_slots": (
                _each_text(value, self.filled) if self.tests[test](value) else value
            ),
            "_edit": self._edit,
            "_times": _times,
        }
        self.tests: dict[str, Callable[[Any], bool]] = {
            "_has_slots": _has_slots,
            "_is_text": lambda value: isinstance(value, str),
            "_is_empty": lambda value: isinstance(value, str) and not self.filled(value),
        }

    def clear(self) -> None:
        self.values = []

    def print(self, value: Any) -> str:
        """What minijinja writes in place of `value`."""
        if type(value) is str:
            value = value if value.isascii() else self._text(value)
        elif isinstance(value, str):  # a subclass marks text that is YAML already
            return value
        elif type(value) is not int:
            value = self._plain(value)
        self.values.append(value)
        return _safe_slot(len(self.values) - 1)

    def filled(self, text: str) -> str:
        """`text` with its values in it. Lists and maps are written as JSON."""

        def word(match: re.Match[str]) -> str:
            value = self.values[slot_number(match)]
            return inline_json(value) if isinstance(value, dict | list | None) else as_text(value)

        return SLOT.sub(word, str(text))

    def _edit(self, text: str, name: str, *arguments: Any, **options: Any) -> str:
        """Apply a string filter to the real text. The result keeps its slots where it can."""

        def edit(text: str) -> str:
            code = f"text|{name}(*arguments{', **options' if options else ''})"
            return str(_evaluate(code, text=text, arguments=arguments, options=options))

        def edited_slot(match: re.Match[str]) -> str:
            value = self.values[slot_number(match)]
            return self.print(_each_text(value, edit))

        if type(text) is str:
            return edit(self.filled(text))
        expected, layout = edit(self.filled(text)), edit(str(text))
        # Trimming several lines of YAML is about the layout, and not about the last value.
        if self.filled(layout) == expected or (name == "trim" and "\n" in layout):
            return minijinja.safe(layout)
        layout = SLOT.sub(edited_slot, layout)
        return minijinja.safe(layout) if self.filled(layout) == expected else expected

    def _plain(self, value: Any) -> Any:
        if isinstance(value, str):
            return value if type(value) is str and value.isascii() else self._text(value)
        if isinstance(value, Mapping):
            return {self._text(key): self._plain(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self._plain(_defined(item)) for item in value]
        if isinstance(value, int | None) or (type(value) is float and math.isfinite(value)):
            return value
        raise SlotError("the template prints something that is not text, a number, a list or a map")

    def _text(self, value: Any) -> str:
        text = as_text(value)
        return text if text.isascii() else bind_text(text, self.values)


class RealText(Slots):
    """Prints each value itself, as plain minijinja does. That output checks the one with slots."""

    def print(self, value: Any) -> str:
        return value if isinstance(value, str) else self.filled(super().print(value))


@cache
def _safe_slot(number: int) -> str:
    return minijinja.safe(slot(number))


def _defined(value: Any) -> Any:
    """Even in strict mode, minijinja turns an unknown name into none in a list or for `tojson`."""
    if value is None:
        raise SlotError("a list item or the input of tojson is undefined or none")
    return value


def _evaluate(code: str, **names: Any) -> Any:
    try:
        return minijinja.eval_expr(code, **names)
    except minijinja.TemplateError as error:  # its place is in `code`, and not in the template
        raise ValueError(describe(error)) from None


def _times(left: Any, right: Any) -> Any:
    for repeated, count in ((left, right), (right, left)):
        is_repeat = isinstance(repeated, str | list | tuple) and isinstance(count, int)
        if is_repeat and len(str(repeated)) * count > limits.FILE_BYTES:
            raise ValueError(f"the result of * is over the limit of {limits.FILE_BYTES >> 20} MiB")
    return _evaluate("left * right", left=left, right=right)


def _has_slots(value: Any) -> bool:
    """Whether `value` holds captured output. minijinja passes that as a subclass of str."""
    if isinstance(value, str):
        return type(value) is not str or SLOT_START in value
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, dict | list | tuple) and any(map(_has_slots, items))


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_each_text(key, change): _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
