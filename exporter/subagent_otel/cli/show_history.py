"""Answering `show` from the history. It has no content, so the sessions whose text a view shows are read again."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

import msgspec

from subagent_otel.cli import options
from subagent_otel.cli.show_question import Question, RunFilter
from subagent_otel.cli.show_summaries import Summaries, may_quote, no_sessions_in
from subagent_otel.cost.prices import Prices
from subagent_otel.errors import Problem
from subagent_otel.keeping import Keeper, release
from subagent_otel.model import Gap, Invocation
from subagent_otel.settings import Settings
from subagent_otel.store.history.rows import Cached, OnDisk, SessionRow, digest
from subagent_otel.view.summary import SessionSummary, placed_runs
from subagent_otel.view.texts import with_texts_of, without_titles

if TYPE_CHECKING:
    from subagent_otel.cli.show_inputs import Summarizer

_CHECKSUM_BYTES = 4


class _Summarized(NamedTuple):
    """What the history caches of a session."""

    summary: SessionSummary
    gaps: tuple[Gap, ...]  # Their files are digests.
    warnings: tuple[str, ...]


def _summarized(invocation: Invocation) -> _Summarized:
    from subagent_otel.view.summarize import Included, summarize

    return _Summarized(summarize(invocation, Included()), invocation.gaps, invocation.warnings)


def _cached(key: str, invocation: Invocation) -> Cached:
    return Cached(key, _encoded(_summarized(invocation)))


def _encoded(summarized: _Summarized) -> bytes:
    data = msgspec.msgpack.encode(summarized)
    return _checksum(data) + data


def _checksum(data: bytes) -> bytes:
    """A damaged number would still decode."""
    return crc32(data).to_bytes(_CHECKSUM_BYTES)


class FromHistory:
    def __init__(self, keeper: Keeper, question: Question, settings: Settings, prices: Prices) -> None:
        self.names = (keeper.folder,)
        self.is_empty = False
        self._keeper = keeper
        self._history = keeper.history
        self._question = question
        self._settings = settings
        self._prices = prices
        self._key = digest(release() + prices.fingerprint)
        self._decoder = msgspec.msgpack.Decoder(_Summarized)
        self._to_cache: list[tuple[SessionRow, Cached]] = []
        self._on_disk: set[str] = set()
        self._paths_by_digest: dict[str, str] = {}

    @property
    def files(self) -> list[str]:
        return [file.path for file in self._keeper.seen.files]

    def nothing_found(self) -> Problem:
        return no_sessions_in(self._keeper.folder)

    def update(self) -> list[Problem]:
        reader = partial(options.reader, self._settings, prices=self._prices)
        problems = self._keeper.update(reader, partial(_cached, self._key))
        return [each.problem for each in problems if each.modified >= (self._question.since or 0)]

    def read(self) -> Summaries:
        """With no text and no calls."""
        summaries = Summaries(self.update())
        damaged = []
        for row in self._history.sessions(self._question.since or 0):
            if row.on_disk != OnDisk.NONE:
                self._on_disk.add(row.id)
            if summarized := self._from_cache(row) or self._from_rows(row, summaries):
                self._add(summarized, summaries)
            else:
                damaged.append(row.id)
        self._history.cache(self._to_cache)
        summaries.extend([self._from_disk(damaged)])
        self.is_empty = not summaries.sessions and not self._history.sessions()
        return summaries

    def _from_cache(self, row: SessionRow) -> _Summarized | None:
        stored = self._history.cached(row, self._key) or b""
        data = stored[_CHECKSUM_BYTES:]
        if stored[:_CHECKSUM_BYTES] != _checksum(data):
            return None
        try:
            return self._decoder.decode(data)
        except (RecursionError, ValueError):
            return None

    def _from_rows(self, row: SessionRow, summaries: Summaries) -> _Summarized | None:
        invocation = self._load(row.id, summaries)
        if invocation is None:
            return None
        summarized = _summarized(invocation)
        # If the session has changed since `row`, this is cached for a revision that nobody will ask for.
        self._to_cache.append((row, Cached(self._key, _encoded(summarized))))
        return summarized

    def _load(self, session: str, summaries: Summaries) -> Invocation | None:
        from subagent_otel.store.history.sessions import unpack_session

        rows = self._history.rows_of(session)
        try:
            return unpack_session(rows, self._prices, with_digests=True)
        except Problem as damage:
            summaries.notes.add_warnings([str(damage)])
            return None

    def _add(self, summarized: _Summarized, summaries: Summaries) -> None:
        summary = summarized.summary
        summaries.sessions.append(without_titles(summary) if self._settings.content == "none" else summary)
        summaries.notes.add_gaps(gap._replace(file=self._name_of(gap.file, summary.id)) for gap in summarized.gaps)
        summaries.notes.add_warnings(summarized.warnings)

    def _name_of(self, file: str, session: str) -> str:
        self._paths_by_digest = self._paths_by_digest or {digest(path): path for path in self._keeper.seen.paths}
        return self._paths_by_digest.get(file, f"session {session}")

    def in_full(self, sessions: Sequence[SessionSummary], summaries: Summaries) -> Sequence[SessionSummary]:
        """The same figures, with the text and the calls that the view shows."""
        calls = sum(prompt.total.calls for session in sessions for prompt in session.prompts)
        wanted = self._question.lists_calls_of(len(sessions), calls)
        if wanted:
            for session in {placed.session.id for placed in placed_runs(sessions) if wanted(placed.run)}:
                if invocation := self._load(session, summaries):
                    summaries.keep_full_runs(invocation, wanted)
        from_disk = self._from_disk(self._quoted_sessions(sessions), wanted)
        for address, stored in summaries.full_runs.items():
            run = from_disk.full_runs.get(address)
            if run and len(run.calls) == len(stored.calls):
                summaries.full_runs[address] = run
        return with_texts_of(from_disk.sessions, sessions)

    def _quoted_sessions(self, sessions: Sequence[SessionSummary]) -> set[str]:
        question = self._question
        opens_an_agent = question.agent and self._settings.content != "none"
        if not opens_an_agent and not may_quote(self._settings, question.wants_a_file):
            return set()
        return {placed.session.id for placed in question.quoted_runs(sessions)}

    def _from_disk(self, sessions: Iterable[str], lists_calls_of: RunFilter | None = None) -> Summaries:
        summaries = Summaries()
        if wanted := self._on_disk.intersection(sessions):
            summarizer = self._summarizer()._replace(lists_calls_of=lists_calls_of)
            found = summarizer.reader.find_below(self._keeper.folder)
            sources = [source for source in found.sources if not wanted.isdisjoint(source.members)]
            summaries.extend(summarizer.read_all(sources, self._settings.workers))
        return summaries

    def _summarizer(self) -> "Summarizer":
        from subagent_otel.cli.show_inputs import summarizer_for

        question = self._question
        return summarizer_for(
            self._settings, self._prices, to_file=question.wants_a_file, of_one_agent=bool(question.agent)
        )
