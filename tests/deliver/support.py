"""Running `watch` and the hook, and reading what a receiver was sent."""

import json
import os
import signal
import time
from collections import Counter
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

from subagent_otel.cli import options
from subagent_otel.deliver.destinations.configured import configured
from subagent_otel.deliver.hook import HookInputs, SessionEvent
from subagent_otel.deliver.service import deliver
from tests.receiver import Receiver, eventually
from tests.support import BIN, in_the_background, otel, rows, shifted, write_rows


@contextmanager
def watching(*arguments, stop=signal.SIGTERM, prefix=()):
    with in_the_background(*prefix, BIN / "subagent-otel", "watch", *arguments) as process:
        try:
            assert process.stderr.readline().startswith("Watching")
            yield process
        finally:
            process.send_signal(stop)
        process.said = process.stdout.read()
        process.told = process.stderr.read()
        assert process.wait() == 0
        assert "Traceback" not in process.told


def hook_event(name, transcript=None):
    event = {"hook_event_name": name}
    if transcript:
        event |= {"session_id": transcript.stem, "transcript_path": str(transcript)}
    return json.dumps(event)


def fire(event, *arguments):
    """Runs the hook, and gives the log once its detached half has written to it."""
    log = Path.home() / ".local/state/subagent-otel/hook.log"
    log.unlink(missing_ok=True)
    done = otel("hook", *arguments, stdin=event)
    assert done.returncode == 0
    assert done.stdout + done.stderr == ""
    return eventually(lambda: log.exists() and log.read_text())


def hook_in_process(transcript, receiver, name="SubagentStop", since=0.0):
    """The work of the hook's sender, with none of its waits. Returns whether it looked at every session."""
    settings = options.resolved({"endpoint": receiver.url, "webhook": receiver.webhook})
    destinations = configured(settings, {})
    for destination in destinations:
        destination.since = since
    inputs = HookInputs(options.reader(settings), SessionEvent(name, transcript.stem, str(transcript)), destinations)
    inputs.since = since
    with patch.multiple("subagent_otel.deliver.hook", GRACE=0, _EXIT_WAIT=0):
        inputs.await_last_lines()
    assert inputs.keep_own_session(settings) == ""
    inputs.spare_the_next_hook(deliver(inputs, destinations))
    return inputs.must_sweep


def alerts(receiver):
    return [alert for message in receiver.messages for alert in message["alerts"]]


def send(receiver, *arguments, env=None):
    """`export`, to the receiver and to its webhook."""
    return otel("export", *arguments, "--endpoint", receiver.url, "--webhook", receiver.webhook, env=env)


def recent(tmp_path, name):
    return shifted(name, tmp_path / "run", time.time() - 300)


def age(folder, seconds):
    """As if nothing in it had been written for that long."""
    for path in Path(folder).rglob("*.json*"):
        os.utime(path, (time.time() - seconds,) * 2)


def register(projects, session, pid=None, **more):
    """As Claude Code does while it runs. By default the process is this one."""
    path = projects.with_name("sessions") / f"{session}.json"
    write_rows(path, [{"pid": pid or os.getpid(), "sessionId": session, **more}])
    return path


def gauge_sum(receiver, metric):
    """As the dashboard reads it: each series counts once."""
    series = {}
    for point in receiver.points:
        if point["metric"] == f"claude.usage.{metric}":
            labels = tuple(map(point.get, ("prompt.id", "agent.type", "model", "outcome", "depth", "token.type")))
            series[labels] = max(point["value"], series.get(labels, point["value"]))
    return sum(series.values())


def delivered(receiver, spans=None):
    """All that must be the same, however the sends were timed."""
    spans = receiver.spans if spans is None else spans
    places = {(span["traceId"], span["spanId"]) for span in spans}
    lost = [point for point in receiver.points if point["metric"] == "claude.subagent.lost"]
    return {
        "calls": Counter(span["gen_ai.response.id"] for span in spans if "gen_ai.response.id" in span),
        "tools": Counter(span["gen_ai.tool.call.id"] for span in spans if "gen_ai.tool.call.id" in span),
        "runs": sum(span["name"].startswith("invoke_") for span in spans),
        "repeats": len(spans) - len(places),
        "orphans": sum((span["traceId"], span.get("parentSpanId", span["spanId"])) not in places for span in spans),
        "dollars": round(sum(span.get("claude.cost_usd", 0) for span in spans), 10),
        "tokens": sum(span.get(f"gen_ai.usage.{way}_tokens", 0) for span in spans for way in ("input", "output")),
        "gauge dollars": round(gauge_sum(receiver, "cost_usd"), 10),
        "gauge tokens": gauge_sum(receiver, "tokens"),
        "gauge runs": gauge_sum(receiver, "runs"),
        "lost gauges": len({(point["session.id"], point["agent.id"]) for point in lost}),
        "alerts": len(alerts(receiver)),
    }


def one_export(*arguments):
    """What a single export of sessions that have ended delivers."""
    with Receiver() as receiver:
        done = send(receiver, *arguments, "--settle", "0")
    assert done.returncode == 0, done.stderr
    return delivered(receiver)


def written_in_order(folder):
    """Each line of each file with its Unix time, in the order of that. A line with none goes with the one before."""
    events = []
    for path in sorted(folder.glob("projects/**/*.json*")):
        lines = rows(path)
        clock = _when_it_begins(path)
        for row in lines:
            clock = max([clock, *_times([row])])
            events.append((clock, len(events), path, row))
    return [(clock, path, row) for clock, _, path, row in sorted(events)]


def _times(lines):
    return [datetime.fromisoformat(row["timestamp"]).timestamp() for row in lines if "timestamp" in row]


def _when_it_begins(path):
    if path.name == "journal.jsonl":  # It has no times, and tells of agents after their files do.
        return max(moment for each in path.parent.glob("agent-*.jsonl") for moment in _times(rows(each)))
    # A meta file is written as its agent starts, or as /clear carries it into a new session.
    dated = [path.with_name(path.name.replace(".meta.json", ".jsonl")), path.parents[1].with_suffix(".jsonl")]
    return next((moment for each in dated if each.is_file() for moment in _times(rows(each))), 0)


def append(path, row):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(json.dumps(row) + "\n")
