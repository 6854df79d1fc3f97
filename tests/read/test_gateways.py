"""Behind a gateway that reports no tokens, gives every reply one id, or both, a run ends as it does without."""

import re

import pytest

from subagent_otel import api
from tests.read.support import outline
from tests.support import copy, rows, write_rows

pytestmark = pytest.mark.in_process


def report_no_tokens(path):
    path.write_text(re.sub(r'(?i)(tokens":\s?)\d+', r"\g<1>0", path.read_text(encoding="utf-8")), encoding="utf-8")


def give_one_id(path):
    lines = rows(path)
    for line in lines:
        if line.get("type") == "assistant" and line["message"]["model"] != "<synthetic>":
            line["message"]["id"] = "relay"
    write_rows(path, lines)


def endings(source):
    return [outline(run) for each in api.load(source) for prompt in each.prompts for run in prompt.runs]


@pytest.mark.parametrize("source", ["projects", "stdout*"])
@pytest.mark.parametrize("changes", [[report_no_tokens], [report_no_tokens, give_one_id]], ids=["no tokens", "both"])
@pytest.mark.parametrize(
    "name",
    [
        "blind-max-turns",
        "blind-permission-denied",
        "2.1.112/failed-foreground",
        "2.1.224/nested",
        "2.1.112/continued-session",
    ],
)
def test_a_recording(name, changes, source, monkeypatch):
    monkeypatch.setenv("SUBAGENT_OTEL_SETTLE", "0")
    folder = copy(name, "run")
    source = min(folder.glob(source))
    wanted = endings(source)
    for path in folder.rglob("*.jsonl"):
        for change in changes:
            change(path)
    assert endings(source) == wanted


def test_a_reply_with_the_id_of_a_copy_that_has_no_tokens_is_counted(session):
    session.main.reply(id="relay", usage={"input_tokens": 0})
    session.main.ask()
    session.main.reply(id="relay", usage={"input_tokens": 70})
    (invocation,) = api.load(session.folder)
    assert [prompt.total().usage.input for prompt in invocation.prompts] == [0, 70]
