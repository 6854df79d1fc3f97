"""Every span goes once: across reruns, growing files, rivals, crashes and bad disks."""

import os
import resource
import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import pytest

from tests.deliver.support import delivered, one_export, send
from tests.receiver import Receiver
from tests.support import BIN, export, otel, output, shifted, write_rows
from tests.synthetic import plain


def command(path, receiver, *flags):
    return ["export", path, "--endpoint", receiver.url, "--settle", "0", *flags]


def ids(spans):
    return sorted(span["spanId"] for span in spans)


def test_a_rerun_sends_only_what_is_new_to_that_destination(tmp_path):
    session = plain(tmp_path / "projects")
    with Receiver() as receiver, Receiver() as other:
        otel(*command(session.folder, receiver))
        assert "Nothing new" in otel(*command(session.folder, receiver)).stdout
        session.main.ask()
        session.main.reply()
        otel(*command(session.folder, receiver))
        otel(*command(session.folder, other))
        assert receiver.spans == other.spans == export(session.folder)
        otel(*command(session.folder, other, "--again"))
        otel(*command(session.folder, receiver), env={"OTEL_EXPORTER_OTLP_HEADERS": "X-Scope-OrgID=another"})
        assert receiver.spans == other.spans == export(session.folder) * 2


def test_an_unchanged_session_is_not_read_again(tmp_path):
    old = plain(tmp_path / "projects", 1)
    with Receiver() as receiver:
        otel(*command(old.folder, receiver))
        before, (head, rest) = old.main.path.stat(), old.main.path.read_bytes().split(b"\n", 1)
        old.main.path.write_bytes(head + b"\n" + b"\0" * len(rest))
        os.utime(old.main.path, ns=(before.st_atime_ns, before.st_mtime_ns))
        new = plain(tmp_path / "projects", 2)
        done = otel(*command(old.folder, receiver))
    assert done.returncode == 0
    assert done.stderr == ""
    assert len(receiver.spans) == old.spans + new.spans


def test_since_leaves_out_older_prompts_and_they_stay_owed(tmp_path):
    session = plain(tmp_path / "projects")
    session.time = time.time() - 60
    session.main.ask()
    session.main.reply()
    with Receiver() as receiver:
        otel(*command(session.folder, receiver, "--since", "1h"))
        assert len(receiver.spans) == 2
        otel(*command(session.folder, receiver, "--since", "2001-01-01"))
        assert ids(receiver.spans) == ids(export(session.folder))
        assert otel(*command(session.folder, receiver, "--since", "lately")).returncode == 2


def test_two_exporters_at_once_send_each_span_once(tmp_path):
    sessions = [plain(tmp_path / "projects", seed) for seed in range(400)]
    with Receiver(lambda _: time.sleep(0.2)) as receiver:
        rivals = [
            subprocess.Popen(
                [BIN / "subagent-otel", *command(tmp_path / "projects", receiver)], stdout=subprocess.DEVNULL
            )
            for _ in range(3)
        ]
        assert [rival.wait() for rival in rivals] == [0, 0, 0]
    assert len(set(ids(receiver.spans))) == len(receiver.spans) == sum(session.spans for session in sessions)


@pytest.mark.parametrize("workers", ["1", "2"])
@pytest.mark.parametrize("at_request", [1, 3])
def test_kill_9_loses_nothing_and_repeats_only_the_request_in_flight(tmp_path, at_request, workers):
    for seed in range(600):
        plain(tmp_path / "projects", seed)
    reached = threading.Event()

    def fault(_):
        if sum("traces" in each.path for each in receiver.requests) >= at_request and not reached.is_set():
            reached.set()
            process.kill()

    with Receiver(fault) as receiver:
        arguments = command(tmp_path / "projects", receiver, "--workers", workers)
        process = subprocess.Popen([BIN / "subagent-otel", *arguments], stdout=subprocess.PIPE)
        process.communicate(timeout=60)  # It returns only when the workers, which share the pipe, have gone too.
        assert (process.returncode, otel(*arguments).returncode) == (-9, 0)
    wanted = {span["spanId"]: span for span in export(tmp_path / "projects")}
    assert set(ids(receiver.spans)) == wanted.keys()
    assert all(span == wanted[span["spanId"]] for span in receiver.spans)
    in_flight = [request for request in receiver.requests if "traces" in request.path][at_request - 1]
    assert len(receiver.spans) - len(wanted) <= in_flight.body.count(b"gen_ai.conversation.id")


@pytest.mark.parametrize("trouble", ["unwritable", "full"])
def test_a_bad_disk_stops_no_sending_and_is_told(ledger, trouble):
    ledger.parent.parent.mkdir(parents=True)
    if trouble == "unwritable":
        ledger.parent.touch()
    limit = (0, 0) if trouble == "full" else resource.getrlimit(resource.RLIMIT_FSIZE)
    with Receiver() as receiver:
        done = subprocess.run(
            [BIN / "subagent-otel", *command(output("nested"), receiver)],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
            capture_output=True,
            text=True,
        )
    assert (done.returncode, receiver.spans) == (0, export(output("nested")))
    assert "the next send will repeat this one" in done.stderr


def test_a_damaged_record_is_set_aside_once(tmp_path, ledger):
    run = next(shifted("killed-wait-ceiling", tmp_path / "run", time.time() - 60).glob("stdout.*"))
    write_rows(ledger, ["not a database" * 100])
    with Receiver() as receiver:
        first, second = send(receiver, run), send(receiver, run)
    assert "was damaged, and is set aside" in first.stderr
    assert second.stderr == ""
    assert delivered(receiver) == one_export(run)
    (aside,) = ledger.parent.glob("sent.sqlite.damaged-*")
    assert "not a database" in aside.read_text()


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [(b'"completed"', b'"comp\xffeted\0'), (b'"completed"', b"12345678901"), (b"facts TEXT", b"f\xffcts TEXT")],
    ids=["a row that is no text", "a row of the wrong form", "a table's definition"],
)
def test_damage_that_sqlite_does_not_notice_repeats_once_and_stops_nothing(ledger, sound, damaged):
    with Receiver() as receiver:
        send(receiver, output("nested"))
        ledger.write_bytes(ledger.read_bytes().replace(sound, damaged))
        first = send(receiver, output("nested"))
        second = send(receiver, output("nested"))
    assert first.returncode == 0
    assert "damaged" in first.stderr
    assert "Nothing new" in second.stdout
    assert receiver.spans == export(output("nested")) * 2


def test_a_locked_record_is_told_at_once_and_nothing_is_repeated(ledger):
    with Receiver() as receiver:
        send(receiver, output("nested"))
        with closing(sqlite3.connect(ledger, isolation_level=None)) as other_program:
            other_program.execute("BEGIN EXCLUSIVE")
            locked = send(receiver, output("nested"), output("killed-parent"))
        send(receiver, output("nested"), output("killed-parent"))
    assert locked.returncode == 1
    assert locked.stderr.count("is locked by another program") == 1
    assert delivered(receiver) == one_export(output("nested"), output("killed-parent"))


def test_the_record_holds_no_content_path_or_address(tmp_path, ledger):
    with Receiver() as receiver:
        send(receiver, shifted("killed-parent", tmp_path / "run", time.time()) / "projects", "--content", "full")
    assert [
        words
        for words in (b"SECRET", b"task a", b"127.0.0.1", b"/home/ci", b"projects")
        if words in ledger.read_bytes()
    ] == []
