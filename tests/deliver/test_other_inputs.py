"""Work counts once, whichever inputs it comes from, and in whatever order."""

import shutil

import pytest

from subagent_otel import api
from tests.deliver.support import alerts, delivered, one_export, recent, send
from tests.receiver import Receiver
from tests.support import export, gate, otel, rows, write_rows


@pytest.mark.parametrize("output_first", [True, False], ids=["output first", "transcripts first"])
@pytest.mark.parametrize("form", ["stream", "result"])
@pytest.mark.parametrize("name", ["refused-concurrency", "killed-budget", "2.1.266/failed-background"])
def test_output_without_its_transcripts_and_the_transcripts_count_once(tmp_path, monkeypatch, name, form, output_first):
    folder = recent(tmp_path, name)
    output = next(folder.glob("stdout.*"))
    copy = alone(output, form, tmp_path)
    monkeypatch.setenv("SUBAGENT_OTEL_SETTLE", "0")
    inputs = [copy, folder / "projects"] if output_first else [folder / "projects", copy]
    with Receiver() as receiver:
        monkeypatch.setenv("SUBAGENT_OTEL_WEBHOOK", receiver.webhook)
        for each in inputs * 2:
            api.export(api.load(each), endpoint=receiver.url)
    assert delivered(receiver) == one_export(output)
    assert len({span["traceId"] for span in receiver.spans}) == 1


def alone(output, form, folder):
    """A copy that finds no transcripts."""
    write_rows(folder / "alone" / output.name, rows(output) if form == "stream" else rows(output)[-1:])
    return folder / "alone" / output.name


@pytest.mark.parametrize(
    ("name", "form", "output_first"),
    [
        ("forked-skill-command", "stream", True),
        ("forked-skill-command", "stream", False),
        ("forked-skill-command", "result", True),
        ("compacted", "result", True),
        ("compacted", "result", False),
        ("main-api-error", "stream", True),
        ("resumed-after-continue", "stream", True),
        ("resumed-after-continue", "stream", False),
        ("resumed-after-continue", "result", False),
        ("two-prompts", "stream", False),
        ("blind-max-turns", "result", False),
    ],
)
def test_output_that_is_hard_to_match_with_its_transcripts_counts_once(tmp_path, name, form, output_first):
    outputs = sorted(recent(tmp_path, name).glob("stdout*"))
    inputs = [outputs, [alone(output, form, tmp_path) for output in outputs]]
    with Receiver() as receiver:
        for each in reversed(inputs) if output_first else inputs:
            send(receiver, *each)
    assert delivered(receiver) == one_export(*outputs)


@pytest.mark.parametrize("order", [("first", "second", "both"), ("second", "both"), ("both", "second", "first")])
def test_an_agent_that_is_lost_again_in_a_later_invocation_alerts_again(tmp_path, order):
    first, second = sorted(recent(tmp_path, "resumed-after-continue").glob("stdout*"))
    for path in [second, *second.parent.glob("projects/*/*.jsonl")]:
        path.write_text(path.read_text().replace('"completed"', '"failed"').replace(">completed<", ">failed<"))
    inputs = {
        "first": [alone(first, "stream", tmp_path)],
        "second": [alone(second, "stream", tmp_path)],
        "both": [first, second],
    }
    with Receiver() as receiver:
        for name in order:
            send(receiver, *inputs[name])
            if name == "second" and order[0] == "first":
                assert len(alerts(receiver)) == 2
    assert len(alerts(receiver)) == 2
    assert delivered(receiver) == one_export(first, second)


def test_output_and_its_transcripts_count_once_in_one_export(tmp_path):
    folder = recent(tmp_path, "killed-budget")
    copy = shutil.copy(folder / "stdout.jsonl", tmp_path)
    assert one_export(copy, folder / "projects") == one_export(folder / "stdout.jsonl")
    assert len({span["traceId"] for span in export(copy, folder / "projects")}) == 1


def test_another_invocation_of_the_session_is_not_taken_for_the_first(tmp_path):
    folder = recent(tmp_path, "continued-session")
    copy = shutil.copy(folder / "stdout2.jsonl", tmp_path)
    with Receiver() as receiver:
        send(receiver, folder / "stdout.jsonl")
        send(receiver, copy)
        send(receiver, folder / "projects")
    assert delivered(receiver) == one_export(folder / "projects")


@pytest.mark.parametrize("form", ["stream", "result"])
@pytest.mark.parametrize("name", ["killed-budget", "resumed-after-continue", "forked-session", "forked-skill-command"])
def test_output_finds_its_transcripts_in_another_path(tmp_path, name, form):
    folder = recent(tmp_path, name)
    outputs = sorted(folder.glob("stdout*"))
    copies = [alone(output, form, tmp_path) for output in outputs]
    by_type = ("--by", "type", "--csv", "--settle", "0")
    assert otel("show", *copies, folder / "projects", *by_type).stdout == otel("show", *outputs, *by_type).stdout


@pytest.mark.parametrize(
    ("name", "form"),
    [("forked-skill-command", "stream"), ("compacted", "result"), ("resumed-after-continue", "result")],
)
def test_a_record_and_output_that_is_hard_to_match_with_it_count_once(tmp_path, name, form):
    outputs = sorted(recent(tmp_path, name).glob("stdout*"))
    gate(*outputs, "--record", "record.json")
    copies = [alone(output, form, tmp_path) for output in outputs]
    by_type = ("--by", "type", "--csv")
    assert otel("show", "record.json", *copies, *by_type).stdout == otel("show", *outputs, *by_type).stdout
