"""What the guard does at each event."""

import os

from subagent_gate.guard import ladder, launches, meter, parents, protocol
from subagent_gate.guard.protocol import MAIN, Answer
from subagent_gate.guard.state import AgentState, State


def handle(state: State) -> Answer:
    event = state.event
    # The wrapper's limits are for its whole command. A session can last for days, so the plugin's are for a prompt.
    if not state.session.began or (state.plan.by_plugin and event.is_typed_prompt):
        _begin(state)
    if event.name in ("PostToolBatch", "PostToolUseFailure"):
        launches.calls_ended(state)
    if event.agent == MAIN:
        answer = _in_main_thread(state)
        if may_need_recovery(state):
            return answer  # What the user has yet to be told goes with that answer.
        return answer | protocol.tell_user(state.take_unsaid())
    return _in_an_agent(state)


def _begin(state: State) -> None:
    session = state.session
    session.began = state.now
    session.delegated = False
    session.may_have_resumed = False
    session.spawned = 0
    session.cost = 0.0
    session.launches.clear()
    meter.start_now(state, session, state.event.transcript)


def _in_main_thread(state: State) -> Answer:
    if state.event.name == "PreToolUse":
        return launches.before_call(state)
    if state.event.name in ("UserPromptSubmit", "PostToolBatch"):
        meter.read_main(state)
        return protocol.say(state.event, parents.notes_for(state, MAIN))
    return {}


def _in_an_agent(state: State) -> Answer:
    event = state.event
    agent = state.agent(event.agent)
    if event.name == "SubagentStart":
        return _start(state, agent)
    # Claude Code's own side tasks have no type, and are not seen to start.
    if agent is None and event.agent_type and event.name != "SubagentStop":
        agent = state.add_caller()
    if agent is None:
        return {}
    agent.see(state.now)
    match event.name:
        case "PreToolUse":
            return _before_call(state, agent)
        case "PostToolBatch":
            return ladder.after_batch(state, agent)
        case "SubagentStop":
            return ladder.stop(state, agent)
    return {}


def _start(state: State, agent: AgentState | None) -> Answer:
    state.session.delegated = True
    if agent:
        launches.resumed(state, agent)
    else:
        agent = state.add_caller()
        file = state.file_of(agent.id)
        if file and os.path.exists(file.path):  # An earlier invocation started it.
            meter.start_now(state, agent, file.path)
            launches.resumed(state, agent)
        else:
            launches.started(state, agent)
    # No hook tells of a death or a kill, and the time that it lay dead does not count.
    agent.running = False
    agent.see(state.now)
    return protocol.say(state.event, [*parents.notes_for(state, agent.id), *ladder.start(state, agent)])


def _before_call(state: State, agent: AgentState) -> Answer:
    denial = ladder.before_call(state, agent)
    if denial and launches.is_a_launch(state):
        launches.log_refusal(state, f"a launch was denied, as its parent is past {agent.limit}.", agent.limit)
    return denial or launches.before_call(state)


def may_need_recovery(state: State) -> bool:
    event = state.event
    if not state.plan.recover or not state.session.delegated:
        return False
    if event.name == "SubagentStop":
        agent = state.agent(event.agent)
        return bool(agent and not (event.has_report or agent.reports or agent.limit))
    if event.is_structured_answer:
        return True
    return event.name == "Stop" and not event.awaits_agents
