"""Delivering from sessions as they are written."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from subagent_otel.deliver.accounting.account import DAY
from subagent_otel.deliver.alerts import GRACE
from subagent_otel.deliver.destinations.base import Destination
from subagent_otel.deliver.history import WatchedHistory
from subagent_otel.deliver.inputs import Contents, Input, IsDone, Look, input_of, load_source
from subagent_otel.deliver.memos import bookmark_of, move_bookmark
from subagent_otel.deliver.passages import Passage, Passages
from subagent_otel.deliver.report import DeliveryReport
from subagent_otel.deliver.service import deliver
from subagent_otel.errors import Problem
from subagent_otel.model import Outcome
from subagent_otel.read.reader import Changes, Reader, Source

_GRACES = 4  # Looks after each write, since a file's clock and its lines' can differ.
_MAX_PAUSE = 30.0
_KEPT_AFTER_ITS_END = 10.0  # Seconds, in which every destination that is well will have read it.


class _Followed:
    """One source. Destinations share their readings of it, for as long as it is open."""

    def __init__(self, reader: Reader, source: Source, since: float) -> None:
        self.source = source
        self.since = since
        self.passages: Passages | None = Passages(reader)
        self._reader = reader
        self._input: Input | None = None
        self._ended_at = math.inf  # The time of the last look at it, if that found it ended.

    @property
    def input(self) -> Input:
        """Made once for all destinations, since that takes a pass over its files."""
        input = self._input
        if not input or input.source is not self.source:
            input = self._input = input_of(self.source, self.since)
        return input._replace(source=self)

    def read(self, destination: Destination, input: Input) -> Passage:
        source = self.source
        passages = self.passages
        if not passages:
            return Passage(source, None, load_source(self._reader, source))
        passage = passages.read(destination.kind, source, bookmark_of(destination, input))
        if all(invocation.ended for invocation in passage.contents.invocations):
            self._ended_at = passage.contents.seen_at
        return passage

    def has_ended(self, now: float) -> bool:
        return self._ended_at == self.source.seen_at and now - self._ended_at >= _KEPT_AFTER_ITS_END

    def close(self) -> None:
        self.passages = None


class _Outbox:
    """The sources that may owe one destination something. Its thread delivers them, for as long as that takes."""

    queue = None

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self._lock = threading.Lock()
        self._changed: dict[str, _Followed] = {}
        self._taken: dict[str, _Followed] = {}  # Looked at, and not yet known to be delivered.
        self._inputs: dict[_Followed, Input] = {}  # Of the last look.
        self._shortened: dict[_Followed, Passage] = {}  # Those that were read, and have a later bookmark.
        self._wake = threading.Event()

    def add(self, followed: _Followed) -> None:
        with self._lock:
            self._changed[followed.source.name] = followed
            self._wake.set()

    def look(self, is_done: IsDone) -> Look:
        with self._lock:
            self._taken |= self._changed
            self._changed = {}
            self._wake.clear()
        self._inputs = {each: each.input for each in self._taken.values()}
        return Look(list(self._inputs.values()))

    def load(self, source: _Followed) -> Contents:
        passage = source.read(self.destination, self._inputs[source])
        if passage.shorter:
            self._shortened[source] = passage
        return passage.contents

    def run(self, tell: Callable[[DeliveryReport], None]) -> None:
        pause = 0.0
        while self._taken or self._wake.wait():
            report = deliver(self, [self.destination])
            tell(report)
            self._move_bookmarks()
            if report.owes_more:
                pause = min(2 * pause or 1.0, _MAX_PAUSE)
                time.sleep(pause)
            else:
                pause = 0.0
                self._taken = {}

    def _move_bookmarks(self) -> None:
        for followed, passage in self._shortened.items():
            move_bookmark(self.destination, self._inputs[followed], passage)
        self._shortened = {}
        self._inputs = {}


class Watch:
    def __init__(
        self, reader: Reader, paths: Sequence[str], destinations: Sequence[Destination], time_limits: Sequence[float]
    ) -> None:
        self._reader = reader
        self._time_limits = time_limits
        self._outboxes = [_Outbox(destination) for destination in destinations]
        self._follower = reader.follow(paths, self._stage)
        self._followed: dict[str, _Followed] = {}
        self._since: dict[str, float] = {}  # For each source that was there at the start: from when it counts.
        self._crashes: list[BaseException] = []
        self._at_the_start = self._follower.at_the_start()

    @property
    def roots(self) -> Sequence[str]:
        return self._follower.roots

    def run(
        self,
        stop: threading.Event,
        tell: Callable[[DeliveryReport], None],
        warn: Callable[[Problem], None],
        new_files_since: float = math.inf,
        history: WatchedHistory | None = None,
    ) -> None:
        """Until `stop` is set. A crash ends it too, so that a supervisor can start it again."""
        for outbox in self._outboxes:
            self._start(partial(outbox.run, tell), stop)
        for source in self._at_the_start.sources:
            self._since[source.name] = self._counts_since(source)
        self._take_up(self._at_the_start, warn, new_files_since)
        self._at_the_start = Changes()
        if history:
            self._start(partial(history.run, stop, self._offer_the_gone), stop)
        for changes in self._follower.changes(stop):
            self._take_up(changes, warn, new_files_since)
            if history:
                self._tell_the_history(history, changes)
        if history:
            history.store_changes()
        if self._crashes:
            raise self._crashes[0]

    def _start(self, work: Callable[[], None], stop: threading.Event) -> None:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                self._crashes.append(error)
                stop.set()

        threading.Thread(target=run, daemon=True).start()

    def _tell_the_history(self, history: WatchedHistory, changes: Changes) -> None:
        followed = [self._followed.get(source.name) for source in changes.sources]
        for each in filter(None, followed):
            if each.passages:
                history.note_change(each.source, each.passages)
        if changes.closed or not all(followed):
            history.look_at_everything()

    def _offer_the_gone(self, sources: Sequence[Source]) -> None:
        for source in sources:
            followed = _Followed(self._reader, source, since=math.inf)
            followed.close()
            for outbox in self._outboxes:
                if source.modified >= outbox.destination.since:
                    outbox.add(followed)

    def _stage(self, source: Source) -> Hashable:
        age = source.seen_at - source.modified
        beats = tuple(source.seen_at // max(limit / 10, 0.5) for limit in self._time_limits if age < 2 * limit + 5)
        return min(age // GRACE, _GRACES), age >= DAY, beats

    def _counts_since(self, source: Source) -> float:
        # Whatever is newer than its last write came after we began, whatever the clocks say.
        times = [source.modified + 0.01]
        if source.live:
            # An agent that is stuck has written nothing since, and is the very reason to watch.
            invocations = self._reader.load([source]).invocations
            runs = (run for each in invocations for prompt in each.prompts for run in prompt.runs)
            times += [run.end for run in runs if run.outcome is Outcome.RUNNING]
        return min(times)

    def _take_up(self, changes: Changes, warn: Callable[[Problem], None], new_files_since: float) -> None:
        for problem in changes.problems:
            warn(problem)
        for source in changes.sources:
            self._offer(source, self._since.get(source.name, new_files_since))
        now = time.time()
        ended = [name for name, followed in self._followed.items() if followed.has_ended(now)]
        for name in [*changes.closed, *ended]:
            if followed := self._followed.pop(name, None):
                followed.close()

    def _offer(self, source: Source, since: float) -> None:
        followed = self._followed.get(source.name) or _Followed(self._reader, source, since)
        followed.source = source
        for outbox in self._outboxes:
            if source.live or source.modified >= min(since, outbox.destination.since):
                self._followed[source.name] = followed
                outbox.add(followed)
