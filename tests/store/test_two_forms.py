"""The same work in two forms counts as the fuller one does alone, in either order and in every command."""

import json
import shutil
import time
from pathlib import Path

import pytest

from subagent_otel.cli.export import export as export_command
from tests.deliver.support import delivered
from tests.receiver import Receiver
from tests.store.support import EVER, HISTORY, PROJECTS, in_this_process, install, quick_rows, quick_verdict
from tests.support import rows, shifted, write_rows

PAIRS = [
    ("killed-parent", "history", "stream"),
    ("killed-parent", "history", "result"),
    ("killed-parent", "history", "transcripts"),
    ("killed-parent", "stream", "result"),
    ("killed-parent", "stream", "record of result"),
    ("nested", "stream", "result"),
    ("main-api-error", "stream", "result"),
    ("two-prompts", "whole", "result"),
    ("two-prompts", "transcripts", "result"),
    ("two-prompts", "history", "result"),
    ("two-prompts", "history", "stream"),
    ("compacted", "record of stream", "result"),
    ("compacted", "history", "result"),
    ("resumed-after-continue", "stream", "record of result"),
    ("forked-after-compact", "transcripts", "result"),
    ("forked-session", "stream", "result"),
    ("blind-max-turns", "transcripts", "result"),
    ("guard-stops", "stream", "result"),
    ("1.0.128/failed-foreground", "whole", "stream"),
]


@pytest.fixture(autouse=True)
def ended(monkeypatch):
    monkeypatch.setenv("SUBAGENT_OTEL_SETTLE", "0")


def recent(name):
    return shifted(name, Path("run").absolute(), time.time() - 300)


def paths_of(folder, form):
    outputs = sorted(folder.glob("stdout*"))
    if form == "whole":
        return outputs
    if form == "transcripts":
        return [folder / "projects"]
    if form == "history":
        install(folder)
        quick_rows(*EVER)
        shutil.rmtree(PROJECTS)
        return [shutil.move(HISTORY, "kept.sqlite")]
    if form.startswith("record of "):
        quick_verdict(*paths_of(folder, form.removeprefix("record of ")), "--record", "record.json")
        return ["record.json"]
    for output in outputs:
        lines = rows(output)
        if form == "result":  # As --output-format json prints it.
            lines = [line for line in lines if line["type"] == "result"][-1:]
            lines[0].pop("model_usage_since_last_result", None)
        write_rows(Path(form, output.name), lines)
    return [Path(form, output.name) for output in outputs]


def shown(*paths):
    sessions = json.loads(quick_rows(*paths, "--by", "session").stdout)["rows"]
    return [(row["subagent_runs"], row["lost"], row["tokens"], round(row["cost_usd"] or 0, 9)) for row in sessions]


def judged(*paths):
    code, figures, findings, _ = quick_verdict(*paths)
    return code, figures, len(findings)


def sent(*exports):
    with Receiver() as receiver:
        for paths in exports:
            in_this_process(export_command, *paths, "--endpoint", receiver.url, "--webhook", receiver.webhook)
    figures = delivered(receiver)
    # Output runs its prompts into one, so main threads are not counted.
    agents = [span for span in receiver.spans if span["name"].startswith("invoke_") and span["claude.agent.depth"]]
    return figures | {"runs": len(agents), "gauge runs": None}


@pytest.mark.parametrize(("name", "fuller", "lesser"), PAIRS)
def test_two_forms_count_as_the_fuller_one(name, fuller, lesser):
    folder = recent(name)
    full, less = paths_of(folder, fuller), paths_of(folder, lesser)
    assert shown(*full, *less) == shown(*less, *full) == shown(*full)
    assert judged(*full, *less) == judged(*less, *full) == judged(*full)
    alone = sent(full)
    assert sent(full, less) == alone
    assert sent(less, full, full) == alone


def test_a_lone_result_stands_for_every_prompt_of_its_process():
    folder = recent("two-prompts")
    (result,) = paths_of(folder, "result")
    assert judged(result, "--projects", folder / "projects") == judged(folder)


def test_a_lone_result_adds_nothing_to_prompts_that_were_sent_before_their_total():
    folder = recent("two-prompts")
    (main,) = folder.glob("projects/*/*.jsonl")
    write_rows(main, [row for row in rows(main) if row["type"] != "cost-state"])
    transcripts = paths_of(folder, "transcripts")
    assert sent(transcripts, paths_of(folder, "result"))["dollars"] == sent(transcripts)["dollars"]


def test_an_old_lone_result_adds_the_usage_that_its_transcripts_lack():
    folder = recent("1.0.128/continued-session")
    after_transcripts = sent(paths_of(folder, "transcripts"), paths_of(folder, "result"))
    assert after_transcripts["dollars"] == sent(paths_of(folder, "whole"))["dollars"]


def test_lone_results_of_one_session_are_exported_without_what_they_carry_on():
    folder = recent("compacted")
    assert sent(paths_of(folder, "result"))["dollars"] == sent(paths_of(folder, "whole"))["dollars"]


def test_a_loss_that_only_the_lesser_form_shows_fails_the_gate_and_adds_no_dollars():
    folder = recent("one-foreground")
    history = paths_of(folder, "history")
    (result,) = paths_of(folder, "result")
    (row,) = rows(result)
    row["subagent_stats"] |= {"completed": 0, "failed": 1}
    write_rows(result, [row])
    code, (_, subagents, lost, _, cost, _), _ = judged(*history, result)
    assert code == 1
    assert subagents == lost == 1
    assert cost == pytest.approx(row["total_cost_usd"], abs=1e-6)
    assert shown(*history, result) == shown(*history)


def test_a_stream_wins_over_a_history_that_stopped_short_of_its_end():
    folder = recent("two-prompts")
    stream = paths_of(folder, "stream")
    (main,) = folder.glob("projects/*/*.jsonl")
    lines = rows(main)
    answer = next(n for n, row in enumerate(lines) if row.get("message", {}).get("stop_reason") == "end_turn")
    write_rows(main, lines[: answer + 1])
    assert shown(*paths_of(folder, "history"), *stream) == shown(*stream)
