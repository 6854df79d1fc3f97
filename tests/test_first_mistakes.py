"""What a newcomer gets wrong, and what the commands then say."""

import time
from pathlib import Path

import pytest

from tests.receiver import Receiver
from tests.support import gate, otel, output, shifted


@pytest.mark.parametrize("flag", ["--webhook", "--endpoint"])
def test_the_demo_refuses_a_destination_from_a_variable_that_is_not_set(flag):
    done = otel("demo", flag, "")
    assert done.returncode == 2
    assert done.stderr == f"{flag} is empty, perhaps from a variable that is not set. Give it a URL.\n"


def test_export_goes_on_without_an_empty_webhook_and_says_so():
    done = otel("export", output("killed-budget"), "--webhook", "")
    assert done.returncode == 0
    assert "--webhook is empty, perhaps from a variable that is not set, so it is left out." in done.stderr


@pytest.mark.parametrize(
    ("arguments", "next_step"),
    [
        (["exprot"], "Did you mean export?"),
        (["gate", "output.jsonl"], "Run subagent-gate."),
        (["export"], "Name a PATH, or set CLAUDE_CONFIG_DIR."),
        (["demo", "--write", "."], ". is there already, and was left as it was. Name a new folder."),
    ],
)
def test_a_mistake_is_told_with_its_next_step(arguments, next_step):
    done = otel(*arguments)
    assert done.returncode == 2
    assert done.stderr.endswith(f"{next_step}\n")


def test_the_gate_asks_for_the_dashes_before_claude():
    done = gate("claude", "-p", "Review this")
    assert done.returncode == 2
    assert done.stderr.endswith("No such option '-p'. Put -- before claude.\n")
    assert "--enforce" in gate("--enfore", "--", "claude", "-p", "Review this").stderr


def test_an_alert_names_no_repository_if_none_is_known():
    with Receiver() as receiver:
        otel("export", shifted("killed-budget", Path("now"), time.time()) / "projects", "--webhook", receiver.webhook)
    assert "`, cost " in receiver.messages[0]["text"]
