"""Finding and running templates: a project's own first, then the bundled ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from typing import Any, NamedTuple, NoReturn

import minijinja

from pipegen import limits
from pipegen.catalog.bundled import BUNDLED
from pipegen.catalog.expressions import describe
from pipegen.catalog.files import ProjectFiles
from pipegen.data import copied
from pipegen.findings import Finding, PipegenError, suggest
from pipegen.render.skeleton import SlotError, bind
from pipegen.render.slots import RealText, Slots
from pipegen.render.template_errors import (
    at_error,
    at_output,
    expression_at,
    shown,
    stop_before_failure,
)
from pipegen.text.source import Source
from pipegen.yaml.location import Location

SUFFIX = ".yml.j2"
GENERIC = "generic"
BUNDLED_PREFIX = "pipegen/"


class Rendered(NamedTuple):
    data: Any
    warnings: list[Finding]


class _FailCalledError(Exception):
    """A template called `fail()`. The error is about the job or pipeline, not the template."""


class _Engine:
    """A minijinja environment, and what its last run has printed and warned about."""

    def __init__(self, load: Callable[[str], str | None], printer: Slots) -> None:
        self.printer = printer
        self.warnings: list[str] = []
        self.environment = minijinja.Environment(
            loader=load,
            path_join_callback=_join,
            undefined_behavior="strict",
            fuel=limits.TEMPLATE_FUEL,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            # Slots need no escaping. But with escaping on, minijinja marks the output of macros as
            # safe, so we can tell it from values.
            auto_escape_callback=lambda name: not isinstance(printer, RealText),
            finalizer=printer.print,
            filters=printer.filters,
            tests=printer.tests,
            globals={"fail": self._fail, "warn": self._warn, "suggest": suggest},
        )

    def run(self, name: str, context: Mapping[str, Any]) -> str:
        self.printer.clear()
        self.warnings = []
        return self.environment.render_template(name + SUFFIX, **context)

    def watched(self, name: str, context: Mapping[str, Any], watch: Callable[[str], None]) -> None:
        """Run again, and show `watch` the real text of each value that is printed."""

        def print_watched(value: Any) -> str:
            watch(self.printer.filled(printed := self.printer.print(value)))
            return printed

        self.environment.finalizer = print_watched
        try:
            self.run(name, copied(context))
        finally:
            self.environment.finalizer = self.printer.print

    def _fail(self, message: Any) -> NoReturn:
        raise _FailCalledError(self.printer.filled(message))

    def _warn(self, message: Any) -> str:
        self.warnings.append(self.printer.filled(message))
        return minijinja.safe("")


class Templates:
    def __init__(self, files: ProjectFiles) -> None:
        self._own = files
        self._has_own = bool(files.names("templates"))
        self._loaded: dict[str, Source] = {}
        self._own_names: set[str] = set()
        self._python_errors: dict[tuple[str, str], Finding] = {}
        self._with_slots = _Engine(self._load_for_slots, Slots())
        self._plain = _Engine(self._load, RealText())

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

    def mistakes(self, platforms: Mapping[str, str]) -> Iterator[Finding]:
        """Warnings about the project's templates. `platforms` has the template of each."""
        if not self._has_own:
            return
        from pipegen.render.template_mistakes import catalogue_syntax, ignored_parts, unused

        own = {
            f.removeprefix("templates/"): self._own.source(f) for f in self._own.names("templates")
        }
        for name, source in list(own.items()):
            yield from ignored_parts(name, source, self._parent)
            yield from catalogue_syntax(source)
            stem = name.partition(".")[0]
            overridable = f"templates/{stem}{SUFFIX}" in _bundled().contents or stem in platforms
            if overridable and f"templates/{stem}{SUFFIX}" not in self._own.contents:
                message = f"this file overrides nothing; name it {stem}{SUFFIX}"
                yield own.pop(name).finding(1, 1, "template", message, "warning")
        steps = [name if used == GENERIC else used for name, used in platforms.items()]
        in_use = [name + SUFFIX for name in dict.fromkeys([*steps, GENERIC])]
        yield from unused(
            own, [*in_use, *(n for n in own if n.startswith(("runners/", "pipelines/")))]
        )

    def lacking_extends(self, name: str) -> Finding | None:
        """An error for a template of the project that extends no other."""
        file = f"templates/{name}{SUFFIX}"
        if file not in self._own.contents or "extends" in (source := self._own.source(file)).text:
            return None
        parent = name if file in _bundled().contents else GENERIC
        message = (
            "this template replaces the whole step; to change only a part,"
            f' start it with {{% extends "{parent}{SUFFIX}" %}} and write a block'
        )
        return source.finding(1, 1, "template", message)

    def render(self, name: str, subject: Location, context: Mapping[str, Any]) -> Rendered:
        """The data that a template describes. `subject` is the job or pipeline being rendered."""
        unchanged = copied(context) if self._has_own else context  # a template may change it
        engine, slots = self._with_slots, self._with_slots.printer
        text = self._run(engine, name, subject, context)
        if self._own_names:
            engine = self._plain
            self._compare(name, text, self._run(engine, name, subject, unchanged), context)
        try:
            data = bind(text, slots.values)
        except SlotError as error:
            finding = self.finding(name, str(error), "template", error.near)
            if code := expression_at(finding.source_line, error):
                finding = replace(finding, message=f"{error}; that value is {code}")
            raise PipegenError([finding]) from None
        except PipegenError as error:
            line = error.findings[0].source_line
            output = shown(slots.filled(line).strip(), "", context)
            message = f"the output is {error.findings[0].message}, in the line {output}"
            raise PipegenError([self.finding(name, message, "template", line)]) from None
        return Rendered(data, [subject.finding("template", w, "warning") for w in engine.warnings])

    def finding(self, name: str, message: str, rule: str = "template", *near: str) -> Finding:
        """A finding about the output, at the template line that holds one of the texts `near`."""
        return at_output(self._suspects(name), rule, message, *near)

    def _suspects(self, name: str) -> list[Source]:
        """Where a wrong output may come from: the project's templates in use, or the bundled."""
        used = [name + SUFFIX]
        for user in used:
            text = self._loaded[user].text
            named = (n for n in self._loaded if n.removeprefix(BUNDLED_PREFIX) in text)
            used += [other for other in named if other not in used]
        used += [other for other in self._loaded if other.startswith("runners/")]
        return [self._loaded[n] for n in [n for n in used if n in self._own_names] or used]

    def _run(
        self, engine: _Engine, name: str, subject: Location, context: Mapping[str, Any]
    ) -> str:
        try:
            return engine.run(name, context)
        except minijinja.TemplateError as error:
            finding = at_error(error, self._loaded, context) or self.finding(name, describe(error))
        except _FailCalledError as refusal:
            finding = subject.finding("template", str(refusal))
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            # Filters and the methods of values are Python, and raise what Python raises.
            finding = self._python_error(engine, name, str(error), context)
        raise PipegenError([finding])

    def _python_error(
        self, engine: _Engine, name: str, message: str, context: Mapping[str, Any]
    ) -> Finding:
        if (name, message) not in self._python_errors:  # every job would repeat the search
            stop = stop_before_failure(engine.environment, lambda: engine.run(name, context))
            place = (stop and at_error(stop, self._loaded, context)) or self.finding(name, message)
            self._python_errors[name, message] = replace(place, message=message)
        return self._python_errors[name, message]

    def _compare(self, name: str, text: str, plain: str, context: Mapping[str, Any]) -> None:
        """Refuse an output with slots that does not say what plain minijinja's says.

        White space around line breaks does not count, since values need no indenting. The two runs
        share no object, so this also refuses an output that holds an object's address.
        """
        filled = self._with_slots.printer.filled
        if filled(text) == plain or _bare_lines(filled(text)) == (expected := _bare_lines(plain)):
            return
        ours = [(own, line) for line in text.splitlines() for own in _bare_lines(filled(line))]
        pairs = zip_longest(ours, expected)
        (own, line), wanted = next(
            ((o or ("", ""), e) for o, e in pairs if not o or o[0] != e), (("", ""), "")
        )
        if " at 0x" in own.lower():
            message = "the template prints a function or a method; call it, as in keys()"
        else:
            message = (
                "the template reads or cuts captured output in a way that pipegen cannot follow;"
                f" use the values themselves to get {shown(wanted, '', context)}"
            )
        place = self._first_difference(name, context) or self.finding(name, "", "template", line)
        raise PipegenError([replace(place, message=message)])

    def _first_difference(self, name: str, context: Mapping[str, Any]) -> Finding | None:
        """The first place where plain minijinja prints a text that the run with slots does not."""
        texts: list[str] = []
        self._with_slots.watched(name, context, texts.append)
        printed = {tuple(_bare_lines(text)) for text in texts}

        def refuse_other(text: str) -> None:
            if tuple(_bare_lines(text)) not in printed:
                raise ValueError(text)

        run = partial(self._plain.watched, name, context, refuse_other)
        try:
            run()
        except ValueError:
            stop = stop_before_failure(self._plain.environment, run)
            return at_error(stop, self._loaded, context) if stop else None
        return None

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
        self._own_names.add(name)
        # minijinja looks for a cycle of `extends` before it calls `_join`, so we join here.
        own_name = rf"""(\{{%[-+]?\s*extends\s*["'])(?={re.escape(name)}["'])"""
        return re.sub(own_name, rf"\1{BUNDLED_PREFIX}", source.text)

    def _load_for_slots(self, name: str) -> str | None:
        if (text := self._load(name)) is None or name not in self._own_names:
            return text
        from pipegen.render.captures import with_real_text

        return with_real_text(text)

    def _parent(self, name: str, child: str) -> tuple[str, Source | None]:
        return _join(name, child), self._find(_join(name, child))


def _bare_lines(text: str) -> list[str]:
    return [bare for line in text.splitlines() if (bare := line.strip())]


@cache
def _bundled() -> ProjectFiles:
    return ProjectFiles.read(BUNDLED, folders=("templates",))


def _join(name: str, parent: str) -> str:
    """A template that extends its own name means the bundled one that it overrides."""
    return BUNDLED_PREFIX + name if name == parent else name
