"""Add levels, platforms and definitions to the project's files, in memory."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pipegen.buildkite.schema import Schema
from pipegen.catalog.files import ProjectFiles
from pipegen.catalog.load import AUTO, SETTINGS_NAME
from pipegen.catalog.settings import FORMAT_VERSION
from pipegen.catalog.writer import Commented, with_comments
from pipegen.findings import refusal
from pipegen.importer.decide.draft import Addition, file_of
from pipegen.importer.model import ImportTarget
from pipegen.importer.write.editor import Beside, Editor, Into, More
from pipegen.project import LoadedProject

_SECTIONS = (
    *("vars", "hardware", "defaults", "external_keys", "pipeline", "levels", "changes", "paths"),
    *("tests", "setup", "groups", "bases", "jobs"),
)
_DEFINITIONS = ("jobs", "bases", "groups", "hardware", "setup", "defaults")
_FIRST = (
    *("extends", "gpu_counts", "label", "wait", "block", "input", "trigger", "key", "group"),
    *("hardware", "gpus", "queue", "agents", "timeout_in_minutes"),
)
_LAST = ("sources", "vars", "interpolate", "command", "commands", "plugins", "levels", "platforms")
_NAME = re.compile(r"[^\W_][\w.-]*")
_KEPT_COMMENT = "# These jobs were here before {} was imported, and do not run there."


def with_additions(files: ProjectFiles, additions: Sequence[Addition]) -> ProjectFiles:
    editor = Editor(files)
    # In a new file, the sections come in the order of their first additions.
    in_order = sorted(additions, key=lambda addition: _SECTIONS.index(addition.path[0]))
    for file, path, value, comments, extends_list, neighbour in in_order:
        if extends_list:
            value = More(value)
        elif value == {} and not comments and path[-2:-1] in (("levels",), ("platforms",)):
            value = Into()
        else:
            is_definition = path[0] in _DEFINITIONS and isinstance(value, dict)
            value = with_comments(_tidied(value) if is_definition else value, comments)
        editor.add(file, path, Beside(value, *neighbour) if neighbour else value)
    return editor.edited()


def _tidied(definition: Mapping[str, Any]) -> dict[str, Any]:
    """With the short spellings, and the fields in the usual order."""
    fields = dict(definition)
    if list(fields.get("agents") or ()) == ["queue"] and fields["agents"]["queue"]:
        fields["queue"] = fields.pop("agents")["queue"]
    if len(fields.get("commands") or ()) == 1:
        fields["command"] = fields.pop("commands")[0]
    for name in ("depends_on", "artifact_paths", "sources", "movable_to"):
        if len(items := fields.get(name) or []) == 1 and isinstance(items[0], str):
            fields[name] = items[0]
    for name in ("levels", "platforms"):
        if isinstance(fields.get(name), dict):
            fields[name] = {key: _tidied(inner) for key, inner in fields[name].items()}
    order = [*_FIRST, *(name for name in fields if name not in _FIRST + _LAST), *_LAST]
    return {name: fields[name] for name in order if name in fields}


def check_target(target: ImportTarget) -> None:
    for what, name, reserved in zip(target._fields, target, (SETTINGS_NAME, AUTO), strict=True):
        if name == reserved or not _NAME.fullmatch(name):
            fault = "is reserved" if name == reserved else 'may have letters, digits, "._-" only'
            raise refusal("bad-name", f'the {what} name "{name}" {fault}')


def load_or_start(files: ProjectFiles, levels: Sequence[str], schema: Schema) -> LoadedProject:
    if not files.has_settings:
        settings = f"version: {FORMAT_VERSION}\n".encode()
        name = f"platforms/{SETTINGS_NAME}.yml"
        editor = Editor(replace(files, contents={**files.contents, name: settings}))
        editor.add(name, ["levels"], list(levels))
        files = editor.edited()
    return LoadedProject.load(files, schema)


def with_targets(
    project: LoadedProject, targets: Sequence[ImportTarget], schema: Schema
) -> LoadedProject:
    """The project with the new levels and platforms, and with its jobs where they were."""
    catalog, editor = project.catalog, Editor(project.files)
    for platform, level in targets:
        if level not in catalog.levels:
            editor.add(file_of(project, catalog.settings.location), ["levels", level], Into())
            _keep_jobs_in_place(project, editor, "levels", catalog.levels, level)
        if platform not in catalog.platforms:
            editor.add(f"platforms/{platform}.yml", ["hardware"], {})
            _keep_jobs_in_place(project, editor, "platforms", list(catalog.platforms), platform)
            continue
        if catalog.unsupported(platform, level):
            raise refusal("unknown-level", catalog.why_no_jobs(platform, level))
    files = editor.edited()
    return project if files == project.files else LoadedProject.load(files, schema)


def _keep_jobs_in_place(
    project: LoadedProject, editor: Editor, what: str, known: list[str], new: str
) -> None:
    """A job that lists no levels or platforms would spread to the new one. List the old ones."""
    for job in project.expansion.placements.values():
        if not any(getattr(part, what) for part in job.parts):
            pinned = Commented(known, [_KEPT_COMMENT.format(new)])
            editor.add(file_of(project, job.member.location), ["defaults", what], pinned)
