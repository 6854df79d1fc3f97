"""subagent-otel doctor"""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date
from functools import partial
from typing import NamedTuple

import click

from subagent_otel import __version__, urls
from subagent_otel.cli import doctor_guard, hook_log, options
from subagent_otel.deliver.alerts import Limits
from subagent_otel.deliver.destinations.backend import Backend
from subagent_otel.deliver.destinations.configured import configured, why_nobody_is_alerted
from subagent_otel.deliver.replies import Status, Undelivered
from subagent_otel.deliver.retries import paused
from subagent_otel.errors import Problem
from subagent_otel.folders import config_file, history_file, state_folder
from subagent_otel.notes import Notes
from subagent_otel.read.glance import projects_folder
from subagent_otel.read.reader import Reader, Source
from subagent_otel.settings import CERTIFICATES, Settings, variables_for
from subagent_otel.store.database import Database
from subagent_otel.store.history.inventory import Inventory, inventory
from subagent_otel.text import harmless, plural
from subagent_otel.workers import in_chunks

_FROM_ENVIRONMENT = {
    **{
        name: (f"OTEL_EXPORTER_OTLP_TRACES_{name.upper()}", f"OTEL_EXPORTER_OTLP_{name.upper()}")
        for name in ("headers", *CERTIFICATES)
    },
    "resource_attributes": ("OTEL_RESOURCE_ATTRIBUTES",),
}


class _Check(NamedTuple):
    line: str
    is_wrong: bool = False


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@options.settings("endpoint", "protocol", "webhook", "trace_url", *Limits._fields)
@options.settings("content", "detail", "prices", "projects", "settle", "workers")
def doctor(paths: tuple[str, ...], **flags: str | None) -> int:
    """Check the set-up: settings, sessions, prices, history, endpoint and hooks. Exits 1 if something is wrong."""
    settings = options.resolved(flags)
    config = config_file()
    if not os.path.exists(config):
        config += " does not exist"
    click.echo(f"subagent-otel {__version__}")
    sections = {
        f"Settings ({config})": _settings(settings),
        "Sessions": _sessions(paths, settings),
        "History": _history(settings),
        "Delivery": _delivery(settings),
        "Hook": _hook(),
        "Guard": map(_Check._make, doctor_guard.checks(settings, options.reader(settings))),
    }
    code = 0
    for title, checks in sections.items():
        click.echo(f"\n{harmless(title)}")
        for check in checks:
            if check.is_wrong:
                code = 1
            click.echo(f"{'!' if check.is_wrong else ' '} {harmless(check.line)}")
    return code


def _settings(settings: Settings) -> Iterator[_Check]:
    environ = variables_for(settings.endpoint, os.environ)
    for name, value in settings._asdict().items():
        if variable := next(filter(environ.get, _FROM_ENVIRONMENT.get(name, ())), None):
            yield _Check(f"{name:<20} {'(set)':<28} {variable}")
        elif name != "origins":
            yield _Check(f"{name:<20} {_shown(name, value, settings):<28} {settings.origins.get(name, 'default')}")


def _shown(name: str, value: object, settings: Settings) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not value and name not in settings.origins:
        return "-"
    if isinstance(value, Mapping):
        return ", ".join(value)
    if isinstance(value, float):
        return f"{value:g}"
    if name == "webhook":
        return urls.site(str(value))
    if name.endswith("endpoint"):
        return urls.public(str(value))
    return str(value)


class _Survey:
    def __init__(self) -> None:
        self.versions: Counter[str] = Counter()
        self.unpriced: Counter[str] = Counter()  # Calls, by model.
        self.damage = Notes()
        self.problems: list[str] = []

    def merge(self, other: "_Survey") -> None:
        self.versions += other.versions
        self.unpriced += other.unpriced
        self.damage.merge(other.damage)
        self.problems += other.problems


def _survey(reader: Reader, sources: Sequence[Source]) -> _Survey:
    survey = _Survey()
    invocations, problems = reader.load(sources)
    survey.problems += map(str, problems)
    for invocation in invocations:
        version = next((prompt.version for prompt in reversed(invocation.prompts) if prompt.version), "unknown")
        survey.versions[version] += 1
        calls = (call for prompt in invocation.prompts for call in prompt.calls())
        survey.unpriced.update(call.model for call in calls if reader.prices.priced(call).cost is None)
        survey.damage.add_gaps(gap for gap in invocation.gaps if gap.serious)
    return survey


def _sessions(paths: Sequence[str], settings: Settings) -> Iterator[_Check]:
    reader = options.reader(settings)
    found = reader.find(paths) if paths else reader.find_below(reader.history)
    survey = _Survey()
    survey.problems += map(str, found.problems)
    for part in in_chunks(partial(_survey, reader), found.sources, settings.workers):
        survey.merge(part)
    running = sum(len(source.live) for source in found.sources)
    place = ", ".join(paths) or reader.history
    yield _Check(f"{plural(survey.versions.total(), 'session')} in {place}, {running} running")
    for version in sorted(survey.versions, key=lambda version: [part.zfill(6) for part in version.split(".")]):
        yield _Check(f"Claude Code {version}: {plural(survey.versions[version], 'session')}")
    for model, calls in sorted(survey.unpriced.items()):
        yield _Check(f"{model} has no price ({plural(calls, 'call')}). Give its rates with --prices.", is_wrong=True)
    if survey.versions and not survey.unpriced:
        yield _Check("Every model has a price.")
    for line in [*survey.damage.lines(), *survey.problems]:
        yield _Check(line, is_wrong=True)


def _history(settings: Settings) -> Iterator[_Check]:
    path = history_file()
    if not settings.history:
        yield _Check("It is turned off, so a session's figures go when Claude Code deletes it.")
    elif not os.path.exists(path):
        yield _Check(f"There is none yet. `show`, `watch` and the hook will keep it in {path}.")
    else:
        try:
            yield from map(_Check, _in_words(inventory(path, projects_folder(settings.projects)), path))
        except Problem as trouble:
            yield _Check(str(trouble), is_wrong=True)


def _in_words(held: Inventory, path: str) -> Iterator[str]:
    yield f"{path} ({os.path.getsize(path) / 1e6:,.1f} MB) holds labels and figures, and no content."
    line = f"{plural(held.sessions, 'session')} with {plural(held.prompts, 'prompt')}"
    if held.sessions:
        line += f", which ended from {date.fromtimestamp(held.first)} to {date.fromtimestamp(held.last)}"
    yield f"{line}. At its last look, {held.gone:,} of those sessions had gone from the disk."
    if held.of_other_folders:
        others = plural(held.of_other_folders, "session")
        yield f"It also has {others} of other config folders. To see them all, give it to `show` as the PATH."


def _delivery(settings: Settings) -> Iterator[_Check]:
    destinations = {each.kind: each for each in configured(settings, os.environ)}
    if "traces" not in destinations:
        yield _Check("No endpoint is set, so `export` writes a file.")
    database = Database(state_folder())
    try:
        database.write()
        paces = {kind: destination.ledger.pace() for kind, destination in destinations.items()}
        record = _Check(database.trouble or f"What was sent is recorded in {database.path}.", bool(database.trouble))
    except Problem as problem:
        paces = {}
        record = _Check(str(problem), is_wrong=True)
    replies: dict[str, Status] = {}
    for kind, destination in destinations.items():
        if (pace := paces.get(kind)) and pace.not_before > time.time():
            yield _Check(str(paused(destination, pace)), is_wrong=True)
        elif not isinstance(destination, Backend):
            yield _Check(f"A {kind} is set. It is not tried, since that would post a message.")
        elif replies.get("traces", Status.TAKEN) is Status.TAKEN or not destination.follows_traces:
            replies[kind], check = _probe(destination)
            yield check
    if line := why_nobody_is_alerted(settings, os.environ, replies.get("metrics") is Status.ONLY_TRACES):
        yield _Check(line)
    yield record


def _probe(backend: Backend) -> tuple[Status, _Check]:
    try:
        with closing(backend):
            reply = backend.request([], backend.timeout)
    except Undelivered as failure:
        return Status.FAILED, _Check(str(failure), is_wrong=True)
    if reply.status is Status.TAKEN:
        check = _Check(f"{backend} accepts OTLP {backend.kind} over {'gRPC' if backend.endpoint.grpc else 'HTTP'}.")
    elif reply.status is Status.ONLY_TRACES:
        check = _Check("It takes no metrics, so alerts need a webhook.")
    else:
        check = _Check(str(backend.failure(reply)), is_wrong=True)
    return reply.status, check


def _hook() -> Iterator[_Check]:
    lines = hook_log.read()
    failure = hook_log.last_failure(lines)
    for line in lines or ["It has not run."]:
        yield _Check(line, is_wrong=line == failure)
