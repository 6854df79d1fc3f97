"""What the views say of why an agent was lost, or is suspect."""

import pytest

from tests.support import ROOT
from tests.synthetic import Session
from tests.view.support import CONTROLS, cells, document, on_terminal, show

pytestmark = pytest.mark.in_process

PLAN_LIMIT = ROOT / "tests/cases/made-up/plan-limit/projects"
ITS_ERROR = "You've hit your session limit"


def case(name):
    return ROOT / "tests/cases/recorded" / name / "projects"


def test_a_row_has_the_detail_of_a_loss():
    row = document(PLAN_LIMIT)["rows"][1]
    assert row["detail"] == "usage_limit"
    assert row["retryable"] is False
    assert row["http_status"] == 429
    assert row["remedy"].startswith("More retries will not help.")


@pytest.mark.parametrize("column", ["detail", "retryable", "http_status", "remedy", "suspect", "served_by"])
def test_a_run_that_went_well_has_null(column):
    assert document(PLAN_LIMIT)["rows"][0][column] is None


def test_a_suspect_run_is_marked_and_explained():
    assert document(case("orphan-shell"))["rows"][1]["suspect"] == "left_job"
    text = show(case("orphan-shell"))
    assert '└─ ! general-purpose "task a"' in text
    assert "completed (suspect: left_job): It ended while a background job" in text


def test_the_model_that_served_is_named():
    assert "fable-5-2 · served by opus-4-8" in show(case("served-by-other-model"))


def test_the_agent_view_has_the_whole_remedy():
    text = " ".join(show(PLAN_LIMIT, "--agent", "a0").split())
    assert "What to do: More retries will not help. Wait until the limit resets, add extra usage, or use an API" in text


@pytest.mark.parametrize("view", [(), ("--agent", "a0")])
def test_the_error_text_is_on_the_users_own_terminal(view):
    assert ITS_ERROR in on_terminal(PLAN_LIMIT, *view)


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        ((), {"CI": "true"}),
        (("--agent", "a0"), {"TF_BUILD": "True"}),
        (("--content", "none"), {}),
        (("--json",), {}),
        (("--csv",), {}),
        (("--html", "-"), {}),
    ],
)
def test_the_error_text_is_on_no_other_terminal(flags, env):
    assert ITS_ERROR not in on_terminal(PLAN_LIMIT, *flags, **env)


@pytest.mark.parametrize("view", [(), ("--agent", "a0"), ("--json",), ("--csv",), ("--html", "-")])
def test_a_pipe_gets_the_error_text_only_with_content_full(view):
    assert ITS_ERROR not in show(PLAN_LIMIT, *view)
    assert ITS_ERROR in show(PLAN_LIMIT, *view, "--content", "full")


def test_an_error_text_commands_nothing(home):
    main = Session(home).main
    main.ask()
    main.reply(use := main.request())
    main.answer(use, f"::error::{CONTROLS}", failed=True)
    assert "│ : :error::�]0;owned" in show(home, "--content", "full")


def with_a_transcript_gone(home, prompts, total):
    """Its parent was told of 1,500 tokens. Each call has 1,160."""
    main = Session(home).main
    for _ in range(prompts - 1):
        main.ask()
        main.reply()
    main.ask()
    agent = main.spawn("gone")
    agent.work()
    agent.reply()
    result = {"status": "completed", "agentId": agent.id, "content": [], "totalTokens": 1500}
    main.answer(agent.call, toolUseResult=result)
    main.reply()
    if total:
        main.close()
    agent.path.unlink()


@pytest.mark.parametrize(("prompts", "total", "tokens"), [(1, False, 3820), (1, True, 4640), (2, True, 5800)])
@pytest.mark.parametrize("by", ["agent", "type", "model", "session"])
def test_told_tokens_count_once(home, prompts, total, tokens, by):
    with_a_transcript_gone(home, prompts, total)
    found = document(home, "--by", by)
    assert found["total"]["tokens"] == tokens
    assert sum(row["tokens"] for row in found["rows"]) == tokens


def test_told_tokens_are_a_lower_bound(home):
    with_a_transcript_gone(home, prompts=1, total=False)
    assert cells(show(home), "└─")[-2:] == ["≥1.5k", "?"]
