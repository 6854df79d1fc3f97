import re

import pytest

from tests.support import ROOT, output, recording
from tests.synthetic import Session
from tests.view.support import CONTROLS, delegating, document, show, table

pytestmark = pytest.mark.in_process

FILES = [("--json",), ("--csv",), ("--html", "-")]


def test_json():
    found = document(output("killed-budget"))
    _, agent, rest = found.pop("rows")
    assert found == {
        "version": 1,
        "start": "2027-01-02T07:28:56.149Z",
        "end": "2027-01-02T07:28:58.508Z",
        "sessions": 1,
        "skipped_inputs": 0,
        "total": {
            "calls": 4,
            "unpriced_calls": 0,
            "input_tokens": 113715,
            "cache_read_tokens": 102432,
            "cache_write_tokens": 10946,
            "output_tokens": 61440,
            "cost_usd": 0.6583537,
            "lower_bound": False,
            "tokens": 175155,
            "runs": 1,
            "lost": 1,
            "lost_share": 1.0,
            "median_cost_usd": 0.0202627,
            "median_cost_lower_bound": True,
            "p95_cost_usd": 0.0202627,
            "p95_cost_lower_bound": True,
            "median_seconds": 2.25,
            "median_seconds_lower_bound": False,
            "p95_seconds": 2.25,
            "p95_seconds_lower_bound": False,
        },
        "subagent_runs": {
            "completed": 0,
            "refused": 0,
            "killed": 1,
            "failed": 0,
            "cut_off": 0,
            "blocked": 0,
            "unfinished": 0,
            "running": 0,
        },
        "by": "agent",
    }
    assert agent == {
        "session": "f1139d5c-6e0a-4d90-9b6d-46695252d4c8",
        "prompt": "8fa999a3-e446-4326-9b6c-d1276dcb8731@1798874936.149",
        "id": "af51c8a77fd2e63b6#1",
        "parent": "main",
        "agent_id": "af51c8a77fd2e63b6",
        "run": 1,
        "kind": "agent",
        "type": "general-purpose",
        "description": "task a",
        "depth": 1,
        "outcome": "killed",
        "cause": "system",
        "deliberate": False,
        "background": True,
        "model": "claude-sonnet-5-6",
        "start": "2027-01-02T07:28:56.258Z",
        "end": "2027-01-02T07:28:58.508Z",
        "seconds": 2.25,
        "tool_calls": 1,
        "calls": 1,
        "unpriced_calls": 0,
        "input_tokens": 25512,
        "cache_read_tokens": 22457,
        "cache_write_tokens": 2969,
        "output_tokens": 794,
        "cost_usd": 0.0202627,
        "lower_bound": True,
        "subtree_cost_usd": 0.0202627,
        "subtree_lower_bound": True,
        "kept_out_tokens": 0,
        "tokens": 26306,
        "detail": "budget",
        "retryable": False,
        "http_status": None,
        "remedy": "Raise --max-budget-usd, or give the agents less to do.",
        "suspect": None,
        "served_by": None,
        "project": "repo",
        "session_title": None,
    }
    assert (rest["kind"], rest["calls"], rest["cost_usd"]) == ("unattributed", 0, 0.0050217)


def test_csv():
    heading, _, agents, rest = show(output("killed-budget"), "--csv", "--by", "type").splitlines()
    assert heading.startswith(
        "type,runs,lost,calls,unpriced_calls,input_tokens,cache_read_tokens,cache_write_tokens,output_tokens,cost_usd,"
        "lower_bound,"
    )
    assert agents.startswith("general-purpose,1,1,1,0,25512,22457,2969,794,0.0202627,true,26306,1.0,")
    assert rest == "unattributed usage,0,0,0,0,24435,23352,1021,1,0.0050217,false,24436,,,,,,,,,"


def test_unpriced_is_null(home):
    main = Session(home).main
    main.ask()
    main.reply(model="mystery-1")
    total = document(home)["total"]
    assert (total["cost_usd"], total["unpriced_calls"], total["lower_bound"]) == (None, 1, True)
    assert table(show(home, "--csv"))[0]["cost_usd"] == ""


def test_titles_stay_text(home):
    titles = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", 'a,"b"', CONTROLS]
    delegating(home, *titles)
    assert [row["description"] for row in table(show(home, "--csv"))[1:]] == [
        *("'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1"),
        *('a,"b"', "�]0;owned��[2J��## [error]"),
    ]
    assert [row["description"] for row in document(home)["rows"][1:]] == titles
    assert re.fullmatch(r"[ -~\n]*", text := show(home, "--json"))
    assert "##[" not in text


@pytest.mark.parametrize("view", FILES)
@pytest.mark.parametrize(
    ("content", "expected"),
    [("none", set()), ("labels", {"task a"}), ("full", {"task a", "SECRET-PROMPT", "SECRET-ANSWER"})],
)
def test_content(view, content, expected):
    text = show(output("nested"), *view, "--content", content)
    assert set(re.findall("task a|SECRET-PROMPT|SECRET-ANSWER", text)) == expected


@pytest.mark.parametrize("view", FILES)
def test_no_recording_leaks_by_default(view):
    folder = recording("nested").parent
    outputs = [path for path in folder.glob("*/stdout.*") if path.stat().st_size]
    # A page lists calls only for a few sessions.
    for paths in [[folder.parent], *(outputs[at : at + 20] for at in range(0, len(outputs), 20))]:
        assert not re.findall("SECRET|Working on it|home.ci|recordings", show(*paths, *view))


@pytest.mark.parametrize("by", ["agent", "type", "model", "tool", "session", "project,week", "day,cause"])
def test_every_column_is_in_the_manual(by):
    found = document(output("nested"), "--by", by, "--content", "full")
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/rows.md").read_text(encoding="utf-8")))
    assert {*found, *found["rows"][0]} - documented == set()
