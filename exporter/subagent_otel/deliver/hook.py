"""What a hook delivers from: the session that it fired in, and what an outage or a killed process left behind."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from subagent_otel.deliver.alerts import GRACE
from subagent_otel.deliver.destinations.base import Destination
from subagent_otel.deliver.history import keep_what_is_new
from subagent_otel.deliver.inputs import Contents, Input, IsDone, Look, Queue, input_of, load_source
from subagent_otel.deliver.memos import bookmark_of, move_bookmark
from subagent_otel.deliver.passages import Passage, Passages, is_long
from subagent_otel.deliver.report import DeliveryReport
from subagent_otel.deliver.sweeps import Sweep, Sweeps, are_many
from subagent_otel.model import Prompt
from subagent_otel.read.bookmark import Bookmark
from subagent_otel.read.reader import Reader, Source
from subagent_otel.settings import Settings
from subagent_otel.store.database import Database
from subagent_otel.store.ledger import Ledger

_EXIT_WAIT = 30.0
_LAST_LINE_WAIT = 3.0  # In a terminal, Stop fires before the reply is written.
_REST_WAIT = 150.0


class SessionEvent(NamedTuple):
    """Its fields are named as Claude Code names them."""

    hook_event_name: str = ""
    session_id: str = ""
    transcript_path: str = ""
    reason: str = ""

    @property
    def ends_its_process(self) -> bool:
        """After /clear or /resume the process goes on, and its agents with it."""
        return self.hook_event_name == "SessionEnd" and self.reason not in ("clear", "resume")


class HookInputs:
    def __init__(self, reader: Reader, event: SessionEvent, destinations: Sequence[Destination]) -> None:
        self.prompt_began = time.time()  # When the prompt that the event is about began.
        self.since = 0.0  # What ended before this is owed to no destination.
        self._reader = reader
        self._event = event
        self._destinations = destinations
        self._transcript = os.path.expanduser(event.transcript_path)
        self._exits = Ledger(destinations[0].ledger.database if destinations else Database(""), "exits")
        self._waiting: set[str] = set()  # The ids of the session's prompts that were not ready at first.
        self._own: list[Source] = []  # At the last look.
        self._passages = Passages(reader)
        self._last_read: Passage | None = None  # Of its own session, to deliver from.
        self._sweeps = Sweeps(reader, self._transcript, destinations)
        self._last_sweep: Sweep | None = None  # An earlier hook's, while that spares this one its own.
        self._new_sweep: Sweep | None = None

    @property
    def must_sweep(self) -> bool:
        """Whether it looks at every session, and not only at its own."""
        return self._last_sweep is None or self._last_sweep.since > self.since

    @property
    def queue(self) -> Queue:
        """One that waits stands for all that come after it and would look at the same sessions."""
        history = os.path.join(os.path.realpath(self._reader.history), "")
        if self.must_sweep and os.path.realpath(self._transcript).startswith(history):
            return Queue(f"hook {history}", patience=0.0)
        return Queue(f"hook {self._transcript} {self.must_sweep}", patience=0.0)

    def await_last_lines(self) -> None:
        """Hooks fire before the last lines are written."""
        event = self._event
        deadline = time.monotonic() + _EXIT_WAIT
        while event.ends_its_process and self._is_live() and time.monotonic() < deadline:
            time.sleep(0.1)
        time.sleep(GRACE)
        if event.hook_event_name in ("Stop", "SubagentStop"):
            self._last_sweep = self._sweeps.last()
        self._look_at_its_own()
        if event.ends_its_process:  # A later hook may have to finish the job.
            self._exits.record(names=[_exit_of(source, event.session_id) for source in self._own])
        if event.hook_event_name != "SessionStart":
            prompts = self._own_prompts()
            self.prompt_began = max((prompt.main.start for prompt in prompts), default=self.prompt_began)
            self._waiting = {prompt.id for prompt in prompts if not prompt.ready}

    def await_rest(self) -> bool:
        """Returns whether a prompt has become ready. No hook fires when its quiet time has passed."""
        start = time.monotonic()
        while self._waiting and time.monotonic() - start < _REST_WAIT:
            self._look_at_its_own()
            waiting = [prompt for prompt in self._own_prompts() if prompt.id in self._waiting]
            if any(prompt.ready for prompt in waiting):
                return True
            if times := [prompt.ready_at for prompt in waiting if prompt.ready_at]:
                time.sleep(min(max(min(times) - time.time(), 0.1), _LAST_LINE_WAIT))
            elif self._event.hook_event_name == "Stop" and time.monotonic() - start < _LAST_LINE_WAIT:
                time.sleep(_LAST_LINE_WAIT / 3)
            else:
                break
        return False

    def _is_live(self) -> bool:
        return self._reader.is_live(self._event.session_id, self._transcript)

    def _look_at_its_own(self) -> list[Source]:
        last_sweep = self._last_sweep
        own = []
        if last_sweep and (source := self._sweeps.own_source(last_sweep)):
            own = [source]
        elif os.path.isfile(self._transcript):
            self._last_sweep = None
            sources = self._reader.find([self._transcript]).sources
            own = [source._replace(sessions=source.members) for source in sources if not source.output]
        self._own = own
        return own

    def _own_prompts(self) -> list[Prompt]:
        """At least the latest, and all that are not ready."""
        prompts: list[Prompt] = []
        for source in self._own:
            bookmarks = (bookmark_of(each, input_of(source), any_since=True) for each in self._destinations)
            passage = self._passages.read("hook", self._with_exits(source), next(filter(None, bookmarks), None))
            prompts += [prompt for invocation in passage.contents.invocations for prompt in invocation.prompts]
        return prompts

    def keep_own_session(self, settings: Settings) -> str:
        """As it was at the last look. Returns what went wrong with the history, if anything."""
        for source in self._own:
            return keep_what_is_new(settings, self._with_exits(source), self._passages)
        return ""

    def look(self, is_done: IsDone) -> Look:
        sweep = self._sweeps.begin(self.since)
        own = self._look_at_its_own()
        inputs = [self._input_of(source) for source in own]
        if own and not self.must_sweep:
            return Look(inputs)
        history = self._reader.find_below(self._reader.history)
        if are_many(history.sources) and not history.problems:
            self._new_sweep = sweep
        others = [source for source in history.sources if not any(source.name == each.name for each in own)]
        gone = self._reader.find_gone([*own, *others], self.since).sources
        return Look([*inputs, *map(input_of, [*others, *gone])], history.problems)

    def _is_its_own(self, source: Source) -> bool:
        return self._event.session_id in source.members or any(source.name == each.name for each in self._own)

    def _input_of(self, source: Source) -> Input:
        return input_of(source, self.prompt_began if self._is_its_own(source) else None)

    def _with_exits(self, source: Source) -> Source:
        sessions = {_exit_of(source, session): session for session in source.members}
        return source._replace(exited=frozenset(sessions[name] for name in self._exits.names(sessions)))

    def load(self, source: Source) -> Contents:
        source = self._with_exits(source)
        bookmark = self._bookmark_of_all(source)
        if self._is_its_own(source):
            passage = self._passages.read("destinations", source, bookmark)
            self._last_read = passage
            return passage.contents
        if bookmark:
            return Passages(self._reader).read("destinations", source, bookmark).contents
        return load_source(self._reader, source)

    def _bookmark_of_all(self, source: Source) -> Bookmark | None:
        """They share one reading. One that takes no metrics is read for only once it has said that it does."""
        if not is_long(source):
            return None
        input = self._input_of(source)
        bookmarks = {bookmark_of(each, input) for each in self._destinations if not each.ledger.pace().is_unserved}
        return bookmarks.pop() if len(bookmarks) == 1 else None

    def spare_the_next_hook(self, report: DeliveryReport) -> None:
        """What this delivery has dealt with."""
        if passage := self._last_read:
            for receipt in report.receipts.values():
                if not (receipt.failures or receipt.takes_only_traces):
                    move_bookmark(receipt.destination, self._input_of(passage.source), passage)
        was_to_all = len(report.receipts) == len(self._destinations) and not report.was_left_to_another
        if report.failures:
            self._sweeps.note_failure()
        elif self._new_sweep and self._own and was_to_all:
            self._sweeps.note_success(self._new_sweep, self._own[0])


def _exit_of(source: Source, session: str) -> str:
    """It holds only until the session is resumed."""
    return f"{session} {source.last_writes().get(session)}"
