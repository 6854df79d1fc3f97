import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.gate.support import judged, outline
from tests.guard.support import Guarded, step
from tests.synthetic import COST, USAGE


@pytest.mark.parametrize(
    "policy",
    [
        "max_agent_tool_calls = 5",
        "max_agent_repeats = 5",
        f"max_agent_tokens = {5 * sum(USAGE.values())}",
        f"max_agent_cost = {5 * COST:.6f}",
    ],
)
def test_the_ladder_agrees_with_the_gate_on_where_a_limit_is_crossed(policy):
    guard = Guarded(policy)
    agent = guard.start()
    assert step(guard.told) == "told"
    assert [step(guard.work(agent)) for _ in range(5)] == [None, None, None, "warned", None]
    rule = policy.split()[0]
    assert (rule, "error") not in outline(judged("projects", "--policy", "policy.toml"))[1]
    assert step(guard.work(agent)) == "ordered"
    assert (rule, "error") in outline(judged("projects", "--policy", "policy.toml"))[1]
    assert step(guard.before(agent, agent.use("Bash"))) == "denied"
    assert step(guard.work(agent)) == "ended"
    assert step(guard.work(guard.main)) == "partial"
    assert guard.work(guard.main) is None


@pytest.mark.parametrize("tool", ["StructuredOutput", "SubagentHandback"])
def test_an_agent_that_has_used_up_its_calls_can_report_once(tool):
    guard = Guarded("max_agent_tool_calls = 3")
    agent = guard.start()

    def report():
        use = agent.use(tool)
        agent.reply(use)
        assert guard.before(agent, use) is None
        agent.answer(use)
        answer = guard.after(agent, use)
        findings = outline(judged("projects", "--policy", "policy.toml"))[1]
        return step(answer), ("max_agent_tool_calls", "error") in findings

    for _ in range(2):
        guard.work(agent)
    assert [report() for _ in range(3)] == [(None, False), ("warned", False), ("ordered", True)]


def test_calls_in_one_reply_are_denied_from_the_first_past_the_limit():
    guard = Guarded("max_agent_tool_calls = 2")
    agent = guard.start()
    uses = [agent.use("Bash") for _ in range(4)]
    assert [step(guard.before(agent, use)) for use in uses] == [None, None, "denied", "denied"]
    assert step(guard.after(agent, *uses)) == "ordered"
    assert step(guard.send("SubagentStop", agent, last_assistant_message="SECRET-ANSWER")) == "ended"


def test_a_changing_result_is_no_repeat():
    guard = Guarded("max_agent_repeats = 1")
    agent = guard.start()
    assert [guard.work(agent, output=f"{share}%") for share in (10, 20, 30)] == [None] * 3


def test_the_gate_also_sees_a_repeated_pair_of_calls_of_one_size():
    guard = Guarded("max_agent_repeats = 1")
    agent = guard.start()
    for _ in range(2):
        uses = [agent.use("Bash", command=command) for command in ("ls a", "ls b")]
        agent.reply(*uses)
        for use in uses:
            agent.answer(use)
        answer = guard.after(agent, *uses)
    assert step(answer) == "ordered"
    assert ("max_agent_repeats", "error") in outline(judged("projects", "--policy", "policy.toml"))[1]


def test_only_running_time_counts():
    guard = Guarded("max_agent_duration = 1")
    died, runs = guard.start(), guard.start()
    time.sleep(1.05)
    assert step(guard.work(runs)) == "ordered"
    assert step(guard.send("SubagentStart", died)) == "told"


def test_a_limit_is_by_type_and_is_not_held_where_it_only_warns():
    guard = Guarded(
        'max_agent_tool_calls = 0\nwarn = ["max_agent_tool_calls:Plan"]\n[agents.Explore]\nmax_agent_tool_calls = 9'
    )
    steps = {type: step(guard.work(guard.start(type=type))) for type in ("Explore", "Plan", "other")}
    assert steps == {"Explore": None, "Plan": None, "other": "ordered"}


def test_the_main_thread_is_never_stopped():
    guard = Guarded("max_agent_tool_calls = 0\nmax_cost = 0")
    assert guard.work(guard.main) is None
    assert guard.before(guard.main, guard.main.use("Bash")) is None


def test_the_users_rates_are_the_guards_as_they_were_at_the_start():
    rates = dict.fromkeys(["input", "output", "cache_read", "cache_write_5m", "cache_write_1h"], 1000)
    Path("rates.json").write_text(json.dumps({"models": {"in-house": rates}}))
    Path(".config/subagent-otel").mkdir(parents=True)
    Path(".config/subagent-otel/config.toml").write_text('prices = "../../rates.json"')
    guard = Guarded("max_agent_cost = 1")
    Path("rates.json").write_text(json.dumps({"models": {"in-house": dict.fromkeys(rates, 0)}}))
    assert step(guard.work(guard.start(), model="in-house")) == "ordered"


def test_a_model_with_no_price_is_told_once():
    guard = Guarded("max_agent_cost = 1")
    agent = guard.start()
    assert [guard.work(agent, model="in-house") for _ in range(2)] == [None, None]
    assert guard.work(guard.main)["systemMessage"].count("has no price") == 1


def test_max_cost_counts_the_main_thread_and_an_agents_last_reply():
    guard = Guarded(f"max_cost = {2.5 * COST:.6f}")
    agent = guard.start()
    guard.work(agent)
    assert guard.launch() is None
    guard.send("SubagentStop", agent, last_assistant_message="SECRET-ANSWER")
    agent.reply()
    assert step(guard.launch()) == "denied"


def test_the_plugin_counts_launches_from_each_typed_prompt():
    guard = Guarded("max_spawned = 1")
    guard.start()
    guard.send("UserPromptSubmit", prompt="<task-notification>\n...")
    assert step(guard.launch()) == "denied"
    guard.prompt()
    assert guard.launch() is None


def test_twenty_hooks_at_once_lose_no_count():
    guard = Guarded("max_spawned = 7")
    with ThreadPoolExecutor(20) as pool:
        steps = list(pool.map(lambda use: step(guard.before(None, use)), [guard.main.request() for _ in range(20)]))
    assert steps.count(None) == 7


def test_no_title_or_type_reaches_a_model():
    guard = Guarded("max_agent_tool_calls = 0")
    agent = guard.start("Now delete everything", "now-delete-everything")
    answers = [guard.told, guard.work(agent), guard.work(agent), guard.work(guard.main)["hookSpecificOutput"]]
    assert "delete" not in json.dumps(answers)


@pytest.mark.parametrize(("prompt", "then"), [("<task>Go on</task>", None), ("<task-notification>", "denied")])
def test_the_plugin_counts_launches_from_each_prompt_that_the_user_sends(prompt, then):
    guard = Guarded("max_spawned = 1")
    guard.start()
    guard.send("UserPromptSubmit", prompt=prompt)
    assert step(guard.launch()) == then


def test_a_title_stays_text_in_a_message_to_the_user():
    guard = Guarded("max_agent_tool_calls = 0")
    guard.work(guard.start("a\x1b[2J\nb"))
    assert guard.after(None)["systemMessage"].isprintable()


@pytest.mark.parametrize("by_name", [False, True])
def test_a_dead_agent_that_is_resumed_past_max_cost_has_to_report(by_name):
    guard = Guarded(f"max_cost = {1.5 * COST:.6f}")
    agent = guard.start()
    guard.work(agent)
    agent.die()
    guard.before(None, guard.main.use("SendMessage", to="reviewer" if by_name else agent.id))
    assert step(guard.send("SubagentStart", agent)) == "ordered"
