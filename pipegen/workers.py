"""Share work among forked processes. They start with all that this one has read."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_PROCESSES = 4  # each needs its own memory


def cores() -> int:
    """How many processes may share work. Forking is safe only on Linux, and without threads."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)


def in_shares(
    work: Callable[[Sequence[_Item]], _Result], items: Sequence[_Item], count: int
) -> list[_Result]:
    """The results for `count` shares. This process does the first, and any that a worker fails."""
    first, *others = (items[start::count] for start in range(count))
    with ExitStack() as stack:
        waits = [stack.enter_context(in_background(partial(work, share))) for share in others]
        return [work(first), *(wait() for wait in waits)]


@contextmanager
def in_background(work: Callable[[], _Result]) -> Iterator[Callable[[], _Result]]:
    """Gives a function that waits for the result. If no worker gives one, it does the work."""
    read_end, write_end = os.pipe()
    child = None
    with suppress(OSError):  # a limit on processes or memory
        child = os.fork()
    if child == 0:
        try:
            os.close(read_end)
            with os.fdopen(write_end, "wb") as pipe:
                pipe.write(pickle.dumps(work()))
        finally:
            os._exit(0)
    os.close(write_end)

    def wait() -> _Result:
        try:
            result: _Result = pickle.loads(answer.read())
        except (EOFError, pickle.UnpicklingError):
            return work()
        return result

    try:
        with os.fdopen(read_end, "rb") as answer:
            yield wait
    finally:
        if child:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
