"""Listing sessions again that are known to go together, with no look at the other sessions of their project."""

import os
from collections.abc import Callable, Collection, Sequence
from heapq import nlargest

from subagent_otel.errors import Problem
from subagent_otel.read.discover.files import File, Role, files_of_sessions
from subagent_otel.read.discover.groups import Group, group_files
from subagent_otel.read.discover.heads import Heads
from subagent_otel.read.discover.source import Source

_LATEST = 50  # Files of one source that are looked at even with no notice of a change.


def group_of_only(folder: str, sessions: Sequence[str], heads: Heads, is_new: Callable[[File], bool]) -> Group:
    """Empty unless they still go together, and no new file goes on from one that is elsewhere."""
    problems: list[Problem] = []
    groups = group_files(files_of_sessions(folder, sessions, problems), heads, problems)
    if problems or len(groups) != 1 or {file.session for file in groups[0]} != set(sessions):
        return ()
    agents = [file for file in groups[0] if file.role is Role.AGENT]
    try:
        continued = [file.agent for file in agents if is_new(file) and heads.of(file).continues]
    except Problem:
        return ()
    if any(sum(file.agent == agent for file in agents) == 1 for agent in continued):
        return ()
    return groups[0]


def listed_again(source: Source, noticed: Collection[str], heads: Heads) -> Group:
    """Empty if its files did more than grow in size and number. `noticed` are paths that are known to have changed."""
    mains = [file for file in source.files if file.role is Role.MAIN]
    if not mains or not all(map(heads.had_begun, mains)):
        return ()  # It may turn out to be a fork.
    if len(source.files) > _LATEST and (group := _with_new_sizes(source, noticed, heads)):
        return group
    folder = os.path.dirname(mains[0].path)
    before = {file.path: file.size for file in source.files}

    def is_new(file: File) -> bool:
        return file.size != before.get(file.path) and not heads.had_begun(file)

    group = group_of_only(folder, source.members, heads, is_new)
    grown = {file.path for file in group if file.size >= before.get(file.path, 0) or file.role is Role.AGENT_META}
    if not grown.issuperset(before):
        return ()
    return group


def _with_new_sizes(source: Source, noticed: Collection[str], heads: Heads) -> Group:
    """For a session with many agents. Empty if it may have a new file."""
    files = {file.path: file for file in source.files}
    if not all(path in files for path in noticed):
        return ()
    mains = [file for file in source.files if file.role is Role.MAIN]
    latest = nlargest(_LATEST, source.files, key=lambda file: file.modified)
    try:
        for before in {*mains, *latest, *(files[path] for path in noticed)}:
            file = File.at(before.path, before.role, before.session, before.agent)
            if file != before and (file.size < before.size or not heads.had_begun(before)):
                return ()
            files[file.path] = file
        if any(os.path.getmtime(folder) >= latest[0].modified for folder in _folders_of_agents(source, mains)):
            return ()
    except OSError:
        return ()
    return tuple(files.values())


def _folders_of_agents(source: Source, mains: Sequence[File]) -> set[str]:
    """With those above them, up to their session's own."""
    project = os.path.dirname(mains[0].path)
    folders = set()
    for folder in {file.path.rpartition(os.sep)[0] for file in source.files}:
        while len(folder) > len(project):
            folders.add(folder)
            folder = os.path.dirname(folder)
    return folders
