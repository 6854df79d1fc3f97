"""subagent-otel demo"""

import os
import shlex
import time
from collections.abc import Iterator

import click

from subagent_otel import urls
from subagent_otel.cli import options
from subagent_otel.cli.reporting import describe, exit_code, tell_troubles
from subagent_otel.console import tell
from subagent_otel.deliver.destinations.configured import configured, why_nobody_is_alerted
from subagent_otel.deliver.inputs import InMemory
from subagent_otel.deliver.service import deliver
from subagent_otel.demo import RUN, as_if_it_ended_at
from subagent_otel.demo.files import write_into
from subagent_otel.errors import Problem
from subagent_otel.settings import DESTINATIONS, Settings
from subagent_otel.telemetry import names
from subagent_otel.text import harmless
from subagent_otel.view.tree import print_tree

_REPOSITORY = {names.OWNER: "subagent-otel", names.REPOSITORY: "demo"}


@click.command()
@options.settings("endpoint", "protocol", "webhook", "trace_url")
@click.option("--write", "folder", metavar="DIR", help="Only copy the Docker stack and the session into a new folder.")
def demo(folder: str | None, **flags: str | None) -> int:
    """Play a recorded session as if it had just ended, and print where to see it.

    It is sent as `export` would send it, under the repository subagent-otel/demo. One of its subagents was killed, so
    it alerts whoever a real kill would. With no endpoint and no webhook, it is only printed.
    """
    if folder is not None:
        _write(folder)
        return 0
    for name in DESTINATIONS:
        if flags.get(name) == "":  # Trying that destination is all that was asked for.
            raise Problem(f"--{name} is empty, perhaps from a variable that is not set. Give it a URL.")
    settings = options.resolved(flags)
    settings = settings._replace(projects="", resource_attributes={**settings.resource_attributes, **_REPOSITORY})
    reader = options.reader(settings)
    (recorded,) = reader.load(reader.find([RUN]).sources).invocations
    played = as_if_it_ended_at(time.time(), recorded)
    print_tree(played, since=None, titles=True)
    click.echo()
    if not settings.has_a_destination:
        click.echo("To send it, add --endpoint http://localhost:4318, or set OTEL_EXPORTER_OTLP_ENDPOINT.")
        return 0
    report = deliver(InMemory([played]), configured(settings, os.environ), tell=tell)
    for line in describe(report, trace_url=""):
        click.echo(line)
    if report.traces and report.traces.listed:
        for line in _links(settings, report.traces.listed[0].about.trace):
            click.echo(harmless(line))
    if nobody := why_nobody_is_alerted(settings, os.environ, report.takes_only_traces):
        tell(nobody)
    tell_troubles(report)
    return exit_code(report)


def _write(folder: str) -> None:
    write_into(folder)
    stack = shlex.quote(os.path.join(folder, "compose.yaml"))
    output = shlex.quote(os.path.join(folder, "review", "run.jsonl"))
    click.echo(harmless(f"To start Grafana, Jaeger and the rest: docker compose -f {stack} up -d"))
    click.echo(harmless(f"To gate the recorded session: subagent-gate {output}"))


def _links(settings: Settings, trace: str) -> Iterator[str]:
    if settings.trace_url:
        yield f"The trace: {settings.trace_url.replace('{trace_id}', trace)}"
    if urls.is_loopback(settings.endpoint):
        yield "In the Docker stack:"
        yield f"  Trace      http://localhost:16686/trace/{trace}"
        yield "  Dashboard  http://localhost:3000/d/subagent-otel"
        yield "  Alert      http://localhost:9093 (within a minute)"
    elif not settings.trace_url:
        yield "For a link to the trace in your backend, add --trace-url 'https://HOST/trace/{trace_id}'."
