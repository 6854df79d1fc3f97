"""Following folders of transcripts as they are written."""

import os
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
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
_REST_OF_TICKS = 50  # Thousands of sources can be open. Those with no process wait this many times as long.
_BUSY_FOR = 6.0  # After a write, for this long.

# All that time alone can change about what a source means to the caller.
Stage = Callable[[Source], Hashable]


class Changes(NamedTuple):
    sources: Sequence[Source] = ()  # Each with its files, its processes or its stage changed.
    closed: Sequence[str] = ()  # The names of sources that are gone, or have been quiet for long.
    problems: Sequence[Problem] = ()


class _Open(NamedTuple):
    """A source that time may yet change."""

    place: str
    source: Source


class Follower:
    """A change to a source that is open has only that listed again. Any other has its place: a project's folder."""

    def __init__(self, look: Callable[[], Finder], roots: Sequence[str], stage: Stage, open_for: float) -> None:
        self.roots = roots
        self._look = look
        self._stage = stage
        self._open_for = open_for  # After its last write.
        self._states: dict[str, dict[str, int]] = {}  # By place, and a source's name.
        self._open: dict[str, _Open] = {}  # By name.
        self._names: dict[str, str] = {}  # Of the open sources, by each of their sessions.
        self._busy_until: dict[str, float] = {}  # By name.
        self._ticks_at = 0.0
        self._all_tick_at = 0.0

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
                rescan_at = time.monotonic() + _RESCAN
                yield self._scan(self._all_places())
            else:
                yield self.after(paths)

    def after(self, paths: Iterable[str]) -> Changes:
        """What has changed, given notice of these paths."""
        noticed: dict[str, set[str]] = {name: set() for name in self._names_that_time_changed()}
        places = set()
        for path in paths:
            for place in filter(None, (_place(root, path) for root in self.roots)):
                if name := self._open_source_of(path, place):
                    noticed.setdefault(name, set()).add(path)
                else:
                    places.add(place)
        sources = []
        for name, its_paths in noticed.items():
            place, before = self._open[name]
            source = self._look().again(before, its_paths)
            if source and source.name == name:
                sources.append((place, source))
            else:
                places.add(place)
        return self._scan(places, [(place, source) for place, source in sources if place not in places])

    def _open_source_of(self, path: str, place: str) -> str:
        """Its name, if the path is a session's transcript or is in its folder."""
        for match in SESSION_ID.finditer(path):
            name = self._names.get(match[0], "")
            is_beside_it = os.path.dirname(name) == os.path.dirname(path[: match.end()])
            is_its_own = path[match.end() :] in ("", ".jsonl") or path[match.end()] == os.sep
            if name and is_beside_it and is_its_own and self._open[name].place == place:
                return name
        return ""

    def _folders(self) -> list[str]:
        folders = [os.path.dirname(root) if os.path.isfile(root) else root for root in self.roots]
        return list(filter(os.path.isdir, folders))

    def _all_places(self) -> set[str]:
        places = {*self.roots, *self._states}
        for root in self.roots:
            with suppress(OSError):  # Listing the root itself tells of it.
                places.update(_place(root, entry.path) for entry in os.scandir(root))
        return places

    def _names_that_time_changed(self) -> list[str]:
        """They are listed again, since a process that has gone may have written more before it went."""
        start = time.monotonic()
        self._busy_until = {name: end for name, end in self._busy_until.items() if end > start and name in self._open}
        if start < self._ticks_at:
            return self._changed_by_time(self._busy_until.keys())
        self._ticks_at = start + _TICK
        if start < self._all_tick_at:
            live = {name for name, each in self._open.items() if each.source.live}
            return self._changed_by_time(live | self._busy_until.keys())
        changed = self._changed_by_time(self._open.keys())
        self._all_tick_at = start + _REST_OF_TICKS * (time.monotonic() - start)
        return changed

    def _changed_by_time(self, names: Collection[str]) -> list[str]:
        if not names:
            return []
        finder = self._look()
        changed = []
        for name in names:
            place, source = self._open[name]
            if self._state(finder.now(source)) != self._states[place][name]:
                changed.append(name)
        return changed

    def _state(self, source: Source) -> int:
        processes = source.processes if self._is_open(source) else None
        return hash((source.files, processes, self._stage(source)))

    def _is_open(self, source: Source) -> bool:
        return bool(source.live) or source.seen_at - source.modified < self._open_for

    def _scan(self, places: Iterable[str], listed: Iterable[tuple[str, Source]] = ()) -> Changes:
        """`listed` are sources of other places, each with its own."""
        closed: list[str] = []
        problems: list[Problem] = []
        found = list(listed)
        for place in sorted(places):
            sources = self._sources_in(place, problems)
            found += [(place, source) for source in sources]
            closed += self._drop_all_but({source.name for source in sources}, place)
        changed = [source for place, source in found if self._has_changed(place, source)]
        closed += [source.name for source in changed if not self._is_open(source)]
        return Changes(changed, closed, problems)

    def _drop_all_but(self, names: set[str], place: str) -> set[str]:
        """Returns the names of those that have gone."""
        gone = self._states.get(place, {}).keys() - names
        for name in gone:
            del self._states[place][name]
            self._close(name)
        if not names:
            self._states.pop(place, None)
        return gone

    def _has_changed(self, place: str, source: Source) -> bool:
        """Since it was last asked."""
        name = source.name
        state = self._state(source)
        states = self._states.setdefault(place, {})
        if states.get(name) == state:
            return False
        states[name] = state
        self._close(name)
        if self._is_open(source):
            self._open[name] = _Open(place, source)
            self._names |= dict.fromkeys(source.members, name)
            self._busy_until[name] = time.monotonic() + _BUSY_FOR - max(source.seen_at - source.modified, 0.0)
        return True

    def _close(self, name: str) -> None:
        if was_open := self._open.pop(name, None):
            for session in was_open.source.members:
                if self._names.get(session) == name:
                    del self._names[session]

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
