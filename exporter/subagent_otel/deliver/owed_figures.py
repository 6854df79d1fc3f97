"""The dollars, tokens and runs that an account owes as gauges: all of a prompt's at first, and then what changed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from subagent_otel.deliver.accounting import items
from subagent_otel.deliver.accounting.account import Account, AnyStanding, Standing
from subagent_otel.deliver.alerts import has_vanished
from subagent_otel.frozen import Frozen
from subagent_otel.marks import is_stand_in, key_of_call
from subagent_otel.model import Prompt
from subagent_otel.store.entries import DUST, Amount, Item
from subagent_otel.telemetry import metrics
from subagent_otel.telemetry.metrics import UNATTRIBUTED, Breakdown, Figures


class Part(Frozen):
    standing: AnyStanding
    figures: dict[Breakdown, Figures]

    def as_items(self) -> list[Item]:
        number = 1 + max((sent.part for sent in self.standing.entry.figures), default=0)
        first, *others = [items.of_figures(number, breakdown, figures) for breakdown, figures in self.figures.items()]
        if isinstance(prompt := self.standing.owner, Prompt):  # They may be found in another prompt later.
            first = replace(first, key=b"".join(map(key_of_call, items.side_calls(prompt))))
        return [first, *others]


def owed_parts(account: Account) -> Iterator[Part]:
    parts = [Part(standing, _changes(account, standing)) for standing in account.due() if standing.owner.ready]
    if account.rest:
        parts.append(Part(account.rest, {}))
    balance = account.balance(Amount.sum([_amount(part.figures) for part in parts]))
    for part in parts:
        if balance and balance.standing is part.standing:
            part.figures[UNATTRIBUTED] = metrics.figures_of([balance.remainder])
        if part.figures:
            yield part


def _amount(figures: Mapping[Breakdown, Figures]) -> Amount:
    return Amount.sum([items.amount_of(each) for each in figures.values()])


def _changes(account: Account, standing: Standing[Prompt]) -> dict[Breakdown, Figures]:
    seen = metrics.figures_by_breakdown(standing.owner)
    sent = _sent(standing)
    if not sent:
        return seen
    if not _knows_as_much(account, standing, _amount(seen).tokens - _amount(sent).tokens):
        return {}
    changes = {each: _minus(seen.get(each, {}), sent.get(each, {})) for each in seen | sent}
    return {breakdown: figures for breakdown, figures in changes.items() if figures}


def _sent(standing: Standing[Prompt]) -> dict[Breakdown, Figures]:
    """Over all parts, and without unattributed usage."""
    sums: defaultdict[Breakdown, Figures] = defaultdict(lambda: defaultdict(int))
    for sent in standing.entry.figures:
        for name, value in sent.figures.items():
            sums[Breakdown(*sent.breakdown)][name] += value
    sums.pop(UNATTRIBUTED, None)
    return dict(sums)


def _knows_as_much(account: Account, standing: Standing[Prompt], more_tokens: int) -> bool:
    """An input that lacks an agent's file, or the total that priced its calls, corrects nothing."""
    if more_tokens:
        return more_tokens > 0
    if any(has_vanished(run, account.invocation) for run in standing.owner.runs):
        return False
    subject = standing.entry.subject
    lacks_the_total = subject.total is not None and not account.has_total
    return not lacks_the_total and not is_stand_in(account.invocation, standing.owner)


def _minus(seen: Figures, sent: Figures) -> Figures:
    differences = {name: seen.get(name, 0) - sent.get(name, 0) for name in seen | sent}
    return {name: difference for name, difference in differences.items() if abs(difference) >= DUST}
