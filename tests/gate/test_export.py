import threading
import time

import pytest

from tests.gate.support import fake_claude
from tests.receiver import Answer, Receiver
from tests.support import gate, output, recording, shifted, subagents

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PIPELINE = {
    "TRACEPARENT": f"00-{TRACE}-{SPAN}-01",
    "GITHUB_ACTIONS": "true",
    "GITHUB_WORKFLOW": "Review",
    "GITHUB_SHA": "a" * 40,
    "RECORDING": str(recording("killed-parent")),
}
RUNS = [("nested", 0), ("killed-parent", 1)]


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_lost_run_is_sent_and_joins_the_pipelines_trace(home, wrapped):
    run = ["--", fake_claude(home / "bin"), "-p", "review"] if wrapped else [output("killed-parent")]
    with Receiver() as receiver:
        done = gate("--export", *run, env=PIPELINE | {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url})
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, f"Exported trace {TRACE}.")
    assert [span["claude.agent.outcome"] for span in subagents(receiver.spans)] == ["killed"]
    (root,) = [span for span in receiver.spans if span.get("parentSpanId") == SPAN]
    resource = root["resource"]
    assert (resource["cicd.pipeline.name"], resource["vcs.ref.head.revision"]) == ("Review", "a" * 40)


def test_with_only_a_webhook_it_tells_of_the_alert(home):
    run = shifted("killed-budget", home / "run", time.time() - 60)
    with Receiver() as receiver:
        done = gate("--export", run / "stdout.jsonl", env={"SUBAGENT_OTEL_WEBHOOK": receiver.webhook})
    assert len(receiver.messages) == 1
    assert done.stderr.splitlines()[-1] == "Posted 1 alert to the webhook."


def test_nothing_is_sent_without_the_flag():
    with Receiver() as receiver:
        assert gate(output("nested"), env={"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}).returncode == 0
    assert receiver.requests == []


def warns_and_keeps_the_verdict(name, code, endpoint, *flags):
    done = gate(output(name), "--export", *flags, env={"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint})
    assert (done.returncode, done.stdout) == (code, gate(output(name)).stdout)
    assert done.stderr.splitlines()[-1].startswith("warning: the export failed, which changes no verdict.")
    return done.stderr


@pytest.mark.parametrize(("name", "code"), RUNS)
def test_with_no_endpoint(name, code):
    assert "Set OTEL_EXPORTER_OTLP_ENDPOINT." in warns_and_keeps_the_verdict(name, code, "")


@pytest.mark.parametrize(("name", "code"), RUNS)
def test_with_an_endpoint_that_refuses(name, code):
    with Receiver(lambda request: Answer(401)) as receiver:
        assert "401" in warns_and_keeps_the_verdict(name, code, receiver.url)


def test_with_an_endpoint_that_never_answers():
    over = threading.Event()
    with Receiver(lambda request: over.wait() and Answer(500)) as receiver:
        try:
            assert "within 1 s" in warns_and_keeps_the_verdict("nested", 0, receiver.url, "--export-timeout", "1s")
        finally:
            over.set()
