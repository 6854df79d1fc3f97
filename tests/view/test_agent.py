import re

import pytest

from tests.support import output, recording
from tests.synthetic import Session
from tests.view.support import CONTROLS, attempt, show

pytestmark = pytest.mark.in_process


def test_one_agent():
    assert (
        show(output("tool-error-recovered"), "--agent", "a756")
        == """\
✓ general-purpose "task a"
  completed

Id          a75656d9252566562
Kind        agent, depth 1
Model       claude-sonnet-5-6
Started     2027-01-02 07:28:28
Time        0.2s
Tool calls  1
Tokens      43.1k: 89 new, 34.5k cache read, 7.0k cache write, 1.5k output
Cost        $0.0405
Kept out    13.2k tokens, from its parent's context
Parent      claude-code
Project     repo
Session     1f550517-7d22-4208-9f36-3b12464ffe4f

Task
│ [[a]] SECRET-PROMPT

Calls
  AT  TOOK  MODEL OR TOOL                                        TOKENS     COST
0.0s  0.1s  sonnet-5-6                                            14.9k  $0.0239
0.1s  0.0s  Bash failed {"command":"echo 'Concurrent subagent …
            │ Exit code 1 Concurrent subagent limit reached. <…
0.1s  0.1s  sonnet-5-6                                            28.2k  $0.0166

Costliest tools
TOOL  CALLS  FAILED  DENIED  TIME  RESULT CHARS
Bash      1       1       0  0.0s           109

Answer
│ API Error: 400 was in the log. Subagent nesting limit reached. [Request
│ interrupted by user]

Dollars are API-equivalent, not a bill.
"""
    )


def test_each_run_of_an_agent_is_shown():
    text = show(output("resumed-then-failed"), "--agent", "a08181a6")
    assert re.findall(r"^  (completed|failed.*)|^(Answer|Last message)$", text, re.M) == [
        ("completed", ""),
        ("", "Answer"),
        ("failed (api_error: bad_request)", ""),
        ("", "Last message"),
    ]


def test_a_refused_agent_goes_by_its_call():
    text = show(output("refused-concurrency"), "--agent", "toolu_01QKTJKV")
    assert text.splitlines()[:3] == [
        '✗ general-purpose "task b"',
        "  refused (concurrency_limit)",
        "  Too many subagents were running. Retryable.",
    ]


def test_with_no_path_every_project_is_searched():
    text = show("--agent", "a95a1e28", env={"CLAUDE_CONFIG_DIR": str(recording("nested"))})
    assert text.startswith('✓ general-purpose "task c"\n')


def test_an_id_must_name_one_agent():
    errors = [attempt(output("nested"), "--agent", id) for id in ("zz", "a")]
    assert [(done.returncode, done.stdout, done.stderr) for done in errors] == [
        (2, "", "No agent's id starts with zz. List the ids with --by agent.\n"),
        (2, "", "4 agents' ids start with a, such as a3de9b95a359b9eb8 and a7159ada5789c158d. Give more of the id.\n"),
    ]


def test_an_answer_keeps_its_lines_and_commands_nothing(home):
    main = Session(home).main
    main.ask()
    agent = main.spawn()
    agent.work(CONTROLS, command=CONTROLS, answered={"failed": True})
    agent.reply({"type": "text", "text": f"one\n\n  ::error::two\r{CONTROLS}"})
    main.hand_back(agent)
    text = show(home, "--agent", agent.id)
    assert "Answer\n│ one\n│\n│   : :error::two\n│ �]0;owned��[2J��## [error]\n" in text
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x9b\u202e]|##\[", text)


def test_content_none_leaves_the_text_out():
    text = show(output("nested"), "--agent", "a95a", "--content", "none")
    assert text.startswith("✓ general-purpose\n")
    assert "SECRET" not in text
