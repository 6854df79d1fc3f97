"""The little that must be known of a file to tell which session it belongs to, and which others it goes with."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from subagent_otel.errors import Problem
from subagent_otel.frozen import Frozen
from subagent_otel.read.parse import fields
from subagent_otel.read.parse.fields import Json, label
from subagent_otel.read.parse.lines import Lines, unreadable
from subagent_otel.read.parse.output_file import is_output


class Head(Frozen):
    """What a file's first lines say."""

    is_output: bool = False
    session: str = ""
    agent: str = ""
    first_line: str = ""  # Identifies the conversation's first line, which a fork copies.
    opened: float = 0.0
    copied: bool = False  # The conversation is older than the file.
    continues: bool = False  # Its first line follows one that is elsewhere.
    compacted: bool = False
    has_line_ids: bool = False


def read_head(path: str) -> Head:
    opened = 0.0
    try:
        with open(path, "rb") as file:
            for row in islice(Lines(path).read(file), 5000):
                if not isinstance(row, dict):
                    continue
                if is_output(row):
                    return Head(is_output=True)
                opened = opened or fields.when(row.get("timestamp"))
                if "sessionId" in row and (_is_compaction(row) or row.get("type") in ("user", "assistant")):
                    return _head(path, row, opened)
    except OSError as error:
        raise unreadable(path, error) from None
    return Head()


def _is_compaction(row: Json) -> bool:
    return row.get("subtype") == "compact_boundary"


def _head(path: str, row: Json, opened: float) -> Head:
    time = fields.when(row.get("timestamp"))
    return Head(
        session=label(row["sessionId"]),
        agent=label(row.get("agentId")) if row.get("isSidechain") else "",
        first_line=f"{row.get('uuid') or path}@{time}",
        opened=opened,
        copied="forkedFrom" in row or 0 < time < opened,
        continues=bool(row.get("parentUuid")),
        compacted=_is_compaction(row),
        has_line_ids="uuid" in row or "parentUuid" in row,
    )


def compactions(path: str, start: int) -> Iterator[str]:
    """From the line at that byte on. Each is in the form of `Head.first_line`."""
    for row in _rows_containing(path, start, b'"compact_boundary"'):
        yield f"{row.get('uuid')}@{fields.when(row.get('timestamp'))}"


def agents_started(path: str, start: int) -> Iterator[str]:
    for row in _rows_containing(path, start, b'"agentId"'):
        if agent := label(fields.table(row.get("toolUseResult")).get("agentId")):
            yield agent


def has_output_anywhere(path: str) -> bool:
    return any(map(is_output, _rows_containing(path, 0, b'"session_id"')))


def _rows_containing(path: str, start: int, words: bytes) -> Iterator[Json]:
    # Whatever is wrong with the file is told when it is read in full.
    with suppress(OSError, Problem), open(path, "rb") as file:
        file.seek(start)
        yield from (row for row in Lines(path).read(file, containing=words) if isinstance(row, dict))
