"""For every recording and case, the record and the history answer as the run itself does, and keep no secret."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.store.support import EVER, HISTORY, PROJECTS, install, quick_rows, quick_spans, quick_verdict
from tests.support import RECORDINGS, ROOT

FOLDERS = sorted(
    path.parent for path in [*RECORDINGS.glob("*/*/truth.json"), *ROOT.glob("tests/cases/*/*/expect.json")]
)
STRICT = shlex.split(
    "--max-cost 0.1 --max-depth 1 --max-spawned 2 --min-spawned 2 --min-tool-calls 2 --max-agent-cost 0.03 "
    "--max-agent-tokens 50000 --max-agent-tool-calls 1 --max-agent-duration 1s --max-agent-repeats 1 "
    "--required Explore --required-tool Read --error suspect --error denials --forgive-recovered"
)
COMMANDS = ["--required-tool", "Bash(echo *)", "--required-tool", "Bash(SECRET-COMMAND)"]
RATES = {"input": 7, "output": 11, "cache_read": 0.3, "cache_write_5m": 9, "cache_write_1h": 13}


def name_of(path):
    return path.relative_to(ROOT / "tests").as_posix()


def inputs():
    for folder in FOLDERS:
        for path in [*sorted(folder.glob("stdout*")), *folder.glob("projects")]:
            yield pytest.param(path, False, id=name_of(path))
    for path in sorted(RECORDINGS.glob("2.1.358/*/stdout.*")):
        yield pytest.param(path, True, id=f"{name_of(path)} alone")


@pytest.fixture
def prices():
    Path("prices.json").write_text(json.dumps({"models": {"claude-sonnet-5-6": RATES}}))
    return ["--prices", "prices.json"]


def assert_is_discreet(data):
    assert b"SECRET-" not in data
    assert not re.search(rb"/home/|-home-ci|/tests/|/tmp/|pytest-of-|\.jsonl", data)


@pytest.mark.parametrize(("run", "alone"), list(inputs()))
def test_the_record(run, alone, prices):
    if alone:
        run = shutil.copyfile(run, "output")
    verdict = quick_verdict(run, "--record", "record.json", *STRICT, *COMMANDS, *prices)
    assert_is_discreet(Path("record.json").read_bytes())
    assert quick_rows("record.json") == quick_rows(run)
    assert quick_spans("record.json") == quick_spans(run)
    assert quick_verdict("record.json", *STRICT, *COMMANDS, *prices) == verdict


@pytest.mark.parametrize("folder", [folder for folder in FOLDERS if (folder / "projects").exists()], ids=name_of)
def test_the_history(folder, prices, monkeypatch):
    monkeypatch.setenv("SUBAGENT_OTEL_SETTLE", "0")
    run = folder / "projects"
    install(folder)
    assert quick_rows(*EVER, *prices) == quick_rows(run, *prices)
    shutil.rmtree(PROJECTS)
    assert quick_rows(*EVER) == quick_rows(run)
    assert quick_spans(HISTORY) == quick_spans(run)
    assert quick_verdict(HISTORY, *STRICT) == quick_verdict(run, *STRICT)
    assert_is_discreet(HISTORY.read_bytes())
