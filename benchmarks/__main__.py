"""Time every command beside its peers, and print the tables of docs/performance.md: python -m benchmarks"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import growth, guard, history, stored
from benchmarks.measure import cores, cpu_share, median, once, timed
from subagent_otel.text import plural
from tests.receiver import Receiver, eventually
from tests.support import BIN, output
from tests.synthetic import Session

OTEL, GATE, PYTHON = BIN / "subagent-otel", BIN / "subagent-gate", sys.executable
PEERS = ("agent-session-otel[otel]==0.2.0", "agentrace-cli==0.1.0")
RUN = output("nested")
RUN_SPANS = 23
PARSE = """
import glob, orjson, sys
for path in glob.glob(sys.argv[1] + "/**/*.jsonl", recursive=True):
    for line in open(path, "rb", buffering=1 << 16):
        orjson.loads(line)
"""
API = """
import sys
from subagent_gate.api import judge
from subagent_otel.api import export, load
judge(run := load(sys.argv[1]))
export(run, endpoint=sys.argv[2])
"""


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def in_words(ratio):
    return f"{ratio:.2f}x the time" if ratio > 0.5 else f"{1 / ratio:.1f}x as fast"


def sent(command, spans, runs=5):
    """Each run starts with nothing recorded, and every span must arrive, once."""

    def attempt():
        shutil.rmtree(os.environ["XDG_STATE_HOME"], ignore_errors=True)
        with Receiver() as receiver:
            figure = once([*command, receiver.url])
        bodies = (request.body for request in receiver.taken if request.path == "/v1/traces")
        groups = (group for body in bodies for group in ExportTraceServiceRequest.FromString(body).resource_spans)
        ids = [span.trace_id + span.span_id for group in groups for span in group.scope_spans[0].spans]
        if not len(ids) == len(set(ids)) == spans:
            sys.exit(f"{len(ids)} spans arrived, {len(set(ids))} of them distinct, where {spans} were due")
        return figure

    return median(attempt, runs)


def export(path):
    return [OTEL, "export", path, "--settle", "0", "--endpoint"]


def again(path):
    with Receiver() as receiver:
        once([*export(path), receiver.url])
        return timed(*export(path), receiver.url)


def make(scratch, name, write):
    sessions = write(scratch / name)
    size = sum(path.stat().st_size for path in (scratch / name).rglob("*.jsonl"))
    calls, spans = sum(each.counts["calls"] for each in sessions), sum(each.spans for each in sessions)
    agents = sum(1 for _ in (scratch / name).rglob("agent-*.jsonl"))
    about = f"{plural(len(sessions), 'session')}, {calls:,} calls, {agents:,} subagents, {size / 1e6:,.0f} MB"
    return scratch / name, spans, about


def against_peers(scratch, peers, small, large):
    (path, spans, about), (large_path, large_spans, large_about) = small, large
    print(f"\nHistory: {about}. Ten times that: {large_about}.")
    table("Work", "Ours", "Held against", "Theirs", "Ratio")

    def compare(work, ours, against, theirs):
        row(work, ours, against, theirs, in_words(ours.seconds / theirs.seconds))

    peer = [peers / "agent-session-otel", "export", "--vendor", "claude-code", "--format", "json"]
    peer += ["--output", scratch / "peer.json", "--claude-code-root"]
    ours = sent(export(path), spans, 7)
    compare("`export` over OTLP/HTTP", ours, "agent-session-otel 0.2.0, to a file", timed(*peer, path, runs=3))
    compare("`export` over OTLP/HTTP", ours, "A bare orjson parse", timed(PYTHON, "-c", PARSE, path))
    compare("`export` with nothing new", again(path), "The full export", ours)
    tenfold = sent(export(large_path), large_spans, 3)
    compare(
        "`export`, ten times the history", tenfold, "agent-session-otel 0.2.0, to a file", once([*peer, large_path])
    )
    compare("The same with nothing new", again(large_path), "Its full export", tenfold)
    for work, folder, runs in [("`subagent-gate DIR`", path, 9), ("The same, ten times the history", large_path, 3)]:
        theirs = timed(peers / "agentrace", "--dir", folder, "check", allowed=(0, 1), runs=runs)
        compare(work, timed(GATE, folder, allowed=(1,), runs=runs), "agentrace-cli 0.1.0", theirs)
    start = timed(PYTHON, "-c", "import click, orjson", runs=31)
    compare("`subagent-gate` on one invocation", timed(GATE, RUN, runs=31), '`python -c "import click, orjson"`', start)


def by_shape(scratch, shapes):
    table("Input", "`export`", "`export --out`", "`subagent-gate`", "`show`", "`show --html`", "Python API")
    for name, (path, spans, about) in shapes.items():
        row(
            f"{name}: {about}",
            sent(export(path), spans, 3),
            timed(OTEL, "export", path, "--settle", "0", "--out", scratch / "out.jsonl", runs=3),
            timed(GATE, path, allowed=(0, 1), runs=3),
            timed(OTEL, "show", path, runs=3),
            timed(OTEL, "show", path, "--html", scratch / "page.html", runs=3),
            sent([PYTHON, "-c", API, path], spans, 3),
        )


def wrapper(scratch):
    child = scratch / "claude"
    child.write_text(f"#!/bin/sh\nexec cat '{RUN}'\n")
    child.chmod(0o755)
    command = [child, "-p", "--output-format", "stream-json"]
    wrapped = timed(GATE, "--projects", RUN.with_name("projects"), "--", *command, runs=15)
    row("The wrapper adds to its command", f"{wrapped.seconds - timed(*command, runs=15).seconds:.3f} s")


def watching(projects):
    with Receiver() as receiver:
        command = [OTEL, "watch", projects, "--endpoint", receiver.url, "--webhook", receiver.webhook]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            time.sleep(3)
            delays = []
            for number in range(1, 6):
                session = Session(projects, 10**6 + number, time.time(), project="-repo-0")
                session.main.ask()
                agent = session.main.spawn(background=True)
                time.sleep(1.5)
                # The slower case: as at a budget kill, no notification confirms the agent's last line.
                session.time, start = time.time(), time.monotonic()
                agent.interrupt()
                eventually(lambda number=number: len(receiver.messages) == number)
                delays.append(time.monotonic() - start)
            row("`watch` alerts after the line that shows a kill, at worst of 5", f"{max(delays):.2f} s")
            time.sleep(3)
            share = cpu_share(process, 65)
            row("`watch` idle on the large history", f"{share:.2%} of a core, {process.memory_info().rss >> 20} MiB")
        finally:
            process.terminate()
            process.wait()


def guard_hooks(scratch):
    table("Session", "The guard's hook", "Takes", "`python -c pass`", "Ratio")
    sessions = {"New": Session(scratch / "new"), "108 MB": history.huge_session(scratch / "guarded")[0]}
    for name, session in sessions.items():
        for title, ours, bare in guard.rows(session, scratch):
            times = [f"{figure.seconds * 1000:.1f} ms" for figure in (ours, bare)]
            row(name, title, *times, f"{ours.seconds / bare.seconds:.2f}x")


def history_and_records(scratch, ccusage, histories):
    table("Transcripts", "Work", "Ours", "ccusage 20.0.24", "Ratio")
    for projects, _, about in histories:
        for title, ours, theirs in stored.history_rows(projects, ccusage, scratch):
            row(about.rpartition(", ")[2], title, ours, f"{theirs:.3f} s", in_words(ours.seconds / theirs))
    table("Work", "100 records", f"{stored.RECORDS:,} records of {stored.REPOSITORIES} repositories")
    for cells in stored.record_rows(scratch):
        row(*cells)
    recording = timed(GATE, RUN, "--record", scratch / "record.json", runs=15)
    print(f"\n`--record` adds {recording.seconds - timed(GATE, RUN, runs=15).seconds:.3f} s to the gate.")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help="Any of: peers, shapes, live, guard, stored, growth. Default: all.")
    parts = parser.parse_args().parts or ["peers", "shapes", "live", "guard", "stored", "growth"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "peers" in parts:
            subprocess.run([PYTHON, "-m", "venv", scratch / "peers"], check=True)
            subprocess.run([scratch / "peers/bin/pip", "install", "-q", *PEERS], check=True, stdout=sys.stderr)
        ccusage = stored.install_ccusage(scratch) if "stored" in parts else None
        kept = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "HOME": folder, "XDG_STATE_HOME": f"{folder}/state"}
        os.environ.clear()
        os.environ.update(kept)
        print(f"{cores()} cores, {platform.machine()}, Python {platform.python_version()}")
        if "guard" in parts:
            guard_hooks(scratch)
        if "growth" in parts:
            growth.print_table(scratch)
        if set(parts) <= {"guard", "growth"}:
            return
        small = make(scratch, "history/projects", history.history)
        large = make(scratch, "large/projects", lambda projects: history.history(projects, 100))
        if "peers" in parts:
            against_peers(scratch, scratch / "peers/bin", small, large)
        if "stored" in parts:
            history_and_records(scratch, ccusage, [small, large])
        if "shapes" in parts:
            shapes = {
                "One invocation": (RUN, RUN_SPANS, "4 subagents"),
                "History": small,
                "Large history": large,
                "One huge session": make(scratch, "huge", history.huge_session),
                "Tiny sessions": make(scratch, "tiny", history.tiny_sessions),
                "Wide fan-out": make(scratch, "wide", history.fan_out),
            }
            by_shape(scratch, shapes)
        if "live" in parts:
            table("Work", "Figure")
            wrapper(scratch)
            event = json.dumps({"hook_event_name": "Stop", "session_id": "none"})
            row("The hook returns in", f"{timed(OTEL, 'hook', stdin=event, runs=15).seconds:.3f} s")
            watching(large[0])


main()
