"""What the delivery service asks of a destination."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from subagent_otel.deliver.accounting.account import Account
from subagent_otel.deliver.replies import DEFAULT_TIMEOUT, BackendReply, Undelivered
from subagent_otel.frozen import Frozen
from subagent_otel.model import Prompt, SharedRemainder
from subagent_otel.store.entries import Entry, Item, SentPrompt
from subagent_otel.store.ledger import Ledger

MAX_BYTES = 700_000  # Grafana Cloud can refuse 1 MB, and a Collector reads lines of up to 1 MiB from a file.


class About(Frozen):
    """Which trace a parcel is of, for people to read."""

    prompt: str
    session: str
    trace: str
    subagents: int = 0
    lost: int = 0

    @staticmethod
    def of(owner: Prompt | SharedRemainder, trace: str) -> "About":
        if isinstance(owner, SharedRemainder):
            return About(owner.id, owner.session, trace)
        return About(owner.id, owner.session, trace, len(owner.subagents), len(owner.losses))


class Parcel(Frozen):
    """Some of what one trace owes to a destination. It fits in a request, and it pickles."""

    about: About
    subject: SentPrompt
    items: Sequence[Item]  # For each of its contents: what is recorded once that is taken.
    contents: Any  # Whatever `Destination.request` needs. It can be sliced as `items` can.
    size: int = 0  # About how many bytes it adds to a request.
    backfill: float = 0.0  # Its own time, if it is so old that a backend may well refuse it.
    names: Sequence[str] = ()  # Recorded with it, beside those of its items.

    def halves(self) -> "tuple[Parcel, Parcel]":
        middle = len(self.items) // 2
        return self._part(slice(0, middle)), self._part(slice(middle, len(self.items)))

    def _part(self, which: slice) -> "Parcel":
        return self._replace(items=self.items[which], contents=self.contents[which], size=self.size // 2)


def entries_of(parcels: Sequence[Parcel]) -> list[Entry]:
    """What is recorded of them: an entry for each prompt."""
    by_subject = groupby(parcels, lambda parcel: parcel.subject)
    entries = [Entry.of(subject, [item for each in same for item in each.items]) for subject, same in by_subject]
    return [entry for entry in entries if entry.keys or entry.runs or entry.figures]


class Destination(ABC):
    """`owed` may run in a worker, so a destination pickles until its first request."""

    kind: str  # Its name in a report.
    noun: str  # What it takes one of.
    timeout = DEFAULT_TIMEOUT
    # Slow imports, which wait until something is owed: those that `owed` needs, and those that `request` does.
    modules_to_plan: Sequence[str] = ()
    modules_to_send: Sequence[str] = ()
    keeps_order = False  # It must be given traces in the order of their inputs.
    may_refuse_some = False  # It can find one trace invalid and take the others. A request with no parcels is valid.
    variant = ""  # Names any option by which the same files owe it something else.
    follows_traces = False  # Nobody named it: it is wherever the traces go.

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.since = 0.0  # What ended before this is not its concern.
        self.round = 0.0  # If it is set, what was sent before this time is owed again.
        self.reads_all_again = False  # Even files from which nothing was owed.

    @abstractmethod
    def owed(self, account: Account) -> Iterable[Parcel]:
        """What it does not have yet."""

    @abstractmethod
    def request(self, parcels: Sequence[Parcel], timeout: float) -> BackendReply:
        """One attempt. The service retries, splits and records."""

    def requests(self, parcels: Sequence[Parcel]) -> Iterable[Sequence[Parcel]]:
        """Parcels that would fit in one request, in the groups that may share one."""
        return [parcels]

    def count(self, parcels: Sequence[Parcel]) -> int:
        """As the destination counts what it rejects."""
        return sum(len(parcel.items) for parcel in parcels)

    def send_again(self) -> None:  # noqa: B027
        """From now on, what was sent before is owed again, if it is harmless to repeat."""

    def close(self) -> None:  # noqa: B027
        """Let go of any connection. A later request opens another."""

    def failure(self, reply: BackendReply) -> Undelivered:
        """It is no use sending more."""
        return Undelivered(f"{self} {reply.what}. {reply.next_step}")
