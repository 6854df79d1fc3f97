"""A denial, the user's own no and an outage of auto mode are told apart, and each loss is one finding."""

import json

import pytest

from tests.read.support import call, outline, runs_of
from tests.support import gate, recording

pytestmark = pytest.mark.in_process

THE_USERS_NO = "The user doesn't want to proceed with this tool use. The tool use was rejected."


def findings(source):
    report = json.loads(gate(source, "--format", "json").stdout)
    return sorted(finding["rule"] for finding in report["findings"])


def press_esc(thread, **fields):
    call(thread, THE_USERS_NO, failed=True, **fields)
    thread.interrupt()


@pytest.mark.parametrize(
    "fields", [{}, {"toolUseResult": "User rejected tool use"}, {"toolDenialKind": "user-rejected"}]
)
def test_the_users_own_no_is_no_denial_of_the_main_thread(session, fields):
    press_esc(session.main, **fields)
    assert "main_denials" not in findings(session.folder)


def test_a_call_that_nobody_was_there_to_approve_is_a_denial(session):
    call(session.main, "This command requires approval", failed=True, toolDenialKind="user-rejected")
    session.main.reply()
    assert findings(session.folder) == ["main_denials"]


def test_an_agent_that_the_user_stopped_at_a_permission_prompt_is_one_finding(session):
    agent = session.main.spawn()
    press_esc(agent)
    session.main.answer(agent.call, THE_USERS_NO, failed=True, toolUseResult="User rejected tool use")
    session.main.reply()
    assert findings(session.folder) == ["killed"]


@pytest.mark.parametrize("name", ["killed-interrupt", "interactive-foreground"])
def test_an_interrupt_of_a_foreground_agent_is_the_users(name):
    (killed,) = [
        each
        for each in json.loads(gate(recording(name) / "projects", "--format", "json").stdout)["findings"]
        if each["rule"] == "killed"
    ]
    assert killed["cause"] == "user"


def test_an_agent_whose_only_call_is_a_denied_launch_is_not_blocked_as_well(session):
    agent = session.main.spawn()
    agent.reply(use := agent.request())
    agent.answer(use, "Blocked", failed=True, toolDenialKind="permission-rule")
    agent.reply()
    session.main.hand_back(agent)
    session.main.reply()
    assert findings(session.folder) == ["refused"]


@pytest.mark.parametrize(
    ("kinds", "wanted"),
    [
        (["automode-unavailable", "automode-parsing-error"], "blocked.outage"),
        (["automode-unavailable", "permission-rule"], "blocked.permission"),
        (["user-rejected"], "blocked.permission.user"),
    ],
)
def test_why_every_call_of_an_agent_was_denied(session, kinds, wanted):
    agent = session.main.spawn()
    for kind in kinds:
        call(agent, THE_USERS_NO, failed=True, toolDenialKind=kind)
    agent.reply()
    session.main.hand_back(agent)
    (run,) = runs_of(session)
    assert outline(run) == wanted
    assert run.retryable is (wanted == "blocked.outage")
    assert run.deliberate is (wanted == "blocked.permission.user")


@pytest.mark.parametrize(
    ("text", "fields", "wanted"),
    [
        ("This Bash command contains multiple operations. The following part requires approval: rm", {}, True),
        ("Permission to read /etc/passwd has been denied.", {}, True),
        ("PreToolUse:Bash hook error: [check]: not here", {}, True),
        ("Exit code 1\nThis command requires approval", {}, False),
        ("Permission for this action was denied", {"permissionDecision": {"decision": "accept"}}, False),
        ("Error: No such tool available: x", {"permissionDecision": {"decision": "accept"}}, False),
        ("The user doesn't want to take this action", {"permissionDecision": {"decision": "accept"}}, False),
    ],
)
def test_words_tell_of_a_denial_only_where_the_tool_may_not_have_run(session, text, fields, wanted):
    agent = session.main.spawn()
    call(agent, text, failed=True, **fields)
    agent.reply()
    session.main.hand_back(agent)
    assert runs_of(session)[0].lost is wanted
