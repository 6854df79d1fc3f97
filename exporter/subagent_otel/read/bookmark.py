"""A place in a long session from which reading can go on, with all that came before left out.

What follows a bookmark is read as if it were the whole session. That gives the same as a whole read only while nothing
in it refers to anything earlier, so each reading checks that. Where it fails, the caller reads the whole.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from itertools import takewhile

from subagent_otel.errors import Problem
from subagent_otel.frozen import Frozen
from subagent_otel.model import Invocation, Outcome, Prompt
from subagent_otel.read.cache import ParseCache
from subagent_otel.read.discover.files import File, Role
from subagent_otel.read.discover.source import Source
from subagent_otel.read.parse.events import AssistantMessage, CostState, Event, ToolResult, ToolUse
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.lines import bytes_before
from subagent_otel.read.parse.log import MAIN, Log
from subagent_otel.read.parse.offsets import offset_of
from subagent_otel.read.parse.users_words import id_without_words
from subagent_otel.read.reader import Reader

_OF_AN_AGENT = (Role.AGENT, Role.AGENT_META)


class LeftOut(Frozen):
    """Every file but the session's transcript that was last written by some time. A write takes a file out of them."""

    modified: float
    count: int
    size: int


class Bookmark(Frozen):
    """It has no content and no path, so it may be stored."""

    session: str
    offset: int  # In the session's transcript: where a prompt starts, or the total right before one.
    last_bytes: str  # A digest of those before that.
    time: float  # When that prompt began.
    left_out: LeftOut
    members: tuple[str, ...]  # The sessions of its source. Their order says which has a line that is in several.

    @property
    def size(self) -> int:
        """The bytes that it spares."""
        return self.offset + self.left_out.size


class _Files(Frozen):
    main: File
    earlier: list[File]
    later: list[File]

    @property
    def left_out(self) -> LeftOut:
        modified = max((file.modified for file in self.earlier), default=0.0)
        return LeftOut(modified, len(self.earlier), sum(file.size for file in self.earlier))


def _files(source: Source, session: str, modified: float) -> _Files | None:
    mains = [file for file in source.files if file.role is Role.MAIN and file.session == session]
    if len(mains) != 1:
        return None
    earlier = [file for file in source.files if file.modified <= modified and file is not mains[0]]
    later = [file for file in source.files if file.modified > modified and file is not mains[0]]
    return _Files(mains[0], earlier, later)


def _digest_before(file: File, offset: int) -> str:
    return blake2b(bytes_before(file.path, offset), digest_size=8).hexdigest()


def load_from(bookmark: Bookmark, source: Source, reader: Reader, cache: ParseCache) -> Invocation | None:
    """Its session's prompts from there on, just as a whole read gives them. None where only that can.

    The cache must serve no other bookmark, and no whole read.
    """
    with suppress(Problem, MemoryError):  # A whole read tells of it.
        if logs := _logs_from(bookmark, source, cache, reader.keep):
            invocations = reader.invocations_in(logs, source._replace(sessions=(bookmark.session,)))
            return next((each for each in invocations if _stands_alone(each, logs)), None)
    return None


def _logs_from(bookmark: Bookmark, source: Source, cache: ParseCache, keep: Keep) -> list[Log]:
    """The session's own first. None at all if what the bookmark leaves out has changed, or is referred to."""
    files = _files(source, bookmark.session, bookmark.left_out.modified)
    if not files or source.members != bookmark.members or not _still_holds(bookmark, files):
        return []
    main = cache.parse(files.main, keep, bookmark.offset)
    logs = [main, *(cache.parse(file, keep) for file in files.later)]
    if not _is_all_new(logs, bookmark.time) or _refers_to_earlier_work(logs):
        return []
    main.starts_midway = True  # Then its first total is only what the next carries on from.
    has_a_total = any(isinstance(event, CostState) for event in main.threads[MAIN])
    if has_a_total and (not _opens_with_a_total(main) or len(bookmark.members) > 1):
        return []
    return logs


def _still_holds(bookmark: Bookmark, files: _Files) -> bool:
    if files.left_out != bookmark.left_out or _digest_before(files.main, bookmark.offset) != bookmark.last_bytes:
        return False
    if not all(file.session == bookmark.session and file.role in _OF_AN_AGENT for file in files.later):
        return False
    agents = {file.agent for file in files.later}
    return agents.isdisjoint(file.agent for file in files.earlier)


def _opens_with_a_total(main: Log) -> bool:
    return any(isinstance(event, CostState) for event in main.threads[MAIN][:1])


def _events(logs: Sequence[Log]) -> Iterator[Event]:
    for log in logs:
        for thread in [*log.threads.values(), *log.streamed.values()]:
            yield from (event for event in thread if not isinstance(event, CostState))


def _is_all_new(logs: Sequence[Log], time: float) -> bool:
    """A copy of an earlier line keeps its time, and one that is kept through a compaction has no tokens."""
    for event in _events(logs):
        if event.time < time or (isinstance(event, AssistantMessage) and not event.usage.input):
            return False
    return True


def _uses(logs: Sequence[Log]) -> dict[str, ToolUse]:
    replies = (event for event in _events(logs) if isinstance(event, AssistantMessage))
    return {id: use for reply in replies for id, use in reply.uses.items()}


def _refers_to_earlier_work(logs: Sequence[Log]) -> bool:
    """A workflow can take up an earlier one, and a budget is spent by every prompt."""
    uses = _uses(logs)
    if any(use.name == "Workflow" for use in uses.values()) or any(log.budget for log in logs):
        return True
    if any(event.id not in uses for event in _events(logs) if isinstance(event, ToolResult)):
        return True
    named = {use.request.target for use in uses.values() if use.request and use.request.target}
    for log in logs:
        named.update(notice.task for notice in log.notices.values())
        named.update(agent for agent, _ in log.idle_times)
    return not named <= _tasks_started(logs)


def _tasks_started(logs: Sequence[Log]) -> set[str]:
    """The ids and names of the agents and background jobs that a call in the logs started."""
    starts = {id: use for id, use in _uses(logs).items() if not (use.request and use.request.target)}
    tasks = {use.request.name for use in starts.values() if use.request}
    tasks.update(agent for log in logs for agent, info in log.agents.items() if info.use_id in starts)
    for event in _events(logs):
        if isinstance(event, ToolResult) and event.id in starts:
            tasks.add(event.job)
            if event.agent:
                tasks.update((event.agent.agent_id, event.agent.name))
    return tasks


def _stands_alone(invocation: Invocation, logs: Sequence[Log]) -> bool:
    """A session's end is the end of its earlier prompts too, unless a total was."""
    if invocation.gaps or (invocation.ended and not _opens_with_a_total(logs[0])):
        return False
    started = {"", *map(id_without_words, _tasks_started(logs))}
    runs = (run for prompt in invocation.prompts for run in prompt.subagents)
    return all(run.agent_id in started and run.detail != "budget" for run in runs)


def last_settled_prompt(source: Source, invocations: Sequence[Invocation]) -> Prompt | None:
    """In the session that was written last: the latest by which all has ended, as it must have in the others."""
    if any(each.presumed_ended or each.provenance for each in invocations):
        return None
    last_writes = source.last_writes()
    session = max(last_writes, key=last_writes.__getitem__)
    others = [prompt for each in invocations if each.session != session for prompt in each.prompts]
    own = (prompt for each in invocations if each.session == session for prompt in each.prompts)
    settled = list(takewhile(_has_settled, own))
    if len(settled) < 2 or not all(map(_has_settled, others)):
        return None
    # Else a line that is a copy of one of theirs could pass for new.
    if any(prompt.end >= settled[-1].main.start for prompt in others):
        return None
    return settled[-1]


def _has_settled(prompt: Prompt) -> bool:
    """A run may never be confirmed. The line that would do it refers to it, and so has the whole read."""
    return prompt.ready and all(run.outcome is not Outcome.RUNNING for run in prompt.runs)


def bookmark_at(
    prompt: Prompt, invocation: Invocation, source: Source, earlier: Bookmark | None, cache: ParseCache, keep: Keep
) -> Bookmark | None:
    """The invocation was just read with that cache, from the `earlier` bookmark. Only a reading shows if it holds."""
    modified = earlier.left_out.modified if earlier else 0.0
    if not (files := _files(source, prompt.session, modified)):
        return None
    last_writes = [file.modified for file in _from_before(prompt, files.later, cache, keep)]
    files = _files(source, prompt.session, max([modified, *last_writes])) or files
    previous = invocation.prompts[invocation.prompts.index(prompt) - 1]
    follows_a_total = any(total.prompts[-1:] == (previous.id,) for total in invocation.totals)
    if not (offset := offset_of(files.main.path, files.main.size, prompt.id, follows_a_total)):
        return None
    return Bookmark(
        session=prompt.session,
        offset=offset,
        last_bytes=_digest_before(files.main, offset),
        time=prompt.main.start,
        left_out=files.left_out,
        members=source.members,
    )


def _from_before(prompt: Prompt, files: Sequence[File], cache: ParseCache, keep: Keep) -> Iterator[File]:
    """Those that have nothing of this prompt or a later one."""
    agents = set()
    for file in files:  # An agent's transcript comes before its meta file.
        if file.role is Role.AGENT:
            times = [event.time for event in _events([cache.parse(file, keep)])]
            if times and max(times) < prompt.main.start:
                agents.add(file.agent)
        if file.agent in agents or file.session != prompt.session or file.role not in _OF_AN_AGENT:
            yield file
