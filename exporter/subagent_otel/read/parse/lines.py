"""Bytes to JSON records: one a line as a rule, but also indented, in an array, among log lines, or torn."""

import codecs
import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, TypeVar

import orjson

from subagent_otel.errors import Problem
from subagent_otel.frozen import Frozen
from subagent_otel.read.parse.fields import Json
from subagent_otel.read.parse.lenient import decode_at
from subagent_otel.read.parse.users_words import path_without_words

MAX_RECORD_MIB = 128
MAX_RECORD = MAX_RECORD_MIB << 20
MAX_TEARS = 200  # In one line. Each costs a pass over it.
_TAIL = 256  # Bytes.
_OPENING = re.compile(r'\{\s*"|\[\s*\{|\{$')
_Row = TypeVar("_Row")


class Fragment(Frozen):
    """The start of some text that is no whole record."""

    text: str


class Lines:
    """Reads a file's records, and remembers how far it got."""

    def __init__(self, name: str) -> None:
        self.name = path_without_words(name)
        self.number = 0
        self.offset = 0
        self.encoding = ""
        self.torn: Fragment | None = None  # A last line with no end. It is read again, since its end may yet come.

    @property
    def is_utf8(self) -> bool:
        """Only then is `offset` a place in the file."""
        return self.encoding.startswith("utf-8")

    def read(self, file: IO[bytes], containing: bytes = b"") -> Iterator[Json | Fragment]:
        """The records from where `file` stands, which must be at `offset`."""
        return self.read_as(_decode_object, file, containing)

    def read_as(
        self, decode: Callable[[bytes], _Row], file: IO[bytes], containing: bytes = b"", size: int = sys.maxsize
    ) -> Iterator[_Row | Json | Fragment]:
        """The same, but with each line that `decode` takes in the form that it gives.

        A line that starts past `size` bytes is left for later.
        """
        self.torn = None
        lines = self._lines(file)
        if containing:
            lines = (line for line in lines if containing in line)
        if not self.is_utf8:
            size = sys.maxsize
        for line in lines:
            if self.offset >= size:
                return
            self.number += 1
            try:
                row = decode(line)
            except (RecursionError, ValueError):
                yield from self._irregular(line, lines)
            else:
                self.offset += len(line)
                yield row

    def _lines(self, file: IO[bytes]) -> Iterator[bytes]:
        if not self.offset:
            # Leading NULs are damage, and would pass for UTF-32.
            opening = file.peek(4)[:4].lstrip(b"\0")  # type: ignore[attr-defined]
            self.encoding = json.detect_encoding(opening)
        if self.is_utf8:
            return iter(partial(file.readline, MAX_RECORD + 1), b"")
        text = io.TextIOWrapper(file, self.encoding, "replace")
        return map(str.encode, iter(partial(text.readline, MAX_RECORD + 1), ""))

    def _irregular(self, line: bytes, rest: Iterator[bytes]) -> list[Json | Fragment]:
        with suppress(orjson.JSONDecodeError):
            if isinstance(value := orjson.loads(line), dict | list):
                self.offset += len(line)
                return [*_records(value)]
        bare = line.removeprefix(codecs.BOM_UTF8).strip()
        if bare in (b"{", b"[{"):
            line = self._indented(line, rest)
        self._check_size(len(line))
        found = []
        if bare not in (b"", b"[", b"]"):
            found = list(self._salvage(line.decode("utf-8-sig", "replace")))
        if found and isinstance(found[-1], Fragment) and not line.endswith(b"\n"):
            self.torn = found[-1]
            self.number -= 1
            return found[:-1]
        self.offset += len(line)
        return found

    def _indented(self, first: bytes, rest: Iterable[bytes]) -> bytes:
        """The whole of a record that is spread over lines. No string is, so each line's ends give its nesting."""
        block = bytearray(first)
        depth = first.count(b"{") + first.count(b"[")
        for line in rest:
            self.number += 1
            block += line
            self._check_size(len(block))
            bare = line.strip()
            opened = bare.endswith((b"{", b"[")) + bare.endswith(b"[{")
            closed = len(bare) - len(bare.lstrip(b"}]"))
            depth += opened - closed
            if depth <= 0 or line.startswith(b'{"'):
                break
        return bytes(block)

    def _check_size(self, size: int) -> None:
        if size > MAX_RECORD:
            raise Problem(f"{self.name}:{self.number}: a record is over the limit of {MAX_RECORD_MIB} MiB. Remove it.")

    def _salvage(self, text: str) -> Iterator[Json | Fragment]:
        taken = position = tears = 0
        while tears < MAX_TEARS and (opening := _OPENING.search(text, position)):
            start = opening.start()
            decoded = self._decode_at(text, start)
            if decoded is None:
                position = start + 1
                tears += 1
                continue
            records, position = decoded
            if tears:
                # What parses after a tear may be a part of the torn record. Only whole ones name their session.
                records = [record for record in records if "sessionId" in record or "session_id" in record]
            if records:
                yield from _fragment(text[taken:start], following=text[start:position])
                yield from records
                taken = position
        yield from _fragment(text[taken:], following="")

    def _decode_at(self, text: str, start: int) -> tuple[list[Json], int] | None:
        """The records of the JSON value that starts there, and where it ends."""
        try:
            value, end = decode_at(text, start)
        except (RecursionError, ValueError) as error:
            # Which of the two parsers gives up first depends on the version of Python.
            if re.search("recursion|depth limit", str(error)):
                raise Problem(f"{self.name}:{self.number}: JSON is nested about 1,000 deep. Remove the line.") from None
            return None
        return _records(value), end


def _decode_object(line: bytes) -> Json:
    value = orjson.loads(line)
    if type(value) is not dict:
        raise ValueError("not an object")
    return value


def _records(value: Json | list[Any]) -> list[Json]:
    if isinstance(value, dict):
        return [value]
    return [item for item in value if isinstance(item, dict)]


def _fragment(text: str, following: str) -> Iterator[Fragment]:
    text = text.strip(" \t\r\n,[]")
    if not following.startswith(text):  # A write that was tried again lost nothing.
        yield Fragment(text[:4096])


def read_document(path: str) -> Json:
    """A small JSON file that only adds labels, so that nothing is lost with it if it cannot be read."""
    try:
        with open(path, "rb") as file:
            records = (record for record in Lines(path).read(file) if isinstance(record, dict))
            return next(records, {})
    except OSError:
        return {}


def last_bytes(file: IO[bytes], offset: int) -> bytes:
    """By those before an offset, a file that grew is told from one that was replaced."""
    file.seek(max(offset - _TAIL, 0))
    return file.read(min(offset, _TAIL))


def bytes_before(path: str, offset: int) -> bytes:
    """Empty if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:
            return last_bytes(file, offset)
    except OSError:
        return b""


def unreadable(path: str, error: OSError) -> Problem:
    return Problem(f"{path_without_words(path)} cannot be read: {error.strerror}. Check the path and its permissions.")
