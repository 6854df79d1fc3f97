"""--forgive-recovered forgives a loss only if the same work was completed later."""

import shutil

import pytest

from subagent_gate.evidence import Evidence
from subagent_gate.recovery import Attempts
from subagent_otel.api import load
from tests.gate.support import case_input, dies, judged, messages, rewrite, severities, started
from tests.support import copy, output
from tests.synthetic import COST

pytestmark = pytest.mark.in_process


def forgiving(*paths):
    return judged(*paths, "--forgive-recovered")


def with_task(parent, title, task, type="general-purpose"):
    """A subagent that has just started."""
    parent.reply(use := parent.use("Agent", description=title, prompt=task, subagent_type=type))
    return parent.start(use)


def completes(parent, agent):
    agent.reply()
    parent.hand_back(agent)


@pytest.mark.parametrize(
    ("name", "severity", "words"),
    [
        ("refused-then-retried", "forgiven", "A retry completed its work."),
        ("2.1.266/refused-then-retried", "forgiven", "A retry completed its work."),
        ("resumed-subagent", "forgiven", "A follow-up completed its work."),
        ("resumed-then-failed", "error", "failed on a follow-up: it died because the API rejected its request"),
        ("failed-foreground", "error", "(HTTP 400)."),
    ],
)
def test_recorded_runs(name, severity, words):
    report = forgiving(output(name))
    assert severities(report) == [severity]
    assert report["lost"] == 1
    assert words in messages(report)[0]


@pytest.mark.parametrize("name", ["failed-foreground", "refused-concurrency", "continued-session"])
def test_a_sibling_or_a_later_prompt_with_the_same_title_is_no_retry(name):
    folder = copy(name, "run")
    rewrite(folder, "task b", "task a")
    assert set(severities(forgiving(folder / "projects"))) == {"error"}


@pytest.mark.parametrize("name", ["workflow-stall-respawn", "workflow-rerun"])
def test_a_workflows_own_retry_or_rerun(name):
    assert severities(forgiving(case_input(name))) == ["forgiven"]
    assert severities(forgiving(case_input(name, "projects"))) == ["forgiven"]
    assert severities(forgiving(shutil.copy(case_input(name), "stream.jsonl"))) == ["forgiven"]


def test_workflow_agents_with_one_prompt_are_attempts_only_if_the_workflow_says_so():
    projects = copy("blind-workflow", "run") / "projects"
    for path in [*projects.rglob("journal.jsonl"), *projects.rglob("wf_*.json")]:
        path.unlink()
    rewrite(projects, "[[c]]", "[[b]]")
    assert severities(forgiving(projects)) == ["error"]


@pytest.mark.parametrize(
    ("title", "task", "type", "severity"),
    [
        ("again", "SECRET-TASK audit", "general-purpose", "forgiven"),
        ("audit", "in other words", "general-purpose", "forgiven"),
        ("again", "in other words", "general-purpose", "error"),
        ("audit", "SECRET-TASK audit", "style-reviewer", "error"),
    ],
)
def test_a_retry_has_the_same_type_and_the_same_task_or_title(title, task, type, severity):
    main = started().main
    dies(main, "audit")
    completes(main, with_task(main, title, task, type))
    main.reply()
    assert severities(forgiving("projects")) == [severity]


def test_one_retry_makes_up_for_the_one_loss_that_had_its_task():
    main = started().main
    uses = [main.use("Agent", description="audit", prompt=task, subagent_type="auditor") for task in ("api", "ui")]
    main.reply(*uses)
    for use in uses:
        main.start(use).die(529)
        main.answer(use, "Agent failed", failed=True)
    completes(main, with_task(main, "audit", "ui", "auditor"))
    main.reply()
    assert severities(forgiving("projects")) == ["error", "forgiven"]


def test_the_same_task_in_a_later_prompt_is_a_retry():
    main = started().main
    dies(main, "audit")
    main.reply()
    main.ask()
    main.delegate("audit")
    main.reply()
    assert severities(forgiving("projects")) == ["forgiven"]


@pytest.mark.parametrize(("who", "severity"), [("grandparent", "forgiven"), ("cousin", "error")])
def test_nested_work_is_recovered_only_by_a_run_above_it(who, severity):
    main = started().main
    parent = main.spawn("lead")
    dies(parent, "audit")
    completes(main, parent)
    if who == "grandparent":
        main.delegate("audit")
    else:
        other = main.spawn("other lead")
        other.delegate("audit")
        completes(main, other)
    main.reply()
    assert severities(forgiving("projects")) == [severity]


def test_a_retried_parent_recovers_its_child():
    main = started().main
    parent = main.spawn("lead")
    dies(parent, "audit")
    parent.die(529)
    main.answer(parent.call, "Agent failed", failed=True)
    again = main.spawn("lead")
    again.delegate("audit")
    completes(main, again)
    main.reply()
    assert severities(forgiving("projects")) == ["forgiven", "forgiven"]


def test_a_forgiven_finding_says_what_every_later_attempt_cost():
    main = started().main
    dies(main, "audit")
    dies(main, "audit")
    last = main.spawn("audit")
    last.delegate("part")
    completes(main, last)
    main.reply()
    first, second = forgiving("projects")["findings"]
    assert first["retry_cost"] == pytest.approx(5 * COST)
    assert second["retry_cost"] == pytest.approx(4 * COST)
    assert second["message"].endswith(f"A retry completed its work. Trying again cost ${4 * COST:.4f}.")


def test_the_losses_that_are_still_worth_another_try():
    main = started().main
    once = dies(main, "once")
    twice = [dies(main, "twice"), dies(main, "twice")]
    dies(main, "recovered")
    main.delegate("recovered")
    dies(main, "hopeless", status=400)
    dies(main, "hopeless in the end")
    dies(main, "hopeless in the end", status=401)
    dies(main, "being tried again")
    main.spawn("being tried again", background=True).work()
    main.reply()
    still_open = Attempts(Evidence(load("projects"))).open_losses()
    assert [loss.run.agent_id for loss in still_open if loss.run.retryable] == [once.id, twice[1].id]
