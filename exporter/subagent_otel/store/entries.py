"""What a destination has of one prompt, and how that is stored."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import orjson
from msgspec import Struct, convert, json

from subagent_otel.ids import KEY_BYTES
from subagent_otel.usage import Usage

DUST = 1e-9  # Dollars: what adding floats leaves over.


class Amount(NamedTuple):
    """Dollars and tokens."""

    cost: float = 0.0
    uncached: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @staticmethod
    def of(usage: Usage, cost: float | None) -> "Amount":
        return Amount(cost or 0.0, usage.uncached, usage.cache_read, usage.cache_write, usage.output)

    @staticmethod
    def sum(amounts: Iterable[Sequence[float]]) -> "Amount":
        columns: Iterable[Any] = zip(*amounts, strict=True)
        return Amount(*map(sum, columns))

    def minus(self, other: "Amount") -> "Amount":
        return Amount.sum([self, [-number for number in other]])

    @property
    def usage(self) -> Usage:
        return Usage(self.uncached, self.cache_read, self.cache_write, self.output)

    @property
    def tokens(self) -> int:
        return self.usage.tokens

    @property
    def is_nothing(self) -> bool:
        return abs(self.cost) < DUST and not any(self.usage)


class SentRun(NamedTuple):
    id: str
    key: str
    outcome: str
    cause: str
    has_agent_id: bool


class SentFigures(NamedTuple):
    """One group of a prompt's gauges."""

    part: int  # 1, and one more each time that something was added or corrected.
    breakdown: Sequence[str]
    figures: dict[str, int | float]  # Counts stay whole numbers.


class Item(Struct, frozen=True, gc=False):
    """What is recorded of one span, alert or group of gauges. A `Struct` is made and pickled faster than a tuple."""

    key: bytes = b""
    amount: Sequence[float] | None = None  # As an `Amount`. A plain tuple passes between processes much faster.
    run: SentRun | None = None
    figures: SentFigures | None = None
    name: str = ""  # For what is sent once, whichever prompt it is found in.


class SentPrompt(NamedTuple):
    """The prompt that some items are of, as it was first sent."""

    prompt: str
    session: str
    trace: str = ""
    is_stand_in: bool = False  # It was made from run output alone, so the transcripts give it another id.
    marks: Sequence[str] = ()  # What it can be known by, under another id.
    shares: str = ""  # The id of a stand-in that has some of its calls, and that another prompt took the place of.
    total: Amount | None = None  # Claude Code's own, for this prompt alone.
    round: float = 0.0  # When it was last sent anew. Entries of earlier rounds no longer count.


class Entry(NamedTuple):
    subject: SentPrompt
    keys: bytes = b""
    amount: Amount = Amount()
    runs: Sequence[SentRun] = ()
    figures: Sequence[SentFigures] = ()

    @staticmethod
    def of(subject: SentPrompt, items: Sequence[Item]) -> "Entry":
        return Entry(
            subject=subject,
            keys=b"".join([item.key for item in items]),
            amount=Amount.sum([item.amount for item in items if item.amount]),
            runs=[item.run for item in items if item.run],
            figures=[item.figures for item in items if item.figures],
        )

    @staticmethod
    def merged(entries: Sequence["Entry"]) -> "Entry":
        """Of one prompt, in the order in which they were made."""
        if len(entries) == 1:
            return entries[0]
        round = max(entry.subject.round for entry in entries)
        entries = [entry for entry in entries if entry.subject.round == round]
        marks = dict.fromkeys(mark for entry in entries for mark in entry.subject.marks)
        total = next((entry.subject.total for entry in reversed(entries) if entry.subject.total), None)
        return Entry(
            subject=entries[-1].subject._replace(marks=list(marks), total=total),
            keys=b"".join(entry.keys for entry in entries),
            amount=Amount.sum(entry.amount for entry in entries),
            runs=list({run.id: run for entry in entries for run in entry.runs}.values()),
            figures=[figures for entry in entries for figures in entry.figures],
        )

    def each_key(self) -> list[bytes]:
        return [self.keys[start : start + KEY_BYTES] for start in range(0, len(self.keys), KEY_BYTES)]

    def facts(self) -> str:
        """All but its keys, as JSON. Each record is an array of its fields: to change one is to change the format."""
        return orjson.dumps([self.subject, self.amount, self.runs, self.figures], default=tuple).decode()

    @staticmethod
    def from_row(facts: str, keys: bytes) -> "Entry":
        """Raises `TypeError` or `ValueError` if the row is damaged."""
        subject, amount, runs, figures = _FACTS.decode(facts)
        if not all(_FIGURES.issuperset(each.figures) for each in figures):
            raise ValueError("an unknown figure")
        return Entry(subject=subject, keys=convert(keys, bytes), amount=amount, runs=runs, figures=figures)


_FIGURES = {"runs", "unpriced", *Amount._fields}
_FACTS = json.Decoder(tuple[SentPrompt, Amount, list[SentRun], list[SentFigures]])
