"""A workflow's notice counts its agents, even where their files are gone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from subagent_otel.model import Kind
from subagent_otel.read.assemble.facts import Facts
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.parse.events import COMPLETED, FAILED, UNFINISHED, AgentInfo, Ending, Notice

MAX_AGENTS = 10_000  # Of one workflow. Claude Code allows far fewer.


def agents_only_counted_by_workflows(runs: Sequence[RunDraft], facts: Facts) -> list[RunDraft]:
    launched: defaultdict[RunDraft | None, list[RunDraft]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.start):
        launched[run.parent].append(run)
    # By workflow run, each step's last attempt so far. A rerun counts the steps that an earlier launch did.
    steps: defaultdict[str, dict[str, RunDraft]] = defaultdict(dict)
    added: list[RunDraft] = []
    for workflow in (run for run in runs if run.info.kind is Kind.WORKFLOW):
        known = steps[_workflow_run(workflow)]
        known |= {run.info.step or run.agent: run for run in launched[workflow]}
        if notice := next((notice for notice in facts.notices.get(workflow.agent, ()) if notice.agents), None):
            missing = list(_missing_agents(workflow, notice, list(known.values()), facts))
            known |= {run.id: run for run in missing}
            added += missing
    return added


def _workflow_run(workflow: RunDraft) -> str:
    result = workflow.handed_back
    return (result and result.workflow_run) or workflow.id


def _missing_agents(workflow: RunDraft, notice: Notice, known: Sequence[RunDraft], facts: Facts) -> Iterator[RunDraft]:
    for number, ending in enumerate(_missing_endings(workflow, notice, known, facts), 1):
        id = f"{workflow.id}/{number}"
        run = RunDraft("", workflow.session, workflow.start, has_transcript=False, id=id)
        run.parent = workflow
        run.info = AgentInfo(kind=Kind.WORKFLOW_AGENT)
        run.notices.append(Notice(id, notice.time, ending))
        yield run


def _missing_endings(workflow: RunDraft, notice: Notice, known: Sequence[RunDraft], facts: Facts) -> list[Ending]:
    """Each error is a loss even if there seem to be agents enough, since two files can be attempts at one step."""
    known_losses = sum(run.parent is workflow and not _has_completed(run, facts) for run in known)
    endings = [FAILED] * min(notice.failed_agents - known_losses, MAX_AGENTS)
    room = min(notice.agents, MAX_AGENTS) - len(known) - len(endings)
    endings += [UNFINISHED] * min(notice.failed_agents + notice.open_agents - known_losses - len(endings), room)
    return endings + [COMPLETED] * (min(notice.agents, MAX_AGENTS) - len(known) - len(endings))


def _has_completed(run: RunDraft, facts: Facts) -> bool:
    endings = [notice.ending for notice in facts.notices.get(run.agent, ())]
    if run.own_ending:
        endings.append(run.own_ending)
    return bool(endings) and all(ending == COMPLETED for ending in endings)
