"""The model's records as the attributes of spans."""

from collections import Counter
from collections.abc import Mapping

import orjson

from subagent_otel.causes import LOSSES
from subagent_otel.model import Call, Outcome, Prompt, Run, Spend, ToolCall, Usage
from subagent_otel.telemetry import names
from subagent_otel.usage import DOLLAR_PLACES

Value = str | bool | int | float | tuple[str, ...]
Attributes = dict[str, Value]
Repeated = tuple[tuple[str, Value], ...]


def session_attributes(session: str) -> tuple[tuple[str, str], ...]:
    """Every span has these too."""
    return (names.CONVERSATION, session), (names.SESSION, session)


def known(attributes: Mapping[str, Value | None]) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None and value != ""}


def labels_of(run: Run) -> Attributes:
    return known(
        {
            names.AGENT_NAME: run.type,
            names.OUTCOME: run.outcome.value,
            names.CAUSE: run.cause,
            names.DETAIL: run.detail,
            names.RETRYABLE: run.retryable if run.lost else None,
            names.HTTP_STATUS: run.http_status or None,
            names.SUSPECT: run.suspicions or None,
            names.SERVED_BY: run.served_by,
            names.DELIBERATE: run.deliberate,
            names.DEPTH: run.depth,
            names.MODEL: run.model,
            names.KIND: run.kind.value,
            names.BACKGROUND: run.background,
            names.RUN: run.number,
            names.DENIALS: len(run.denied),
        }
    )


def counts_of(prompt: Prompt) -> Attributes:
    counts = Counter(run.outcome for run in prompt.subagents)
    return {
        names.MODE: prompt.mode.value,
        f"{names.COUNTS}total": counts.total(),
        f"{names.COUNTS}lost": sum(counts[outcome] for outcome in LOSSES),
        **{names.COUNTS + outcome: counts[outcome] for outcome in (Outcome.COMPLETED, *LOSSES)},
    }


def error_of(tool: ToolCall) -> str:
    if tool.denied:
        return "denied"
    if tool.failed:
        return "tool_error"
    if not tool.answered:
        return "no_result"
    return ""


def usage_of(usage: Usage, cost: float | None) -> Attributes:
    attributes: Attributes = {
        names.INPUT: usage.input,
        names.OUTPUT: usage.output,
        names.CACHE_READ: usage.cache_read,
        names.CACHE_WRITE: usage.cache_write,
        names.CACHE_CREATION: usage.cache_write,
    }
    if cost is not None:
        attributes[names.COST] = round(cost, DOLLAR_PLACES)
        attributes[names.USAGE_COST] = attributes[names.COST]
    return attributes


def sums_of(keys: names.Sums, spend: Spend) -> Attributes:
    usage = spend.usage
    attributes: Attributes = {
        keys.input: usage.input,
        keys.output: usage.output,
        keys.cache_read: usage.cache_read,
        keys.cache_write: usage.cache_write,
    }
    if (cost := spend.known_cost) is not None:
        attributes[keys.cost] = cost
    return attributes


def texts_of(run: Run) -> dict[str, str]:
    texts = {names.INPUT_MESSAGES: _message("user", run.task), names.ERROR_TEXT: run.error_text}
    if answer := next((call for call in reversed(run.calls) if not call.purpose), None):
        texts[names.OUTPUT_MESSAGES] = said_in(answer)
    return texts


def _message(role: str, text: str, **more: str) -> str:
    if not text:
        return ""
    return orjson.dumps([{"role": role, "parts": [{"type": "text", "content": text}], **more}]).decode()


def said_in(call: Call) -> str:
    return _message("assistant", call.text, finish_reason=call.stop_reason or "unknown")


def add_text(attributes: Attributes, texts: Mapping[str, str]) -> int:
    """Returns its size in bytes."""
    attributes.update({name: text for name, text in texts.items() if text})
    return sum(len(text.encode()) for text in texts.values())
