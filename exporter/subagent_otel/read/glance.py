"""A third door: whether anything has changed in a folder of transcripts. It opens none, and imports no parser."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

from subagent_otel.errors import Problem
from subagent_otel.read.discover import quiet
from subagent_otel.read.discover.files import File, config_folder, config_folder_of, is_within, projects_folder, walk
from subagent_otel.read.discover.processes import Processes, registered_in
from subagent_otel.read.parse.users_words import path_without_words

if TYPE_CHECKING:
    from subagent_otel.read.discover.source import Source

__all__ = ["Glance", "glance", "is_within", "projects_folder", "stamp_of", "stamp_of_sessions"]


class Glance(NamedTuple):
    stamp: str  # While it stays the same, so does every outcome and figure.
    files: list[File]

    @property
    def paths(self) -> list[str]:
        """As gaps name them."""
        return [path_without_words(file.path) for file in self.files]


def glance(folder: str, settle: float) -> Glance:
    now = time.time()
    registered = _registered_for(folder)
    problems: list[Problem] = []
    files = list(walk(folder, problems))
    states = [(file.path, _state(file, now, settle)) for file in files]
    return Glance(_digest([registered, len(problems), *states]), files)


def stamp_of_sessions(folder: str, transcript: str) -> str:
    """It changes when a session appears or goes, in the folder or beside the transcript, and when a process does."""
    projects = [folder, os.path.dirname(transcript)]
    with suppress(OSError):
        projects += sorted(entry.path for entry in os.scandir(folder) if entry.is_dir())
    times = []
    for project in projects:
        with suppress(OSError):
            times.append(os.stat(project).st_mtime_ns)
    return _digest([_registered_for(folder, transcript), times])


def _registered_for(*paths: str) -> list[list[list[str]]]:
    configs = dict.fromkeys([config_folder(os.environ), *map(config_folder_of, paths)])
    return [_registered(registered_in(config) or Processes()) for config in configs]


def stamp_of(source: "Source", settle: float) -> str:
    """The same for one source, however its folder was spelt."""
    states = [
        (file.session, os.path.basename(file.path), _state(file, source.seen_at, settle)) for file in source.files
    ]
    return _digest([_registered(source.processes), *states])


def _registered(processes: Processes) -> list[list[str]]:
    return [sorted(processes.live), sorted(processes.stale), sorted(processes.elsewhere)]


def _state(file: File, now: float, settle: float) -> tuple[int, int, int]:
    age = now - file.modified
    stage = -1  # With no time to settle, only a process keeps a session from having ended.
    if settle:
        # The quiet times after which a prompt is ready to be sent change no outcome.
        stage = sum(age >= mark for mark in (quiet.AFTER_AN_EXIT, settle))
    return file.size, round(file.modified * 1e6), stage


def _digest(parts: Iterable[object]) -> str:
    return blake2b(ascii(parts).encode(), digest_size=12).hexdigest()
