"""What `require` and `forbid` can say about a field of a job."""

from __future__ import annotations

import json
import math
import re
from fnmatch import fnmatchcase
from typing import Any, get_args

from pipegen.buildkite.steps import ALIASES
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Model
from pipegen.data import listed
from pipegen.findings import suggest
from pipegen.plan.model import PlannedJob
from pipegen.rules.model import StepContext
from pipegen.text.secrets import SECRET_NAME
from pipegen.yaml.scalars import as_text

_INTEGER = re.compile("-?[0-9]{1,18}")
_BOUNDS = {"min": "at least", "max": "at most"}


def path_of(field: str) -> tuple[str, ...]:
    first, *rest = ("agents.queue" if field == "queue" else field).split(".")
    return (ALIASES.get(first, first), *rest)


def fault(field: str, wanted: Any) -> str | None:
    model: type[Model] | None = JobFields
    owner = "a job"
    for name in path_of(field):
        if model is None:
            break
        if name not in (known := model.spellings()):
            return f'{owner} has no field "{name}"{suggest(name, known)}'
        model, owner = _model_of(model, name), name
    if any(isinstance(choice, dict | list) and not _is_range(choice) for choice in listed(wanted)):
        return f"expected values, or numbers under min and max; write {field}.NAME for a part"
    return "an empty list allows nothing and forbids nothing" if wanted == [] else None


def _model_of(owner: type[Model], name: str) -> type[Model] | None:
    """None for a field that is plain data, whose parts may have any name."""
    field = owner.model_fields.get(name)
    kinds = get_args(field.annotation) if field else ()
    return next((k for k in kinds if isinstance(k, type(Model)) and issubclass(k, Model)), None)


def value_at(path: tuple[str, ...], subject: StepContext, job: PlannedJob) -> Any:
    """The value in the rendered step, or else in the catalogue."""
    value: Any = {
        **job.spec.given(),
        **subject.step.fields,
        "commands": list(subject.commands),
        "env": {**subject.build_env.values, **subject.env},
        "label": job.spec.label or job.name,
        "runner": job.runner,
    }
    for key in path:
        items = [item[key] for item in listed(value) if isinstance(item, dict) and key in item]
        value = items[0] if len(items) == 1 else items or None
    return value


def obeys(value: Any, wanted: Any, is_required: bool) -> bool:
    if is_required and _is_range(wanted) and listed(value):
        return all(_fits(item, wanted) for item in listed(value))
    return _fits(value, wanted) == is_required


def _fits(value: Any, wanted: Any) -> bool:
    """A list in the contract holds alternatives. In a job's list, one fitting item is enough."""
    if wanted is None:
        return value not in (None, [], {}, ()) and value is not False
    if isinstance(wanted, list):
        return any(_fits(value, choice) for choice in wanted)
    if isinstance(wanted, bool):
        return wanted == (_fits(value, None) and value != "false")
    if isinstance(value, list | tuple):
        return any(_fits(item, wanted) for item in value)
    if isinstance(wanted, dict):
        number = int(value) if _INTEGER.fullmatch(as_text(value)) else math.nan
        return float(wanted.get("min", -math.inf)) <= number <= float(wanted.get("max", math.inf))
    texts = map(as_text, value if isinstance(value, dict) else listed(value))
    return any(text == as_text(wanted) or fnmatchcase(text, as_text(wanted)) for text in texts)


def complaint(field: str, value: Any, wanted: Any, is_required: bool) -> str:
    has = f"has no {field}" if value is None else f"has {field}"
    # A map may hold secrets too.
    if not isinstance(value, dict | None) and not SECRET_NAME.search(field):
        has += f" {json.dumps(value, ensure_ascii=False, default=str)[:80]}"
    if not is_required:
        return f"{has}, which is forbidden"
    if wanted is None or SECRET_NAME.search(field):
        return f"{has}, but needs {'it' if wanted is None else 'another value'}"
    return f"{has}, but needs {' or '.join(map(_described, listed(wanted)))}"


def _is_range(choice: Any) -> bool:
    if not isinstance(choice, dict) or not choice:
        return False
    return all(key in _BOUNDS and _INTEGER.fullmatch(as_text(choice[key])) for key in choice)


def _described(choice: Any) -> str:
    if isinstance(choice, dict):
        return " and ".join(f"{_BOUNDS[key]} {bound}" for key, bound in choice.items())
    return json.dumps(choice, ensure_ascii=False)
