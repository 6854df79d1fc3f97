"""subagent-otel hook: its second half, which runs detached."""

import json
import os
import sys
import time

import click

from subagent_otel.cli import hook_log, options
from subagent_otel.cli.reporting import troubles
from subagent_otel.cli.wake import EVENT
from subagent_otel.console import apology
from subagent_otel.deliver.destinations.configured import configured, why_nobody_is_alerted
from subagent_otel.deliver.history import keep_the_rest
from subagent_otel.deliver.hook import HookInputs, SessionEvent
from subagent_otel.deliver.report import DeliveryReport
from subagent_otel.deliver.service import deliver
from subagent_otel.errors import Problem
from subagent_otel.folders import config_file
from subagent_otel.read.reader import Reader
from subagent_otel.settings import Settings


@click.command()
@options.settings("endpoint", "protocol", "webhook", "trace_url")
@options.since
@options.settings("content", "detail", "prices", "settle")
def hook(since: float | None, **flags: str | None) -> None:
    """Deliver from a Claude Code hook, with no daemon. The plugin installs this.

    It reads the hook's event from standard input, leaves the work to a detached process, prints nothing and always
    exits 0. Claude Code strips OTEL_* variables from a hook, so use the config file. `doctor` shows what went wrong.
    """
    now = time.time()
    event = SessionEvent(**json.loads(os.environ[EVENT]))
    settings = options.resolved(flags)
    reader = options.reader(settings, settings.content == "full")
    is_a_sweep = True
    try:
        is_a_sweep = _deliver(event, settings, reader, since, now)
    finally:
        if is_a_sweep and event.session_id and event.hook_event_name != "SubagentStop":
            keep_the_rest(settings, reader)


def _deliver(event: SessionEvent, settings: Settings, reader: Reader, since: float | None, now: float) -> bool:
    """Returns whether every session was its concern, and not only its own."""
    has_a_destination = settings.has_a_destination
    if has_a_destination and not event.session_id:
        raise Problem("The hook was given no event with a session_id. It is for Claude Code to run.")
    destinations = configured(settings, os.environ)
    inputs = HookInputs(reader, event, destinations)
    inputs.await_last_lines()
    # First, since an outage can outlast the session's files.
    of_history = list(filter(None, [inputs.keep_own_session(settings)]))
    if not has_a_destination:
        raise Problem(f"The hook has nowhere to send to. Set `endpoint` or `webhook` in {config_file()}.")
    for destination in destinations:
        if since is None:
            destination.since = destination.ledger.began(min(inputs.prompt_began, now), move_back=False)
        else:
            destination.since = since
    inputs.since = min(destination.since for destination in destinations)
    report = deliver(inputs, destinations)
    inputs.spare_the_next_hook(report)
    lines = _lines(report, settings)
    hook_log.write([*of_history, *lines])
    working = [receipt.destination for receipt in report.receipts.values() if not receipt.failures]
    if working and inputs.await_rest():
        inputs.keep_own_session(settings)
        later_report = deliver(inputs, working)
        inputs.spare_the_next_hook(later_report)
        later = _lines(later_report, settings)
        hook_log.write([*of_history, *later, *lines] if report.failures else [*of_history, *later])
    return inputs.must_sweep


def _lines(report: DeliveryReport, settings: Settings) -> list[str]:
    """The last one says how it went."""
    lines = [*filter(None, [why_nobody_is_alerted(settings, os.environ, report.takes_only_traces)]), *troubles(report)]
    if report.failures:
        return lines
    if report.was_left_to_another:
        return [*lines, hook_log.LEFT_TO_ANOTHER]
    if report.takes_only_traces:
        return [*lines, hook_log.ONLY_TRACES]
    return [*lines, hook_log.FINE]


if __name__ == "__main__":
    try:
        hook.main(sys.argv[1:], "subagent-otel hook", standalone_mode=False)
    except click.ClickException as error:
        hook_log.write([f"The hook's command line is wrong: {error.format_message()}"])
    except Exception as error:
        hook_log.write([apology("The hook", error)])
