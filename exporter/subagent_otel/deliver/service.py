"""The one way to deliver. `export`, `watch`, the hook, the Python API and the gate all call `deliver`."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module

from subagent_otel.deliver.accounting.account import DAY
from subagent_otel.deliver.destinations.base import Destination
from subagent_otel.deliver.inputs import Input, Inputs
from subagent_otel.deliver.planning import Planned, Planner, Task
from subagent_otel.deliver.report import DeliveryReport
from subagent_otel.deliver.sender import Chunk, Sender
from subagent_otel.store.database import Locked
from subagent_otel.workers import Workers, can_fork, chunks_of, is_mostly_one, processes_for

Progress = Callable[[float], None]  # It is given the share of the whole that has been read.


def deliver(
    inputs: Inputs,
    destinations: Sequence[Destination],
    *,
    workers: int = 1,
    listed: int | None = 10,
    progress: Progress | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> DeliveryReport:
    """Sends each destination what the inputs owe to it. A crash can repeat a request, but never loses one.

    A failure to send is in the report. `listed` is how many traces the report names, or None for all. `tell` is for
    what cannot wait for the report.
    """
    report = DeliveryReport(destinations, listed)
    senders = [Sender(destination, inputs, report, tell) for destination in destinations]
    try:
        sharing = [sender for sender in senders if sender.can_share()]
        chunks = _look_together(inputs, sharing)
        weights = [sum(input.weight for input in chunk) for chunk in chunks]
        processes = _unless_unsafe(processes_for(weights, workers), chunks)
        if processes and not any(destination.keeps_order for destination in destinations):
            chunks.sort(key=_urgency)
        if processes or is_mostly_one(weights):  # Once, and not in each worker.
            for module in [module for sender in sharing for module in sender.destination.modules_to_plan]:
                import_module(module)
        with Workers(Planner(inputs.load, destinations, workers).plan, processes) as pool:
            planned: Iterable[Planned] = pool.map(_tasks(chunks, sharing))
            if is_mostly_one(weights):
                planned = list(planned)  # Its parts can be shared out only while there are no threads.
            for sender in senders:
                sender.start()
            _hand_out(planned, chunks, sharing, report, progress)
    except Locked as failure:
        for receipt in report.receipts.values():
            receipt.failures.append(failure)
    finally:
        for sender in senders:
            sender.hand_no_more()
    for sender in senders:
        sender.finish()
    return report


def _look_together(inputs: Inputs, senders: Sequence[Sender]) -> list[list[Input]]:
    if not senders:
        return []
    look = inputs.look(lambda stamp: all(sender.due.is_done(stamp) for sender in senders))
    for sender in senders:
        sender.take_up(look)
    due = [input for input in look.inputs if any(input.name in sender.due.inputs for sender in senders)]
    if len(senders) > 1:
        due.sort(key=_is_old)  # What can alert goes before a backfill.
    return chunks_of(due, lambda input: input.weight)


def _unless_unsafe(processes: int, chunks: Sequence[Sequence[Input]]) -> int:
    """Only a fork can share what is in memory. It also runs no script again, as one with no main guard needs."""
    if processes and (all(input.stamp for chunk in chunks for input in chunk) or can_fork()):
        return processes
    return 0


def _urgency(chunk: Sequence[Input]) -> tuple[bool, int]:
    """The largest go first, so that no worker is left alone with one at the end."""
    return all(map(_is_old, chunk)), -sum(input.weight for input in chunk)


def _is_old(input: Input) -> bool:
    return input.modified < time.time() - DAY


def _hand_out(
    results: Iterable[Planned],
    chunks: Sequence[Sequence[Input]],
    senders: Sequence[Sender],
    report: DeliveryReport,
    progress: Progress | None,
) -> None:
    for number, (chunk, planned) in enumerate(zip(chunks, results, strict=True), 1):
        report.add_readings(planned.readings)
        for sender in senders:
            due = [input for input in chunk if input.name in sender.due.inputs]
            if due:
                sender.hand(Chunk(due, planned.plans.get(sender.destination.kind)))
        if progress:
            progress(number / len(chunks))


def _tasks(chunks: Sequence[Sequence[Input]], senders: Sequence[Sender]) -> Iterator[Task]:
    """Each is made only when a worker is free for it, so nothing is read for a sender that has failed."""
    for chunk in chunks:
        wanted = {
            sender.destination.kind: [input.name for input in chunk if input.name in sender.due.inputs]
            for sender in senders
            if sender.wants_plans
        }
        names = {name for each in wanted.values() for name in each}
        yield Task([input for input in chunk if input.name in names], wanted)
