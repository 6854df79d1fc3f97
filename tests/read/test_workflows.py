"""A workflow's agents, as its journal, its progress events and its notice tell of them."""

import shutil

import pytest

from subagent_otel import api
from tests.read.support import notify, outlines
from tests.support import ROOT, gate, recording, rows, write_rows
from tests.synthetic import Thread

pytestmark = pytest.mark.in_process

RERUN = ROOT / "tests/cases/recorded/workflow-rerun"


def launch(main, task="w1"):
    main.reply(use := main.use("Workflow", script="SECRET"))
    main.answer(use, toolUseResult={"status": "async_launched", "taskId": task, "runId": "wf_1"})


def agent_of_the_workflow(session, id="a1"):
    agent = Thread(session, session.folder / session.id / f"subagents/workflows/wf_1/agent-{id}.jsonl", id)
    agent.ask()
    return agent


def write_journal(agent, *kinds):
    write_rows(
        agent.path.with_name("journal.jsonl"), [{"type": kind, "key": "k", "agentId": agent.id} for kind in kinds]
    )


@pytest.mark.parametrize("source", ["projects", "stdout.jsonl", "alone"])
def test_an_agent_that_a_rerun_takes_up_where_it_died_has_two_runs(source):
    path = shutil.copyfile(RERUN / "stdout.jsonl", "output") if source == "alone" else RERUN / source
    assert sorted(outline.partition(".")[0] for outline in outlines(path)) == ["completed", "completed", "failed"]
    assert gate(path).returncode == 1
    assert gate(path, "--forgive-recovered").returncode == 0


def test_the_journals_word_on_an_earlier_attempt_is_not_about_the_rerun(session):
    launch(session.main)
    agent = agent_of_the_workflow(session)
    agent.die(529)
    launch(session.main, "w2")
    agent.reply()
    write_journal(agent, "started", "failed", "started", "result")
    assert outlines(session.folder) == ["failed.api_error.server_error", "completed"]


@pytest.mark.parametrize("name", ["blind-workflow", "2.1.224/blind-workflow"])
def test_the_stream_alone_tells_which_api_error_it_was(name):
    assert "failed.api_error.bad_request" in outlines(shutil.copyfile(recording(name) / "stdout.jsonl", "output"))


def test_an_agent_that_ends_well_and_gives_its_workflow_nothing_made_no_report(session):
    launch(session.main)
    agent = agent_of_the_workflow(session)
    agent.reply()
    write_journal(agent, "started", "failed")
    assert outlines(session.folder) == ["failed.no_report"]


def test_the_stream_alone_shows_an_agent_with_no_result():
    events = rows(recording("blind-workflow") / "stdout.jsonl")
    for event in events:
        for entry in event.get("workflow_progress", ()):
            entry.pop("resultPreview", None)
    write_rows("output", events)
    assert outlines("output").count("failed.no_report") == 2


def counts(**numbers):
    return "<usage>" + "".join(f"<{name}>{number}</{name}>" for name, number in numbers.items()) + "</usage>"


def test_agents_that_a_notice_counts_neither_as_done_nor_as_failed_were_stopped_with_their_workflow(session):
    launch(session.main)
    session.main.reply(use := session.main.use("TaskStop", task_id="w1"))
    session.main.answer(use)
    usage = counts(agent_count=3, agents_done=1, agents_error=1)
    notify(session.main, "w1", "killed", 'Dynamic workflow "w" was stopped', usage)
    assert sorted(outlines(session.folder)) == ["completed", "failed.unknown", "killed.parent"]


def test_an_error_that_a_notice_counts_is_a_loss_however_many_files_there_are(session):
    launch(session.main)
    for id in ("a1", "a2"):
        agent_of_the_workflow(session, id).reply()
    notify(session.main, "w1", "completed", "Dynamic workflow", counts(agent_count=2, agents_done=1, agents_error=1))
    assert "failed.unknown" in outlines(session.folder)


def test_an_error_is_not_counted_again_if_its_agents_file_ends_in_mid_work(session):
    launch(session.main)
    agent_of_the_workflow(session).work()
    notify(session.main, "w1", "completed", "Dynamic workflow", counts(agent_count=2, agents_done=1, agents_error=1))
    assert sorted(outlines(session.folder)) == ["completed", "unfinished.unknown"]


@pytest.mark.parametrize(("file_is_there", "wanted"), [(True, 1160), (False, 5000)])
def test_a_notices_tokens_stand_in_for_the_agents_whose_files_are_gone(session, file_is_there, wanted):
    launch(session.main)
    agent = agent_of_the_workflow(session)
    agent.reply()
    usage = counts(agent_count=1 if file_is_there else 2, subagent_tokens=5000)
    notify(session.main, "w1", "completed", "Dynamic workflow", usage)
    (invocation,) = api.load(session.folder)
    assert sum(run.spend().usage.tokens for run in invocation.prompts[0].runs[1:]) == wanted


def test_a_summary_with_no_preview_of_the_result_does_not_outweigh_an_agents_own_report(session):
    launch(session.main)
    agent_of_the_workflow(session).reply()
    entry = {"type": "workflow_agent", "agentId": "a1", "state": "done", "promptPreview": "SECRET"}
    write_rows(session.folder / session.id / "workflows/wf_1.json", [{"taskId": "w1", "workflowProgress": [entry]}])
    assert outlines(session.folder) == ["completed"]


def test_in_a_stream_a_workflows_second_attempt_comes_after_its_first():
    path = shutil.copyfile(ROOT / "tests/cases/recorded/workflow-stall-respawn/stdout.jsonl", "output")
    (invocation,) = api.load(path)
    starts = {run.outcome: run.start for run in invocation.prompts[0].subagents}
    assert starts["completed"] > starts["failed"]
