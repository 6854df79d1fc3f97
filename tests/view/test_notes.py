import pickle

import pytest

from subagent_otel.model import Gap, Invocation
from subagent_otel.notes import Notes
from tests.support import otel
from tests.synthetic import Session
from tests.view.support import attempt, delegating

pytestmark = pytest.mark.in_process


def with_gaps(*gaps):
    return Invocation("name", "session", gaps=gaps)


@pytest.mark.parametrize("command", [("show",), ("export", "--out", "spans.jsonl")])
def test_alike_gaps_of_many_sessions_are_one_line(home, command):
    for seed in range(6):
        session, agents = delegating(home / "projects", "a", "b", seed=seed)
        with session.main.path.open("a") as file:
            file.write("torn\n")
        for agent in agents:
            agent.path.unlink()
    torn, missing = otel(*command, home / "projects", "--settle", "0").stderr.splitlines()
    assert torn.endswith(".jsonl:7: text that is no whole record was left out (and 5 more like it)")
    assert missing.endswith(": its transcript is missing (and 11 more like it)")


def test_models_with_no_price_are_one_line_that_counts_models(home):
    for seed in range(6):
        main = Session(home, seed=seed).main
        main.ask()
        main.reply(model=f"mystery-{seed % 3}")
    (line,) = attempt(home, "--settle", "0").stderr.splitlines()
    assert line.startswith("mystery-")
    assert line.endswith("(and 2 more like it)")


def test_the_parts_of_workers_add_up_and_stay_small():
    whole = Notes()
    for worker in range(20):
        part = Notes([with_gaps(*(Gap(f"file{worker}", line, "torn", False) for line in range(1, 2001)))])
        whole.merge(pickle.loads(pickle.dumps(part)))
    assert whole.lines() == ["file0:1: torn (and 39,999 more like it)"]
    assert len(pickle.dumps(whole)) < 20_000


def test_a_gap_that_two_inputs_share_counts_once():
    invocation = with_gaps(Gap("file", 1, "torn", False))
    assert Notes([invocation, invocation]).lines() == ["file:1: torn"]


def test_kinds_past_the_limit_are_counted():
    lines = Notes([with_gaps(*(Gap("file", 1, f"kind {number}", False) for number in range(25)))]).lines()
    assert len(lines) == 21
    assert lines[-1] == "Warnings of other kinds are left out: 5. Name fewer inputs to see them."
