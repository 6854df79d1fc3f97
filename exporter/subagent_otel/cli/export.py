"""subagent-otel export"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import click

from subagent_otel.cli import options
from subagent_otel.cli.reporting import describe, exit_code, tell_troubles
from subagent_otel.console import UNUSABLE, tell
from subagent_otel.deliver.destinations.base import Destination
from subagent_otel.deliver.destinations.configured import configured, trace_options, why_nobody_is_alerted
from subagent_otel.deliver.destinations.file import TraceFile
from subagent_otel.deliver.inputs import Files, Queue
from subagent_otel.deliver.report import DeliveryReport
from subagent_otel.deliver.service import Progress, deliver
from subagent_otel.read.reader import Found, IsUnchanged, Keep, Reader, nothing_found
from subagent_otel.settings import WITHOUT_BACKEND, WITHOUT_DESTINATIONS, Settings
from subagent_otel.telemetry.ids import Parent, parent_of
from subagent_otel.text import plural
from subagent_otel.writing import replacing

DEFAULT_FILE = "subagent-traces.jsonl"
_TREES = 3
_STEPS = 1000
_QUEUE_PATIENCE = 10.0


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@options.settings("endpoint", "protocol")
@click.option("--out", metavar="FILE", help="Write OTLP JSON lines in place of sending. `-` is standard output.")
@options.since
@click.option("--again", is_flag=True, help="Send even what was sent before.")
@click.option("--retry-refused", is_flag=True, help="Send again only what the backend refused.")
@click.option("--traceparent", metavar="VALUE", help="Join this W3C trace. Saved output also joins TRACEPARENT.")
@options.settings("content", "detail", "prices", "projects", "settle", "webhook", "trace_url", "workers")
def export(
    paths: tuple[str, ...],
    out: str | None,
    since: float | None,
    again: bool,
    retry_refused: bool,
    traceparent: str | None,
    **flags: str | None,
) -> int:
    """Send sessions as traces, or write them to a file.

    PATH is the output of `claude -p` (`-` for standard input), a transcript, a folder of them, or a session id.
    With none it is this project's latest session, or with --since every project, as for `show`.

    Exits 0 if all went well, 1 if something could not be sent, and 2 if an input could not be used.
    """
    if out is not None and (flags["endpoint"] or not out):
        raise click.UsageError("Give --endpoint a URL or --out a file, not both.")
    if (parent := parent_of(traceparent or "")) is None and traceparent:
        raise click.UsageError("--traceparent must look like 00-<32 hex digits>-<16 hex digits>-01.")
    settings = options.resolved(flags, _settings_needed(out, flags["webhook"]))
    command = _Export(paths, settings, since, parent)
    if out:
        return command.write(out)
    if settings.has_a_destination:
        return command.send(again, retry_refused)
    return command.write(DEFAULT_FILE, is_a_first_try=True)


def _settings_needed(out: str | None, webhook: str | None) -> Sequence[str]:
    if not out:
        return Settings._fields
    return WITHOUT_BACKEND if webhook else WITHOUT_DESTINATIONS


def _default_path(reader: Reader, since: float | None) -> str:
    from subagent_otel.cli.show_inputs import existing_projects_folder, of_project

    if since is not None:
        return reader.history if reader.find_gone([], since).sources else existing_projects_folder(reader)
    existing_projects_folder(reader)
    for source in of_project(reader, os.getcwd()).sources:
        # A session that was only opened, or only cleared, has nothing to send.
        if any(reader.load([source])):
            return next(file.path for file in source.files if file.session in source.sessions)
    raise nothing_found([os.getcwd()])


class _NothingToWrite(Exception):
    """An earlier file is then kept."""


class _Export:
    def __init__(self, paths: Sequence[str], settings: Settings, since: float | None, parent: Parent | None) -> None:
        self._settings = settings
        self._since = since
        self._parent = parent
        self._reader = options.reader_that_keeps(
            Keep.EVERYTHING if settings.content == "full" else Keep.OUTCOMES, settings
        )
        self._paths = paths or [_default_path(self._reader, since)]
        self._pipes = [path for path in paths if _can_be_read_only_once(path)]
        self._piped = self._reader.find(self._pipes)
        self._found = Found()

    def _find(self, is_unchanged: IsUnchanged | None = None) -> Found:
        found = self._reader.find_with_the_gone([path for path in self._paths if path not in self._pipes], is_unchanged)
        self._found = found._replace(
            sources=[*self._piped.sources, *found.sources], problems=[*self._piped.problems, *found.problems]
        )
        return self._found

    def send(self, again: bool, retry_refused: bool) -> int:
        destinations = configured(self._settings, os.environ, parent=self._parent)
        for destination in destinations:
            if again:
                destination.send_again()
            if retry_refused:
                destination.ledger.owe_what_was_refused()
        queue = None
        if not self._pipes:
            queue = Queue(f"export {os.getcwd()} {sys.argv[1:]}", _QUEUE_PATIENCE)
        report = self._deliver(Files(self._reader, self._find, queue), destinations)
        if report.problems and not (self._found.sources or self._found.skipped):
            tell_troubles(report)
            return UNUSABLE
        for line in describe(report, self._settings.trace_url):
            click.echo(line)
        if nobody := why_nobody_is_alerted(self._settings, os.environ, report.takes_only_traces):
            tell(nobody)
        elif report.in_doubt:
            tell(
                f"Nobody was alerted of {plural(report.in_doubt, 'unfinished subagent')}, since only silence says that "
                "the session has ended. If it has, add --settle 0."
            )
        return self._conclude(report)

    def write(self, out: str, is_a_first_try: bool = False) -> int:
        found = self._find()
        if found.problems and not found.sources:
            for problem in found.problems:
                tell(problem)
            return UNUSABLE
        webhook = configured(self._settings._replace(metrics=False), os.environ, parent=self._parent)
        inputs = [*self._paths, *(path for source in found.sources for path in source.paths)]
        is_kept = False
        with suppress(_NothingToWrite), replacing(out, options.inputs(inputs, self._settings)) as file:
            written = TraceFile(file, trace_options(self._settings, os.environ, self._parent))
            report = self._deliver(Files(self._reader, lambda _: found), [written, *webhook])
            if not report.receipts[written.kind].items and out != "-" and os.path.isfile(out):
                is_kept = True
                raise _NothingToWrite
        if is_a_first_try and report.sessions <= _TREES:
            self._print_trees(found)
        for line in describe(report, self._settings.trace_url, out, is_kept):
            click.echo(line, err=out == "-")
        if is_a_first_try:
            click.echo("To send them, add --endpoint http://localhost:4318, or set OTEL_EXPORTER_OTLP_ENDPOINT.")
        return self._conclude(report)

    def _deliver(self, files: Files, destinations: Sequence[Destination]) -> DeliveryReport:
        for destination in destinations:
            destination.since = self._since or 0.0
        with self._progress() as progress:
            report = deliver(files, destinations, workers=self._settings.workers, progress=progress, tell=tell)
        all_were_read = 0 < report.inputs == len(self._found.sources) and not self._found.skipped
        if all_were_read and not report.sessions and not report.failures:
            *others, last = report.problems or [nothing_found(self._paths)]
            for line in [*report.notes.lines(), *others]:
                tell(line)
            raise last  # So that no file is replaced.
        return report

    def _print_trees(self, found: Found) -> None:
        from subagent_otel.view.tree import print_tree

        sources = [source for source in found.sources if source.modified >= (self._since or 0)]
        for invocation in self._reader.load(sources).invocations:
            print_tree(invocation, self._since, titles=self._settings.content != "none")
            click.echo()

    def _conclude(self, report: DeliveryReport) -> int:
        if report.waiting:
            waiting = plural(report.waiting, "prompt")
            tell(f"{waiting} left for later, as still running or only just at rest. If it has ended, add --settle 0.")
        if report.was_left_to_another:
            tell("The same export is running, and another is waiting its turn. That one will send what is owed.")
        for warning in self._found.warnings:
            tell(warning)
        tell_troubles(report)
        return exit_code(report)

    @contextmanager
    def _progress(self) -> Iterator[Progress | None]:
        if not sys.stderr.isatty() or not any(map(os.path.isdir, self._paths)):
            yield None
            return
        with click.progressbar(length=_STEPS, label="Exporting", file=sys.stderr) as bar:
            yield lambda share: bar.update(round(share * _STEPS) - bar.pos)


def _can_be_read_only_once(path: str) -> bool:
    return path == "-" or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))
