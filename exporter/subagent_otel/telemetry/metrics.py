"""A prompt as gauges.

A job that lives for a minute gives a counter one sample, and no rate can be read from that. So each loss and each
prompt's totals are series of their own, whose values never change: reading them with `max` is right however often
they were sent. What is added to a prompt later, or corrected, is another part of it, with series of its own.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from subagent_otel.frozen import Frozen
from subagent_otel.model import Call, Prompt, Remainder, Run, Usage
from subagent_otel.telemetry import names
from subagent_otel.telemetry.names import Labels

_PLAIN = re.compile(r"[\w:.@/\[\]-]{1,120}", re.ASCII)
TOKEN_TYPES = ("uncached", "cache_read", "cache_write", "output")
_METRICS = {"runs": names.RUNS, "cost": names.SPENT, "unpriced": names.UNPRICED}

Figures = dict[str, float]  # By `runs`, `cost`, `unpriced` or a token type.


class Sample(Struct, frozen=True, gc=False):
    metric: str
    value: float
    token_type: str = ""


class Gauges(Struct, frozen=True, gc=False):
    """Samples that have the same labels, but for their token type."""

    labels: dict[str, str]
    samples: list[Sample]


class Place(Frozen):
    session: str
    trace: str
    repository: str

    @property
    def labels(self) -> dict[str, str]:
        return {Labels.SESSION: self.session, Labels.TRACE: self.trace, Labels.REPOSITORY: self.repository}


class Breakdown(NamedTuple):
    """What a prompt's totals are broken down by."""

    type: str
    model: str
    outcome: str
    depth: str


UNATTRIBUTED = Breakdown(type="unattributed", model="none", outcome="none", depth="none")


def _plain(name: str) -> str:
    """A model can ask for an agent type by any text at all."""
    if not name:
        return "none"
    return name if _PLAIN.fullmatch(name) else "other"


def lost(run: Run, place: Place, is_late: bool) -> Gauges:
    labels = place.labels | {
        Labels.AGENT: run.key,
        Labels.TYPE: _plain(run.type),
        Labels.OUTCOME: run.outcome.value,
        Labels.CAUSE: _plain(run.cause),
        Labels.DETAIL: _plain(run.detail),
        Labels.DELIBERATE: str(run.deliberate).lower(),
    }
    if is_late:
        labels[Labels.LATE] = "true"
    return Gauges(labels, [Sample(names.LOST, run.end)])


def usage(breakdown: Breakdown, figures: Mapping[str, float], place: Place, prompt_label: str) -> Gauges:
    labels = place.labels | {
        Labels.PROMPT: prompt_label,
        Labels.TYPE: breakdown.type,
        Labels.MODEL: breakdown.model,
        Labels.OUTCOME: breakdown.outcome,
        Labels.DEPTH: breakdown.depth,
    }
    return Gauges(labels, [_sample(figure, value) for figure, value in figures.items()])


def _sample(figure: str, value: float) -> Sample:
    if figure in TOKEN_TYPES:
        return Sample(names.TOKENS, value, token_type=figure)
    return Sample(_METRICS[figure], value)


def figures_by_breakdown(prompt: Prompt) -> dict[Breakdown, Figures]:
    """Without its unattributed usage."""
    runs: defaultdict[Breakdown, int] = defaultdict(int)
    calls: defaultdict[Breakdown, list[Call]] = defaultdict(list)
    for run in [prompt.main, *prompt.subagents]:
        runs[_breakdown(run, run.model)] += 1
        for model in dict.fromkeys(call.model for call in run.calls):
            calls[_breakdown(run, model)] += [call for call in run.calls if call.model == model]
    found: dict[Breakdown, Figures] = {breakdown: {"runs": count} for breakdown, count in runs.items()}
    for breakdown, its_calls in calls.items():
        found.setdefault(breakdown, {}).update(figures_of(its_calls))
    return found


def _breakdown(run: Run, model: str) -> Breakdown:
    # The main thread's outcome depends on whether its output was read, and no label may: it would count twice.
    outcome = run.outcome.value if run.is_subagent else "none"
    return Breakdown(_plain(run.type), _plain(model), outcome, str(run.depth))


def figures_of(spent: Sequence[Call | Remainder]) -> Figures:
    costs = [each.cost for each in spent if each.cost is not None]
    figures: Figures = {}
    if costs:
        figures["cost"] = sum(costs)
    if len(costs) < len(spent):
        figures["unpriced"] = len(spent) - len(costs)
    tokens = Usage.sum([each.usage for each in spent])
    return figures | {token_type: getattr(tokens, token_type) for token_type in TOKEN_TYPES}
