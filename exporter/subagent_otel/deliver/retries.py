"""Asking a destination until it has answered, or it is clear that it will not for now."""

import time
from collections.abc import Sequence

from subagent_otel.deliver.destinations.base import Destination, Parcel
from subagent_otel.deliver.replies import BackendReply, Status, Undelivered
from subagent_otel.store.ledger import Pace

_PAUSES = {Status.UNREACHABLE: (0.25, 0.75, 1.5), Status.BUSY: (0.5, 1.0, 2.0, 4.0)}
_MAX_WAIT = 60.0  # For one request, where the destination says how long to wait. A longer wait is a later sender's.
_MAX_PAUSE = 86400.0
# A request that timed out may have been taken, so a destination that is slow is given longer, and not the same again.
_ROOM = 3
_MAX_STRETCH = 15


def paused(destination: Destination, pace: Pace, answer: str = "") -> Undelivered:
    until = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(pace.not_before))
    return Undelivered(
        f"{destination}{answer} asked for a pause until {until}. What is owed goes with the first send after that."
    )


class Asker:
    """What it learns of a destination's pace is recorded, so that later senders keep to it too."""

    def __init__(self, destination: Destination) -> None:
        self.has_waited = False  # As the destination asked. The files may have changed meanwhile.
        self._destination = destination
        self._pace = destination.ledger.pace()

    def ask(self, parcels: Sequence[Parcel]) -> BackendReply:
        waited = 0.0
        faults = 0
        asked = ""
        while True:
            waited += self._keep_away(_MAX_WAIT - waited, asked)
            reply = self._attempt(parcels)
            pauses = _PAUSES.get(reply.status, ())
            if pauses and reply.wait:
                asked = f" {reply.what}, and"
            elif faults < len(pauses):
                time.sleep(pauses[faults])
                faults += 1
            else:
                return reply

    def _keep_away(self, at_most: float, asked: str) -> float:
        """Returns how long that was."""
        pause = self._pace.not_before - time.time()
        if pause <= 0:
            return 0.0
        if pause > at_most:
            raise paused(self._destination, self._pace, asked)
        time.sleep(pause)
        self.has_waited = True
        return pause

    def _attempt(self, parcels: Sequence[Parcel]) -> BackendReply:
        usual = self._destination.timeout
        timeout = min(max(usual, _ROOM * self._pace.slowest), _MAX_STRETCH * usual)
        start = time.monotonic()
        reply = self._destination.request(parcels, timeout)
        took = time.monotonic() - start
        not_before = 0.0
        if reply.status in _PAUSES and reply.wait:
            not_before = time.time() + min(max(reply.wait, _PAUSES[Status.BUSY][0]), _MAX_PAUSE)
        pace = Pace(not_before, took if _ROOM * took > usual else 0.0, reply.status is Status.ONLY_TRACES)
        if pace != self._pace:
            self._pace = pace
            self._destination.ledger.record_pace(pace)
        return reply
