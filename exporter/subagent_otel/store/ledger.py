"""The record of what was sent. It holds ids, labels and figures, and no address, credential, path or content."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

import orjson

from subagent_otel.store.database import Database, Write
from subagent_otel.store.entries import Entry
from subagent_otel.store.locks import Lock

_LISTED = "(SELECT value FROM json_each(?))"


def digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:32]


def _listed(values: Iterable[str]) -> str:
    return orjson.dumps(list(values)).decode()


class Stamp(NamedTuple):
    """Some files, as they were at one moment."""

    name: str
    state: str


class Pace(NamedTuple):
    """What is known of how a destination answers."""

    not_before: float = 0.0  # It asked to be left alone until then.
    slowest: float = 0.0  # Seconds that its last request took, if that was near the timeout or past it.
    is_unserved: bool = False  # It did not take this signal at all.


class Ledger:
    """One destination's part of the record. Every look-up is by key, so none grows with the record."""

    def __init__(self, database: Database, identity: str) -> None:
        self.database = database
        self._key = digest(identity)

    def lock(self, purpose: str = "") -> Lock:
        if not self.database.path:
            return Lock("")
        names = [self.database.path, self._key, purpose and digest(purpose), "lock"]
        return Lock(".".join(filter(None, names)))

    def entries(self, prompts: Iterable[str]) -> dict[str, Entry]:
        """By the id of each of those prompts that has any."""
        return self._entries(f"prompt IN {_LISTED}", prompts)

    def entries_in(self, sessions: Iterable[str], stand_ins: bool) -> dict[str, Entry]:
        return self._entries(f"session IN {_LISTED} AND stand_in = {stand_ins:d}", sessions)

    def _entries(self, condition: str, ids: Iterable[str]) -> dict[str, Entry]:
        query = f"SELECT rowid, facts, keys FROM entries WHERE destination = ? AND {condition}"
        by_prompt: defaultdict[str, list[Entry]] = defaultdict(list)
        for _, facts, keys in sorted(self.database.read(query, self._key, _listed(ids))):
            try:
                entry = Entry.from_row(facts, keys)
            except (TypeError, ValueError):
                self.database.note_damaged_row()
            else:
                by_prompt[entry.subject.prompt].append(entry)
        return {prompt: Entry.merged(entries) for prompt, entries in by_prompt.items()}

    def has_names(self) -> bool:
        return bool(self.database.read("SELECT 1 FROM sent WHERE destination = ? LIMIT 1", self._key))

    def names(self, names: Iterable[str]) -> dict[str, float]:
        """When each of them was sent, if it was."""
        by_digest = {digest(name): name for name in names}
        query = f"SELECT item, time FROM sent WHERE destination = ? AND item IN {_LISTED}"
        rows = self.database.read(query, self._key, _listed(by_digest))
        return {by_digest[item]: when for item, when in rows if item in by_digest}  # Damage can mislead an index.

    def record(self, entries: Sequence[Entry] = (), names: Sequence[str] = ()) -> None:
        now = time.time()
        named = Write(
            "INSERT OR REPLACE INTO sent VALUES (?, ?, ?)", [(self._key, digest(each), now) for each in names]
        )
        self.database.write(self._insert(entries, refused=False), named)

    def record_refused(self, entries: Sequence[Entry]) -> None:
        """They count as sent, until `owe_what_was_refused`."""
        self.database.write(self._insert(entries, refused=True))

    def _insert(self, entries: Sequence[Entry], refused: bool) -> Write:
        rows = []
        for entry in entries:
            subject = entry.subject
            rows.append(
                (self._key, subject.prompt, subject.session, subject.is_stand_in, refused, entry.facts(), entry.keys)
            )
        return Write("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def owe_what_was_refused(self) -> None:
        self.database.write(
            Write("DELETE FROM entries WHERE destination = ? AND refused", [(self._key,)]),
            Write("DELETE FROM done WHERE destination = ?", [(self._key,)]),
        )

    def done(self, stamps: Iterable[Stamp]) -> dict[Stamp, float]:
        """Those from whose files nothing more is owed, each with the time since when that holds."""
        query = f"SELECT name, state, since FROM done WHERE destination = ? AND name IN {_LISTED}"
        rows = self.database.read(query, self._key, _listed(stamp.name for stamp in stamps))
        return {Stamp(name, state): since for name, state, since in rows}

    def record_done(self, stamps: Sequence[tuple[Stamp, float]]) -> None:
        rows = [(self._key, stamp.name, stamp.state, since) for stamp, since in stamps]
        self.database.write(Write("INSERT OR REPLACE INTO done VALUES (?, ?, ?, ?)", rows))

    def owed_since(self, sessions: Iterable[str]) -> dict[str, float]:
        query = f"SELECT session, time FROM owed WHERE destination = ? AND session IN {_LISTED}"
        return dict(self.database.read(query, self._key, _listed(sessions)))

    def owe(self, sessions: Collection[str], since: float) -> None:
        rows = [(self._key, session, since) for session in sessions]
        self.database.write(Write("INSERT OR IGNORE INTO owed VALUES (?, ?, ?)", rows))

    def owe_no_more(self, sessions: Collection[str]) -> None:
        rows = [(self._key, session) for session in sessions]
        self.database.write(Write("DELETE FROM owed WHERE destination = ? AND session = ?", rows))

    def pace(self) -> Pace:
        rows = self.database.read("SELECT not_before, slowest, unserved FROM pace WHERE destination = ?", self._key)
        return Pace(*rows[0]) if rows else Pace()

    def record_pace(self, pace: Pace) -> None:
        self.database.write(Write("INSERT OR REPLACE INTO pace VALUES (?, ?, ?, ?)", [(self._key, *pace)]))

    def began(self, moment: float, move_back: bool) -> float:
        """When `watch` or the hook began for this destination, so that a restart leaves no hole."""
        keys = [self._key, digest(f"['{self._key}'] "), digest(f"[] {self._key}")]  # The last two are version 1's.
        ((earlier,),) = self.database.read(f"SELECT min(time) FROM began WHERE destination IN {_LISTED}", _listed(keys))
        if earlier is not None and (earlier <= moment or not move_back):
            return float(earlier)
        self.database.write(Write("INSERT OR REPLACE INTO began VALUES (?, ?)", [(self._key, moment)]))
        return moment
