"""What to write instead, for a field in the wrong place or for pasted Buildkite YAML."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pipegen.catalog.buildkite_fields import PipelineFields
from pipegen.catalog.jobs import JobFields, JobFile
from pipegen.catalog.model import Model, models_in
from pipegen.catalog.platforms import Platform
from pipegen.catalog.settings import Settings
from pipegen.findings import likely_meant

_IMPORT = "`pipegen import FILE` converts a Buildkite pipeline"
_FILES: dict[type[Model], str] = {
    Settings: "platforms/pipegen.yml",
    Platform: "a platform's file",
    JobFile: "a file in platforms/jobs/",
}
_IN_OTHER_SYSTEMS = {
    "runs-on": "hardware",
    "run": "commands",
    "script": "commands",
    "before_script": "before",
    "after_script": "after",
    "needs": "depends_on",
    "variables": "env",
    "allow_failure": "soft_fail",
    "continue-on-error": "soft_fail",
}
"""Names from GitHub Actions and GitLab. By spelling alone, `runs-on` would suggest `runs`."""


def meant_field(name: str, owner: type[Model]) -> str | None:
    """The field that the author probably meant, if `owner` does not have this one."""
    known = owner.spellings()
    if (usual := _IN_OTHER_SYSTEMS.get(name)) in known:
        return usual
    return likely_meant(name, known) or next((k for k in known if k.startswith(name)), None)


def for_unknown_field(name: str, value: Any, owner: type[Model]) -> str | None:
    """Where a field belongs, if `owner` does not have it and it is not a typo."""
    return next(_places(name, value, owner), None)


def _places(name: str, value: Any, owner: type[Model]) -> Iterator[str]:
    is_job = issubclass(owner, JobFields)
    if name == "steps":
        own = "give each job a `group`" if is_job else "jobs stand by name under `jobs`"
        yield f"{own}, and {_IMPORT}"
    if owner in _FILES:
        if name in PipelineFields.buildkite_names():
            yield "put it under `pipeline` in platforms/pipegen.yml or a platform's file"
        yield from (f"it belongs in {file}" for m, file in _FILES.items() if name in m.spellings())
        if name in JobFields.spellings() and owner is not Settings:
            yield "put it under `defaults`, or in a job"
        if isinstance(value, dict) and not value.keys().isdisjoint(("command", "commands")):
            yield "a job stands under `jobs` in a file in platforms/jobs/"
    elif is_job:
        for field in ("docker", "kubernetes", "wrapper", "expect"):
            inner, _ = next(models_in(JobFields.model_fields[field].annotation))
            if name in inner.spellings():
                yield f"it belongs under `{field}`"
    elif "options" in owner.spellings():
        if name in JobFields.spellings():
            yield "it is a field of the job itself"
        yield "other options of the plugin go under `options`"


def for_list(path: tuple[str | int, ...]) -> str:
    """The end of a message about a list that should be a map."""
    is_steps = path in ((), ("jobs",), ("setup",))
    return (
        f"; each job stands under its name, as in `unit: {{...}}`, and {_IMPORT}"
        if is_steps
        else ""
    )
