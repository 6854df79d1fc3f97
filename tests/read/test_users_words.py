"""Claude Code makes some titles, names and ids out of the user's words. None reaches an output without content."""

import json
import time
from pathlib import Path

import pytest

from tests.receiver import Receiver
from tests.support import copy, export, gate, otel, rows, subagents, write_rows
from tests.synthetic import Session, Thread

pytestmark = pytest.mark.in_process

WORDS = "check /srv/CANARY on db7"
SLUG_ID = "acheck-srvcanary-on-0123456789abcdef"


def begin(projects):
    session = Session(projects, start=time.time() - 60)
    session.main.ask()
    session.main.reply()
    return session


def unasked_agent(session, id, meta):
    """An agent that no Agent call started. It dies, so that every report tells of it."""
    agent = Thread(session, session.folder / session.id / f"subagents/agent-{id}.jsonl", id)
    if meta:
        write_rows(agent.path.with_suffix(".meta.json"), [meta])
    agent.ask(WORDS)
    agent.work()
    agent.die()
    return agent


def typed_fork(projects):
    meta = {"agentType": "fork", "isFork": True, "description": WORDS, "name": "check-srvcanary-on"}
    return unasked_agent(begin(projects), SLUG_ID, meta)


def typed_fork_with_a_follow_up(projects):
    agent = typed_fork(projects)
    agent.session.main.ask()
    agent.ask(origin={"kind": "coordinator"})
    agent.delegate()
    agent.die()


def typed_fork_with_a_damaged_file(projects):
    agent = typed_fork(projects)
    with agent.path.open("a") as file:
        file.write('{"type": "assistant", "mess')


def typed_fork_that_outlived_its_session(projects):
    typed_fork(projects).session.main.path.unlink()


def typed_fork_of_one_word_with_no_meta(projects):
    unasked_agent(begin(projects), "acanary-0123456789abcdef", None)


def typed_fork_that_starts_with_a_path(projects):
    meta = {"agentType": "fork", "isFork": True, "description": "/canary is full"}
    unasked_agent(begin(projects), "acanary-is-full-0123456789abcdef", meta)


def background_skill_with_arguments(projects):
    meta = {"agentType": "general-purpose", "description": f"/review {WORDS}", "name": "review"}
    unasked_agent(begin(projects), "a0123456789abcdef", meta)


def worktree_named_after_the_prompt(projects):
    agent = unasked_agent(begin(projects), "a0123456789abcdef", {"agentType": "Explore"})
    path = agent.session.main.path
    write_rows(path, [row | {"gitBranch": "worktree-job-check-canary-0a1b2c3d"} for row in rows(path)])


def workflow_agent_with_no_label(projects, title=WORDS, messages=(f"{WORDS} and more",)):
    session = begin(projects)
    folder = session.folder / session.id / "subagents/workflows/wf_1"
    agent = Thread(session, folder / "agent-a0123456789abcdef.jsonl", "a0123456789abcdef")
    write_rows(folder / "journal.jsonl", [{"type": "started", "key": "k", "agentId": agent.id, "label": title}])
    for message in messages:
        agent.ask(message)
    agent.die()
    return agent


def workflow_agent_that_was_retried(projects):
    workflow_agent_with_no_label(projects, f"{WORDS} (retry 1)")


def workflow_agent_whose_prompt_is_gone(projects):
    agent = workflow_agent_with_no_label(projects)
    write_rows(agent.path, rows(agent.path)[1:])


def workflow_agent_that_is_first_told_the_users_request(projects):
    relayed = "[Workflow harness — user request] The harness relays the request:\n  audit it"
    workflow_agent_with_no_label(
        projects, messages=[relayed, f"[Workflow harness — computed task] It follows:\n  {WORDS}"]
    )


def workflow_agent_whose_title_ends_in_half_an_emoji(projects):
    workflow_agent_with_no_label(projects, f"{WORDS} \ud83d", messages=[f"{WORDS} 🙂"])


def every_output(path):
    with Receiver() as receiver:
        sent = otel("export", path, "--settle", "0", "--endpoint", receiver.url, "--webhook", receiver.webhook)
    in_actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}
    commands = [
        sent,
        gate(path, "--junit", "junit.xml", env=in_actions),
        gate(path, "--format", "json"),
        otel("show", path, "--settle", "0", "--json"),
        otel("show", path, "--settle", "0", "--html", "-"),
    ]
    assert subagents(receiver.spans)
    received = json.dumps([receiver.spans, receiver.points, receiver.messages])
    written = [Path(name).read_text() for name in ("junit.xml", "summary.md")]
    return "\n".join([received, *written, *(done.stdout + done.stderr for done in commands)]).lower()


@pytest.mark.parametrize(
    "write",
    [
        typed_fork,
        typed_fork_with_a_follow_up,
        typed_fork_with_a_damaged_file,
        typed_fork_that_outlived_its_session,
        typed_fork_of_one_word_with_no_meta,
        typed_fork_that_starts_with_a_path,
        background_skill_with_arguments,
        worktree_named_after_the_prompt,
        workflow_agent_with_no_label,
        workflow_agent_that_was_retried,
        workflow_agent_whose_prompt_is_gone,
        workflow_agent_that_is_first_told_the_users_request,
        workflow_agent_whose_title_ends_in_half_an_emoji,
    ],
)
def test_transcripts(write):
    write("projects")
    assert "canary" not in every_output("projects")


@pytest.mark.parametrize(
    "event",
    [
        {"task_id": SLUG_ID, "subagent_type": "fork", "description": WORDS},
        {"task_id": "s0a1b2c3d", "subagent_type": "main-session", "description": WORDS},
        {"task_id": "a0123456789abcdef", "description": f"/review {WORDS}"},
        {"task_id": "t0a1b2c3d", "task_type": "in_process_teammate", "description": f"bob: {WORDS}..."},
    ],
    ids=lambda event: event["task_id"],
)
def test_a_stream(event):
    events = rows(copy("one-foreground", "run") / "stdout.jsonl")
    (started,) = [row for row in events if row.get("subtype") == "task_started"]
    call = started["tool_use_id"]
    for row in events:  # As for an agent below depth 1, the stream does not show the call that started it.
        if row["type"] == "assistant":
            row["message"]["content"] = [block for block in row["message"]["content"] if block.get("id") != call]
    started |= event
    write_rows("stream.jsonl", [row for row in events if row.get("subtype") != "task_notification"])
    assert "canary" not in every_output("stream.jsonl")


def test_a_typed_fork_keeps_the_random_part_of_its_id_and_a_skill_its_name():
    typed_fork("fork")
    background_skill_with_arguments("skill")
    assert [span["gen_ai.agent.id"] for span in subagents(export("fork"))] == ["a0123456789abcdef"]
    assert [span["claude.agent.description"] for span in subagents(export("skill"))] == ["/review"]
