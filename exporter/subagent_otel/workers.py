"""Sharing work out among processes. The weight of a task is the bytes of transcripts that take as long to read."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

    from subagent_otel.worker import Worker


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
        self._all: list[Worker] = []
        self._idle: list[Worker] = []
        self._pool: ThreadPoolExecutor | None = None  # It has a thread for each worker, to wait for it.
        self._pending: deque[tuple[_Task, Future[Any] | None]] = deque()

    def __enter__(self) -> Self:
        if self._count:
            try:
                self._start_workers()
            except (OSError, RuntimeError):  # There can be no more processes, or Python is on its way out.
                self._stop_workers()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_workers()

    def _start_workers(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        from subagent_otel.worker import Worker

        by_fork = can_fork()
        for _ in range(self._count):
            self._all.append(Worker(self._work, by_fork))
        self._idle = list(self._all)
        self._pool = ThreadPoolExecutor(self._count)

    def _stop_workers(self) -> None:
        while self._all:
            self._all.pop().stop()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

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
                return task, self._pool.submit(self._have_done, task)
            except RuntimeError:  # There can be no more threads, or Python is on its way out.
                self._stop_workers()
        return task, None

    def _have_done(self, task: _Task) -> Any:
        worker = self._idle.pop()
        try:
            return worker.do(task)
        finally:
            self._idle.append(worker)

    def _results(self, but: int = 0) -> Iterator[_Result]:
        """Of all the tasks that were started `but` the last few."""
        while len(self._pending) > but:
            yield self._result(*self._pending.popleft())

    def _result(self, task: _Task, future: "Future[_Result] | None") -> _Result:
        if future and not future.cancelled() and not isinstance(future.exception(), EOFError | OSError):
            return future.result()
        self._stop_workers()
        return self._work(task)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return min(len(os.sched_getaffinity(0)), _MAX_WORKERS)
    return min(os.cpu_count() or 1, _MAX_WORKERS)
