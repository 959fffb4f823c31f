"""The variables whose values are known when a pipeline is uploaded."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pipegen.buildkite.interpolation import InterpolationError, interpolate, variables
from pipegen.buildkite.steps import Step
from pipegen.yaml.scalars import as_text


class BuildEnv:
    """A pipeline's top-level `env`: the only variables whose values at upload are known."""

    def __init__(self, env: Any) -> None:
        self.values: dict[str, str] = {}
        for name, value in env.items() if isinstance(env, dict) else ():
            self.values[name] = self.expand(as_text(value))

    def expand(self, text: str) -> str:
        """`text` after upload. A variable that has no value here and no default stays `$NAME`."""
        if "$" not in text:
            return text
        try:
            unknown = {v.name: f"${v.name}" for v in variables(text) if not any(v.word)}
            return interpolate(text, lambda name: self._value(name, unknown))
        except InterpolationError:
            return text

    def expand_if_known(self, text: str) -> str | None:
        """`text` after upload, if that is known."""
        try:
            open_names = (v.name for v in variables(text) if v.operator == "?" or not any(v.word))
            is_known = all("$" not in self.values.get(name, "$") for name in open_names)
        except InterpolationError:
            return None
        return self.expand(text) if is_known else None

    def skips(self, step: Step) -> bool:
        """Whether `skip`, its own or its group's, is certain to keep the step from running."""
        for own in (step, step.group):
            reason = own and own.fields.get("skip")
            if reason is not None and self.expand_if_known(as_text(reason)) not in (
                None,
                "",
                "false",
            ):
                return True
        return False

    def _value(self, name: str, unknown: Mapping[str, str]) -> str | None:
        # Entries such as `B: $A$A` can grow exponentially, so a long value counts as unknown.
        known = self.values.get(name)
        return known if known is not None and len(known) < 4096 else unknown.get(name)
