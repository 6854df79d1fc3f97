import json
import re
from pathlib import Path

import pytest
from junitparser import JUnitXml

from tests.gate.support import GITHUB, case_input, judged, result_alone, rewrite, stream_alone
from tests.support import RECORDINGS, ROOT, copy, gate, output, recording, rows

TITLE = "50%0A\n::error::x ##[group]y \x1b[2J `|<img src=x> @all [a](b)"
FIX = "Check the model's name and any gateway. subagent-otel show, in a terminal, prints the API's error."
MESSAGE = (
    'general-purpose "task b", started by general-purpose "task a", failed: '
    "it died because the API rejected its request (HTTP 400)."
)


@pytest.fixture
def odd_title():
    folder = copy("killed-parent", "run")
    rewrite(folder, "task a", TITLE)
    return folder / "stdout.jsonl"


def cases(path):
    return [case for suite in JUnitXml.fromfile(path) for case in suite]


def test_text():
    done = gate(output("failed-nested"))
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.splitlines() == [
        f"error[failed.api_error]: {MESSAGE}",
        "  agent: af2ca6946daa9d9c9, depth 2, $0.0269",
        f"  fix:   {FIX}",
        "  docs:  subagent-gate --explain failed.bad_request",
        "",
        "Failed: 1 error. 2 subagent runs, 1 lost, $0.0962. Policy: default.",
    ]
    assert gate(output("nested")).stdout == "Passed. 4 subagent runs, 0 lost, $0.1840. Policy: default.\n"


def test_json():
    name, last = str(output("failed-nested")), rows(output("failed-nested"))[-1]
    figures = {"subagents": 2, "lost": 1, "cost": round(last["total_cost_usd"], 6), "cost_complete": True}
    agent = {"id": "af2ca6946daa9d9c9", "type": "general-purpose", "description": "task b", "depth": 2}
    agent |= {"parent": "a0c369c0affc1fa48", "run": 1, "outcome": "failed", "cause": "api_error", "deliberate": False}
    cause = {"cause": "api_error", "detail": "bad_request", "retryable": False, "http_status": 400}
    figures["counters_only"] = False
    agent |= {**cause, "cost": 0.02693, "tokens": 32293, "complete": True}
    finding = {"rule": "failed", "severity": "error", "message": MESSAGE, "remedy": FIX, **cause}
    agent |= {"model": "claude-sonnet-5-6", "seconds": pytest.approx(0.3, abs=0.3)}
    finding["retry_cost"] = None
    finding["docs"] = "subagent-gate --explain failed.bad_request"
    assert judged(name) == {
        "version": 1,
        "verdict": "fail",
        "retryable": False,
        "advice": None,
        "policy": "default",
        "warnings": [],
        **figures,
        "findings": [finding | {"input": name, "session": last["session_id"], "agent": agent}],
        "unjudged": [],
        "inputs": [{"name": name, "session": last["session_id"], "verdict": "fail", **figures, "notes": []}],
    }


def test_the_docs_name_every_key_of_the_json_report_and_every_flag():
    docs = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("gate", "policy", "reports", "rules"))
    keys = re.findall(r'^ +"(\w+)":', gate(output("failed-nested"), "--format", "json").stdout, re.M)
    flags = set(re.findall(r"^  (--[\w-]+)", gate("--help").stdout, re.M)) - {"--version"}
    assert [word for word in [*keys, *flags] if not re.search(f"`{word}[` ]", docs)] == []


def results(path):
    return [(case.classname, case.name, [type(each).__name__ for each in case.result]) for case in cases(path)]


def test_junit_has_a_case_for_each_agent_and_each_other_finding():
    path = str(output("failed-nested"))
    assert gate(path, "missing", "--max-depth", 1, "--junit", "reports/gate.xml").returncode == 2
    assert results("reports/gate.xml") == [
        ("subagent-gate", "input can be read", ["Error"]),
        ("general-purpose", 'general-purpose "task a"', []),
        ("general-purpose", 'general-purpose "task b"', ["Failure"]),
        (path, "max_depth", ["Failure"]),
    ]
    _, parent, child, _ = cases("reports/gate.xml")
    assert parent.time > child.time > 0
    assert child.result[0].message == MESSAGE
    assert FIX in child.result[0].text


def test_an_agents_case_has_the_same_name_however_it_ended():
    gate(output("one-foreground"), "--junit", "passed.xml")
    gate(output("blind-max-turns"), "--junit", "failed.xml")
    assert results("passed.xml")[0] == ("auditor", 'auditor "task a"', [])
    assert results("failed.xml")[0] == ("auditor", 'auditor "task a"', ["Failure"])


def test_an_agents_runs_and_findings_share_its_case():
    gate(output("resumed-subagent"), "--warn", "lost", "--max-agent-tool-calls", 1, "--junit", "gate.xml")
    (case,) = cases("gate.xml")
    assert re.findall(r"(?m)^\w+\[\w+", case.result[0].text) == ["warning[failed", "error[max_agent_tool_calls"]
    assert not case.is_skipped


def test_junit_lists_any_number_of_agents_under_names_of_their_own():
    gate(result_alone("no-subagents", refused={"budget": 300}), "--junit", "gate.xml")
    assert len({case.name for case in cases("gate.xml")}) == 300


def test_junit_shows_a_warning_as_skipped():
    gate(output("killed-parent"), "--warn", "killed", "--junit", "gate.xml")
    assert [(case.is_skipped, case.is_passed) for case in cases("gate.xml")] == [(True, False), (False, True)]


def test_a_junit_file_that_cannot_be_written_is_no_pass():
    Path("file").touch()
    done = gate(output("nested"), "--junit", "file/gate.xml")
    assert (done.returncode, done.stderr.partition(":")[0]) == (2, "file/gate.xml cannot be written")


def test_github():
    Path("outputs").write_text("earlier=1\n")
    done = gate(output("failed-nested"), "--format", "json", "--markdown", "out/summary.md", env=GITHUB)
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "fail")
    assert done.stderr == f"::error title=subagent-gate%3A failed.api_error::{MESSAGE} {FIX}\n"
    assert Path("outputs").read_text() == "earlier=1\nverdict=fail\ncost=0.096243\nlost=1\n"
    assert Path("summary.md").read_text().strip().splitlines() == [
        "### subagent-gate",
        "",
        "**Failed: 1 error. 2 subagent runs, 1 lost, $0.0962.** Policy: `default`.",
        "",
        f"- **error** (failed) `{MESSAGE}`<br>{FIX}",
        "",
        "| Agent | Task | Outcome | Model | Time | Tokens | Cost |",
        "|---|---|---|---|--:|--:|--:|",
        "| main thread |  | completed | `claude-sonnet-5-6` | 0.7s | 42,706 | $0.0396 |",
        "| └ `general-purpose` | `task a` | completed | `claude-sonnet-5-6` | 0.5s | 41,515 | $0.0297 |",
        (
            "| &emsp;└ `general-purpose` | `task b` | **failed** `bad_request` | "
            "`claude-sonnet-5-6` | 0.4s | 32,293 | $0.0269 |"
        ),
        "| **Total** |  |  |  |  | **116,514** | **$0.0962** |",
        "",
        "Each row has the agent's own tokens and cost, without its subagents'. Costs are API-equivalent, not a bill.",
    ]
    assert Path("out/summary.md").read_text() == Path("summary.md").read_text()


@pytest.mark.parametrize(
    "make",
    [
        lambda: [output("killed-parent"), output("blind-workflow"), output("2.1.266/late-usage")],
        lambda: [recording("interactive-session")],
        lambda: [stream_alone("nested")],
        lambda: [result_alone("nested")],
        lambda: [case_input("workflow-files-missing", "projects")],
        lambda: [RECORDINGS / "2.1.358"],
    ],
)
def test_the_rows_of_the_tree_add_up(make):
    gate(*make(), "--markdown", "summary.md")
    table = [line.split(" | ") for line in Path("summary.md").read_text().splitlines() if line.startswith("| ")]
    for column, rounding in ((-2, 0), (-1, 0.00005 * len(table))):
        *parts, total = [float(re.sub(r"[^-\d.]", "", row[column]) or 0) for row in table[1:]]
        assert sum(parts) == pytest.approx(total, abs=rounding)
        assert total > 0


def test_markdown_replaces_no_input_and_no_other_report():
    path = stream_alone("nested")
    assert "is one of the inputs" in gate(path, "--markdown", path).stderr
    assert "is one of the inputs" in gate(".", "--markdown", path).stderr
    assert "name the same file" in gate(path, "--markdown", "report", "--junit", "./report").stderr


def test_github_gets_the_real_verdict_and_only_warnings_when_only_reporting():
    done = gate("missing", "--report-only", env=GITHUB)
    assert (done.returncode, Path("outputs").read_text()) == (0, "verdict=unjudged\ncost=\nlost=0\n")
    assert re.findall(r"^::(\w+)", done.stderr, re.M) == ["warning"]


def test_github_files_that_cannot_be_written_change_no_verdict():
    done = gate(output("nested"), env=GITHUB | {"GITHUB_OUTPUT": "absent/outputs"})
    assert (done.returncode, done.stderr.partition(" cannot")[0]) == (0, "warning: GITHUB_OUTPUT: absent/outputs")


def test_many_findings_fit_what_github_shows():
    done = gate(result_alone("no-subagents", refused={"budget": 5000}), env=GITHUB)
    assert (done.stdout.count("error[refused.budget]"), done.stderr.count("::error ")) == (5000, 10)
    summary = Path("summary.md").read_text()
    assert len(summary) < 100_000
    assert "- 4,901 more are in the log." in summary
    assert "| 4,802 more rows |" in summary


def test_a_title_stays_text_in_every_report(odd_title):
    done = gate(odd_title, "--junit", "gate.xml", env=GITHUB)
    shown = "50%0A ::error::x ## [group]y \ufffd[2J `|<img src=x> @all [a](b)"
    assert done.stdout.startswith(f'error[killed.parent]: general-purpose "{shown}" was killed')
    (annotation,) = done.stderr.splitlines()
    assert shown.replace("%", "%25") in annotation
    assert cases("gate.xml")[0].name == f'general-purpose "{shown}"'
    assert f"| `{shown.replace('`|', chr(39) + '¦')}` |" in Path("summary.md").read_text()
    done = gate(odd_title, "--format", "json")
    assert "##[" not in done.stdout
    assert "##[group]" in json.loads(done.stdout)["findings"][0]["agent"]["description"]
