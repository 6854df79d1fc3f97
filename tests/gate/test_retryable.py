"""--retryable-exit-code lets CI run again only the jobs that had bad luck."""

import json
from pathlib import Path

import pytest

from tests.gate.support import GITHUB, result_alone
from tests.support import gate, output, rows, write_rows

pytestmark = pytest.mark.in_process

FLAG = ["--retryable-exit-code", 75]
UNLUCKY = output("failed-first-call")
ADVICE = "this is not the author's change"


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ([UNLUCKY], 75),
        ([UNLUCKY, output("refused-concurrency"), output("nested")], 75),
        ([UNLUCKY, "--required", "general-purpose", "--warn", "lost"], 75),
        ([UNLUCKY, output("killed-parent"), "--warn", "killed"], 75),
        ([UNLUCKY, output("failed-nested")], 1),
        ([UNLUCKY, "--max-cost", 0], 1),
        ([UNLUCKY, "missing"], 2),
        ([UNLUCKY, "--warn", "lost"], 0),
        ([output("main-api-error")], 1),
        ([output("main-max-turns")], 1),
    ],
)
def test_it_is_used_only_when_every_error_is_retryable(args, code):
    done = gate(*args, *FLAG)
    assert done.returncode == code
    assert (ADVICE in done.stdout) is (code == 75)


def test_what_cannot_be_judged_could_hide_another_error():
    path = result_alone("refused-concurrency")
    assert gate(path, *FLAG).returncode == 75
    assert gate(path, *FLAG, "--max-agent-cost", 1).returncode == 1


def test_every_report_says_so():
    done = gate(UNLUCKY, *FLAG, "--format", "json", "--junit", "gate.xml", env=GITHUB)
    assert json.loads(done.stdout)["retryable"] is True
    for report in (done.stdout, done.stderr, Path("gate.xml").read_text(), Path("summary.md").read_text()):
        assert ADVICE in report
    assert Path("outputs").read_text().endswith("retryable=true\n")


def test_report_only_still_exits_0():
    done = gate(UNLUCKY, *FLAG, "--report-only")
    assert done.returncode == 0
    assert done.stderr.endswith("the gate's exit code would be 75.\n")


@pytest.mark.parametrize("code", [0, 2, 256])
def test_it_cannot_pass_for_another_verdict(code):
    assert "Invalid value" in gate(UNLUCKY, "--retryable-exit-code", code).stderr


@pytest.mark.parametrize(("main_died", "status", "code"), [(False, 0, 75), (False, 1, 1), (True, 1, 75), (True, 7, 7)])
def test_a_wrapped_commands_failure_wins_unless_the_api_caused_it(main_died, status, code):
    result = rows(result_alone("refused-concurrency"))[0]
    if main_died:
        result |= {"is_error": True, "terminal_reason": "api_error", "api_error_status": 529}
    write_rows("result.json", [result])
    done = gate(*FLAG, "--", "/bin/sh", "-c", f"cat result.json; exit {status}")
    assert done.returncode == code
    assert (ADVICE in done.stderr) is (code == 75)
