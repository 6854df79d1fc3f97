"""Runs that lost no subagent, and still may not have done their work."""

import json
import re
from pathlib import Path

import pytest

from tests.gate.support import GITHUB, case_input, judged, messages, outline, result_alone, started, stream_alone
from tests.support import ROOT, gate, output

pytestmark = pytest.mark.in_process


@pytest.mark.parametrize(
    ("name", "sign", "start"),
    [
        ("empty-reply", "silent_end", 'general-purpose "task a" completed, but its last reply was empty'),
        ("follow-up-undelivered", "follow_up_undelivered", "The main thread completed, but a follow-up message"),
    ],
)
def test_a_suspect_run_is_a_warning_that_its_sign_selects(name, sign, start):
    (finding,) = judged(case_input(name))["findings"]
    assert finding["severity"] == "warning"
    assert finding["cause"] == sign
    assert finding["message"].startswith(start)
    assert finding["docs"] == f"subagent-gate --explain suspect.{sign}"
    assert judged(case_input(name), "--error", f"suspect.{sign}")["verdict"] == "fail"
    assert judged(case_input(name), "--error", "suspect.left_job")["verdict"] == "pass"


def test_a_denied_call_of_the_main_thread_is_named_by_its_tool_alone():
    assert messages(judged(case_input("main-denied"))) == ["The main thread was denied 1 tool call (Bash)."]


def test_a_denied_launch_is_only_a_refusal():
    assert outline(judged(output("blind-hook-block"))) == ("fail", [("refused", "error")])


def test_a_pass_on_the_counters_alone_says_so():
    done = gate(result_alone("nested"), env=GITHUB)
    assert done.returncode == 0
    assert done.stdout.splitlines()[-1] == (
        "Passed on the counters alone: 1 warning. 4 subagent runs, losses not ruled out, $0.1840. Policy: default."
    )
    assert re.findall(r"^::(\w+) title=.* (\w+)::", done.stderr, re.M) == [("warning", "counters_only")]
    assert "0 lost" not in Path("summary.md").read_text()


@pytest.mark.parametrize(("name", "flags"), [("nested", ["--off", "counters_only"]), ("blind-unknown-type", [])])
def test_it_says_so_even_with_no_finding(name, flags):
    done = gate(result_alone(name), *flags, env=GITHUB)
    assert done.stdout.splitlines()[-1].startswith("Passed on the counters alone. ")
    assert done.stderr.startswith("::notice title=subagent-gate%3A counters_only::Passed on the counters alone.")


def test_losses_that_only_the_counters_show_are_a_lower_bound():
    assert ", at least 1 lost, " in gate(result_alone("failed-foreground")).stdout


def test_a_stream_that_shows_every_subagent_is_more_than_the_counters():
    report = judged(stream_alone("nested"))
    assert outline(report) == ("pass", [])
    assert report["counters_only"] is False


@pytest.mark.parametrize("name", ["strict", "everyday"])
def test_no_example_policy_passes_on_the_counters_alone(name):
    report = judged(result_alone("nested"), "--policy", ROOT / f"examples/policies/{name}.toml")
    assert outline(report) == ("fail", [("counters_only", "error")])


def test_min_spawned():
    assert outline(judged(output("nested"), "--min-spawned", 4)) == ("pass", [])
    report = judged(output("nested"), "--min-spawned", 5)
    assert messages(report) == ["The session started 4 subagents, under the minimum of 5."]


def test_min_spawned_cannot_be_judged_on_part_of_a_session():
    report = judged(case_input("main-file-missing", "projects"), "--min-spawned", 2)
    assert outline(report) == ("unjudged", [])
    assert "the main thread's transcript is missing" in report["unjudged"][0]
    assert "min_spawned cannot be judged" in report["unjudged"][1]


def test_alike_notes_of_many_sessions_are_one_line():
    for seed in range(12):
        session = started(seed=seed)
        session.main.reply(model=f"claude-unheard-of-{seed}")
    notes = [line for line in gate("projects").stdout.splitlines() if line.startswith("note: ")]
    assert len(notes) == 1
    assert notes[0].endswith("(and 11 more like it)")
    assert all(len(each["notes"]) == 1 for each in json.loads(gate("projects", "--format", "json").stdout)["inputs"])
