"""The SQLite file that records what was sent, and what to do when it cannot be used."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from subagent_otel.errors import Problem
from subagent_otel.store.locks import Lock
from subagent_otel.store.schema import bring_up_to_date, has_every_column

_Result = TypeVar("_Result")
_PATIENCE = 5.0  # Our own senders hold the file for milliseconds.


class Locked(Problem):
    """Another program holds the file. Nothing can be sent meanwhile, since it might be a repeat."""


class Write(NamedTuple):
    statement: str
    rows: Sequence[Sequence[object]]


class Database:
    """A damaged file is set aside. On a disk that is full or read-only, a copy in memory stands in for it.

    No connection to the file is kept open, so that threads and forked workers can use it.
    """

    def __init__(self, folder: str) -> None:
        """With no folder, it is kept in memory."""
        self.path = folder and os.path.join(folder, "sent.sqlite")
        self.trouble = ""
        self._mutex = threading.RLock()
        self._copy: sqlite3.Connection | None = None
        self._unsaved: list[Write] = []
        self._locked_until = 0.0

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Database, (os.path.dirname(self.path),)

    def read(self, query: str, *parameters: object) -> list[Any]:
        def fetch(connection: sqlite3.Connection) -> list[Any]:
            return connection.execute(query, parameters).fetchall()

        with self._mutex:
            if self.path and not self._copy:
                try:
                    return self._on_disk(fetch)
                except (OSError, sqlite3.Error) as error:
                    self._note(error)
            return fetch(self._in_memory())

    def write(self, *writes: Write) -> None:
        """All or none. What could not be saved before is saved with them."""
        with self._mutex:
            if self._copy or not self.path:
                _apply(self._in_memory(), writes)
            if not self.path:
                return
            self._unsaved += writes
            try:
                self._on_disk(lambda connection: _apply(connection, self._unsaved))
            except (OSError, sqlite3.Error) as error:
                self._note(error)
                self._in_memory()
            else:
                self._unsaved = []
                self._copy = None

    def catch_up(self) -> None:
        """Saves what could not be saved before."""
        if self._unsaved:
            self.write()

    def note_damaged_row(self) -> None:
        self.trouble = f"Part of {self.path} is damaged, so what that part recorded can be sent once more."

    def _on_disk(self, work: Callable[[sqlite3.Connection], _Result]) -> _Result:
        try:
            return self._connected(work)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if not _suggests_damage(error):
                raise
        self._set_aside()
        return self._connected(work)

    def _connected(self, work: Callable[[sqlite3.Connection], _Result]) -> _Result:
        os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
        # One wait is enough for all the destinations.
        timeout = _PATIENCE if time.monotonic() > self._locked_until else 0.1
        try:
            with closing(sqlite3.connect(self.path, timeout, isolation_level=None)) as connection:
                connection.text_factory = _text_of
                bring_up_to_date(connection, self.path)
                return work(connection)
        except sqlite3.Error as error:
            if _code_of(error) != sqlite3.SQLITE_BUSY:
                raise
        self._locked_until = time.monotonic() + _PATIENCE
        raise Locked(f"{self.path} is locked by another program, so what is owed was not sent. Close that program.")

    def _set_aside(self) -> None:
        """Under a lock and after another look, since a second process would set aside the new file."""
        with closing(Lock(f"{self.path}.lock")) as lock:
            lock.wait()
            if _is_sound(self.path):
                return
            aside = f"{self.path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}"
            os.replace(self.path, aside)
        self.trouble = (
            f"{self.path} was damaged, and is set aside as {os.path.basename(aside)}. "
            "A new record has begun, so what was sent before can be sent once more."
        )

    def _in_memory(self) -> sqlite3.Connection:
        if not self._copy:
            self._copy = _copy_of(self.path)
            _apply(self._copy, self._unsaved)
        return self._copy

    def _note(self, error: Exception) -> None:
        cause = error.strerror if isinstance(error, OSError) else error
        self.trouble = (
            f"{self.path} cannot be used ({cause}), so the next send will repeat this one. "
            "Make room, or make it writable."
        )


def _code_of(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _suggests_damage(error: Exception) -> bool:
    """Damage to a table's definition shows as a fault in our query, or as a message that cannot be decoded."""
    codes = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
    return isinstance(error, UnicodeDecodeError) or _code_of(error) in codes


def _text_of(data: bytes) -> str:
    """One damaged row must not fail the query that finds it."""
    return data.decode(errors="replace")


def _apply(connection: sqlite3.Connection, writes: Sequence[Write]) -> None:
    with connection:
        connection.execute("BEGIN EXCLUSIVE")
        for write in writes:
            connection.executemany(write.statement, write.rows)


def _is_sound(path: str) -> bool:
    try:
        with closing(sqlite3.connect(path, _PATIENCE)) as connection:
            connection.text_factory = _text_of
            bring_up_to_date(connection, path)
            return has_every_column(connection) and connection.execute("PRAGMA integrity_check(1)").fetchone() == (
                "ok",
            )
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        return not _suggests_damage(error)


def _copy_of(path: str) -> sqlite3.Connection:
    """Empty if the file cannot be read."""
    copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    copy.text_factory = _text_of
    if os.path.isfile(path):
        try:
            with closing(sqlite3.connect(path, _PATIENCE)) as original:
                original.backup(copy)
        except sqlite3.Error:
            return _copy_of("")
    bring_up_to_date(copy, path)
    return copy
