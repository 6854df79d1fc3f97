"""Drafts and their conclusions to the model's frozen records."""

from collections.abc import Mapping, Sequence

from subagent_otel.causes import find_cause
from subagent_otel.checkout import project_of
from subagent_otel.cost.prices import Prices
from subagent_otel.errors import Problem
from subagent_otel.frozen import Frozen
from subagent_otel.ids import id_within, key_of_follow_up, key_of_run
from subagent_otel.model import Call, Kind, Mode, Outcome, Prompt, Run, RunLink
from subagent_otel.model_names import same_model
from subagent_otel.read.assemble import labels
from subagent_otel.read.assemble.facts import Facts
from subagent_otel.read.assemble.link import Links
from subagent_otel.read.assemble.outcomes import Conclusion
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.assemble.steps import calls_of, repeats_of, tools_of
from subagent_otel.read.assemble.suspicions import Suspicions
from subagent_otel.read.parse.events import KILLED, UNFINISHED, WAITING, Ending, MessageKind, UserMessage
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.output import Output
from subagent_otel.read.parse.users_words import outside_worktree

MAX_DEPTH = 1000
_NO_PROMPT = UserMessage("", 0.0, MessageKind.CLI_NOTE)


class Options(Frozen):
    keep: Keep
    prices: Prices


class Builder:
    def __init__(
        self, facts: Facts, links: Links, conclusions: Mapping[RunDraft, Conclusion], options: Options
    ) -> None:
        self._keep = options.keep
        self._prices = options.prices
        self._suspicions = Suspicions(facts, links, conclusions)
        self._links = links
        self._conclusions = conclusions
        # A launch that was denied is a refused run, and is not told again as a denial.
        self._launches = {run.started_by.id for tree in links.trees.values() for run in tree if run.started_by}
        self._prompt_of = {run: prompt for prompt, tree in links.trees.items() for run in tree}

    def prompt(self, draft: RunDraft, output: Output | None, ended: bool) -> Prompt:
        """`output` is given if it stands for this prompt."""
        asked = draft.prompt or _NO_PROMPT
        if not draft.has_transcript and not output:  # Its agents' files say where they ran, and whether in a terminal.
            asked = next((run.prompt for run in self._links.trees.get(draft, []) if run.prompt), asked)
        if output:
            asked = asked._replace(
                mode=Mode.HEADLESS, version=asked.version or output.version, cwd=asked.cwd or output.cwd
            )
        runs = self._runs(draft, asked.mode, ended)
        if output and not runs[0].model:
            runs[0] = runs[0]._replace(model=output.model)
        return Prompt(
            id=draft.id,
            session=draft.session,
            start=min(run.start for run in runs),
            end=max(run.end for run in runs),
            runs=tuple(runs),
            ready=ended,
            mode=asked.mode,
            version=asked.version,
            branch=asked.branch,
            cwd=asked.cwd,
            project=project_of(outside_worktree(asked.cwd)),
        )

    def _runs(self, prompt: RunDraft, mode: Mode, ended: bool) -> list[Run]:
        tree = self._links.trees.get(prompt, [])
        # A run takes the place of the tool call that started it. A follow-up message stays a call of its own.
        replaced = {run.started_by.id for run in tree if run.started_by and run.started_by.name != "SendMessage"}
        built: dict[RunDraft | None, Run] = {}
        for draft in [prompt, *tree]:
            built[draft] = self._run(draft, prompt, built.get(draft.parent), replaced, mode, ended)
        return _without_tokens_told_twice(list(built.values()))

    def _run(
        self, draft: RunDraft, prompt: RunDraft, parent: Run | None, replaced: set[str], mode: Mode, ended: bool
    ) -> Run:
        conclusion = self._conclusions[draft]
        ending = conclusion.ending
        kind = labels.kind_of(draft)
        id = labels.run_id(draft)
        agent_id = _known_agent_id(draft)
        calls = calls_of(draft, self._prices)
        return Run(
            id=id,
            key=self._key(draft, prompt.id, id, agent_id),
            agent_id=agent_id,
            kind=kind,
            type=labels.type_of(draft),
            description=labels.title(draft, self._links.runs_by_agent[draft.agent][0] if draft.previous else draft),
            outcome=ending.outcome,
            cause=ending.cause,
            start=draft.start,
            end=conclusion.end,
            parent=parent.id if parent else "",
            depth=_depth(draft, parent),
            number=draft.number,
            previous=self._link_to(draft.previous),
            deliberate=is_deliberate(ending, mode),
            confirmed=ended or conclusion.confirmed,
            background=draft.info.background,
            model=_model(draft, calls),
            detail=ending.detail,
            http_status=ending.http_status,
            resets=ending.resets,
            suspicions=tuple(self._suspicions.of(draft)),
            repeats=repeats_of(draft),
            has_unseen_calls=draft.unanswered_requests > 0,
            # The count goes on across follow-ups.
            told_tokens=0 if draft.has_transcript or draft.previous else conclusion.told_tokens,
            task_key=_task_key(draft),
            error_text=self._keep.part_of(ending.text),
            calls=calls,
            tools=tuple(tools_of(draft, replaced, conclusion)),
            tool_calls=0 if ending.outcome is Outcome.REFUSED else conclusion.tool_calls,
            denied=tuple(tool for use_id, tool in conclusion.denied.items() if use_id not in self._launches),
            has_transcript=(draft.has_transcript and not conclusion.transcript_ends_early) or kind is Kind.WORKFLOW,
            task=_task(draft),
        )

    def _key(self, draft: RunDraft, prompt_id: str, id: str, agent_id: str) -> str:
        first = self._links.runs_by_agent[draft.agent][0] if draft.previous else draft
        if agent_id and not first.has_transcript and _was_started_elsewhere(first):
            return key_of_follow_up(prompt_id, id, agent_id)
        return key_of_run(prompt_id, id, agent_id, draft.number)

    def _link_to(self, run: RunDraft | None) -> RunLink | None:
        if run is None:
            return None
        return RunLink(self._prompt_of[run].id, labels.run_id(run))


def _was_started_elsewhere(first: RunDraft) -> bool:
    """Whether the first run that the input has of an agent is a follow-up."""
    if first.started_by:
        return first.started_by.name == "SendMessage"
    return first.is_a_follow_up


def _without_tokens_told_twice(runs: list[Run]) -> list[Run]:
    """A workflow's count is the sum of its agents'. It keeps only what those with no transcript may have used."""
    agents: dict[str, list[Run]] = {run.id: [] for run in runs if run.kind is Kind.WORKFLOW}
    for run in runs:
        if run.parent in agents:
            agents[run.parent].append(run)
    return [_with_unshown_tokens(run, agents[run.id]) if run.id in agents else run for run in runs]


def _with_unshown_tokens(workflow: Run, agents: Sequence[Run]) -> Run:
    if agents and all(agent.has_transcript for agent in agents):
        return workflow._replace(told_tokens=0)
    shown = sum(agent.spend().usage.tokens for agent in agents)
    return workflow._replace(told_tokens=max(workflow.told_tokens - shown, 0))


def with_counted_runs(prompt: Prompt, counted: Sequence[tuple[Ending, str]]) -> Prompt:
    """Adds a run for each ending and type of which only a counter tells."""
    runs = []
    for number, (ending, type) in enumerate(counted, 1):
        id = f"counted#{number}"
        run = Run(
            id=id,
            key=key_of_run(prompt.id, id),
            agent_id="",
            kind=Kind.AGENT,
            type=type,
            description="",
            outcome=ending.outcome,
            cause=ending.cause,
            detail=ending.detail,
            start=prompt.main.end,
            end=prompt.main.end,
            parent=prompt.main.id,
            depth=1,
            deliberate=is_deliberate(ending, Mode.HEADLESS),
            only_counted=True,
        )
        runs.append(run)
    return prompt._replace(runs=(*prompt.runs, *runs))


def is_deliberate(ending: Ending, mode: Mode) -> bool:
    # Esc and /exit leave no word of who it was, but in a terminal only the user can have done it.
    if mode is Mode.INTERACTIVE and ending.is_one_of(KILLED, UNFINISHED, WAITING):
        return True
    return find_cause(ending.outcome, ending.cause, ending.detail).deliberate


def _known_agent_id(run: RunDraft) -> str:
    if run.agent == run.info.use_id:  # An old stream has only the id of the call that started it.
        return ""
    return labels.agent_id(run)


def _depth(run: RunDraft, parent: Run | None) -> int:
    if parent is None:
        return 0
    if run.info.kind is Kind.WORKFLOW:
        return parent.depth
    if parent.depth >= MAX_DEPTH:
        raise Problem(f"Session {run.session} nests agents over the limit of {MAX_DEPTH:,} deep. Leave it out.")
    return parent.depth + 1


def _model(run: RunDraft, calls: Sequence[Call]) -> str:
    """The one asked for. Older lines name only the one that answered, but its parent's result names both."""
    first = next((call.model for call in calls if not call.purpose), "")
    asked = run.handed_back and run.handed_back.model
    if first and asked and not same_model(asked, first):
        return asked
    return first or run.info.model.replace("inherit", "")


def _task_key(run: RunDraft) -> str:
    request = run.started_by and run.started_by.request
    task: object = (request and request.digest) or (run.prompt and run.prompt.digest)
    if run.info.kind is Kind.WORKFLOW_AGENT:
        task = run.info.step  # A workflow can give one prompt to several agents, as for a vote.
    if not task or run.parent is None:
        return ""
    return id_within(run.session, f"task {task}")


def _task(run: RunDraft) -> str:
    request = run.started_by and run.started_by.request
    if request and request.task:
        return request.task
    return (run.prompt or _NO_PROMPT).text
