"""What came of a delivery."""

import math
import threading
from collections.abc import Iterable

from subagent_otel.deliver.destinations.base import About, Destination, Parcel
from subagent_otel.deliver.planning import Reading
from subagent_otel.errors import Problem
from subagent_otel.frozen import Frozen
from subagent_otel.notes import Notes


class SentTrace(Frozen):
    about: About
    items: int


class Receipt:
    """What one destination took."""

    def __init__(self, destination: Destination, listed: int | None) -> None:
        self.destination = destination
        self.listed: list[SentTrace] = []  # The first few.
        self.traces = 0
        self.items = 0
        self.subagents = 0
        self.lost = 0
        self.oldest_backfill = math.inf
        self.failures: list[Problem] = []
        self.warnings: list[str] = []
        self.takes_only_traces = False
        self.was_left_to_another = False  # Another sender with the same inputs was already waiting.
        self._most_listed = listed
        self._last_prompt = ""

    def count(self, parcel: Parcel) -> None:
        """The parcels of one trace come one after the other."""
        about = parcel.about
        if about.prompt != self._last_prompt:
            self._last_prompt = about.prompt
            self.traces += 1
            self.subagents += about.subagents
            self.lost += about.lost
            if len(self.listed) != self._most_listed:
                self.listed.append(SentTrace(about, 0))
        self.items += len(parcel.items)
        self.oldest_backfill = min(self.oldest_backfill, parcel.backfill or math.inf)
        if len(self.listed) == self.traces:
            self.listed[-1] = SentTrace(about, self.listed[-1].items + len(parcel.items))


class DeliveryReport:
    def __init__(self, destinations: Iterable[Destination], listed: int | None) -> None:
        self.receipts = {each.kind: Receipt(each, listed) for each in destinations}
        self.notes = Notes()
        self._problems: dict[str, Problem] = {}
        self._readings: dict[str, Reading] = {}
        self._lock = threading.Lock()

    def add_readings(self, readings: Iterable[Reading]) -> None:
        """Several senders can read the same input."""
        with self._lock:
            for reading in readings:
                if reading.notes and reading.name not in self._readings:
                    self.notes.merge(reading.notes)
                self._readings[reading.name] = reading._replace(notes=None)
                self.add_problems(reading.problems)

    def add_problems(self, problems: Iterable[Problem]) -> None:
        self._problems.update({str(problem): problem for problem in problems})

    @property
    def problems(self) -> list[Problem]:
        """Inputs that could not be used."""
        return list(self._problems.values())

    @property
    def inputs(self) -> int:
        return len(self._readings)

    @property
    def sessions(self) -> int:
        return sum(reading.sessions for reading in self._readings.values())

    @property
    def waiting(self) -> int:
        return sum(reading.waiting for reading in self._readings.values())

    @property
    def in_doubt(self) -> int:
        return sum(reading.in_doubt for reading in self._readings.values())

    @property
    def traces(self) -> Receipt | None:
        """That of the destination that takes spans."""
        return self.receipts.get("traces") or self.receipts.get("file")

    @property
    def failures(self) -> list[Problem]:
        """A backend that is down is told of once, and not for each signal."""
        receipts = list(self.receipts.values())
        if self.traces and self.traces.failures:
            receipts = [each for each in receipts if not each.destination.follows_traces]
        return list({str(failure): failure for receipt in receipts for failure in receipt.failures}.values())

    @property
    def takes_only_traces(self) -> bool:
        return any(receipt.takes_only_traces for receipt in self.receipts.values())

    @property
    def was_left_to_another(self) -> bool:
        return any(receipt.was_left_to_another for receipt in self.receipts.values())

    @property
    def owes_more(self) -> bool:
        return bool(self.failures) or self.takes_only_traces or self.was_left_to_another

    @property
    def warnings(self) -> list[str]:
        troubles = [receipt.destination.ledger.database.trouble for receipt in self.receipts.values()]
        troubles += [warning for receipt in self.receipts.values() for warning in receipt.warnings]
        return list(dict.fromkeys(filter(None, troubles)))
