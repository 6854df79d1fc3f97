"""What is recorded of each thing that is sent. None of it depends on which trace the thing was found in."""

from msgspec.structs import replace

from subagent_otel.ids import key_of
from subagent_otel.marks import key_of_call
from subagent_otel.model import Call, Prompt, Remainder, Run, ToolCall
from subagent_otel.store.entries import Amount, Item, SentFigures, SentRun
from subagent_otel.telemetry.metrics import Breakdown, Figures

EVENTS = ("lost", "over_cost", "over_tokens", "over_tool_calls", "over_duration", "over_repeats", "idle")


def of_run(run: Run) -> Item:
    return Item(run=SentRun(run.id, run.key, run.outcome.value, run.cause, has_agent_id=bool(run.agent_id)))


def key_as_told(call: Call, run: Run) -> bytes:
    """That of a run's last call, when it is known only from the result that its parent got."""
    return key_of(f"told {run.key} {call.usage.input}")


def of_call(call: Call, run: Run) -> Item:
    usage = call.usage
    amount = (call.cost or 0.0, usage.uncached, usage.cache_read, usage.cache_write, usage.output)
    return Item(key_as_told(call, run) if call.only_told else key_of_call(call), amount)


def side_calls(prompt: Prompt) -> list[Call]:
    """Those that Claude Code made for itself, beside the main thread."""
    return [call for call in prompt.main.calls if call.purpose]


def of_tool(tool: ToolCall) -> Item:
    return Item(key_of(tool.id))


def key_of_remainder(number: int) -> bytes:
    return key_of(f"rest {number}")


def of_remainder(remainder: Remainder, number: int) -> Item:
    return Item(key_of_remainder(number), Amount.of(remainder.usage, remainder.cost))


def of_figures(part: int, breakdown: Breakdown, figures: Figures) -> Item:
    return Item(amount=amount_of(figures), figures=SentFigures(part, breakdown, figures))


def amount_of(figures: Figures) -> Amount:
    return Amount._make(figures.get(field, 0) for field in Amount._fields)


def name_of_event(event: str, prompt: Prompt, run: Run) -> str:
    return f"{event} {prompt.session} {run.key}"


def of_event(event: str, prompt: Prompt, run: Run) -> Item:
    """A loss is recorded with its run too, by which another input's account of it is known for the same."""
    item = of_run(run) if event == "lost" else Item()
    return replace(item, name=name_of_event(event, prompt, run))
