"""Reading a source again and again as it grows, each time only from a bookmark on."""

import threading

from subagent_otel.deliver.inputs import Contents, load_source
from subagent_otel.frozen import Frozen
from subagent_otel.model import Invocation, Prompt
from subagent_otel.read.bookmark import Bookmark, bookmark_at, last_settled_prompt, load_from
from subagent_otel.read.reader import ParseCache, Reader, Source

_STRIDE = 64_000  # The bytes that a bookmark must spare, beyond the one before.


def is_long(source: Source) -> bool:
    """If not, it has no bookmark."""
    return source.size >= _STRIDE


class Passage(Frozen):
    """A source at one moment, from a bookmark on."""

    source: Source
    bookmark: Bookmark | None  # None if it is whole.
    contents: Contents
    shorter: "Passage | None" = None  # Its latest prompts, from a bookmark for whoever has dealt with the others.


class Passages:
    """Of one source. Readers who are at the same bookmark share one reading, which takes only what was appended."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._lock = threading.Lock()
        self._caches: dict[Bookmark | None, ParseCache] = {}
        self._latest: dict[Bookmark | None, Passage] = {}
        self._in_use: dict[str, set[Bookmark | None]] = {}  # By reader.
        self._next_prompt = ""
        self._next: Bookmark | None = None  # At that prompt.

    def read(self, who: str, source: Source, bookmark: Bookmark | None) -> Passage:
        """It is whole if the bookmark does not hold."""
        with self._lock:
            passage = self._passage(source, bookmark)
            self._in_use[who] = {bookmark, passage.bookmark}
            in_use = {each for bookmarks in self._in_use.values() for each in bookmarks}
            self._latest = {each: latest for each, latest in self._latest.items() if each in in_use}
            if self._next:
                in_use.add(self._next)
            self._caches = {each: cache for each, cache in self._caches.items() if each in in_use}
            return passage

    def _passage(self, source: Source, bookmark: Bookmark | None) -> Passage:
        passage = self._latest.get(bookmark)
        if passage and (passage.source == source or _has_grown_since(source, passage.source)):
            return passage
        if bookmark is None:
            passage = self._with_a_shorter(Passage(source, None, load_source(self._reader, source, self._cache(None))))
        elif passage := self._from(bookmark, source):
            passage = self._with_a_shorter(passage)
        else:
            passage = self._passage(source, None)
        self._latest[bookmark] = passage
        return passage

    def _cache(self, bookmark: Bookmark | None) -> ParseCache:
        return self._caches.setdefault(bookmark, ParseCache())

    def _from(self, bookmark: Bookmark, source: Source) -> Passage | None:
        if invocation := load_from(bookmark, source, self._reader, self._cache(bookmark)):
            contents = Contents([invocation], [], source.seen_at, source.modified, has_every_prompt=False)
            return Passage(source, bookmark, contents)
        return None

    def _with_a_shorter(self, passage: Passage) -> Passage:
        source = passage.source
        spared = passage.bookmark.size if passage.bookmark else 0
        if passage.contents.problems or source.size - spared < _STRIDE:
            return passage
        if not (prompt := last_settled_prompt(source, passage.contents.invocations)):
            return passage
        invocation = next(each for each in passage.contents.invocations if each.session == prompt.session)
        if prompt.id != self._next_prompt:
            self._next_prompt = prompt.id
            cache = self._cache(passage.bookmark)
            self._next = bookmark_at(prompt, invocation, source, passage.bookmark, cache, self._reader.keep)
        if self._next and self._next.size - spared >= _STRIDE:
            shorter = self._from(self._next, source)
            if shorter and _is_the_end_of(invocation, shorter.contents.invocations[0], prompt):
                return passage._replace(shorter=shorter)
        return passage


def _has_grown_since(source: Source, read: Source) -> bool:
    """Another thread has read more of it already, and for a cache to go back is to start again."""
    return read.seen_at > source.seen_at and read.size > source.size


def _is_the_end_of(longer: Invocation, shorter: Invocation, first: Prompt) -> bool:
    expected = longer.only(longer.prompts[longer.prompts.index(first) :])
    found = shorter.only(shorter.prompts)
    return (found.prompts, found.totals, found.remainders) == (expected.prompts, expected.totals, expected.remainders)
