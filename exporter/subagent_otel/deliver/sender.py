"""One destination's part in a delivery. It has a thread of its own, so that no destination waits for another."""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from importlib import import_module

from subagent_otel.deliver.destinations.base import MAX_BYTES, Destination, Parcel
from subagent_otel.deliver.dispatch import Dispatch
from subagent_otel.deliver.due import Due
from subagent_otel.deliver.inputs import Input, Inputs, Look
from subagent_otel.deliver.planning import Plan, Planner, Task
from subagent_otel.deliver.replies import OnlyTraces, Undelivered
from subagent_otel.deliver.report import DeliveryReport
from subagent_otel.frozen import Frozen
from subagent_otel.store.database import Locked
from subagent_otel.workers import chunks_of

_BACKLOG = 16  # Chunks that are planned and not yet sent.
_PATIENCE = 1.0  # How long the others wait for a sender with a full backlog, before they leave it to read for itself.
_LINGER = 2.0  # How long a request that is not full waits for more.
_SILENT_WAIT = 3.0


class Chunk(Frozen):
    inputs: Sequence[Input]
    plans: Sequence[Plan] | None = None  # Without them, the sender reads the inputs itself.


class Sender:
    """It takes the lock, looks at the files, sends and records.

    Senders that get their locks at once share one look, and are handed what was read for them all.
    """

    def __init__(
        self, destination: Destination, inputs: Inputs, report: DeliveryReport, tell: Callable[[str], None]
    ) -> None:
        self.destination = destination
        self.due = Due(destination)
        self._inputs = inputs
        self._report = report
        self._tell = tell
        self._receipt = report.receipts[destination.kind]
        self._lock = destination.ledger.lock()
        self._has_lock = False
        self._shares = False
        self._chunks: queue.SimpleQueue[Chunk | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(_BACKLOG)
        self._is_behind = False
        self._has_stopped = False
        self._crash: BaseException | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)

    def can_share(self) -> bool:
        """Nothing is read for a destination that took no metrics last time, until it has said that it does now."""
        self._has_lock = self._lock.wait(0)
        self.destination.ledger.database.catch_up()
        self._shares = self._has_lock and not self.destination.ledger.pace().is_unserved
        return self._shares

    def take_up(self, look: Look) -> None:
        self.due.take_up(look)
        self._report.add_problems(look.problems)

    def start(self) -> None:
        self._thread.start()

    @property
    def wants_plans(self) -> bool:
        if self._chunks.empty():
            self._is_behind = False
        return not (self._is_behind or self._has_stopped)

    def hand(self, chunk: Chunk) -> None:
        if chunk.plans is not None and not (self.wants_plans and self._room.acquire(timeout=_PATIENCE)):
            self._is_behind = True
            chunk = Chunk(chunk.inputs)
        self._chunks.put(chunk)

    def hand_no_more(self) -> None:
        self._chunks.put(None)
        if self._thread.ident is None:
            self._lock.close()

    def finish(self) -> None:
        if self._thread.ident is not None:
            self._thread.join()
        if self._crash:
            raise self._crash

    def _run(self) -> None:
        try:
            with closing(self._lock):
                if self._has_lock or self._wait_for_the_lock():
                    self._deliver()
        except OnlyTraces:
            self._receipt.takes_only_traces = True
        except (Undelivered, Locked) as failure:
            self._receipt.failures.append(failure)
        except BaseException as error:
            self._crash = error
        finally:
            self._has_stopped = True

    def _wait_for_the_lock(self) -> bool:
        """Returns False if it leaves its work to a sender with the same inputs, which is waiting already."""
        line = self._inputs.queue
        if not line:
            return self._wait()
        place = self.destination.ledger.lock(line.name)
        if not place.wait(line.patience):
            self._receipt.was_left_to_another = True
            return False
        try:
            return self._wait()
        finally:
            place.remove()

    def _wait(self) -> bool:
        if self._lock.wait(_SILENT_WAIT):
            return True
        self._tell(f"Waiting for another process that is sending the {self.destination.noun}s.")
        return self._lock.wait()

    def _deliver(self) -> None:
        with closing(Dispatch(self.destination, self._receipt)) as dispatch:
            self._send(dispatch, self._handed_chunks() if self._shares else self._own_chunks(dispatch))
            if dispatch.asker.has_waited and dispatch.has_sent_all and not self.destination.reads_all_again:
                self._send(dispatch, self._own_chunks(dispatch))

    def _handed_chunks(self) -> Iterator[Chunk]:
        while True:
            try:
                chunk = self._chunks.get(timeout=_LINGER / 4)
            except queue.Empty:
                yield Chunk([], [])  # What has lingered can go meanwhile.
                continue
            if chunk is None:
                return
            if chunk.plans is not None:
                self._room.release()
            yield chunk

    def _own_chunks(self, dispatch: Dispatch) -> Iterator[Chunk]:
        self.take_up(self._inputs.look(self.due.is_done))
        if self.due.inputs and self.destination.ledger.pace().is_unserved:
            self.due.note_what_is_owed()
            dispatch.probe()
        return map(Chunk, chunks_of(self.due.inputs.values(), lambda input: input.weight))

    def _send(self, dispatch: Dispatch, chunks: Iterator[Chunk]) -> None:
        request = _Request(dispatch, self.due)
        planned: set[int] = set()
        for chunk in chunks:
            plans = self._plan(chunk.inputs) if chunk.plans is None else chunk.plans
            for input, plan in zip(chunk.inputs, plans, strict=True):
                if not planned.isdisjoint(_subjects(plan)):
                    # Two inputs can have the same prompt, and this plan was made before the other's was recorded.
                    request.send()
                    (plan,) = self._plan([input])
                if plan.parcels and not planned:  # While the workers read, and not after they are done.
                    for module in self.destination.modules_to_send:
                        import_module(module)
                planned.update(_subjects(plan))
                request.add(plan.parcels)
                self.due.was_planned(input, plan.final_since)
            request.send_if_it_has_lingered()
        request.send()
        if dispatch.has_sent_all:
            self.due.record_the_end()

    def _plan(self, inputs: Sequence[Input]) -> Sequence[Plan]:
        kind = self.destination.kind
        task = Task(inputs, {kind: [input.name for input in inputs]})
        planned = Planner(self._inputs.load, [self.destination]).plan(task)
        self._report.add_readings(planned.readings)
        return planned.plans[kind]


def _subjects(plan: Plan) -> set[int]:
    """Its prompts and sessions, as numbers: they are kept until the delivery ends."""
    return {hash(name) for parcel in plan.parcels for name in (parcel.subject.prompt, parcel.subject.session)}


class _Request:
    """Gathers parcels until they fill a request."""

    def __init__(self, dispatch: Dispatch, due: Due) -> None:
        self._dispatch = dispatch
        self._due = due
        self._parcels: list[Parcel] = []
        self._size = 0
        self._began = time.monotonic()

    def add(self, parcels: Sequence[Parcel]) -> None:
        for parcel in parcels:
            if self._size + parcel.size > MAX_BYTES:
                self.send()
            if not self._parcels:
                self._began = time.monotonic()
            self._parcels.append(parcel)
            self._size += parcel.size

    def send_if_it_has_lingered(self) -> None:
        if time.monotonic() - self._began > _LINGER:
            self.send()

    def send(self) -> None:
        if self._parcels:
            self._due.note_what_is_owed()
            self._dispatch.send(self._parcels)
        if self._dispatch.has_sent_all:
            self._due.record_progress()
        self._parcels = []
        self._size = 0
        self._began = time.monotonic()
