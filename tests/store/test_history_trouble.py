"""A history that is locked, damaged, too new or out of room stops nothing, and is never replaced."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.receiver import eventually
from tests.store.support import EVER, HISTORY, PROJECTS, another_prompt, rows, sql, titles, with_agents
from tests.support import BIN, gate, otel, output
from tests.view.support import page_data

SHOW = [BIN / "subagent-otel", "show", *EVER, "--json"]


@pytest.fixture
def stored():
    """One session is only in the history, and one is only on disk."""
    with_agents("stored")
    rows()
    shutil.rmtree(PROJECTS)
    with_agents("new", seed=1, start=2e9)


def shown(done):
    assert done.returncode == 0, done.stderr
    return [row["description"] for row in json.loads(done.stdout)["rows"] if row["description"]]


def garbage():
    HISTORY.write_bytes(b"not a database" * 1000)


def cut_short():
    os.truncate(HISTORY, HISTORY.stat().st_size // 2)


def overwritten_inside():
    with HISTORY.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * (HISTORY.stat().st_size - 4096))


def of_a_later_version():
    sql("PRAGMA user_version = 2")


def of_another_program():
    HISTORY.unlink()
    sql("CREATE TABLE theirs (row)")


def with_a_damaged_definition():
    HISTORY.write_bytes(HISTORY.read_bytes().replace(b"CREATE TABLE sessions", b"CREATE T\xffBLE sessions"))


@pytest.mark.parametrize(
    "harm", [garbage, cut_short, overwritten_inside, with_a_damaged_definition, of_a_later_version, of_another_program]
)
def test_one_that_cannot_be_read_is_left_as_it_is(harm, stored):
    harm()
    before = HISTORY.read_bytes()
    done = otel("show", *EVER, "--json")
    assert shown(done) == ["new"]
    assert HISTORY.name in done.stderr
    assert gate("--suggest").returncode == 0
    assert gate(output("nested")).returncode == 0
    assert HISTORY.read_bytes() == before


def test_a_page_says_that_it_lacks_the_history(stored):
    garbage()
    assert "could not be" in json.dumps(page_data(otel("show", *EVER, "--html", "-").stdout))


def test_one_damaged_session_hides_no_other(stored):
    rows()
    with_agents("last", seed=2, start=3e9)
    sql("DELETE FROM cache")
    sql("UPDATE prompts SET form = x'00'")
    done = otel("show", *EVER, "--json")
    assert shown(done) == ["new", "last"]
    assert "is damaged in the history" in done.stderr


def test_a_damaged_cache_is_made_again(stored):
    rows()
    sql("UPDATE cache SET data = x'c1'")
    assert titles() == ["stored", "new"]


def test_a_cache_that_is_damaged_and_still_decodes_is_made_again(stored):
    rows()
    for row, data in sql("SELECT rowid, data FROM cache"):
        sql("UPDATE cache SET data = ? WHERE rowid = ?", data.replace(b"stored", b"st0red"), row)
    assert titles() == ["stored", "new"]


@pytest.mark.parametrize(("mode", "expected"), [("NORMAL", ["stored", "new"]), ("EXCLUSIVE", ["new"])])
def test_a_lock_is_not_waited_for(mode, expected, stored):
    with closing(sqlite3.connect(HISTORY, isolation_level=None)) as connection:
        connection.execute(f"PRAGMA locking_mode = {mode}")
        connection.execute("BEGIN EXCLUSIVE")
        done = otel("show", *EVER, "--json")
    assert shown(done) == expected
    assert "locked" in done.stderr
    assert titles() == ["stored", "new"]


@pytest.mark.parametrize("room", [0, 40_000], ids=["none at all", "too little"])
def test_a_full_disk_changes_no_answer(room, stored):
    resource = pytest.importorskip("resource")
    with_agents(*["more"] * 50, seed=2, start=3e9)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(SHOW, capture_output=True, text=True, preexec_fn=limit_files, env=env)
    assert shown(done) == ["stored", "new", *["more"] * 50]
    assert "cannot be written" in done.stderr
    assert titles() == shown(done)


def test_a_folder_that_cannot_be_made_stops_nothing():
    with_agents("new")
    open(".local", "w").close()
    assert shown(otel("show", *EVER, "--json")) == ["new"]


@pytest.mark.skipif(sys.platform == "win32", reason="Its folder is private there.")
def test_only_the_user_can_read_it(stored):
    HISTORY.chmod(0o644)
    rows()
    with closing(sqlite3.connect(HISTORY)) as connection:
        connection.execute("SELECT * FROM sessions")
        modes = {path.name: path.stat().st_mode & 0o777 for path in HISTORY.parent.iterdir()}
    assert modes == {"history.sqlite": 0o600, "history.sqlite-wal": 0o600, "history.sqlite-shm": 0o600}


def many_sessions():
    """Enough for several transactions."""
    for seed in range(150):
        with_agents(f"task {seed}", seed=10 + seed, start=1.7e9 + seed)
    return [f"task {seed}" for seed in range(150)]


def test_writers_at_once_lose_nothing():
    expected = many_sessions()
    writers = [subprocess.Popen(SHOW, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    answers = {writer.communicate()[0] for writer in writers}
    assert len(answers) == 1
    shutil.rmtree(PROJECTS)
    assert titles() == expected


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGKILL.")
def test_a_writer_that_is_killed_loses_nothing(stored):
    expected = ["stored", "new", *many_sessions()]
    log = HISTORY.with_name("history.sqlite-wal")
    with subprocess.Popen(SHOW, stdout=subprocess.DEVNULL) as writer:
        eventually(lambda: writer.poll() is not None or (log.exists() and log.stat().st_size))
        writer.send_signal(signal.SIGKILL)
    assert sql("PRAGMA integrity_check") == [("ok",)]
    rows()
    shutil.rmtree(PROJECTS)
    assert sorted(titles()) == sorted(expected)


@pytest.mark.parametrize("part", [(1, 2), (2, 4), (3, 6)], ids=["start", "middle", "end"])
def test_damage_to_a_transcript_takes_nothing_from_the_history(part):
    session = with_agents("first")
    another_prompt(session, "second")
    another_prompt(session, "third")
    expected = rows()
    data = bytearray(session.main.path.read_bytes())
    start, end = (len(data) * sixths // 6 for sixths in part)
    data[start:end] = bytes(end - start)
    session.main.path.write_bytes(data)
    assert rows() == expected
    session.main.write({})
    another_prompt(session, "later")
    assert titles() == ["first", "second", "third", "later"]
