from pathlib import Path

import pytest

from subagent_gate.api import Policy
from tests.gate.support import judged, messages, outline, result_alone, rewrite, started, stream_alone
from tests.support import ROOT, copy, output, recording

pytestmark = pytest.mark.in_process


@pytest.mark.parametrize(
    ("flag", "enough", "too_little", "message"),
    [
        ("--max-cost", "0.19", "0.18", "The session cost $0.1840, over the limit of $0.1800."),
        ("--max-depth", "3", "2", "The session nested subagents 3 deep, over the limit of 2."),
        ("--max-spawned", "4", "3", "The session started 4 subagents, over the limit of 3."),
    ],
)
@pytest.mark.parametrize("form", [output, stream_alone, result_alone, lambda name: recording(name) / "projects"])
def test_limits_on_the_run(form, flag, enough, too_little, message):
    given = [form("nested"), "--off", "counters_only", flag]
    assert outline(judged(*given, enough)) == ("pass", [])
    assert messages(judged(*given, too_little)) == [message]


@pytest.mark.parametrize(
    ("flag", "enough", "too_little", "message"),
    [
        ("--max-agent-cost", "0.003", "0.002", "cost $0.0024, over the limit of $0.0020."),
        ("--max-agent-tokens", "84402", "84401", "used 84,402 tokens, over the limit of 84,401."),
        ("--max-agent-tool-calls", "3", "2", "made 3 tool calls, over the limit of 2."),
        ("--max-agent-duration", "1m", "0.1s", "ran for 0.4s, over the limit of 0.1s."),
    ],
)
def test_limits_on_each_agent(flag, enough, too_little, message):
    assert outline(judged(output("one-foreground"), flag, enough)) == ("pass", [])
    assert messages(judged(output("one-foreground"), flag, too_little)) == [f'auditor "task a" {message}']
    report = judged(result_alone("one-foreground"), flag, enough)
    assert report["verdict"] == "unjudged"
    assert len(report["unjudged"]) == 1


def test_a_figure_that_is_rounded_to_its_limit_is_just_over_it():
    report = judged(ROOT / "examples/review/run.jsonl", "--off", "lost", "--max-cost", "0.173")
    assert messages(report) == ["The session cost $0.1730, just over the limit of $0.1730."]


def test_an_agent_is_held_to_the_sum_of_its_runs():
    report = judged(output("resumed-subagent"), "--off", "lost", "--max-agent-tool-calls", 3, "--max-spawned", 1)
    assert messages(report) == ['general-purpose "task a" made 4 tool calls, over the limit of 3.']


def test_an_incomplete_agent_is_charged_the_unattributed_usage():
    report = judged(output("killed-parent"), "--off", "lost", "--max-agent-cost", 0.02)
    assert messages(report) == [
        'general-purpose "task a" cost $0.0258, over the limit of $0.0200. '
        "Its own figure is a lower bound, so that includes the unattributed usage."
    ]
    assert report["findings"][0]["agent"]["cost"] < 0.02
    assert outline(judged(output("killed-parent"), "--off", "lost", "--max-agent-cost", 1)) == ("pass", [])


@pytest.mark.parametrize("flag", ["--max-cost", "--max-agent-cost"])
def test_a_lower_bound_can_fail_but_not_pass(flag):
    path, lenient = output("sigkill"), ["--off", "lost", "--off", "run_error"]
    report = judged(path, *lenient, flag, 100)
    assert outline(report) == ("unjudged", [])
    assert "the figure is a lower bound" in report["unjudged"][0]
    assert " cost at least $" in messages(judged(path, *lenient, flag, 0))[0]


@pytest.mark.parametrize("flag", ["--max-cost", "--max-agent-cost"])
def test_a_call_with_no_price_cannot_be_held_to_a_cost(flag):
    folder = copy("2.1.266/one-foreground", "run")
    rewrite(folder, "claude-haiku", "claude-sonata")
    assert judged(folder / "projects")["verdict"] == "pass"
    (line,) = judged(folder / "projects", flag, 100)["unjudged"]
    assert line.endswith("cannot be judged: a model has no price. Give its rates with --prices.")


def test_your_own_prices():
    rates = '{"input": 0, "output": 0, "cache_read": 0, "cache_write_5m": 0, "cache_write_1h": 0}'
    Path("free.json").write_text(f'{{"models": {{"claude-sonnet-5-6": {rates}}}}}')
    report = judged(output("no-subagents"), "--prices", "free.json", "--max-cost", 0)
    assert (report["verdict"], report["cost"]) == ("pass", 0)


def test_a_broken_rule_outweighs_one_that_cannot_be_judged():
    report = judged(result_alone("failed-foreground"), "--max-agent-cost", 1)
    assert (report["verdict"], len(report["unjudged"])) == ("fail", 1)


def test_a_limit_that_only_warns_cannot_stop_a_pass():
    report = judged(result_alone("nested"), "--max-agent-cost", 1, "--warn", "max_agent_cost")
    assert report["verdict"] == "pass"
    assert report["inputs"][0]["notes"][-1].startswith("max_agent_cost cannot be judged:")


@pytest.mark.parametrize(
    ("limits", "verdict"),
    [
        (["auditor=2"], "fail"),
        (["Explore=2"], "pass"),
        (["2", "auditor=3"], "pass"),
        (["auditor=3", "2"], "pass"),
        (["9", "auditor=2"], "fail"),
        (["2", "Explore=9"], "fail"),
        (["auditor=2", "auditor=3"], "pass"),
    ],
)
def test_a_types_own_limit_replaces_the_general_one(limits, verdict):
    flags = [f"--max-agent-tool-calls={limit}" for limit in limits]
    assert judged(output("one-foreground"), *flags)["verdict"] == verdict


def test_limits_by_type_in_the_policy():
    Path("p.toml").write_text("max_agent_cost = 0\n[agents.auditor]\nmax_agent_cost = 1\nmin_tool_calls = 4\n")
    assert outline(judged(output("one-foreground"), "--policy", "p.toml")) == ("fail", [("min_tool_calls", "error")])
    assert judged(output("one-foreground"), "--policy", "p.toml", "--min-tool-calls", "auditor=3")["verdict"] == "pass"


@pytest.mark.parametrize(
    ("flags", "verdict"),
    [
        ("--max-agent-tool-calls auditor=5", "pass"),
        ("--max-agent-tool-calls auditor=1", "unjudged"),
        ("--max-agent-tool-calls auditor=1 --max-agent-tool-calls 0", "fail"),
        ("--min-tool-calls auditor=5", "unjudged"),
    ],
)
def test_an_agent_of_unknown_type_is_judged_only_if_every_limit_agrees(flags, verdict):
    main = started().main
    agent = main.start(main.request())
    agent.path.with_suffix(".meta.json").unlink()
    agent.work()
    agent.work()
    agent.reply()
    main.reply()
    assert judged("projects", *flags.split())["verdict"] == verdict


def test_the_policy_gives_the_limits_for_a_type():
    keys = {"max_cost": 9, "max_agent_cost": 2, "max_agent_duration": "1m", "off": "max_agent_duration:a:b"}
    policy = Policy().updated(keys | {"agents": {"a:b": {"max_agent_cost": 5}}})
    assert policy.limits_for("a:b") == {"max_cost": 9, "max_agent_cost": 5}
    assert policy.limits_for("Explore") == {"max_cost": 9, "max_agent_cost": 2, "max_agent_duration": 60}


def test_max_agent_repeats():
    main = started().main
    agent = main.spawn()
    for result in ["a", "b", "b", "b", "a"]:
        agent.work(result)
    agent.reply()
    main.hand_back(agent)
    main.reply()
    assert outline(judged("projects", "--max-agent-repeats", 3)) == ("pass", [])
    assert messages(judged("projects", "--max-agent-repeats", 2)) == [
        'general-purpose "a task" made the same calls 3 times in a row, over the limit of 2.'
    ]
    assert judged(stream_alone("nested"), "--max-agent-repeats", 8)["verdict"] == "unjudged"
