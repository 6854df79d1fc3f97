"""The wrapper's side: it adds the guard, and gives no pass unless the guard did its job."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

from tests.gate.support import fake_claude
from tests.receiver import Receiver
from tests.support import gate, otel, output, recording, shifted

LIMIT = ["--enforce", "--max-agent-tool-calls", "9"]
# Sends $EVENTS to the plugin's hook, and then replays a recording.
SCRIPT = """
import json, os, subprocess, sys
hooks = json.load(open(sys.argv[1] + "/hooks/hooks.json"))["hooks"]
print(*sorted(hooks), file=open("registered", "w"))
for event in json.loads(os.environ.get("EVENTS", "[]")):
    if "shell" in event:
        subprocess.run(event["shell"], shell=True, cwd=sys.argv[1] + "/..", check=True)
        continue
    command = event.get("first", "") + hooks[event["hook_event_name"]][0]["hooks"][0]["command"]
    subprocess.run(command, shell=True, input=json.dumps(event | {"session_id": "s"}).encode(), stdout=subprocess.PIPE)
os.execv("bin/claude", ["claude", "--output-format", os.environ.get("FORM", "stream-json")])
"""
PROMPT = {"hook_event_name": "UserPromptSubmit"}
AGENT = next(recording("one-foreground").rglob("agent-*.jsonl")).stem.removeprefix("agent-")
IN_AGENT = {"agent_id": AGENT, "agent_type": "auditor"}
START = {"hook_event_name": "SubagentStart", **IN_AGENT}
BATCH = {"hook_event_name": "PostToolBatch", "tool_calls": [{}] * 10, **IN_AGENT}


@pytest.fixture(autouse=True)
def claude(home, monkeypatch):
    (home / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(home / "tmp"))
    monkeypatch.setenv("RECORDING", str(recording("one-foreground")))
    return fake_claude(home / "bin")


def scripted(flags, *events, **env):
    return gate(*flags, "--", sys.executable, "-c", SCRIPT, "{guard}", env={"EVENTS": json.dumps(events), **env})


def test_a_run_that_the_guard_saw_passes_and_leaves_nothing():
    assert scripted(LIMIT, PROMPT, START).returncode == 0
    assert list(Path("tmp").iterdir()) == []


def test_the_guard_runs_where_only_pythonpath_finds_it():
    venv.create("bare", symlinks=True)
    start = [
        "-c",
        "from subagent_gate.start import main; main()",
        *LIMIT,
        "--",
        sys.executable,
        "-c",
        SCRIPT,
        "{guard}",
    ]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "EVENTS": json.dumps([PROMPT, START])}
    assert subprocess.run(["bare/bin/python", *start], env=env, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("events", "why"),
    [
        ([], "Hooks are off"),
        ([PROMPT], 'never saw 1 subagent, such as auditor "task a"'),
        ([PROMPT, START, BATCH | {"tool_calls": 7}], "The guard had a fault"),
        ([PROMPT, START, BATCH | {"first": "ulimit -f 0; "}], "could not keep its files"),
        ([PROMPT, START, {"shell": "rm -r guard"}], "could not keep its files"),
        ([PROMPT, START, {"shell": "rm -r *"}], "was removed before it could be judged"),
        ([PROMPT, START, {"shell": "echo '{torn' >guard/journal"}, BATCH | {"tool_calls": 7}], "had a fault"),
    ],
)
def test_a_run_that_the_guard_did_not_hold_is_unjudged(events, why):
    done = scripted(LIMIT, *events)
    assert done.returncode == 2
    assert why in done.stderr


@pytest.mark.parametrize("form", ["stream-json", "json"])
def test_a_stop_that_left_no_mark_is_known_from_the_guard(form):
    unrecorded = shutil.copytree(recording("one-foreground"), "unrecorded", ignore=shutil.ignore_patterns("projects"))
    done = scripted(LIMIT, PROMPT, START, BATCH, BATCH, FORM=form, RECORDING=unrecorded)
    assert done.returncode == 1
    assert done.stderr.count("error[") == done.stderr.count("error[killed.guard]") == 1
    assert " 1 subagent run, " in done.stderr
    assert done.stderr.count("subagent-guard: ") == 2


@pytest.mark.parametrize(
    ("flags", "events"),
    [
        (LIMIT, "PostToolBatch PreToolUse SubagentStart SubagentStop UserPromptSubmit"),
        (["--recover", "1"], "PreToolUse Stop SubagentStart SubagentStop UserPromptSubmit"),
        ([*LIMIT, "--recover", "1", "--report-only"], ""),
        ([], ""),
    ],
)
def test_only_the_events_that_are_needed_are_registered(flags, events):
    scripted(flags)
    assert Path("registered").read_text().strip() == events


@pytest.mark.parametrize(
    ("command", "way"),
    [
        (["touch", "started"], "{guard}"),
        (["bin/claude", "-p", "hi", "--bare"], "--bare turns hooks off"),
        (["env", "bin/docker", "run", "image", "claude", "-p", "hi"], "cannot be added through docker"),
    ],
)
def test_a_command_that_cannot_take_the_guard_is_not_started(command, way):
    done = gate(*LIMIT, "--", *command)
    assert done.returncode == 2
    assert way in done.stderr
    assert done.stdout == ""
    assert not Path("started").exists()


@pytest.mark.parametrize(
    "arguments", ["claude -cp hi", "claude -p hi --plugin-dir {guard}", "script --plugin-dir={guard}"]
)
def test_the_plugin_reaches_a_command_once_however_it_is_written(arguments):
    done = gate(*LIMIT, "--", "sh", "-c", 'echo "$@" >arguments', "sh", *arguments.split())
    assert done.returncode == 2
    assert len(re.findall(r"--plugin-dir[ =]/\S+/plugin\b", Path("arguments").read_text())) == 1
    assert "{guard}" not in Path("arguments").read_text()


def test_the_flags_need_a_command_and_the_keys_do_not():
    assert "need -- and a command" in gate("--recover", "1", output("guard-recovers")).stderr
    Path("policy.toml").write_text("enforce = true\nrecover = 1")
    done = gate("--policy", "policy.toml", output("guard-recovers"))
    assert done.returncode == 0
    assert "Trying again cost $0." in done.stdout
    assert gate("--policy", "policy.toml", "--no-forgive-recovered", output("guard-recovers")).returncode == 1


def test_a_stopped_agent_that_is_over_another_limit_too_is_one_finding():
    limits = ["--max-agent-repeats", "2", "--max-agent-tool-calls", "3", output("guard-follow-up")]
    done = gate(*limits)
    assert done.stdout.count("error[") == 2  # The other is the follow-up.
    assert "(max_agent_repeats). It also went past max_agent_tool_calls." in done.stdout
    assert gate("--warn", "lost.guard", *limits).returncode == 0
    assert gate("--warn", "lost", *limits).returncode == 1


@pytest.mark.parametrize("key", ["enforce = 1", "recover = true", "recover = -1"])
def test_a_bad_value_is_told(key):
    Path("policy.toml").write_text(key)
    done = gate("--policy", "policy.toml", "--", "touch", "started")
    assert done.returncode == 2
    assert done.stderr.startswith(f"policy.toml: {key.split()[0]}: ")


def test_each_stop_is_an_alert_that_names_the_limit(tmp_path):
    with Receiver() as receiver:
        run = shifted("guard-stops", tmp_path / "run", time.time())
        otel("export", run / "projects", "--endpoint", receiver.url, "--webhook", receiver.webhook, "--settle", "0")
    alerts = [alert for message in receiver.messages for alert in message["alerts"]]
    assert sorted((alert["outcome"], alert["cause"], alert["detail"]) for alert in alerts) == [
        ("cut_off", "guard", "max_agent_tool_calls"),
        ("killed", "guard", "max_agent_tool_calls"),
        ("refused", "guard", "max_spawned"),
    ]
