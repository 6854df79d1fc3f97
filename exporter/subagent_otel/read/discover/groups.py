"""Sessions that must be read together: a fork copies its original's history, and an agent can outlive /clear."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from subagent_otel.errors import Problem
from subagent_otel.read.discover.files import File, Role, session_folder_of, session_named_by
from subagent_otel.read.discover.heads import Heads
from subagent_otel.read.parse.head import Head, agents_started, compactions

Group = tuple[File, ...]  # An original's files before its forks', and a main file before its agents'.
_BySession = dict[str, list[File]]


def group_files(files: Iterable[File], heads: Heads, problems: list[Problem]) -> list[Group]:
    sessions, mains = _by_session(files, heads, problems)
    _move_renamed_folders(sessions, {file.session for file in mains}, heads)
    for gone, fork in list(_heirs(sessions, mains, heads)):
        left = sessions.pop(gone, [])
        sessions[fork] += [file._replace(session=fork) for file in left if file.role is not Role.MAIN]
    mains = {file: head for file, head in mains.items() if file.session in sessions}
    leaders = _leaders(sessions, [*_forks(mains, heads), *_sharing_an_agent(sessions, heads)])
    age = {file.session: (head.opened, head.copied, file.size) for file, head in mains.items()}
    groups: defaultdict[str, list[File]] = defaultdict(list)
    for session in sorted(sessions, key=lambda session: (age.get(session, (0.0, False, 0)), session)):
        groups[leaders[session]] += sorted(sessions[session], key=lambda file: (file.role, file.agent, file.path))
    return [tuple(group) for group in groups.values()]


def _by_session(files: Iterable[File], heads: Heads, problems: list[Problem]) -> tuple[_BySession, dict[File, Head]]:
    """Also the head of each main file."""
    sessions: _BySession = defaultdict(list)
    mains = {}
    for file in files:
        if not file.session:
            try:
                head = heads.of(file)
            except Problem as problem:
                problems.append(problem)
                continue
            file = _placed(file, head)
            if file.session and file.role is Role.MAIN:
                mains[file] = head
        if file.session:
            sessions[file.session].append(file)
    return sessions, mains


def _move_renamed_folders(sessions: _BySession, with_a_main_file: set[str], heads: Heads) -> None:
    """A copy of a session's folder can have any name. Its agents' lines still say whose they are."""
    for name in sessions.keys() - with_a_main_file:
        by_folder: _BySession = defaultdict(list)
        for file in sessions.pop(name):
            by_folder[session_folder_of(file)].append(file)
        for files in by_folder.values():
            session = _session_in_lines(files, heads) or name
            sessions[session] += [file._replace(session=session) for file in files]


def _session_in_lines(files: Iterable[File], heads: Heads) -> str:
    for file in files:
        if file.role is Role.AGENT:
            with suppress(Problem):  # It is told when the file is read in full.
                if session := heads.of(file).session:
                    return session
    return ""


def _placed(file: File, head: Head) -> File:
    # Programs that read transcripts keep look-alikes for their tests.
    is_a_look_alike = head.first_line and not head.has_line_ids and not session_named_by(file.path)
    if head.is_output or (is_a_look_alike and file.role is Role.MAIN):
        return file
    if head.agent and file.role is Role.MAIN:
        return file._replace(session=head.session, role=Role.AGENT, agent=head.agent)
    # A session's file may hold nothing but damage, which must not go unnoticed.
    return file._replace(session=head.session or session_named_by(file.path))


def _leaders(sessions: Iterable[str], pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each session, one that stands for all that the pairs join it to."""
    joined_to = {session: session for session in sessions}

    def leader(session: str) -> str:
        while joined_to[session] != session:
            joined_to[session] = joined_to[joined_to[session]]
            session = joined_to[session]
        return session

    for one, other in pairs:
        joined_to[leader(one)] = leader(other)
    return {session: leader(session) for session in joined_to}


def _forks(mains: Mapping[File, Head], heads: Heads) -> Iterator[tuple[str, str]]:
    by_first_line: dict[str, str] = {}
    for file, head in mains.items():
        if head.first_line:
            yield file.session, by_first_line.setdefault(head.first_line, file.session)
    # A fork of a compacted session starts in the middle of its original.
    folders = {os.path.dirname(file.path) for file, head in mains.items() if head.compacted}
    for file in mains:
        if len(mains) > 1 and os.path.dirname(file.path) in folders:
            for line in heads.found_by(compactions, file):
                if line in by_first_line:
                    yield file.session, by_first_line[line]


def _heirs(sessions: _BySession, mains: Mapping[File, Head], heads: Heads) -> Iterator[tuple[str, str]]:
    """Agents' files can outlive their session's. They then go to a fork that has a copy of what started them."""
    whole = {file.session for file, head in mains.items() if head.first_line}
    orphans = {file.agent: session for session in sessions if session not in whole for file in sessions[session]}
    if not orphans:
        return
    for fork in sorted(file for file, head in mains.items() if head.copied):
        for agent in heads.found_by(agents_started, fork):
            if agent in orphans:
                yield orphans[agent], fork.session


def _sharing_an_agent(sessions: _BySession, heads: Heads) -> Iterator[tuple[str, str]]:
    parts: defaultdict[str, dict[str, File]] = defaultdict(dict)  # By agent and session.
    for session, files in sessions.items():
        for file in files:
            if file.role is Role.AGENT:
                parts[file.agent][session] = file
            elif file.role is Role.AGENT_META:
                parts[file.agent].setdefault(session, file)
    for by_session in parts.values():
        first, *others = by_session
        # Two agents can have one id by chance. Then each has a beginning of its own.
        if others and not all(_has_a_beginning(file, heads) for file in by_session.values()):
            yield from ((first, other) for other in others)


def _has_a_beginning(file: File, heads: Heads) -> bool:
    if file.role is Role.AGENT_META:
        return False
    head = heads.of(file)
    return bool(head.first_line) and not head.continues
