"""From the paths that a user names to the sources to read."""

import glob
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import IO

from subagent_otel.errors import Problem
from subagent_otel.read.discover import records, stored
from subagent_otel.read.discover.files import (
    SESSION_ID,
    File,
    Role,
    walk,
)
from subagent_otel.read.discover.groups import Group
from subagent_otel.read.discover.heads import Heads, head_of
from subagent_otel.read.discover.saved_output import outputs_of_sessions
from subagent_otel.read.discover.sessions import SessionFinder
from subagent_otel.read.discover.source import Found, Source
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.lines import unreadable
from subagent_otel.read.parse.output_file import WANTED, read_outputs

IsUnchanged = Callable[[Sequence[File]], bool]


class Finder(SessionFinder):
    """It also finds run output, records and the history."""

    def __init__(self, config: str, projects: str | None, keep: Keep, heads: Heads, history_file: str) -> None:
        super().__init__(config, projects, heads)
        self._history_file = history_file
        self._config = config
        self._projects = projects
        self._keep = keep
        self._skipped = False
        self._ignored: str | None = None

    def paths(self, paths: Sequence[str], is_unchanged: IsUnchanged | None = None, ignored: str | None = None) -> Found:
        self._ignored = ignored and os.path.realpath(ignored)
        whole: list[Source] = []
        of_records: list[Source] = []
        by_members: dict[tuple[str, ...], Source] = {}
        sessions_by_path = {}
        for path in dict.fromkeys(paths):
            sources = self._usable(path, is_unchanged)
            if sources is None:
                continue
            sessions_by_path[path] = {session for source in sources for session in source.sessions}
            for source in sources:
                if source.output or source.piped_record or source.in_history:
                    whole.append(source)
                elif source.records:
                    of_records.append(source)
                else:
                    by_members[source.members] = _merged(by_members.get(source.members, source), source)
        whole = self._with_transcripts_of_other_paths(whole, [*whole, *by_members.values()])
        sources = records.with_records([*whole, *by_members.values()], of_records)
        return Found(sources, self._problems, sessions_by_path, self._skipped)

    def _with_transcripts_of_other_paths(self, sources: list[Source], others: Sequence[Source]) -> list[Source]:
        """Output that is read without them has other ids, and would count beside them."""
        if all(source.files for source in sources):
            return sources
        groups = {file.session: group for group in (other.transcripts for other in others) for file in group}
        joined = []
        for source in sources:
            if source.output and not source.files and source.output.session in groups:
                source = self._source(groups[source.output.session], source.sessions, source.output)
            joined.append(source)
        return joined

    def written_since(self, moment: float, session: str) -> Found:
        name = f"{glob.escape(session) or '*-*-*-*-*'}.jsonl"
        paths = []
        for below in ("", "*"):
            paths += glob.glob(os.path.join(glob.escape(self._history), below, name))
        # Some file systems keep whole seconds.
        recent = [path for path in paths if os.path.getmtime(path) >= moment - 2]
        return self.paths([os.path.basename(path).removesuffix(".jsonl") for path in recent])

    def _usable(self, path: str, is_unchanged: IsUnchanged | None) -> list[Source] | None:
        try:
            return self._path(path, is_unchanged)
        except OSError as error:
            self._problems.append(unreadable(path, error))
        except Problem as problem:
            self._problems.append(problem)
        return None

    def _path(self, path: str, is_unchanged: IsUnchanged | None) -> list[Source]:
        if path == "-":
            return self._piped("standard input", sys.stdin.buffer, beside=None)
        if not os.path.exists(path):
            if SESSION_ID.fullmatch(path):
                return [self._session(path)]
            raise Problem(f"{path or 'An empty path'} does not exist. Check the path, and that the claude step ran.")
        self._look_for_processes(path)
        if os.path.isdir(path):
            main = path.rstrip("/\\") + ".jsonl"
            if not os.path.isfile(main) or head_of(main).is_output or records.is_record(main):
                return self._folder(path, is_unchanged)
            path = main
        return self._file(path)

    def _file(self, path: str) -> list[Source]:
        if not os.path.isfile(path):
            with open(path, "rb") as pipe:
                return self._piped(path, pipe, beside=os.path.dirname(path))
        if records.is_record(path):
            return self._record(path, records.bytes_of(path))
        if stored.opens_a_history(records.bytes_of(path, records.OPENING)):
            return stored.all_stored(path)
        if session := head_of(path).session:
            return [self._transcript(path, session)]
        with open(path, "rb") as file:
            return self._output(path, file, os.path.getmtime(path), beside=os.path.dirname(path))

    def _piped(self, name: str, file: IO[bytes], beside: str | None) -> list[Source]:
        if not records.has_the_mark(file.peek()[: records.OPENING]):  # type: ignore[attr-defined]
            return self._output(name, file, time.time(), beside)
        data = file.read()
        return [source._replace(piped_record=data) for source in self._record(name, data)]

    def _record(self, name: str, data: bytes) -> list[Source]:
        files = records.record_of_sessions(name, data, self._problems)
        if not files:
            raise self._problems.pop()
        return [Source((file,), (file.session,), None, self._time) for file in files]

    def _folder(self, path: str, is_unchanged: IsUnchanged | None) -> list[Source]:
        files = list(walk(path, self._problems, with_outputs=True))
        if files and is_unchanged and is_unchanged(files):
            self._skipped = True
            return []
        problems_before = len(self._problems)
        sources = self._whole_groups(file for file in files if file.role is not Role.OUTPUT)
        placed = {file.path for source in sources for file in source.files}
        sources = self._with_others(sources, [file for file in files if file.path not in placed])
        if not sources and len(self._problems) > problems_before:
            raise self._problems.pop()
        if not sources:
            raise Problem(f"{path} has no Claude Code session in it. {WANTED}")
        return sources

    def _with_others(self, sources: list[Source], others: Iterable[File]) -> list[Source]:
        """Any of the `others` may be a record or an output."""
        of_records = []
        record_paths = []
        rest = []
        for file in others:
            try:
                if not records.is_record(file.path):
                    rest.append(file)
                elif not self._ignored or os.path.realpath(file.path) != self._ignored:
                    record_paths.append(file.path)
                    of_records += self._record(file.path, records.bytes_of(file.path))
            except Problem as problem:
                self._problems.append(problem)
        sources = self._with_outputs(sources, rest)
        outputs = {file.path for source in sources for file in source.outputs}
        self._problems += records.possibly_damaged([file for file in rest if file.path not in outputs], record_paths)
        return [*sources, *of_records]

    def _with_outputs(self, sources: list[Source], others: Iterable[File]) -> list[Source]:
        """Each output among the `others` joins the files of its session."""
        places = {session: place for place, source in enumerate(sources) for session in source.sessions}
        for file in others:
            try:
                outputs = outputs_of_sessions(file, self._keep)
                for output in outputs:
                    place = places.get(output.session, len(sources))
                    if output.session not in places:
                        sources.append(self._source_for(output, was_cleared=len(outputs) > 1))
                        places[output.session] = place
                    sources[place] = sources[place]._replace(files=(*sources[place].files, output))
            except Problem as problem:
                self._problems.append(problem)
        return sources

    def _source_for(self, output: File, was_cleared: bool) -> Source:
        """For output whose transcripts are not in the folder that it was found in."""
        group = self._transcripts_of(output.path, output.session, os.path.dirname(output.path), was_cleared)
        return self._source(group, [output.session])._replace(is_only_for_outputs=True)

    def _session(self, session: str) -> Source:
        group = self._locate(self._history, session, with_neighbours=True)
        if not group and (source := stored.stored_session(self._history_file, session)):
            return source
        if not group:
            raise Problem(f"Session {session} has no transcript in {self._history}. Name their folder with --projects.")
        return self._source(group, [session])._replace(may_use_history=True)

    def _output(self, name: str, file: IO[bytes], dated: float, beside: str | None) -> list[Source]:
        outputs = read_outputs(name, file, self._keep, dated)
        was_cleared = len({output.session for output in outputs}) > 1
        sources = []
        for output in outputs:
            group = self._transcripts_of(name, output.session, beside, was_cleared)
            sources.append(self._source(group, [output.session], output))
        return sources

    def _transcripts_of(self, name: str, session: str, beside: str | None, was_cleared: bool) -> Group:
        """For the output called `name`."""
        places = [os.path.join(folder, "projects") for folder in (beside, self._config) if folder is not None]
        if self._projects:
            places = [self._projects]
        groups = (self._locate(place, session, with_neighbours=was_cleared) for place in places)
        group = next(filter(None, groups), ())
        if self._projects and not group:
            raise Problem(f"{name}: session {session} has no transcript in {self._projects}. Check --projects.")
        return group


def _merged(one: Source, other: Source) -> Source:
    """Two paths can lead to the same sessions, or to copies of them from different times."""
    transcripts = max(one.transcripts, other.transcripts, key=lambda files: sum(file.size for file in files))
    return one._replace(
        files=(*transcripts, *dict.fromkeys(one.outputs + other.outputs)),
        sessions=tuple(dict.fromkeys(one.sessions + other.sessions)),
        is_only_for_outputs=one.is_only_for_outputs and other.is_only_for_outputs,
    )
