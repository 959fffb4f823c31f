"""Find the template line that caused an error. minijinja knows it only for its own errors."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import minijinja

from pipegen import limits
from pipegen.buildkite.emit import inline_json
from pipegen.catalog.expressions import describe
from pipegen.findings import Finding, nearest, suggest
from pipegen.render.skeleton import SLOT, SlotError
from pipegen.text.source import Source

_LONGEST_VALUE = 200  # characters


def shown(value: Any, field: str, document: Any) -> str:
    """A value for a message: short, and without the secrets of `document`."""
    from pipegen.text.secrets import Secrets

    if value is None:
        return "nothing"
    text = inline_json(Secrets([document]).hide_field(value, field))
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."


def at_output(sources: Sequence[Source], rule: str, message: str, *near: str) -> Finding:
    """A finding at the line that holds one of `near`, or is most like it, or prints first."""
    lines = [(source, n, line) for source in sources for n, line in enumerate(source.lines, 1)]
    shapes = [re.sub(r"\{\{.*?\}\}", "{{ }}", line).strip() for _, _, line in lines]
    texts = [SLOT.sub("{{ }}", text).strip() for text in near if text.strip()]
    patterns = [re.compile(rf"(?<![\w-]){re.escape(text)}") for text in texts]
    found = [i for pattern in patterns for i, shape in enumerate(shapes) if pattern.search(shape)]
    output = [re.sub(r"\{%.*?%\}|\{#.*?#\}", "", shape) for shape in shapes]
    found += [output.index(like) for text in texts[:1] if (like := nearest(text, output, 0.5))]
    found += [i for i, text in enumerate(output) if text]
    source, number, line = lines[found[0] if found else 0]
    return source.finding(number, len(line) - len(line.lstrip()) + 1, rule, message)


def expression_at(line: str, error: SlotError) -> str | None:
    """The expression of a template line that printed the value, if the line shows it plainly."""
    parts = (re.escape(part) for part in SLOT.split(error.near)[::2])
    match = re.search(r"\{\{[-+]?((?:(?!\}\}).)*?)[-+]?\}\}".join(parts), line)
    return match[error.index + 1].strip() if match and error.index is not None else None


def at_error(
    error: minijinja.TemplateError, sources: Mapping[str, Source], context: Mapping[str, Any]
) -> Finding | None:
    message, name, line, code = describe(error), error.name, error.line, ""
    # An error inside `extends`, `import` or `include` is wrapped in one about that line.
    if causes := re.findall(r"^caused by: (.*) \(in (.+):(\d+)\)$", str(error), re.MULTILINE):
        message, name, number = causes[-1]
        line = int(number)
    elif error.range and error.template_source:
        code = error.template_source.encode()[slice(*error.range)].decode(errors="ignore")
    if not line or (source := sources.get(name or "")) is None:
        return None
    text = source.lines[min(line, len(source.lines)) - 1]
    # We search for the column, because `captures.py` may have made the line longer.
    column = text.find(code) if code and code in text else len(text) - len(text.lstrip())
    return source.finding(line, column + 1, "template", message + _hint(message, context))


def stop_before_failure(
    environment: minijinja.Environment, run: Callable[[], object]
) -> minijinja.TemplateError | None:
    """Find the line of a Python error: search for the most fuel that runs out before it."""
    stop, too_little, enough = None, 0, limits.TEMPLATE_FUEL
    while enough - too_little > 1:
        environment.fuel = fuel = (too_little + enough) // 2
        try:
            run()
            enough = fuel
        except minijinja.TemplateError as error:
            stop, too_little = error, fuel
        except Exception:
            enough = fuel
    environment.fuel = limits.TEMPLATE_FUEL
    return stop


def _hint(message: str, context: Any) -> str:
    if message.startswith("no parent block"):
        return "; super() needs {% extends ... %} at the start, and a block that the parent has"
    if missing := re.fullmatch(r'template "([\w/-]+)(?:\.ya?ml)?" does not exist', message):
        return f'; write the whole name, such as "{missing[1]}.yml.j2"'
    if not (undefined := re.search(r"`([\w.]+)` is undefined", message)):
        return ""
    if undefined[1] not in context and undefined[1] in context.get("job", ()):
        return f'; did you mean "job.{undefined[1]}"?'
    for name in undefined[1].split("."):
        if not isinstance(context, Mapping):
            break
        if name not in context:
            return suggest(name, context)
        context = context[name]
    return ""
