import shlex

import pytest

from subagent_gate.explain import explain
from subagent_gate.rules.table import RULES
from tests.gate import rules_page
from tests.gate.support import judged, result_alone
from tests.support import gate, output

pytestmark = pytest.mark.in_process


def on_one_line(text):
    return " ".join(text.split())


def test_the_page_of_rules_is_the_tables():
    assert rules_page.PATH.read_text() == rules_page.page(), "Run python -m tests.gate.rules_page"


def test_a_cause():
    done = gate("--explain", "cut_off.max_turns")
    assert done.returncode == 0
    assert done.stdout.splitlines() == [
        "cut_off: A subagent had to stop early, so its report is partial. An error by default.",
        "",
        "cut_off.max_turns (retryable)",
        "  It ran out of turns.",
        "  Fix: Raise maxTurns in the agent's definition, or give it a smaller task.",
        "",
        "To change how much it matters, pass --error, --warn or --off with cut_off.max_turns.",
    ]


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_every_rule_and_cause_has_an_entry_with_a_remedy(rule):
    assert rule.remedy or rule.causes
    assert rule.remedy in on_one_line(explain(rule.name))
    for cause in rule.causes:
        assert cause.remedy in on_one_line(explain(f"{rule.name}.{cause.detail or cause.name}"))


def test_lost_deliberate_lists_only_what_somebody_chose():
    headings = [line.split()[0] for line in explain("lost.deliberate").splitlines() if "(deliberate" in line]
    assert headings == ["refused.denied", "killed.parent", "killed.user", "unfinished.remote"]
    assert "killed.system" not in explain("lost.deliberate")


def test_an_unknown_name_gets_a_suggestion():
    done = gate("--explain", "killed.parnet")
    assert done.returncode == 2
    assert done.stderr == "--explain: 'parnet' is not a cause of killed. Did you mean parent?\n"


@pytest.mark.parametrize(
    "make", [lambda: output("killed-budget"), lambda: result_alone("no-subagents", refused={"newer_than_us": 1})]
)
def test_each_finding_points_to_a_command_that_works(make):
    findings = judged(make())["findings"]
    assert findings
    for finding in findings:
        program, *args = shlex.split(finding["docs"])
        assert program == "subagent-gate"
        assert gate(*args).stdout.startswith(f"{finding['rule']}: ")
