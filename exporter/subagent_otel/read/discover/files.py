"""Claude Code's folders, and which files in them can be part of a session."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import IntEnum, auto

from subagent_otel.errors import Problem
from subagent_otel.frozen import Frozen
from subagent_otel.read.parse.lines import unreadable

SESSION_ID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_AGENT_FILE = re.compile(r"agent-(.+?)\.(jsonl|meta\.json)")
_CONFIGURATION = (
    "plugins",
    "skills",
    "commands",
    "agents",
    "hooks",
    "file-history",
    "local",
    "cache",
    "plans",
    "debug",
    "paste-cache",
)
LOG_ENDINGS = (".log", ".out", ".txt")
_OUTPUT_ENDINGS = (".json", ".ndjson", *LOG_ENDINGS)  # Any .jsonl is looked at as well.
_SKIPPED = (".git", "node_modules", "tool-results")
_DENSITY = 20  # A transcript is about this many times the size of its record.
_TO_OPEN = 32 << 10  # Opening a file, and judging what is in it, take about as long as reading this much.


class Role(IntEnum):
    """In the order in which a session's files are read."""

    MAIN = auto()
    AGENT = auto()
    AGENT_META = auto()
    WORKFLOW_JOURNAL = auto()
    WORKFLOW_SUMMARY = auto()
    SIDE_CALLS = auto()  # The calls that Claude Code makes for itself.
    OUTPUT = auto()  # Of `claude -p`. Until it is read, it can be any JSON.
    RECORD = auto()
    HISTORY = auto()


_STORED = (Role.RECORD, Role.HISTORY)


class File(Frozen, order=True):
    path: str
    role: Role
    session: str  # Empty until its head is read, where its place does not say.
    agent: str
    size: int
    modified: float

    @property
    def size_as_a_transcript(self) -> int:
        if self.role in _STORED:
            return self.size * _DENSITY
        return self.size

    @property
    def weight(self) -> int:
        """The work of reading it, in bytes."""
        return self.size_as_a_transcript + _TO_OPEN

    @staticmethod
    def at(path: str, role: Role = Role.MAIN, session: str = "", agent: str = "") -> "File":
        status = os.stat(path)
        return File(path, role, session, agent, status.st_size, status.st_mtime)


def config_folder(environ: Mapping[str, str]) -> str:
    return environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def projects_folder(chosen: str | None) -> str:
    """The folder of all transcripts."""
    return chosen or os.path.join(config_folder(os.environ), "projects")


def is_within(path: str, folder: str) -> bool:
    return os.path.join(os.path.realpath(path), "").startswith(os.path.join(os.path.realpath(folder), ""))


def config_folder_of(path: str) -> str:
    """The one that holds this transcript or folder of transcripts. Where there is none, the path may be one itself."""
    config, found, _ = os.path.join(os.path.abspath(path), "").rpartition(f"{os.sep}projects{os.sep}")
    if found:
        return config
    return path


def project_folder(projects: str, cwd: str) -> str:
    """Where the sessions that were started in `cwd` are."""
    return os.path.join(projects, re.sub("[^A-Za-z0-9]", "-", cwd))


def session_named_by(path: str) -> str:
    stem = os.path.basename(path).removesuffix(".jsonl")
    if SESSION_ID.fullmatch(stem):
        return stem
    return ""


def session_folder_of(file: File) -> str:
    """The folder that has its session's `subagents` in it. Empty for a file that is right in a project's folder."""
    folder = "workflows" if file.role is Role.WORKFLOW_SUMMARY else "subagents"
    return os.path.abspath(file.path).rpartition(f"{os.sep}{folder}{os.sep}")[0]


def walk(
    folder: str, problems: list[Problem], only: str = "", deep: bool = True, with_outputs: bool = False
) -> Iterator[File]:
    """The files that can be part of a session: all below `folder` if `deep`, else those of the sessions right in it.

    `only` leaves out what is named after another session than that.
    """
    pending = [(folder, "")]
    visited = {os.path.realpath(folder)}
    while pending:
        here, session = pending.pop()
        for entry in _entries(here, problems):
            if only and not session and SESSION_ID.match(entry.name) and not entry.name.startswith(only):
                continue
            if entry.is_symlink() and not os.path.exists(entry.path):
                continue  # It leads nowhere, or round in a loop.
            if not entry.is_dir():
                yield from _file(entry, session, with_outputs)
            elif _is_worth_entering(entry, deep or here != folder, visited):
                pending.append((entry.path, _session_below(entry, session)))


def files_of_sessions(folder: str, sessions: Iterable[str], problems: list[Problem]) -> Iterator[File]:
    """Those that are named after the sessions, with no listing of the project's `folder`."""
    for session in sessions:
        path = os.path.join(folder, session)
        with suppress(OSError):
            yield File.at(f"{path}.jsonl")
        yield from walk(path, problems)


def _entries(folder: str, problems: list[Problem]) -> list[os.DirEntry[str]]:
    try:
        return _without_configuration(sorted(os.scandir(folder), key=lambda entry: entry.name))
    except FileNotFoundError:
        return []
    except OSError as error:
        problems.append(unreadable(folder, error))
        return []


def _without_configuration(entries: list[os.DirEntry[str]]) -> list[os.DirEntry[str]]:
    """A config folder has more than sessions in it, and a plugin can ship transcripts for its own tests."""
    if any(entry.name == "projects" for entry in entries):
        return [entry for entry in entries if entry.name not in _CONFIGURATION]
    return entries


def _is_worth_entering(entry: os.DirEntry[str], any_folder: bool, visited: set[str]) -> bool:
    is_a_sessions = entry.name in ("subagents", "workflows")
    if not (any_folder or is_a_sessions or os.path.isdir(os.path.join(entry.path, "subagents"))):
        return False
    real = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
    if entry.name in _SKIPPED or real in visited:
        return False
    visited.add(real)
    return True


def _session_below(entry: os.DirEntry[str], session: str) -> str:
    if entry.name == "subagents":
        return _folder_name(os.path.dirname(entry.path))
    return session


def _folder_name(folder: str) -> str:
    return os.path.basename(os.path.abspath(folder))


def _file(entry: os.DirEntry[str], session: str, with_outputs: bool) -> list[File]:
    """The file, if it can be part of a session. `session` is the one whose `subagents` folder it is below."""
    found = _identify(entry.path, entry.name, session)
    if not found and with_outputs and (entry.name.endswith(_OUTPUT_ENDINGS) or "record" in entry.name):
        found = Role.OUTPUT, "", ""
    if not found or not entry.is_file():
        return []
    try:
        return [File.at(entry.path, *found)]
    except FileNotFoundError:
        return []  # Claude Code clears out old sessions as it starts.


def _identify(path: str, name: str, session: str) -> tuple[Role, str, str] | None:
    """A file's role, session and agent, as far as its name and place say."""
    if agent := _AGENT_FILE.fullmatch(name):
        id = agent[1].encode(errors="replace").decode()  # A name's stray bytes could not be sent.
        if agent[2] == "jsonl":
            return Role.AGENT, session, id
        return (Role.AGENT_META, session, id) if session else None
    if session and name == "journal.jsonl":
        return Role.WORKFLOW_JOURNAL, session, ""
    if session and name == "calls.jsonl.record":
        return Role.SIDE_CALLS, session, ""
    if name.endswith(".jsonl"):
        return Role.MAIN, "", ""
    session_folder, folder = os.path.split(os.path.dirname(os.path.abspath(path)))
    if folder == "workflows" and name.startswith("wf_") and name.endswith(".json"):
        return Role.WORKFLOW_SUMMARY, os.path.basename(session_folder), ""
    return None
