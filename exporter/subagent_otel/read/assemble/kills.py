"""Who stopped an agent, and why. Its own file says "interrupted by user" whoever it was."""

from collections.abc import Mapping, Sequence

from subagent_otel.frozen import Frozen
from subagent_otel.model import Kind, Outcome
from subagent_otel.read.assemble.drafts import History
from subagent_otel.read.assemble.outcomes import Conclusion
from subagent_otel.read.assemble.run_draft import SLACK, RunDraft
from subagent_otel.read.parse.events import (
    KILLED,
    RUNNING,
    STOPPED_BY_PARENT,
    STOPPED_BY_USER,
    UNFINISHED,
    CostState,
    Ending,
)
from subagent_otel.read.parse.log import Log
from subagent_otel.read.parse.result import OVER_BUDGET

_BY_THE_SYSTEM = Ending(Outcome.KILLED, "system")


def with_what_it_was_part_of(run: RunDraft, own: Conclusion, parent: Conclusion | None) -> Conclusion:
    """Whoever stops a workflow, or an agent that waits for another, stops what runs below it too."""
    if parent is None or not parent.ending.is_one_of(STOPPED_BY_PARENT, STOPPED_BY_USER) or run.info.background:
        return own
    has_no_end = run.info.kind is Kind.WORKFLOW_AGENT and own.ending in (UNFINISHED, RUNNING)
    was_killed_with_it = own.ending == KILLED and own.end >= parent.end - SLACK
    if has_no_end or was_killed_with_it:
        return own._replace(ending=parent.ending, confirmed=parent.confirmed)
    return own


class ProcessEnd(Frozen):
    """What is known of how the process that ran a prompt ended."""

    main_ending: Ending | None  # As its output has it.
    spent_its_budget: bool


def with_its_detail(run: RunDraft, ending: Ending, process: ProcessEnd, was_told: bool) -> Ending:
    """Only a kill at the budget or after an interrupt sets `stopped_by_user` and tells the parent nothing."""
    info, main = run.info, process.main_ending
    if ending == KILLED and process.spent_its_budget and info.stopped_by_user and not was_told:
        return OVER_BUDGET
    if ending == KILLED and main == OVER_BUDGET and info.stopped_by_user:  # Older versions have no counters.
        return OVER_BUDGET
    if not ending.is_one_of(_BY_THE_SYSTEM) or main is None:
        return ending
    if main == OVER_BUDGET or (process.spent_its_budget and info.stopped_by_user):
        return OVER_BUDGET
    if main == KILLED:
        return ending._replace(detail="interrupt")
    if main.outcome is Outcome.COMPLETED and info.has_meta and not info.stopped_by_user:
        return ending._replace(detail="wait_ceiling")
    return ending


def with_budget_detail(counted: Ending, main: Ending) -> Ending:
    """For a loss of which only a counter tells."""
    if counted.is_one_of(_BY_THE_SYSTEM) and main == OVER_BUDGET:
        return OVER_BUDGET
    return counted


def prompts_that_spent_the_budget(histories: Mapping[str, History], logs: Sequence[Log]) -> set[RunDraft]:
    """Those that a total closes which has reached --max-budget-usd."""
    budgets = {log.session: log.budget for log in logs if log.budget}
    found = set()
    for session, budget in budgets.items():
        history = histories.get(session, [])
        before = 0.0
        for position, entry in enumerate(history):
            if isinstance(entry, CostState):
                last = history[position - 1]
                if entry.total.cost - before >= budget and isinstance(last, RunDraft):
                    found.add(last)
                before = entry.total.cost
    return found
