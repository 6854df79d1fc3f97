"""Seeded, and in process to be quick. SEEDS=2000 makes a long fuzz of it."""

import functools
import io
import json
import os
import random
from collections import Counter

import pytest

from subagent_gate.api import judge
from subagent_otel import api
from subagent_otel.read.discover import finder
from subagent_otel.read.parse.lines import Lines
from subagent_otel.read.parse.notifications import read_notification
from tests.support import RECORDINGS, copy, rows, write_rows

SEEDS = range(int(os.environ.get("SEEDS", 3)))
NAMES = sorted(str(path.parent.relative_to(RECORDINGS)) for path in RECORDINGS.glob("*/*/truth.json"))
ODD = [None, True, -1, 0.5, 2**70, "", "text", [], [None], [{}], {}, {"type": "text"}]


@pytest.fixture(autouse=True)
def every_session_has_ended(home, monkeypatch):
    monkeypatch.setenv("SUBAGENT_OTEL_SETTLE", "0")


def load(path):
    """Damage may leave nothing to read. Only an input with none of the conversation left may be refused."""
    try:
        return api.load(path, content=True)
    except api.Problem:
        assert not has_a_whole_message(path)
        return []


def has_a_whole_message(path):
    """By the plainest signs, found without the reader."""
    files = [path] if path.is_file() else path.glob("*/*.jsonl")
    lines = (line for file in files for line in file.read_bytes().split(b"\n")[:-1])
    return any(map(is_a_sound_reply, map(json.loads, lines)))


def is_a_sound_reply(row):
    return json.dumps(row, sort_keys=True) in sound_replies()


@functools.cache
def sound_replies():
    files = [*RECORDINGS.glob("*/*/stdout*.jsonl"), *RECORDINGS.glob("*/*/projects/*/*.jsonl")]
    replies = (row for file in files for row in rows(file) if row["type"] == "assistant")
    return {json.dumps(row, sort_keys=True) for row in replies}


def calls(invocations):
    return [call for each in invocations for prompt in each.prompts for run in prompt.runs for call in run.calls]


def passes(invocations):
    return bool(invocations) and judge(invocations).verdict == "pass"


def shows_a_loss(path):
    """By the plainest signs in the lines that are left, found without the reader."""
    found = [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
    if path.name.startswith("agent-"):
        last = [row for row in found if row["type"] in ("user", "assistant")][-1:]
        return any(
            row.get("isApiErrorMessage")
            or ('[Request interrupted by user]"}]' in json.dumps(row["message"]) and row["type"] == "user")
            for row in last
        )
    stats = ([row.get("subagent_stats") for row in found if row["type"] == "result"] or [None])[-1]
    return bool(stats and (stats["spawned"] > stats["completed"] or any(stats["refused"].values())))


@pytest.mark.parametrize("name", NAMES)
def test_no_cut_crashes_or_counts_twice_or_passes_a_loss(tmp_path, name):
    folder = copy(name, tmp_path / "run")
    truth = json.loads((folder / "truth.json").read_text())
    billed = {call["id"]: call["usage"]["output_tokens"] for call in truth["billed"]}
    paths = sorted(path for path in folder.rglob("*.json*") if path.name != "truth.json")
    whole = {path: path.read_bytes() for path in paths}
    agents = sorted(folder.rglob("agent-*.jsonl"))
    for seed in SEEDS:
        pick = random.Random(f"{name} {seed}")
        for path, data in whole.items():
            cut = pick.randint(0, len(data)) if pick.random() < 0.4 else len(data)
            path.write_bytes(data[: pick.choice([cut, data.rfind(b"\n", 0, cut) + 1]) if cut < len(data) else cut])
        for source in [folder / "projects", *(folder / output for output in truth["exit_codes"])]:
            found = load(source)
            ids = [call.id for call in calls(found)]
            assert len(ids) == len(set(ids)), seed
            assert all(call.usage.output <= billed.get(call.id, call.usage.output) for call in calls(found)), seed
            assert sum(trace.total().usage.output for each in found for trace in each.traces) <= sum(billed.values()), (
                seed
            )
            witnesses = [source] * source.is_file() + agents * (source.is_dir() or len(truth["exit_codes"]) == 1)
            assert not (any(map(shows_a_loss, witnesses)) and passes(found)), seed


def test_the_order_in_which_files_are_found_changes_nothing(monkeypatch):
    folders = [
        RECORDINGS / name / "projects" for name in NAMES if "session" in name or "fork" in name or "workflow" in name
    ]
    wanted = [api.load(folder) for folder in folders]
    pick = random.Random(1)
    monkeypatch.setattr(
        finder, "walk", lambda *args, walk=finder.walk, **more: sorted(walk(*args, **more), key=lambda _: pick.random())
    )
    for folder, invocations in zip(folders, wanted, strict=True):
        assert api.load(folder) == invocations
        mains = [path for path in folder.glob("*/*.jsonl") if path.stat().st_size]
        pick.shuffle(mains)
        assert Counter(calls(api.load(*mains, folder))) == Counter(calls(invocations))


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("2.1.358")])
def test_no_odd_value_crashes_the_reader_the_gate_or_the_export(tmp_path, name):
    folder = copy(name, tmp_path / "run")
    whole = {path: path.read_bytes() for path in folder.rglob("*.json*") if path.name != "truth.json"}
    for seed in SEEDS:
        pick = random.Random(f"{name} {seed}")
        for path, data in sorted(whole.items()):
            path.write_bytes(data)
            records = rows(path)
            for record in records:
                if pick.random() < 0.3:
                    owner, key = pick.choice(list(places(record)))
                    owner[key] = pick.choice(ODD)
            write_rows(path, records)
        for source in [folder / "projects", *folder.glob("stdout*")]:
            found = load(source)
            assert judge(found).lost == sum(len(prompt.losses) for each in found for prompt in each.prompts), seed
            traces = api.export(found, out=tmp_path / "out", content="full").traces
            assert len(traces) == len({trace.id for each in found for trace in each.traces}), seed


def test_junk_between_records_loses_none_and_invents_none():
    records = [
        row for row in rows(next((RECORDINGS / "2.1.358/nested").glob("projects/*/*.jsonl"))) if "sessionId" in row
    ]
    for seed in range(len(SEEDS) * 30):
        pick, data = random.Random(seed), b"\n"
        chosen = pick.sample(records, 5)
        for record in chosen:
            other = json.dumps(pick.choice(records)).encode()
            junk = [
                b"",
                b"\0" * pick.randint(1, 50),
                other[: pick.randrange(len(other) - 1)],
                pick.randbytes(20),
                b"\r\n",
            ]
            data += (
                pick.choice(junk) + pick.choice([b"", b"\n"]) + json.dumps(record).encode() + pick.choice([b"", b"\n"])
            )
        found = Lines("test").read(io.BufferedReader(io.BytesIO(b" " * 4 + data)))
        assert [record for record in found if isinstance(record, dict)] == chosen, seed


def test_no_title_or_report_changes_a_notifications_task_or_status():
    tags = ("task-id", "agent-id", "status", "summary", "result", "task-notification")
    pieces = [
        *(f"<{tag}>" for tag in tags),
        *(f"</{tag}>" for tag in tags),
        "completed",
        "killed",
        "failed",
        "\n",
        '"',
        "a2",
    ]
    pieces += [" was stopped by user", "-turn limit (partial result)", "x" * 9000]
    for seed in range(len(SEEDS) * 1000):
        pick = random.Random(seed)
        title, report = ("".join(pick.choices(pieces, k=pick.randint(0, 8))) for _ in range(2))
        status = pick.choice(["completed", "killed", "failed"])
        head = f"<task-notification>\n<task-id>a1</task-id>\n<status>{status}</status>"
        (notice,) = read_notification(f'{head}\n<summary>Agent "{title}" ended</summary>\n<result>{report}', 1.0)
        assert (notice.task, notice.ending.outcome, notice.ending.cause in ("", "unknown")) == ("a1", status, True), (
            seed
        )
