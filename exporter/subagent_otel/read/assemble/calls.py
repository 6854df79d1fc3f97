"""Which tool call started which run."""

import math
from bisect import bisect_right
from collections import defaultdict
from itertools import islice

from subagent_otel.frozen import Frozen
from subagent_otel.model import Kind, Outcome
from subagent_otel.read.assemble.drafts import Drafts
from subagent_otel.read.assemble.facts import Facts
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.parse.events import AgentInfo, AgentRequest, AgentResult, ToolResult, ToolUse
from subagent_otel.tool_names import SPAWNING_TOOLS, STOPPING_TOOLS, WAITING_TOOLS

REPLIES_TO_CORRECT = 2  # It may have to look the tool up first.
_MAX_RIVALS = 50  # Calls with the same prompt that are weighed for one agent.


class AgentCall(Frozen):
    """A tool call that is about an agent, and the run that made it."""

    caller: RunDraft
    use: ToolUse
    request: AgentRequest

    @property
    def tool_result(self) -> ToolResult | None:
        return self.caller.results.get(self.use.id)

    @property
    def result(self) -> AgentResult | None:
        return self.caller.agent_result(self.use)

    @property
    def asks_for_a_new_agent(self) -> bool:
        if self.use.name == "Skill" and self.result and not self.result.kind:
            return False  # The skill ran in its caller's own conversation.
        return self.use.name in (*SPAWNING_TOOLS, "Skill") and not self.request.target

    @property
    def asked_for_a_run(self) -> bool:
        """One that must be accounted for, even if it left no lines."""
        if self.use.name in SPAWNING_TOOLS:
            return not (self.result and self.result.was_turned_down) and not self.was_corrected
        if self.use.name in ("SendMessage", "Workflow") and self.tool_result and self.tool_result.guard:
            return True
        return bool(self.result and self.result.kind)

    @property
    def reached_its_target(self) -> bool:
        """A resume through the Agent tool fails if the agent that it resumed dies."""
        if self.result and self.result.was_turned_down:
            return False
        failed = self.tool_result and self.tool_result.failure
        return bool(self.request.target) and (not failed or self.use.name in SPAWNING_TOOLS)

    @property
    def ended_at(self) -> float:
        """When its result said that the agent had ended."""
        if self.tool_result and self.result and self.result.ending:
            return self.tool_result.time
        return math.inf

    @property
    def was_surely_refused(self) -> bool:
        """An interrupt is recorded as a denial, though the agent ran."""
        ending = self.result and self.result.ending
        return bool(ending and ending.outcome is Outcome.REFUSED and ending.cause not in ("unknown", "denied"))

    @property
    def was_corrected(self) -> bool:
        """Whether its arguments were invalid, and its caller at once asked for the same work again."""
        ending = self.result and self.result.ending
        if not ending or ending.cause != "invalid_input":
            return False
        later = self.caller.replies_after(self.use, at_most=REPLIES_TO_CORRECT)
        uses = (use for reply in later for use in reply.message.uses.values() if use.name in SPAWNING_TOOLS)
        return any(use.request and _asks_for_the_same(self.request, use.request) for use in uses)


def _asks_for_the_same(invalid: AgentRequest, again: AgentRequest) -> bool:
    if invalid.digest and invalid.digest == again.digest:
        return True
    if invalid.description and invalid.description == again.description:
        return True
    # With no title, only its type says what it was for: the prompt may have been written anew.
    return not invalid.description and invalid.type in ("", again.type)


class AgentCalls:
    """Gives each call to at most one run."""

    def __init__(self, drafts: Drafts, facts: Facts) -> None:
        self._drafts = drafts
        self._facts = facts
        self.by_id: dict[str, AgentCall] = {}
        self.started: dict[str, RunDraft] = {}  # By the call's id.

    def claim(self, run: RunDraft, call: AgentCall | None) -> None:
        if call and run.started_by is None and call.use.id not in self.started:
            run.parent = call.caller
            run.started_by = call.use
            self.started[call.use.id] = run

    def link_first_runs(self) -> None:
        """By an id where there is one, and otherwise by the prompt's text."""
        agents = self._drafts.agents
        self.by_id = _agent_calls([*self._drafts.prompts, *(run for runs in agents.values() for run in runs)])
        by_agent: dict[str, AgentCall] = {}
        by_prompt: defaultdict[int, list[AgentCall]] = defaultdict(list)
        for call in self.by_id.values():
            if not call.asks_for_a_new_agent:
                continue
            agent = call.result.agent_id if call.result else ""
            by_agent.setdefault(agent, call)
            if agent not in agents:
                by_prompt[call.request.digest].append(call)
        for agent, (first, *_) in agents.items():
            first.info = self._facts.info(agent)
            named = self.by_id.get(first.info.use_id)
            if named and named.request.target:  # A progress line can name the call that resumed it.
                named = None
            self.claim(first, named or by_agent.get(agent))
        for first, *_ in agents.values():
            if (
                first.prompt
                and first.prompt.digest
                and not (first.started_by or first.info.use_id or first.info.workflow)
            ):
                self._claim_one_of(first, by_prompt[first.prompt.digest])

    def _claim_one_of(self, run: RunDraft, calls: list[AgentCall]) -> None:
        able = (
            call
            for call in calls
            if call.use.id not in self.started and call.caller is not run and not call.was_surely_refused
        )
        # One that ended before the agent began is the last choice: the clock may have stepped back.
        if call := min(islice(able, _MAX_RIVALS), key=lambda call: call.ended_at < run.start, default=None):
            self.claim(run, call)
            calls.remove(call)

    def link_follow_ups(self) -> None:
        messages: defaultdict[str, list[AgentCall]] = defaultdict(list)
        for call in self.by_id.values():
            if call.reached_its_target and call.use.name not in (*STOPPING_TOOLS, *WAITING_TOOLS):
                messages[call.request.target].append(call)
        for agent, (first, *later) in self._drafts.agents.items():
            first.info = with_what_its_call_says(first)
            sent = sorted(messages[agent] + messages[first.info.name], key=lambda call: call.use.time)
            first.is_a_follow_up = bool(sent) and not first.started_by
            for run in later:
                if run.previous and run.follows_a_send_back:
                    run.info = run.previous.info
                    run.parent = run.previous.parent
                    run.started_by = run.previous.started_by
                    continue
                run.info = first.info._replace(background=True)
                if sent_before := bisect_right(sent, run.start, key=lambda call: call.use.time):
                    self.claim(run, sent[sent_before - 1])

    def stops(self) -> dict[str, list[float]]:
        """By an agent's id or name: when a parent stopped it."""
        stops: defaultdict[str, list[float]] = defaultdict(list)
        for call in self.by_id.values():
            if call.reached_its_target and call.use.name in STOPPING_TOOLS:
                stops[call.request.target].append(call.use.time)
        return stops


def _agent_calls(runs: list[RunDraft]) -> dict[str, AgentCall]:
    return {id: AgentCall(run, use, use.request) for run in runs for id, use in run.uses.items() if use.request}


def with_what_its_call_says(run: RunDraft) -> AgentInfo:
    info, use = run.info, run.started_by
    if use and use.request and use.name != "SendMessage":
        asked = AgentInfo(
            type=use.request.type,
            description=use.request.description,
            kind=_kind_asked_for(use.name, use.request),
            name=use.request.name,
            background=use.request.background,
        )
        info = asked.filled_from(info)
    if result := run.handed_back:
        info = AgentInfo(kind=result.kind, name=result.name, background=result.ending is None).filled_from(info)
    return info


def _kind_asked_for(tool: str, request: AgentRequest) -> Kind | None:
    if tool == "Skill":
        return Kind.SKILL
    if tool == "Workflow":
        return Kind.WORKFLOW
    if request.type == "fork":
        return Kind.FORK
    return None
