"""What is kept of each line. Every version's transcripts and streams come down to these records."""

from enum import Enum, auto

from msgspec import Struct, field
from msgspec.structs import astuple

from subagent_otel.frozen import Frozen
from subagent_otel.model import Kind, Mode, Outcome, Total, Usage
from subagent_otel.read.parse.billing import is_another_reply


class Ending(Frozen):
    outcome: Outcome
    cause: str = ""
    detail: str = ""
    http_status: int = 0
    resets: str = ""
    text: str = ""  # Claude Code's own words for it, which are content.

    def is_one_of(self, *others: "Ending") -> bool:
        """By outcome and cause."""
        return any(self.outcome is other.outcome and self.cause == other.cause for other in others)


# `ending == KILLED` holds only while nothing more is known of it. `is_one_of` ignores the detail and the text.
COMPLETED = Ending(Outcome.COMPLETED)
RUNNING = Ending(Outcome.RUNNING)
OUT_OF_TURNS = Ending(Outcome.CUT_OFF, "max_turns")
KILLED = Ending(Outcome.KILLED, "unknown")
FAILED = Ending(Outcome.FAILED, "unknown")
REFUSED = Ending(Outcome.REFUSED, "unknown")
UNFINISHED = Ending(Outcome.UNFINISHED, "unknown")
WAITING = Ending(Outcome.UNFINISHED, "waiting")
DEFERRED = Ending(Outcome.UNFINISHED, "deferred")
STALLED = Ending(Outcome.FAILED, "stalled")
STOPPED_BY_USER = Ending(Outcome.KILLED, "user")
STOPPED_BY_PARENT = Ending(Outcome.KILLED, "parent")


class MessageKind(Enum):
    PROMPT = auto()  # A user's prompt, an agent's task, or a follow-up.
    RUN_START = auto()  # What can only be the start of a run.
    SENT_BACK = auto()  # The guard asked an agent for the report that it had not given.
    COMMAND = auto()  # A slash or shell command, which may set off no work.
    CLI_NOTE = auto()  # Claude Code's own notes.
    INTERRUPT = auto()
    SILENCE = auto()  # The model's reply was empty, and Claude Code asked again.


class UserMessage(Frozen):
    """Text put to the model that is not a tool's result."""

    id: str
    time: float
    kind: MessageKind
    digest: int = 0  # Old versions link an agent to its spawning call by the prompt alone.
    text: str = ""
    mode: Mode = Mode.UNKNOWN
    version: str = ""
    branch: str = ""
    cwd: str = ""


class AgentRequest(Frozen):
    """The arguments of a tool call that starts, continues or stops an agent."""

    type: str
    description: str
    digest: int
    target: str  # The id or name of an agent that exists already.
    name: str
    background: bool
    task: str


class ToolUse(Frozen):
    id: str
    name: str
    time: float
    request: AgentRequest | None = None
    subject: str = ""
    text: str = ""


class AssistantMessage(Struct, eq=False, gc=False):
    """One API call, gathered from its lines."""

    id: str
    session: str
    time: float
    end: float
    model: str
    response_model: str
    request: str = ""  # The id of the request that it answers.
    line: str = ""  # The id of its first line.
    usage: Usage = Usage()
    fast: bool = False
    us_only: bool = False
    stop_reason: str = ""  # Without one, the output count may be a placeholder.
    has_text: bool = False
    text: str = ""
    uses: dict[str, ToolUse] = field(default_factory=dict)
    advice: tuple[tuple[str, Usage], ...] = ()  # Each advisor's model, and what it used.

    def is_another_than(self, request: str, input_tokens: int) -> bool:
        """Whether a line with its message id, and with this request id and size, belongs to another reply."""
        return is_another_reply(request, input_tokens, self.request, self.usage.input)


class AgentResult(Frozen):
    """What a tool's result says of the agent or workflow that the call was about."""

    ending: Ending | None  # None when the work goes on in the background.
    agent_id: str = ""
    kind: Kind | None = None
    workflow_run: str = ""
    name: str = ""
    last_usage: Usage | None = None
    model: str = ""
    tool_calls: int | None = None
    tokens: int = 0  # Of its last call.
    has_report: bool | None = None  # None where it does not say.
    may_be_an_api_error: bool = False  # It has no tokens, like one from old versions or anything from some gateways.
    tells_of_turn_limit: bool = False  # In words that the agent could have written itself.
    was_turned_down: bool = False  # It was a follow-up, and started no run.
    undelivered: bool = False  # And the agent that it was for is not at work either.


class Failure(Enum):
    """Why a tool call failed."""

    ERROR = auto()  # It ran, and failed.
    DENIED = auto()
    REJECTED = auto()  # The user said no, or pressed Esc.
    INTERRUPTED = auto()  # The user pressed Esc, and it is known to have been running.
    OUTAGE = auto()  # Auto mode could not decide.
    STOPPED = auto()
    INVALID = auto()  # Its arguments did not fit the tool.
    UNAVAILABLE = auto()  # There is no such tool.


_DENIALS = (Failure.DENIED, Failure.REJECTED, Failure.OUTAGE)


class ToolResult(Frozen):
    id: str
    time: float
    same_as: str  # The id of a recent call that had the same input and result, or else its own.
    size: int = 0
    failure: Failure | None = None
    agent: AgentResult | None = None
    job: str = ""  # The id of the background job that it started.
    text: str = ""
    ends_turn: bool = False  # The call was the agent's report, as with structured output, and no reply follows.
    guard: Ending | None = None  # Its error has the guard's mark. If it was truly denied, the run comes to this.

    @property
    def denied(self) -> bool:
        return self.failure in _DENIALS


class Stop(Frozen):
    """A line that says why a run went no further: an API error that Claude Code gave up on, a limit, or a hook."""

    id: str
    time: float
    ending: Ending
    use_id: str = ""  # Of the call that a hook deferred.


class CostState(Frozen):
    """Claude Code's running total, written at exit and at /clear."""

    id: str
    time: float
    began: float  # Totals that began at the same time are one running total.
    duration: float  # Of all the processes that added to it.
    total: Total


Event = UserMessage | AssistantMessage | ToolResult | Stop | CostState


class SideCall(Frozen):
    """A call that Claude Code made for itself, as it does to compact a conversation."""

    purpose: str
    agent: str  # Whose conversation it was about. Empty for the main thread.
    message: AssistantMessage


class Notice(Frozen):
    """Claude Code's word that a task has ended."""

    task: str  # An agent's id, a workflow's task id, or a teammate's name.
    time: float
    ending: Ending
    tool_calls: int | None = None
    tokens: int = 0  # Less than it used: Claude Code counts only the last call's input.
    has_report: bool | None = None  # None where it does not say.
    agents: int = 0  # Of a workflow: how many it ran,
    failed_agents: int = 0  # how many of those failed,
    open_agents: int = 0  # and how many had not ended.


class Denial(Frozen):
    tool: str
    agent: str  # Empty if it is not known.


class AgentInfo(Frozen):
    """What is known of an agent apart from its own lines."""

    type: str = ""
    description: str = ""
    kind: Kind | None = None
    use_id: str = ""  # Of the tool call that started it.
    parent: str = ""
    workflow: str = ""  # A run id or a task id.
    name: str = ""
    model: str = ""
    background: bool = False
    time: float = 0.0
    step: str = ""  # The same for each attempt at one step of a workflow.
    retry_reason: str = ""  # Why the attempt before it was given up.
    has_meta: bool = False
    stopped_by_user: bool = False  # As its meta file has it. A budget kill sets it too.
    foreground: bool = False  # Its meta file says so, as only the versions that write `stopped_by_user` do.

    def filled_from(self, other: "AgentInfo") -> "AgentInfo":
        return AgentInfo(*[mine or theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)])
