"""Which prompts each of Claude Code's running totals covers, and by how much it grew for them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from subagent_otel.frozen import Frozen
from subagent_otel.model import Call, Prompt, Share, Total
from subagent_otel.read.assemble.drafts import History
from subagent_otel.read.assemble.run_draft import SLACK, RunDraft
from subagent_otel.read.parse.events import CostState
from subagent_otel.read.parse.output import Output


class Period(Frozen):
    """The prompts between two totals."""

    prompts: tuple[str, ...]
    before: CostState | None
    after: CostState | None


def find_periods(histories: Mapping[str, History]) -> dict[str, list[Period]]:
    """By session."""
    periods: dict[str, list[Period]] = {}
    closed_by: dict[str, CostState] = {}  # By prompt.
    originals_first = sorted(histories, key=lambda session: _first_total(histories[session]))
    for session in originals_first:
        periods[session] = []
        before = None
        for prompts, after in _split_at_totals(histories[session]):
            if before is None:
                # A fork carries on from the total that closed the last prompt that it copied.
                copied = [closed_by[id] for id in prompts if id in closed_by]
                before = max(copied, key=lambda state: state.total.cost, default=None)
            own = tuple(id for id in prompts if id not in closed_by)
            periods[session].append(Period(own, before, after))
            if after:
                closed_by |= dict.fromkeys(own, after)
            before = after
    return periods


def _first_total(history: History) -> tuple[float, float]:
    for entry in history:
        if isinstance(entry, CostState):
            return entry.began, entry.total.cost
    return math.inf, 0.0


def _split_at_totals(history: History) -> Iterator[tuple[list[str], CostState | None]]:
    prompts: dict[str, None] = {}
    for entry in history:
        if isinstance(entry, RunDraft):
            prompts[entry.id] = None
        else:
            yield list(prompts), entry
            prompts = {}
    yield list(prompts), None


def _increase(total: Total, base: Total) -> Total:
    models = {}
    for model, share in total.models.items():
        old = base.models.get(model, Share())
        if share != old:
            models[model] = Share(share.usage.minus(old.usage), share.cost - old.cost)
    return total._replace(cost=total.cost - base.cost, models=models)


def note_increases(outputs: Sequence[Output]) -> None:
    """A lone result does not say what it added to the total. The output of the invocation before it does."""
    totals: defaultdict[str, list[Total]] = defaultdict(list)  # By session.
    for output in outputs:
        if output.total:
            totals[output.session].append(output.total)
    for later in outputs:
        if later.total and later.may_carry_on and not later.increase:
            earlier = [total for total in totals[later.session] if _grew_from(total, later.total)]
            increases = [_increase(later.total, total) for total in earlier]
            possible = [each for each in increases if each.input >= max(later.last_turn.input, 1)]
            later.increase = min(possible, key=lambda each: each.input, default=None)


def _grew_from(earlier: Total, later: Total) -> bool:
    return all(
        model in later.models and min(later.models[model].usage.minus(share.usage)) >= 0
        for model, share in earlier.models.items()
    )


def _calls(prompts: Iterable[Prompt], session: str) -> list[Call]:
    """Without the calls that an agent made after /clear for another session, whose total pays for them."""
    return [call for prompt in prompts for call in prompt.calls() if call.session in (session, prompt.session)]


def _covers(total: Total, calls: Iterable[Call]) -> bool:
    return total.input >= sum(call.usage.input for call in calls)


def saved_totals(
    session: str, periods: Sequence[Period], prompts: Mapping[str, Prompt], carried_over: Sequence[Call]
) -> list[Total]:
    """The totals that a session's transcript keeps. `carried_over` are its calls for another session's prompts."""
    totals = []
    for period in periods:
        if period.after:
            covered = [prompts[id] for id in period.prompts if id in prompts]
            totals.append(_saved_total(session, period.before, period.after, covered, carried_over))
        carried_over = ()  # They come before anything of its own.
    return totals


def _saved_total(
    session: str, before: CostState | None, after: CostState, covered: list[Prompt], carried_over: Sequence[Call]
) -> Total:
    total, lifetime = after.total, after.duration
    if before and before.began == after.began and before.total.cost <= total.cost:
        total = _increase(total, before.total)
        lifetime -= before.duration
    if not _covers(total, _calls(covered, session)):
        # A process that was killed wrote no total, and the next one's does not make up for it.
        process_began = max(after.began, after.time - lifetime) - SLACK
        covered = [prompt for prompt in covered if prompt.start >= process_began] or covered[-1:]
    copied = [prompt for prompt in covered if prompt.session != session]
    return total._replace(
        time=after.time,
        prompts=tuple(prompt.id for prompt in covered if prompt.session == session),
        inherited=tuple(dict.fromkeys([*_calls(copied, session), *carried_over])),
    )


def reported_total(
    output: Output, prompts: Sequence[Prompt], periods: Sequence[Period], carried_over: Sequence[Call]
) -> Total | None:
    """The output's total, less what it carried on. None if it has none, or if work went on after it."""
    if output.total is None:
        return None
    # The stream of a process that was killed can have the next one's appended to it.
    while len(prompts) > 1 and not output.is_interim and not _covers(output.total, _calls(prompts, output.session)):
        prompts = prompts[1:]
    calls = _calls(prompts, output.session)
    period = next((period for period in periods if prompts[0].id in period.prompts), None)
    total = _own_part(output, output.total, period, calls)
    if output.is_interim and not _covers(total, calls):
        return None
    ids = tuple(prompt.id for prompt in prompts)
    return total._replace(time=prompts[-1].end, prompts=ids, inherited=tuple(carried_over))


def _own_part(output: Output, total: Total, period: Period | None, calls: Sequence[Call]) -> Total:
    """Newer versions carry the total on across --continue, and older ones start again."""
    if period and period.before and (period.after is None or period.after.began == period.before.began):
        increase = _increase(total, period.before.total)
        if increase.cost >= 0 and (output.is_interim or _covers(increase, calls)):
            return increase
    elif output.increase and output.increase.input < total.input and _covers(output.increase, calls):
        return output.increase
    return total
