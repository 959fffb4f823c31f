"""`platforms/timings.json`: how long jobs and their test files take."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pipegen.findings import PipegenError
from pipegen.text.source import Source

VERSION = 1
SMALL_FILES = "*"
"""The entry for all the files that are too quick to list."""

_MOST_SECONDS = 10**8
_ADVICE = "restore the file, or delete it and run `pipegen measure`"


@dataclass(frozen=True, eq=False)
class Timing:
    seconds: int
    """The whole job, if it is not split."""
    files: Mapping[str, int]
    """Seconds by test file. A file is named as in pytest's JUnit reports: `tests.lora.test_a`."""

    @property
    def overhead(self) -> int:
        """The time outside the tests, which every shard spends again."""
        return max(0, self.seconds - sum(self.files.values()))


def timing_key(platform: str, level: str | None, job: str, hardware: str | None) -> str:
    return "/".join(filter(None, (platform, level or "setup", job, hardware and hardware.lower())))


def read_timings(source: Source) -> dict[str, Timing]:
    def bad(offset: int, message: str) -> PipegenError:
        position = source.position(max(offset, 0))
        return PipegenError([source.finding(*position, "bad-timings", message)])

    try:
        data = json.loads(source.text)
    except (ValueError, RecursionError) as error:
        raise bad(getattr(error, "pos", 0), f"this is not valid JSON; {_ADVICE}") from None
    version = data.get("version") if isinstance(data, dict) else None
    if type(version) is int and version > VERSION:
        message = f"this file has format {version}, and needs a newer pipegen"
        raise bad(source.text.find('"version"'), message)
    if version != VERSION or not isinstance(data.get("jobs"), dict):
        raise bad(0, f'expected "version": {VERSION} and a map of "jobs"; {_ADVICE}')
    for key, entry in data["jobs"].items():
        if not _is_timing(entry):
            message = f'"{key}" needs whole "seconds", and may have "files" with theirs; {_ADVICE}'
            raise bad(source.text.find(json.dumps(key)), message)
    return {key: Timing(e["seconds"], e.get("files", {})) for key, e in data["jobs"].items()}


def timings_text(timings: Mapping[str, Timing]) -> str:
    """Sorted, with one value on each line, so that git can merge it."""
    jobs = {
        key: {"seconds": timing.seconds}
        | ({"files": dict(sorted(timing.files.items()))} if timing.files else {})
        for key, timing in sorted(timings.items())
    }
    return json.dumps({"version": VERSION, "jobs": jobs}, indent=2) + "\n"


def _is_timing(entry: Any) -> bool:
    if not isinstance(entry, dict) or entry.keys() - {"seconds", "files"}:
        return False
    files = entry.get("files", {})
    return isinstance(files, dict) and all(
        type(seconds) is int and 0 <= seconds <= _MOST_SECONDS
        for seconds in (entry.get("seconds"), *files.values())
    )
