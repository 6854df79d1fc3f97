"""What past subagents used, measured as the limits measure it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from subagent_gate.evidence import Evidence, type_of
from subagent_gate.rules import figures
from subagent_gate.rules.figures import NO_PRICE, NO_TRANSCRIPT, Figure
from subagent_gate.together import judged_together
from subagent_otel.causes import GUARD
from subagent_otel.model import Invocation, Outcome, Subagent

_FIGURES = {
    "max_agent_cost": figures.agent_cost,
    "max_agent_tokens": figures.agent_tokens,
    "max_agent_tool_calls": figures.agent_tool_calls,
    "max_agent_duration": figures.agent_seconds,
    "max_agent_repeats": figures.agent_repeats,
}


class PastAgent(NamedTuple):
    id: tuple[str, str]  # Its session's, and its own.
    type: str  # Empty if it is not known.
    is_healthy: bool
    was_guarded: bool  # The guard stopped it, so its figures say what the limit was, and not what it needed.
    figures: Mapping[str, Figure]  # By the key of their limit.

    def needed(self, key: str) -> float | None:
        """None if it says nothing of what the work takes."""
        figure = self.figures[key]
        if not self.is_healthy or figure.doubt in (NO_PRICE, NO_TRANSCRIPT):
            return None
        return figure.value

    def is_over(self, limits: Mapping[str, float]) -> bool:
        return any(self.figures[key].is_over(limit) for key, limit in limits.items())


def past_agents(invocations: Iterable[Invocation]) -> list[PastAgent]:
    agents = []
    for evidence in map(Evidence, filter(None, judged_together(invocations))):
        ended = [subagent for subagent in evidence.subagents if subagent.last.outcome is not Outcome.RUNNING]
        agents += [_past_agent(evidence, subagent) for subagent in ended]
    return agents


def _past_agent(evidence: Evidence, subagent: Subagent) -> PastAgent:
    return PastAgent(
        id=(evidence.invocation.session, subagent.first.key),
        type=type_of(subagent.last),
        is_healthy=all(run.outcome is Outcome.COMPLETED and not run.suspicions for run in subagent.runs),
        was_guarded=any(run.cause == GUARD for run in subagent.runs),
        figures={key: figure_of(evidence, subagent) for key, figure_of in _FIGURES.items()},
    )
