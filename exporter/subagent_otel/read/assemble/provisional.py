"""Losses that a run can still come back from while its process lives. Until then it counts as running."""

from collections.abc import Sequence

from subagent_otel.model import Kind, Outcome
from subagent_otel.read.assemble.calls import REPLIES_TO_CORRECT
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.parse.events import WAITING, AssistantMessage, Ending, Notice, ToolUse

# After these, Claude Code or a hook can have the agent try again.
_CAUSES = ("no_report", "model_refusal")
_DETAILS = ("output_limit", "context_overflow")


def may_yet_change(run: RunDraft, ending: Ending, notices: Sequence[Notice]) -> bool:
    if ending == WAITING:
        return True
    if ending.cause == "invalid_input" and run.parent and run.started_by:
        return _may_yet_correct(run.parent, run.started_by)
    is_still_awaited = not notices and (run.started_by is not None or run.info.kind is Kind.WORKFLOW_AGENT)
    may_try_again = ending.outcome is Outcome.BLOCKED or ending.cause in _CAUSES or ending.detail in _DETAILS
    return is_still_awaited and may_try_again


def _may_yet_correct(caller: RunDraft, invalid: ToolUse) -> bool:
    """A reply is written a line at a time, so its last one can still gain a call."""
    is_in_a_reply = isinstance(caller.last, AssistantMessage) and caller.last.stop_reason in ("", "tool_use")
    replies = len(caller.replies_after(invalid, at_most=REPLIES_TO_CORRECT + 1))
    if is_in_a_reply:
        return replies <= REPLIES_TO_CORRECT
    return caller.own_ending is None and replies < REPLIES_TO_CORRECT
