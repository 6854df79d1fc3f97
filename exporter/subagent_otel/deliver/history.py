"""Keeping the history of sessions as they are written."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import closing

from msgspec import DecodeError, json

from subagent_otel.deliver.passages import Passages
from subagent_otel.folders import state_folder
from subagent_otel.keeping import bookmark_in_history, has_any_sessions, is_kept, keep_one, keeper_for
from subagent_otel.read.bookmark import Bookmark
from subagent_otel.read.reader import Reader, Source
from subagent_otel.settings import Settings
from subagent_otel.store.history.database import UnusableHistory
from subagent_otel.store.locks import Lock

_PAUSE = 1.0  # A busy session is stored at most this often.
_AFTER_TROUBLE = 60.0


def keep_what_is_new(settings: Settings, source: Source, passages: Passages) -> str:
    """Returns what went wrong, if anything."""
    if not is_kept(settings, source):
        return ""
    passage = passages.read("history", source, _kept_up_to(settings, source))
    contents = passage.contents
    if contents.problems:
        return ""
    bookmark = (passage.shorter or passage).bookmark
    encoded = json.encode(bookmark) if bookmark else b""
    return keep_one(settings, passage.source, contents.invocations, contents.has_every_prompt, encoded)


def _kept_up_to(settings: Settings, source: Source) -> Bookmark | None:
    try:
        return json.decode(bookmark_in_history(settings, source), type=Bookmark)
    except DecodeError:
        return None


def keep_the_rest(settings: Settings, reader: Reader, wait: bool = False) -> str:
    """In the background: on one core, and in one process at a time. Returns what went wrong, if anything."""
    if not settings.history or not has_any_sessions(settings):
        return ""
    with closing(Lock(os.path.join(state_folder(), "history.lock"))) as lock:
        if not lock.wait(math.inf if wait else 0):
            return ""
        try:
            with keeper_for(settings._replace(workers=1)) as keeper:
                keeper.update(lambda: reader, leaves_the_long=True)
        except UnusableHistory as trouble:
            return str(trouble)
        troubles = (keep_what_is_new(settings, source, Passages(reader)) for source in keeper.long_sources)
        return keeper.trouble or next(filter(None, troubles), "")


class WatchedHistory:
    """Beside `watch`, in a thread of its own, so that no alert waits for the disk."""

    def __init__(self, settings: Settings, reader: Reader, warn: Callable[[object], None]) -> None:
        self._settings = settings
        self._reader = reader
        self._warn = warn
        self._lock = threading.Lock()
        self._changed: dict[str, tuple[Source, Passages]] = {}
        self._needs_a_full_look = True
        self._wake = threading.Event()
        self._wake.set()

    def note_change(self, source: Source, passages: Passages) -> None:
        with self._lock:
            self._changed[source.name] = source, passages
            self._wake.set()

    def look_at_everything(self) -> None:
        with self._lock:
            self._needs_a_full_look = True
            self._wake.set()

    def run(self, stop: threading.Event, offer: Callable[[Sequence[Source]], None]) -> None:
        """`offer` is given the sessions that only the history still has."""
        while self._wake.wait() and not stop.is_set():
            with self._lock:
                self._wake.clear()
                needs_a_full_look = self._needs_a_full_look
                self._needs_a_full_look = False
            trouble = self.store_changes()
            if needs_a_full_look:
                trouble = keep_the_rest(self._settings, self._reader, wait=True) or trouble
                offer(self._reader.find_gone(on_disk=None).sources)
            if trouble:
                self._warn(trouble)
                self.look_at_everything()
            stop.wait(_AFTER_TROUBLE if trouble else _PAUSE)

    def store_changes(self) -> str:
        """Returns what went wrong, if anything."""
        with self._lock:
            changed = self._changed
            self._changed = {}
        for source, passages in changed.values():
            if trouble := keep_what_is_new(self._settings, source, passages):
                return trouble
        return ""
