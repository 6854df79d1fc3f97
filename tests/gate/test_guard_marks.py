"""What the guard stopped is one finding, which names the limit."""

import pytest

from subagent_otel.guard_mark import mark
from tests.gate.support import judged, outline, started
from tests.support import gate

pytestmark = pytest.mark.in_process

LIMIT = ["--max-agent-tool-calls", 1]
DENIED = {"failed": True, "toolDenialKind": "permission-rule"}


def stopped_agent(event):
    main = started().main
    agent = main.spawn()
    agent.work()
    agent.work()
    agent.work(f"{mark('max_agent_tool_calls')} Report now.", answered=DENIED)
    if event == "SubagentStop":
        agent.reply()
    halt = {"type": "hook_stopped_continuation", "hookEvent": event, "message": mark("max_agent_tool_calls")}
    agent.line("attachment", attachment=halt)
    main.hand_back(agent)
    main.reply()
    main.close()


@pytest.mark.parametrize(("event", "rule"), [("PostToolBatch", "killed"), ("SubagentStop", "cut_off")])
def test_a_stopped_agent(event, rule):
    stopped_agent(event)
    (finding,) = judged("projects", *LIMIT)["findings"]
    assert finding["rule"] == rule
    assert finding["detail"] == "max_agent_tool_calls"
    assert finding["message"].endswith("(max_agent_tool_calls).")
    assert finding["docs"] == f"subagent-gate --explain {rule}.max_agent_tool_calls"
    assert f"(a case of {rule}.guard)" in gate("--explain", f"{rule}.max_agent_tool_calls").stdout


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--warn lost.deliberate", [("killed", "error")]),
        ("--warn killed.max_agent_cost", [("killed", "error")]),
        ("--warn killed.max_agent_tool_calls", [("killed", "warning")]),
        ("--warn lost.guard", [("killed", "warning")]),
        ("--tolerate lost.guard=1", [("killed", "forgiven")]),
        ("--off lost.guard", []),
        ("--warn lost", [("max_agent_tool_calls", "error")]),
        ("--tolerate 1", [("max_agent_tool_calls", "error")]),
        ("--max-agent-tokens 1", [("killed", "error")]),
    ],
)
def test_only_a_selector_for_the_guard_lets_the_broken_limit_pass(flags, expected):
    stopped_agent("PostToolBatch")
    assert outline(judged("projects", *LIMIT, *flags.split()))[1] == expected


@pytest.mark.parametrize("nested", [False, True])
def test_a_refused_launch(nested):
    main = started().main
    parent = main.spawn() if nested else main
    parent.work()
    parent.reply(use := parent.request("one more"))
    parent.answer(use, f"{mark('max_cost')} No more subagents.", **DENIED)
    if nested:
        parent.reply()
        main.hand_back(parent)
    main.reply()
    main.close()
    assert outline(judged("projects", "--max-cost", 0)) == ("fail", [("refused", "error")])
    assert outline(judged("projects", "--max-cost", 0, "--warn", "refused.max_cost")) == (
        "pass",
        [("refused", "warning")],
    )
    assert outline(judged("projects", "--max-cost", 0, "--warn", "lost.guard")) == ("fail", [("max_cost", "error")])
    assert "over the limit of $0" in judged("projects", "--max-cost", 0)["findings"][0]["message"]
