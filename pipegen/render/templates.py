"""Finding and running templates: a project's own first, then the bundled ones."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, NoReturn

import minijinja

from pipegen import limits
from pipegen.catalog.bundled import BUNDLED
from pipegen.catalog.expressions import describe
from pipegen.catalog.files import ProjectFiles
from pipegen.findings import Finding, PipegenError, suggest
from pipegen.render.skeleton import SlotError, bind
from pipegen.render.slots import Slots
from pipegen.render.template_errors import at_error, at_output, shown, stop_before_failure
from pipegen.text.source import Source
from pipegen.yaml.location import Location

SUFFIX = ".yml.j2"
BUNDLED_PREFIX = "pipegen/"


class Rendered(NamedTuple):
    data: Any
    warnings: list[Finding]


class _FailCalledError(Exception):
    """A template called `fail()`. The error is about the job or pipeline, not the template."""


class Templates:
    def __init__(self, files: ProjectFiles) -> None:
        self._own = files
        self.has_own_for_steps = any(
            not file.startswith("templates/pipelines/") for file in files.names("templates")
        )
        self._loaded: dict[str, Source] = {}
        self._own_names: set[str] = set()
        self._slots = Slots()
        self._warnings: list[str] = []
        self._python_errors: dict[tuple[str, str], Finding] = {}
        self._environment = minijinja.Environment(
            loader=self._load,
            path_join_callback=_join,
            undefined_behavior="strict",
            fuel=limits.TEMPLATE_FUEL,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            # Nothing is escaped, since every value leaves as a slot. But with escaping on,
            # minijinja marks the output of macros as safe, so we can tell it from values.
            auto_escape_callback=lambda name: "html",
            finalizer=self._slots.print,
            filters=self._slots.filters,
            tests=self._slots.tests,
            globals={"fail": self._fail, "warn": self._warn, "suggest": suggest},
        )

    @property
    def uses_own(self) -> bool:
        """Whether one of the project's own templates has run."""
        return bool(self._own_names)

    def names(self, folder: str = "") -> list[str]:
        """The templates directly in `folder`, without their suffix."""
        prefix = f"templates/{folder}/" if folder else "templates/"
        files = {*self._own.contents, *_bundled().contents}
        below = [file.removeprefix(prefix) for file in files if file.startswith(prefix)]
        return sorted(n.removesuffix(SUFFIX) for n in below if n.endswith(SUFFIX) and "/" not in n)

    def misnamed(self, platforms: Container[str]) -> Iterator[Finding]:
        """Warn about a file that looks like an override, but has the wrong suffix."""
        for file in self._own.names("templates"):
            name = file.removeprefix("templates/")
            stem = name.partition(".")[0]
            overridable = f"templates/{stem}{SUFFIX}" in _bundled().contents or stem in platforms
            if overridable and f"templates/{stem}{SUFFIX}" not in self._own.contents:
                message = f"this file overrides nothing; name it {stem}{SUFFIX}"
                yield self._own.source(file).finding(1, 1, "template", message, "warning")

    def ignored_parts(self) -> Iterator[Finding]:
        """Warn about blocks and text of the project's templates that are never rendered."""
        for file in self._own.names("templates"):
            from pipegen.render.inheritance import ignored_parts

            name = file.removeprefix("templates/")
            yield from ignored_parts(name, self._own.source(file), self._parent)

    def render(self, name: str, subject: Location, context: Mapping[str, Any]) -> Rendered:
        """The data that a template describes. `subject` is the job or pipeline being rendered."""
        try:
            text = self._run(name, context)
        except minijinja.TemplateError as error:
            finding = at_error(error, self._loaded, context) or self.finding(name, describe(error))
            raise PipegenError([finding]) from None
        except _FailCalledError as refusal:
            raise PipegenError([subject.finding("template", str(refusal))]) from None
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            # Filters and the methods of values are Python, and raise what Python raises.
            raise PipegenError([self._python_error(name, str(error), context)]) from None
        try:
            if self._own_names:
                self._slots.refuse_pieces(text, context)
            data = bind(text, self._slots.values)
        except SlotError as error:
            raise PipegenError([self.finding(name, str(error), "template", error.near)]) from None
        except PipegenError as error:
            line = error.findings[0].source_line
            output = shown(self._slots.filled(line).strip(), "", context)
            message = f"the output is {error.findings[0].message}, in the line {output}"
            raise PipegenError([self.finding(name, message, "template", line)]) from None
        return Rendered(data, [subject.finding("template", w, "warning") for w in self._warnings])

    def finding(self, name: str, message: str, rule: str = "template", *near: str) -> Finding:
        """A finding about the output, at the template line that holds one of the texts `near`."""
        return at_output(self._suspects(name), rule, message, *near)

    def _suspects(self, name: str) -> list[Source]:
        """The project's own templates that `name` may use, or else the bundled ones."""
        used = [name + SUFFIX]
        for user in used:
            text = self._loaded[user].text
            named = (n for n in self._loaded if n.removeprefix(BUNDLED_PREFIX) in text)
            used += [other for other in named if other not in used]
        used += [other for other in self._loaded if other.startswith("runners/")]
        return [self._loaded[n] for n in [n for n in used if n in self._own_names] or used]

    def _run(self, name: str, context: Mapping[str, Any]) -> str:
        self._slots.clear()
        self._warnings = []
        return self._environment.render_template(name + SUFFIX, **context)

    def _python_error(self, name: str, message: str, context: Mapping[str, Any]) -> Finding:
        if (name, message) not in self._python_errors:  # every job would repeat the search
            stop = stop_before_failure(self._environment, lambda: self._run(name, context))
            place = (stop and at_error(stop, self._loaded, context)) or self.finding(name, message)
            self._python_errors[name, message] = replace(place, message=message)
        return self._python_errors[name, message]

    def _find(self, name: str) -> Source | None:
        own, bundled = f"templates/{name}", f"templates/{name.removeprefix(BUNDLED_PREFIX)}"
        if own in self._own.contents and not name.startswith(BUNDLED_PREFIX):
            return self._own.source(own)
        return _bundled().source(bundled) if bundled in _bundled().contents else None

    def _load(self, name: str) -> str | None:
        if (source := self._find(name)) is None:
            return None
        self._loaded[name] = source
        if f"templates/{name}" not in self._own.contents or name.startswith(BUNDLED_PREFIX):
            return source.text
        from pipegen.render.captures import with_real_text

        self._own_names.add(name)
        # minijinja looks for a cycle of `extends` before it calls `_join`, so we join here.
        own_name = rf"""(\{{%[-+]?\s*extends\s*["'])(?={re.escape(name)}["'])"""
        return with_real_text(re.sub(own_name, rf"\1{BUNDLED_PREFIX}", source.text))

    def _parent(self, name: str, child: str) -> tuple[str, Source | None]:
        return _join(name, child), self._find(_join(name, child))

    def _fail(self, message: Any) -> NoReturn:
        raise _FailCalledError(self._slots.filled(message))

    def _warn(self, message: Any) -> str:
        self._warnings.append(self._slots.filled(message))
        return minijinja.safe("")


@cache
def _bundled() -> ProjectFiles:
    return ProjectFiles.read(BUNDLED, folders=("templates",))


def _join(name: str, parent: str) -> str:
    """A template that extends its own name means the bundled one that it overrides."""
    return BUNDLED_PREFIX + name if name == parent else name
