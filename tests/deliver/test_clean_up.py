"""What the clean-up leaves of sessions that were sent is not sent as new work."""

import shutil
import time

import pytest

from tests.deliver.support import append, delivered, one_export, send
from tests.receiver import Receiver
from tests.support import otel, shifted

BEFORE_CLEAR = "ca147423-53c8-45f2-9955-d1a378ce2d58"
AFTER_CLEAR = "c2a03eb5-49dc-4cb0-8b69-c68d7fda9263"


@pytest.mark.parametrize("has_a_history", [False, True], ids=["no history", "history"])
@pytest.mark.parametrize("keeps_its_agents", [False, True], ids=["whole", "main file"])
@pytest.mark.parametrize("gone", [BEFORE_CLEAR, AFTER_CLEAR], ids=["before clear", "after clear"])
def test_a_session_that_is_resumed_without_its_other_half(home, projects, gone, keeps_its_agents, has_a_history):
    shifted("interactive-session", home / ".claude", time.time() - 7200)
    wanted = one_export(projects)
    if has_a_history:
        otel("show", "--since", "1d")
    with Receiver() as receiver:
        send(receiver, projects)
        main = next(projects.glob(f"*/{gone}.jsonl"))
        main.unlink()
        if not keeps_its_agents:
            shutil.rmtree(main.with_suffix(""))
        (other,) = projects.glob("*/*.jsonl")
        append(other, {"type": "last-prompt", "sessionId": other.stem})
        assert send(receiver, projects, "--settle", "0").returncode == 0
    assert delivered(receiver) == wanted


@pytest.mark.parametrize("session", [BEFORE_CLEAR, AFTER_CLEAR], ids=["before clear", "after clear"])
def test_an_agent_that_outlived_clear_and_lost_one_of_its_files(home, projects, session):
    shifted("interactive-session", home / ".claude", time.time() - 7200)
    wanted = one_export(projects)
    with Receiver() as receiver:
        send(receiver, projects)
        next(projects.glob(f"*/{session}/subagents/agent-a6914d2d85ca3d035.jsonl")).unlink()
        assert send(receiver, projects).returncode == 0
    assert delivered(receiver) == wanted


@pytest.mark.parametrize("name", ["nested", "blind-workflow", "interactive-teams", "2.0.77/one-foreground"])
def test_agents_that_outlast_their_main_file(home, projects, name):
    shifted(name, home / ".claude", time.time() - 7200)
    wanted = one_export(projects)
    with Receiver() as receiver:
        send(receiver, projects)
        next(path for path in projects.glob("*/*.jsonl") if not path.name.startswith("agent-")).unlink()
        assert send(receiver, projects).returncode == 0
    assert delivered(receiver) == wanted


def test_agents_whose_main_file_was_never_seen_are_sent_once(home, projects):
    shifted("nested", home / ".claude", time.time() - 7200)
    next(projects.glob("*/*.jsonl")).unlink()
    with Receiver() as receiver:
        send(receiver, projects)
        send(receiver, next(projects.glob("*/*/subagents")))
    assert delivered(receiver)["runs"] == 5
    assert delivered(receiver) == one_export(projects)
