"""Claude Code calls a run completed in several cases where its work is lost."""

from collections.abc import Mapping, Sequence

from subagent_otel.model import Kind, Outcome
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.parse.events import (
    COMPLETED,
    DEFERRED,
    OUT_OF_TURNS,
    STOPPED_BY_USER,
    AssistantMessage,
    Ending,
    Failure,
    Notice,
    ToolResult,
)
from subagent_otel.tool_names import REPORTING_TOOLS, SPAWNING_TOOLS

NO_REPORT = Ending(Outcome.FAILED, "no_report")
_STOPPED_IN_MID_WORK = Ending(Outcome.CUT_OFF, "unknown")
_DENIED_EVERYTHING = Ending(Outcome.BLOCKED, "permission")
_HAD_NO_TOOL = Ending(Outcome.BLOCKED, "unavailable")


def what_it_came_to(
    run: RunDraft, own: Ending | None, notices: Sequence[Notice], denied: Mapping[str, str], tool_calls: int | None
) -> Ending:
    """For a run that is said to have completed. `own` is how its own lines say that it ended."""
    if _left_a_call_unanswered(run, tool_calls):
        return DEFERRED
    if own is None and run.has_transcript and not run.fell_silent:
        return _why_it_stopped_in_mid_work(run)
    if _was_handed_back_half_written(run):
        return _STOPPED_IN_MID_WORK
    if denied and _all_were_denied(run, denied, tool_calls):
        return _why_it_was_denied(run, denied)
    if _all_went_to_missing_tools(run, tool_calls):
        return _HAD_NO_TOOL
    if _handed_back_nothing(run, notices):
        return NO_REPORT
    return COMPLETED


def _why_it_stopped_in_mid_work(run: RunDraft) -> Ending:
    if isinstance(run.last, ToolResult) and run.last.failure is Failure.REJECTED:
        return STOPPED_BY_USER
    # A nested agent's result has only words for it. Before 2.1.266, nothing records that it ran out of turns.
    if run.handed_back and run.handed_back.tells_of_turn_limit:
        return OUT_OF_TURNS
    return _STOPPED_IN_MID_WORK


def _left_a_call_unanswered(run: RunDraft, tool_calls: int | None) -> bool:
    """That is all that a stream shows of a call that a hook deferred."""
    if run.has_transcript or not isinstance(run.last, AssistantMessage) or tool_calls != len(run.uses):
        return False
    last_usage = run.handed_back and run.handed_back.last_usage
    is_its_last_reply = not last_usage or last_usage.input_parts == run.last.usage.input_parts
    return is_its_last_reply and any(id not in run.results for id in run.last.uses)


def _was_handed_back_half_written(run: RunDraft) -> bool:
    """When a reply's stream breaks, some versions hand back what had come, with the count that it began with."""
    told = run.handed_back and run.handed_back.last_usage
    if not (told and told.output == 1 and run.parent):
        return False
    if not run.has_transcript:
        return run.stream_has_true_counts
    has_no_end = isinstance(run.last, AssistantMessage) and not run.last.stop_reason
    others_have_true_counts = any(reply.message.usage.output > 1 for reply in [*run.replies, *run.parent.replies])
    return has_no_end and others_have_true_counts


def _ever_spoke(run: RunDraft | None) -> bool:
    """Its parent is handed the last thing that it said, even if that was in an earlier run."""
    while run:
        if any(reply.message.has_text for reply in reversed(run.replies)):
            return True
        run = run.previous
    return False


def _all_were_denied(run: RunDraft, denied: Mapping[str, str], tool_calls: int | None) -> bool:
    if all(id in run.uses and run.uses[id].name in SPAWNING_TOOLS for id in denied):
        return False  # Each is a refused run, and a loss already.
    if not run.has_transcript and tool_calls is not None:
        return len(denied) >= tool_calls
    answered = [use for use in run.uses.values() if use.id in run.results and use.name not in REPORTING_TOOLS]
    tried = [use for use in answered if run.results[use.id].failure is not Failure.UNAVAILABLE]
    return bool(run.uses) and all(use.id in denied for use in tried)


def _why_it_was_denied(run: RunDraft, denied: Mapping[str, str]) -> Ending:
    failures = {run.results[id].failure if id in run.results else None for id in denied}
    if failures == {Failure.OUTAGE}:
        return Ending(Outcome.BLOCKED, "outage")
    if failures == {Failure.REJECTED}:
        return _DENIED_EVERYTHING._replace(detail="user")
    return _DENIED_EVERYTHING


def _all_went_to_missing_tools(run: RunDraft, tool_calls: int | None) -> bool:
    if tool_calls != len(run.uses) or not any(result.failure is Failure.UNAVAILABLE for result in run.work):
        return False
    others = (result for result in run.results.values() if result.failure is not Failure.UNAVAILABLE)
    return all(result.id in run.uses and run.uses[result.id].name in REPORTING_TOOLS for result in others)


def _handed_back_nothing(run: RunDraft, notices: Sequence[Notice]) -> bool:
    # A teammate reports in messages, and a workflow through its agents.
    if run.info.kind in (Kind.TEAMMATE, Kind.WORKFLOW):
        return False
    told = [notice.has_report for notice in notices if notice.has_report is not None]
    # A workflow tells only through a preview, which is weaker than the agent's own lines.
    if told and not (run.info.kind is Kind.WORKFLOW_AGENT and run.has_transcript):
        has_report = any(told)
    else:
        has_report = not run.has_transcript or _ever_spoke(run)
    return not has_report and not run.has_reported_through_a_tool
