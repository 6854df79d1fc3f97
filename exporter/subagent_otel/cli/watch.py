"""subagent-otel watch"""

import os
import signal
import threading
import time

import click

from subagent_otel.cli import options
from subagent_otel.cli.reporting import trace_line, troubles_of_sending
from subagent_otel.console import tell
from subagent_otel.deliver.accounting.account import DAY
from subagent_otel.deliver.alerts import Alerting, Limits
from subagent_otel.deliver.destinations.alerted import AlertLog
from subagent_otel.deliver.destinations.base import Destination
from subagent_otel.deliver.destinations.configured import configured, trace_options, why_nobody_is_alerted
from subagent_otel.deliver.history import WatchedHistory
from subagent_otel.deliver.report import DeliveryReport
from subagent_otel.deliver.watch import Watch
from subagent_otel.errors import Problem
from subagent_otel.notes import Notes
from subagent_otel.settings import Settings
from subagent_otel.store.database import Locked
from subagent_otel.text import harmless, plural


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@options.settings("endpoint", "protocol", "webhook", "trace_url", *Limits._fields)
@options.since
@options.settings("content", "detail", "prices", "projects", "settle")
def watch(paths: tuple[str, ...], since: float | None, **flags: str | None) -> int:
    """Follow sessions as they run: alert on each loss at once, and send each trace when it is whole.

    PATH is a folder of transcripts, a transcript or a session id. The default is Claude Code's own folder.
    It starts from when it first ran for these destinations, and stops on SIGINT or SIGTERM.
    """
    stop = _set_by_a_signal()
    now = time.time()
    settings = options.resolved(flags)
    limits = Limits(**{name: getattr(settings, name) for name in Limits._fields})
    if not (settings.has_a_destination or any(limits)):
        raise Problem("There is nowhere to send to. Give --endpoint or --webhook, or set one in the config file.")
    log = _Log(settings)
    alert_log = AlertLog(Alerting(trace_options(settings, os.environ), settings.trace_url, limits), log.say)
    destinations = [*configured(settings, os.environ, limits=limits), alert_log]
    reader = options.reader(settings, settings.content == "full")
    watching = Watch(reader, paths, destinations, limits.on_time)
    history = None
    if settings.history and any(map(reader.is_claudes_own, watching.roots)):
        history = WatchedHistory(settings, reader, log.warn)
    for destination in destinations:
        began = _began(destination, now if since is None else min(since, now), log, stop)
        destination.since = began if since is None else since
    tell(f"Watching {', '.join(watching.roots)}")
    log.warn(why_nobody_is_alerted(settings, os.environ))
    # A file that appears while we watch is news, unless its lines show it to be history that was copied in.
    watching.run(stop, log.report, log.warn, new_files_since=now - DAY if since is None else since, history=history)
    return 0


def _began(destination: Destination, moment: float, log: "_Log", stop: threading.Event) -> float:
    while not stop.is_set():
        try:
            return destination.ledger.began(moment, move_back=True)
        except Locked as locked:
            log.warn(locked)
    return moment


def _set_by_a_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # Not in the handler itself, which may have interrupted this thread inside the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


class _Log:
    """Each trouble is told once. Any thread may write to it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._told: set[str] = set()
        self._failures: dict[str, set[str]] = {}  # By a destination's kind.
        self._notes = Notes()
        self._lock = threading.RLock()

    def say(self, line: str) -> None:
        with self._lock:
            click.echo(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {harmless(line)}")

    def warn(self, trouble: object) -> None:
        with self._lock:
            if trouble and str(trouble) not in self._told:
                self._told.add(str(trouble))
                tell(trouble)

    def report(self, report: DeliveryReport) -> None:
        with self._lock:
            if traces := report.traces:
                for sent in traces.listed:
                    self.say(trace_line(sent, self._settings.trace_url))
                if more := traces.traces - len(traces.listed):
                    self.say(f"and {plural(more, 'more trace')}")
            for kind, receipt in report.receipts.items():
                if receipt.items:  # The next outage is news again.
                    self._told -= self._failures.pop(kind, set())
                self._failures.setdefault(kind, set()).update(map(str, receipt.failures))
            for line in report.notes.lines_of_other_kinds_than(self._notes):
                self.warn(line)
            self._notes.merge(report.notes)
            for line in troubles_of_sending(report):
                self.warn(line)
            if report.takes_only_traces:
                self.warn(why_nobody_is_alerted(self._settings, os.environ, takes_only_traces=True))
