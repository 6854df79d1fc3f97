"""What one more tool call costs `watch` and the hook, with little history and with much.

The figures are CPU time, bytes read and memory, of the whole process. Each case has a home folder of its own.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

import psutil

from benchmarks.history import Writer
from benchmarks.measure import once
from subagent_otel.cli.wake import EVENT
from tests.deliver.support import age, hook_event, register
from tests.receiver import Receiver, eventually
from tests.support import BIN
from tests.synthetic import Session, plain

CALLS = 30
HOOKS = 5
DAY = 86400


class Cost(NamedTuple):
    seconds: float
    read: float
    mebibytes: float = 0.0

    @staticmethod
    def so_far(process):
        read = process.io_counters().read_chars if sys.platform == "linux" else 0
        return Cost(sum(process.cpu_times()[:2]), read)

    def __str__(self):
        return f"{self.seconds * 1000:,.0f} ms, {self.read / 1e6:,.2f} MB read, {self.mebibytes:.0f} MiB"


def session_of(projects, prompts):
    """Each prompt has a tool call, and every tenth a subagent too."""
    session = Session(projects, 10**6, time.time() - 3600, entrypoint="cli")
    for number in range(prompts):
        session.main.ask()
        session.main.work()
        if number % 10 == 0:
            session.main.delegate()
        session.main.reply()
    return session


def realistic(projects, prompts):
    return Writer(projects, 1, start=time.time() - 3600, entrypoint="cli").prompts(prompts, 1)


def among(projects, sessions, output="", has_a_compacted_fork=False):
    for seed in range(sessions - 1):
        other = Session(projects, seed)
        other.main.ask()
        other.main.work(output)
        other.main.reply()
        other.main.close()
    if has_a_compacted_fork:
        fork = Session(projects, sessions)
        fork.main.line("system", subtype="compact_boundary")
        plain(projects, sessions).main.close()
    age(projects, 2 * DAY)
    return session_of(projects, 3)


CASES = {
    "A session of 3 prompts, and of 3,000": (
        lambda projects: session_of(projects, 3),
        lambda projects: session_of(projects, 3000),
    ),
    "A session of 3 prompts of 50 calls and a subagent, and of 200 (108 MB)": (
        lambda projects: realistic(projects, 3),
        lambda projects: realistic(projects, 200),
    ),
    "A project of 200 MB, and the same with a file that starts at a compaction": (
        lambda projects: among(projects, 100, "x" * 2_000_000),
        lambda projects: among(projects, 100, "x" * 2_000_000, has_a_compacted_fork=True),
    ),
    "A project of 200 sessions, and of 20,000": (
        lambda projects: among(projects, 200),
        lambda projects: among(projects, 20_000),
    ),
}


def one_more_prompt(session):
    """It is dated so that its quiet time has passed, and no hook waits for that."""
    session.time = time.time()
    session.main.ask()
    session.main.work()
    session.main.reply()
    os.utime(session.main.path, (time.time() - 10,) * 2)


def sender_of(session, flags, env):
    variables = [f"{name}={value}" for name, value in (env | {EVENT: hook_event("Stop", session.main.path)}).items()]
    return [shutil.which("env"), "-i", *variables, sys.executable, "-P", "-m", "subagent_otel.cli.hook", *flags]


def hook_once(session, flags, env):
    one_more_prompt(session)
    with psutil.Popen(sender_of(session, flags, env)) as sender:
        os.waitid(os.P_PID, sender.pid, os.WEXITED | os.WNOWAIT)  # Its counters go when it is waited for.
        return Cost.so_far(sender)


def of_the_hook(session, flags, env):
    hook_once(session, flags, env)  # The first has everything to read.
    costs = [hook_once(session, flags, env) for _ in range(HOOKS)]
    seconds, read, _ = map(statistics.median, zip(*costs, strict=True))
    one_more_prompt(session)
    return Cost(seconds, read, once(sender_of(session, flags, env)).mebibytes)


def is_idle(process):
    before = Cost.so_far(process)
    time.sleep(1)
    return Cost.so_far(process).seconds - before.seconds < 0.03


def of_watch(session, flags, env):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([BIN / "subagent-otel", "watch", *flags], env=env, **quiet) as watch:
        try:
            session.time = time.time()
            session.main.ask()
            eventually(lambda: is_idle(watch), seconds=300)
            before = Cost.so_far(watch)
            for _ in range(CALLS):
                session.main.work()
                time.sleep(0.5)
            eventually(lambda: is_idle(watch), seconds=300)
            after = Cost.so_far(watch)
            mebibytes = watch.memory_info().rss / (1 << 20)
        finally:
            watch.terminate()
    session.main.reply()
    return Cost((after.seconds - before.seconds) / CALLS, (after.read - before.read) / CALLS, mebibytes)


def measure(home, write):
    projects = home / ".claude/projects"
    session = write(projects)
    register(projects, session.id)
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "HOME": str(home)}
    with Receiver() as receiver:
        flags = ["--endpoint", receiver.url, "--webhook", receiver.webhook, "--since", "1d"]
        hook = of_the_hook(session, flags, env)
        watch = of_watch(session, flags, env)
        hook_once(session, flags, env)
    if len(receiver.spans) != session.spans:
        sys.exit(f"{len(receiver.spans)} spans arrived, where {session.spans} were due")
    shutil.rmtree(home)
    return {"`watch`": watch, "The hook's sender": hook}


def print_table(scratch):
    print("\n| One more tool call | Costs | With the first | With the second | Ratio |")
    print("| --- | --- | --- | --- | --- |")
    for title, writers in CASES.items():
        little, much = (measure(scratch / "growth", write) for write in writers)
        for who in little:
            ratio = much[who].seconds / little[who].seconds
            print(f"| {title} | {who} | {little[who]} | {much[who]} | {ratio:.1f}x |", flush=True)
