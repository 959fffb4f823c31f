"""What a step runs, and which paths select it, according to its file's dialect."""

from __future__ import annotations

from dataclasses import replace

from pipegen.dialects.model import Dialect
from pipegen.repository.paths import PathPattern
from pipegen.rules.model import StepContext
from pipegen.shell.programs import Options
from pipegen.yaml.location import Location


def as_it_runs(subject: StepContext, dialect: Dialect) -> StepContext:
    facts = dialect.facts(subject.step)
    return replace(
        subject,
        sources=[_pattern(entry, subject.at(*path)) for path, entry in facts.sources.items()],
        commands=facts.commands or subject.commands,
        options=subject.options if facts.stops_on_failure else Options(),
    )


def _pattern(entry: str, location: Location) -> PathPattern:
    path = entry.removeprefix("!").removeprefix("./").strip("/")
    return PathPattern(path, entry.startswith("!"), location)
