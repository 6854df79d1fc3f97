"""Several outputs of one session are judged as one."""

import shutil
from pathlib import Path

import pytest

from tests.gate.support import judged, messages, outline, rewrite, severities
from tests.support import copy, output, recording, rows, write_rows

pytestmark = pytest.mark.in_process

FORGIVING = "--forgive-recovered"


def outputs(folder):
    return [Path(folder) / "stdout.jsonl", Path(folder) / "stdout2.jsonl"]


def appended(folder):
    Path(folder / "both.jsonl").write_bytes(b"".join(path.read_bytes() for path in outputs(folder)))
    return [folder / "both.jsonl"]


def without_transcripts(folder):
    shutil.rmtree(folder / "projects")
    return outputs(folder)


def in_two_folders(folder):
    other = Path(shutil.copytree(folder, "other"))
    (folder / "stdout2.jsonl").unlink()
    (other / "stdout.jsonl").unlink()
    return [folder, other]


ways_to_give_them = pytest.mark.parametrize(
    "given",
    [
        outputs,
        appended,
        without_transcripts,
        in_two_folders,
        pytest.param(lambda folder: outputs(folder)[::-1], id="last first"),
        pytest.param(lambda folder: [folder], id="folder"),
        pytest.param(lambda folder: [*outputs(folder), folder, folder / "projects"], id="everything twice"),
        pytest.param(lambda folder: [outputs(folder)[1], folder / "projects"], id="only the last output"),
    ],
)


@ways_to_give_them
def test_a_recovery_by_resume_passes(given):
    report = judged(*given(copy("resumed-after-continue", "run")), FORGIVING)
    assert outline(report) == ("pass", [("failed", "forgiven")])
    assert len(report["inputs"]) == 1
    assert report["cost"] == pytest.approx(0.1422, abs=1e-4)


@ways_to_give_them
def test_a_resume_that_redid_nothing_does_not(given):
    report = judged(*given(copy("continued-session", "run")), FORGIVING)
    assert outline(report) == ("fail", [("failed", "error")])


def as_lone_results(folder):
    """As --output-format json prints them, with the total of the whole session so far."""
    for path in without_transcripts(folder):
        result = rows(path)[-1]
        del result["model_usage_since_last_result"]
        write_rows(path, [result])


@pytest.mark.parametrize("given", [outputs, appended, lambda folder: [folder], lambda folder: outputs(folder)[::-1]])
def test_a_total_that_a_resume_carried_on_counts_once(given):
    folder = copy("continued-session", "run")
    whole = judged(folder)["cost"]
    as_lone_results(folder)
    assert judged(*given(folder))["cost"] == pytest.approx(whole)


def test_a_resumes_lone_result_and_its_record_count_once():
    folder = copy("continued-session", "run")
    first, second = outputs(folder)
    alone = judged(second, "--record", folder / "record.json")["cost"]
    as_lone_results(folder)
    first.unlink()
    assert judged(folder)["cost"] == alone


def test_a_retry_in_the_resume_is_known_by_its_title_too():
    rewrite(folder := copy("continued-session", "run"), "task b", "task a")
    assert severities(judged(*outputs(folder), FORGIVING)) == ["forgiven"]


def test_requirements_and_limits_are_for_all_of_them():
    given = [*outputs(recording("continued-session")), "--off", "lost"]
    assert outline(judged(*given, "--required", "general-purpose", "--min-spawned", 2)) == ("pass", [])
    assert messages(judged(*given, "--max-spawned", 1)) == ["The session started 2 subagents, over the limit of 1."]


@pytest.mark.parametrize(("resume_did_work", "severity"), [(True, "forgiven"), (False, "error")])
def test_a_main_thread_that_died_is_forgiven_only_if_the_resume_went_on(resume_did_work, severity):
    first, second = without_transcripts(copy("continued-session", "run"))
    *stream, result = rows(first)
    write_rows(first, [*stream, result | {"is_error": True, "terminal_reason": "api_error", "api_error_status": 529}])
    if not resume_did_work:
        init, *_, answer, result = rows(second)
        write_rows(
            second, [init, answer, result | {"subagent_stats": rows(output("no-subagents"))[-1]["subagent_stats"]}]
        )
    assert outline(judged(first, second, FORGIVING, "--off", "lost"))[1] == [("run_error", severity)]


def test_a_damaged_copy_is_not_hidden_by_the_whole_one():
    folder = copy("nested", "run")
    write_rows(folder / "cut.jsonl", rows(folder / "stdout.jsonl")[:-1])
    assert [each["verdict"] for each in judged(folder / "stdout.jsonl", folder / "cut.jsonl")["inputs"]].count(
        "fail"
    ) == 1
