"""What a PATH can be, and what is said when it cannot be used."""

import json
import os
import shutil

import pytest

from tests.support import copy, export, gate, otel, output, recording, rows, run, subagents, write_rows
from tests.synthetic import plain


def outcomes(spans):
    return sorted((span.get("claude.agent.description", ""), span["claude.agent.outcome"]) for span in subagents(spans))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "does not exist"),
        ("folder", "has no Claude Code session"),
        (b"", "is empty"),
        (b" \r\n", "is empty"),
        (b"The review found nothing.\n", "is not Claude Code's JSON output"),
        (b'{"name": "package"}', "is not Claude Code's JSON output"),
        (b'[1, "two", null]', "is not Claude Code's JSON output"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe", "is not Claude Code's JSON output"),
        (b'{"type":"result","subtype":"succ', "ends in the middle"),
        (b'{"type":"result","subtype":"success",}\n', "is not valid JSON"),
        (b'{"type":"mode","sessionId":"s"}\n', "no conversation"),
        (b'{"a":' * 5000 + b"1" + b"}" * 5000, "nested about 1,000 deep"),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.parametrize("command", [gate, lambda path: otel("export", path)], ids=["gate", "export"])
def test_bad_input_gets_one_line_and_exit_2(home, command, content, words):
    if content == "folder":
        (home / "input").mkdir()
    elif content is not None:
        (home / "input").write_bytes(content)
    done = command("input")
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "input" in line
    assert words in line
    assert not (home / "subagent-traces.jsonl").exists()


@pytest.mark.parametrize("version", ["1.0.128", "2.0.77", "2.1.112", "2.1.224", "2.1.266", "2.1.358"])
def test_a_transcript_alone_brings_its_agents(version):
    (main,) = recording(f"{version}/failed-foreground").glob("projects/*/*-*-*.jsonl")
    assert outcomes(export(main)) == [("task a", "failed"), ("task b", "completed")]


def test_a_transcript_is_known_by_its_content_and_an_agents_file_brings_its_session(tmp_path):
    (main,) = copy("failed-foreground", tmp_path / "run").glob("projects/*/*.jsonl")
    wanted = export(main)
    assert export(next(main.with_suffix("").rglob("agent-*.jsonl"))) == wanted
    assert export(main.with_suffix("")) == wanted
    assert export(main.rename(main.with_name("saved.txt"))) == wanted


def test_transcripts_are_found_in_the_config_folder_or_where_named(home):
    (main,) = recording("blind-partial-output").glob("projects/*/*.jsonl")
    result = home / "result.json"
    result.write_text(json.dumps(rows(output("blind-partial-output"))[-1]))
    assert gate(result).returncode == 0
    elsewhere = {"CLAUDE_CONFIG_DIR": str(recording("blind-partial-output"))}
    assert gate(result, env=elsewhere).returncode == 1
    assert gate("-", env=elsewhere, stdin=result.read_text()).returncode == 1
    assert gate(main.stem, env=elsewhere).returncode == 1
    assert gate(result, "--projects", main.parent.parent).returncode == 1
    assert gate(result, "--projects", home).returncode == 2
    assert gate(main.stem).returncode == 2


@pytest.mark.parametrize("version", ["2.1.266", "2.1.358"])
def test_invocations_appended_to_one_file_are_each_judged(tmp_path, version):
    folder = copy(f"{version}/continued-session", tmp_path / "run")
    both = folder / "both.log"
    both.write_bytes(b"".join(path.read_bytes() for path in sorted(folder.glob("stdout*"))))
    assert [each["rule"] for each in json.loads(gate(both, "--format", "json").stdout)["findings"]] == ["failed"]
    assert outcomes(export(both)) == [("task a", "failed"), ("task b", "completed")]


def test_a_prompt_that_two_inputs_share_is_written_once():
    assert len(export(output("nested"), recording("nested") / "projects")) == len(export(output("nested")))


def test_a_fork_alone_has_only_its_own_prompt_unless_its_original_is_gone(tmp_path):
    folder = copy("forked-session", tmp_path / "run")
    original, fork = (
        next(folder.glob(f"projects/*/{rows(folder / name)[-1]['session_id']}.jsonl"))
        for name in ("stdout.jsonl", "stdout2.jsonl")
    )
    first, both = (rows(folder / name)[-1]["total_cost_usd"] for name in ("stdout.jsonl", "stdout2.jsonl"))
    assert outcomes(export(fork)) == [("task b", "completed")]
    assert sum(span.get("claude.cost_usd", 0) for span in export(fork)) == pytest.approx(both - first)
    whole = export(folder / "projects")
    original.unlink()
    assert [span["name"] for span in export(folder / "projects")] == [span["name"] for span in whole]
    shutil.rmtree(original.with_suffix(""))
    assert outcomes(export(fork)) == [("task a", "completed"), ("task b", "completed")]
    assert sum(span.get("claude.cost_usd", 0) for span in export(fork)) == pytest.approx(both)


def test_a_continued_runs_output_alone_costs_only_what_it_added(home):
    first, second = (rows(recording("continued-session") / name) for name in ("stdout.jsonl", "stdout2.jsonl"))
    write_rows("second.jsonl", second)
    added = second[-1]["total_cost_usd"] - first[-1]["total_cost_usd"]
    assert sum(span.get("claude.cost_usd", 0) for span in export("second.jsonl")) == pytest.approx(added)


def test_files_with_no_conversation_are_passed_over(tmp_path):
    session = plain(tmp_path / "projects")
    (session.folder / f"{session.uuid()}.jsonl").touch()
    write_rows(session.folder / f"{session.uuid()}.jsonl", [{"type": "summary", "summary": "ok", "leafUuid": "x"}])
    write_rows(session.folder / "data.jsonl", [{"type": "user", "name": "not ours"}])
    os.symlink(tmp_path / "projects", session.folder / "loop")
    assert len(export(tmp_path / "projects")) == session.spans
    assert gate(tmp_path / "projects").returncode == 0


def test_warm_ups_cost_tokens_and_are_no_evidence(tmp_path):
    folder = copy("2.0.77/one-foreground", tmp_path / "run") / "projects"
    assert [span.get("claude.call.purpose") for span in export(folder)].count("warmup") == 3
    for path in list(folder.rglob("*.jsonl")):
        if "Warmup" not in path.read_text():
            path.unlink()
    assert subagents(export(folder)) == []
    assert gate(folder).returncode == 2


def test_one_bad_input_does_not_stop_the_others(tmp_path):
    good, bad = plain(tmp_path / "projects", 1), plain(tmp_path / "projects", 2)
    bad.main.path.write_bytes(b"\0" * 5000)
    done = otel("export", tmp_path / "projects", "missing.json", "--out", "out.jsonl", "--settle", "0")
    assert done.returncode == 2
    assert f"Wrote 1 trace ({good.spans} spans)" in done.stdout
    assert f"{bad.main.path} is damaged" in done.stderr
    assert "missing.json does not exist" in done.stderr


def test_out_never_replaces_an_input_or_a_file_that_it_cannot_fill(tmp_path, home):
    session = plain(tmp_path / "projects")
    before = session.main.path.read_bytes()
    assert otel("export", tmp_path / "projects", "--out", session.main.path).returncode == 2
    assert session.main.path.read_bytes() == before
    (home / "kept.jsonl").write_text("kept")
    assert otel("export", "missing", "--out", "kept.jsonl").returncode == 2
    assert (home / "kept.jsonl").read_text() == "kept"
    assert "cannot be written" in otel("export", tmp_path / "projects", "--out", "no/such/folder").stderr


@pytest.mark.parametrize("version", ["2.1.112", "2.1.224"])
def test_appended_streams_with_no_counters_keep_both_totals(tmp_path, version):
    parts = sorted(copy(f"{version}/continued-session", tmp_path / "run").glob("stdout*"))
    (both := tmp_path / "run/both.log").write_bytes(b"".join(path.read_bytes() for path in parts))
    spent = sum(span.get("claude.cost_usd", 0) for span in export(both))
    assert spent == pytest.approx(sum(rows(path)[-1]["total_cost_usd"] for path in parts))


def test_a_result_is_not_blamed_for_a_run_that_it_is_not(tmp_path):
    folder = copy("continued-session", tmp_path / "run")
    (main,) = folder.glob("projects/*/*.jsonl")
    write_rows(main, rows(main)[: [row["type"] for row in rows(main)].index("cost-state") + 1])
    write_rows(folder / "second.json", rows(folder / "stdout2.jsonl")[-1:])
    done = gate(folder / "second.json")
    assert (done.returncode, "does not have this invocation" in done.stdout + done.stderr) == (0, True)


def test_what_one_process_parsed_links_in_another():
    """Version 1.0 links an agent to its spawning call by the prompt's text alone."""
    program = (
        "import pickle, sys; from subagent_otel.read.reader import File, Keep, ParseCache;"
        "print(pickle.dumps(ParseCache().parse(File.at(sys.argv[1]), Keep.LABELS).threads).hex())"
    )
    (path,) = recording("1.0.128/one-foreground").glob("projects/*/*.jsonl")
    parsed = {run("python", "-c", program, path, env={"PYTHONHASHSEED": seed}).stdout for seed in "12"}
    assert len(parsed) == 1
