"""How much an agent did. The gate, `watch` and the views all measure here, so a limit means one thing."""

from collections.abc import Sequence
from typing import NamedTuple

from subagent_otel.model import Invocation, Run
from subagent_otel.tool_names import REPORTING_TOOLS
from subagent_otel.usage import Spend


class Measures(NamedTuple):
    """An agent's own work, without its descendants'."""

    spend: Spend
    tool_calls: int
    seconds: float  # Only while it ran: the time between its runs does not count.
    repeats: int  # The most times in a row that it made the same calls, with the same results.
    has_transcript: bool  # If not, its spend, time and repeats are lower bounds.
    knows_tool_calls: bool  # If not, that count is a lower bound.
    reports: int  # The runs that reported through a tool call.

    @property
    def calls_for_work(self) -> int:
        """What a limit on tool calls is held against. An agent that has used them all up must still report."""
        return self.tool_calls - self.reports


def measure(runs: Sequence[Run]) -> Measures:
    """Of one agent's runs, or of some of them."""
    return Measures(
        spend=runs[0].spend() if len(runs) == 1 else Spend.sum(run.spend() for run in runs),
        tool_calls=sum(run.tool_calls or 0 for run in runs),
        # Older streams have no timestamps.
        seconds=sum(run.end - run.start for run in runs if run.has_transcript),
        repeats=max((run.repeats for run in runs), default=0),
        has_transcript=all(run.has_transcript for run in runs),
        knows_tool_calls=all(run.tool_calls is not None for run in runs),
        reports=sum(any(tool.name in REPORTING_TOOLS for tool in run.tools) for run in runs if run.tool_calls),
    )


class Spender(NamedTuple):
    run: Run  # Its last. It can be the main thread's.
    spend: Spend  # Its own, over all its runs.


def costliest(invocation: Invocation) -> Spender | None:
    """The agent that spent the most. None where that would be a guess, as one has no transcript or no price."""
    if not invocation.prompts:
        return None
    main_thread = [prompt.main for prompt in invocation.prompts]
    spenders = []
    for runs in [main_thread, *(subagent.runs for subagent in invocation.subagents())]:
        measures = measure(runs)
        if not measures.has_transcript or measures.spend.unpriced:
            return None
        spenders.append(Spender(runs[-1], measures.spend))
    return max(spenders, key=lambda spender: spender.spend.cost)
