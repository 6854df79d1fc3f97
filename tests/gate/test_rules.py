import pytest

from tests.gate.support import case_input, judged, messages, outline, result_alone, started, stream_alone
from tests.support import copy, gate, output, recording, rows, write_rows

pytestmark = pytest.mark.in_process


@pytest.mark.parametrize(
    ("name", "rule", "cause", "knob"),
    [
        ("refused-depth", "refused", "depth_limit", "CLAUDE_CODE_MAX_SUBAGENT_SPAWN_DEPTH"),
        ("refused-then-retried", "refused", "concurrency_limit", "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS"),
        ("refused-budget", "refused", "budget", "--max-budget-usd"),
        ("blind-unknown-type", "refused", "unknown_type", ".claude/agents/"),
        ("blind-deny-rule", "refused", "denied", "permissions.deny"),
        ("killed-parent", "killed", "parent", "TaskStop"),
        ("killed-user", "killed", "user", "stop_task"),
        ("killed-wait-ceiling", "killed", "system", "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS"),
        ("failed-first-call", "failed", "api_error", "CLAUDE_CODE_MAX_RETRIES"),
        ("failed-stalled", "failed", "stalled", "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS"),
        ("blind-model-refusal", "failed", "model_refusal", "Reword its task"),
        ("blind-max-turns", "cut_off", "max_turns", "maxTurns"),
        ("blind-permission-denied", "blocked", "permission", "--allowedTools"),
        ("unfinished-budget", "unfinished", "unknown", "--max-budget-usd"),
    ],
)
def test_each_loss_is_one_error_that_names_what_to_change(name, rule, cause, knob):
    report = judged(output(name))
    (finding,) = [each for each in report["findings"] if each["rule"] != "run_error"]
    assert (report["verdict"], report["lost"]) == ("fail", 1)
    assert (finding["rule"], finding["severity"], finding["agent"]["cause"]) == (rule, "error", cause)
    assert f'"{finding["agent"]["description"]}"' in finding["message"]
    assert knob in finding["remedy"]


@pytest.mark.parametrize("name", ["no-subagents", "nested", "tool-error-recovered", "background-shell-fails"])
def test_a_clean_run_passes_with_nothing_to_say(name):
    report = judged(output(name))
    assert (outline(report), report["unjudged"], report["inputs"][0]["notes"]) == (("pass", []), [], [])


@pytest.mark.parametrize(
    ("name", "message", "knob"),
    [
        (
            "main-api-error",
            "(api_error): it died because the API did not accept its credentials (HTTP 401).",
            "ANTHROPIC_API_KEY",
        ),
        ("main-max-turns", "(max_turns): it ran out of turns.", "--max-turns"),
        ("sigterm", "(no_result): it was stopped before it gave a result.", "timed out"),
    ],
)
def test_the_run_itself_ended_in_error(name, message, knob):
    finding = judged(output(name))["findings"][-1]
    assert (finding["rule"], finding["message"]) == ("run_error", f"Claude Code itself ended in error {message}")
    assert knob in finding["remedy"]


def test_transcripts_alone_blame_the_run_only_if_it_was_headless():
    assert outline(judged(recording("main-api-error") / "projects")) == ("fail", [("run_error", "error")])
    path = next(copy("main-api-error", "run").glob("projects/*/*.jsonl"))
    write_rows(path, [row | {"entrypoint": "cli"} for row in rows(path)])
    assert outline(judged(path)) == ("pass", [])


def test_a_new_cause_in_the_counters_fails_the_build():
    report = judged(result_alone("no-subagents", refused={"quota": 1}))
    assert messages(report) == [
        "A subagent that only subagent_stats tells of was refused: Claude Code gives the cause as quota."
    ]
    assert (report["verdict"], report["findings"][0]["agent"]["depth"]) == ("fail", None)
    assert report["findings"][0]["remedy"].startswith("This cause is newer than the gate.")


def test_some_denied_calls_are_a_warning():
    folder = copy("one-foreground", "run")
    path = next(folder.glob("projects/*/*/subagents/agent-*.jsonl"))
    records = rows(path)
    answer = next(row for row in records if "tool_result" in str(row.get("message")))
    answer["toolDenialKind"], answer["message"]["content"][0]["is_error"] = "permission-rule", True
    write_rows(path, records)
    report = judged(folder / "projects")
    assert outline(report) == ("pass", [("denials", "warning")])
    assert messages(report) == ['auditor "task a" was denied 1 tool call (Bash).']
    assert outline(judged(folder / "projects", "--error", "denials")) == ("fail", [("denials", "error")])


def test_required():
    assert outline(judged(output("one-foreground"), "--required", "auditor")) == ("pass", [])
    report = judged(output("one-foreground"), "--required", "Auditor")
    assert messages(report) == ["No subagent of type Auditor completed. These did: auditor."]


@pytest.mark.parametrize(
    ("flags", "rule"),
    [
        ("", "failed"),
        ("--warn required", "failed"),
        ("--warn lost", "required"),
        ("--off lost", "required"),
        ("--tolerate 1", "required"),
    ],
)
def test_a_required_agent_that_died_is_one_error_with_the_remedy_for_its_death(flags, rule):
    report = judged(output("failed-first-call"), "--required", "general-purpose", *flags.split())
    assert outline(report) == ("fail", [(rule, "error")])
    assert "CLAUDE_CODE_MAX_RETRIES" in report["findings"][0]["remedy"]
    assert report["findings"][0]["retryable"] is True


@pytest.mark.parametrize(
    ("by_type", "verdict"),
    [({"auditor": 2, "Explore": 1}, "pass"), ({"auditor": 1, "Explore": 2}, "unjudged"), ({"a": 1, "b": 2}, "fail")],
)
def test_required_with_counters_that_do_not_pair_types_with_outcomes(by_type, verdict):
    path = result_alone("nested", spawned=3, completed=2, failed=1, by_type=by_type)
    assert judged(path, "--required", "auditor", "--warn", "failed")["verdict"] == verdict


def test_min_tool_calls():
    for path in (output("one-foreground"), stream_alone("one-foreground")):
        assert outline(judged(path, "--min-tool-calls", 3)) == ("pass", [])
        assert messages(judged(path, "--min-tool-calls", 4)) == [
            'auditor "task a" completed after 3 tool calls, under the minimum of 4.'
        ]
    assert judged(result_alone("one-foreground"), "--min-tool-calls", 1)["verdict"] == "unjudged"


def test_a_continued_session_is_not_blamed_for_an_earlier_run():
    folder = recording("continued-session")
    assert [gate(folder / name).returncode for name in ("stdout.jsonl", "stdout2.jsonl", "projects")] == [1, 0, 1]


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("killed-budget", "The most was spent by the main thread: at least $0.6331 of $0.6584."),
        ("refused-budget", 'The most was spent by general-purpose "task a": $0.6113 of $0.6395.'),
    ],
)
def test_a_spent_budget_names_who_spent_it(name, sentence):
    loss, run_error = judged(output(name))["findings"]
    assert loss["message"].endswith(sentence)
    assert (
        run_error["message"]
        == f"Claude Code itself ended in error (budget_exhausted): its budget was spent. {sentence}"
    )
    assert "--max-budget-usd" in run_error["remedy"]


def test_it_does_not_guess_who_spent_the_budget():
    assert "spent by" not in gate(stream_alone("refused-budget")).stdout


def test_many_failed_prompts_are_one_finding():
    (finding,) = judged(case_input("errors-then-success", "projects"))["findings"]
    assert finding["message"].startswith("The main thread ended in error in 3 of 4 prompts: it died because the API")
    assert finding["detail"] == "auth"


@pytest.mark.parametrize("input", ["stdout.jsonl", "projects"])
def test_a_main_thread_that_a_hook_halted(input):
    (finding,) = judged(case_input("main-halted", input))["findings"]
    assert finding["message"].endswith(": a hook halted it before it gave its answer.")
    assert "continue: false" in finding["remedy"]


def test_an_agent_whose_every_reply_was_empty_gave_no_report():
    main = started().main
    agent = main.spawn(background=True)
    main.notify(agent, "failed", 'Agent "a task" failed: No assistant messages found')
    main.reply()
    assert [finding["cause"] for finding in judged("projects")["findings"]] == ["no_report"]
