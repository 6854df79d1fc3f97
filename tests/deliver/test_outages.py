"""Backends that refuse, stall or are slow. Nothing is lost, and nothing holds up what can go."""

import subprocess
import threading
import time

import grpc
import psutil
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from subagent_otel import api
from subagent_otel.deliver.alerts import Alert
from subagent_otel.deliver.messages import message
from tests.deliver.support import age, alerts, delivered, hook_event, one_export, send, watching
from tests.receiver import Answer, GrpcReceiver, Receiver, eventually
from tests.support import BIN, otel, output
from tests.synthetic import Session, plain

DAY = 86400
NOBODY = "A killed subagent can alert nobody"


def with_a_kill(projects, seed=0, ago=60):
    session = Session(projects, seed, time.time() - ago)
    session.main.ask()
    session.main.spawn(background=True).interrupt()
    session.main.reply()
    session.main.close()
    age(session.folder, ago)
    return session


def refusing(words, answer):
    return lambda request: answer if words.encode() in request.body else None


def of_path(words, answer):
    return lambda request: answer if words in request.path else None


@pytest.fixture
def released():
    """A fault that waits for it hangs until the test ends."""
    event = threading.Event()
    yield event
    event.set()


@pytest.mark.parametrize(
    ("kind", "answer"), [(Receiver, Answer(400)), (GrpcReceiver, (grpc.StatusCode.INVALID_ARGUMENT, ()))]
)
def test_a_trace_that_is_refused_is_named_and_holds_up_no_other(projects, kind, answer):
    sessions = [with_a_kill(projects, seed) for seed in range(9)]
    bad = sessions.pop(3)
    with kind(refusing(bad.id, answer)) as receiver:
        done = otel(
            "export",
            projects,
            "--endpoint",
            receiver.url,
            "--protocol",
            "grpc" if kind is GrpcReceiver else "http/protobuf",
        )
    assert done.returncode == 1
    assert f"refused {bad.spans} spans of trace" in done.stderr
    assert f"(session {bad.id})" in done.stderr
    assert len(receiver.spans) == sum(session.spans for session in sessions)
    assert {point["session.id"] for point in receiver.points} == {session.id for session in sessions}


def test_one_span_that_is_refused_takes_no_other_with_it(projects):
    session = plain(projects, calls=20)
    session.main.reply(id="msg_unwelcome")
    session.main.close()
    with Receiver(refusing("msg_unwelcome", Answer(400))) as receiver:
        assert "refused 1 span of trace" in send(receiver, projects).stderr
    assert len(receiver.spans) == session.spans - 1


def test_traces_that_are_refused_while_others_are_taken_are_sent_again_only_on_request(projects):
    bad = [with_a_kill(projects, seed).id.encode() for seed in range(5)][1:3]
    with Receiver(
        lambda request: Answer(400) if "/v1/" in request.path and any(id in request.body for id in bad) else None
    ) as receiver:
        assert "--retry-refused" in send(receiver, projects).stderr
        asked = len(receiver.requests)
        assert send(receiver, projects).returncode == 0
        assert len(receiver.requests) == asked
        receiver.fault = lambda _: None
        send(receiver, projects, "--retry-refused")
    assert delivered(receiver) == one_export(projects)


def test_what_is_refused_three_times_is_sent_again_only_on_request(projects):
    session = plain(projects)
    session.main.close()
    with Receiver(lambda request: Answer(400) if "traces" in request.path and request.body else None) as receiver:
        assert [send(receiver, projects).returncode for _ in range(4)] == [1, 1, 1, 0]
        receiver.fault = lambda _: None
        assert send(receiver, projects, "--retry-refused").returncode == 0
    assert delivered(receiver) == one_export(projects)


def test_a_backend_that_refuses_everything_is_not_asked_for_each_trace(projects):
    for seed in range(20):
        with_a_kill(projects, seed)
    with Receiver(of_path("/v1/", Answer(400))) as receiver:
        assert send(receiver, projects).returncode == 1
        assert len(receiver.requests) == 5
        receiver.fault = lambda _: None
        send(receiver, projects)
    assert delivered(receiver) == one_export(projects)


def test_progress_within_one_large_prompt_is_kept(projects):
    session = plain(projects, calls=2000)
    session.main.close()

    def every_third(request):
        if "traces" in request.path and sum("traces" in each.path for each in receiver.requests) % 3 == 0:
            return Answer(500)
        return None

    with Receiver(every_third) as receiver:
        eventually(lambda: send(receiver, projects).returncode == 0)
    assert len(receiver.requests) > len(receiver.taken)
    assert len(receiver.spans) == session.spans


def test_a_backend_that_is_slower_than_the_timeout_is_given_longer_the_next_time(projects):
    session = plain(projects)
    session.main.close()
    env = {"OTEL_EXPORTER_OTLP_TIMEOUT": "500", "OTEL_METRICS_EXPORTER": "none"}
    with Receiver(lambda _: time.sleep(0.8)) as receiver:
        assert [send(receiver, projects, env=env).returncode for _ in range(3)] == [1, 0, 0]
    assert len(receiver.requests) == 2


def test_a_partial_success_that_begins_as_json_does_is_read_as_protobuf():
    reply = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "x" * 119})
    assert reply.SerializeToString().startswith(b"\n{")
    answer = Answer(200, (("content-type", "application/x-protobuf"),), reply.SerializeToString())
    with Receiver(of_path("traces", answer)) as receiver:
        assert "rejected 1 of" in send(receiver, output("nested")).stderr


def test_gauges_stay_owed_while_the_endpoint_takes_only_traces(projects):
    with_a_kill(projects)
    with Receiver(of_path("metrics", Answer(404))) as receiver:
        for _ in range(2):
            done = otel("export", projects, "--endpoint", receiver.url)
            assert done.returncode == 0
            assert NOBODY in done.stderr
        receiver.fault = lambda _: None
        assert send(receiver, projects).stderr == ""
    assert delivered(receiver) == one_export(projects)


@pytest.mark.parametrize("cause", ["OTEL_METRICS_EXPORTER", "takes no metrics"])
def test_each_command_says_when_a_kill_can_reach_nobody(projects, monkeypatch, cause):
    with_a_kill(projects)
    with Receiver(of_path("metrics", Answer(404))) as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        if cause == "OTEL_METRICS_EXPORTER":
            monkeypatch.setenv(cause, "none")
        with watching("--since", "1h") as watch:
            by_watch = watch.stderr.readline()
        said = [
            by_watch,
            otel("export", projects).stderr,
            otel("doctor").stdout,
            *api.export(api.load(projects)).warnings,
        ]
        assert [NOBODY in each and cause in each for each in said] == [True] * 4
        assert NOBODY not in otel("export", projects, "--webhook", receiver.webhook).stderr


def test_what_is_owed_stays_owed_however_long_an_outage_lasts(projects, monkeypatch):
    with_a_kill(projects)
    with Receiver(lambda _: Answer(401)) as receiver:
        monkeypatch.setenv("SUBAGENT_OTEL_WEBHOOK", receiver.webhook)
        with pytest.raises(api.Problem):
            api.export(api.load(projects), endpoint=receiver.url)
        receiver.fault = lambda _: None
        later = time.time() + 3 * DAY
        monkeypatch.setattr(time, "time", lambda: later)
        api.export(api.load(projects), endpoint=receiver.url)
    assert [alert["outcome"] for alert in alerts(receiver)] == ["killed"]
    assert [point["late"] for point in receiver.points if "cause" in point] == ["true"]


def test_a_backend_that_hangs_holds_up_neither_the_webhook_nor_the_gauges(projects, released):
    with_a_kill(projects)
    with Receiver(lambda request: ("traces" in request.path and released.wait()) or None) as receiver:
        command = [BIN / "subagent-otel", "export", projects, "--endpoint", receiver.url, "--webhook", receiver.webhook]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                eventually(lambda: receiver.messages and receiver.points, seconds=9)
            finally:
                process.kill()


def test_a_server_error_from_the_webhook_is_tried_again_at_once(projects):
    with_a_kill(projects)
    answers = [Answer(500)]
    with Receiver(lambda request: answers.pop() if answers and "hook" in request.path else None) as receiver:
        assert send(receiver, projects).returncode == 0
    assert len(alerts(receiver)) == 1


@pytest.mark.parametrize(
    ("host", "has_a_card"),
    [("prod-7.westus.logic.azure.com", True), ("x.api.powerplatform.com:443", True), ("hooks.slack.com", False)],
)
def test_teams_is_sent_a_card_in_which_a_title_stays_text(host, has_a_card):
    blank = Alert._make([""] * len(Alert._fields))
    body = message([blank._replace(event="lost", summary="[x](y) was lost", cost_usd=None)], f"https://{host}/path")
    assert ("attachments" in body) is has_a_card
    if has_a_card:
        _, line = body["attachments"][0]["content"]["body"]
        assert line["type"] == "RichTextBlock"
        assert line["inlines"][0]["text"].startswith("[x](y) was lost")


def test_a_long_retry_after_is_kept_to_and_holds_up_nobody(projects):
    with_a_kill(projects)
    with Receiver(of_path("traces", Answer(429, (("retry-after", "200"),)))) as receiver:
        first, second = send(receiver, projects), send(receiver, projects)
    assert "HTTP 429, and asked for a pause until" in first.stderr
    assert second.returncode == 1
    assert [request.path for request in receiver.requests].count("/v1/traces") == 1
    assert len(alerts(receiver)) == 1


def test_hooks_do_not_pile_up_while_an_endpoint_hangs(projects, released):
    session = with_a_kill(projects)

    def senders():
        alive = [each.info for each in psutil.process_iter(["cmdline", "status"])]
        return [each for each in alive if receiver.url in (each["cmdline"] or ()) and each["status"] != "zombie"]

    with Receiver(lambda request: None if "hook" in request.path else released.wait() and None) as receiver:
        flags = ["--endpoint", receiver.url, "--webhook", receiver.webhook]
        for _ in range(8):
            otel(
                "hook",
                *flags,
                stdin=hook_event("SubagentStop", session.main.path),
                env={"OTEL_METRICS_EXPORTER": "none"},
            )
        eventually(lambda: receiver.messages and len(senders()) == 2, seconds=9)
        released.set()
        eventually(lambda: not senders())
    assert len(receiver.spans) == session.spans
