"""For programs: load a session and export it. To judge it, see `subagent_gate.api`."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from subagent_otel.cost.prices import Prices
from subagent_otel.errors import Problem
from subagent_otel.model import Invocation
from subagent_otel.read.reader import Keep, Liveness, Reader, nothing_found
from subagent_otel.settings import FOR_READING, WITHOUT_DESTINATIONS, Settings, resolve
from subagent_otel.text import plural
from subagent_otel.writing import replacing

if TYPE_CHECKING:
    from subagent_otel.deliver.destinations.base import Destination
    from subagent_otel.deliver.report import DeliveryReport
    from subagent_otel.telemetry.spans import TraceOptions

__all__ = ["Exported", "Invocation", "Problem", "export", "load"]

Path = str | os.PathLike[str]


class Exported(NamedTuple):
    traces: list[str]  # The ids of those that were sent now. One that the destination has is not sent again.
    warnings: list[str]
    alerts: int  # How many were posted to the webhook now.


def load(
    *inputs: Path, projects: Path | None = None, prices: Path | None = None, content: bool = False
) -> list[Invocation]:
    """Read session ids, run output, transcripts or folders. Call it once the run is over: work with no end is lost.

    Raises `Problem` if an input cannot be used.
    """
    names = [os.fspath(each) for each in inputs]
    settings = resolve({"prices": os.fspath(prices) if prices else None}, os.environ, [*FOR_READING, "workers"])
    reader = Reader(
        Liveness(settings.settle, assume_ended=True),
        Prices(settings.prices or None),
        projects=os.fspath(projects) if projects else None,
        keep=Keep.for_content(content),
        history_file=settings.history_to_read,
        workers=settings.workers,
    )
    found = reader.find(names)
    invocations, problems = reader.load(found.sources)
    if found.problems or problems or not invocations:
        raise [*found.problems, *problems, nothing_found(names)][0]
    return invocations


def export(
    invocations: Sequence[Invocation],
    *,
    endpoint: str | None = None,
    out: Path | None = None,
    content: str | None = None,
    traceparent: str | None = None,
    again: bool = False,
    deadline: float | None = None,
) -> Exported:
    """Send traces, metrics and alerts as `subagent-otel export` does, with its settings; or write traces to `out`.

    Raises `Problem` if there is no destination, if a send fails, or after `deadline` seconds.
    """
    from subagent_otel.deliver.destinations.configured import configured, trace_options, why_nobody_is_alerted
    from subagent_otel.telemetry.ids import parent_of

    flags = {"endpoint": endpoint, "content": content}
    settings = resolve(flags, os.environ, WITHOUT_DESTINATIONS if out else Settings._fields)
    parent = parent_of(traceparent or "")
    observed = [each.as_observed or each for each in invocations]
    if out:
        work = partial(_write, observed, os.fspath(out), trace_options(settings, os.environ, parent), settings.workers)
    elif settings.has_a_destination:
        destinations = configured(settings, os.environ, parent=parent)
        if again:
            for destination in destinations:
                destination.send_again()
        work = partial(_send, observed, destinations, settings.workers)
    else:
        raise Problem("No endpoint is set, so nothing was exported. Set OTEL_EXPORTER_OTLP_ENDPOINT.")
    report = work() if deadline is None else _within(deadline, work)
    if report.failures:
        raise Problem(" ".join(map(str, report.failures)))
    warnings = [*report.notes.lines(), *report.warnings]
    if nobody := why_nobody_is_alerted(settings, os.environ, report.takes_only_traces):
        warnings.append(nobody)
    if report.waiting:
        waiting = plural(report.waiting, "prompt")
        warnings.append(f"{waiting} left for later, as still running. Export again when it has ended.")
    traces = [sent.about.trace for sent in report.traces.listed] if report.traces else []
    webhook = report.receipts.get("webhook")
    return Exported(traces, warnings, alerts=webhook.items if webhook else 0)


def _send(invocations: Sequence[Invocation], destinations: "Sequence[Destination]", workers: int) -> "DeliveryReport":
    from subagent_otel.deliver.inputs import InMemory
    from subagent_otel.deliver.service import deliver

    return deliver(InMemory(invocations), destinations, workers=workers, listed=None)


def _write(invocations: Sequence[Invocation], path: str, options: "TraceOptions", workers: int) -> "DeliveryReport":
    from subagent_otel.deliver.destinations.file import TraceFile

    with replacing(path, {file for each in invocations for file in each.files}) as file:
        return _send(invocations, [TraceFile(file, options)], workers)


def _within(deadline: float, work: "Callable[[], DeliveryReport]") -> "DeliveryReport":
    """A thread of its own, which is left behind if it is late."""
    ends: list[DeliveryReport | Exception] = []

    def run() -> None:
        try:
            ends.append(work())
        except Exception as error:
            ends.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(deadline)
    if not ends:
        raise Problem(f"The export did not end within {deadline:g} s. Check that the endpoint can be reached.")
    if isinstance(ends[0], Exception):
        raise ends[0]
    return ends[0]
