"""Who started whom. Every agent gets a parent, and every call that asked for an agent gets a run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from subagent_otel.frozen import Frozen
from subagent_otel.model import Kind
from subagent_otel.read.assemble import housekeeping, labels
from subagent_otel.read.assemble.calls import AgentCalls, with_what_its_call_says
from subagent_otel.read.assemble.drafts import Drafts, first_time
from subagent_otel.read.assemble.facts import Facts
from subagent_otel.read.assemble.reruns import rerun_times, with_run_starts
from subagent_otel.read.assemble.run_draft import RunDraft, run_at
from subagent_otel.read.assemble.workflow_counts import agents_only_counted_by_workflows
from subagent_otel.read.parse.events import AgentInfo
from subagent_otel.read.parse.log import MAIN, Log

Trees = dict[RunDraft, list[RunDraft]]  # For each prompt, the runs below it: each after its parent, oldest first.
_Workflows = Mapping[str, Sequence[RunDraft]]  # By run id and by task id.


class Links(Frozen):
    trees: Trees
    runs_by_agent: Mapping[str, Sequence[RunDraft]]
    stops: Mapping[str, Sequence[float]]  # By an agent's id or name: when a parent stopped it.


def link(drafts: Drafts, logs: Sequence[Log], facts: Facts) -> Links:
    calls = AgentCalls(drafts, facts)
    prompts = _Prompts(drafts)
    _cut_agent_threads(drafts, logs, facts)
    calls.link_first_runs()
    if any(events for log in logs for events in log.streamed.values()):
        _cut_streamed_threads(drafts, logs, facts, calls)
        calls.link_first_runs()
    calls.link_follow_ups()
    runs = _runs_with_no_lines(drafts, calls, facts)
    workflows = _workflows(runs)
    _add_workflow_agents_with_no_lines(drafts, facts, workflows, known={run.agent for run in runs})
    spawners = {title: agent for log in logs for title, agent in log.spawners.items()}
    for agent_runs in drafts.agents.values():
        if purpose := housekeeping.purpose_of(agent_runs[0]):
            prompts.charge(purpose, agent_runs)
        else:
            _adopt(agent_runs, _likely_parents(agent_runs[0], drafts, workflows, spawners), prompts)
            runs += agent_runs
    runs += agents_only_counted_by_workflows(runs, facts)
    _charge_side_calls(logs, drafts, prompts)
    _count_unanswered_requests(logs, drafts)
    return Links(_trees(runs, drafts, prompts), drafts.agents, calls.stops())


class _Prompts:
    """Finds the prompt for work that nothing links to one."""

    def __init__(self, drafts: Drafts) -> None:
        self._drafts = drafts
        self._by_session: defaultdict[str, list[RunDraft]] = defaultdict(list)
        for prompt in drafts.prompts:
            self._by_session[prompt.session].append(prompt)

    def _of_session(self, run: RunDraft) -> list[RunDraft]:
        prompts = self._by_session[run.session]
        if not prompts:
            id = f"{run.session}:unprompted"
            prompts.append(self._drafts.open_prompt(id, run.session, run.start, has_transcript=False))
        return prompts

    def during(self, run: RunDraft) -> RunDraft:
        return run_at(self._of_session(run), run.start)

    def charge(self, purpose: str, runs: Sequence[RunDraft]) -> None:
        for run in runs:
            if purpose == housekeeping.WARMUP:  # It runs as the process starts, ahead of the prompt.
                prompts = self._of_session(run)
                host = next((prompt for prompt in prompts if prompt.end >= run.start), prompts[-1])
            else:
                host = self.during(run)
            host.housekeeping.append((purpose, run))


def _cut_agent_threads(drafts: Drafts, logs: Sequence[Log], facts: Facts) -> None:
    threads = [(log, agent) for log in logs for agent in log.threads if agent != MAIN]
    # Oldest first: a thread can repeat the one that it was forked from.
    threads.sort(key=lambda thread: first_time(thread[0].threads[thread[1]], 0.0))
    reruns = rerun_times(drafts.prompts)
    for log, agent in threads:
        events = log.threads[agent]
        if times := reruns.get(facts.info(agent).workflow):
            events = with_run_starts(events, times)
        drafts.add_agent(agent, log.session, events, log.dated, facts.idle_times.get(agent, ()), has_transcript=True)


def _cut_streamed_threads(drafts: Drafts, logs: Sequence[Log], facts: Facts, calls: AgentCalls) -> None:
    for log in logs:
        for agent, events in log.streamed.items():
            # An old stream knows an agent only by the call that started it.
            use_id = facts.info(agent).use_id
            same = calls.started.get(use_id)
            runs = drafts.agents.get(same.agent if same else agent)
            if runs and runs[0].has_transcript:
                drafts.add_missing_end(runs[-1], events)
                continue
            call = calls.by_id.get(use_id)
            dated = call.use.time if call else log.dated
            drafts.add_agent(agent, log.session, events, dated, facts.idle_times.get(agent, ()), has_transcript=False)
            for run in drafts.agents.get(agent, ()):
                run.stream_has_true_counts = log.has_true_counts


def _runs_with_no_lines(drafts: Drafts, calls: AgentCalls, facts: Facts) -> list[RunDraft]:
    """Workflows, refusals, and agents whose files are missing."""
    agent_by_use = {info.use_id: agent for agent, info in facts.agents.items()}
    runs = []
    for id, call in calls.by_id.items():
        if id in calls.started or not call.asked_for_a_run:
            continue
        agent = (call.result and call.result.agent_id) or agent_by_use.get(id, "")
        run = RunDraft(agent, call.caller.session, call.use.time, has_transcript=False, id=id)
        calls.claim(run, call)
        run.info = facts.info(agent)
        if call.use.name == "SendMessage" and not agent:
            run.info = _labels_of(call.request.target, drafts)
        run.info = with_what_its_call_says(run)
        if earlier := drafts.agents.get(agent):  # A follow-up whose lines are missing.
            run.previous = earlier[-1]
            run.number = len(earlier) + 1
            earlier.append(run)
        else:
            runs.append(run)
    return runs


def _labels_of(addressee: str, drafts: Drafts) -> AgentInfo:
    """For a follow-up that was refused: the type and title of the agent that it was for."""
    for agent, (first, *_) in drafts.agents.items():
        if addressee in (agent, first.info.name):
            return AgentInfo(
                type=labels.type_of(first), description=labels.title(first, first), use_id=first.info.use_id
            )
    return AgentInfo()


def _workflows(runs: Sequence[RunDraft]) -> _Workflows:
    """A task id stands for every launch of its workflow too, since an agent can go on in a later one."""
    workflows: dict[str, list[RunDraft]] = {}
    for run in runs:
        result = run.handed_back
        if result and result.kind is Kind.WORKFLOW:
            launches = workflows.setdefault(result.workflow_run or run.agent, [])
            launches.append(run)
            workflows[run.agent] = launches
    return workflows


def _add_workflow_agents_with_no_lines(drafts: Drafts, facts: Facts, workflows: _Workflows, known: set[str]) -> None:
    for agent, info in facts.agents.items():
        if info.workflow in workflows and agent not in drafts.agents and agent not in known:
            workflow = run_at(workflows[info.workflow], info.time)
            run = RunDraft(agent, workflow.session, info.time or workflow.start, has_transcript=False, id=agent)
            run.info = info
            drafts.agents[agent] = [run]


def _likely_parents(
    first: RunDraft, drafts: Drafts, workflows: _Workflows, spawners: Mapping[str, str]
) -> Sequence[RunDraft]:
    """The runs of the workflow or the agent that started this one. Empty for the main thread."""
    if first.parent:
        spawner = first.parent.agent
    else:
        spawner = first.info.parent or spawners.get(first.info.description, "")
    return workflows.get(first.info.workflow) or drafts.agents.get(spawner, ())


def _adopt(runs: Sequence[RunDraft], parents: Sequence[RunDraft], prompts: _Prompts) -> None:
    for run in runs:
        if run.parent:
            continue
        if parents:
            run.parent = run_at(parents, run.start)
        else:
            run.parent = prompts.during(run)


def _charge_side_calls(logs: Sequence[Log], drafts: Drafts, prompts: _Prompts) -> None:
    calls = {call.message.id: (call, log) for log in logs for call in log.side_calls}
    for call, log in calls.values():
        draft = housekeeping.draft_of(call, log.dated)
        if runs := drafts.agents.get(call.agent):
            run_at(runs, draft.start).housekeeping.append((call.purpose, draft))
        else:
            prompts.charge(call.purpose, [draft])


def _count_unanswered_requests(logs: Sequence[Log], drafts: Drafts) -> None:
    for log in logs:
        for agent, time in log.unanswered.values():
            if runs := drafts.agents.get(agent):
                run_at(runs, time).unanswered_requests += 1


def _asked_at(run: RunDraft) -> float:
    if run.started_by and not run.follows_a_send_back:
        return run.started_by.time
    return run.start


def _trees(runs: Sequence[RunDraft], drafts: Drafts, prompts: _Prompts) -> Trees:
    children: defaultdict[RunDraft | None, list[RunDraft]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: -_asked_at(run)):
        children[run.parent].append(run)
    placed: set[RunDraft] = set()

    def with_descendants(tops: Sequence[RunDraft]) -> Iterator[RunDraft]:
        pending = list(tops)
        while pending:
            run = pending.pop()
            if run not in placed:
                placed.add(run)
                yield run
                pending += children[run]

    trees = {prompt: list(with_descendants(children[prompt])) for prompt in drafts.prompts}
    for run in runs:
        if run not in placed:  # Its parents go round in a cycle.
            run.parent = prompts.during(run)
            run.started_by = None
            trees.setdefault(run.parent, []).extend(with_descendants([run]))
    return trees
