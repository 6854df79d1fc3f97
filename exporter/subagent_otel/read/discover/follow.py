"""Following folders of transcripts as they are written."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from subagent_otel.errors import Problem
from subagent_otel.read.discover.files import SESSION_ID
from subagent_otel.read.discover.finder import Finder
from subagent_otel.read.discover.source import Source

_RESCAN = 60.0  # Notices of changes can be missed, and network file systems give none.
_TICK = 2.0
_BUSY_TICK = 0.2
_REST = 10  # Where all must be looked through again and again: this many times as long as that took.
_BUSY_FOR = 4.0  # After a write, for this long.

# All that time alone can change about what a source means to the caller.
Stage = Callable[[Source], Hashable]


class Changes(NamedTuple):
    sources: Sequence[Source] = ()  # Each with its files, its processes or its stage changed.
    closed: Sequence[str] = ()  # The names of sources that are gone, or have been quiet for long.
    problems: Sequence[Problem] = ()


class Follower:
    """A place is what is listed again when one file in it changes: a project's folder, and not the whole history."""

    def __init__(self, look: Callable[[], Finder], roots: Sequence[str], stage: Stage, open_for: float) -> None:
        self.roots = roots
        self._look = look
        self._stage = stage
        self._open_for = open_for  # After its last write.
        self._states: dict[str, dict[str, int]] = {}  # By place, and a source's name.
        self._open: dict[str, tuple[str, Source]] = {}  # Those that time may yet change, each with its place.
        self._ticked_at = 0.0

    def at_the_start(self) -> Changes:
        """Every source that is there. Call it first."""
        return self._scan(self._all_places())

    def changes(self, stop: threading.Event) -> Iterator[Changes]:
        """Several times a second until `stop` is set, and mostly empty."""
        rescan_at = time.monotonic() + _RESCAN
        for paths in _notices(self._folders, stop):
            if isinstance(paths, Problem):
                yield Changes(problems=[paths])
                continue
            if paths is None or time.monotonic() >= rescan_at:
                places = self._all_places()
                rescan_at = time.monotonic() + _RESCAN
            else:
                places = {place for path in paths for root in self.roots if (place := _place(root, path))}
            yield self._scan(places | self._places_that_time_changed())

    def _folders(self) -> list[str]:
        folders = [os.path.dirname(root) if os.path.isfile(root) else root for root in self.roots]
        return list(filter(os.path.isdir, folders))

    def _all_places(self) -> set[str]:
        places = {*self.roots, *self._states}
        for root in self.roots:
            with suppress(OSError):  # Listing the root itself tells of it.
                places.update(_place(root, entry.path) for entry in os.scandir(root))
        return places

    def _places_that_time_changed(self) -> set[str]:
        """They are listed again, since a process that has gone may have written more before it went."""
        now = time.time()
        is_busy = any(now - source.modified < _BUSY_FOR for _, source in self._open.values())
        if not self._open or abs(now - self._ticked_at) < (_BUSY_TICK if is_busy else _TICK):
            return set()
        self._ticked_at = now
        finder = self._look()
        return {
            place
            for name, (place, source) in self._open.items()
            if self._state(finder.now(source)) != self._states[place][name]
        }

    def _state(self, source: Source) -> int:
        processes = source.processes if self._is_open(source) else None
        return hash((source.files, processes, self._stage(source)))

    def _is_open(self, source: Source) -> bool:
        return bool(source.live) or source.seen_at - source.modified < self._open_for

    def _scan(self, places: Iterable[str]) -> Changes:
        changed: list[Source] = []
        closed: list[str] = []
        problems: list[Problem] = []
        for place in sorted(places):
            before = self._states.pop(place, {})
            sources = self._sources_in(place, problems)
            states = {source.name: self._state(source) for source in sources}
            if states:
                self._states[place] = states
            for name in before.keys() - states.keys():
                self._open.pop(name, None)
                closed.append(name)
            for source in sources:
                if before.get(source.name) != states[source.name]:
                    changed.append(source)
                    self._open[source.name] = (place, source)
                    if not self._is_open(source):
                        del self._open[source.name]
                        closed.append(source.name)
        return Changes(changed, closed, problems)

    def _sources_in(self, place: str, problems: list[Problem]) -> Sequence[Source]:
        if os.path.isfile(place):
            # A session's file has no conversation in it at first, which is no fault here.
            return [source for source in self._look().paths([place]).sources if source.output is None]
        if place.endswith(".jsonl"):
            return []
        found = self._look().below(place, deep=place not in self.roots)
        problems += found.problems
        return found.sources


def roots_of(paths: Sequence[str], finder: Finder) -> list[str]:
    """Each path is a folder of transcripts, a transcript or a session id."""
    return [os.path.realpath(_root_of(path, finder)) for path in paths]


def _root_of(path: str, finder: Finder) -> str:
    projects = os.path.join(path, "projects")
    if os.path.isdir(projects):
        return projects
    if os.path.isdir(path) or (os.path.isfile(path) and not os.path.getsize(path)):
        return path
    if path != "-":
        found = finder.paths([path])
        if not found.sources and found.problems:
            raise found.problems[0]
        for source in found.sources:
            if not source.output:
                return next(file.path for file in source.files if file.session in source.sessions)
    raise Problem(f"{path} is the output of claude -p. Watch its transcripts, or use export.")


def _place(root: str, path: str) -> str:
    """Empty if the path is not this root's concern."""
    if root.endswith(".jsonl") or os.path.isfile(root):
        return root
    inside = os.path.join(root, "")
    if not path.startswith(inside):
        return ""
    top, below, _ = path.removeprefix(inside).partition(os.sep)
    if (below or os.path.isdir(path)) and not SESSION_ID.fullmatch(top):
        return os.path.join(root, top)
    return root


def _notices(folders: Callable[[], list[str]], stop: threading.Event) -> Iterator[set[str] | Problem | None]:
    """The paths that changed since the last time. None where anything may have, and a problem where none can tell."""
    while not stop.is_set():
        watched = folders()
        try:
            if watched:
                yield from _notices_while_they_last(watched, folders, stop)
        except (OSError, RuntimeError) as error:
            if folders() == watched:  # A folder that has gone is no trouble.
                yield _without_notices(error)
            start = time.monotonic()
            yield None
            stop.wait(max(_REST * (time.monotonic() - start), 0.5))
        if not stop.wait(_BUSY_TICK):
            yield set()


def _without_notices(error: Exception) -> Problem:
    # Told to ignore a folder that it may not read, watchfiles would give no notice of the others either.
    if isinstance(error, PermissionError):
        cause = "a folder below cannot be read"
    else:
        cause = "the system may have no watches left"
    return Problem(f"No notice of changes is given, since {cause}. All is looked through every few seconds instead.")


def _notices_while_they_last(
    watched: list[str], folders: Callable[[], list[str]], stop: threading.Event
) -> Iterator[set[str] | None]:
    import watchfiles

    notices = watchfiles.watch(
        *watched,
        watch_filter=None,
        stop_event=stop,
        debounce=200,
        step=50,
        rust_timeout=200,
        yield_on_timeout=True,
    )
    for number, changes in enumerate(notices):
        if number == 0:
            yield None  # What changed while the watch was being set up gave no notice.
        else:
            yield {path for _, path in changes}
        if folders() != watched or any((watchfiles.Change.deleted, folder) in changes for folder in watched):
            return
