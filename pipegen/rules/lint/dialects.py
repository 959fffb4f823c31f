"""What a step runs, and which paths select it, according to its file's dialect."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pipegen.dialects.model import Dialect
from pipegen.repository.paths import PathPattern
from pipegen.repository.tree import Tree
from pipegen.rules.model import StepContext, Upload
from pipegen.shell.programs import Options
from pipegen.shell.tracer import WrapperCall
from pipegen.yaml.location import Location


def as_they_run(upload: Upload, dialect: Dialect) -> Iterator[StepContext]:
    for subject in upload.subjects:
        yield _as_it_runs(subject, dialect, upload.tree)
        for step in dialect.facts(subject.step).copies:
            copy = replace(subject, step=step, name=step.title, commands=step.commands)
            yield _as_it_runs(copy, dialect, upload.tree)


def _as_it_runs(subject: StepContext, dialect: Dialect, tree: Tree | None) -> StepContext:
    facts = dialect.facts(subject.step)
    script: dict[str, Any] = {"cwd": facts.working_dir} if facts.working_dir else {}
    script |= {"mounts": tuple(dialect.mounts)} if dialect.mounts else {}
    if facts.runner and tree and facts.runner.script in tree.modes:
        script["wrapper"] = WrapperCall(facts.runner.command, facts.runner.variable, False, True)
    elif not facts.stops_on_failure:
        script["options"] = Options()
    return replace(
        subject,
        step=subject.step._replace(fields={**subject.step.fields, **facts.added_fields}),
        sources=[_pattern(entry, subject.at(*path)) for path, entry in facts.sources.items()],
        commands=facts.commands or subject.commands,
        script_overrides=script,
        gpus=facts.gpus,
    )


def _pattern(entry: str, location: Location) -> PathPattern:
    path = entry.removeprefix("!").removeprefix("./").strip("/")
    return PathPattern(path, entry.startswith("!"), location)
