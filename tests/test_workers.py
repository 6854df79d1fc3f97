"""A large input is shared out among forks, where that is safe. The answers are those of one process."""

import pickle
import sys

import pytest

from subagent_otel import api
from subagent_otel.read import reader
from tests.receiver import Receiver
from tests.support import A_THREAD, RECORDINGS, run
from tests.synthetic import Session

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has a fork that is safe.")
CALLS = 2000
# It has no main guard.
SCRIPT = """
import os, sys
{first}
from subagent_otel.api import export, load
forks = []
os.register_at_fork(before=lambda: forks.append(1))
invocations = load(sys.argv[1])
print(len(forks))
forks.clear()
export(invocations, out="out.jsonl")
print(len(forks))
"""


def write_session(projects, seed, prompts):
    session = Session(projects, seed)
    for _ in range(prompts):
        session.main.ask()
        agent = session.main.spawn()
        for _ in range(CALLS // 10):
            agent.work("x" * 10_000)
        agent.interrupt()
        session.main.reply()
    return session


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    write_session(folder / "one", 0, prompts=10)
    for seed in range(5):
        write_session(folder / "several", seed, prompts=2)
    return folder


def script(home, path, first="", workers="2"):
    """How often it forked to load and to export, and what it wrote."""
    (home / "script.py").write_text(SCRIPT.format(first=first))
    done = run("python", home / "script.py", path, env={"SUBAGENT_OTEL_WORKERS": workers})
    assert done.returncode == 0, done.stderr
    return [int(line) for line in done.stdout.split()], (home / "out.jsonl").read_bytes()


@pytest.mark.parametrize("shape", ["one", "several"])
def test_the_api_forks_only_in_a_program_with_no_threads(home, inputs, shape):
    forks, written = script(home, inputs / shape)
    forks_with_a_thread, written_with_a_thread = script(home, inputs / shape, first=A_THREAD)
    assert all(forks)
    assert forks_with_a_thread == [0, 0]
    assert written.count(b'"chat ') > CALLS
    assert written == written_with_a_thread


def test_one_worker_means_no_fork(home, inputs):
    forks, _ = script(home, inputs / "one", workers="1")
    assert forks == [0, 0]


def test_the_api_works_where_there_are_no_semaphores(home, inputs):
    forks, written = script(home, inputs / "several", first="sys.modules['multiprocessing.synchronize'] = None")
    assert all(forks)
    assert written.count(b'"chat ') > CALLS


TROUBLE = """
import asyncio, atexit, os, signal
from multiprocessing.connection import Connection
from subagent_otel import workers
parent, fork, send, forks = os.getpid(), os.fork, Connection._send, []

def fork_once():
    forks.append(1)
    if len(forks) > 1:
        raise BlockingIOError
    return fork()

def die_in_mid_result(self, data):
    if os.getpid() != parent and len(data) > 50_000:
        send(self, bytes(data)[:1000])
        os.kill(os.getpid(), signal.SIGKILL)
    send(self, data)

def main(*signals):
    def work(task):
        for number in signals if os.getpid() != parent else ():
            os.kill(os.getpid(), number)
        return str(task) * 50_000
    print(*(result[0] for result in workers.shared_out(work, range(6), lambda _: 1 << 30, 3)))

async def with_handlers():
    for number in signal.SIGHUP, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, print, "The program was signalled.")
    main(signal.SIGHUP, signal.SIGTERM)
    await asyncio.sleep(0.01)
"""


@pytest.mark.parametrize(
    "trouble",
    [
        "main(signal.SIGKILL)",
        "Connection._send = die_in_mid_result; main()",
        "os.fork = fork_once; main()",
        "atexit.register(main)",
        "signal.signal(signal.SIGTERM, lambda *_: print('Cleaning up.', flush=True)); main(signal.SIGTERM)",
        "asyncio.run(with_handlers())",
        "os.register_at_fork(after_in_child=lambda: os.kill(os.getpid(), signal.SIGINT)); main()",
    ],
)
def test_trouble_with_a_worker_changes_nothing_for_the_program(trouble):
    done = run("python", "-c", TROUBLE + trouble, timeout=30)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 1 2 3 4 5\n", "")


DIVISION = """
from subagent_otel import workers
try:
    workers.shared_out(lambda task: 1 / task, [2, 1, 0], lambda _: 1 << 30, 3)
except ZeroDivisionError:
    print("caught")
"""


def test_an_error_in_a_worker_is_raised_in_the_program_alone():
    done = run("python", "-c", DIVISION)
    assert (done.returncode, done.stdout, done.stderr) == (0, "caught\n", "")


def test_one_large_session_is_sent_whole_and_once(inputs):
    with Receiver() as receiver:
        for _ in range(2):
            run(
                "subagent-otel", "export", inputs / "one", "--settle", "0", "--workers", "2", "--endpoint", receiver.url
            )
    ids = [span["spanId"] for span in receiver.spans if span["name"].startswith("execute_tool")]
    assert len(ids) == CALLS
    assert len(set(ids)) == CALLS


def test_a_files_log_says_the_same_after_it_has_passed_between_processes(monkeypatch):
    folders = [path for path in RECORDINGS.iterdir() if path.is_dir()]
    wanted = [api.load(folder) for folder in folders]
    monkeypatch.setattr(reader, "shared_out", lambda work, files, *_: pickle.loads(pickle.dumps([*map(work, files)])))
    assert [api.load(folder) for folder in folders] == wanted
