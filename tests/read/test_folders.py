"""A folder of CI artifacts: run output under any name, its transcripts, and whatever else the job kept."""

import json
import shutil
from pathlib import Path

import pytest

from subagent_otel.api import Problem, load
from tests.support import RECORDINGS, copy, export, gate, otel, output, recording, rows, write_rows


def told(invocations):
    """Where it was read from does not matter."""
    return [each._replace(name="", files=(), was_in_a_folder=False) for each in invocations]


def result_of(name):
    return rows(output(name))[-1]


@pytest.mark.parametrize("folder", sorted(RECORDINGS.glob("2.1.358/*")), ids=lambda path: "/".join(path.parts[-2:]))
def test_every_prompt_and_output_of_a_recording_is_read_once(folder):
    outputs = [path for path in sorted(folder.glob("stdout*")) if path.stat().st_size]
    found = load(folder)
    assert told(each for each in found if each.result) == told(load(*outputs) if outputs else [])
    prompts = [prompt.id for each in found for prompt in each.prompts]
    assert len(prompts) == len(set(prompts))
    if folder.name != "no-persistence":
        assert set(prompts) >= {prompt.id for each in load(folder / "projects") for prompt in each.prompts}


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("claude-execution-output.json", lambda records: json.dumps(records, indent=2).encode()),
        ("result.json", lambda records: json.dumps(records[-1] | {"result": "long " * 20_000}).encode()),
        ("agent-review.jsonl", lambda records: "".join(f"{json.dumps(row)}\n" for row in records).encode()),
        ("powershell.json", lambda records: json.dumps(records[-1]).encode("utf-16")),
    ],
)
def test_a_loss_in_output_of_any_name_fails_the_folder(name, encode):
    copy("nested", "artifacts/clean")
    Path("artifacts", name).write_bytes(encode(rows(output("killed-parent"))))
    assert gate("artifacts").returncode == 1


def test_output_finds_its_transcripts_anywhere_in_the_folder():
    shutil.copytree(recording("killed-user") / "projects", "artifacts/transcripts")
    write_rows("artifacts/logs/result.json", [result_of("killed-user")])
    (invocation,) = load("artifacts")
    assert invocation.transcripts
    assert invocation.result


@pytest.mark.parametrize("with_transcripts", [True, False])
def test_copies_of_one_output_count_once_in_every_command(with_transcripts):
    folder = copy("killed-parent", "artifacts")
    if not with_transcripts:
        shutil.rmtree(folder / "projects")
    shutil.copy(folder / "stdout.jsonl", folder / "copy.jsonl")
    write_rows(folder / "result.json", [result_of("killed-parent")])
    assert json.loads(gate(folder, "--format", "json").stdout)["lost"] == 1
    assert len(export(folder)) == len(export(folder / "stdout.jsonl"))
    shown = json.loads(otel("show", folder, "--json").stdout)
    assert shown["total"] == json.loads(otel("show", folder / "stdout.jsonl", "--json").stdout)["total"]


def test_a_prompt_that_no_output_stands_for_is_still_read():
    folder = copy("continued-session", "artifacts")
    (folder / "stdout.jsonl").unlink()
    assert [len(each.prompts) for each in load(folder)] == [1, 1]
    assert gate(folder).returncode == 1


def test_transcripts_from_elsewhere_serve_only_the_output(home):
    shutil.copytree(recording("continued-session") / "projects", home / ".claude/projects")
    Path("artifacts").mkdir()
    shutil.copy(recording("continued-session") / "stdout2.jsonl", "artifacts")
    (invocation,) = load("artifacts")
    assert invocation.transcripts


def test_two_folders_of_one_session_keep_both_outputs():
    (copy("continued-session", "first") / "stdout2.jsonl").unlink()
    (copy("continued-session", "second") / "stdout.jsonl").unlink()
    assert [each.name for each in load("first", "second")] == ["first/stdout.jsonl", "second/stdout2.jsonl"]


def test_a_folder_is_not_taken_for_the_output_that_has_its_name():
    copy("killed-parent", "run")
    shutil.copy(output("nested"), "run.jsonl")
    assert gate("run").returncode == 1


def test_other_json_files_are_passed_over_in_silence():
    folder = copy("nested", "artifacts")
    (folder / "gate.json").write_text(gate(output("killed-parent"), "--format", "json").stdout)
    (folder / "spans.jsonl").write_text(otel("export", output("killed-parent"), "--out", "-").stdout)
    (folder / "empty.json").touch()
    (folder / "broken.json").write_text('{"name": ')
    (folder / "summary.json").write_text('{"session_id": "s", "duration_api_ms": 1}')
    (folder / "tests.jsonl").write_text('{"type": "result", "is_error": true}\n')
    done = gate(folder)
    assert done.stderr == ""
    assert done.stdout == gate(folder / "stdout.jsonl").stdout


@pytest.mark.parametrize(("opening", "indent"), [("", None), ("", 2), ("[", None), ("\ufeff[\n", 2)])
def test_output_that_was_cut_short_is_named(opening, indent):
    folder = copy("nested", "artifacts")
    (folder / "result.json").write_text(opening + json.dumps(result_of("killed-parent"), indent=indent)[:200], "utf-8")
    with pytest.raises(Problem, match=r"result\.json ends in the middle of its first record"):
        load(folder)


@pytest.mark.parametrize("opening", ["", "["])
@pytest.mark.parametrize("bracket", "]}")
def test_output_that_was_cut_after_an_inner_bracket_is_named(opening, bracket):
    folder = copy("nested", "artifacts")
    text = json.dumps(result_of("killed-parent"))
    (folder / "result.json").write_text(opening + text[: text.index(bracket, 200) + 1])
    with pytest.raises(Problem, match=r"result\.json ends in the middle of its first record"):
        load(folder)
