"""Finding sessions among Claude Code's transcripts, each with the files that go with it and its processes."""

import os
import time
from collections.abc import Collection, Iterable, Sequence

from subagent_otel.errors import Problem
from subagent_otel.read.discover.again import group_of_only, listed_again
from subagent_otel.read.discover.files import File, Role, config_folder_of, project_folder, session_folder_of, walk
from subagent_otel.read.discover.groups import Group, group_files
from subagent_otel.read.discover.heads import Heads, head_of
from subagent_otel.read.discover.processes import Processes, registered_in
from subagent_otel.read.discover.source import Found, Source
from subagent_otel.read.parse.output import Output


class SessionFinder:
    """One look at the disk. Processes are looked for before files, so a session with none has all its lines."""

    def __init__(self, config: str, projects: str | None, heads: Heads) -> None:
        self._history = projects or os.path.join(config, "projects")
        self._heads = heads
        self._problems: list[Problem] = []
        self._groups_by_folder: dict[str, dict[str, Group]] = {}
        self._time = time.time()
        self._processes = Processes()
        self._config_folders: dict[str, str] = {}  # By a path that is in one.
        self._has_registrations: dict[str, bool] = {}  # By config folder.
        self._read_registrations(config)

    def below(self, folder: str, deep: bool = True) -> Found:
        self._look_for_processes(folder)
        return Found(self._whole_groups(list(walk(folder, self._problems, deep=deep))), self._problems)

    def started_in(self, cwd: str) -> Found:
        found = self.below(project_folder(self._history, cwd))
        dated = []
        for source in found.sources:
            # With no main file, or an empty one, it is a warm-up or what is left of an old session.
            for session in {file.session for file in source.files if file.role is Role.MAIN and file.size}:
                modified = max(file.modified for file in source.files if file.session == session)
                dated.append((modified, session, source._replace(sessions=(session,))))
        return found._replace(sources=[source for _, _, source in sorted(dated, reverse=True)])

    def now(self, source: Source) -> Source:
        """The same files, with the time and the processes of this look."""
        fresh = self._source(source.files, source.sessions)
        return source._replace(seen_at=fresh.seen_at, processes=fresh.processes)

    def again(self, source: Source, noticed: Collection[str]) -> Source | None:
        """The same sessions as they are now. None where only a look at their whole project can tell."""
        self._look_for_processes(source.name)
        if group := listed_again(source, noticed, self._heads):
            return self._source(group, source.sessions)
        return None

    def only(self, folder: str, sessions: Sequence[str], since: float) -> Source | None:
        """Sessions of that project that went with no other at that time. None if they may do by now."""
        self._look_for_processes(folder)
        if group := group_of_only(folder, sessions, self._heads, is_new=lambda file: file.modified >= since):
            return self._source(group, sessions)
        return None

    def unless_it_changed(self, source: Source) -> Source | None:
        later = self.now(source)
        try:
            is_the_same = all(File.at(file.path, file.role, file.session, file.agent) == file for file in source.files)
        except OSError:
            return None
        return later if is_the_same else None

    def is_live(self, session: str, transcript: str) -> bool:
        self._look_for_processes(transcript)
        return session in self._processes.live

    def _look_for_processes(self, path: str) -> bool:
        """Returns whether its config folder has registrations."""
        if path not in self._config_folders:
            self._config_folders[path] = config_folder_of(path)
        return self._read_registrations(self._config_folders[path])

    def _read_registrations(self, config: str) -> bool:
        if config not in self._has_registrations:
            found = registered_in(config)
            self._has_registrations[config] = found is not None
            self._processes = self._processes.plus(found or Processes())
        return self._has_registrations[config]

    def _source(self, files: Group, sessions: Sequence[str], output: Output | None = None) -> Source:
        has_registrations = bool(files) and self._look_for_processes(os.path.dirname(files[0].path))
        processes = self._processes.of({*sessions, *(file.session for file in files)})
        return Source(files, tuple(sessions), output, self._time, processes, has_registrations)

    def _whole_groups(self, files: Iterable[File]) -> list[Source]:
        groups = group_files(files, self._heads, self._problems)
        return [self._source(group, list(dict.fromkeys(file.session for file in group))) for group in groups]

    def _transcript(self, path: str, session: str) -> Source:
        folder = os.path.dirname(path) or "."
        if head_of(path).agent and (session_folder := session_folder_of(File.at(path))):
            folder = os.path.dirname(session_folder)
        # Its neighbours may be anyone's files, so trouble with them is not this input's.
        if folder not in self._groups_by_folder:
            groups = group_files(walk(folder, [], deep=False), self._heads, [])
            self._groups_by_folder[folder] = {file.session: group for group in groups for file in group}
        group = self._groups_by_folder[folder].get(session, ())
        if not any(os.path.samefile(file.path, path) for file in group if file.session == session):
            group = self._group_of(session, [*walk(folder, [], deep=False), File.at(path)])
        return self._source(group, [session])

    def _group_of(self, session: str, files: Iterable[File]) -> Group:
        problems: list[Problem] = []
        groups = group_files(files, self._heads, problems)
        self._problems += [problem for problem in problems if session in str(problem)]
        return next((group for group in groups if any(file.session == session for file in group)), ())

    def _locate(self, projects: str, session: str, with_neighbours: bool) -> Group:
        """`with_neighbours`: look through the project's other sessions too, even if this one is no fork."""
        if not session or not os.path.isdir(projects) or os.path.basename(session) != session:
            return ()
        self._look_for_processes(projects)
        homes = []
        for folder in [projects, *sorted(entry.path for entry in os.scandir(projects))]:
            main = os.path.join(folder, f"{session}.jsonl")
            if os.path.isfile(main):
                homes.append(folder)
                with_neighbours = with_neighbours or head_of(main).copied
            elif os.path.isdir(os.path.join(folder, session)):
                homes.append(folder)
        only = "" if with_neighbours else session
        return self._group_of(session, [file for home in homes for file in walk(home, self._problems, only, False)])
