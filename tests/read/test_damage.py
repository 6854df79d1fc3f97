"""What can be read gives the clean file's answer. What cannot is named, and is never taken for a pass."""

import functools
import json

import pytest

from tests.support import copy, export, gate, otel, output, recording, rows, subagents, write_rows
from tests.synthetic import Session, plain

pytestmark = pytest.mark.in_process


def rewrite(folder, change):
    for path in folder.glob("projects/**/*.jsonl"):
        path.write_bytes(change(path.read_bytes()))


def each_line(change):
    return lambda data: b"".join(map(change, data.splitlines(keepends=True)))


def indented(data):
    return "".join(json.dumps(json.loads(line), indent=2) + "\n" for line in data.splitlines()).encode()


HARMLESS = {
    "no final newline": bytes.rstrip,
    "half a record, then the whole": each_line(lambda line: line[: len(line) // 2] + line),
    "half a record on a line of its own": each_line(lambda line: line[: len(line) // 2] + b"\n" + line),
    "nul runs on lines of their own": each_line(lambda line: b"\0" * 99 + b"\n" + line),
    "log lines": each_line(lambda line: line + b"[debug] retrying {1 of 3}\n"),
    "a time before each line": each_line(lambda line: b"2027-01-02T07:00:00Z " + line),
    "bytes that are not UTF-8": lambda data: data.replace(b"SECRET-", b"\xff\xc3"),
    "a byte order mark": lambda data: b"\xef\xbb\xbf" + data,
    "UTF-16": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "indented": indented,
    "the whole file twice": lambda data: data + data,
}


@functools.cache
def undamaged(name):
    return export(recording(name) / "projects"), gate(recording(name) / "projects").returncode


@pytest.mark.parametrize("damage", HARMLESS)
@pytest.mark.parametrize("name", ["nested", "2.1.266/resumed-then-failed", "1.0.128/one-foreground"])
def test_damage_that_loses_nothing_changes_nothing(tmp_path, name, damage):
    folder = copy(name, tmp_path / "run")
    rewrite(folder, HARMLESS[damage])
    spans, code = undamaged(name)
    assert export(folder / "projects") == spans
    assert gate(folder / "projects").returncode == code


@pytest.mark.parametrize(
    "ruin", [lambda text: b"\0" * len(text), lambda text: text[:300] + b"\n"], ids=["zeroed", "torn"]
)
def test_a_lost_refusal_does_not_pass_unless_counters_cover_it(tmp_path, ruin):
    folder = copy("blind-unknown-type", tmp_path / "run")
    (main,) = folder.glob("projects/*/*.jsonl")
    lines = main.read_bytes().splitlines(keepends=True)
    first = next(number for number, line in enumerate(lines) if b'"type":"tool_use"' in line)
    last = next(number for number, line in enumerate(lines) if b'"toolUseResult"' in line)
    main.write_bytes(b"".join([*lines[:first], ruin(b"".join(lines[first : last + 1])), *lines[last + 1 :]]))
    done = gate(main)
    assert done.returncode == 2
    assert f"{main}:{first + 1}" in done.stderr
    exported = otel("export", main, "--out", "out.jsonl")
    assert (exported.returncode, f"{main}:{first + 1}" in exported.stderr) == (0, True)
    write_rows(folder / "result.json", rows(folder / "stdout.jsonl")[-1:])
    assert gate(folder / "result.json").returncode == 0


def test_a_torn_last_reply_does_not_pass(tmp_path):
    session = plain(tmp_path / "projects", entrypoint="cli")
    session.main.ask()
    session.main.reply(session.main.request())
    session.main.path.write_bytes(session.main.path.read_bytes()[:-200])
    assert gate(session.folder).returncode == 2


def test_a_torn_last_result_does_not_pass_on_an_interim_one(home):
    *events, last = output("parallel-background").read_bytes().splitlines(keepends=True)
    assert b'"type":"result"' in events[-1]
    (home / "out.jsonl").write_bytes(b"".join(events) + last[:200])
    assert gate("out.jsonl").returncode == 2


@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_missing_or_shortened_agent_file_does_not_pass(tmp_path, keep):
    folder = copy("one-foreground", tmp_path / "run")
    (agent,) = folder.rglob("agent-*.jsonl")
    write_rows(agent, rows(agent)[: int(len(rows(agent)) * keep)])
    assert gate(folder / "projects").returncode == 2
    (span,) = subagents(export(folder / "projects"))
    assert (span["claude.agent.outcome"], span["claude.agent.usage.complete"]) == ("completed", False)


@pytest.mark.parametrize(
    "change",
    [
        lambda number, row: {key: value for key, value in row.items() if key != "timestamp"},
        lambda number, row: {key: value for key, value in row.items() if key != "timestamp" or number % 3},
        lambda number, row: row | {"timestamp": "2027-01-02T07:00:00.000Z"} if number % 4 == 0 else row,
        lambda number, row: row | {"timestamp": "soon"} if number % 2 else row,
    ],
    ids=["none", "some missing", "backwards", "not a time"],
)
@pytest.mark.parametrize("name", ["failed-nested", "resumed-then-failed", "killed-parent", "2.0.77/failed-foreground"])
def test_missing_and_backward_times_keep_the_tree_and_the_sums(tmp_path, name, change):
    def shape(spans):
        keys = ("name", "claude.agent.outcome", "claude.agent.depth", "gen_ai.usage.output_tokens")
        return sorted(str([span.get(key) for key in keys]) for span in spans)

    folder = copy(name, tmp_path / "run")
    for path in folder.glob("projects/**/*.jsonl"):
        write_rows(path, [change(number, row) for number, row in enumerate(rows(path))])
    spans = export(folder / "projects")
    assert shape(spans) == shape(export(recording(name) / "projects"))
    assert all(1.7e18 < int(span["startTimeUnixNano"]) <= int(span["endTimeUnixNano"]) for span in spans)


def test_a_15_mb_line_is_read(tmp_path):
    session = Session(tmp_path / "projects")
    session.main.ask()
    session.main.work("x" * 15_000_000)
    session.main.reply()
    assert len(export(session.folder)) == session.spans


def test_a_line_past_the_limit_is_refused(tmp_path):
    session = plain(tmp_path / "projects")
    with session.main.path.open("ab") as file:
        file.truncate(200 << 20)
    done = gate(session.folder)
    assert (done.returncode, "over the limit of 128 MiB" in done.stderr) == (2, True)


@pytest.mark.parametrize(("depth", "code"), [(100, 0), (1000, 0), (1001, 2)])
def test_nesting_is_read_up_to_its_limit(tmp_path, depth, code):
    session = Session(tmp_path / "projects")
    session.main.ask()
    chain = [session.main]
    for _ in range(depth):
        chain.append(chain[-1].spawn())
    while chain:
        (agent := chain.pop()).reply()
        if chain:
            chain[-1].hand_back(agent)
    assert gate(session.folder).returncode == code
    if code == 0:
        assert [span["claude.agent.depth"] for span in subagents(export(session.folder))] == list(range(1, depth + 1))


def test_five_thousand_agents_in_a_session(tmp_path):
    session = Session(tmp_path / "projects")
    session.main.ask()
    for _ in range(5000):
        session.main.delegate()
    session.main.reply()
    spans = export(session.folder)
    assert (len({span["spanId"] for span in spans}), len(subagents(spans))) == (session.spans, 5000)


def test_counters_do_not_cover_the_missing_file_of_an_agent_that_they_never_count(tmp_path):
    folder = copy("2.1.266/blind-forked-skill", tmp_path / "run")
    next(folder.rglob("agent-*.jsonl")).unlink()
    assert gate(folder / "stdout.json").returncode == 2
