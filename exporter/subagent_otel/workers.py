"""Sharing work out among processes. The weight of a task is the bytes of transcripts that take as long to read."""

import gc
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor


class HasWeight(Protocol):
    @property
    def weight(self) -> int: ...


_Weighed = TypeVar("_Weighed", bound=HasWeight)
_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_CHUNK = 3 << 20
_WORTH_IT = 18 << 20  # Less is done sooner than processes start.
_NEARLY_ALL = 0.8
_MAX_WORKERS = 8
_PATIENCE = 0.5  # Seconds between looks at whether a worker has died.
_work: Callable[[Any], object]


def chunks_of(tasks: Iterable[_Task], weight: Callable[[_Task], int], size: float = _CHUNK) -> list[list[_Task]]:
    """They are the same for any number of workers, so the output is too."""
    chunks: list[list[_Task]] = []
    filled = size
    for task in tasks:
        if filled >= size:
            chunks.append([])
            filled = 0
        chunks[-1].append(task)
        filled += weight(task)
    return chunks


def is_mostly_one(weights: Sequence[int]) -> bool:
    """Whether one heavy task is nearly all of the work. Its parts are then better `shared_out`."""
    return max(weights, default=0) >= max(_WORTH_IT, _NEARLY_ALL * sum(weights))


def processes_for(weights: Sequence[int], workers: int) -> int:
    """How many to start for those tasks. 0 `workers` means as many as pay off."""
    if is_mostly_one(weights) or (not workers and sum(weights) < _WORTH_IT):
        return 0
    count = min(workers or _cores(), len(weights))
    return count if count > 1 else 0


def can_fork() -> bool:
    """A fork is safe only on Linux, in a process with no other thread: not even one of a native library."""
    import multiprocessing

    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return False
    with suppress(OSError):
        return len(os.listdir("/proc/self/task")) == 1
    return False


def in_chunks(
    work: Callable[[Sequence[_Weighed]], _Result], tasks: Sequence[_Weighed], workers: int = 0
) -> Iterator[_Result]:
    """`work` on one chunk of tasks after another, in order. It, the tasks and its results must pickle."""
    chunks = chunks_of(tasks, lambda task: task.weight)
    weights = [sum(task.weight for task in chunk) for chunk in chunks]
    with Workers(work, processes_for(weights, workers)) as pool:
        yield from pool.map_heaviest_first(chunks, weights)


def shared_out(
    work: Callable[[_Task], _Result], tasks: Sequence[_Task], weight: Callable[[_Task], int], workers: int
) -> list[_Result]:
    """All the results, in order. Where it pays and is safe, forks take a share, so only results must pickle.

    A program that calls us as a library needs no main guard for this, and can have threads.
    """
    if workers == 1 or len(tasks) == 1 or (whole := sum(map(weight, tasks))) < _WORTH_IT or not can_fork():
        return list(map(work, tasks))
    shares = chunks_of(tasks, weight, size=whole / (workers or _cores()))

    def do_share(number: int) -> list[_Result]:
        return list(map(work, shares[number]))

    with Workers(do_share, len(shares) - 1) as forks:
        others = forks.start_all(range(1, len(shares)))
        return [result for share in (do_share(0), *others) for result in share]


class Workers(Generic[_Task, _Result]):
    """Its processes start when it is entered, so a caller can start threads after that: a fork is not safe then.

    If one of them cannot start or is killed, the rest of the work is done in this process.
    """

    def __init__(self, work: Callable[[_Task], _Result], processes: int) -> None:
        """With no processes, the work is done in this one."""
        self._work = work
        self._count = processes
        self._pool: ProcessPoolExecutor | None = None
        self._pending: deque[tuple[_Task, Future[Any] | None]] = deque()

    def __enter__(self) -> Self:
        if not self._count:
            return self
        try:
            from concurrent.futures import ProcessPoolExecutor
            from multiprocessing import get_context

            by_fork = can_fork()
            context = get_context("fork" if by_fork else "spawn")
            self._pool = ProcessPoolExecutor(self._count, context, _begin, (self._work,))
            with _signals_held() if by_fork else nullcontext():
                self._pool.submit(os.getpid)
        except (OSError, RuntimeError):  # There are no semaphores, no more processes, or Python is on its way out.
            self._give_up()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error or self._pending:
            self._give_up()
        elif self._pool:
            self._pool.shutdown()

    def map(self, tasks: Iterable[_Task]) -> Iterator[_Result]:
        """In order. It takes only a few tasks ahead, so that results do not pile up behind a slow one."""
        if not self._pool:
            yield from map(self._work, tasks)
            return
        for task in tasks:
            self._pending.append(self._start(task))
            yield from self._results(but=3 * self._count)
        yield from self._results()

    def map_heaviest_first(self, tasks: Sequence[_Task], weights: Sequence[int]) -> Iterator[_Result]:
        """As `map`. The heaviest of each batch start first, so that no worker is left alone with one at the end."""
        if not self._pool:
            yield from self.map(tasks)
            return
        batch = 6 * self._count
        for start in range(0, len(tasks), batch):
            places = range(len(tasks))[start : start + batch]
            heaviest_first = sorted(places, key=lambda place: -weights[place])
            started = {place: self._start(tasks[place]) for place in heaviest_first}
            self._pending.extend(started.pop(place) for place in places)
            yield from self._results(but=batch // 2)
        yield from self._results()

    def start_all(self, tasks: Iterable[_Task]) -> Iterator[_Result]:
        """As `map`, but they are at work before the first result is asked for."""
        if not self._pool:
            return self.map(tasks)
        self._pending.extend(map(self._start, tasks))
        return self._results()

    def _start(self, task: _Task) -> "tuple[_Task, Future[Any] | None]":
        if self._pool:
            try:
                return task, self._pool.submit(_do, task)
            except (OSError, RuntimeError):
                self._give_up()
        return task, None

    def _results(self, but: int = 0) -> Iterator[_Result]:
        """Of all the tasks that were started `but` the last few."""
        while len(self._pending) > but:
            yield self._result(*self._pending.popleft())

    def _result(self, task: _Task, future: "Future[_Result] | None") -> _Result:
        from concurrent.futures import BrokenExecutor, wait
        from multiprocessing import connection

        while future and self._pool and not wait([future], _PATIENCE).done:
            # The pool itself waits for good for a worker that was killed as it sent its result.
            if connection.wait([process.sentinel for process in self._pool._processes.values()], 0):
                self._give_up()
        if future and future.done() and not isinstance(future.exception(), BrokenExecutor):
            return future.result()
        self._give_up()
        return self._work(task)

    def _give_up(self) -> None:
        """The pool has no public way to do this, and Python would wait for it on its way out."""
        pool, self._pool = self._pool, None
        if pool:
            for process in list(pool._processes.values()):
                process.kill()
            pool._result_queue._writer.close()  # type: ignore[attr-defined]
            if sys.version_info < (3, 11, 5):  # There it would also wait to send them their tasks.
                pool._call_queue._reader.close()  # type: ignore[attr-defined]
            with suppress(RuntimeError):  # Its thread could not start.
                pool.shutdown()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return min(len(os.sched_getaffinity(0)), _MAX_WORKERS)
    return min(os.cpu_count() or 1, _MAX_WORKERS)


def collect_garbage_seldom() -> None:
    """Reading makes millions of objects, and few cycles. It is only for a process that is all ours."""
    gc.set_threshold(200_000, 20, 20)
    gc.enable()


@contextmanager
def _signals_held() -> Iterator[None]:
    """A fork made in here gets none until it has its own handlers."""
    import signal

    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _begin(work: Callable[[Any], object]) -> None:
    import multiprocessing
    import signal
    import threading

    global _work
    _work = work
    # A fork has the handlers of the program that called us, and asyncio's way to tell that program of a signal.
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if number == signal.SIGINT or callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform == "linux":
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
    gc.freeze()  # A fork must not finalize its parent's garbage.
    collect_garbage_seldom()

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _do(task: object) -> object:
    return _work(task)
