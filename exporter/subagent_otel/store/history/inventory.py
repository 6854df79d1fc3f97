"""What the history holds, and whether it is sound."""

from contextlib import closing
from typing import NamedTuple

from subagent_otel.store.history.database import DAMAGE, connect, transaction, unusable
from subagent_otel.store.history.rows import OnDisk
from subagent_otel.store.history.tables import key_of_folder

_COUNTS = """
SELECT count(*), coalesce(sum(on_disk = ?2), 0), min(end), max(end),
  (SELECT count(*) FROM prompts WHERE folder = ?1),
  (SELECT count(*) FROM sessions WHERE folder != ?1 AND form IS NOT NULL)
FROM sessions WHERE folder = ?1 AND form IS NOT NULL
"""


class Inventory(NamedTuple):
    sessions: int
    gone: int
    first: float  # When the earliest session ended.
    last: float
    prompts: int
    of_other_folders: int


def inventory(path: str, folder: str) -> Inventory:
    """Raises `UnusableHistory` if it cannot be read or written."""
    with closing(connect(path, may_create=False)) as connection:
        try:
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise unusable(path, ValueError("it fails SQLite's own check"))
            with transaction(connection, "IMMEDIATE"):
                return Inventory(*connection.execute(_COUNTS, (key_of_folder(folder), OnDisk.NONE)).fetchone())
        except DAMAGE as error:
            raise unusable(path, error) from None
