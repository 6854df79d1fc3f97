"""What is remembered of each file from one listing of its folder to the next."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from subagent_otel.read.discover.files import File, session_named_by
from subagent_otel.read.parse.head import Head, read_head
from subagent_otel.read.parse.lines import bytes_before

Search = Callable[[str, int], Iterable[str]]  # Of the file at a path, from the line at a byte on.


class _Searched(NamedTuple):
    file: File | None = None
    offset: int = 0
    last_bytes: int = 0  # The hash of those before `offset`.
    found: tuple[str, ...] = ()


class Heads:
    """Reads each file's head once, and searches each of its lines once, however often its folder is listed."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[int, Head]] = {}
        self._searched: dict[tuple[Search, str], _Searched] = {}

    def of(self, file: File) -> Head:
        size, head = self._known.get(file.path, (0, Head()))
        was_replaced = file.size < size
        may_have_begun = file.size > size and not head.first_line
        if was_replaced or may_have_begun:
            head = head_of(file.path)
        self._known[file.path] = file.size, head
        return head

    def had_begun(self, file: File) -> bool:
        """Whether it had a conversation in it when its head was last read."""
        _, head = self._known.get(file.path, (0, Head()))
        return bool(head.first_line)

    def found_by(self, search: Search, file: File) -> tuple[str, ...]:
        searched = self._searched.get((search, file.path), _Searched())
        if searched.file != file:
            searched = _searched_further(search, file, searched)
            self._searched[search, file.path] = searched
        return searched.found


def _searched_further(search: Search, file: File, searched: _Searched) -> _Searched:
    if searched.offset and hash(bytes_before(file.path, searched.offset)) != searched.last_bytes:
        searched = _Searched()
    found = tuple(dict.fromkeys([*searched.found, *search(file.path, searched.offset)]))
    last_bytes = bytes_before(file.path, file.size)
    if not last_bytes.endswith(b"\n"):  # The rest of its last line is still to come.
        return searched._replace(file=file, found=found)
    return _Searched(file, file.size, hash(last_bytes), found)


def head_of(path: str) -> Head:
    """A file that is named after a session is that session's, though old versions copied another's lines into it."""
    head = read_head(path)
    named = session_named_by(path)
    if head.first_line and named not in ("", head.session):
        return head._replace(session=named, copied=True)
    return head
