"""Say where a job runs and why, where each of its values is written, and what it would run.

pipegen explain lora
pipegen explain lora --platform amd --level auto --changed --label ready
pipegen explain lora --platform amd --level merge --format script > lora.sh
pipegen explain amd-merge-lora --format docker
"""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipegen.cli.output import UsageError, json_text, note, write_result
from pipegen.cli.selection import add_selection_options, overview_of
from pipegen.cli.terminal import terminal_width
from pipegen.cli.workspace import open_project
from pipegen.explain.hiding import secrets_of
from pipegen.explain.origins import Origin, origins
from pipegen.explain.placements import PlacementOutcome, find_target, outcomes, unlisted_imports
from pipegen.explain.replay import docker_command, replay_script
from pipegen.findings import PipegenError, printable, refusal
from pipegen.project import LoadedProject
from pipegen.text.secrets import Secrets
from pipegen.text.table import text_table

_WIDEST_VALUE = 60
_MOST_IMPORTS = 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="a name, label, key, group or glob")
    parser.add_argument("--platform", metavar="PLATFORM", help="default: all")
    parser.add_argument(
        "--format",
        choices=("text", "json", "script", "docker"),
        default="text",
        help="default: text",
    )
    add_selection_options(parser)


def run(args: Namespace) -> int:
    project = open_project(args)
    target = find_target(project, args.job)
    name, found = target.name, list(outcomes(project, target, overview_of(project, args)))
    if not found:
        pipelines = ", ".join(map("/".join, target.pipelines))
        raise UsageError(f"{args.job} is a key in {pipelines}, which the options leave out")
    secrets = secrets_of(project)
    records = [_record(project, outcome, secrets) for outcome in found]
    if args.format in ("text", "json"):
        for record, imports in zip(
            records, unlisted_imports(project, found, Path.cwd()), strict=True
        ):
            record["imports"] = [{"file": each.path, "via": each.importers} for each in imports]
    if args.format == "json":
        write_result(json_text({"job": name, "pipelines": records}))
    elif args.format == "text":
        write_result(_text(records))
    else:
        write_result(_only(args.format, name, records))
    return 0


def _record(project: LoadedProject, outcome: PlacementOutcome, secrets: Secrets) -> dict[str, Any]:
    plan, job = outcome.plan, outcome.job
    values = origins(project.catalog, plan, job) if plan and job else ()
    return {
        "job": outcome.name,
        "platform": outcome.platform,
        "level": outcome.level,
        "runs": outcome.runs,
        "reason": secrets.hide(outcome.reason),
        "code": outcome.code,
        "values": [_value(origin, secrets) for origin in values],
        "script": replay_script(plan, job, secrets) if plan and job else None,
        "docker": _docker(project, outcome, secrets),
    }


def _docker(project: LoadedProject, outcome: PlacementOutcome, secrets: Secrets) -> str | None:
    """A job that does not render can still be explained."""
    plan, job = outcome.plan, outcome.job
    try:
        return docker_command(project, plan, job, secrets) if plan and job else None
    except PipegenError as error:
        where = f"{outcome.platform}/{outcome.level}"
        note(f"{outcome.name} does not render in {where}: {error.findings[0].message}")
        return None


def _value(origin: Origin, secrets: Secrets) -> dict[str, Any]:
    location, inherits = origin.location, [_value(lower, secrets) for lower in origin.inherits]
    return {
        "field": origin.field,
        "value": secrets.hide_field(origin.value, origin.field),
        "layer": origin.layer,
        "file": location and location.source.name,
        "line": location and location.position(on_key=True)[0],
    } | ({"inherits": inherits} if inherits else {})


def _text(records: list[dict[str, Any]]) -> str:
    is_family = len({record["job"] for record in records}) > 1
    columns = ["platform", "level", *(["job"] if is_family else []), "runs", "reason"]
    shown = [record | {"runs": "yes" if record["runs"] else "no"} for record in records]
    rows = [[record[column] for column in columns] for record in shown]
    sections = [text_table([list(map(str.upper, columns)), *rows], terminal_width())]
    for record in (record for record in records if record["values"]):
        title = f"== {record['platform']}/{record['level']}"
        title += f": {record['job']}" if is_family else ""
        rows = [row for value in record["values"] for row in _value_rows(value)]
        table = text_table([["FIELD", "VALUE", "FROM", "AT"], *rows], terminal_width())
        sections.append(f"{printable(title)}\n{table}")
        if record["imports"]:
            sections.append(_imports_table(record["imports"]))
        for text in filter(None, (record["script"], record["docker"])):
            sections.append("\n".join(map(printable, text.split("\n"))))
    return "\n".join(sections)


def _imports_table(imports: list[dict[str, Any]]) -> str:
    rows = [[each["file"], " > ".join(each["via"])] for each in imports[:_MOST_IMPORTS]]
    table = text_table([["IMPORTED, BUT NOT IN SOURCES", "BY"], *rows])
    more = len(imports) - len(rows)
    return f"{table}and {more:,} more; --format json has all\n" if more else table


def _value_rows(value: dict[str, Any]) -> Iterator[list[str]]:
    for each in (value, *value.get("inherits", ())):
        place = f"{each['file']}:{each['line']}" if each["file"] else ""
        field = each["field"] if each is value else "  inherits"
        yield [field, _brief(each["value"]), each["layer"], place]


def _brief(value: Any) -> str:
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _WIDEST_VALUE else f"{text[: _WIDEST_VALUE - 3]}..."


def _only(field: str, name: str, records: list[dict[str, Any]]) -> str:
    """The job's script or docker line. Pipelines that run the job are preferred."""
    what = "script" if field == "script" else "container"
    found = [record for record in records if record[field]]
    found = [record for record in found if record["runs"]] or found
    if not found:
        raise refusal("no-commands", f'"{name}" has no {what} in these pipelines')
    if len({record[field] for record in found}) > 1:
        if len(jobs := dict.fromkeys(record["job"] for record in found)) > 1:
            raise UsageError(f'"{name}" has variants or members; name one of {", ".join(jobs)}')
        pipelines = ", ".join(f"{record['platform']}/{record['level']}" for record in found)
        raise UsageError(f"the {what} differs between {pipelines}; give --platform and --level")
    return str(found[0][field])
