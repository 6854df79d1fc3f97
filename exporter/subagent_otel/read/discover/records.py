"""Our own records, among Claude Code's files. Each joins the other files of its session, so a run counts once."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from subagent_otel.errors import Problem
from subagent_otel.read.discover.files import File, Role
from subagent_otel.read.discover.source import Source
from subagent_otel.read.parse.lines import unreadable

OPENING = 256  # Bytes.
_MARK = re.compile(rb'"format"\s*:\s*"subagent-otel-record"')
_ANOTHER_KEY_FIRST = re.compile(rb'\W*(?:version|release|report|invocations)"')  # As some JSON tools leave it.


def has_the_mark(data: bytes) -> bool:
    return bool(_MARK.search(_as_ascii(data)))


def is_record(path: str) -> bool:
    opening = bytes_of(path, OPENING)
    if has_the_mark(opening):
        return True
    return bool(_ANOTHER_KEY_FIRST.match(_as_ascii(opening))) and has_the_mark(bytes_of(path))


def _as_ascii(data: bytes) -> bytes:
    return data.replace(b"\0", b"")  # UTF-16 has a NUL beside each letter.


def bytes_of(path: str, size: int = -1) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(size)
    except OSError as error:
        raise unreadable(path, error) from None


def record_of_sessions(path: str, data: bytes, problems: list[Problem]) -> list[File]:
    """The record, once for each session in it. It is dated by its runs, since a download gives a file any time."""
    from subagent_otel.store.record import outline_of

    outline = outline_of(data, path)
    problems += outline.problems
    size = len(data) // max(len(outline.ends), 1)
    return [File(path, Role.RECORD, session, "", size, end) for session, end in outline.ends.items()]


def possibly_damaged(others: Iterable[File], records: Sequence[str]) -> Iterator[Problem]:
    """A record that has lost its start is known only by its company: it is beside a record, or named like one."""
    folders = {os.path.dirname(path) for path in records}
    names = {os.path.basename(path) for path in records}
    for file in others:
        folder, name = os.path.split(file.path)
        is_in_company = name in names or (folder in folders and name.endswith(".json"))
        if is_in_company and not _starts_with_json(file.path):
            yield Problem(f"{file.path} is not JSON, and may be a damaged record. Download it again, or remove it.")


def _starts_with_json(path: str) -> bool:
    try:
        json.loads(bytes_of(path))
    except json.JSONDecodeError as error:
        return error.msg == "Extra data"
    except (RecursionError, ValueError):
        return False
    except Problem:
        pass  # That it cannot be read has been told.
    return True


def with_records(sources: Iterable[Source], of_records: Iterable[Source]) -> list[Source]:
    """`of_records` have one record each."""
    records: defaultdict[str, dict[str, File]] = defaultdict(dict)  # By session and path.
    alone: dict[str, Source] = {}
    for source in of_records:
        (file,) = source.files
        records[file.session][file.path] = file
        alone.setdefault(file.session, source)
    joined = []
    for source in sources:
        own = [file for session in source.sessions if session in alone for file in records[session].values()]
        if own:
            source = source._replace(files=(*source.files, *own))
        for file in own:
            alone.pop(file.session, None)
        joined.append(source)
    return [*joined, *(source._replace(files=tuple(records[session].values())) for session, source in alone.items())]
