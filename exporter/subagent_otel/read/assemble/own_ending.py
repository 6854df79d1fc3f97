"""How a run ended, going by its own lines alone."""

from collections.abc import Mapping

from subagent_otel.model import Outcome
from subagent_otel.read.parse.events import (
    COMPLETED,
    KILLED,
    AssistantMessage,
    Ending,
    Event,
    MessageKind,
    Stop,
    ToolResult,
    ToolUse,
    UserMessage,
)
from subagent_otel.tool_names import REPORTING_TOOLS

_IN_MID_REPLY = ("pause_turn", "max_tokens", "model_context_window_exceeded")


def own_ending(last: Event | None, uses: Mapping[str, ToolUse]) -> Ending | None:
    """None if its last event is not one that a run ends on."""
    if isinstance(last, AssistantMessage):
        return _after_reply(last)
    if isinstance(last, Stop):
        return last.ending
    if isinstance(last, UserMessage):
        return KILLED if last.kind is MessageKind.INTERRUPT else None
    if isinstance(last, ToolResult) and delivered_its_report(last, uses):
        return COMPLETED
    return None


def delivered_its_report(result: ToolResult, uses: Mapping[str, ToolUse]) -> bool:
    use = uses.get(result.id)
    return result.ends_turn or bool(use and use.name in REPORTING_TOOLS and not result.failure)


def _after_reply(reply: AssistantMessage) -> Ending | None:
    if reply.stop_reason == "refusal":
        return Ending(Outcome.FAILED, "model_refusal")
    if reply.uses or reply.stop_reason == "tool_use" or is_in_mid_reply(reply):
        return None
    if reply.stop_reason == "end_turn" or reply.has_text:
        return COMPLETED
    return None


def is_in_mid_reply(last: Event | None) -> bool:
    return isinstance(last, AssistantMessage) and not last.uses and last.stop_reason in _IN_MID_REPLY
