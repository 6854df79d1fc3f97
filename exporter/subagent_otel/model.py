"""What happened, free of any file format: Invocation > Prompt > Run > Call, ToolCall.

Times are Unix seconds. A field called `text`, `task`, `error_text`, `subject`, `input` or `output` is content: it is
empty unless the reader was asked to keep it. `cwd` is a path, and must not leave the machine either.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum

from subagent_otel.causes import GUARD, LOSSES, find_cause
from subagent_otel.causes import Outcome as Outcome
from subagent_otel.checkout import repository_of
from subagent_otel.frozen import Frozen
from subagent_otel.model_names import same_model
from subagent_otel.usage import Spend as Spend
from subagent_otel.usage import Usage as Usage


class Kind(StrEnum):
    MAIN = "main"
    WORKFLOW = "workflow"  # The script that starts workflow agents. It is no agent itself.
    AGENT = "agent"
    FORK = "fork"
    SKILL = "skill"
    TEAMMATE = "teammate"
    WORKFLOW_AGENT = "workflow_agent"


class Mode(StrEnum):
    HEADLESS = "headless"
    INTERACTIVE = "interactive"
    UNKNOWN = "unknown"


class Call(Frozen, gc=False):
    """One request to a model."""

    id: str
    session: str  # Whose total pays for it: after /clear, not the session of its prompt.
    model: str  # As requested, which is what it is priced by.
    response_model: str
    start: float
    end: float
    usage: Usage
    complete: bool  # False when the output count may be a placeholder.
    stop_reason: str = ""
    fast: bool = False
    us_only: bool = False
    purpose: str = ""  # Set for what is not conversation: warmup, compact, advisor and the like.
    text: str = ""
    cost: float | None = None
    cost_source: str = ""
    only_told: bool = False  # Its agent's file is gone, and only its parent's result has it. Its id is made up.


def spend_of(calls: Sequence[Call], complete: bool = True) -> Spend:
    costs = [call.cost for call in calls if call.cost is not None]
    return Spend(
        usage=Usage.sum([call.usage for call in calls]),
        cost=sum(costs, 0.0),
        calls=len(calls),
        unpriced=len(calls) - len(costs),
        complete=complete,
    )


class ToolCall(Frozen, gc=False):
    id: str
    name: str
    start: float
    end: float
    answered: bool = False
    failed: bool = False
    denied: bool = False
    size: int = 0  # Characters of its result.
    subject: str = ""  # What a permission rule is held against: its command, path or URL.
    input: str = ""
    output: str = ""


class RunLink(Frozen):
    """Where a run is, for a link from another prompt."""

    prompt_id: str
    run_id: str


class Run(Frozen):
    """One run of an agent. A follow-up message starts another."""

    id: str  # Its place in its prompt's tree.
    key: str  # Tells it from every other run of its session, however and whenever the session is read.
    agent_id: str  # Empty when it never started, or when only a counter tells of it.
    kind: Kind
    type: str
    description: str
    outcome: Outcome
    cause: str
    start: float
    end: float
    parent: str = ""  # The id of the run that started it.
    depth: int = 0
    number: int = 1
    previous: RunLink | None = None  # This agent's run before.
    deliberate: bool = False
    confirmed: bool = True  # False while a line that is still to come could change the outcome.
    background: bool = False
    model: str = ""
    detail: str = ""  # Narrows its cause.
    http_status: int = 0
    resets: str = ""  # When the usage limit that it died on ends, such as `3pm (Europe/Rome)`.
    suspicions: tuple[str, ...] = ()  # Keys of `causes.SUSPICIONS`, for a run that completed.
    calls: tuple[Call, ...] = ()
    tools: tuple[ToolCall, ...] = ()  # Without the calls that started runs.
    tool_calls: int | None = None  # With them. None when the input does not say.
    denied: tuple[str, ...] = ()  # The tool's name, for each denied call that is not a refused run.
    repeats: int = 0  # The most times in a row that it made the same calls, with the same results.
    has_transcript: bool = False  # Its own transcript was read, so `calls` has them all.
    has_unseen_calls: bool = False  # Some of its requests were billed, and left no reply in its transcript.
    only_counted: bool = False  # Only `subagent_stats` tells of it, so its place in the tree is not known.
    told_tokens: int = 0  # Without a transcript: the least that it used, as its parent was told.
    task_key: str = ""  # The same for the runs of one session that were given the same task. Empty if not known.
    task: str = ""
    error_text: str = ""  # Claude Code's own words for its loss.

    @property
    def is_subagent(self) -> bool:
        return self.kind not in (Kind.MAIN, Kind.WORKFLOW)

    @property
    def lost(self) -> bool:
        return self.outcome in LOSSES

    @property
    def reason(self) -> str:
        """Why it was lost, in our own words."""
        words = find_cause(self.outcome, self.cause, self.detail).meaning
        if self.cause == GUARD and self.detail:
            words += f" ({self.detail})"
        if self.resets:
            words += f", which resets {self.resets}"
        if self.http_status:
            words += f" (HTTP {self.http_status})"
        return words

    @property
    def remedy(self) -> str:
        """What to change, for a run that was lost."""
        if self.deliberate and self.cause in ("unknown", "waiting"):
            return "Esc and /exit stop a session's running agents. If it is meant, pass --warn lost.deliberate."
        return find_cause(self.outcome, self.cause, self.detail).remedy

    @property
    def retryable(self) -> bool:
        """Whether it was lost, and the same work may well succeed if it is tried again now."""
        return self.lost and find_cause(self.outcome, self.cause, self.detail).retryable

    @property
    def served_by(self) -> str:
        """The model that answered, where that is not the one asked for."""
        for call in reversed(self.calls):
            # The user can change a main thread's model.
            asked = self.model if self.is_subagent else call.model
            if not call.purpose and not same_model(asked, call.response_model):
                return call.response_model
        return ""

    @property
    def complete(self) -> bool:
        """False when its tokens and cost are a lower bound."""
        if self.outcome is Outcome.REFUSED:
            return True
        was_interrupted = self.outcome is Outcome.KILLED and self.cause != GUARD  # The guard halts between requests.
        if was_interrupted or self.outcome in (Outcome.UNFINISHED, Outcome.RUNNING) or self.cause == "stalled":
            return False  # A request may have been in flight.
        if self.has_unseen_calls or self.told_tokens:
            return False
        return self.has_transcript and all(call.complete for call in self.calls)

    def spend(self) -> Spend:
        """Its own, without its descendants'."""
        spend = spend_of(self.calls, self.complete)
        if self.told_tokens > spend.usage.tokens:
            return spend._replace(usage=spend.usage._replace(unsplit=self.told_tokens - spend.usage.tokens))
        return spend


class Subagent(Frozen):
    """A subagent that started, with each of its runs. They can be in different prompts."""

    runs: tuple[Run, ...]

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def last(self) -> Run:
        return self.runs[-1]


class Remainder(Frozen):
    """The part of Claude Code's own total that no call shows. It can be negative."""

    usage: Usage
    cost: float | None
    cost_source: str

    def spend(self) -> Spend:
        return Spend(self.usage, cost=self.cost or 0.0, calls=1, unpriced=int(self.cost is None))


class Provenance(Frozen):
    """Where something ran, as it was stored. What is empty was not known, and no later reader may fill it in."""

    repository_url: str = ""
    owner: str = ""
    repository: str = ""
    branch: str = ""
    revision: str = ""
    base: str = ""
    change: str = ""
    pipeline: str = ""
    pipeline_run: str = ""
    pipeline_url: str = ""
    job: str = ""
    traceparent: str = ""

    @staticmethod
    def of_checkout(folder: str) -> "Provenance":
        if repository := repository_of(folder):
            owner, _, name = repository.path.rpartition("/")
            return Provenance(repository_url=repository.url, owner=owner, repository=name)
        return Provenance()


class Prompt(Frozen):
    """One user prompt and all the work that it set off: one trace."""

    id: str
    session: str
    start: float
    end: float
    runs: tuple[Run, ...]  # The main thread first, then each run after its parent.
    ready: bool  # Whether it is at rest, with nothing running. More work can still turn up in it.
    mode: Mode = Mode.UNKNOWN
    version: str = ""
    branch: str = ""
    cwd: str = ""
    project: str = ""  # The repository's `owner/name`, or else the working folder's name.
    unattributed: Remainder | None = None
    provenance: Provenance | None = None  # Set if it is from a record or the history.
    ready_at: float | None = None  # For one that lacks only a quiet time: when that will have passed.

    @property
    def main(self) -> Run:
        return self.runs[0]

    @property
    def subagents(self) -> list[Run]:
        return [run for run in self.runs if run.is_subagent]

    @property
    def losses(self) -> list[Run]:
        """Each lost subagent, and each lost workflow that has no lost agent to tell of it."""
        lost = [run for run in self.runs if run.lost and run.kind is not Kind.MAIN]
        parents = {run.parent for run in lost}
        return [run for run in lost if run.is_subagent or run.id not in parents]

    def calls(self) -> Iterator[Call]:
        for run in self.runs:
            yield from run.calls

    def spend(self) -> tuple[dict[str, Spend], dict[str, Spend]]:
        """By run id: what each run spent itself, and what it spent with its descendants."""
        own = {run.id: run.spend() for run in self.runs}
        return own, self.with_descendants(own)

    def with_descendants(self, own: Mapping[str, Spend]) -> dict[str, Spend]:
        subtree = dict(own)
        for run in reversed(self.runs[1:]):
            subtree[run.parent] = subtree[run.parent].plus(subtree[run.id])
        return subtree

    def total(self) -> Spend:
        """Everything, with the unattributed remainder."""
        calls = list(self.calls())
        if self.unattributed:
            return spend_of(calls).plus(self.unattributed.spend())
        return spend_of(calls, complete=all(run.complete for run in self.runs))


class SharedRemainder(Frozen):
    """The remainder of a total that covers several prompts, and so is none of theirs. It is a trace of its own."""

    id: str  # Its total's.
    session: str
    end: float
    prompts: tuple[str, ...]
    unattributed: Remainder
    ready: bool
    version: str = ""
    branch: str = ""
    cwd: str = ""
    project: str = ""
    provenance: Provenance | None = None

    def total(self) -> Spend:
        return self.unattributed.spend()


class Share(Frozen):
    """One model's part of a total."""

    usage: Usage = Usage()
    cost: float = 0.0


class Total(Frozen):
    """What Claude Code says that some prompts of a session cost."""

    id: str
    time: float
    cost: float
    models: Mapping[str, Share]
    guessed: bool = False  # Claude Code had no price for one of the models.
    prompts: tuple[str, ...] = ()
    inherited: tuple[Call, ...] = ()  # Calls of agents that an earlier session started and that outlived /clear.

    @property
    def input(self) -> int:
        return sum(share.usage.input for share in self.models.values())

    def is_within(self, prompts: set[str]) -> bool:
        """Whether it covers some of these prompts and no other."""
        return bool(self.prompts) and prompts.issuperset(self.prompts)


class Counters(Frozen):
    """Claude Code's `subagent_stats`. Each loss that it counts is also a run."""

    spawned: int
    max_depth: int | None
    by_type: Mapping[str, int]
    as_given: Mapping[str, int]  # All of it, with dotted keys, to be passed on unread.


class Result(Frozen):
    """How the output of `claude -p` says that it ended."""

    error: str  # Empty for a success; else Claude Code's code for it, or `no_result`.
    http_status: int = 0
    counters: Counters | None = None  # None if they are absent, or of a shape that is not known.
    last_turn_input: int = 0  # The main thread's input tokens in its last turn, by which its prompt can be found.
    id: str = ""  # The same in a stream, and in its result saved alone.


class Gap(Frozen):
    """Part of the input that could not be read."""

    file: str
    line: int
    what: str  # The same words for all gaps of one kind, so that they can be counted together.
    serious: bool  # It could have held an outcome, and no counters cover it.
    agent: str = ""  # The id of the agent that `what` speaks of.

    def __str__(self) -> str:
        if self.agent:
            return f"{self.file}, agent {self.agent}: {self.what}"
        if self.line:
            return f"{self.file}:{self.line}: {self.what}"
        return f"{self.file}: {self.what}"


class Matches(Frozen):
    """The tool calls that matched a pattern, by how they ended."""

    succeeded: int = 0
    denied: int = 0
    failed: int = 0  # Or never ended.


class Invocation(Frozen):
    """What one input stands for: one `claude -p` if its output was given, else a whole session."""

    name: str
    session: str
    prompts: tuple[Prompt, ...] = ()
    totals: tuple[Total, ...] = ()
    result: Result | None = None  # None when no output was given.
    transcripts: bool = False  # Whether transcripts with a conversation in them were read.
    ended: bool = True
    gaps: tuple[Gap, ...] = ()
    warnings: tuple[str, ...] = ()
    exited: bool = False  # Its process has gone, though it may not count as ended yet.
    presumed_ended: bool = False  # Nothing but a long silence says that it has ended, so it may yet go on.
    guessed_prices: bool = False  # Some of its dollars are Claude Code's guess for a model that it does not know.
    title: str = ""  # The session's, if a model wrote one. It is a label, like an agent's title.
    agent_types: tuple[str, ...] | None = None  # Those that were defined, if the input lists them.
    remainders: tuple[SharedRemainder, ...] = ()
    was_in_a_folder: bool = False  # Its output was found, and not named, so it may be any pipeline's.
    is_a_repeat: bool = False  # Another input has its work. It is kept only for a fault that it shows.
    files: tuple[str, ...] = ()  # All that it was read from.
    # A record has no commands. It has what was found for each pattern that was required then, by the pattern's digest.
    matches: Mapping[str, Matches] = {}
    # Set if it may still be running, and is only assumed to have ended: the same without that assumption.
    as_observed: "Invocation | None" = None

    @property
    def traces(self) -> list[Prompt | SharedRemainder]:
        """Together they hold every token once."""
        return [*self.prompts, *self.remainders]

    @property
    def provenance(self) -> Provenance | None:
        return next((prompt.provenance for prompt in self.prompts), None)

    def subagents(self) -> list[Subagent]:
        runs_by_agent: dict[str, list[Run]] = {}
        for prompt in self.prompts:
            for run in prompt.subagents:
                if run.outcome is not Outcome.REFUSED:
                    runs_by_agent.setdefault(run.agent_id or run.key, []).append(run)
        return [Subagent(tuple(runs)) for runs in runs_by_agent.values()]

    def only(self, prompts: Sequence[Prompt]) -> "Invocation":
        """These of its prompts, with the totals that cover no other."""
        ids = {prompt.id for prompt in prompts}
        totals = tuple(total for total in self.totals if total.is_within(ids))
        total_ids = {total.id for total in totals}
        remainders = tuple(remainder for remainder in self.remainders if remainder.id in total_ids)
        return self._replace(prompts=tuple(prompts), totals=totals, remainders=remainders)
