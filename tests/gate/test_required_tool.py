import json
from pathlib import Path

import pytest

from subagent_gate.api import Policy, judge
from subagent_gate.rules.tool_patterns import ToolPattern
from subagent_otel.api import load
from tests.gate.support import GITHUB, case_input, judged, messages, outline, result_alone, started, stream_alone
from tests.receiver import Receiver
from tests.support import gate, output
from tests.synthetic import Session

pytestmark = pytest.mark.in_process

COMMENT = "Bash(gh pr comment *)"


@pytest.mark.parametrize(
    "line",
    [
        "gh pr comment",
        "gh  pr \\\n  comment 1 --body 'a; b'",
        "cd repo && gh pr comment 1",
        "cat review.md | gh pr comment 1 -F - 2>&1 | tail -1",
        "git status; gh pr comment 1",
        "# it's time\ngh pr comment 1",
        'GH_TOKEN="a b" timeout 30s gh pr comment 1',
        "(cd repo; gh pr comment 1)",
        'url="$(gh pr comment 1)"',
        "if gh pr comment 1; then echo ok; fi",
        "for n in 1 2; do gh pr comment $n; done",
        'gh pr comment 1 --body "$(cat <<\'EOF\'\nIt\'s "fine" :)\nEOF\n)"',
        "cat >review.md <<-EOF\nIt's (not) fine\n\tEOF\ngh pr comment 1 -F review.md",
        "echo $((1<<2))\ngh pr comment 1",
    ],
)
def test_a_line_that_runs_the_command(line):
    assert ToolPattern.parse(COMMENT).matches(line, "/repo")
    assert ToolPattern.parse("Bash(gh pr comment:*)").matches(line, "/repo")


@pytest.mark.parametrize(
    "line",
    [
        "",
        "gh pr comments",
        "gh pr view 1 --comments",
        "echo gh pr comment 1",
        'echo "done && gh pr comment 1"',
        "echo 'done\ngh pr comment 1'",
        "echo '$(gh pr comment 1)'",
        "echo a\\; gh pr comment 1",
        "true # ; gh pr comment 1",
        "cat >notes <<EOF\ngh pr comment 1\nEOF",
        'git commit -m "$(cat <<\'EOF\'\nrun ")\ngh pr comment 1\nEOF\n)"',
        "command -v gh pr comment",
        pytest.param("(" * 50_000, id="deep brackets"),
    ],
)
def test_a_line_that_only_mentions_it(line):
    assert not ToolPattern.parse(COMMENT).matches(line, "/repo")


@pytest.mark.parametrize(
    ("pattern", "tool", "subject", "expected"),
    [
        ("Bash", "Bash", "", True),
        ("Bash(*)", "Bash", "ls", True),
        ("Bash", "BashOutput", "", False),
        ("Bash(npm test)", "Bash", "npm test >log 2>&1", True),
        ("Bash(npm test)", "Bash", "npm test --watch", False),
        ("Bash(ls*)", "Bash", "lsof", True),
        ("Bash(git * main)", "Bash", "git push origin main", True),
        ("Bash(git * main)", "Bash", "git fetch && echo main", False),
        ("Bash(ls [a]?)", "Bash", "ls ab", False),
        ("Bash(make && make test)", "Bash", "make && make test", True),
        ("Bash(make && make test)", "Bash", "make", False),
        ("mcp__github", "mcp__github__add_comment", "", True),
        ("mcp__github", "mcp__github_ci__get", "", False),
        ("mcp__github__*", "mcp__github__add_comment", "", True),
        ("mcp__github__add", "mcp__github__add_comment", "", False),
        ("Write(review.md)", "Write", "/repo/out/review.md", True),
        ("Write(./review.md)", "Write", "/repo/out/review.md", False),
        ("Write(review.md)", "Write", "/elsewhere/review.md", False),
        ("Write(review.md)", "Edit", "/repo/review.md", False),
        ("Edit(/docs/**)", "Write", "/repo/docs/a/b.md", True),
        ("Edit(docs/*.md)", "Edit", "/repo/docs/a/b.md", False),
        ("Edit(docs/**)", "Edit", "/repo/docs/../b.md", False),
        ("Read(src/**/*.py)", "Read", "src/a.py", True),
        ("Read(//etc/*)", "Read", "/etc/hosts", True),
        ("WebFetch(domain:example.com)", "WebFetch", "https://Example.com/a", True),
        ("WebFetch(domain:example.com)", "WebFetch", "https://example.com.test/", False),
        ("Skill(review *)", "Skill", "review", True),
        ("Skill(team:*)", "Skill", "team:review", True),
        ("Task(Explore)", "Agent", "Explore", True),
    ],
)
def test_the_syntax_of_permission_rules(pattern, tool, subject, expected):
    parsed = ToolPattern.parse(pattern)
    assert (parsed.is_for(tool) and parsed.matches(subject, "/repo")) is expected


@pytest.mark.parametrize("pattern", ["gh pr comment", "Bash(gh", "Bash()", "Bash(a),Bash(b)", "mcp__a__b(c)"])
def test_a_mistake_in_a_pattern_stops_the_gate(pattern):
    done = gate(output("nested"), "--required-tool", pattern)
    assert done.returncode == 2
    assert done.stderr.startswith("--required-tool: ")


def test_a_subagents_call_counts_however_long_its_line():
    session = started()
    agent = session.main.spawn()
    agent.work(command=f"cat >review.md <<EOF\n{'word ' * 10_000}\nEOF\ngh pr comment 1 -F review.md")
    agent.reply()
    session.main.hand_back(agent)
    session.main.reply()
    assert outline(judged("projects", "--required-tool", COMMENT)) == ("pass", [])
    report = judged("projects", "--required-tool", COMMENT, "--required-tool", "Write")
    assert messages(report) == ["No call that matches Write succeeded. None was tried."]


def test_a_denied_call_does_not_count():
    report = judged(case_input("main-denied"), "--required-tool", COMMENT)
    assert messages(report)[-1] == f"No call that matches {COMMENT} succeeded. Claude Code denied 1 such call."


def test_a_failed_call_does_not_count():
    session = started()
    session.main.work(command="gh pr comment 1", answered={"failed": True})
    session.main.reply()
    report = judged("projects", "--required-tool", COMMENT)
    (message,) = messages(report)
    assert message.startswith(f"No call that matches {COMMENT} succeeded. 1 such call failed, never ended")


@pytest.mark.parametrize(
    ("name", "pattern", "verdict"),
    [
        ("one-foreground", "Agent(auditor)", "pass"),
        ("one-foreground", "Agent(Explore)", "fail"),
        ("blind-max-turns", "Agent", "fail"),
        ("forked-skill", "Skill(audit)", "pass"),
        ("workflow-schema", "Workflow", "pass"),
    ],
)
def test_a_call_that_starts_an_agent_counts_if_it_completed(name, pattern, verdict):
    assert judged(output(name), "--required-tool", pattern, "--off", "lost")["verdict"] == verdict


@pytest.mark.parametrize("form", [stream_alone, result_alone])
def test_a_call_that_is_not_found_without_transcripts_cannot_be_judged(form):
    report = judged(form("nested"), "--required-tool", COMMENT)
    assert report["verdict"] == "unjudged"
    assert "required_tool cannot be judged" in report["unjudged"][0]


def test_from_python_it_takes_the_content():
    policy = Policy().updated({"required_tool": ["Bash(echo *)"]})
    assert judge(load(output("nested")), policy).verdict == "unjudged"
    assert judge(load(output("nested"), content=True), policy).verdict == "pass"


@pytest.mark.parametrize("form", ["text", "json"])
def test_no_command_or_task_gets_into_a_report_or_an_export(form):
    with Receiver() as receiver:
        env = GITHUB | {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "SUBAGENT_OTEL_CONTENT": "full"}
        flags = ["--required-tool", COMMENT, "--export", "--junit", "gate.xml", "--format", form]
        done = gate(case_input("main-denied"), output("failed-nested"), *flags, env=env)
    assert receiver.spans
    written = [Path(name).read_text() for name in ("gate.xml", "summary.md")]
    everything = "".join([done.stdout, done.stderr, json.dumps(receiver.spans), *written])
    assert [words for words in ("SECRET-", "--body", "notes.txt", "scripted failure") if words in everything] == []


@pytest.mark.parametrize(
    ("line", "code"), [("gh pr comment 1 || true", 1), ("gh pr comment 1 --edit-last || gh pr comment 1", 0)]
)
def test_a_command_whose_failure_is_hidden_does_not_count(line, code):
    session = Session("projects")
    session.main.ask()
    session.main.work(command=line)
    session.main.reply()
    assert gate(session.folder, "--required-tool", "Bash(gh pr comment *)").returncode == code
