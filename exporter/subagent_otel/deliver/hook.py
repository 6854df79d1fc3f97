"""What a hook delivers from: the session that it fired in, and what an outage or a killed process left behind."""

import os
import threading
import time
from typing import NamedTuple

from subagent_otel.deliver.alerts import GRACE
from subagent_otel.deliver.inputs import Contents, IsDone, Look, Queue, input_of, load_source
from subagent_otel.keeping import keep_one
from subagent_otel.model import Prompt
from subagent_otel.read.reader import ParseCache, Reader, Source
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
    def __init__(self, reader: Reader, event: SessionEvent, database: Database) -> None:
        self.prompt_began = time.time()  # When the prompt that the event is about began.
        self.since = 0.0  # What ended before this is owed to no destination.
        self._reader = reader
        self._event = event
        self._transcript = os.path.expanduser(event.transcript_path)
        self._exits = Ledger(database, "exits")
        self._waiting: set[str] = set()  # The ids of the session's prompts that were not ready at first.
        self._cache = ParseCache()
        self._cache_lock = threading.Lock()

    @property
    def queue(self) -> Queue:
        """Every hook looks through the whole history, so one that waits stands for all that come after it."""
        history = os.path.join(os.path.realpath(self._reader.history), "")
        is_in_history = os.path.realpath(self._transcript).startswith(history)
        return Queue(f"hook {history if is_in_history else self._transcript}", patience=0.0)

    def await_last_lines(self) -> None:
        """Hooks fire before the last lines are written."""
        event = self._event
        deadline = time.monotonic() + _EXIT_WAIT
        while event.ends_its_process and self._is_live() and time.monotonic() < deadline:
            time.sleep(0.1)
        time.sleep(GRACE)
        if event.ends_its_process:  # A later hook may have to finish the job.
            self._exits.record(names=[_exit_of(source, event.session_id) for source in self._own_sources()])
        if event.hook_event_name != "SessionStart":
            prompts = self._own_prompts()
            self.prompt_began = max((prompt.main.start for prompt in prompts), default=self.prompt_began)
            self._waiting = {prompt.id for prompt in prompts if not prompt.ready}

    def await_rest(self) -> bool:
        """Returns whether a prompt has become ready. No hook fires when its quiet time has passed."""
        start = time.monotonic()
        while self._waiting and time.monotonic() - start < _REST_WAIT:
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

    def _own_sources(self) -> list[Source]:
        if not os.path.isfile(self._transcript):
            return []
        sources = self._reader.find([self._transcript]).sources
        return [source._replace(sessions=source.members) for source in sources if not source.output]

    def _own_prompts(self) -> list[Prompt]:
        invocations = [each for source in self._own_sources() for each in self.load(source).invocations]
        return [prompt for invocation in invocations for prompt in invocation.prompts]

    def keep_own_session(self, settings: Settings) -> str:
        """Returns what went wrong with the history, if anything."""
        for source in self._own_sources() if settings.history else ():
            contents = self.load(source)
            if not contents.problems:
                return keep_one(settings, source, contents.invocations)
        return ""

    def look(self, is_done: IsDone) -> Look:
        own = self._own_sources()
        history = self._reader.find_below(self._reader.history)
        others = [source for source in history.sources if not any(source.name == each.name for each in own)]
        inputs = [input_of(source, self.prompt_began) for source in own]
        gone = self._reader.find_gone([*own, *others], self.since).sources
        return Look([*inputs, *map(input_of, [*others, *gone])], history.problems)

    def load(self, source: Source) -> Contents:
        sessions = {_exit_of(source, session): session for session in source.members}
        source = source._replace(exited=frozenset(sessions[name] for name in self._exits.names(sessions)))
        if self._event.session_id not in source.members:
            return load_source(self._reader, source)
        with self._cache_lock:
            return load_source(self._reader, source, self._cache)


def _exit_of(source: Source, session: str) -> str:
    """It holds only until the session is resumed."""
    return f"{session} {source.last_writes().get(session)}"
