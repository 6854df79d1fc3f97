"""Whether a session has ended, and whether a prompt is ready to be sent.

Until a session has ended, work with no recorded end is running, and not lost.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

from subagent_otel.frozen import Frozen
from subagent_otel.model import Mode, Outcome, Prompt
from subagent_otel.read.assemble.drafts import History
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.discover import quiet
from subagent_otel.read.discover.source import Source
from subagent_otel.read.parse.events import AssistantMessage, CostState

_HOUR = 3600.0


class Liveness(Frozen):
    """How to know that a session with no live process has ended."""

    settle: float  # It has if its files were quiet for this many seconds.
    # A verdict cannot wait, so take it as ended in any case. `Invocation.as_observed` then has the truth.
    assume_ended: bool = False

    def stage(self, source: Source) -> tuple[int, ...]:
        """While this, its files and its processes stay the same, so does all that is concluded from a source."""
        return tuple(quiet.stage(source.seen_at - time, self.settle) for time in source.last_writes().values())

    @property
    def last_stage(self) -> float:
        """After this many quiet seconds, time changes nothing more."""
        return max(self.settle, quiet.NOTHING_RUNNING)


class Signs:
    """What the signs of life say of each session in a source."""

    def __init__(self, source: Source, liveness: Liveness | None, histories: Mapping[str, History]) -> None:
        """With no `liveness`, every session is taken as ended."""
        self._source = source
        self._liveness = liveness or Liveness(settle=0, assume_ended=True)
        self._histories = histories
        self._last_writes = source.last_writes()
        self._closed = {session for session, history in histories.items() if _ends_in_a_total(history)}
        sessions = {*histories, *source.sessions, *source.members}
        self.gone: set[str] = set()  # No process runs their agents any more.
        self.presumed: set[str] = set()  # Those of `gone` for which nothing but silence says so.
        self._gone_at: dict[str, float] = {}  # Those whose process has evidently gone, if no more is written.
        if liveness is None or (source.output and source.output.has_result):
            self.gone = sessions
            return
        for session, related in _sessions_that_share_agents(source, sessions).items():
            if related.isdisjoint(source.live):
                self._weigh(session, related)

    def _weigh(self, session: str, related: set[str]) -> None:
        """`related` count as one: an agent that outlives /clear runs in a later session's process."""
        source = self._source
        last_write = max(self._last_writes.get(each, 0.0) for each in related)
        if source.output or not self._liveness.settle or not related.isdisjoint(source.exited):
            self.gone.add(session)
        elif self._has_evidently_gone(related):
            self._gone_at[session] = last_write + min(quiet.AFTER_AN_EXIT, self._liveness.settle)
            if self._liveness.assume_ended or source.seen_at >= self._gone_at[session]:
                self.gone.add(session)
        elif source.seen_at >= last_write + self._liveness.settle:
            self.gone.add(session)
            if not self._silence_is_evidence(related):
                self.presumed.add(session)

    def _has_evidently_gone(self, related: set[str]) -> bool:
        processes = self._source.processes
        if not related.isdisjoint(processes.elsewhere):
            return False
        if not related.isdisjoint(processes.stale):
            return True
        return related <= self._closed and not any(map(self._may_have_moved_on, related))

    def _may_have_moved_on(self, session: str) -> bool:
        """In a terminal, /resume closes a session too. Its process and its agents then go on under another id."""
        last = next((each for each in reversed(self._histories[session]) if isinstance(each, RunDraft)), None)
        if last is None or (last.prompt and last.prompt.mode is Mode.HEADLESS):
            return False
        return self._source.processes.oldest_start < last.start

    def _silence_is_evidence(self, related: set[str]) -> bool:
        """It is where a process would have been seen, and where the user has said that under an hour will do."""
        if self._liveness.settle < _HOUR:
            return True
        return self._source.has_registrations and related.isdisjoint(self._source.processes.elsewhere)

    @property
    def exited(self) -> set[str]:
        """Sessions whose process has gone, though they may not count as ended yet."""
        return (self.gone - self.presumed) | self._gone_at.keys()

    def ended(self, busy: set[str]) -> set[str]:
        """`busy` are the sessions that have an agent with no recorded end."""
        at_rest = set(self._closed)
        if self._liveness.assume_ended:
            # The caller says that it is over, and with its main thread at rest nothing says otherwise.
            at_rest |= {session for session, history in self._histories.items() if history and _is_at_rest(history[-1])}
        return self.gone | (at_rest - self._source.live - busy)

    def with_readiness(self, prompt: Prompt, draft: RunDraft, is_last: bool) -> Prompt:
        """A prompt of a session that has ended is ready already."""
        if prompt.ready:
            return prompt
        is_running = any(run.outcome is Outcome.RUNNING for run in prompt.runs)
        is_confirmed = all(run.confirmed for run in prompt.runs)
        if is_confirmed and not is_running and not is_last:
            return prompt._replace(ready=True)
        times = []
        if prompt.session in self._gone_at:
            times.append(self._gone_at[prompt.session])
        if not is_running:
            needed = quiet.AT_REST if is_confirmed and _has_had_the_last_word(prompt, draft) else quiet.NOTHING_RUNNING
            times.append(self._last_writes.get(prompt.session, self._source.modified) + needed)
        if times and self._source.seen_at >= min(times):
            return prompt._replace(ready=True)
        return prompt._replace(ready_at=min(times, default=None))


def _sessions_that_share_agents(source: Source, sessions: set[str]) -> dict[str, set[str]]:
    related = {session: {session} for session in sessions}
    if len(sessions) > 1:
        by_agent: defaultdict[str, set[str]] = defaultdict(set)
        for file in source.files:
            if file.agent:
                by_agent[file.agent].add(file.session)
        for sharing in by_agent.values():
            for session in sharing:
                related[session] |= sharing
    return related


def _has_had_the_last_word(prompt: Prompt, draft: RunDraft) -> bool:
    """Text with no stop reason can be the start of a reply, and an agent that has just ended wakes the main thread."""
    if isinstance(draft.last, AssistantMessage) and not draft.last.stop_reason:
        return False
    return prompt.main.lost or prompt.main.end >= prompt.end


def prompts_of_earlier_processes(histories: Mapping[str, History]) -> set[RunDraft]:
    """A session that goes on after its total was resumed. The new process runs none of the old one's agents."""
    earlier: set[RunDraft] = set()
    for session, history in histories.items():
        resumed_at = 0
        for position, (entry, following) in enumerate(pairwise(history)):
            if isinstance(entry, CostState) and isinstance(following, RunDraft):
                resumed_at = position
        earlier.update(each for each in history[:resumed_at] if isinstance(each, RunDraft) and each.session == session)
    return earlier


def _ends_in_a_total(history: History) -> bool:
    return bool(history) and isinstance(history[-1], CostState)


def _is_at_rest(last: RunDraft | CostState) -> bool:
    return isinstance(last, CostState) or last.own_ending is not None or last.is_idle_command
