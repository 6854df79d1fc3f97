import os

import pytest

from tests.support import copy, output, recording
from tests.synthetic import LONG_AGO, USAGE, Session
from tests.view.support import attempt, cells, delegating, document, show

pytestmark = pytest.mark.in_process


def test_overview():
    assert (
        show(recording("interactive-session"))
        == """\
2 sessions  2027-01-02 07:16 to 07:18

                    CALLS   TOKENS      COST  OF CALLS  OF COST
main threads           23  ≥398.7k  ≥$0.3605       70%     ~54%
subagents              10  ≥241.1k  ≥$0.1537       30%     ~23%
unattributed usage          194.1k   $0.1536               ~23%
Total                  33  ≥833.9k  ≥$0.6677

6 subagent runs: 2 completed, 2 killed, 1 failed, 1 unfinished.
Lost: 4 of 6 subagent runs (67%).
Lost, and not counted as subagent runs: 1 main thread.
Cost of a run: median ≥$0.0167, 95th percentile ≥$0.0550.
Time of a run: median 4.5s, 95th percentile 30.8s.
They kept 16.4k tokens out of their parents' context.

Costliest subagents
ID        AGENT                       KEPT OUT      COST   SUBTREE
a6914d2d  ✓ general-purpose "task e"      3.0k   $0.0550   $0.0550
a0e7c477  ✓ general-purpose "task a"     13.3k   $0.0493   $0.0493
a4b5c2fe  ✗ general-purpose "task f"         0  ≥$0.0187  ≥$0.0187
ac8347b8  ✗ general-purpose "task b"         0  ≥$0.0147  ≥$0.0147
a8cc693d  ✗ general-purpose "task d"         0  ≥$0.0096  ≥$0.0096

Losses
OUTCOME                          RUNS      COST  LATEST
killed (user)                       2  ≥$0.0211  a2b0d9ee general-purpose "task…
failed (api_error: bad_request)     1  ≥$0.0096  a8cc693d general-purpose "task…
unfinished (unknown)                1  ≥$0.0187  a4b5c2fe general-purpose "task…
--lost lists each of them, with what to do.

Dollars are API-equivalent, not a bill. ≥ marks a lower bound. Unattributed
usage is the part of Claude Code's own total that no recorded call shows.
SUBTREE is what delegating to it cost. KEPT OUT is the tokens that never entered
its parent's context.
"""
    )


@pytest.mark.parametrize(
    ("by", "row"),
    [
        ("agent", ["a6914d2d", '✓ general-purpose "task e"', "3.0k", "$0.0550", "$0.0550"]),
        ("type", ["general-purpose", "6", "4 (67%)", "10", "≥241.1k", "≥$0.1537"]),
        ("model", ["unattributed usage", "194.1k", "$0.1536", "~23%"]),
        ("tool", ["Read", "3", "0", "0", "0.3s", "48"]),
        ("session", ["(no title)", "repo", "5", "3 (60%)", "≥$0.5531"]),
    ],
)
def test_groups(by, row):
    assert cells(show(recording("interactive-session"), "--by", by), row[0]) == row


def test_kept_out_is_what_the_context_grew_by(home):
    main = Session(home).main
    main.ask()
    agent = main.spawn()
    for context in (20_000, 50_000, 8_000):  # It was compacted before the third.
        agent.work(usage=USAGE | {"cache_read_input_tokens": context})
    agent.reply(usage=USAGE | {"cache_read_input_tokens": 9_000})
    main.hand_back(agent)
    assert [row["kept_out_tokens"] for row in document(home)["rows"]] == [None, 31_000]


@pytest.mark.parametrize("name", ["nested", "killed-budget", "continued-session", "forked-session", "killed-interrupt"])
def test_a_run_that_is_named_twice_counts_once(name):
    once = document(recording(name))["total"]["cost_usd"]
    assert document(recording(name), output(name))["total"]["cost_usd"] == pytest.approx(once)


def test_since_goes_by_when_a_prompt_ended(home):
    session, _ = delegating(home, "old")
    session.time += 3 * 86400
    session.main.ask()
    session.main.delegate("new")
    session.main.reply()
    assert [row["description"] for row in document(home, "--since", "2026-05-30")["rows"]] == [None, "new"]
    done = attempt(home, "--since", "2026-07-01")
    assert (done.returncode, done.stderr) == (
        2,
        "Nothing has ended since 2026-07-01 00:00. Give --since an earlier time.\n",
    )


def test_workers_change_nothing(home):
    for seed in range(3):
        session, _ = delegating(home, "one", "two", seed=seed)
        session.main.work("x" * (3 << 20))
    assert show(home, "--json", "--workers", "2") == show(home, "--json", "--workers", "1")


def test_no_path_is_this_projects_latest_session(home, monkeypatch):
    (cwd := home / "my app.v2").mkdir()
    monkeypatch.chdir(cwd)
    projects, project = home / ".claude/projects", "".join(c if c.isalnum() else "-" for c in str(cwd.resolve()))
    older, newer, other = (
        delegating(projects, "a", seed=n, project=name)[0] for n, name in enumerate([project, project, "-other"])
    )
    opened = Session(projects, seed=3, project=project)
    opened.main.write({"type": "file-history-snapshot"})
    for age, session in enumerate([opened, other, newer, older]):
        for path in projects.rglob("*.json*"):
            if session.id in str(path):
                os.utime(path, (LONG_AGO - age, LONG_AGO - age))
    assert show().startswith(f"Session {newer.id} ")
    assert show("--by", "session").startswith("3 sessions ")


def test_nothing_to_show(home):
    done = attempt()
    assert (done.returncode, done.stderr) == (
        2,
        f"Claude Code has no sessions in {home}/.claude/projects. Name a PATH, or set CLAUDE_CONFIG_DIR.\n",
    )
    copy("nested", home / ".claude")
    done = attempt()
    assert (done.returncode, done.stderr) == (
        2,
        f"No session was started in {home.resolve()}. Name a PATH, or see every project with --since 7d.\n",
    )


def test_a_bad_input_does_not_stop_the_rest():
    done = attempt("missing.json", output("nested"))
    assert (done.returncode, done.stdout) == (2, show(output("nested")))
    assert done.stderr == "missing.json does not exist. Check the path, and that the claude step ran.\n"


def test_a_gap_goes_to_standard_error(home):
    session, _ = delegating(home, "a")
    with session.main.path.open("a") as file:
        file.write("torn\n")
    done = attempt(home, "--settle", "0", "--csv")
    assert (done.returncode, done.stderr) == (0, f"{session.main.path}:5: text that is no whole record was left out\n")


@pytest.mark.parametrize("flags", [("--json", "--csv"), ("--live", "--json"), ("--html=x", "--by=type")])
def test_one_view_at_a_time(flags):
    done = attempt(output("nested"), *flags)
    first, second = (flag.partition("=")[0] for flag in flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith(f"{first} and {second} are different views. Choose one.\n")
