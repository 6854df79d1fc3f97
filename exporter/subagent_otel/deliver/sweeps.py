"""When a hook may look at its own session alone. A sweep is its look at every session, for what others left behind."""

import os
import time
from collections.abc import Sequence

from subagent_otel.deliver.destinations.base import Destination
from subagent_otel.deliver.memos import note, recall
from subagent_otel.frozen import Frozen
from subagent_otel.read.glance import stamp_of_sessions
from subagent_otel.read.reader import Reader, Source

_HOLDS_FOR = 900.0  # Seconds. A session with no hook and no process can be written to unseen.
# Up to these, a sweep costs less than the hook's start does, and every hook makes one.
_FEW_FILES = 300
_FEW_BYTES = 50_000_000


class Sweep(Frozen):
    """One that left nothing owed of what ended `since` then."""

    time: float
    stamp: str
    since: float
    sessions: tuple[str, ...] = ()  # The hook's own, and those that go with it.
    modified: float = 0.0  # When they had last been written to.


class _Failure(Frozen):
    time: float


class Sweeps:
    """Of the hooks of one transcript."""

    def __init__(self, reader: Reader, transcript: str, destinations: Sequence[Destination]) -> None:
        self._reader = reader
        self._transcript = transcript
        self._destinations = destinations

    def begin(self, since: float) -> Sweep:
        """Before the sessions are listed."""
        return Sweep(time.time(), self._stamp(), since)

    def _stamp(self) -> str:
        return stamp_of_sessions(self._reader.history, self._transcript)

    def last(self) -> Sweep | None:
        """Unless a session or a process has come or gone since, or any hook has failed to send."""
        sweeps = {self._last_for(destination) for destination in self._destinations}
        sweep = sweeps.pop() if len(sweeps) == 1 else None
        if sweep and 0 <= time.time() - sweep.time < _HOLDS_FOR and sweep.stamp == self._stamp():
            return sweep
        return None

    def _last_for(self, destination: Destination) -> Sweep | None:
        sweep = recall(destination, self._transcript, Sweep)
        if sweep and (failure := recall(destination, "", _Failure)) and failure.time >= sweep.time:
            return None
        return sweep

    def own_source(self, sweep: Sweep) -> Source | None:
        """None where it takes a listing of the project to tell."""
        return self._reader.find_only(os.path.dirname(self._transcript), sweep.sessions, sweep.modified)

    def note_success(self, sweep: Sweep, own: Source) -> None:
        sweep = sweep._replace(sessions=own.members, modified=own.modified)
        alone = self.own_source(sweep)
        if alone and set(alone.paths) >= set(own.paths):  # Old versions name an agent's file after no session.
            for destination in self._destinations:
                note(destination, self._transcript, sweep)

    def note_failure(self) -> None:
        for destination in self._destinations:
            note(destination, "", _Failure(time.time()))


def are_many(sources: Sequence[Source]) -> bool:
    return sum(len(each.files) for each in sources) > _FEW_FILES or sum(each.size for each in sources) > _FEW_BYTES
