"""Send, then record: one request after another, each recorded as soon as it is taken."""

from collections.abc import Sequence

from subagent_otel.deliver.destinations.base import Destination, Parcel, entries_of
from subagent_otel.deliver.refusals import Refusals
from subagent_otel.deliver.replies import SEE_ITS_LOG, BackendReply, OnlyTraces, Status, Undelivered
from subagent_otel.deliver.report import Receipt
from subagent_otel.deliver.retries import Asker
from subagent_otel.text import plural

_MAX_OVERSIZED = 50


class Dispatch:
    """Its caller holds the destination's lock. It raises `Undelivered` when it is no use sending more."""

    def __init__(self, destination: Destination, receipt: Receipt) -> None:
        self.asker = Asker(destination)
        self._destination = destination
        self._receipt = receipt
        self._refusals = Refusals(destination, receipt)
        self._offered = 0
        self._rejected = 0  # Of requests that were taken in part.
        self._was_probed = False

    @property
    def has_sent_all(self) -> bool:
        """Whether nothing that it was given is still owed."""
        return not self._refusals

    def send(self, parcels: Sequence[Parcel]) -> None:
        self._offered += self._destination.count(parcels)
        for request in self._destination.requests(parcels):
            taken = self._receipt.items
            self._send(request)
            if self._receipt.items > taken:
                self._refusals.blame_the_traces(request)
        self._refusals.record_what_was_too_old()

    def probe(self) -> None:
        """Raises unless the destination takes an empty request."""
        self._raise_unless_taken(self.asker.ask([]))
        self._was_probed = True

    def close(self) -> None:
        """What was refused is told even if a later request failed."""
        self._destination.close()
        if self._rejected:
            counts = f"{self._rejected:,} of {plural(self._offered, self._destination.noun)}"
            step = "See its log. They are not sent again unless you add --again."
            self._receipt.failures.append(Undelivered(f"{self._destination} rejected {counts}. {step}"))
        self._refusals.conclude()

    def _send(self, parcels: Sequence[Parcel]) -> None:
        if refusal := self._try(parcels):
            self._isolate(parcels, refusal)

    def _try(self, parcels: Sequence[Parcel]) -> BackendReply | None:
        """Returns the reply if it found them invalid."""
        reply = self.asker.ask(parcels)
        if reply.status is Status.INVALID and self._destination.may_refuse_some:
            return reply
        if reply.status in (Status.TOO_LARGE, Status.OVERLOADED) and not _is_one_item(parcels):
            for half in _halves(parcels):
                self._send(half)
        elif reply.status is Status.TOO_LARGE and len(self._refusals) < _MAX_OVERSIZED:
            self._refusals.add(parcels[0], reply)  # It will never fit, and must not hold up the rest.
        else:
            self._raise_unless_taken(reply)
            self._record(parcels, reply.rejected)
        return None

    def _raise_unless_taken(self, reply: BackendReply) -> None:
        if reply.status is Status.ONLY_TRACES:
            raise OnlyTraces(reply.what)
        if reply.status is not Status.TAKEN:
            raise self._destination.failure(reply)

    def _isolate(self, parcels: Sequence[Parcel], reply: BackendReply) -> None:
        """Halves what was refused until the rest is taken. It stops at a trace of which both halves are refused."""
        if not self._was_probed:
            self.probe()  # Else it refuses everything, and all stays owed.
        if _is_one_item(parcels) or (len(parcels) == 1 and parcels[0].backfill):
            self._refusals.add(parcels[0], reply)
        elif len(parcels) > 1:
            for half in _halves(parcels):
                self._send(half)
        else:
            refused = [(half, refusal) for half in _halves(parcels) if (refusal := self._try(half))]
            if len(refused) == 2:
                self._refusals.add(parcels[0], reply)
            elif refused:
                self._isolate(*refused[0])

    def _record(self, parcels: Sequence[Parcel], rejected: int) -> None:
        """A reply does not say which it rejected. So unless that is all, to send again would repeat the rest."""
        if rejected >= self._destination.count(parcels):
            for parcel in parcels:
                self._refusals.add(parcel, BackendReply(Status.INVALID, "rejected all of them", SEE_ITS_LOG))
            return
        if rejected and parcels[0].backfill:
            self._refusals.note_too_old(parcels[-1].backfill)
        else:
            self._rejected += rejected
        for parcel in parcels:
            self._receipt.count(parcel)
        names = [item.name for parcel in parcels for item in parcel.items if item.name]
        names += [name for parcel in parcels for name in parcel.names]
        self._destination.ledger.record(entries_of(parcels), names)


def _is_one_item(parcels: Sequence[Parcel]) -> bool:
    return len(parcels) == 1 and len(parcels[0].items) == 1


def _halves(parcels: Sequence[Parcel]) -> list[Sequence[Parcel]]:
    if len(parcels) == 1:
        return [[half] for half in parcels[0].halves()]
    middle = len(parcels) // 2
    return [parcels[:middle], parcels[middle:]]
