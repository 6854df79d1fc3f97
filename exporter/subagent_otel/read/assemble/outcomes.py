"""How each run ended. It is decided here once, so that the gate, the trace and the alert cannot disagree."""

from collections.abc import Mapping, Sequence

from subagent_otel.causes import GUARD
from subagent_otel.frozen import Frozen
from subagent_otel.model import Kind, Outcome
from subagent_otel.read.assemble.completion import NO_REPORT, what_it_came_to
from subagent_otel.read.assemble.denials import Denials
from subagent_otel.read.assemble.notices import Notices
from subagent_otel.read.assemble.own_ending import is_in_mid_reply
from subagent_otel.read.assemble.provisional import may_yet_change
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.parse.events import (
    COMPLETED,
    DEFERRED,
    FAILED,
    KILLED,
    RUNNING,
    STALLED,
    STOPPED_BY_USER,
    UNFINISHED,
    WAITING,
    AssistantMessage,
    Ending,
    Failure,
    Notice,
    ToolResult,
)

_LEAVE_NO_LINE = {Outcome.CUT_OFF, Outcome.UNFINISHED}  # After these, no line is to come in the agent's file.


class Conclusion(Frozen):
    ending: Ending
    end: float
    tool_calls: int | None
    denied: Mapping[str, str]  # Tool names by call id.
    confirmed: bool = True  # Both the agent and its parent have had their say.
    transcript_ends_early: bool = False  # Its parent was told of a reply that its file does not have.
    told_tokens: int = 0


def conclude_main(prompt: RunDraft, denials: Denials, told: Ending | None, is_last: bool, ended: bool) -> Conclusion:
    """`told` is what the output says, if this is its last prompt."""
    tool_calls = None
    if prompt.has_transcript or prompt.replies:
        tool_calls = len(prompt.uses)
    ending = _main_ending(prompt, told, is_last, ended)
    return Conclusion(ending, prompt.end, tool_calls, denials.apart_from_the_users(prompt))


def _main_ending(prompt: RunDraft, told: Ending | None, is_last: bool, ended: bool) -> Ending:
    own = prompt.own_ending
    if told and (ended or told != UNFINISHED):
        return _with_more_from(own, told)
    if prompt.has_a_deferred_call:
        return COMPLETED  # That hands the call to whoever started claude, who is meant to resume the session.
    if own:
        return own
    if is_last and not ended:
        return RUNNING
    was_superseded = not is_last and not prompt.replies
    if prompt.is_idle_command or prompt.fell_silent or was_superseded:
        return COMPLETED
    return UNFINISHED


def _with_more_from(own: Ending | None, told: Ending) -> Ending:
    """A run's own lines know more of its death than anyone was told."""
    if own and own.outcome is told.outcome is Outcome.FAILED:
        return own._replace(http_status=own.http_status or told.http_status)
    return told


def conclude_subagent(run: RunDraft, all_notices: Notices, denials: Denials, ended: bool) -> Conclusion:
    """`ended`: the process that ran it has gone."""
    own = run.own_ending
    notices = all_notices.about(run, own)
    if _is_idle_teammate(run, own):
        own = COMPLETED
        notices = [notice for notice in notices if notice.ending.outcome is not Outcome.KILLED]
    ending = _first_that_holds(run, own, _by_outcome(notices), ended)
    if ending == KILLED and _stalled_in_the_foreground(run):
        ending = STALLED
    tool_calls = _tool_calls(run, notices)
    denied = denials.of(run)
    ends_early = ending == COMPLETED and own is None and _transcript_ends_early(run, notices)
    if ends_early and run.handed_back and run.handed_back.has_report is False:
        ending = NO_REPORT  # In some versions an empty reply leaves no line.
    elif ending == COMPLETED and not ends_early:
        ending = denials.stop_by_the_guard(run) or what_it_came_to(run, own, notices, denied, tool_calls)
    if not ended and may_yet_change(run, ending, notices):
        ending = RUNNING
    if ending.outcome is Outcome.KILLED:
        denied = denials.apart_from_the_users(run)
    return Conclusion(
        ending=ending,
        end=_end(run, own, notices),
        tool_calls=tool_calls,
        denied=denied,
        confirmed=ended or _both_have_spoken(run, own, notices),
        transcript_ends_early=ends_early,
        told_tokens=max((notice.tokens for notice in notices), default=0),
    )


def _stalled_in_the_foreground(run: RunDraft) -> bool:
    """Only the stream says so. But whoever else ends such an agent is on record, or interrupts its parent too."""
    info, parent, use = run.info, run.parent, run.started_by
    if not (parent and use and info.foreground) or info.background or info.stopped_by_user:
        return False
    result = parent.results.get(use.id)
    return bool(result and result.failure is Failure.STOPPED and parent.replies_after(use, at_most=1))


def _is_idle_teammate(run: RunDraft, own: Ending | None) -> bool:
    """A teammate that has reported stays alive. To stop it then loses nothing."""
    if run.info.kind is not Kind.TEAMMATE or not run.replies:
        return False
    return run.replies[-1].message.stop_reason == "end_turn" and own in (COMPLETED, KILLED)


def _by_outcome(notices: Sequence[Notice]) -> dict[Outcome, Ending]:
    """Of two notices with one outcome, the one that knows more is kept."""
    endings = sorted(
        (notice.ending for notice in notices), key=lambda each: (each.cause != "unknown", bool(each.detail))
    )
    return {ending.outcome: ending for ending in endings}


def _first_that_holds(run: RunDraft, own: Ending | None, told: Mapping[Outcome, Ending], ended: bool) -> Ending:
    """The signs, from the surest down. `own` is from its own lines, and `told` is what its parent was told."""
    if run.info.kind is Kind.WORKFLOW_AGENT and own == COMPLETED and told.get(Outcome.FAILED) == FAILED:
        return NO_REPORT  # It answered in prose, where its workflow asked for structured output.
    if loss := _death_or_kill(own, told):
        return loss
    if Outcome.REFUSED in told:
        return _after_an_error_result(run, told[Outcome.REFUSED])
    if own and own.outcome is Outcome.CUT_OFF:
        return own
    if run.has_a_deferred_call:
        return DEFERRED
    if told.get(Outcome.UNFINISHED) == WAITING:
        return WAITING
    if ending := told.get(Outcome.CUT_OFF) or told.get(Outcome.COMPLETED) or told.get(Outcome.UNFINISHED):
        return ending
    if own and _reply_is_whole(run, ended):
        return COMPLETED
    if run.parent and run.started_by and run.started_by.id in run.parent.deferred and not run.replies:
        return DEFERRED
    return UNFINISHED if ended else RUNNING


def _death_or_kill(own: Ending | None, told: Mapping[Outcome, Ending]) -> Ending | None:
    """A death comes before a kill, since a stalled agent's file ends as if it were killed."""
    if own and own.cause == GUARD:  # What its parent is told then, such as that it gave no result, follows from that.
        return own
    if own and own.outcome is Outcome.FAILED:
        return _with_more_from(own, told.get(Outcome.FAILED, own))
    if loss := told.get(Outcome.FAILED) or told.get(Outcome.KILLED):
        return loss
    if own and own.outcome is Outcome.KILLED and Outcome.REFUSED not in told:
        return own
    return None


def _after_an_error_result(run: RunDraft, refusal: Ending) -> Ending:
    has_no_lines = run.last is None and run.prompt is None
    is_sure = refusal.cause not in ("unknown", "denied") and not run.replies
    if has_no_lines or is_sure:
        return refusal
    # It ran, so the error was no refusal. An interrupt is recorded as the user's denial.
    result = run.parent and run.started_by and run.parent.results.get(run.started_by.id)
    if result and result.failure is Failure.REJECTED:
        return STOPPED_BY_USER
    if refusal.cause == "denied" or run.own_ending == KILLED:
        return KILLED
    return FAILED._replace(text=refusal.text)


def _reply_is_whole(run: RunDraft, ended: bool) -> bool:
    """Text with no stop reason can be the start of a reply. It is the end only if no parent still waits for it."""
    if not isinstance(run.last, AssistantMessage) or run.last.stop_reason:
        return True
    is_awaited = run.started_by is not None and run.handed_back is None
    return ended and run.has_transcript and not is_awaited


def _transcript_ends_early(run: RunDraft, notices: Sequence[Notice]) -> bool:
    """For an agent that is said to have completed, and whose file has no ending."""
    if not run.has_transcript or run.fell_silent:
        return False
    if not run.replies or not (isinstance(run.last, ToolResult) or is_in_mid_reply(run.last)):
        return True
    # Claude Code's count goes on across follow-ups.
    if run.previous is None and any((notice.tool_calls or 0) > len(run.uses) for notice in notices):
        return True
    last_usage = run.handed_back and run.handed_back.last_usage
    return bool(last_usage and last_usage.input_parts != run.replies[-1].message.usage.input_parts)


def _tool_calls(run: RunDraft, notices: Sequence[Notice]) -> int | None:
    # Claude Code's count goes on across follow-ups.
    if run.has_transcript or run.previous:
        return len(run.uses)
    counts = [notice.tool_calls for notice in notices if notice.tool_calls is not None]
    if not counts:
        return None
    return max(len(run.uses), *counts)


def _end(run: RunDraft, own: Ending | None, notices: Sequence[Notice]) -> float:
    if own and run.has_transcript:
        return run.end
    # That it was left unfinished is told only when the session is resumed.
    return max([run.end, *(notice.time for notice in notices if notice.ending != UNFINISHED)])


def _both_have_spoken(run: RunDraft, own: Ending | None, notices: Sequence[Notice]) -> bool:
    if own or run.fell_silent or not run.has_transcript:
        return bool(notices)
    return any(notice.ending.outcome in _LEAVE_NO_LINE for notice in notices)
