"""Reading and writing one folder's part of the history."""

import json
import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

from subagent_otel.store.history.database import DAMAGE, UnusableHistory, connect, transaction, unusable
from subagent_otel.store.history.rows import (
    Cached,
    Change,
    FileSizes,
    OnDisk,
    PromptRow,
    SessionRow,
    SessionRows,
    digest,
)

_SESSION = ", ".join(SessionRow._fields)


def key_of_folder(folder: str) -> str:
    """Each folder of transcripts has a history of its own. It survives a move of the user's home."""
    home = os.path.join(os.path.realpath(os.path.expanduser("~")), "")
    return digest(os.path.realpath(folder).removeprefix(home).replace(os.sep, "/"))


def folder_keys(path: str) -> list[str]:
    with closing(connect(path, may_create=False)) as connection:
        try:
            return [key for (key,) in connection.execute("SELECT DISTINCT folder FROM sessions")]
        except DAMAGE as error:
            raise unusable(path, error) from None


class History:
    """What cannot be written is kept in memory, so the answers are the same. `trouble` then says why.

    Where it cannot even be read, any method raises `UnusableHistory`.
    """

    def __init__(self, path: str, folder_key: str, may_create: bool = True) -> None:
        self.path = path
        self.trouble: UnusableHistory | None = None
        self._folder = folder_key
        self._connection = connect(path, may_create)
        self._unsaved: dict[str, Change] = {}

    def close(self) -> None:
        self._connection.close()

    def _select(self, query: str, *values: object) -> list[Any]:
        """`?1` is the folder."""
        with self._reading():
            return self._connection.execute(query, (self._folder, *values)).fetchall()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            raise unusable(self.path, error) from None

    def has_stamp(self, stamp: str) -> bool:
        """Whether every session was stored when the folder had this stamp."""
        return bool(self._select("SELECT 1 FROM folders WHERE id = ?1 AND stamp = ?2", stamp))

    def stamps(self) -> dict[str, str]:
        """Of the sessions that were on disk at the last look."""
        query = "SELECT id, stamp FROM sessions WHERE folder = ?1 AND (stamp != '' OR on_disk != ?2)"
        return dict(self._select(query, OnDisk.NONE))

    def session(self, id: str) -> SessionRow | None:
        rows = self._select(f"SELECT {_SESSION} FROM sessions WHERE folder = ?1 AND id = ?2", id)
        return SessionRow(*rows[0]) if rows else None

    def sessions(self, since: float = 0.0) -> list[SessionRow]:
        """Those with anything in them that ended since then."""
        rows = self._select(f"SELECT {_SESSION} FROM sessions WHERE folder = ?1 AND end >= ?2 ORDER BY rowid", since)
        by_id = {row.id: row for row in map(SessionRow._make, rows)}
        by_id |= {id: change.session for id, change in self._unsaved.items() if change.session.end >= since}
        return [row for row in by_id.values() if row.form]

    def files_with(self, sessions: Collection[str]) -> FileSizes:
        """Every file that they were ever read from or with, at its largest."""
        group = set(sessions)
        with self._reading():
            for row in filter(None, map(self.session, sessions)):
                group.update(json.loads(row.read_with))
        query = "SELECT name, size FROM files WHERE folder = ?1 AND session = ?2"
        return {id: dict(self._select(query, id)) for id in group}

    def prompt(self, id: str) -> PromptRow | None:
        """Without its form. It can be any session's."""
        rows = self._select(
            "SELECT id, session, position, digest, project FROM prompts WHERE folder = ?1 AND id = ?2", id
        )
        return PromptRow(*rows[0]) if rows else None

    def form_of_prompt(self, id: str) -> bytes:
        return bytes(self._select("SELECT form FROM prompts WHERE folder = ?1 AND id = ?2", id)[0][0])

    def positions(self, session: str) -> dict[str, int]:
        """By prompt."""
        return dict(self._select("SELECT id, position FROM prompts WHERE folder = ?1 AND session = ?2", session))

    def totals(self, session: str) -> dict[str, bytes]:
        query = "SELECT id, form FROM totals WHERE folder = ?1 AND session = ?2 ORDER BY rowid"
        return dict(self._select(query, session))

    def rows_of(self, id: str) -> SessionRows:
        with self._reading(), transaction(self._connection):
            change = self._unsaved.get(id) or Change(self.session(id) or SessionRow(id))
            rows = self._select("SELECT id, position, form FROM prompts WHERE folder = ?1 AND session = ?2", id)
            prompts = {prompt: (position, form) for prompt, position, form in rows}
            prompts |= {row.id: (row.position, row.form) for row in change.prompts}
            totals = {**self.totals(id), **change.totals}
            return SessionRows(
                change.session,
                [form for _, form in sorted(_without(prompts, change.dropped_prompts))],
                _without(totals, change.dropped_totals),
            )

    def cached(self, session: SessionRow, key: str) -> bytes | None:
        if change := self._unsaved.get(session.id):
            return change.cached.data if change.cached and change.cached.key == key else None
        query = "SELECT data FROM cache WHERE folder = ?1 AND session = ?2 AND revision = ?3 AND key = ?4"
        rows = self._select(query, session.id, session.revision, key)
        return bytes(rows[0][0]) if rows else None

    def cache(self, entries: Sequence[tuple[SessionRow, Cached]]) -> None:
        if entries:
            with self._writing() as can_write:
                for session, cached in entries if can_write else ():
                    self._write_cache(session, cached)

    def change(self, plan: Callable[[], Iterable[Change]]) -> None:
        """All of it or none. No other writer comes between the plan and the writing."""
        with self._writing() as can_write:
            if can_write:
                for change in plan():
                    self._write(change)
        if self.trouble:
            self._unsaved |= {change.session.id: change for change in plan()}

    def set_stamp(self, stamp: str, of_sessions: Mapping[str, str]) -> None:
        """Unless another writer has stored something else meanwhile."""
        with self._writing() as can_write:
            if can_write and self.stamps() == of_sessions:
                self._connection.execute("INSERT OR REPLACE INTO folders VALUES (?, ?)", (self._folder, stamp))

    @contextmanager
    def _writing(self) -> Iterator[bool]:
        """After one failure it does not try again, so it waits for a lock only once."""
        if not self.trouble:
            try:
                self._connection.execute("BEGIN IMMEDIATE")
            except sqlite3.Error as error:
                self.trouble = unusable(self.path, error)
        if self.trouble:
            yield False
            return
        try:
            with self._connection:
                yield True
        except (sqlite3.Error, UnicodeDecodeError) as error:
            self.trouble = unusable(self.path, error)

    def _write(self, change: Change) -> None:
        folder = self._folder
        id = change.session.id
        execute = self._connection.execute
        execute("DELETE FROM folders WHERE id = ?", (folder,))
        execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (folder, *change.session))
        for prompt in change.dropped_prompts:
            execute("DELETE FROM prompts WHERE folder = ? AND id = ?", (folder, prompt))
        for row in change.prompts:
            execute("INSERT OR REPLACE INTO prompts VALUES (?, ?, ?, ?, ?, ?, ?)", (folder, *row))
        for total in change.dropped_totals:
            execute("DELETE FROM totals WHERE folder = ? AND session = ? AND id = ?", (folder, id, total))
        for total, form in change.totals.items():
            execute("INSERT OR REPLACE INTO totals VALUES (?, ?, ?, ?)", (folder, id, total, form))
        for name, size in change.files.items():
            execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", (folder, id, name, size))
        if change.cached:
            self._write_cache(change.session, change.cached)

    def _write_cache(self, session: SessionRow, cached: Cached) -> None:
        values = (self._folder, session.id, session.revision, cached.key, cached.data)
        self._connection.execute("INSERT OR REPLACE INTO cache VALUES (?, ?, ?, ?, ?)", values)


def _without(by_id: Mapping[str, Any], dropped: Sequence[str]) -> list[Any]:
    return [value for id, value in by_id.items() if id not in dropped]
