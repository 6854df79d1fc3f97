"""The rules about how much. A figure over its limit breaks the rule; one under it passes only if it is the whole."""

import math
from collections.abc import Callable, Iterable, Iterator

from subagent_gate.evidence import KEEP_TRANSCRIPTS, Evidence, RunInContext
from subagent_gate.rules import figures
from subagent_gate.rules.figures import NO_TRANSCRIPT, Figure
from subagent_gate.rules.values import RuleValue
from subagent_gate.rules.violation import Violation
from subagent_otel import text
from subagent_otel.causes import GUARD
from subagent_otel.model import Run, Subagent

_Show = Callable[[float], str]
_number = "{:,}".format


def max_cost(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    return _hold_the_run(evidence, value, figures.cost(evidence), "cost {}", text.dollars)


def max_depth(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    return _hold_the_run(evidence, value, figures.depth(evidence), "nested subagents {} deep", _number)


def max_spawned(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    return _hold_the_run(evidence, value, Figure(figures.spawned(evidence)), "started {} subagents", _number)


def max_agent_cost(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    return _hold_each_agent(evidence, value, figures.agent_cost, "cost {}", text.dollars)


def max_agent_tokens(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    return _hold_each_agent(evidence, value, figures.agent_tokens, "used {} tokens", _number)


def max_agent_tool_calls(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    return _hold_each_agent(evidence, value, figures.agent_tool_calls, "made {} tool calls", _number)


def max_agent_duration(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    return _hold_each_agent(evidence, value, figures.agent_seconds, "ran for {}", text.duration)


def max_agent_repeats(evidence: Evidence, value: RuleValue) -> Iterator[Violation]:
    return _hold_each_agent(evidence, value, figures.agent_repeats, "made the same calls {} times in a row", _number)


def _hold_the_run(evidence: Evidence, value: RuleValue, figure: Figure, did: str, show: _Show) -> Iterator[Violation]:
    stops = _stopped_by_the_guard([loss.run for loss in evidence.losses], value.rule)
    for violation in _hold(figure, value.limit, did, show):
        yield violation._replace(repeats_losses=stops, remark_on_loss=violation.message)


def _hold_each_agent(
    evidence: Evidence, value: RuleValue, figure_of: Callable[[Evidence, Subagent], Figure], did: str, show: _Show
) -> Iterator[Violation]:
    if not evidence.invocation.transcripts:
        yield Violation(NO_TRANSCRIPT.why, remedy=NO_TRANSCRIPT.remedy, undecided=True)
    for subagent in evidence.subagents:
        last = evidence.in_context(subagent.last)
        figure = figure_of(evidence, subagent)
        limits = value.limits_that_may_hold(last.type, if_unset=math.inf)
        if len({figure.is_over(limit) for limit in limits}) > 1:
            violations = [type_not_known(last)]
        else:
            # Over them all, it is told against the loosest. Under them all, only a doubt matters.
            limit = max(limits) if figure.is_over(max(limits)) else min(limits)
            violations = list(_hold(figure, limit, did, show, last))
        yield from (_as_part_of_a_stop(violation, subagent, value.rule) for violation in violations)


def _as_part_of_a_stop(violation: Violation, subagent: Subagent, rule: str) -> Violation:
    """A runaway is often over other limits too, if only by the requests that it was given to report."""
    if stops := _stopped_by_the_guard(subagent.runs, rule):
        return violation._replace(repeats_losses=stops)
    if violation.undecided:
        return violation
    stops = tuple(run.key for run in subagent.runs if run.cause == GUARD)
    return violation._replace(repeats_losses=stops, remark_on_loss=f"It also went past {rule}.")


def type_not_known(about: RunInContext) -> Violation:
    message = "the input does not give a subagent's type, on which its limit depends."
    return Violation(message, about, f"That takes whole transcripts. {KEEP_TRANSCRIPTS}", undecided=True)


def _stopped_by_the_guard(runs: Iterable[Run], rule: str) -> tuple[str, ...]:
    return tuple(run.key for run in runs if run.cause == GUARD and run.detail == rule)


def _hold(
    figure: Figure, limit: float | None, did: str, show: _Show, about: RunInContext | None = None
) -> Iterator[Violation]:
    if limit is None or limit == math.inf:
        return
    if figure.is_over(limit):
        amount = show(figure.value)
        if figure.doubt:
            amount = f"at least {amount}"
        over = "just over" if show(figure.value) == show(limit) else "over"
        message = f"{about.name if about else 'The session'} {did.format(amount)}, {over} the limit of {show(limit)}."
        if figure.has_unattributed:
            message += " Its own figure is a lower bound, so that includes the unattributed usage."
        yield Violation(message, about)
    elif figure.doubt:
        yield Violation(figure.doubt.why, about, figure.doubt.remedy, undecided=True)
