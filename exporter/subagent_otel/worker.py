"""One process that does tasks for this one."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.connection import Connection
from typing import Any

from subagent_otel.garbage import collect_garbage_seldom


class Worker:
    """It has a pipe of its own, so its death shows at once and holds up no other.

    `ProcessPoolExecutor` has one for all, and waits for good for a process that was killed as it sent its result.
    """

    def __init__(self, work: Callable[[Any], object], by_fork: bool) -> None:
        context: Any = multiprocessing.get_context("fork" if by_fork else "spawn")
        self._pipe, its_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(work, its_end), daemon=True)
        with its_end, _signals_held() if by_fork else nullcontext():
            self._process.start()

    def do(self, task: object) -> Any:
        """Raises EOFError or OSError if the process has ended, as it does when a task fails."""
        self._pipe.send(task)
        return self._pipe.recv()

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


@contextmanager
def _signals_held() -> Iterator[None]:
    """A fork made in here gets none until it has its own handlers."""
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _serve(work: Callable[[Any], object], pipe: Connection) -> None:
    _drop_signal_handlers()
    gc.freeze()  # A fork must not finalize its parent's garbage.
    collect_garbage_seldom()
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    with suppress(Exception):  # The parent then does the task itself, and meets the same error.
        while True:
            pipe.send(work(pipe.recv()))


def _drop_signal_handlers() -> None:
    """A fork has those of the program that called us, and asyncio's way to tell that program of a signal."""
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if number == signal.SIGINT or callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform == "linux":
        signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
