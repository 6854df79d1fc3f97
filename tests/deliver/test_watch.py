import os
import signal
import time

import pytest

from subagent_otel.read.reader import File, Keep, ParseCache
from tests.deliver.support import watching
from tests.receiver import Answer, Receiver, eventually
from tests.support import export, otel, output, write_rows
from tests.synthetic import USAGE, Session, plain


def begin(projects, seed):
    session = Session(projects, seed, time.time())
    session.main.ask()
    return session


def finish(session):
    session.main.reply()
    session.main.close()
    return session


def sessions_of(receiver):
    return {span["session.id"] for span in receiver.spans}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.no_fork
def test_it_alerts_at_once_and_sends_the_trace_when_it_is_whole(projects, stop):
    with (
        Receiver() as receiver,
        watching("--endpoint", receiver.url, "--webhook", receiver.webhook, stop=stop) as watch,
    ):
        session = begin(projects, 1)
        session.main.spawn("review", background=True).interrupt()
        eventually(lambda: receiver.messages and receiver.points)
        assert receiver.spans == []
        finish(session)
        eventually(lambda: receiver.spans)
    assert receiver.spans == export(projects)
    assert [alert["outcome"] for message in receiver.messages for alert in message["alerts"]] == ["killed"]
    assert '"review" was lost: killed' in watch.said


def test_it_starts_from_now_unless_told_and_a_restart_leaves_no_hole(projects):
    old = plain(projects, 1, start=time.time() - 600)
    old.main.close()
    with Receiver() as receiver:
        with watching("--endpoint", receiver.url):
            new = finish(begin(projects, 2))
            eventually(lambda: receiver.spans)
        between = finish(begin(projects, 3))
        with watching("--endpoint", receiver.url):
            eventually(lambda: between.id in sessions_of(receiver))
        assert sessions_of(receiver) == {new.id, between.id}
        with watching("--endpoint", receiver.url, "--since", "1h"):
            eventually(lambda: old.id in sessions_of(receiver))
    assert len(receiver.spans) == old.spans + new.spans + between.spans


def test_since_the_epoch_is_all_of_history(projects):
    old = plain(projects, 1, start=time.time() - 600)
    old.main.close()
    with Receiver() as receiver, watching("--endpoint", receiver.url, "--since", "1970-01-01T00:00:00Z"):
        eventually(lambda: old.id in sessions_of(receiver))
    assert len(receiver.spans) == old.spans


def test_it_outlasts_an_outage_and_files_that_shrink_or_go(projects):
    cut, gone = begin(projects, 1), begin(projects, 2)
    refused = []

    def outage(request):
        refused.append(request.path)
        return Answer(500)

    with Receiver(outage) as receiver, watching(projects, "--endpoint", receiver.url) as watch:
        for session in (cut, gone):
            session.main.work()
        owed = finish(begin(projects, 3))
        eventually(lambda: "/v1/traces" in refused)
        gone.main.path.unlink()
        cut.main.path.write_bytes(b"")
        cut.counts.clear()
        cut.main.ask()
        finish(cut)
        receiver.fault = lambda _: None
        eventually(lambda: sessions_of(receiver) == {cut.id, owed.id})
    assert len(receiver.spans) == cut.spans + owed.spans
    assert watch.told.count("traces answered HTTP 500") == 1


def test_it_warns_once_of_a_running_agent_that_is_costly_or_idle(projects):
    with Receiver() as receiver, watching("--webhook", receiver.webhook, "--max-agent-cost", "1", "--max-idle", "1s"):
        session = begin(projects, 1)
        agent = session.main.spawn()

        def events():
            return sorted(alert["event"] for message in receiver.messages for alert in message["alerts"])

        eventually(lambda: events() == ["idle"])
        agent.work(usage={"output_tokens": 200_000})
        eventually(lambda: "over_cost" in events())
        agent.work(usage={"output_tokens": 200_000})
        agent.die()
        eventually(lambda: "lost" in events())
    assert events() == ["idle", "lost", "over_cost"]


def test_it_warns_at_each_of_the_guards_limits_and_only_past_it(projects):
    limits = ["--max-agent-tokens", 2 * sum(USAGE.values()), "--max-agent-tool-calls", 2, "--max-agent-repeats", 2]
    with (
        Receiver() as receiver,
        watching("--webhook", receiver.webhook, *map(str, limits), "--max-agent-duration", "1s"),
    ):
        agent = begin(projects, 1).main.spawn()

        def events():
            return sorted(alert["event"] for message in receiver.messages for alert in message["alerts"])

        agent.work()
        agent.work()
        eventually(lambda: events() == ["over_duration"])
        agent.work()
        eventually(lambda: len(events()) == 4)
    assert events() == ["over_duration", "over_repeats", "over_tokens", "over_tool_calls"]


def test_an_agents_cost_counts_over_all_its_runs_as_in_the_gate(projects):
    dear = {"output_tokens": 60_000}  # $0.60
    with Receiver() as receiver, watching("--webhook", receiver.webhook, "--max-agent-cost", "1"):
        session = begin(projects, 1)
        agent = session.main.spawn()
        agent.reply(usage=dear)
        session.main.hand_back(agent)
        session.main.ask()
        session.main.reply(session.main.use("SendMessage", to=agent.id, message="SECRET-MORE"))
        agent.ask(origin={"kind": "coordinator"})
        agent.work(usage=dear)
        (message,) = eventually(lambda: receiver.messages)
    assert [alert["event"] for alert in message["alerts"]] == ["over_cost"]
    assert message["alerts"][0]["cost_usd"] == pytest.approx(1.2)


def test_only_appended_bytes_are_read(tmp_path):
    session, cache = plain(tmp_path, calls=3), ParseCache()
    path = session.main.path

    def steps():
        return len(cache.parse(File.at(str(path)), Keep.LABELS).threads[""])

    before = steps()
    with path.open("r+b") as file:
        file.write(b"\0" * 1000)
    session.main.reply()
    whole = path.read_bytes()
    path.write_bytes(whole[:-50])
    assert steps() == before
    path.write_bytes(whole)
    assert steps() == before + 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "nowhere to send"),
        (["missing", "--max-idle", "1"], "does not exist"),
        ([output("nested"), "--max-idle", "1"], "is the output of claude -p"),
    ],
)
def test_it_refuses_to_start_for_nothing(arguments, words):
    done = otel("watch", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_it_warns_of_an_agent_that_was_stuck_before_it_began_but_not_of_one_whose_process_exited(projects):
    stuck, exited = (Session(projects, seed, time.time() - 600) for seed in (1, 2))
    stuck.main.ask()
    stuck.main.spawn("stuck")
    write_rows(projects.with_name("sessions") / "1.json", [{"pid": os.getpid(), "sessionId": stuck.id}])
    exited.main.ask()
    exited.main.spawn("left", background=True)
    exited.main.close()
    for path in projects.rglob("*.json*"):
        os.utime(path, (time.time() - (590 if stuck.id in str(path) else 0),) * 2)
    with Receiver() as receiver, watching("--webhook", receiver.webhook, "--max-idle", "1m", "--since", "1m"):
        eventually(lambda: receiver.messages)
    assert [alert["description"] for message in receiver.messages for alert in message["alerts"]] == ["stuck"]


def test_a_trace_backend_that_is_down_holds_up_no_gauge(projects, monkeypatch):
    with Receiver(lambda _: Answer(500)) as traces, Receiver() as metrics:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", f"{metrics.url}/v1/metrics")
        with watching("--endpoint", traces.url):
            finish(begin(projects, 1))
            eventually(lambda: traces.requests)
            begin(projects, 2).main.spawn(background=True).interrupt()
            eventually(lambda: [point for point in metrics.points if point.get("outcome") == "killed"])
    assert traces.spans == []


def test_it_tells_once_of_warnings_that_are_alike(projects):
    with Receiver() as receiver, watching("--endpoint", receiver.url) as watch:
        for seed in range(3):
            session = begin(projects, seed)
            session.main.delegate().path.unlink()
            finish(session)
            eventually(lambda session=session: session.id in sessions_of(receiver))
    assert watch.told.count("is missing") == 1
