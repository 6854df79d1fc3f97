"""Opening the accounts of some invocations, with a few look-ups in the ledger for them all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce

from subagent_otel.deliver.accounting import identity, items, remains, version_1
from subagent_otel.deliver.accounting.account import DAY, Account, Standing, Times
from subagent_otel.marks import are_of_one_prompt, has_calls, is_stand_in, marks_of
from subagent_otel.model import Invocation, Outcome, Prompt, SharedRemainder, Total
from subagent_otel.store.entries import Entry, SentPrompt
from subagent_otel.store.ledger import Ledger


class Books:
    """It looks up only the prompts that it is given, so an invocation may hold just a session's latest."""

    def __init__(self, ledger: Ledger, invocations: Sequence[Invocation], round: float = 0.0) -> None:
        """With a `round`, what was sent before that time is owed again."""
        sessions = {invocation.session for invocation in invocations}
        self._round = round
        self._entries = ledger.entries(id for invocation in invocations for id in _entry_ids(invocation))
        self._owed_since = ledger.owed_since(sessions)
        # By session: the entries that could be of one of its prompts, under another id.
        self._namesakes: defaultdict[str, list[Entry]] = defaultdict(list)
        namesakes = ledger.entries_in(sessions, stand_ins=True)
        if with_stand_ins := {each.session for each in invocations if _has_a_stand_in(each)}:
            namesakes |= ledger.entries_in(with_stand_ins, stand_ins=False)
        for entry in namesakes.values():
            if self._is_current(entry):
                self._namesakes[entry.subject.session].append(entry)
        self._sent_with_a_main_file = self._those_sent_with_a_main_file(ledger, invocations)
        self._names: dict[str, float] = {}
        if ledger.has_names():
            self._names = ledger.names(name for invocation in invocations for name in self._names_in(invocation))

    def _those_sent_with_a_main_file(self, ledger: Ledger, invocations: Sequence[Invocation]) -> set[str]:
        """Of the sessions that have none now."""
        bare = [each for each in invocations if remains.has_only_agents(each)]
        if not bare:
            return set()
        own = {prompt.id for each in bare for prompt in each.prompts}
        entries = ledger.entries_in({each.session for each in bare}, stand_ins=False)
        return {entry.subject.session for id, entry in entries.items() if id not in own and self._is_current(entry)}

    def _is_current(self, entry: Entry) -> bool:
        return entry.subject.round >= self._round

    def _names_in(self, invocation: Invocation) -> Iterator[str]:
        if not self._round:
            yield from version_1.names_in(invocation)
            yield from remains.names_to_look_up(invocation)
        for prompt in invocation.prompts:
            for run in prompt.runs:
                if run.lost or run.outcome is Outcome.RUNNING:
                    yield from (items.name_of_event(event, prompt, run) for event in items.EVENTS)

    def accounts(self, invocation: Invocation, times: Times, has_every_prompt: bool) -> Iterator[Account]:
        """In the order of their prompts, and those with a shared remainder last."""
        if invocation.session in self._sent_with_a_main_file and remains.has_only_agents(invocation):
            return
        cut_short: set[str] = set()
        if self._names:
            invocation, cut_short = remains.as_it_was_sent(invocation, self._names, has_every_prompt)
        for account in self._accounts(invocation, times):
            if not any(each.owner.id in cut_short and not each.is_new for each in account.prompts):
                yield account

    def _accounts(self, invocation: Invocation, times: Times) -> Iterator[Account]:
        first_seen = min(self._owed_since.get(invocation.session, times.now), times.now)
        blank = Account(invocation, times._replace(backfill_before=first_seen - DAY), (), self._names)
        prompts = identity.with_side_calls_where_they_were_sent(invocation.prompts, self._entries)
        prompts = [prompt for prompt in prompts if not self._was_sent_as_several(invocation, prompt)]
        standings = self._standings(invocation, prompts)
        totals = {id: total for total in invocation.totals for id in total.prompts}
        for id, standing in standings.items():
            if _has_a_truer_total(invocation, standing):
                standings[id] = standing._replace(owner=standing.owner._replace(unattributed=None))
                totals.pop(id, None)
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for id, standing in standings.items():
            if id in totals:
                groups[totals[id].id].append(id)
            else:
                groups[(standing.shared or standing.entry).subject.prompt].append(id)
        remainders = {remainder.id: remainder for remainder in invocation.remainders}
        for ids in groups.values():
            account = blank._replace(prompts=[standings[id] for id in ids])
            if total := totals.get(ids[0]):
                account = self._with_total(account, total, remainders.pop(total.id, None))
            yield account
        for total in invocation.totals:
            if total.id in remainders:
                yield self._with_total(blank, total, remainders[total.id])

    def _was_sent_as_several(self, invocation: Invocation, prompt: Prompt) -> bool:
        """Output runs its prompts into one, and the transcripts do not."""
        if not is_stand_in(invocation, prompt) or self._current(prompt.id):
            return False
        same = self._alike(invocation, prompt)
        if len(same) != 1 or not _is_a_lone_result(invocation, prompt):
            return len(same) > 1
        if not (invocation.result and invocation.result.counters):
            return False  # An older total has so many calls that no transcript shows that its size says nothing.
        # Prompts that were sent before their total was known: only the last is marked with anything of its result.
        room = prompt.total().usage.input - same[0].amount.usage.input
        others = [each for each in self._namesakes[prompt.session] if each is not same[0]]
        return not same[0].subject.total and any(0 < each.amount.usage.input <= room for each in others)

    def _alike(self, invocation: Invocation, prompt: Prompt) -> list[Entry]:
        """The entries that are of it, under another id."""
        namesakes = self._namesakes.get(prompt.session)
        if not namesakes:
            return []
        marked = _subject(invocation, prompt)._replace(marks=marks_of(invocation, prompt))
        return [each for each in namesakes if are_of_one_prompt(marked, each.subject)]

    def _with_total(self, account: Account, total: Total, remainder: SharedRemainder | None) -> Account:
        ids = _rest_ids(total)
        earlier = [entry for id in ids[:-1] if (entry := self._current(id))]
        last = self._current(ids[-1])
        if remainder and (old := version_1.of_remainder(remainder, ids[-1], self._names)):
            last = Entry.merged([old, last]) if last else old
        rest = None
        if remainder:
            blank = Entry(SentPrompt(ids[-1], remainder.session, round=self._round))
            rest = Standing(remainder, last or blank, is_new=last is None)
        elif last:
            earlier.append(last)
        return account._replace(has_total=True, rest=rest, earlier_rests=earlier)

    def _current(self, id: str) -> Entry | None:
        entry = self._entries.get(id)
        if entry and self._is_current(entry):
            return entry
        return None

    def _standings(self, invocation: Invocation, prompts: Sequence[Prompt]) -> dict[str, Standing[Prompt]]:
        """By prompt. Those that were sent as one, from their output, stay one."""
        own_ids = {prompt.id for prompt in invocation.prompts}
        standings = {}
        sent_as: dict[str, tuple[Entry, list[Prompt]]] = {}  # By the entry's id.
        for prompt in prompts:
            entry = self._own_entry(prompt)
            alike = [] if entry else self._alike(invocation, prompt)
            if other := next((each for each in alike if each.subject.prompt not in own_ids), None):
                sent_as.setdefault(other.subject.prompt, (other, []))[1].append(prompt)
            else:
                standings[prompt.id] = self._standing(invocation, prompt, entry)
        for entry, parts in sent_as.values():
            marks = [mark for part in parts for mark in marks_of(invocation, part)]
            standing = self._standing(invocation, reduce(identity.as_one, parts), entry)
            standings[parts[0].id] = standing._replace(marks=marks)
        return {prompt.id: standings[prompt.id] for prompt in prompts if prompt.id in standings}

    def _own_entry(self, prompt: Prompt) -> Entry | None:
        entry = self._current(prompt.id)
        if old := version_1.of_prompt(prompt, self._names):
            return Entry.merged([old, entry]) if entry else old
        return entry

    def _standing(self, invocation: Invocation, prompt: Prompt, entry: Entry | None) -> Standing[Prompt]:
        names = remains.names_to_record(prompt)
        if not entry:
            return Standing(prompt, Entry(_subject(invocation, prompt)._replace(round=self._round)), names=names)
        namesakes = self._namesakes.get(prompt.session, [])
        shared = next((each for each in namesakes if each.subject.prompt == entry.subject.shares), None)
        return Standing(identity.as_first_sent(prompt, entry), entry, is_new=False, shared=shared, names=names)


def _subject(invocation: Invocation, prompt: Prompt) -> SentPrompt:
    return SentPrompt(prompt.id, prompt.session, is_stand_in=is_stand_in(invocation, prompt))


def _is_a_lone_result(invocation: Invocation, prompt: Prompt) -> bool:
    return is_stand_in(invocation, prompt) and not any(prompt.calls())


def _has_a_stand_in(invocation: Invocation) -> bool:
    return any(is_stand_in(invocation, prompt) for prompt in invocation.prompts)


def _has_a_truer_total(invocation: Invocation, standing: Standing[Prompt]) -> bool:
    """A lone result's total can include the session's earlier invocations, and nothing in it says so."""
    subject = standing.entry.subject
    if subject.total is None or not _is_a_lone_result(invocation, standing.owner):
        return False
    return has_calls(subject.marks) or not subject.is_stand_in


def _rest_ids(total: Total) -> list[str]:
    """A shared remainder is recorded by the last prompt that it covers, since a fork's total has another id."""
    return [f"after {id}" for id in total.prompts or [total.id]]


def _entry_ids(invocation: Invocation) -> Iterator[str]:
    yield from (prompt.id for prompt in invocation.prompts)
    for total in invocation.totals:
        yield from _rest_ids(total)
