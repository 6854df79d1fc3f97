"""The rules about what must have been done."""

from collections.abc import Iterator, Sequence

from subagent_gate.evidence import KEEP_TRANSCRIPTS, Evidence, RunInContext, type_of
from subagent_gate.rules import figures
from subagent_gate.rules.limits import type_not_known
from subagent_gate.rules.losses import what_happened
from subagent_gate.rules.values import RuleValue
from subagent_gate.rules.violation import Violation
from subagent_otel.measures import measure
from subagent_otel.model import Outcome
from subagent_otel.text import plural


def required(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    completed = {each.type for each in evidence.runs if each.run.outcome is Outcome.COMPLETED}
    untyped = [subagent.first for subagent in evidence.subagents if not type_of(subagent.first)]
    for type in value.names:
        among_untyped = _count_among_untyped(evidence, type)
        if type in completed or (untyped and (among_untyped or 0) > sum(run.lost for run in untyped)):
            continue
        losses = [loss for loss in evidence.losses if loss.type == type or (among_untyped and not loss.type)]
        if evidence.missing_evidence or ("" in completed and among_untyped != 0):
            message = f"the input does not say whether a subagent of type {type} completed."
            remedy = f"That takes whole transcripts. {KEEP_TRANSCRIPTS}"
            yield Violation(message, remedy=remedy, type=type, undecided=True)
        elif losses:
            yield _required_and_lost(type, losses)
        else:
            message = f"No subagent of type {type} completed."
            if others := sorted(completed - {""}):
                message += f" These did: {', '.join(others)}."
            yield Violation(message, type=type)


def _required_and_lost(type: str, losses: Sequence[RunInContext]) -> Violation:
    last = losses[-1]
    return Violation(
        f"No subagent of type {type} completed. {what_happened(last)}",
        about=last,
        remedy=last.run.remedy,
        type=type,
        lost_run=last.run,
        retryable=last.run.retryable,
        repeats_losses=tuple(loss.run.key for loss in losses),
        remark_on_loss=f"The policy requires a subagent of type {type}, and none completed.",
    )


def _count_among_untyped(evidence: Evidence, type: str) -> int | None:
    """How many subagents whose own type is not known have this one. None if the counters do not say."""
    if not evidence.counters or not evidence.counters.by_type:
        return None
    known = sum(subagent.first.type == type for subagent in evidence.subagents)
    return max(evidence.counters.by_type.get(type, 0) - known, 0)


def min_tool_calls(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    for subagent in evidence.subagents:
        last = evidence.in_context(subagent.last)
        minimums = value.limits_that_may_hold(last.type, if_unset=0)
        measures = measure(subagent.runs)
        made = max(measures.tool_calls - sum(len(run.denied) for run in subagent.runs), 0)
        if made >= max(minimums) or not any(run.outcome is Outcome.COMPLETED for run in subagent.runs):
            continue
        if not measures.knows_tool_calls:
            message = "the input does not say how many tool calls a subagent made."
            yield Violation(message, last, f"That takes the transcripts. {KEEP_TRANSCRIPTS}", undecided=True)
        elif made >= min(minimums):
            yield type_not_known(last)
        else:
            calls = plural(made, "tool call")
            yield Violation(f"{last.name} completed after {calls}, under the minimum of {min(minimums):,}.", last)


def min_spawned(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    spawned = figures.spawned(evidence)
    if spawned >= (value.limit or 0):
        return
    if evidence.missing_evidence:
        message = "the input does not say how many subagents started."
        yield Violation(message, remedy=f"That takes whole transcripts. {KEEP_TRANSCRIPTS}", undecided=True)
    else:
        yield Violation(f"The session started {plural(spawned, 'subagent')}, under the minimum of {value.limit:,}.")


def required_tool(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    # Imported here, since compiling the shell's grammar would slow every start.
    from subagent_gate.rules.required_tool import check_pattern

    for pattern in value.names:
        yield from check_pattern(evidence, pattern)
