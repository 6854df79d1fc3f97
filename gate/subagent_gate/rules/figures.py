"""The figures that limits are held against, each with why it could be more."""

from subagent_gate.evidence import KEEP_TRANSCRIPTS, Evidence
from subagent_otel.frozen import Frozen
from subagent_otel.measures import measure
from subagent_otel.model import Outcome, Prompt, Remainder, Subagent


class Doubt(Frozen):
    why: str
    remedy: str


NO_TRANSCRIPT = Doubt("a subagent's own figures are only in its transcript.", KEEP_TRANSCRIPTS)
NO_PRICE = Doubt("a model has no price.", "Give its rates with --prices.")
_NO_TOTAL = Doubt(
    "the figure is a lower bound, and no final total from Claude Code bounds it.",
    "Gate the JSON output of a claude -p that ended by itself.",
)


class Figure(Frozen):
    value: float
    doubt: Doubt | None = None
    has_unattributed: bool = False  # Whether it includes usage that no call shows.

    def is_over(self, limit: float) -> bool:
        # A sum of floats can land a hair over a limit that it equals.
        return round(self.value, 9) > limit


def cost(evidence: Evidence) -> Figure:
    spend = evidence.spend
    prompts = evidence.invocation.prompts
    if spend.unpriced or evidence.invocation.guessed_prices:
        return Figure(spend.cost, NO_PRICE)
    with_lower_bounds = [prompt for prompt in prompts if not all(run.complete for run in prompt.runs)]
    if prompts and all(_has_a_total(evidence, prompt) for prompt in with_lower_bounds):
        return Figure(spend.cost)
    return Figure(spend.cost, _NO_TOTAL)


def depth(evidence: Evidence) -> Figure:
    firsts = [subagent.first for subagent in evidence.subagents]
    deepest = max((run.depth for run in firsts), default=0)
    if evidence.counters and evidence.counters.max_depth is not None:
        return Figure(max(deepest, evidence.counters.max_depth))
    return _needing_transcripts(deepest, is_whole=not any(run.only_counted for run in firsts))


def spawned(evidence: Evidence) -> int:
    seen = sum(subagent.first.number == 1 for subagent in evidence.subagents)
    if evidence.counters:
        return max(seen, evidence.counters.spawned)
    return seen


def agent_cost(evidence: Evidence, subagent: Subagent) -> Figure:
    spend = measure(subagent.runs).spend
    remainders, doubt = _unattributed(evidence, subagent)
    charge = sum(max(remainder.cost or 0.0, 0.0) for remainder in remainders)
    if spend.unpriced or evidence.invocation.guessed_prices or any(each.cost is None for each in remainders):
        doubt = NO_PRICE
    return Figure(spend.cost + charge, doubt, has_unattributed=charge > 0)


def agent_tokens(evidence: Evidence, subagent: Subagent) -> Figure:
    remainders, doubt = _unattributed(evidence, subagent)
    charge = sum(max(remainder.usage.tokens, 0) for remainder in remainders)
    return Figure(measure(subagent.runs).spend.usage.tokens + charge, doubt, has_unattributed=charge > 0)


def agent_tool_calls(_: Evidence, subagent: Subagent) -> Figure:
    measures = measure(subagent.runs)
    return _needing_transcripts(measures.calls_for_work, is_whole=measures.knows_tool_calls)


def agent_seconds(_: Evidence, subagent: Subagent) -> Figure:
    measures = measure(subagent.runs)
    return _needing_transcripts(measures.seconds, is_whole=measures.has_transcript)


def agent_repeats(_: Evidence, subagent: Subagent) -> Figure:
    measures = measure(subagent.runs)
    return _needing_transcripts(measures.repeats, is_whole=measures.has_transcript)


def _needing_transcripts(value: float, is_whole: bool) -> Figure:
    if is_whole:
        return Figure(value)
    return Figure(value, NO_TRANSCRIPT)


def _unattributed(evidence: Evidence, subagent: Subagent) -> tuple[list[Remainder], Doubt | None]:
    """The remainders that an agent with an incomplete record is charged, because they may be its own."""
    if not all(run.has_transcript for run in subagent.runs):
        return [], NO_TRANSCRIPT
    invocation = evidence.invocation
    prompts = [evidence.in_context(run).prompt for run in subagent.runs if not run.complete]
    ids = {prompt.id for prompt in prompts}
    ids |= {total.id for total in invocation.totals if ids.intersection(total.prompts)}
    remainders = [trace.unattributed for trace in invocation.traces if trace.unattributed and trace.id in ids]
    if all(_has_a_total(evidence, prompt) for prompt in prompts):
        return remainders, None
    return remainders, _NO_TOTAL


def _has_a_total(evidence: Evidence, prompt: Prompt) -> bool:
    """Whether the CLI's total covers all that the prompt cost. Work that never ended can have gone on after it."""
    covered = any(prompt.id in total.prompts for total in evidence.invocation.totals)
    return covered and not any(run.outcome is Outcome.UNFINISHED for run in prompt.runs)
