"""Answering `show` from files."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from subagent_otel.cli import options
from subagent_otel.cli.show_question import Question
from subagent_otel.cli.show_summaries import Summaries, may_quote, no_sessions_in
from subagent_otel.cost.prices import Prices
from subagent_otel.errors import Problem
from subagent_otel.model import Run
from subagent_otel.notes import Notes
from subagent_otel.read.reader import Found, Keep, ParseCache, Reader, Source, Together, nothing_found, together
from subagent_otel.settings import Settings
from subagent_otel.view.summarize import Included, summarize
from subagent_otel.view.summary import SessionSummary
from subagent_otel.workers import in_chunks

_BYTES_A_CALL = 10_000


class Summarizer(NamedTuple):
    """It can run in a worker."""

    reader: Reader
    included: Included
    lists_calls_of: Callable[[Run], bool] | None = None

    def read(self, sources: Sequence[Source], cache: ParseCache | None = None) -> Summaries:
        invocations, problems = self.reader.load(sources, cache)
        summaries = Summaries(problems)
        summaries.notes = Notes(invocations)
        for invocation in invocations:
            if invocation.is_a_repeat:
                continue
            summaries.sessions.append(summarize(invocation, self.included))
            if self.lists_calls_of:
                summaries.keep_full_runs(invocation, self.lists_calls_of)
            if invocation.ended and not invocation.prompts:
                summaries.problems.append(nothing_found([invocation.name]))
        return summaries

    def read_all(self, sources: Sequence[Source], workers: int) -> Iterable[Summaries]:
        return in_chunks(self._read_together, together(sources), workers)

    def _read_together(self, chunk: Sequence[Together]) -> Summaries:
        return self.read([source for sources in chunk for source in sources])

    def read_first_used(self, sources: Sequence[Source]) -> Iterable[Summaries]:
        """A session that was only opened, or only cleared, has nothing to show."""
        for source in sources:
            summaries = self.read([source])
            if summaries.sessions or summaries.problems:
                return [summaries]
        return []


def summarizer_for(
    settings: Settings, prices: Prices | None = None, *, to_file: bool = False, of_one_agent: bool = False
) -> Summarizer:
    """The one place that decides which text each view may have."""
    if settings.content == "none":
        return Summarizer(options.reader_that_keeps(Keep.LABELS, settings, prices), Included(titles=False))
    is_full = settings.content == "full"
    included = Included(error_text=may_quote(settings, to_file), paths=is_full)
    keep = Keep.LABELS
    if of_one_agent or (to_file and is_full):
        keep = Keep.EVERYTHING
    elif included.error_text:
        keep = Keep.EXCERPTS
    return Summarizer(options.reader_that_keeps(keep, settings, prices), included)


class FromFiles:
    def __init__(self, question: Question, settings: Settings, prices: Prices) -> None:
        self._question = question
        self._workers = settings.workers
        self._summarizer = summarizer_for(
            settings, prices, to_file=question.wants_a_file, of_one_agent=bool(question.agent)
        )
        reader = self._summarizer.reader
        self.names = question.paths or (existing_projects_folder(reader),)
        if question.is_about_latest_session:
            self._found = of_project(reader, os.getcwd())
        else:
            self._found = reader.find(self.names)

    @property
    def files(self) -> list[str]:
        return [file.path for source in self._found.sources for file in source.files]

    @property
    def is_empty(self) -> bool:
        return not self._found.sources

    def nothing_found(self) -> Problem:
        return nothing_found(self.names)

    def read(self) -> Summaries:
        sources = self._likely_sources()
        calls = sum(source.size for source in sources) // _BYTES_A_CALL
        summarizer = self._summarizer._replace(lists_calls_of=self._question.lists_calls_of(len(sources), calls))
        summaries = Summaries(self._found.problems)
        if self._question.is_about_latest_session:
            summaries.extend(summarizer.read_first_used(sources))
        else:
            summaries.extend(summarizer.read_all(sources, self._workers))
        return summaries

    def in_full(self, sessions: Sequence[SessionSummary], _summaries: Summaries) -> Sequence[SessionSummary]:
        return sessions

    def _likely_sources(self) -> list[Source]:
        sources = [source for source in self._found.sources if source.modified >= (self._question.since or 0)]
        if agent := self._question.agent:
            # An agent with a file of its own is found without reading the other sessions.
            return [source for source in sources if source.has_file_of(agent)] or sources
        return sources


def existing_projects_folder(reader: Reader) -> str:
    folder = reader.history
    if not os.path.isdir(folder):
        raise no_sessions_in(folder)
    return folder


def of_project(reader: Reader, cwd: str) -> Found:
    found = reader.find_started_in(cwd)
    if not found.sources:
        raise Problem(f"No session was started in {cwd}. Name a PATH, or see every project with --since 7d.")
    return found
