"""`watch` and the hook keep the history, and what is owed is still sent from it after the clean-up."""

import shutil
import time
from pathlib import Path

import pytest

from tests.deliver.support import delivered, fire, hook_event, one_export, send, watching
from tests.receiver import Answer, Receiver, eventually
from tests.store.support import (
    EVER,
    HISTORY,
    PROJECTS,
    install,
    quick_rows,
    quick_spans,
    rows,
    sql,
    titles,
    with_agents,
)
from tests.support import export, gate, otel, recording
from tests.synthetic import COST, Session, plain


def ended(*titles, seed=0):
    session = with_agents(*titles, seed=seed, start=time.time())
    session.main.close()
    return session


def is_stored(session):
    is_begun = HISTORY.exists() and sql("SELECT 1 FROM sqlite_master")
    return is_begun and sql("SELECT 1 FROM totals WHERE session = ?", session.id)


def ids(spans):
    return sorted(span["spanId"] for span in spans)


def test_the_hook_keeps_every_session_even_with_nowhere_to_send():
    earlier = ended("earlier", seed=1)
    own = ended("own", seed=2)
    fire(hook_event("SessionEnd", own.main.path.absolute()))
    eventually(lambda: is_stored(earlier))
    shutil.rmtree(PROJECTS)
    assert sorted(titles()) == ["earlier", "own"]


def test_the_hook_keeps_no_session_of_another_folder(home):
    session = plain(home / "elsewhere")
    fire(hook_event("SubagentStop", session.main.path))
    assert not HISTORY.exists()


def test_a_damaged_history_does_not_stop_the_hook():
    session = ended("a title")
    HISTORY.parent.mkdir(parents=True)
    HISTORY.write_bytes(b"not a database" * 100)
    with Receiver() as receiver:
        log = fire(hook_event("SessionEnd", session.main.path.absolute()), "--endpoint", receiver.url)
    assert ids(receiver.spans) == ids(export(session.main.path))
    assert "is damaged" in log
    assert HISTORY.read_bytes() == b"not a database" * 100


def test_the_hook_sends_what_an_outage_left_after_the_files_have_gone():
    first = ended("during the outage", seed=1)
    expected = export(PROJECTS)
    with Receiver(lambda _: Answer(401)) as receiver:
        fire(hook_event("SessionEnd", first.main.path.absolute()), "--endpoint", receiver.url)
        shutil.rmtree(PROJECTS)
        receiver.fault = lambda _: None
        second = ended("after it", seed=2)
        expected += export(second.main.path)
        fire(hook_event("SessionEnd", second.main.path.absolute()), "--endpoint", receiver.url)
    assert sorted(receiver.spans, key=str) == sorted(expected, key=str)


def test_watch_keeps_what_was_there_and_what_comes():
    earlier = ended("earlier", seed=1)
    with Receiver() as receiver, watching("--endpoint", receiver.url):
        eventually(lambda: is_stored(earlier))
        later = ended("later", seed=2)
        eventually(lambda: is_stored(later))
    shutil.rmtree(PROJECTS)
    assert sorted(titles()) == ["earlier", "later"]


@pytest.mark.parametrize("is_restarted", [False, True], ids=["while it runs", "after a restart"])
def test_watch_sends_what_is_owed_after_the_files_have_gone(is_restarted):
    PROJECTS.mkdir(parents=True)
    refused = []

    def outage(request):
        refused.append(request)
        return Answer(401)

    with Receiver(outage) as receiver:
        with watching("--endpoint", receiver.url):
            session = ended("during the outage")
            eventually(lambda: refused and is_stored(session))
            expected = export(session.main.path)
            shutil.rmtree(session.folder)
            if not is_restarted:
                receiver.fault = lambda _: None
                eventually(lambda: receiver.spans)
        if is_restarted:
            receiver.fault = lambda _: None
            with watching("--endpoint", receiver.url):
                eventually(lambda: receiver.spans)
    assert ids(receiver.spans) == ids(expected)


def remove_the_main_file(session):
    session.main.path.unlink()


def remove_an_agents_file(session):
    session.agents[0].path.unlink()


def remove_the_folder(_session):
    shutil.rmtree(".claude")


@pytest.mark.parametrize("clean_up", [remove_the_main_file, remove_an_agents_file, remove_the_folder])
@pytest.mark.parametrize("asked", [[PROJECTS], EVER], ids=["the folder", "since"])
def test_export_sends_a_session_whole_and_once_after_the_clean_up(clean_up, asked):
    sent = ended("sent from its files", seed=1)
    owed = ended("owed", seed=2)
    expected = export(PROJECTS)
    rows()
    with Receiver() as receiver:
        otel("export", sent.main.path, "--endpoint", receiver.url)
        clean_up(sent)
        if clean_up is not remove_the_folder:
            clean_up(owed)
        assert otel("export", *asked, "--endpoint", receiver.url).returncode == 0
    assert sorted(receiver.spans, key=str) == sorted(expected, key=str)


@pytest.mark.parametrize("name", ["nested", "blind-workflow", "forked-session", "interactive-session"])
def test_the_loss_of_any_one_transcript_changes_no_span(name):
    install(recording(name))
    quick_rows(*EVER)
    expected = quick_spans(PROJECTS)
    for path in sorted(PROJECTS.rglob("*.jsonl")):
        if path.name != "journal.jsonl":
            path.rename("aside")
            assert quick_spans(PROJECTS) == expected, path
            Path("aside").rename(path)


def stored_while_it_runs():
    session = Session(PROJECTS, start=time.time() - 60)
    session.main.ask()
    agent = session.main.spawn("still running")
    agent.work()
    rows()
    return session, agent


def test_a_prompt_whose_files_vanish_while_it_runs_is_sent_after_a_wait_and_alerts_nobody():
    session, _ = stored_while_it_runs()
    shutil.rmtree(PROJECTS)
    with Receiver() as receiver:
        send(receiver, PROJECTS)
        assert receiver.spans == []
        send(receiver, PROJECTS, "--settle", "30s")
    assert len(receiver.spans) == session.spans
    assert delivered(receiver)["gauge dollars"] == pytest.approx(2 * COST)
    assert delivered(receiver)["alerts"] == 0
    assert delivered(receiver)["lost gauges"] == 0


def test_a_history_that_saw_less_than_was_sent_changes_nothing():
    session, agent = stored_while_it_runs()
    session.main.hand_back(agent)
    wanted = one_export(PROJECTS)
    with Receiver() as receiver:
        send(receiver, PROJECTS, "--settle", "0")
        asked = len(receiver.requests)
        shutil.rmtree(PROJECTS)
        send(receiver, PROJECTS, "--settle", "0")
    assert len(receiver.requests) == asked
    assert delivered(receiver) == wanted


def test_a_damaged_history_does_not_fail_an_export():
    ended("a title")
    rows()
    HISTORY.write_bytes(b"not a database" * 100)
    done = otel("export", PROJECTS, "--out", "spans.jsonl")
    assert done.returncode == 0
    assert "is damaged" in done.stderr


def test_the_gate_never_passes_a_folder_on_what_the_history_remembers():
    ended("a title")
    rows()
    shutil.rmtree(PROJECTS / "-repo")
    assert gate(PROJECTS).returncode == 2


def test_doctor_says_where_it_is_and_what_it_holds():
    assert "There is none yet" in otel("doctor").stdout
    with_agents("gone", seed=1)
    rows()
    shutil.rmtree(PROJECTS)
    with_agents("here", seed=2)
    rows()
    done = otel("doctor", env={"TZ": "UTC"})
    assert done.returncode == 0
    assert str(HISTORY) in done.stdout
    assert "2 sessions with 2 prompts, which ended from 2026-05-28 to 2026-05-28. At its last look, 1 of" in done.stdout
    HISTORY.write_bytes(b"not a database" * 100)
    assert otel("doctor").returncode == 1
