"""Finding and running templates: a project's own first, then the bundled ones."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Container, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, NoReturn

import minijinja

from pipegen import limits
from pipegen.buildkite.emit import inline_json
from pipegen.buildkite.interpolation import escape
from pipegen.bundled import BUNDLED
from pipegen.catalog.expressions import describe
from pipegen.catalog.files import ProjectFiles
from pipegen.findings import Finding, PipegenError, suggest
from pipegen.render.skeleton import SLOT, SLOT_START, SlotError, bind, bind_text, slot
from pipegen.source import Source
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

SUFFIX = ".yml.j2"
BUNDLED_PREFIX = "pipegen/"

_PRINT = re.compile(r"\{\{.*?\}\}")


class Rendered(NamedTuple):
    data: Any
    warnings: list[Finding]


class _RefusedError(Exception):
    """Raised by a template, about the job or pipeline that it was given."""


class Templates:
    def __init__(self, files: ProjectFiles) -> None:
        self._own = files
        self._loaded: dict[str, Source] = {}
        self._values: list[Any] = []
        self._warnings: list[str] = []
        self._environment = minijinja.Environment(
            loader=self._load,
            path_join_callback=_join,
            undefined_behavior="strict",
            fuel=limits.TEMPLATE_FUEL,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            # Escaping never happens, since every value leaves as a slot. Having it on makes
            # minijinja mark the output of macros, which must pass through as it is.
            auto_escape_callback=lambda name: "html",
            finalizer=self._to_slot,
            filters={
                "tojson": self._to_json,
                "literal": lambda text: escape(self._text(text)),
                "shell_quote": lambda text: shlex.quote(self._text(text)),
            },
            globals={"fail": self._fail, "warn": self._warn, "suggest": suggest},
        )

    def names(self, folder: str = "") -> list[str]:
        """The templates directly in `folder`, without their suffix."""
        prefix = f"templates/{folder}/" if folder else "templates/"
        files = {*self._own.contents, *_bundled().contents}
        below = [file.removeprefix(prefix) for file in files if file.startswith(prefix)]
        return sorted(n.removesuffix(SUFFIX) for n in below if n.endswith(SUFFIX) and "/" not in n)

    def misnamed(self, platforms: Container[str]) -> Iterator[Finding]:
        """A template that is meant to override another but does not would be ignored silently."""
        for file in self._own.names("templates"):
            name = file.removeprefix("templates/")
            stem = name.partition(".")[0]
            overridable = f"templates/{stem}{SUFFIX}" in _bundled().contents or stem in platforms
            if overridable and f"templates/{stem}{SUFFIX}" not in self._own.contents:
                message = f"this file overrides nothing; name it {stem}{SUFFIX}"
                yield self._own.source(file).finding(1, 1, "template", message, "warning")

    def ignored_parts(self) -> Iterator[Finding]:
        """What the project's templates say in vain."""
        for file in self._own.names("templates"):
            from pipegen.render.inheritance import ignored_parts

            name = file.removeprefix("templates/")
            yield from ignored_parts(name, self._own.source(file), self._parent)

    def render(self, name: str, subject: Location, context: Mapping[str, Any]) -> Rendered:
        """The data that a template describes. `subject` is what it is being rendered for."""
        self._values, self._warnings = [], []
        try:
            text = self._environment.render_template(name + SUFFIX, **context)
        except minijinja.TemplateError as error:
            raise PipegenError([self._template_finding(error, name, context)]) from None
        except _RefusedError as refusal:
            raise PipegenError([subject.finding("template", str(refusal))]) from None
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            # Filters and the methods of values are Python, and raise what Python raises.
            near = error.near if isinstance(error, SlotError) else ""
            raise PipegenError([self.finding(name, str(error), near=near)]) from None
        try:
            data = bind(text, self._values)
        except SlotError as error:
            raise PipegenError([self.finding(name, str(error), near=error.near)]) from None
        except PipegenError as error:
            [fault] = error.findings
            message = f"the output is {fault.message}"
            raise PipegenError([self.finding(name, message, near=fault.source_line)]) from None
        return Rendered(data, [subject.finding("template", w, "warning") for w in self._warnings])

    def finding(self, name: str, message: str, rule: str = "template", near: str = "") -> Finding:
        """Output has no line numbers, so this looks for the template line that holds `near`."""
        suspects = self._suspects(name)
        written = SLOT.sub("{{ }}", near).strip()
        for source in suspects if written else ():
            for number, line in enumerate(source.lines, 1):
                if written in line or written in _PRINT.sub("{{ }}", line):
                    return source.finding(number, len(line) - len(line.lstrip()) + 1, rule, message)
        return suspects[0].finding(1, 1, rule, message)

    def _suspects(self, name: str) -> list[Source]:
        """The templates in use, the project's own first: the bundled ones are tested."""
        entry = self._loaded[name + SUFFIX]
        own = {(self._own.root / file).as_posix() for file in self._own.contents}
        return sorted([entry, *self._loaded.values()], key=lambda source: source.name not in own)

    def _find(self, name: str) -> Source | None:
        own, bundled = f"templates/{name}", f"templates/{name.removeprefix(BUNDLED_PREFIX)}"
        if own in self._own.contents and not name.startswith(BUNDLED_PREFIX):
            return self._own.source(own)
        return _bundled().source(bundled) if bundled in _bundled().contents else None

    def _load(self, name: str) -> str | None:
        if (source := self._find(name)) is None:
            return None
        self._loaded[name] = source
        return source.text

    def _parent(self, name: str, child: str) -> tuple[str, Source | None]:
        return _join(name, child), self._find(_join(name, child))

    def _to_slot(self, value: Any) -> str:
        if type(value) is str:
            value = bind_text(value, self._values) if SLOT_START in value else value
        elif isinstance(value, str):  # a subclass marks text that is YAML already
            return value
        elif type(value) is not int:
            value = self._plain(value)
        self._values.append(value)
        return _safe_slot(len(self._values) - 1)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, dict):
            return {self._text(key): self._plain(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self._plain(_defined(item, "{{ [")) for item in value]
        if (
            value is None
            or isinstance(value, int)
            or (type(value) is float and math.isfinite(value))
        ):
            return value
        raise SlotError("the template prints something that is not text, a number, a list or a map")

    def _to_json(self, value: Any) -> str:
        return minijinja.safe(inline_json(self._plain(_defined(value, "tojson"))))

    def _text(self, value: Any) -> str:
        """Text that a template has captured still has slots in it."""
        text = as_text(value)
        return bind_text(text, self._values) if SLOT_START in text else text

    def _fail(self, message: str) -> NoReturn:
        raise _RefusedError(message)

    def _warn(self, message: str) -> str:
        self._warnings.append(message)
        return minijinja.safe("")

    def _template_finding(
        self, error: minijinja.TemplateError, name: str, context: Mapping[str, Any]
    ) -> Finding:
        place = (error.name, error.line, (error.range or (0, 0))[0])
        message = describe(error)
        # An error inside `extends`, `import` or `include` is wrapped in one about that line.
        if causes := re.findall(r"^caused by: (.*) \(in (.+):(\d+)\)$", str(error), re.MULTILINE):
            message, inner, line = causes[-1]
            place = (inner, int(line), 0)
        source = self._loaded.get(place[0] or "")
        if source is None or not place[1]:
            return self.finding(name, message)
        offset = len(source.text.encode()[: place[2]].decode(errors="ignore"))
        column = source.position(offset)[1] if place[2] else 1
        return source.finding(place[1], column, "template", message + _hint(message, context))


@cache
def _bundled() -> ProjectFiles:
    return ProjectFiles.read(BUNDLED, folders=("templates",))


@cache
def _safe_slot(number: int) -> str:
    return minijinja.safe(slot(number))


def _defined(value: Any, near: str) -> Any:
    """Even in strict mode, minijinja turns an unknown name into none in a list or for `tojson`."""
    if value is None:
        raise SlotError("a list item or the input of tojson is undefined or none", near)
    return value


def _join(name: str, parent: str) -> str:
    """A template that extends its own name means the bundled one that it overrides."""
    return BUNDLED_PREFIX + name if name == parent else name


def _hint(message: str, context: Any) -> str:
    if not (undefined := re.search(r"`([\w.]+)` is undefined", message)):
        return ""
    for name in undefined[1].split("."):
        if not isinstance(context, Mapping):
            break
        if name not in context:
            return suggest(name, context)
        context = context[name]
    return ""
