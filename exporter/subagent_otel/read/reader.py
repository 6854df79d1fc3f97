"""The one way to read Claude Code's files: find sources, then load each as priced invocations."""

import os
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from subagent_otel.cost.prices import Prices
from subagent_otel.cost.reconcile import price
from subagent_otel.errors import Problem
from subagent_otel.model import Invocation
from subagent_otel.overlap import once_each
from subagent_otel.read.assemble.liveness import Liveness
from subagent_otel.read.cache import ParseCache
from subagent_otel.read.discover import stored
from subagent_otel.read.discover.files import File, config_folder, is_within, projects_folder, walk
from subagent_otel.read.discover.finder import Finder, IsUnchanged
from subagent_otel.read.discover.follow import Changes, Follower, Stage, roots_of
from subagent_otel.read.discover.heads import Heads
from subagent_otel.read.discover.plugins import is_plugin_on
from subagent_otel.read.discover.records import bytes_of
from subagent_otel.read.discover.saved_output import read_saved
from subagent_otel.read.discover.source import Found, Source, Together, together
from subagent_otel.read.discover.stored import sizes_of
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.log import Log
from subagent_otel.read.parse.output import Output
from subagent_otel.workers import shared_out

__all__ = [
    "Changes",
    "File",
    "Found",
    "IsUnchanged",
    "Keep",
    "Liveness",
    "Loaded",
    "ParseCache",
    "Reader",
    "Source",
    "Together",
    "nothing_found",
    "sizes_of",
    "together",
]

_REST = 60.0


class Loaded(NamedTuple):
    """A source that cannot be read is a problem, and does not stop the others."""

    invocations: list[Invocation]
    problems: list[Problem]


class Reader:
    """It raises nothing for a bad input, and can be passed to a worker."""

    def __init__(
        self,
        liveness: Liveness,
        prices: Prices,
        *,
        projects: str | None = None,
        keep: Keep = Keep.LABELS,
        history_file: str = "",
        workers: int = 1,
    ) -> None:
        """With a `history_file`, a session id is also looked for there. `workers` share what is large to load."""
        self._workers = workers
        self._history_file = history_file
        self._history_rests_until = 0.0
        self.liveness = liveness
        self.prices = prices
        self._projects = projects
        self.keep = keep
        self._config = config_folder(os.environ)
        self._heads = Heads()
        self._last_record: tuple[str, list[Invocation]] = ("", [])

    @property
    def history(self) -> str:
        """The folder of all transcripts, where no path says."""
        return projects_folder(self._projects)

    def _finder(self) -> Finder:
        return Finder(self._config, self._projects, self.keep, self._heads, self._history_file)

    def find(self, paths: Sequence[str], is_unchanged: IsUnchanged | None = None, ignored: str | None = None) -> Found:
        """Each path is output, a transcript, a record, a folder or a session id.

        A folder that `is_unchanged` is skipped. `ignored` is a record that is about to be written again.
        """
        found = self._finder().paths(paths, is_unchanged, ignored)
        _note_increases([source.output for source in found.sources if source.output])
        return found

    def find_with_the_gone(self, paths: Sequence[str], is_unchanged: IsUnchanged | None = None) -> Found:
        """If Claude Code's own folder is among the paths, also the sessions that the clean-up has taken from it."""
        own = [path for path in paths if self.is_claudes_own(path)]
        if not own or not os.path.isfile(self._history_file):
            return self.find(paths, is_unchanged)
        is_empty = next(walk(self.history, []), None) is None
        found = self.find([path for path in paths if not (is_empty and path in own)], is_unchanged)
        if not is_empty and not any(map(found.sessions_by_path.get, own)):
            return found  # It is unchanged.
        gone = self.find_gone(found.sources)
        if is_empty and not gone.sources:
            found = self.find(paths, is_unchanged)
        return found._replace(sources=[*found.sources, *gone.sources], warnings=gone.warnings)

    def is_claudes_own(self, path: str) -> bool:
        """Whether it is the folder of all transcripts, or the config folder around that."""
        named = (os.path.realpath(path), os.path.realpath(os.path.join(path, "projects")))
        return os.path.realpath(self.history) in named

    def find_gone(self, on_disk: Iterable[Source] | None, since: float = 0.0) -> Found:
        """The sessions that only the history has. With no `on_disk`, as of its own last look."""
        if not os.path.isfile(self._history_file):
            return Found()
        sessions = None if on_disk is None else {session for source in on_disk for session in source.members}
        try:
            return Found(stored.gone_from(self._history_file, self.history, sessions, since))
        except Problem as trouble:
            return Found(warnings=[f"{trouble} Only the sessions that are still on disk were read."])

    def find_below(self, folder: str, deep: bool = True) -> Found:
        """Every session below a folder, which may hold none. Unless `deep`, only those right in it."""
        return self._finder().below(folder, deep)

    def find_only(self, folder: str, sessions: Sequence[str], since: float) -> Source | None:
        """Sessions of that project that went with no other at that time. None if they may do by now."""
        return self._finder().only(folder, sessions, since)

    def find_started_in(self, cwd: str) -> Found:
        """A source for each session that was started in that working folder. The one that wrote last is first."""
        return self._finder().started_in(cwd)

    def find_written_since(self, moment: float, session: str = "") -> Found:
        """The sessions in the history, or just the named one, whose transcript was written to since then."""
        return self._finder().written_since(moment, session)

    def follow(self, paths: Sequence[str], stage: Stage) -> Follower:
        """Tells of each source below the paths, or the history, whenever it or its `stage` changes."""
        roots = roots_of(paths, self._finder()) or [os.path.realpath(self.history)]
        liveness = self.liveness
        return Follower(self._finder, roots, lambda each: (liveness.stage(each), stage(each)), liveness.last_stage)

    def unless_it_changed(self, source: Source) -> Source | None:
        """The source as of now, if nothing has been written to its files since they were listed."""
        return self._finder().unless_it_changed(source)

    def is_plugin_on(self, name: str) -> bool | None:
        """None if it is not installed."""
        return is_plugin_on(self._config, name)

    def is_live(self, session: str, transcript: str) -> bool:
        return self._finder().is_live(session, transcript)

    def load(self, sources: Iterable[Source], cache: ParseCache | None = None) -> Loaded:
        """An invocation for each output, and for each other session that has anything in it. No work is in two."""
        sources = list(sources)
        workers = 1 if cache else self._workers
        parts = shared_out(lambda source: self._loaded(source, cache), sources, lambda source: source.weight, workers)
        return Loaded(
            invocations=once_each([invocation for part in parts for invocation in part.invocations]),
            problems=[problem for part in parts for problem in part.problems],
        )

    def _loaded(self, source: Source, cache: ParseCache | None) -> Loaded:
        invocations = []
        problems = []
        try:
            invocations = self._load(source, cache)
        except Problem as problem:
            problems.append(problem)
        except MemoryError:
            problems.append(_out_of_memory(source))
        if source.records:
            recorded = self._recorded(source.records, source.piped_record, problems)
            invocations = once_each([*recorded, *invocations])
        return Loaded(invocations, problems)

    def _recorded(self, files: Iterable[File], piped: bytes, problems: list[Problem]) -> list[Invocation]:
        invocations = []
        for file in files:
            try:
                invocations += [each for each in self._record(file.path, piped) if each.session == file.session]
            except Problem as problem:
                problems.append(problem)
        return invocations

    def _record(self, path: str, piped: bytes) -> list[Invocation]:
        """A record of many sessions is asked for once for each."""
        from subagent_otel.store.record import decode_record

        last_path, invocations = self._last_record
        if path != last_path:
            decoded = decode_record(piped or bytes_of(path), path, self.prices)
            invocations = [each._replace(files=(path, self.prices.path)) for each in decoded]
            self._last_record = path, invocations
        return invocations

    def _stored(self, source: Source) -> Invocation:
        from subagent_otel.store.history.sessions import load_session

        file = source.files[0]
        where = source.in_history
        assert where
        invocation = load_session(file.path, where.folder, file.session, self.prices, where.is_gone)
        return invocation._replace(files=(file.path, self.prices.path))

    def _fuller_in_history(self, source: Source) -> list[Invocation]:
        """Nothing, unless the clean-up has taken some of the files of sessions that have ended."""
        if not source.may_use_history or source.output or time.monotonic() < self._history_rests_until:
            return []
        if not (os.path.isfile(self._history_file) and is_within(source.name, self.history)):
            return []
        try:
            invocations = [self._stored(each) for each in stored.in_place_of(source, self._history_file, self.history)]
        except Problem:
            self._history_rests_until = time.monotonic() + _REST  # A lock must not be waited for once a session.
            return []
        return invocations if all(each.ended for each in invocations) else []

    def _load(self, source: Source, cache: ParseCache | None) -> list[Invocation]:
        if source.in_history:
            return [self._stored(source)]
        if source.records:
            source = source._replace(files=(*source.transcripts, *source.outputs))
            if not source.files and not source.output:
                return []
        if not source.outputs:
            return self._fuller_in_history(source) or self._assemble(source, cache)
        cache = cache or ParseCache()  # Each output is put with the same transcripts.
        sessions = source._replace(files=source.transcripts)
        invocations = []
        outputs = [output for file in source.outputs for output in read_saved(file, self.keep)]
        _note_increases(outputs)
        for output in outputs:
            invocations += self._assemble(sessions._replace(sessions=(output.session,), output=output), cache)
        if not source.is_only_for_outputs:
            invocations += self._assemble(sessions, cache)
        return [each._replace(was_in_a_folder=True) for each in once_each(invocations)]

    def _assemble(self, source: Source, cache: ParseCache | None) -> list[Invocation]:
        return self.invocations_in(self._logs(source.files, cache), source)

    def invocations_in(self, logs: Sequence[Log], source: Source) -> list[Invocation]:
        """For `read.bookmark`, which parses only a part of the source."""
        from subagent_otel.read.assemble.build import Options
        from subagent_otel.read.assemble.pipeline import assemble

        return [
            self._priced(invocation, source)
            for invocation in assemble(source, logs, self.liveness, Options(self.keep, self.prices))
        ]

    def _logs(self, files: Sequence[File], cache: ParseCache | None) -> list[Log]:
        if cache:
            return [cache.parse(file, self.keep) for file in files]
        # A cache for each file, since it holds on to the last lines that it read.
        return shared_out(
            lambda file: ParseCache().parse(file, self.keep), files, lambda file: file.weight, self._workers
        )

    def _priced(self, invocation: Invocation, source: Source) -> Invocation:
        if invocation.as_observed:
            invocation = invocation._replace(as_observed=self._priced(invocation.as_observed, source))
        return price(invocation, self.prices)._replace(files=(*source.paths, self.prices.path))


def _note_increases(outputs: Sequence[Output]) -> None:
    if len(outputs) > 1:
        from subagent_otel.read.assemble.totals import note_increases

        note_increases(outputs)


def _out_of_memory(source: Source) -> Problem:
    name = source.output.name if source.output else f"session {source.sessions[0]}"
    return Problem(f"There was not enough memory to read {name}. Give this process more, or use --workers 1.")


def nothing_found(paths: Sequence[str]) -> Problem:
    return Problem(f"No conversation was found in {', '.join(paths)}. Check that claude ran, and kept its transcripts.")
