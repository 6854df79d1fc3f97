"""Prompts that add up together, each beside what one destination has of it."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import Generic, TypeVar

from subagent_otel.deliver.accounting import items
from subagent_otel.frozen import Frozen
from subagent_otel.marks import mark_of_result, marks_of
from subagent_otel.model import Invocation, Prompt, Remainder, SharedRemainder
from subagent_otel.store.entries import Amount, Entry, SentPrompt

DAY = 86400.0
_Owner_co = TypeVar("_Owner_co", bound=Prompt | SharedRemainder, covariant=True)


class Times(Frozen):
    now: float  # When the input was looked at.
    modified: float  # When it was last written to.
    since: float  # What ended before this is not owed.
    backfill_before: float = 0.0  # What ended before this was already over a day old when it was first seen.


class Standing(Frozen, Generic[_Owner_co]):
    """A prompt, or a shared remainder, and what the destination has of it."""

    owner: _Owner_co  # With the ids under which it was first sent.
    entry: Entry  # Empty if nothing was.
    is_new: bool = True
    shared: Entry | None = None  # A stand-in that has some of its calls too. Only older ledgers have one.
    marks: Sequence[str] = ()  # Set if it was sent under another id, perhaps as one with other prompts.
    names: Sequence[str] = ()  # To be recorded with anything that is sent of it.

    def keys(self) -> Counter[bytes]:
        keys = Counter(self.entry.each_key())
        if self.shared:
            keys |= Counter(self.shared.each_key())
        return keys


AnyStanding = Standing[Prompt | SharedRemainder]


class Balance(Frozen):
    """What must be sent as unattributed usage, for the sums to be right."""

    standing: AnyStanding
    remainder: Remainder

    @property
    def number(self) -> int:
        """1 for the first that is sent of its prompt."""
        keys = self.standing.keys()
        number = 1
        while items.key_of_remainder(number) in keys:
            number += 1
        return number


class Account(Frozen):
    """The prompts that one of Claude Code's totals covers, or one prompt that has no total."""

    invocation: Invocation
    times: Times
    prompts: Sequence[Standing[Prompt]]
    names: Container[str]  # The events that the destination was told of.
    has_total: bool = False
    rest: Standing[SharedRemainder] | None = None  # The remainder of a total over several prompts.
    earlier_rests: Sequence[Entry] = ()  # What was sent as the remainder of any total that ended with one of them.

    def due(self) -> list[Standing[Prompt]]:
        return [standing for standing in self.prompts if standing.owner.end >= self.times.since]

    def subject(self, standing: AnyStanding, trace: str) -> SentPrompt:
        """`trace` is the id of its trace, unless it was sent under another before."""
        subject = standing.entry.subject
        owner = standing.owner
        if isinstance(owner, SharedRemainder):
            return subject._replace(trace=trace)
        marks = standing.marks or marks_of(self.invocation, owner)
        subject = subject._replace(trace=subject.trace or trace, marks=marks)
        if self.has_total and len(self.prompts) == 1 and not self.rest:
            spend = owner.total()
            subject = subject._replace(total=Amount.of(spend.usage, spend.cost))
        return subject

    def balance(self, new: Amount) -> Balance | None:
        """`new` is what the calls that are sent with it add up to."""
        # A prompt from before `since` that was never sent is left out of both sides.
        since = self.times.since
        standings: list[AnyStanding] = [
            each for each in self.prompts if each.owner.end >= since or not each.entry.amount.is_nothing
        ]
        if self.rest:
            standings.append(self.rest)
        if not standings or not all(each.owner.ready for each in standings):
            return None
        last = standings[-1]
        if last.owner.end < since:
            return None
        own = last.owner.unattributed
        if entries := self._entries(standings):
            own = self._difference(standings, entries, new)
        return Balance(last, own) if own else None

    def _entries(self, standings: Sequence[AnyStanding]) -> list[Entry]:
        entries = [*self.earlier_rests, *(each.entry for each in standings if not each.is_new)]
        entries += [each.shared for each in standings if each.shared]
        return list({entry.subject.prompt: entry for entry in entries}.values())

    def _difference(self, standings: Sequence[AnyStanding], entries: Sequence[Entry], new: Amount) -> Remainder | None:
        spends = [standing.owner.total() for standing in standings]
        seen = Amount.sum(Amount.of(spend.usage, spend.cost) for spend in spends)
        sent = Amount.sum([new, *(entry.amount for entry in entries)])
        totals = [entry.subject.total for entry in entries if entry.subject.total]
        difference = self._truest(seen, sent, Amount.sum(totals) if totals else None).minus(sent)
        if difference.is_nothing:
            return None
        own = standings[-1].owner.unattributed
        if own and own.cost is None and Amount(difference.cost).is_nothing:
            return own._replace(usage=difference.usage)  # A missing price is never $0.
        return Remainder(difference.usage, difference.cost, self._cost_source(own))

    def _truest(self, seen: Amount, sent: Amount, earlier_total: Amount | None) -> Amount:
        """This input can know less than an earlier one did: it may lack the total, or an agent's file."""
        if self.has_total and self.invocation.transcripts:
            return seen
        if self.has_total and earlier_total and self._has_the_result_that_was_sent():
            return min(earlier_total, seen, key=lambda total: total.tokens)  # The larger was carried on.
        known = earlier_total or sent
        if seen.tokens == known.tokens and earlier_total and not self.has_total:
            return earlier_total
        return seen if seen.tokens >= known.tokens else known

    def _has_the_result_that_was_sent(self) -> bool:
        mark = mark_of_result(self.invocation)
        return any(mark in standing.entry.subject.marks for standing in self.prompts)

    def _cost_source(self, own: Remainder | None) -> str:
        if own:
            return own.cost_source
        sources = {call.cost_source for standing in self.prompts for call in standing.owner.calls()}
        if "custom" in sources:
            return "custom"
        return "reported" if self.has_total else "list"
