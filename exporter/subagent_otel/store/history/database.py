"""The history's file, version 1. It may be the only copy, so it is never removed, replaced or repaired."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from subagent_otel.errors import Problem

VERSION = 1
_APPLICATION = 0x53414F48
# A damaged file can hold any value in any column, and any bytes in the names that an error quotes.
DAMAGE = (sqlite3.Error, TypeError, ValueError)
_WAIT = 1.0  # Seconds. Each of our own writers is done in far less.

# A `form` is JSON, as in `store/form.py`. A `folder`, a `stamp` and a file's `name` are digests.
_SCHEMA = f"""
CREATE TABLE folders (id TEXT PRIMARY KEY, stamp TEXT NOT NULL);
CREATE TABLE sessions (
  folder TEXT, id TEXT, stamp TEXT NOT NULL, on_disk TEXT NOT NULL, revision INTEGER NOT NULL, end REAL NOT NULL,
  read_with TEXT NOT NULL, form BLOB, PRIMARY KEY (folder, id)
);
CREATE TABLE prompts (
  folder TEXT, id TEXT, session TEXT NOT NULL, position INTEGER NOT NULL, digest TEXT NOT NULL, project TEXT NOT NULL,
  form BLOB NOT NULL, PRIMARY KEY (folder, id)
);
CREATE INDEX prompts_by_session ON prompts (folder, session);
CREATE TABLE totals (folder TEXT, session TEXT, id TEXT, form BLOB NOT NULL, PRIMARY KEY (folder, session, id));
CREATE TABLE files (
  folder TEXT, session TEXT, name TEXT, size INTEGER NOT NULL, PRIMARY KEY (folder, session, name)
) WITHOUT ROWID;
CREATE TABLE cache (folder TEXT, session TEXT, revision INTEGER, key TEXT, data BLOB, PRIMARY KEY (folder, session));
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION}
"""


class UnusableHistory(Problem):
    """Whoever can do without the history catches this, and goes on."""


def unusable(path: str, error: Exception) -> UnusableHistory:
    code = _code_of(error)
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
        return UnusableHistory(f"The history {path} is locked by another program. Close that, or try again.")
    if isinstance(error, OSError) or code in _NO_ROOM_OR_RIGHT:
        cause = getattr(error, "strerror", error)
        return UnusableHistory(f"The history {path} cannot be written ({cause}). Make room, or make it writable.")
    step = "Restore it from a backup, or move it away to start a new one."
    return UnusableHistory(f"The history {path} is damaged ({error}), and was left as it is. {step}")


_NO_ROOM_OR_RIGHT = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


def _code_of(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def connect(path: str, may_create: bool) -> sqlite3.Connection:
    try:
        if may_create:
            _make_private_file(path)
        return _checked(sqlite3.connect(path, _WAIT, isolation_level=None), path, may_create)
    except (OSError, *DAMAGE) as error:
        if _code_of(error) in _NO_ROOM_OR_RIGHT and not _size_of(f"{path}-wal"):
            # Even a reader needs files beside it, unless it is told that nobody writes. Here nobody can.
            with suppress(*DAMAGE):
                return _checked(_as_it_stands(path), path, may_create)
        raise unusable(path, error) from None


def _size_of(path: str) -> int:
    if not os.path.exists(path):
        return 0
    return os.path.getsize(path)


def _as_it_stands(path: str) -> sqlite3.Connection:
    from pathlib import Path

    return sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro&immutable=1", uri=True, isolation_level=None)


def _make_private_file(path: str) -> None:
    """SQLite gives its -wal and -shm files the same permissions."""
    os.makedirs(os.path.dirname(path) or ".", 0o700, exist_ok=True)
    # One that exists is not opened: to close it would drop the locks of this process's other connections.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    if os.path.isfile(path) and os.stat(path).st_mode & 0o077:
        with suppress(OSError):
            os.chmod(path, 0o600)


def _checked(connection: sqlite3.Connection, path: str, may_create: bool) -> sqlite3.Connection:
    with ExitStack() as on_failure:
        on_failure.callback(connection.close)
        if may_create and _is_empty(connection):
            _create(connection)
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION:
            raise UnusableHistory(
                f"{path} is a database, but not a history of subagent-otel. Move it, or name another."
            )
        if version > VERSION:
            raise UnusableHistory(f"The history {path} is of a later subagent-otel. Upgrade this one.")
        connection.execute("PRAGMA synchronous = NORMAL")
        on_failure.pop_all()
    return connection


def _is_empty(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _create(connection: sqlite3.Connection) -> None:
    _use_a_log(connection)
    with transaction(connection, "IMMEDIATE"):
        if _is_empty(connection):  # Another process may have been quicker.
            for statement in _SCHEMA.split(";"):
                connection.execute(statement)


def _use_a_log(connection: sqlite3.Connection) -> None:
    """Then a reader never waits for a writer. For this one change, SQLite does not wait for a lock by itself."""
    deadline = time.monotonic() + _WAIT
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


@contextmanager
def transaction(connection: sqlite3.Connection, kind: str = "DEFERRED") -> Iterator[None]:
    connection.execute(f"BEGIN {kind}")
    with connection:
        yield
