"""However sends are timed, the calls, dollars and alerts are those of one export at the end."""

import math
import random
import shutil
import subprocess
import time
from itertools import pairwise

import pytest

from subagent_otel.cli import options
from subagent_otel.deliver.destinations.configured import configured
from subagent_otel.deliver.inputs import Look, input_of, load_source
from subagent_otel.deliver.service import deliver
from subagent_otel.settings import Settings
from tests.deliver.support import (
    age,
    alerts,
    append,
    delivered,
    fire,
    hook_event,
    one_export,
    recent,
    register,
    send,
    watching,
    written_in_order,
)
from tests.receiver import Answer, Receiver, eventually
from tests.support import BIN, export, rows, subagents
from tests.synthetic import COST, Session, plain


def test_a_subagent_that_starts_while_a_sender_waits_is_sent(projects):
    first, second = plain(projects, 1, start=time.time() - 90), plain(projects, 2, start=time.time() - 60)
    first.main.close()

    def fault(request):
        if "traces" in request.path and second.counts["runs"] == 1:
            second.main.ask()
            second.main.delegate()
            second.main.reply()
            second.main.close()
            return Answer(429, (("retry-after", "1"),))
        return None

    with Receiver(fault) as receiver:
        assert send(receiver, projects).returncode == 0
    assert len(receiver.spans) == first.spans + second.spans


def test_a_sender_looks_at_the_files_once_it_has_the_lock(projects):
    first, second = plain(projects, 1), plain(projects, 2)
    first.main.close()

    def fault(request):
        if "traces" in request.path and not waiting:
            command = [BIN / "subagent-otel", "export", second.main.path, "--endpoint", receiver.url]
            waiting.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True))
            waiting.append(waiting[0].stderr.readline())
            second.main.ask()
            second.main.delegate()
            second.main.reply()
            second.main.close()

    waiting = []
    with Receiver(fault) as receiver:
        send(receiver, first.main.path)
        waiting[0].communicate()
    assert waiting[1].startswith("Waiting for another process")
    assert len(receiver.spans) == first.spans + second.spans


def test_watch_sends_the_last_prompt_of_an_open_terminal(projects):
    with Receiver() as receiver, watching("--endpoint", receiver.url):
        session = plain(projects, start=time.time(), entrypoint="cli")
        register(projects, session.id)
        eventually(lambda: receiver.spans and receiver.points)
    assert receiver.spans == export(projects)


def test_the_hook_sends_the_last_prompt_of_an_open_terminal(projects):
    session = plain(projects, start=time.time(), entrypoint="cli")
    register(projects, session.id)
    age(projects, 2)
    with Receiver() as receiver:
        fire(hook_event("Stop", session.main.path), "--endpoint", receiver.url)
        eventually(lambda: receiver.spans and receiver.points)
    assert receiver.spans == export(projects)


def test_a_session_that_was_silent_for_an_hour_goes_on_with_no_false_alert(projects):
    session = Session(projects, start=time.time() - 7200)
    session.main.ask()
    agent = session.main.spawn()
    agent.work()
    age(projects, 7000)
    with Receiver() as receiver:
        send(receiver, projects)
        assert [span["claude.agent.outcome"] for span in subagents(receiver.spans)] == ["unfinished"]
        agent.work()
        agent.reply()
        session.main.hand_back(agent)
        session.main.delegate()
        session.main.reply()
        session.main.close()
        send(receiver, projects)
    assert delivered(receiver) == one_export(projects)


def test_export_says_when_silence_alone_alerts_nobody_and_how_to_alert(projects):
    session = Session(projects, start=time.time() - 7200)
    session.main.ask()
    session.main.spawn().work()
    age(projects, 7000)
    with Receiver() as receiver:
        assert "Nobody was alerted of 1 unfinished subagent" in send(receiver, projects).stderr
        assert send(receiver, projects, "--settle", "0").stderr == ""
    assert [alert["outcome"] for alert in alerts(receiver)] == ["unfinished"]


def test_silence_is_a_loss_where_a_process_would_have_been_seen(projects):
    session = Session(projects, start=time.time() - 7200)
    session.main.ask()
    session.main.spawn().work()
    age(projects, 7000)
    register(projects, "another-session")
    with Receiver() as receiver:
        send(receiver, projects)
    assert [alert["outcome"] for alert in alerts(receiver)] == ["unfinished"]


@pytest.mark.parametrize("entrypoint", ["cli", "sdk-cli"])
def test_a_total_that_comes_later_makes_up_the_difference(projects, entrypoint):
    session = plain(projects, start=time.time() - 60, entrypoint=entrypoint)
    age(projects, 30)
    with Receiver() as receiver:
        send(receiver, projects)
        assert len(receiver.spans) == session.spans
        session.main.close(calls=3, cost=7 * COST)
        send(receiver, projects)
        assert "Nothing new" in send(receiver, session.main.path).stdout
    assert delivered(receiver) == one_export(projects)
    assert delivered(receiver)["dollars"] == pytest.approx(7 * COST)


def test_sending_again_after_late_work_adds_nothing_to_the_dashboard(projects):
    session = plain(projects, start=time.time() - 60)
    age(projects, 30)
    with Receiver() as receiver:
        send(receiver, projects)
        assert receiver.points
        session.main.work()
        session.main.reply()
        session.main.close()
        send(receiver, projects)
        send(receiver, projects, "--again")
        assert "Nothing new" in send(receiver, session.main.path).stdout
    assert len(receiver.spans) == 2 * session.spans
    assert delivered(receiver)["gauge dollars"] == pytest.approx(4 * COST)


def test_calls_that_an_earlier_export_left_out_can_follow(tmp_path):
    folder = recent(tmp_path, "killed-parent")
    with Receiver() as receiver:
        send(receiver, folder / "projects", "--detail", "agents")
        send(receiver, folder / "projects")
    assert delivered(receiver) == one_export(folder / "projects")


@pytest.mark.parametrize("name", ["forked-session", "forked-after-compact"])
def test_a_fork_counts_once_after_its_original_is_cleaned_up(tmp_path, name):
    folder = recent(tmp_path, name)
    wanted = one_export(folder / "projects")
    original = next(folder.glob(f"projects/*/{rows(folder / 'stdout.jsonl')[-1]['session_id']}.jsonl"))
    with Receiver() as receiver:
        send(receiver, original)
        original.unlink()
        shutil.rmtree(original.with_suffix(""), ignore_errors=True)
        send(receiver, folder / "projects")
    assert delivered(receiver) == wanted


class AsWatchReads:
    """`export` waits a moment for the next line where one is due, and here none can come meanwhile."""

    queue = None

    def __init__(self, reader, folder):
        self._reader = reader
        self._folder = folder

    def look(self, _is_done):
        return Look([input_of(source) for source in self._reader.find_below(str(self._folder)).sources])

    def load(self, source):
        return load_source(self._reader, source)


def replay_with_a_delivery_at_every_line(name, tmp_path, seed=0):
    """In process, since there are hundreds of cuts. Each is made to look as if it had been quiet for some time."""
    whole, projects = recent(tmp_path, name), tmp_path / "growing/projects"
    quiet = random.Random(seed)
    registrations = [register(projects, path.stem) for path in whole.glob("projects/*/*.jsonl")]
    reader = options.reader(Settings())
    with Receiver() as receiver:
        destinations = configured(Settings(endpoint=receiver.url, webhook=receiver.webhook), {})
        for (clock, path, row), (next_clock, *_) in pairwise([*written_in_order(whole), (math.inf,)]):
            append(projects / path.relative_to(whole / "projects"), row)
            age(projects, quiet.choice([0, 10, 200]) if next_clock - clock > 0.05 else 0)
            deliver(AsWatchReads(reader, projects), destinations)
        for registration in registrations:
            registration.unlink()
        early = len(receiver.spans)
        assert send(receiver, projects, "--settle", "0").returncode == 0
    return delivered(receiver), one_export(whole / "projects"), early


@pytest.mark.parametrize("name", ["interactive-session", "interactive-teams", "background-shell-fails"])
def test_a_delivery_at_every_line_sends_what_one_export_at_the_end_does(tmp_path, name):
    got, wanted, early = replay_with_a_delivery_at_every_line(name, tmp_path)
    assert got == wanted
    assert early > 0
