"""A limit on the size of all jobs together. `extends` and `variants` multiply a small file."""

from __future__ import annotations

from typing import Any

from pipegen import limits

_ITEM = 32  # an item of a list or map costs as much time as this many characters


class Allowance:
    """Each job has a share of its own. What it takes beyond that comes from one reserve."""

    def __init__(self) -> None:
        self._share = limits.JOB_SIZE
        self._reserve = limits.JOB_SIZE_RESERVE

    def start_job(self) -> None:
        self._share = limits.JOB_SIZE

    def charge(self, value: Any) -> None:
        self._share -= _size(value)
        if self._share < 0:
            self._reserve, self._share = self._reserve + self._share, 0

    @property
    def is_spent(self) -> bool:
        return self._reserve < 0


def _size(value: Any) -> int:
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, (list, tuple)):
        return len(value) if isinstance(value, str) else 0
    size = _ITEM * len(value)
    for item in value:
        size += len(item) if type(item) is str else _size(item)
    return size
