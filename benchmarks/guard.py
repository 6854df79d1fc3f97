"""One hook of the guard, with every limit set, beside a Python that does nothing."""

import json
import os
import sys
import time
from functools import partial

from benchmarks.measure import median, once
from tests.support import BIN

POLICY = """
max_agent_cost = 1000
max_agent_tokens = 1_000_000_000
max_agent_tool_calls = 100_000
max_agent_duration = "1d"
max_agent_repeats = 100_000
max_spawned = 100_000
max_depth = 9
max_cost = 100_000
recover = 5
"""
RUNS = 61
RECOVERIES = 5
OUTPUT = "x" * 5000  # A usual tool result.


def rows(session, scratch):
    """For each kind of event: its time, and that of `python -c pass` in between. The agent's file grows before each."""
    (scratch / "policy.toml").write_text(POLICY)
    os.environ.update(SUBAGENT_GUARD_POLICY=str(scratch / "policy.toml"), TMPDIR=str(scratch))

    def send(name, **fields):
        event = {"hook_event_name": name, "session_id": session.id, "transcript_path": str(session.main.path)}
        return once([BIN / "subagent-guard"], stdin=json.dumps(event | fields))

    send("UserPromptSubmit", prompt="Go on.")
    session.time = time.time()
    agent = session.main.spawn()
    caller = {"agent_id": agent.id, "agent_type": "general-purpose"}
    send("SubagentStart", **caller)
    call = {"tool_name": "Bash", "tool_input": {"command": "true"}, "tool_use_id": "toolu_1"}
    events = {
        "before a call": ("PreToolUse", caller | call),
        "after a batch": ("PostToolBatch", caller | {"tool_calls": [call | {"tool_response": OUTPUT}]}),
        "at a launch": ("PreToolUse", call | {"tool_name": "Agent"}),
        "at an agent's start": ("SubagentStart", caller),
    }
    for title, (name, fields) in events.items():
        yield title, *_beside_python(partial(agent.work, OUTPUT), partial(send, name, **fields), RUNS)

    def lose_another():
        """A turn limit is retried with no pause."""
        lost = session.main.spawn(f"task {session.token('')}")
        lost.work(OUTPUT)
        lost.line("attachment", attachment={"type": "max_turns_reached"})
        session.main.hand_back(lost)

    agent.reply()
    session.main.hand_back(agent)
    yield "at the end, asking for a retry", *_beside_python(lose_another, partial(send, "Stop"), RECOVERIES)
    (store,) = scratch.glob(f"subagent-guard-*/{session.id}")
    if not json.loads((store / f"agent-{agent.id}").read_text())["tally"]["cost"]:
        sys.exit("the guard priced nothing, so these are not the times of a hook at work")
    if len(json.loads((store / f"session-{session.id}").read_text())["tries"]) != RECOVERIES:
        sys.exit("the guard did not ask for every retry")


def _beside_python(prepare, hook, runs):
    hooks, bare = [], []
    for _ in range(runs):
        prepare()
        hooks.append(hook())
        bare.append(once([sys.executable, "-c", "pass"]))
    return median(hooks.pop, runs), median(bare.pop, runs)
