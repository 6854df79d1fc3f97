"""The tables of the record of what was sent, as the steps from each version to the next."""

import sqlite3
from contextlib import closing

from subagent_otel.errors import Problem

_VERSION_1 = (
    # Things that are sent whole, by the digest of a name: alerts and, in version 1, prompts.
    "CREATE TABLE sent (destination TEXT, item TEXT, time REAL, PRIMARY KEY (destination, item)) WITHOUT ROWID",
    "CREATE TABLE done (destination TEXT, file TEXT, stamp TEXT, PRIMARY KEY (destination, file)) WITHOUT ROWID",
    "CREATE TABLE began (destination TEXT PRIMARY KEY, time REAL)",
)
_VERSION_2 = (
    # What one request delivered of one prompt. `facts` is JSON, and `keys` is 8 bytes for each span.
    "CREATE TABLE entries "
    "(destination TEXT, prompt TEXT, session TEXT, stand_in INTEGER, refused INTEGER, facts TEXT, keys BLOB)",
    "CREATE INDEX entries_by_prompt ON entries (destination, prompt)",
    "CREATE INDEX entries_by_session ON entries (destination, session, stand_in)",
    # Files from which nothing is owed. It only spares reading, and version 1 counted no backfill as owed.
    "DROP TABLE done",
    "CREATE TABLE done "
    "(destination TEXT, name TEXT, state TEXT, since REAL, PRIMARY KEY (destination, name)) WITHOUT ROWID",
    # Since when a session has owed something that was fresh then.
    "CREATE TABLE owed (destination TEXT, session TEXT, time REAL, PRIMARY KEY (destination, session)) WITHOUT ROWID",
    "CREATE TABLE pace (destination TEXT PRIMARY KEY, not_before REAL, slowest REAL, unserved INTEGER)",
)
_STEPS = (_VERSION_1, _VERSION_2)
SCHEMA_VERSION = len(_STEPS)


def bring_up_to_date(connection: sqlite3.Connection, path: str) -> None:
    if _version(connection, path) == SCHEMA_VERSION:
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for step in _STEPS[_version(connection, path) :]:
            for statement in step:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def has_every_column(connection: sqlite3.Connection) -> bool:
    query = "SELECT tables.name, columns.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns"
    with closing(sqlite3.connect(":memory:")) as new:
        bring_up_to_date(new, "")
        return set(new.execute(query)) <= set(connection.execute(query))


def _version(connection: sqlite3.Connection, path: str) -> int:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise Problem(f"{path} was written by a later subagent-otel. Upgrade this one.")
    return int(version)
