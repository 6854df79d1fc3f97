"""Keeping the history up to date with Claude Code's own folder, and reading sessions from it."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from subagent_otel import __version__
from subagent_otel.errors import Problem
from subagent_otel.folders import history_file
from subagent_otel.model import Invocation
from subagent_otel.read.glance import Glance, glance, is_within, projects_folder, stamp_of
from subagent_otel.settings import Settings
from subagent_otel.store.history.database import UnusableHistory
from subagent_otel.store.history.rows import Cached, digest
from subagent_otel.store.history.tables import History, key_of_folder

if TYPE_CHECKING:  # With nothing new, importing them would take longer than the rest.
    from subagent_otel.read.reader import Reader, Source
    from subagent_otel.store.history.changes import Snapshot

MakeCached = Callable[[Invocation], Cached]


class DatedProblem(NamedTuple):
    problem: Problem
    modified: float  # When its files last changed.


@cache
def release() -> str:
    """It differs between any two releases, even those that were installed from one version's commits."""
    sizes = []
    for folder, subfolders, names in os.walk(os.path.dirname(__file__)):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        sizes += [(name, os.path.getsize(os.path.join(folder, name))) for name in names if name.endswith(".py")]
    return digest(repr([__version__, *sorted(sizes)]))


@contextmanager
def keeper_for(settings: Settings) -> Iterator["Keeper"]:
    """It and the keeper's methods raise `UnusableHistory` if the history cannot be read."""
    folder = projects_folder(settings.projects)
    with closing(History(history_file(), key_of_folder(folder))) as history:
        yield Keeper(history, folder, settings)


class Keeper:
    def __init__(self, history: History, folder: str, settings: Settings) -> None:
        self.history = history
        self.folder = folder
        self.seen = Glance("", [])  # At the last update.
        self.long_sources: list[Source] = []  # Those that the last update left to its caller.
        self._settings = settings

    def update(
        self, reader: "Callable[[], Reader]", cached: MakeCached | None = None, leaves_the_long: bool = False
    ) -> list[DatedProblem]:
        """Reads and stores every session that has changed. `cached` runs in the workers, on each one.

        If it `leaves_the_long`, the caller must store those that have a bookmark and may yet go on.
        """
        self.seen = glance(self.folder, self._settings.settle)
        self.long_sources = []
        stamp = digest(release() + self.seen.stamp)
        if self.history.has_stamp(stamp):
            return []
        stamps, problems = self._store_what_changed(reader(), cached, leaves_the_long)
        if not problems:
            self.history.set_stamp(stamp, stamps)
        return problems

    def _store_what_changed(
        self, reader: "Reader", cached: MakeCached | None, leaves_the_long: bool
    ) -> tuple[dict[str, str], list[DatedProblem]]:
        """Also returns the stamp of each session on disk."""
        from subagent_otel.store.history.changes import mark_as_gone, store
        from subagent_otel.workers import in_chunks

        known = self.history.stamps()
        found = reader.find_below(self.folder)
        problems = [DatedProblem(problem, math.inf) for problem in found.problems]
        stamps: dict[str, str] = {}
        changed = []
        for source in found.sources:
            its_stamps = dict.fromkeys(source.members, _stamp(source, self._settings.settle))
            stamps |= its_stamps
            if its_stamps.items() <= known.items():
                continue
            if leaves_the_long and self._is_long(source):
                self.long_sources.append(source)
            else:
                changed.append(source)
        for snapshots, unread in in_chunks(partial(_read, reader, cached), changed, self._settings.workers):
            store(self.history, snapshots)
            problems += unread
        mark_as_gone(self.history, known.keys() - stamps.keys(), known)
        return stamps, problems

    def _is_long(self, source: "Source") -> bool:
        may_go_on = bool(source.live) or source.seen_at - source.modified < self._settings.settle
        return may_go_on and bool(self.bookmark_of(source))

    def bookmark_of(self, source: "Source") -> bytes:
        row = self.history.session(source.files[0].session)
        return (row and self.history.cached(row, _bookmark_key())) or b""

    @property
    def trouble(self) -> str:
        """Empty if all that it read was stored."""
        if self.history.trouble is None:
            return ""
        return f"{self.history.trouble} What is new was not stored."


def is_kept(settings: Settings, source: "Source") -> bool:
    return settings.history and is_within(source.files[0].path, projects_folder(settings.projects))


def keep_one(
    settings: Settings,
    source: "Source",
    invocations: Sequence[Invocation],
    has_every_prompt: bool = True,
    bookmark: bytes = b"",
) -> str:
    """Stores what the caller has just read from a source, with all its sessions. Returns what went wrong, if anything.

    Unless `has_every_prompt`, there may be only the latest prompts of some sessions, and the totals of just those.
    `bookmark_in_history` gives the `bookmark` back, until another reading of the source is stored.
    """
    from subagent_otel.store.history.changes import store

    if not is_kept(settings, source) or any(each.provenance for each in invocations):
        return ""
    # With no stamp it is read again in the end. Its earlier prompts may be as an older release read them.
    stamp = _stamp(source, settings.settle) if has_every_prompt else ""
    snapshot = _snapshot(source, invocations, stamp, cached=None)
    try:
        with keeper_for(settings) as keeper:
            store(keeper.history, [snapshot._replace(has_every_prompt=has_every_prompt)])
            if bookmark and (row := keeper.history.session(source.files[0].session)):
                keeper.history.cache([(row, Cached(_bookmark_key(), bookmark))])
            return keeper.trouble
    except UnusableHistory as trouble:
        return str(trouble)


def bookmark_in_history(settings: Settings, source: "Source") -> bytes:
    with suppress(UnusableHistory), keeper_for(settings) as keeper:
        return keeper.bookmark_of(source)
    return b""


def _bookmark_key() -> str:
    return f"bookmark {release()}"


def has_any_sessions(settings: Settings) -> bool:
    """If not, no history is begun."""
    return os.path.isdir(projects_folder(settings.projects)) or os.path.exists(history_file())


def _stamp(source: "Source", settle: float) -> str:
    return digest(release() + stamp_of(source, settle))


def _read(
    reader: "Reader", cached: MakeCached | None, sources: "Sequence[Source]"
) -> "tuple[list[Snapshot], list[DatedProblem]]":
    from subagent_otel.read.reader import nothing_found

    snapshots = []
    problems = []
    for source in sources:
        invocations, unread = reader.load([source])
        damaged = [nothing_found([each.name]) for each in invocations if each.ended and not each.prompts]
        problems += [DatedProblem(problem, source.modified) for problem in [*unread, *damaged]]
        if not unread:
            # With no stamp it is read again, so its problem is told again.
            stamp = "" if damaged else _stamp(source, reader.liveness.settle)
            snapshots.append(_snapshot(source, invocations, stamp, cached))
    return snapshots, problems


def _snapshot(source: "Source", invocations: Sequence[Invocation], stamp: str, cached: MakeCached | None) -> "Snapshot":
    from subagent_otel.read.reader import sizes_of
    from subagent_otel.store.history.changes import Snapshot
    from subagent_otel.store.history.sessions import pack_session, with_files_as_digests

    sessions = {}
    for invocation in invocations:
        sessions[invocation.session] = pack_session(invocation)._replace(
            cached=cached(with_files_as_digests(invocation)) if cached else None
        )
    return Snapshot(stamp, sizes_of(source), sessions)
