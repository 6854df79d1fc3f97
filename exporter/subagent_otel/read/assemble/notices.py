"""What Claude Code told the parent of each run."""

from collections import defaultdict
from collections.abc import Sequence

from subagent_otel.causes import GUARD
from subagent_otel.model import Kind, Outcome
from subagent_otel.read.assemble.completion import NO_REPORT
from subagent_otel.read.assemble.facts import Facts
from subagent_otel.read.assemble.link import Links
from subagent_otel.read.assemble.run_draft import SLACK, RunDraft, run_at
from subagent_otel.read.parse.events import COMPLETED, KILLED, STOPPED_BY_PARENT, WAITING, Ending, Notice

_TEAMMATE_DELAY = 60.0  # The longest that a teammate takes to say that it is idle.


class Notices:
    def __init__(self, facts: Facts, links: Links) -> None:
        self._facts = facts
        self._links = links
        self._shared_out: dict[tuple[str, RunDraft], defaultdict[RunDraft, list[Notice]]] = {}

    def about(self, run: RunDraft, own: Ending | None) -> list[Notice]:
        """`own` is how its own lines say that it ended."""
        if run.was_sent_back:  # What its parent was told is about the run after it.
            return [Notice(run.agent, run.end, NO_REPORT)]
        notices = [*run.notices, *self._under_name(run.agent, run), *self._as_a_teammate(run)]
        if own == COMPLETED and run.previous and run.has_transcript:
            # That was its run before, told late.
            notices = [notice for notice in notices if notice.ending.cause != "api_error"]
        notices += _from_its_calls_result(run, own)
        notices = self._without_waits_that_ended(run, notices)
        if own is None and run.has_transcript:
            notices = [notice for notice in notices if not _went_on_after(run, notice)]
        if _may_have_been_stopped(own, notices):
            notices += self._stopped_by_parent(run)
        return notices

    def _without_waits_that_ended(self, run: RunDraft, notices: list[Notice]) -> list[Notice]:
        """An agent that waits for its own work may be woken by it, or by a follow-up."""
        last_active = run.end
        if not run.has_transcript and not run.replies:
            last_active = max([run.end, *(notice.time for notice in notices)])
        notices = [notice for notice in notices if notice.ending != WAITING or last_active <= notice.time]
        if self._runs_of_its_agent(run)[-1] is run:
            return notices
        return [_as_completed(notice) if notice.ending == WAITING else notice for notice in notices]

    def _runs_of_its_agent(self, run: RunDraft) -> Sequence[RunDraft]:
        return self._links.runs_by_agent.get(run.agent, [run])

    def _under_name(self, name: str, run: RunDraft) -> list[Notice]:
        """Those for one agent are shared out among its runs by time."""
        runs = self._runs_of_its_agent(run)
        key = name, runs[0]
        if key not in self._shared_out:
            self._shared_out[key] = defaultdict(list)
            for notice in self._facts.notices.get(name, ()):
                owner = run_at(runs, notice.time) if notice.time else runs[-1]
                self._shared_out[key][owner].append(notice)
        return self._shared_out[key][run]

    def _as_a_teammate(self, run: RunDraft) -> list[Notice]:
        """A teammate goes by its name, which can be given again to a later one."""
        if run.info.kind is not Kind.TEAMMATE:
            return []
        named = self._under_name(run.info.name, run)
        return [notice for notice in named if run.start <= notice.time <= run.end + _TEAMMATE_DELAY]

    def _stopped_by_parent(self, run: RunDraft) -> list[Notice]:
        times = [*self._links.stops.get(run.agent, ()), *self._links.stops.get(run.info.name, ())]
        runs = self._runs_of_its_agent(run)
        during_it = [time for time in times if time >= run.start and run_at(runs, time) is run]
        return [Notice(run.agent, time, STOPPED_BY_PARENT) for time in during_it]


def _as_completed(notice: Notice) -> Notice:
    return notice._replace(ending=COMPLETED, has_report=None)


def _from_its_calls_result(run: RunDraft, own: Ending | None) -> list[Notice]:
    result, use = run.handed_back, run.started_by
    if not (run.parent and use and result and result.ending):
        return []
    # Unless the guard denied it, the result of SendMessage says only that the message arrived.
    if use.name == "SendMessage" and result.ending.cause != GUARD:
        return []
    ending = result.ending
    # Old versions hand an API error back as a report with no tokens. Some gateways report no tokens at all.
    if result.may_be_an_api_error and (own == COMPLETED or _has_replies_with_no_tokens(run, run.parent)):
        ending = COMPLETED
    time = run.parent.results[use.id].time
    return [Notice(run.agent, time, ending, result.tool_calls, result.tokens, result.has_report)]


def _has_replies_with_no_tokens(run: RunDraft, parent: RunDraft) -> bool:
    replies = run.replies or parent.replies
    return bool(replies) and not any(reply.message.usage.tokens for reply in replies)


def _went_on_after(run: RunDraft, notice: Notice) -> bool:
    """An agent that waits for background work of its own reports, and then goes on."""
    return notice.ending == COMPLETED and 0 < notice.time < run.end - SLACK


def _may_have_been_stopped(own: Ending | None, notices: Sequence[Notice]) -> bool:
    """A TaskStop call that came too late to stop it says nothing."""
    if own:
        return own == KILLED
    return all(notice.ending.outcome is Outcome.KILLED for notice in notices)
