"""The events of one run, as they are gathered and before anything is concluded from them."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

from subagent_otel.frozen import Frozen
from subagent_otel.read.assemble.own_ending import delivered_its_report, own_ending
from subagent_otel.read.parse.events import (
    DEFERRED,
    AgentInfo,
    AgentResult,
    AssistantMessage,
    Ending,
    Event,
    MessageKind,
    Notice,
    Stop,
    ToolResult,
    ToolUse,
    UserMessage,
)
from subagent_otel.tool_names import REPORTING_TOOLS, SPAWNING_TOOLS

SLACK = 1.0  # Seconds by which lines in different files can be out of order.
_ASKING_AGAIN = (MessageKind.SILENCE, MessageKind.SENT_BACK)
_NOT_WORK = (None, *SPAWNING_TOOLS, *REPORTING_TOOLS)


class Reply(Frozen):
    """An assistant message, with when its request was sent and when it was whole."""

    message: AssistantMessage
    start: float
    end: float


class RunDraft:
    """The events of one run, and its place among the others."""

    def __init__(self, agent: str, session: str, time: float, *, has_transcript: bool, id: str = "") -> None:
        self.id = id  # Empty for an agent's own lines, which go by the agent and the run's number.
        self.agent = agent
        self.session = session
        self.has_transcript = has_transcript
        self.number = 1
        self.previous: RunDraft | None = None
        self.start = time
        self.end = time
        self.prompt: UserMessage | None = None
        self.last: Event | None = None  # The last event that says how the run stands.
        self.replies: list[Reply] = []
        self.uses: dict[str, ToolUse] = {}
        self.results: dict[str, ToolResult] = {}
        self.deferred: set[str] = set()  # The ids of the calls that a hook deferred.
        self.was_sent_back = False  # The guard had it go on, in another run, for want of a report.
        self._last_time = time
        self._was_asked_again = False
        # Linking sets these.
        self.info = AgentInfo()
        self.parent: RunDraft | None = None
        self.started_by: ToolUse | None = None
        self.is_a_follow_up = False  # For an agent's first run here: a message started it, and no call did.
        self.housekeeping: list[tuple[str, RunDraft]] = []  # What Claude Code did for itself meanwhile, and why.
        self.notices: list[Notice] = []  # Those that name no agent, and that only linking can place.
        self.unanswered_requests = 0
        self.stream_has_true_counts = False

    def add(self, event: Event, time: float) -> None:
        """`time` is the event's own, or else that of the one before."""
        end = time
        if type(event) is AssistantMessage:
            end = max(event.end, time)
            # No line says when a request was sent. It was right after the event before.
            self.replies.append(Reply(event, min(self._last_time, time), end))
            for id, use in event.uses.items():
                self.uses[id] = use if use.time else use._replace(time=time)
            self.last = event
        elif type(event) is ToolResult:
            self._was_asked_again = False
            self.results[event.id] = event if event.time else event._replace(time=time)
            self.last = event
        elif type(event) is UserMessage:
            self._add_message(event)
        elif type(event) is Stop:
            self._add_stop(event)
        self._last_time = time
        if time < self.start:
            self.start = time
        if end > self.end:
            self.end = end

    def _add_stop(self, stop: Stop) -> None:
        self.last = stop
        if stop.ending == DEFERRED:
            self.deferred.add(stop.use_id)

    def _add_message(self, message: UserMessage) -> None:
        lacks_a_prompt = self.prompt is None or self.prompt.kind is MessageKind.CLI_NOTE
        if lacks_a_prompt and not self.replies:
            self.prompt = message
        if message.kind is MessageKind.SILENCE and not isinstance(self.last, AssistantMessage):
            self.unanswered_requests += 1  # A reply with nothing in it leaves no line.
        if message.kind is not MessageKind.CLI_NOTE:
            self._was_asked_again = message.kind in _ASKING_AGAIN
            self.last = message

    @property
    def follows_a_send_back(self) -> bool:
        """Its parent knows nothing of that, and still waits on the call that started the run before."""
        return bool(self.previous and self.previous.was_sent_back)

    @property
    def own_ending(self) -> Ending | None:
        return own_ending(self.last, self.uses)

    @cached_property
    def _reply_by_use(self) -> dict[str, int]:
        return {id: position for position, reply in enumerate(self.replies) for id in reply.message.uses}

    def replies_after(self, use: ToolUse, at_most: int) -> list[Reply]:
        if use.id not in self._reply_by_use:  # A stream has added replies since.
            del self._reply_by_use
        first = self._reply_by_use[use.id] + 1
        return self.replies[first : first + at_most]

    def agent_result(self, use: ToolUse) -> AgentResult | None:
        """What came back to one of its own calls."""
        if result := self.results.get(use.id):
            return result.agent
        return None

    @property
    def handed_back(self) -> AgentResult | None:
        """What came back to the call that started it."""
        if self.parent and self.started_by:
            return self.parent.agent_result(self.started_by)
        return None

    @property
    def has_a_deferred_call(self) -> bool:
        """Among those of its last reply, and with no result since."""
        if not (self.deferred and self.replies):
            return False
        return any(id in self.deferred and id not in self.results for id in self.replies[-1].message.uses)

    @property
    def has_reported_through_a_tool(self) -> bool:
        return any(delivered_its_report(result, self.uses) for result in reversed(self.results.values()))

    @property
    def work(self) -> list[ToolResult]:
        """The results of its tool calls, without those that start agents or hand back its report."""
        names = {id: use.name for id, use in self.uses.items()}
        return [result for id, result in self.results.items() if names.get(id) not in _NOT_WORK]

    @property
    def fell_silent(self) -> bool:
        """Whether its last reply was empty, even after Claude Code had asked again."""
        if isinstance(self.last, AssistantMessage):
            return self._was_asked_again and not self.last.has_text and not self.last.uses
        return isinstance(self.last, UserMessage) and self.last.kind in _ASKING_AGAIN

    @property
    def is_idle_command(self) -> bool:
        """Such as /help, which sets off no work."""
        was_prompted = self.prompt is not None and self.prompt.kind is MessageKind.PROMPT
        return self.last is self.prompt and not was_prompted


def run_at(runs: Sequence[RunDraft], time: float) -> RunDraft:
    """The last to have started by that time, else the first."""
    started = bisect_right(runs, time, key=lambda run: run.start)
    return runs[max(started - 1, 0)]
