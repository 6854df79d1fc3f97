"""A lead's questions: by project, day, week and cause, the losses, and the filters."""

import itertools
import json

import pytest

from subagent_otel.cli.show_question import KEYS
from tests.support import ROOT, output, recording
from tests.synthetic import COST, Session
from tests.view.support import attempt, cells, delegating, document, fleet, on_terminal, show, shown, table

pytestmark = pytest.mark.in_process

KEYS_WITH_SUMS = [key for key in KEYS if key not in ("agent", "tool")]
EVERY_GROUPING = [*KEYS_WITH_SUMS, *map(",".join, itertools.combinations(KEYS_WITH_SUMS, 2))]


@pytest.fixture
def sessions(home):
    return fleet(home / ".claude/projects")


def column(found, name):
    return [row[name] for row in found["rows"]]


def test_by_project(sessions):
    assert (
        show("--by", "project")
        == """\
3 sessions  2026-05-31 23:00 to 2026-06-02 06:00

PROJECT  RUNS     LOST  CALLS  TOKENS     COST
shop        3  1 (33%)     14   16.2k  $0.0122
blog        2  1 (50%)      5    5.8k  $0.0043
Total       5  2 (40%)     19   22.0k  $0.0165

Cost and time of one subagent run
PROJECT   MEDIAN      P95  MEDIAN   P95
shop     $0.0017  $0.0043    0.0s  0.1s
blog     $0.0017  $0.0017    0.0s  0.0s
All      $0.0017  $0.0043    0.0s  0.1s

Dollars are API-equivalent, not a bill. Only subagents count as runs.
"""
    )


def test_the_list_of_losses(sessions):
    assert (
        show("--lost")
        == """\
3 sessions  2026-05-31 23:00 to 2026-06-02 06:00

Lost: 2 of 5 subagent runs (40%).

failed (api_error: server_error)  1 run
  It died because the API was overloaded or down (HTTP 529). Retryable.
  What to do: Run it again, or raise CLAUDE_CODE_MAX_RETRIES.
ENDED             PROJECT  ID        AGENT                         COST
2026-06-01 01:00  shop     a2c70501  reviewer "Audit payments"  $0.0043

refused (unknown_type)  1 run
  No agent of that type exists.
  What to do: Define the type in .claude/agents/ or with --agents, or correct
    its name in the prompt.
ENDED             PROJECT  ID              AGENT                     COST
2026-06-02 06:00  blog     toolu_d2d58443  linter "Check the style"

Dollars are API-equivalent, not a bill.
"""
    )


@pytest.mark.parametrize(
    ("zone", "key", "labels"),
    [
        ("UTC", "day", ["2026-05-31", "2026-06-01", "2026-06-02"]),
        ("EST5", "day", ["2026-05-31", "2026-06-02"]),
        ("UTC", "week", ["2026-05-25", "2026-06-01"]),
        ("JST-9", "week", ["2026-06-01"]),
    ],
)
def test_days_and_weeks_are_local(sessions, zone, key, labels):
    assert [row[key] for row in table(show("--by", key, "--csv", env={"TZ": zone}))] == labels


def test_by_cause_has_losses_first_and_then_all_else(sessions):
    found = document("--by", "cause")
    assert column(found, "outcome") == ["failed", "refused", "completed", None]
    assert column(found, "cause") == ["api_error", "unknown_type", None, "main threads"]
    assert column(found, "detail") == ["server_error", None, None, None]
    assert column(found, "retryable") == [True, False, None, None]
    assert column(found, "runs") == [1, 1, 3, 0]


def test_two_keys(sessions):
    found = document("--by", "project,week")
    assert found["by"] == "project,week"
    assert column(found, "project") == ["shop", "shop", "blog"]
    assert column(found, "week") == ["2026-05-25", "2026-06-01", "2026-06-01"]
    assert column(found, "lost_share") == [0, 0.5, 0.5]


@pytest.mark.parametrize("by", EVERY_GROUPING)
def test_rows_add_up_to_the_total(by):
    paths = [recording("interactive-session"), output("killed-budget"), output("blind-workflow")]
    found = json.loads(shown(*paths, "--by", by, "--json"))
    assert found["total"]["lower_bound"]
    assert any(column(found, "lower_bound"))
    for name in ("cost_usd", "tokens", "calls", "lost"):
        if name in found["rows"][0]:
            assert sum(value or 0 for value in column(found, name)) == pytest.approx(found["total"][name]), name
    assert max(map(len, shown(*paths, "--by", by).splitlines())) <= 80


def test_tools_by_type(sessions):
    assert cells(show("--by", "type,tool"), "reviewer")[:3] == ["reviewer", "Bash", "5"]


def with_runs_of(home, calls, unfinished=()):
    """Each run makes that many model calls, and takes ten seconds for each."""
    main = Session(home).main
    main.ask()
    for count in calls:
        agent = main.spawn()
        for _ in range(count - 1):
            agent.work()
        main.session.time += 10 * count
        if count in unfinished:
            agent.work()
        else:
            agent.reply()
            main.hand_back(agent)
    return document(home, "--by", "project")["rows"][0]


def test_median_and_95th_percentile(home):
    row = with_runs_of(home, range(20, 0, -1))
    assert row["median_cost_usd"] == pytest.approx(10.5 * COST)
    assert row["p95_cost_usd"] == pytest.approx(19 * COST)
    assert row["median_seconds"] == pytest.approx(105, abs=1)
    assert row["p95_seconds"] == pytest.approx(190, abs=1)


@pytest.mark.parametrize(("unfinished", "moves_the_median"), [(1, True), (2, True), (3, False)])
def test_a_lower_bound_marks_only_what_it_could_move(home, unfinished, moves_the_median):
    row = with_runs_of(home, [1, 2, 3], [unfinished])
    assert row["median_cost_lower_bound"] is moves_the_median
    assert row["p95_cost_lower_bound"] is True


def test_lost_keeps_only_losses_in_rows(sessions):
    found = document("--lost")
    assert column(found, "description") == ["Audit payments", "Check the style"]
    assert column(found, "project") == ["shop", "blog"]
    assert found["total"]["cost_usd"] == pytest.approx(5 * COST)


def test_no_loss_is_an_answer_and_no_error():
    assert "Lost: 0 of 4 subagent runs (0%)." in show(output("nested"), "--lost")
    assert "Lost: 0 of 4 subagent runs (0%)." in show(output("nested"), "--lost", "--by", "day")
    assert document(output("nested"), "--lost")["rows"] == []


def test_a_lost_main_thread_is_told_of_and_can_be_listed():
    text = show(output("killed-budget"), "--lost")
    assert "Lost, and not counted as subagent runs: 1 main thread." in text
    assert "To list the main threads, add --type claude-code." in text
    assert column(document(output("killed-budget"), "--lost", "--type", "claude-code"), "kind") == ["main"]


@pytest.mark.parametrize(
    ("flags", "titles"),
    [
        (("--project", "BLOG"), [None, "Find drafts", "Check the style"]),
        (("--type", "explore"), ["Find callers", "Find drafts"]),
        (("--type", "Explore", "--type", "linter", "--project", "blog"), ["Find drafts", "Check the style"]),
    ],
)
def test_filters(sessions, flags, titles):
    found = document(*flags)
    assert column(found, "description") == titles
    assert sum(column(found, "cost_usd")) == pytest.approx(found["total"]["cost_usd"])


def test_a_repository_goes_by_its_whole_name_or_its_last_part(home):
    (home / "work/.git").mkdir(parents=True)
    (home / "work/.git/config").write_text('[remote "origin"]\nurl = git@example.com:acme/shop.git\n')
    delegating(home / "projects", "a", cwd=str(home / "work"))
    for name in ("acme/shop", "shop"):
        assert column(document(home / "projects", "--project", name, "--by", "project"), "project") == ["acme/shop"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--project", "shpo"), "No session is of the project shpo. Did you mean shop?"),
        (("--lost", "--type", "reviwer"), "No agent is of the type reviwer. Did you mean reviewer?"),
        (("--project", "blog", "--type", "reviewer"), "No agent of that type ran in that project."),
        (("--by", "projcet"), "'projcet' is not a key. Did you mean project?"),
        (("--by", "day,type,cause"), "has 3 keys. Give one or two"),
        (("--by", "agent,day"), "takes no second key"),
        (("--by", "model,tool"), "Give one of them."),
        (("--project", ""), "--project is empty."),
        (("--agent", "a", "--lost"), "Leave out --lost and --type."),
    ],
)
def test_a_question_that_cannot_be_answered(sessions, flags, message):
    done = attempt(*flags)
    assert done.returncode == 2
    assert done.stdout == ""
    assert message in done.stderr


def test_a_session_goes_by_its_title_and_project(sessions):
    assert cells(show("--by", "session"), "Review the basket")[:2] == ["Review the basket", "shop"]
    row = document("--by", "session")["rows"][0]
    assert row["title"] == "Review the basket"
    assert show(row["session"]).splitlines()[1] == "Review the basket · shop"


@pytest.mark.parametrize("view", [("--by", "session"), ("--by", "session,day"), ("--json",), ("--html", "-")])
def test_content_none_drops_a_sessions_title(sessions, view):
    assert "Review the basket" in show(sessions, *view)
    assert "basket" not in show(sessions, *view, "--content", "none")


@pytest.mark.parametrize("view", [(), ("--by", "agent"), ("--lost",)])
def test_an_agent_with_no_title_shows_its_task_only_on_the_users_terminal(view):
    session = Session("projects")
    session.main.ask()
    agent = session.main.spawn("")
    agent.die()
    session.main.hand_back(agent)
    assert "general-purpose: SECRET-TASK" in on_terminal("projects", *view)
    assert "SECRET" not in on_terminal("projects", *view, CI="1")
    assert "SECRET" not in on_terminal("projects", *view, "--content", "none")
    assert "SECRET" not in show("projects", *view)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        (ROOT / "tests/cases/made-up/fork-typed-by-user/projects", "fork: check /srv/CANARY on db7"),
        (recording("workflow-unlabelled"), "workflow-subagent: [["),
        (recording("forked-skill-command") / "projects", ": [[skill]] SECRET-PROMPT"),
    ],
)
def test_the_start_of_a_task_is_without_claude_codes_preamble(path, name):
    assert name in on_terminal(path)
