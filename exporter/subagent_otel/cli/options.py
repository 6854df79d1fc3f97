"""Options that several subcommands share. Those that are settings are checked where settings are resolved."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

import click

from subagent_otel import text
from subagent_otel.console import tell
from subagent_otel.cost.prices import Prices
from subagent_otel.folders import config_file, history_file
from subagent_otel.settings import DESTINATIONS, Settings, resolve

if TYPE_CHECKING:  # `show` has no use for the reader when the history is up to date.
    from subagent_otel.read.reader import Keep, Reader

_Command = TypeVar("_Command", bound=Callable[..., Any])

_SETTINGS = {
    "endpoint": ("URL", "Where to send OTLP: a base URL, or one that ends in /v1/traces."),
    "protocol": ("grpc|http/protobuf", "Default: grpc for port 4317, else http/protobuf."),
    "content": ("none|labels|full", "What text leaves: none, agents' titles (default), or prompts and results too."),
    "detail": ("all|agents", "`agents` leaves out the chat and execute_tool spans."),
    "prices": ("FILE", "Your own rates, in place of the list prices and Claude Code's totals."),
    "projects": ("DIR", "Where the transcripts of saved output or of a session id are."),
    "settle": ("TIME", "A session has ended once its files are quiet for this long. Default: 1h."),
    "webhook": ("URL", "Post a message here for each loss that nobody chose."),
    "trace_url": ("URL", "A link to a trace in your backend, with {trace_id} in it."),
    "max_agent_cost": ("USD", "Warn when a running agent has cost more."),
    "max_agent_tokens": ("N", "Warn when it has used more tokens, cached ones included."),
    "max_agent_tool_calls": ("N", "Warn when it has made more tool calls."),
    "max_agent_duration": ("TIME", "Warn when it has run for longer."),
    "max_agent_repeats": ("N", "Warn when it has made the same calls, with the same results, more times in a row."),
    "max_idle": ("TIME", "Warn when a running agent has written nothing for this long."),
    "workers": ("N", "Processes for a large history. Default: one for each core, up to 8."),
}


def settings(*names: str) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for name in reversed(names):
            metavar, help = _SETTINGS[name]
            command = click.option(f"--{name.replace('_', '-')}", metavar=metavar, help=help)(command)
        return command

    return decorate


def _moment(_context: click.Context, _option: click.Parameter, value: str | None) -> float | None:
    if value is None:
        return None
    try:
        if value[-1:].isalpha() and ":" not in value:
            return time.time() - text.seconds(value)
        return datetime.fromisoformat(value).timestamp()
    except (OSError, OverflowError, ValueError):
        raise click.BadParameter(f"{value!r} is not an age such as 7d, or a date such as 2027-01-31.") from None


since = click.option("--since", metavar="WHEN", callback=_moment, help="Only what ended since: 2h, 7d, or a date.")


def inputs(files: Iterable[str], chosen: Settings) -> list[str]:
    return [*files, chosen.prices, config_file(), history_file()]


def resolved(flags: Mapping[str, object], names: Sequence[str] = Settings._fields) -> Settings:
    for name in DESTINATIONS:
        if flags.get(name) == "":
            tell(f"--{name} is empty, perhaps from a variable that is not set, so it is left out.")
    return resolve(flags, os.environ, names)


def reader(chosen: Settings, keep_content: bool = False, prices: Prices | None = None) -> "Reader":
    from subagent_otel.read.reader import Keep

    return reader_that_keeps(Keep.for_content(keep_content), chosen, prices)


def reader_that_keeps(keep: "Keep", chosen: Settings, prices: Prices | None = None) -> "Reader":
    from subagent_otel.read.reader import Liveness, Reader

    prices = prices or Prices(chosen.prices or None)
    return Reader(
        Liveness(chosen.settle),
        prices,
        projects=chosen.projects or None,
        keep=keep,
        history_file=chosen.history_to_read,
        workers=chosen.workers,
    )
