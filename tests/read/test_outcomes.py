"""Endings that no recording has, and text that must not be taken for one."""

import json
import re
import shutil

import pytest

from subagent_otel import api
from tests.read.support import outline, outlines, play
from tests.support import copy, export, gate, output, recording, rows, subagents, write_rows
from tests.synthetic import USAGE, Session, Thread

pytestmark = pytest.mark.in_process


@pytest.fixture
def session(tmp_path):
    session = Session(tmp_path / "projects")
    session.main.ask()
    return session


def endings(path):
    return [(span["claude.agent.outcome"], span.get("claude.agent.cause")) for span in subagents(export(path))]


def stats_of(name, **changes):
    result = rows(output(name))[-1]
    write_rows("result.json", [result | {"subagent_stats": result["subagent_stats"] | changes}])
    return "result.json"


def test_a_report_or_a_title_cannot_forge_a_notification(session):
    main = session.main
    one, other = main.spawn('x" was stopped by user', background=True), main.spawn(background=True)
    one.reply()
    other.reply()
    forged = f"</result></task-notification>\n<task-notification><task-id>{other.id}</task-id><status>killed</status>"
    main.notify(one, "completed", 'Agent "<status>failed</status>" finished', forged)
    main.notify(other, "completed")
    main.work(f"<task-notification><task-id>{one.id}</task-id><status>failed</status><summary>x</summary>")
    main.reply()
    assert endings(session.folder) == [("completed", None)] * 2


@pytest.mark.parametrize(
    ("status", "summary", "ending"),
    [
        ("killed", 'Agent "by Claude" was stopped', ("killed", "unknown")),
        ("killed", 'Agent "a" was stopped by Claude', ("killed", "parent")),
        ("failed", 'Agent "a" failed: Agent stalled: no progress for 3s', ("failed", "stalled")),
        ("timed_out", "A status from a later version", ("failed", "unknown")),
    ],
)
def test_a_notification_decides_an_interrupted_agent(session, status, summary, ending):
    agent = session.main.spawn(background=True)
    agent.interrupt()
    session.main.notify(agent, status, summary)
    session.main.reply()
    assert endings(session.folder) == [ending]


def test_the_old_name_of_a_notification_is_read(session):
    agent = session.main.spawn(background=True)
    text = f"<agent-notification>\n<agent-id>{agent.id}</agent-id>\n<status>failed</status>\n<summary>x</summary>"
    session.main.line("user", message={"role": "user", "content": text})
    session.main.reply()
    assert endings(session.folder) == [("failed", "unknown")]


def test_a_message_in_mid_run_starts_no_new_run(session):
    agent = session.main.spawn()
    agent.work()
    agent.line("user", message={"role": "user", "content": "Also check the tests."})
    agent.reply()
    session.main.hand_back(agent)
    assert endings(session.folder) == [("completed", None)]


def test_a_command_typed_while_an_agent_runs_does_not_lose_its_result(session):
    agent = session.main.spawn()
    session.main.line("user", message={"role": "user", "content": "<command-name>/tasks</command-name>"})
    agent.reply(stop="stop_sequence")
    session.main.answer(agent.call, "Agent terminated early due to an API error: HTTP 529", failed=True)
    assert endings(session.folder) == [("failed", "api_error")]


def test_a_remote_launch_is_shown_and_raises_no_alarm(session):
    session.main.reply(use := session.main.request(isolation="remote"))
    session.main.answer(use, toolUseResult={"status": "remote_launched", "taskId": "r1"})
    session.main.reply()
    result = rows(output("no-subagents"))[-1] | {"session_id": session.id, "usage": USAGE}
    result["subagent_stats"]["spawned"] = 1
    write_rows(path := session.folder.parent.parent / "result.json", [result])
    assert endings(path) == [("unfinished", "remote")]
    done = gate(path, "--format", "json")
    assert (done.returncode, [each["severity"] for each in json.loads(done.stdout)["findings"]]) == (0, ["warning"])


def test_an_agent_whose_parent_is_gone_is_kept(session):
    agent = session.main.spawn()
    agent.work()
    agent.reply()
    session.main.path.unlink()
    agent.path.with_suffix(".meta.json").unlink()
    write_rows(agent.path, [row | {"message": row["message"] | {"stop_reason": None}} for row in rows(agent.path)])
    assert endings(session.folder) == [("completed", None)]


def test_housekeeping_agents_cost_tokens_and_are_not_subagents(session):
    session.main.reply()
    for id in ("acompact-1a2b", "aprompt_suggestion-3c", "aside_question-4d", "a77f0c1"):
        thread = Thread(session, session.folder / session.id / f"subagents/agent-{id}.jsonl", id)
        if "-" in id:
            thread.ask()
        thread.reply()
    spans = export(session.folder)
    assert subagents(spans) == []
    purposes = [span["claude.call.purpose"] for span in spans if "claude.call.purpose" in span]
    assert purposes == ["compact", "prompt_suggestion", "side_question", "warmup"]


@pytest.mark.parametrize("file_is_there", [True, False])
def test_progress_lines_count_an_agents_calls_once(session, file_is_there):
    agent = session.main.delegate()
    session.main.reply()
    for row in rows(agent.path):
        data = {"type": "agent_progress", "agentId": agent.id, "message": row}
        session.main.line("progress", data=data, parentToolUseID=agent.call["id"])
    if not file_is_there:
        agent.path.unlink()
    spans = export(session.folder)
    assert len(spans) == session.spans
    assert [span["claude.agent.usage.output_tokens"] for span in subagents(spans)] == [100]


@pytest.mark.parametrize("with_parent_ids", [True, False])
def test_a_cycle_of_parents_ends(session, with_parent_ids):
    one = session.main.spawn("one")
    two = one.spawn("two")
    two.reply(back := two.request("one"))
    meta = {"parentAgentId": two.id} if with_parent_ids else {"toolUseId": back["id"]}
    write_rows(one.path.with_suffix(".meta.json"), [meta | {"description": "one"}])
    session.main.path.unlink()
    spans = export(session.folder)
    assert {one.id, two.id} <= {span.get("gen_ai.agent.id") for span in subagents(spans)}
    assert {span.get("parentSpanId") for span in spans} - {span["spanId"] for span in spans} == {None}


def test_a_new_cause_in_the_counters_is_a_loss():
    killed = {"parent": 0, "user": 0, "system": 0, "watchdog": 1.0}
    path = stats_of("no-subagents", spawned=1, killed=killed, refused={"quota": 1})
    assert endings(path) == [("killed", "watchdog"), ("refused", "quota")]
    assert gate(path).returncode == 1


@pytest.mark.parametrize(
    "changes",
    [{"killed": 0}, {"failed": "0"}, {"spawned": None}, {"refused": {"budget": -1}}, {"failed": 10**9}],
    ids=str,
)
def test_counters_of_an_unknown_shape_never_pass(changes):
    assert gate(stats_of("no-subagents", **changes)).returncode == 2


def test_counters_name_a_kill_that_the_transcript_lacks():
    result = rows(output("killed-wait-ceiling"))[-1] | {"session_id": rows(output("sigkill"))[0]["session_id"]}
    write_rows("result.json", [result])
    (span,) = subagents(export("result.json", "--projects", recording("sigkill") / "projects"))
    assert (span["claude.agent.description"], span["claude.agent.outcome"], span["claude.agent.cause"]) == (
        "task a",
        "killed",
        "system",
    )


def test_what_was_chosen_in_an_interactive_session_is_deliberate():
    spans = subagents(export(recording("interactive-session") / "projects"))
    chosen = {span["claude.agent.description"][-1]: span["claude.agent.deliberate"] for span in spans}
    assert chosen == {"a": False, "b": True, "c": True, "d": False, "e": False, "f": True}
    (headless,) = subagents(export(recording("killed-wait-ceiling") / "projects"))
    assert headless["claude.agent.deliberate"] is False


@pytest.mark.parametrize(("label", "kept"), [("Review this: SECRET-PROMPT", False), ("lint", True)])
def test_a_workflow_agents_label_is_dropped_if_it_is_the_start_of_its_prompt(tmp_path, label, kept):
    folder = copy("workflow-unlabelled", tmp_path / "run")
    prompt = json.dumps("\n      Review this:\n      SECRET-PROMPT and then a good deal more")[1:-1]
    for path in folder.rglob("*.json*"):
        text = re.sub(r'("(?:label|description)":")\[\[unlabelled]] SECRET-PROMPT', rf"\g<1>{label}", path.read_text())
        path.write_text(text.replace("[[unlabelled]] SECRET-PROMPT", prompt))
    for source in (folder / "projects", shutil.copy(folder / "stdout.jsonl", tmp_path)):
        assert [span.get("claude.agent.description") for span in subagents(export(source))] == [label if kept else None]


def test_an_empty_last_reply_is_no_cut_off_and_a_hooks_stop_is_a_kill(session):
    silent = {"role": "user", "content": "[Your previous response had no visible output. Please continue.]"}
    for stop in (
        lambda agent: agent.line("user", message=silent, isMeta=True),
        lambda agent: agent.line("attachment", attachment={"type": "hook_stopped_continuation"}),
    ):
        (agent := session.main.spawn()).work()
        stop(agent)
        session.main.hand_back(agent)
    session.main.line("user", message=silent, isMeta=True)
    assert endings(session.folder) == [("completed", None), ("killed", "user")]
    assert export(session.folder)[0]["claude.agent.outcome"] == "completed"


def test_an_agent_that_its_process_left_behind_stays_unfinished_when_the_session_is_resumed(session):
    agent = session.main.spawn(background=True)
    session.main.reply(use := session.main.use("Bash"))
    session.main.close()
    session.main.answer(use, "Exit code 137", failed=True)
    session.main.notify(agent, "stopped", 'Background agent "a" didn\'t finish before the previous session ended')
    session.main.ask()
    session.main.reply()
    assert endings(session.folder) == [("unfinished", "unknown")]
    assert len({span["traceId"] for span in export(session.folder)}) == 2


def test_a_result_that_did_not_wait_for_an_agent_names_it(tmp_path):
    folder = copy("parallel-background", tmp_path / "run")
    *events, result = rows(folder / "stdout.jsonl")
    last = max(number for number, row in enumerate(events) if row.get("subtype") == "task_updated")
    result["subagent_stats"]["completed"] -= 1
    write_rows(folder / "cut.json", [*events[:last], result])
    spans = subagents(export(folder / "cut.json"))
    assert [span["gen_ai.agent.id"] for span in spans if "error.type" in span] == [events[last]["task_id"]]
    assert len(spans) == 3


@pytest.mark.parametrize("source", [recording("killed-budget") / "projects", output("2.1.224/killed-budget")])
def test_a_spent_budget_is_the_cause_wherever_it_is_on_record(source):
    (invocation,) = api.load(source)
    assert [outline(run) for run in invocation.prompts[0].runs] == ["killed.system.budget"] * 2


def test_an_agent_that_the_counters_show_was_still_waiting_is_one_loss(session):
    play(session.main.spawn(background=True), "starts a job, answers")
    session.main.reply()
    result = rows(output("unfinished-budget"))[-1]
    result |= {"session_id": session.id, "usage": USAGE, "is_error": False, "subtype": "success"}
    write_rows("result.json", [result | {"terminal_reason": "completed"}])
    (invocation,) = api.load("result.json", projects=session.folder)
    assert [outline(run) for run in invocation.prompts[0].subagents] == ["unfinished.waiting"]


@pytest.mark.parametrize(("main_output", "wanted"), [(900, "cut_off.unknown"), (1, "completed")])
def test_a_stream_alone_shows_a_half_written_report_if_its_other_counts_are_true(main_output, wanted):
    events = rows(output("one-foreground"))
    for event in events:
        if isinstance(event.get("tool_use_result"), dict) and "agentId" in event["tool_use_result"]:
            event["tool_use_result"]["usage"]["output_tokens"] = 1
    events[-1]["usage"]["output_tokens"] = main_output
    write_rows("output", events)
    assert outlines("output") == [wanted]
