"""What finding gives, and loading takes."""

import os
from collections.abc import Iterable, Mapping, Sequence

from subagent_otel.errors import Problem
from subagent_otel.frozen import Frozen
from subagent_otel.read.discover.files import File, Role
from subagent_otel.read.discover.processes import Processes
from subagent_otel.read.parse.output import Output


class InHistory(Frozen):
    folder: str  # The history's key for it.
    is_gone: bool  # Its files are known to have gone, whatever the history says.


class Source(Frozen):
    """Files that must be read together, as they were at one moment."""

    files: tuple[File, ...]
    sessions: tuple[str, ...]  # Those that were asked for.
    output: Output | None
    seen_at: float
    processes: Processes = Processes()  # Those of its sessions, then.
    has_registrations: bool = False  # Its config folder is one in which Claude Code registers its processes.
    exited: frozenset[str] = frozenset()  # Sessions whose process the caller saw end.
    is_only_for_outputs: bool = False  # Its transcripts were not asked for, and serve the outputs among its files.
    piped_record: bytes = b""  # That of its one file, which cannot be read again.
    in_history: InHistory | None = None  # Set if its first file is the history.
    may_use_history: bool = False  # If the clean-up has taken some of its files, the history is read in their place.

    @property
    def live(self) -> frozenset[str]:
        return self.processes.live

    @property
    def name(self) -> str:
        """Tells a source of transcripts from the others, and stays the same as it grows."""
        if self.in_history:
            return f"{self.sessions[0]} in the history"
        return os.path.abspath(self.files[0].path)

    @property
    def outputs(self) -> tuple[File, ...]:
        """Those that were found in a folder, once for each session in them. One that was named is `output`."""
        return tuple(file for file in self.files if file.role is Role.OUTPUT)

    @property
    def records(self) -> tuple[File, ...]:
        """Each once for each session in it."""
        return tuple(file for file in self.files if file.role is Role.RECORD)

    @property
    def transcripts(self) -> tuple[File, ...]:
        return tuple(file for file in self.files if file.role < Role.OUTPUT)

    @property
    def members(self) -> tuple[str, ...]:
        """Every session that it has files of."""
        return tuple(dict.fromkeys(file.session for file in self.files))

    @property
    def paths(self) -> list[str]:
        paths = [file.path for file in self.files]
        if self.output:
            paths.append(self.output.name)
        return paths

    @property
    def size(self) -> int:
        """In bytes of transcripts."""
        return sum(file.size_as_a_transcript for file in self.files)

    @property
    def weight(self) -> int:
        """The work of reading it, in bytes."""
        return sum(file.weight for file in self.files)

    @property
    def modified(self) -> float:
        times = [file.modified for file in self.files]
        if self.output:
            times.append(self.output.dated)
        return max(times, default=0.0)

    def last_writes(self) -> dict[str, float]:
        """By session."""
        times: dict[str, float] = {}
        for file in self.files:
            times[file.session] = max(file.modified, times.get(file.session, 0.0))
        return times

    def has_file_of(self, agent: str) -> bool:
        """`agent` is an agent's id, or the start of one. What we stored can have any agent."""
        return any(file.agent.startswith(agent) or file.role >= Role.RECORD for file in self.files)


class Found(Frozen):
    """An input that cannot be used is a problem, and does not stop the others."""

    sources: Sequence[Source] = ()
    problems: Sequence[Problem] = ()
    sessions_by_path: Mapping[str, set[str]] = {}  # For each path that could be used.
    skipped: bool = False  # Whether a folder was left out as unchanged.
    warnings: Sequence[str] = ()


class Together(list[Source]):
    """Sources that have a session in common, and so may tell of the same work."""

    @property
    def weight(self) -> int:
        return sum(source.weight for source in self)


def together(sources: Iterable[Source]) -> list[Together]:
    groups: list[Together] = []
    by_session: dict[str, Together] = {}
    for source in sources:
        known = [by_session[session] for session in source.sessions if session in by_session]
        if known:
            group = known[0]
        else:
            group = Together()
            groups.append(group)
        for other in known:
            if other is not group:
                group += other
                other.clear()
        group.append(source)
        by_session.update({session: group for member in group for session in member.sessions})
    return [group for group in groups if group]
