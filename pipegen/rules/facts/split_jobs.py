"""What gets in the way of a job's `shard`, and is set in files that a render does not read."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from pipegen.render.harness.splitting import hidden_split_problems
from pipegen.repository.text_files import read_source
from pipegen.rules.facts.scripts import traced
from pipegen.rules.facts.tests import commands_of
from pipegen.rules.model import StepContext, Upload
from pipegen.shell.calls import Call

_COVERAGE_FILES = (".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml")
_COVERAGE_REPORTS = ("report", "xml", "json", "html", "lcov")
_LIMIT_SETTING = re.compile(r"^[ \t]*fail_under[ \t]*[=:][ \t]*([\d.]+)", re.MULTILINE)
_LIMIT_OPTION = re.compile(r"--fail-under[= ](\S+)")


def shard_obstacles(job: StepContext, upload: Upload) -> Iterator[str]:
    yield from hidden_split_problems(job.script, upload.scripts)
    for command in commands_of(job, upload).commands:
        arguments = command.selection.arguments
        if command.call and arguments.has("--cov") and not arguments.has("--no-cov"):
            limit, file = arguments.last("--cov-fail-under"), arguments.last("--cov-config")
            if _has_limit(upload, command.call, limit and limit.text, file and file.text):
                yield "pytest has a coverage limit, so the first shard runs all of its tests"
    for call in traced(job, upload).calls:
        if call.name == "coverage" and any(word in _COVERAGE_REPORTS for word in call.texts[1:2]):
            option = _LIMIT_OPTION.search(call.text)
            if _has_limit(upload, call, option[1] if option else None, None):
                yield f"one shard cannot reach the limit of `coverage {call.texts[1]}`"


def _has_limit(upload: Upload, call: Call, option: str | None, file: str | None) -> bool:
    """An option outranks coverage's settings. A limit of 0 is none."""
    if option is None and upload.tree and call.cwd:
        names = [file] if file else _COVERAGE_FILES
        paths = (posixpath.normpath(posixpath.join(call.cwd, name)) for name in names)
        sources = filter(None, (read_source(upload.tree, path) for path in paths))
        settings = filter(None, (_LIMIT_SETTING.search(source.text) for source in sources))
        option = next((setting[1] for setting in settings), None)
    return bool(option and option.strip("0."))
