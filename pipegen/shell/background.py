"""Follows the process ids of background jobs from `$!` to the `wait` that asks for them."""

from __future__ import annotations

import re
from typing import Generic, TypeVar

from pipegen.shell.calls import Call

Job = TypeVar("Job")

_VARIABLE = re.compile(r"\$\{?(\w+|!)")


class Background(Generic[Job]):
    """The background jobs of one shell."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._held_by: dict[str, list[int]] = {}
        self._ended: set[int] = set()

    def start(self, job: Job) -> None:
        self._held_by["!"] = [len(self._jobs)]
        self._jobs.append(job)

    def follow(self, call: Call) -> list[Job]:
        """Call this for each command in order. A `wait` gives the jobs that it collects."""
        if not self._jobs:
            return []
        held = [n for name in _VARIABLE.findall(call.text) for n in self._held_by.get(name, ())]
        for name in call.assigned:
            kept = self._held_by.get(name, []) if f"{name}+=" in call.text else []
            self._held_by[name] = list(dict.fromkeys((*kept, *held)))
        running = [number for number in held if number not in self._ended]
        # The status of a job that the script kills says nothing about its tests.
        if call.name == "wait" or (call.name == "kill" and "-0" not in call.texts):
            self._ended.update(running)
        return [self._jobs[number] for number in running] if call.name == "wait" else []
