"""What a destination would not take, though it takes other things: telling of it, and when to stop asking."""

import time
from collections import defaultdict
from collections.abc import Iterable

from subagent_otel.deliver.destinations.base import About, Destination, Parcel, entries_of
from subagent_otel.deliver.replies import BackendReply, Status, Undelivered
from subagent_otel.deliver.report import Receipt
from subagent_otel.text import plural

# Each in another delivery, and only where nothing beside it was taken: a backend that is being restarted or set up can
# refuse what is valid.
_TRIES = 3
_NAMED = 10
_TO_RETRY = "add --retry-refused to `subagent-otel export`"


class Refusals:
    def __init__(self, destination: Destination, receipt: Receipt) -> None:
        self._destination = destination
        self._receipt = receipt
        self._parcels: defaultdict[About, list[Parcel]] = defaultdict(list)
        self._replies: dict[About, BackendReply] = {}
        self._invalid: set[About] = set()
        self._too_old: list[Parcel] = []  # Not yet recorded.
        self._too_old_times: set[float] = set()  # The oldest and the newest.

    def __len__(self) -> int:
        """Without a backfill's, which are expected."""
        return sum(map(len, self._parcels.values()))

    def add(self, parcel: Parcel, reply: BackendReply) -> None:
        if parcel.backfill:
            self._too_old.append(parcel)
            self.note_too_old(parcel.backfill)
        else:
            self._parcels[parcel.about].append(parcel)
            self._replies[parcel.about] = reply

    def blame_the_traces(self, request: Iterable[Parcel]) -> None:
        """Part of the request was taken. So any other part is invalid, and OTLP forbids sending that again."""
        self._invalid.update(parcel.about for parcel in request if parcel.about in self._parcels)

    def note_too_old(self, moment: float) -> None:
        times = {moment, *self._too_old_times}
        self._too_old_times = {min(times), max(times)}

    def record_what_was_too_old(self) -> None:
        """It will not get any younger."""
        if self._too_old:
            self._destination.ledger.record_refused(entries_of(self._too_old))
            self._too_old = []

    def conclude(self) -> None:
        if self._too_old_times:
            self._receipt.warnings.append(self._of_the_backfill())
        # A destination that refuses several traces and takes none may be at fault itself.
        is_the_traces_fault = self._receipt.items > 0 or len(self._parcels) == 1
        for number, about in enumerate(self._parcels):
            is_final = is_the_traces_fault and self._count_a_try(about)
            if number < _NAMED:
                self._receipt.failures.append(self._of_a_trace(about, is_final))
        if len(self._parcels) > _NAMED:
            more = plural(len(self._parcels) - _NAMED, "more trace")
            self._receipt.failures.append(Undelivered(f"{self._destination} refused {more}."))

    def _count_a_try(self, about: About) -> bool:
        """Returns whether that was the last."""
        ledger = self._destination.ledger
        names = [f"refused {number} {about.prompt}" for number in range(1, _TRIES)]
        tries = len(ledger.names(names)) + 1
        if tries < _TRIES and about not in self._invalid and self._replies[about].status is not Status.TOO_LARGE:
            ledger.record(names=names[:tries])
            return False
        ledger.record_refused(entries_of(self._parcels[about]))
        return True

    def _of_a_trace(self, about: About, is_final: bool) -> Undelivered:
        reply = self._replies[about]
        count = plural(self._destination.count(self._parcels[about]), self._destination.noun)
        future = f"That is not sent again unless you {_TO_RETRY}." if is_final else "That stays owed."
        return Undelivered(
            f"{self._destination} refused {count} of trace {about.trace} (session {about.session}): "
            f"it {reply.what}. {reply.next_step} {future}"
        )

    def _of_the_backfill(self) -> str:
        days = [time.strftime("%Y-%m-%d", time.localtime(moment)) for moment in sorted(self._too_old_times)]
        return (
            f"{self._destination} refused old gauges, from {' to '.join(dict.fromkeys(days))}, so the dashboard lacks "
            f"them. Let it take old samples (in Prometheus, out_of_order_time_window), and {_TO_RETRY}."
        )
