"""In a long session, `watch` and the hook read on from a bookmark, and come to the same as a whole read.

For a long run: SEEDS=100 ./run test -k test_bookmarks
"""

import os
import random
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from unittest.mock import patch

import psutil
import pytest

from subagent_otel import keeping
from subagent_otel.cli import options
from subagent_otel.deliver import passages, sweeps
from subagent_otel.deliver.history import keep_the_rest
from subagent_otel.deliver.passages import Passages
from subagent_otel.read.reader import ParseCache
from subagent_otel.settings import Settings
from tests.deliver.long_sessions import DEEDS, Story, recordings_as_one_session
from tests.deliver.support import append, delivered, hook_in_process, one_export, register, send, watching
from tests.read.support import attach
from tests.receiver import Answer, Receiver, eventually
from tests.store.support import sql
from tests.synthetic import MODEL, Session, Thread, plain

SEEDS = int(os.environ.get("SEEDS", 1))


@pytest.fixture(autouse=True)
def every_session_is_long(monkeypatch):
    monkeypatch.setattr(passages, "_STRIDE", 1)


@pytest.fixture
def story(tmp_path, monkeypatch):
    return lambda seed=0: Story(tmp_path / "story", seed, monkeypatch)


def replay(lines, projects):
    """Yields after each line. The session that was last written to has a process, until its total is written."""
    clock = time.time() - 600
    for place, row in lines:
        path = projects / place
        append(path, row)
        clock += 0.001
        os.utime(path, (clock, clock))
        if path.parent.parent == projects and "uuid" in row:
            shutil.rmtree(projects.with_name("sessions"), ignore_errors=True)
            register(projects, path.stem)
        elif row.get("type") == "cost-state":
            (projects.with_name("sessions") / f"{path.stem}.json").unlink(missing_ok=True)
        yield path


def compare_after_each_line(lines, projects):
    """Returns how many readings were from a bookmark, and how many fell back to the whole."""
    reader = options.reader(Settings())
    followed = {}
    counts = Counter()
    for _ in replay(lines, projects):
        for source in reader.find_below(str(projects)).sources:
            its_passages, whole, bookmark, left_out = followed.get(source.name) or (Passages(reader), None, None, {})
            whole = whole or ParseCache()
            invocations = reader.load([source], whole).invocations
            traces = {trace.id: trace for each in invocations for trace in each.traces}
            passage = its_passages.read("test", source, bookmark)
            if passage.bookmark:
                (latest,) = passage.contents.invocations
                (session,) = [each for each in invocations if each.session == latest.session]
                assert left_out | {trace.id: trace for trace in latest.traces} == traces
                assert latest.totals == session.totals[len(session.totals) - len(latest.totals) :]
                assert latest.ended == session.ended
            counts["from a bookmark" if passage.bookmark else "fell back"] += bool(bookmark)
            if shorter := passage.shorter:
                bookmark = shorter.bookmark
                kept = {trace.id for trace in shorter.contents.invocations[0].traces}
                left_out = {id: trace for id, trace in traces.items() if id not in kept}
            followed[source.name] = its_passages, whole, bookmark, left_out
    return counts


@pytest.mark.parametrize("deed", [*DEEDS, "hears_late_of_a_loss", "is_forked_with_no_sign"])
def test_whatever_follows_a_bookmark_reads_as_in_the_whole(story, projects, deed):
    before = ["delegates", "starts_a_job", "works", "works"]
    counts = compare_after_each_line(story().tell([*before, deed, "works", "delegates", deed, "works"]), projects)
    assert counts["from a bookmark"] > 10


@pytest.mark.parametrize("deed", ["works", "delegates", "loses_an_agent", "leaves_an_agent_running", "types_a_command"])
def test_a_prompt_that_refers_to_no_earlier_one_needs_no_whole_read(story, projects, deed):
    counts = compare_after_each_line(story().tell(["delegates", "works", deed, deed, "works"]), projects)
    assert counts["fell back"] == 0


def test_a_run_that_is_never_confirmed_does_not_hold_the_bookmark_back(story, projects):
    list(replay(story().tell(["works", "loses_an_agent_unannounced", "works", "works"]), projects))
    reader = options.reader(Settings())
    (source,) = reader.find_below(str(projects)).sources
    (latest,) = Passages(reader).read("test", source, None).shorter.contents.invocations
    assert len(latest.prompts) == 1


def test_a_session_that_is_resumed_for_each_prompt_needs_no_whole_read(story, projects):
    counts = compare_after_each_line(story().tell(["exits"] * 6), projects)
    assert counts["from a bookmark"] > 10
    assert counts["fell back"] == 0


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_made_up_session_reads_as_in_the_whole_after_each_line(story, projects, seed):
    assert compare_after_each_line(story(seed).at_random(30), projects)["from a bookmark"] > 0


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("with_totals", [True, False])
def test_recordings_in_a_row_read_as_in_the_whole_after_each_line(tmp_path, projects, seed, with_totals):
    counts = compare_after_each_line(recordings_as_one_session(tmp_path, seed, 6, with_totals), projects)
    assert counts["from a bookmark"] > 0 or SEEDS > 1


def an_early_agents_file_goes(session, early):
    early.path.unlink()


def an_early_agents_meta_file_comes_late(session, early):
    early.path.with_suffix(".meta.json").write_text('{"agentType": "Explore"}')


def an_agent_has_no_call(session, early):
    orphan = Thread(session, early.path.with_name("agent-a1.jsonl"), "a1")
    orphan.ask()
    orphan.reply()


def a_compaction_begins(session, early):
    record = Thread(session, early.path.parent / "model-calls/calls.jsonl.record")
    attach(record, "model_call", source="compact", sent={"model": MODEL})


def a_reply_has_no_tokens(session, early):
    session.main.reply(usage={"input_tokens": 0})


def a_workflow_starts(session, early):
    session.main.reply(session.main.use("Workflow", script="SECRET"))


def a_budget_is_set(session, early):
    attach(session.main, "budget_usd", total=1)


def a_line_is_damaged(session, early):
    session.main.line("assistant", message=7)


def its_process_is_killed(session, early):
    register(session.folder.parent, session.id, pid=2**22 + 1)


@pytest.mark.parametrize(
    "change",
    [
        an_early_agents_file_goes,
        an_early_agents_meta_file_comes_late,
        an_agent_has_no_call,
        a_compaction_begins,
        a_reply_has_no_tokens,
        a_workflow_starts,
        a_budget_is_set,
        a_line_is_damaged,
        its_process_is_killed,
    ],
)
def test_what_could_change_an_earlier_prompt_has_the_whole_read(projects, change):
    reader = options.reader(Settings())

    def read_from(bookmark):
        (source,) = reader.find_below(str(projects)).sources
        return Passages(reader).read("test", source, bookmark)

    session = plain(projects, start=time.time() - 600)
    register(projects, session.id)
    early = session.main.delegate()
    early.path.with_suffix(".meta.json").unlink()
    session.main.reply()
    quieten(session)
    another_prompt(session)
    bookmark = read_from(None).shorter.bookmark
    assert read_from(bookmark).bookmark == bookmark
    change(session, early)
    assert read_from(bookmark).bookmark is None


def history_rows():
    return {
        "prompts": sql("SELECT session, position, id, form FROM prompts ORDER BY 1, 2"),
        "totals": sql("SELECT session, id, form FROM totals ORDER BY 1, 2"),
    }


def history_of_a_whole_read():
    os.remove(keeping.history_file())
    assert keep_the_rest(Settings(), options.reader(Settings())) == ""
    return history_rows()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_hooks_at_any_lines_send_and_keep_what_one_whole_read_does(story, projects, monkeypatch, seed):
    monkeypatch.setattr(sweeps, "_FEW_FILES", 0)
    chance = random.Random(seed)
    lines = story(seed).at_random(30)
    with Receiver() as receiver:
        for path in replay(lines, projects):
            if path.parent.parent == projects and chance.random() < 0.15:
                is_down = chance.random() < 0.15
                receiver.fault = lambda request, is_down=is_down: Answer(401) if is_down else None
                hook_in_process(path, receiver)
        receiver.fault = lambda _: None
        for path in projects.glob("*/*.jsonl"):
            hook_in_process(path, receiver)
    assert delivered(receiver) == one_export(projects)
    assert history_rows() == history_of_a_whole_read()


def test_later_totals_are_sent_of_a_session_whose_original_has_gone(story, projects):
    told = story(1)
    lines = told.tell(["works", "is_cleared", "exits"])
    original = projects / lines[0][0]
    with Receiver() as receiver:
        *_, heir = replay(lines, projects)
        hook_in_process(heir, receiver)
        original.unlink()
        shutil.rmtree(original.with_suffix(""))
        for _ in range(3):
            written = len(lines)
            for _ in replay(told.tell(["exits"])[written:], projects):
                hook_in_process(heir, receiver)
        by_hooks = delivered(receiver)
        append(heir, {"type": "last-prompt", "sessionId": heir.stem})
        send(receiver, heir, "--settle", "0")
    assert by_hooks == delivered(receiver)


def long_session(projects, output="x" * 100_000):
    session = Session(projects, start=time.time() - 600)
    register(projects, session.id)
    for _ in range(4):
        another_prompt(session, output)
    return session


def another_prompt(session, output="SECRET-OUTPUT"):
    """It is ready at once."""
    session.main.ask()
    session.main.work(output)
    session.main.delegate()
    session.main.reply()
    quieten(session)


def quieten(session):
    """Each file that was just written is dated as the session's last line is."""
    for path in session.folder.rglob("*.json*"):
        if path.stat().st_mtime > session.time:
            os.utime(path, (session.time, session.time))


def bytes_read_by(work):
    before = psutil.Process().io_counters().read_chars
    work()
    return psutil.Process().io_counters().read_chars - before


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux counts the bytes that a process reads from its cache")
@pytest.mark.parametrize("takes_only_traces", [False, True])
def test_a_hook_reads_nothing_of_the_earlier_prompts(projects, takes_only_traces):
    session = long_session(projects, "x" * 2_000_000)
    another_prompt(session)
    with Receiver(only_traces if takes_only_traces else None) as receiver:
        hook_in_process(session.main.path, receiver)
        another_prompt(session)
        assert bytes_read_by(lambda: hook_in_process(session.main.path, receiver)) < 2_000_000
        assert bytes_read_by(lambda: keep_the_rest(Settings(), options.reader(Settings()))) < 2_000_000
    assert len(receiver.spans) == session.spans


def test_what_a_long_session_wrote_while_nothing_followed_it_is_kept(projects):
    session = long_session(projects)
    with Receiver() as receiver:
        hook_in_process(session.main.path, receiver)
        another_prompt(session)
        with watching("--endpoint", receiver.url):
            eventually(lambda: len(history_rows()["prompts"]) == 5, seconds=10)
    assert history_rows() == history_of_a_whole_read()


def only_traces(request):
    return Answer(404) if "metrics" in request.path else None


@pytest.mark.parametrize("fault", [only_traces, lambda _: Answer(401)], ids=["only traces", "an outage"])
def test_no_bookmark_passes_what_a_destination_did_not_take(projects, fault):
    session = long_session(projects)
    with Receiver(fault) as receiver:
        for _ in range(2):
            hook_in_process(session.main.path, receiver)
            another_prompt(session)
        receiver.fault = lambda _: None
        hook_in_process(session.main.path, receiver)
    assert delivered(receiver) == one_export(projects)


def test_no_bookmark_of_watch_passes_an_outage(projects):
    session = long_session(projects)
    with Receiver(lambda _: Answer(401)) as receiver, watching("--endpoint", receiver.url, "--since", "1h"):
        eventually(lambda: any("traces" in request.path for request in receiver.requests))
        receiver.fault = lambda _: None
        eventually(lambda: len(receiver.spans) == session.spans, seconds=10)


def test_no_bookmark_passes_a_prompt_that_is_not_ready(projects):
    session = plain(projects, start=time.time() - 20)
    register(projects, session.id)
    session.main.spawn(background=True).die()  # No notice comes, so it waits for a long quiet.
    session.main.reply()
    quieten(session)
    for _ in range(2):
        another_prompt(session)
    with Receiver() as receiver:
        hook_in_process(session.main.path, receiver)
        assert len(receiver.spans) < session.spans
        with patch("time.time", return_value=time.time() + 200):
            hook_in_process(session.main.path, receiver)
    assert len(receiver.spans) == session.spans


def test_a_new_destination_is_sent_what_lies_before_anothers_bookmark(projects):
    session = long_session(projects)
    with Receiver() as first, Receiver() as second:
        hook_in_process(session.main.path, first)
        hook_in_process(session.main.path, second)
    assert len(second.spans) == session.spans


def test_an_earlier_since_reaches_before_the_bookmark(projects):
    session = long_session(projects)
    with Receiver() as receiver:
        hook_in_process(session.main.path, receiver, since=session.time)
        hook_in_process(session.main.path, receiver, since=0.0)
    assert len(receiver.spans) == session.spans


def test_export_sends_what_hooks_from_a_bookmark_never_owed(projects):
    session = plain(projects, start=time.time() - 600)
    session.main.close()
    since = session.time + 1
    with Receiver() as receiver:
        for _ in range(3):
            session.time += 5
            another_prompt(session)
            session.main.close()
            quieten(session)
            hook_in_process(session.main.path, receiver, since=since)
        send(receiver, projects)
    assert delivered(receiver) == one_export(projects)


def test_a_transcript_that_was_replaced_is_read_whole(projects):
    session = long_session(projects)
    with Receiver() as receiver:
        hook_in_process(session.main.path, receiver)
        rest = session.main.path.read_bytes()
        session.main.path.unlink()
        session.main.ask()
        session.main.reply(id="msg_new")
        first = session.main.path.read_bytes()
        # Only the digest can tell: each line from the bookmark on is where it was.
        start = rest.rindex(b"\n", 0, rest.rindex(b"SECRET-PROMPT")) + 1
        session.main.path.write_bytes(first.ljust(start, b"\n") + rest[start:])
        quieten(session)
        hook_in_process(session.main.path, receiver)
    assert "msg_new" in delivered(receiver)["calls"]


def test_a_bookmark_holds_no_content_and_no_path(projects, ledger):
    session = long_session(projects)
    with Receiver() as receiver:
        hook_in_process(session.main.path, receiver)
    stored = [*bookmarks(ledger), *(data.decode() for (data,) in sql("SELECT data FROM cache"))]
    assert len(stored) == 4
    assert not [each for each in stored if "SECRET" in each or "/" in each]


def bookmarks(ledger):
    with closing(sqlite3.connect(ledger)) as connection:
        return [state for (state,) in connection.execute("SELECT state FROM done WHERE state LIKE '%offset%'")]


def test_a_damaged_bookmark_loses_nothing(projects, ledger):
    session = long_session(projects)
    with Receiver() as receiver:
        hook_in_process(session.main.path, receiver)
        with closing(sqlite3.connect(ledger, isolation_level=None)) as connection:
            connection.execute("UPDATE done SET state = substr(state, 1, 50)")
        another_prompt(session)
        hook_in_process(session.main.path, receiver)
    assert len(receiver.spans) == session.spans


def test_watch_goes_on_from_its_bookmarks_and_back_for_a_follow_up(projects, ledger):
    session = long_session(projects)
    early = session.main.delegate()
    session.main.reply()
    another_prompt(session, "x" * 100_000)
    another_prompt(session)
    with Receiver() as receiver, watching("--endpoint", receiver.url, "--webhook", receiver.webhook, "--since", "1h"):
        eventually(lambda: len(receiver.spans) == session.spans and len(bookmarks(ledger)) == 3)
        another_prompt(session)
        eventually(lambda: len(receiver.spans) == session.spans)
        session.main.ask()
        session.main.reply(session.main.use("SendMessage", to=early.id, message="SECRET-MORE"))
        early.ask(origin={"kind": "coordinator"})
        early.die()
        session.main.notify(early, "failed")
        (message,) = eventually(lambda: receiver.messages)
    assert [alert["agent_id"] for alert in message["alerts"]] == [early.id]
