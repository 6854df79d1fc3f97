"""Claude Code tells a parent that a stopped agent completed. The guard tells it the truth, with its next request."""

from subagent_gate.guard import words
from subagent_gate.guard.protocol import MAIN
from subagent_gate.guard.state import AgentState, State


def note(state: State, agent: AgentState) -> None:
    """As early as can be, so that it is there before the report. At the agent's very start, its parent is not known."""
    if agent.noted:
        return
    agent.noted = True
    file = state.file_of(agent.id)
    text = words.partial_report(agent.id, agent.limit, in_workflow=bool(file and file.in_workflow))
    notes = state.session.notes.setdefault(file.parent if file else MAIN, [])
    if text not in notes:
        notes.append(text)
    if file and file.name:
        state.session.stopped_names[file.name] = agent.limit


def notes_for(state: State, thread: str) -> list[str]:
    session = state.session
    texts = session.notes.pop(thread, [])
    session.passed_up.pop(thread, None)
    if thread == MAIN:
        # The children of an agent that has ended report to the main thread, and no hook tells of every ending.
        for parent, notes in session.notes.items():
            texts += notes[session.passed_up.get(parent, 0) :]
            session.passed_up[parent] = len(notes)
    return texts
