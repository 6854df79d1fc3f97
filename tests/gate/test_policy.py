import json
from pathlib import Path

import pytest

from subagent_gate.api import Policy, judge
from subagent_otel.model import Invocation, Kind, Outcome, Prompt, Run
from tests.gate.support import judged, messages, outline, result_alone, severities, started
from tests.support import ROOT, gate, output, recording

pytestmark = pytest.mark.in_process

STRICT, EVERYDAY = (ROOT / f"examples/policies/{name}.toml" for name in ("strict", "everyday"))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--warn killed", ["warning"]),
        ("--off lost", []),
        ("--warn killed.parent", ["warning"]),
        ("--warn killed.system", ["error"]),
        ("--warn lost.deliberate", ["warning"]),
        ("--warn lost:general-purpose", ["warning"]),
        ("--warn lost:Explore", ["error"]),
        ("--warn failed", ["error"]),
        ("--off lost --warn killed", ["warning"]),
        ("--off killed --warn lost.deliberate", ["warning"]),
        ("--off killed.deliberate --warn lost.parent", ["warning"]),
        ("--off killed.parent --error lost:general-purpose", ["error"]),
    ],
)
def test_the_narrowest_selector_wins(flags, expected):
    assert severities(judged(output("killed-parent"), *flags.split())) == expected


def test_flags_go_on_top_of_the_file_and_the_report_names_both():
    Path("p.toml").write_text('warn = "killed"\nmax_depth = 0\n')
    assert severities(judged(output("killed-parent"), "--policy", "p.toml")) == ["warning", "error"]
    report = judged(output("killed-parent"), "--policy", "p.toml", "--error", "killed", "--max-depth", "1")
    assert (severities(report), report["policy"]) == (["error"], "p.toml with --error, --max-depth")


def test_policies_are_layered_in_order():
    Path("org.toml").write_text('max_depth = 0\nwarn = "killed"\nrequired = "Plan"\nmax_spawned = 0')
    Path("repo.toml").write_text('max_spawned = 5\nerror = "killed"\nrequired = "Explore"')
    report = judged(output("killed-parent"), "--policy", "org.toml", "--policy", "repo.toml")
    assert outline(report)[1] == [(rule, "error") for rule in ("killed", "required", "required", "max_depth")]
    assert report["policy"] == "org.toml, repo.toml"
    report = judged(output("killed-parent"), "--policy", "repo.toml", "--policy", "org.toml")
    assert severities(report)[0] == "warning"
    assert report["findings"][-1]["rule"] == "max_spawned"


@pytest.mark.parametrize(
    "flags",
    ["--warn lost:auditer", "--tolerate lost:auditer=1", "--max-agent-cost auditer=1", "--min-tool-calls auditer=9"],
)
def test_a_type_that_the_run_does_not_define_gets_a_warning(flags):
    done = gate(output("one-foreground"), *flags.split(), "--format", "json")
    warning = "The policy names the agent type auditer, which this session does not define. Did you mean auditor?"
    assert done.returncode == 0
    assert done.stderr == f"warning: {warning}\n"
    assert json.loads(done.stdout)["warnings"] == [warning]


def test_transcripts_alone_say_which_types_are_defined():
    main = started().main
    main.line("attachment", attachment={"type": "agent_listing_delta", "addedTypes": ["auditor", "general-purpose"]})
    main.reply()
    (warning,) = judged("projects", "--warn", "lost:auditer", "--warn", "lost:auditor")["warnings"]
    assert warning.endswith("Did you mean auditor?")


def test_no_warning_for_a_type_that_is_defined_or_may_be():
    assert judged(output("nested"), "--warn", "lost:Explore", "--warn", "lost:fork")["warnings"] == []
    assert judged(recording("nested") / "projects", "--warn", "lost:auditer")["warnings"] == []


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--warn lost:general-purpose", "error"),
        ("--warn lost:unknown", "error"),
        ("--warn lost", "warning"),
        ("--warn lost --error lost:Explore", "error"),
        ("--tolerate lost:general-purpose=1", "error"),
        ("--tolerate 1", "forgiven"),
        ("--tolerate 1 --tolerate lost:Explore=0", "error"),
    ],
)
def test_a_type_never_excuses_a_run_that_only_a_counter_shows(flags, expected):
    path = result_alone("failed-foreground", by_type={"general-purpose": 1, "Explore": 1})
    assert severities(judged(path, *flags.split(), "--off", "counters_only")) == [expected]


@pytest.mark.parametrize(
    ("allowance", "expected"),
    [("2", "forgiven"), ("1", "error"), ("refused.concurrency_limit=2", "forgiven"), ("killed=2", "error")],
)
def test_tolerating(allowance, expected):
    assert severities(judged(output("refused-concurrency"), "--tolerate", allowance)) == [expected] * 2


def test_tolerating_losses_leaves_other_rules_alone():
    report = judged(output("killed-budget"), "--tolerate", "5")
    assert outline(report) == ("fail", [("killed", "forgiven"), ("run_error", "error")])
    assert messages(report)[0].endswith("The policy tolerates 5 of lost, and this session has 1.")


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("failed-nested", "--warn failed.bad_request", "warning"),
        ("failed-nested", "--warn failed.rate_limit", "error"),
        ("failed-nested", "--off failed.api_error --warn lost.bad_request", "warning"),
        ("failed-nested", "--tolerate failed.api_error=0 --tolerate failed.bad_request=1", "forgiven"),
        ("killed-budget", "--off killed.system --warn killed.budget", "warning"),
        ("killed-budget", "--warn lost.budget", "warning"),
        ("refused-budget", "--warn lost.budget", "warning"),
        ("killed-wait-ceiling", "--warn killed.budget", "error"),
    ],
)
def test_a_detail_is_narrower_than_its_cause(name, flags, expected):
    assert severities(judged(output(name), *flags.split(), "--off", "run_error")) == [expected]


@pytest.mark.parametrize(
    ("name", "strict", "everyday"),
    [
        ("nested", 0, 0),
        ("killed-parent", 1, 0),
        ("refused-then-retried", 1, 0),
        ("killed-wait-ceiling", 1, 1),
        ("failed-nested", 1, 1),
    ],
)
def test_the_example_policies(name, strict, everyday):
    assert [gate(output(name), "--policy", each).returncode for each in (STRICT, EVERYDAY)] == [strict, everyday]


def test_a_remote_launch_is_a_warning_unless_the_policy_is_strict():
    main = Run("main", "main", "", Kind.MAIN, "claude-code", "", Outcome.COMPLETED, "", 0, 1, has_transcript=True)
    remote = Run("a#1", "a", "a", Kind.AGENT, "auditor", "audit", Outcome.UNFINISHED, "remote", 0, 1, "main", 1)
    runs = [Invocation("run", "s", (Prompt("p", "s", 0, 1, (main, remote), True),), (), None, True, True)]
    reports = judge(runs), judge(runs, Policy.read(str(STRICT)))
    assert [(each.verdict, each.findings[0].severity) for each in reports] == [("pass", "warning"), ("fail", "error")]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("max-cost = 2", "max-cost: there is no such key. Did you mean max_cost?"),
        ('warn = ["kiled"]', "warn: 'kiled' is not a rule. Did you mean killed?"),
        ('off = ["killed.parnet"]', "off: 'parnet' is not a cause of killed. Did you mean parent?"),
        ('off = ["denials.user"]', "off: denials has no causes. Write denials alone."),
        ('off = ["killed:"]', "off: 'killed:' has no agent type after its colon. Add one, or remove the colon."),
        (
            'off = "max_cost:a"',
            "off: max_cost is about the whole session, so it takes no agent type. Write max_cost alone.",
        ),
        ('warn = "killed"\noff = "killed"', "off: killed is also set to warning. Remove one of the two."),
        ('killed = "off"', 'killed: it is a rule, not a key. Write warn = ["killed"], or the same with error or off.'),
        ("max_cost = nan", "max_cost: nan is not an amount of dollars such as 2 or 0.50."),
        ("max_cost = -1", "max_cost: -1 is not an amount of dollars such as 2 or 0.50."),
        ("max_depth = true", "max_depth: True is not a whole number of zero or more."),
        ("tolerate = -1", "tolerate: '-1' is not a whole number N, or SELECTOR=N such as refused=2."),
        ('forgive_recovered = "no"', "forgive_recovered: it must be true or false, without quotes."),
        (
            'max_cost = "a=1"',
            "max_cost: it is about the whole session, so it takes no agent type. Give the number alone.",
        ),
        ("max_cost = []", "max_cost: it is an empty list. Give a number, or remove the key."),
        ("agents = 1", "agents: it takes each type's limits, under a heading such as [agents.Explore]."),
        (
            "[agents.a]\nmax_agent_cots = 1",
            "agents: a: max_agent_cots: there is no such limit. Did you mean max_agent_cost?",
        ),
        (
            "[agents.a]\nmax_cost = 1",
            "agents: a: max_cost: it cannot be set for one type. Move it above the first [agents.TYPE] heading.",
        ),
        ("[agents.a]\nmin_tool_calls = -1", "agents: a: min_tool_calls: -1 is not a whole number of zero or more."),
        (
            "[agents.a.b]\nmin_tool_calls = 1",
            'agents: a: b: a type with a dot in it needs quotes, as in [agents."my.type"].',
        ),
        (
            'max_agent_cost = "=1"',
            "max_agent_cost: an agent type is empty, perhaps from a variable that is not set.",
        ),
        ("required = [1]", 'required: it takes names that are not empty, as in ["one", "another"].'),
    ],
)
def test_a_mistake_in_the_policy_stops_the_gate(line, complaint):
    Path("p.toml").write_text(line)
    done = gate(output("nested"), "--policy", "p.toml", "--report-only")
    assert (done.returncode, done.stdout, done.stderr) == (2, "", f"p.toml: {complaint}\n")


@pytest.mark.parametrize("flag", ["--policy", "--max-cost", "--required", "--warn", "--projects", "--prices"])
def test_an_unset_variable_does_not_turn_a_flag_off(flag):
    done = gate(output("nested"), flag, "")
    assert (done.returncode, done.stdout) == (2, "")
