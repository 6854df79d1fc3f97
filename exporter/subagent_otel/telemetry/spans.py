"""A prompt as a trace."""

from functools import cached_property

from msgspec import Struct

from subagent_otel.frozen import Frozen
from subagent_otel.ids import id_within
from subagent_otel.model import (
    Call,
    Invocation,
    Kind,
    Prompt,
    Remainder,
    Run,
    RunLink,
    SharedRemainder,
    Spend,
    ToolCall,
)
from subagent_otel.telemetry import names
from subagent_otel.telemetry.attributes import (
    Attributes,
    Repeated,
    add_text,
    counts_of,
    error_of,
    known,
    labels_of,
    said_in,
    sums_of,
    texts_of,
    usage_of,
)
from subagent_otel.telemetry.ids import Parent, parent_of, trace_id
from subagent_otel.telemetry.origin import Origin

_PROVIDERS = {"msg_bdrk_": "aws.bedrock", "msg_vrtx_": "gcp.vertex_ai"}


class Span(Struct, frozen=True, gc=False):
    """Ids are in hex, and times in nanoseconds."""

    trace: str
    session: str
    id: str
    parent: str
    name: str
    start: int
    end: int
    attributes: Attributes
    repeated: Repeated  # More attributes: those that many spans have alike, and that are encoded only once.
    error: str = ""
    client: bool = False
    link: Parent | None = None
    text_size: int = 0  # Bytes of content among the attributes.


class TraceOptions(Frozen):
    """What goes into a trace."""

    origin: Origin
    content: str = "labels"
    agents_only: bool = False
    parent: Parent | None = None
    inherited: Parent | None = None  # From TRACEPARENT: it is the pipeline of a run's output, and not of history.

    def joined(self, invocation: Invocation) -> Parent | None:
        if self.parent:
            return self.parent
        if invocation.provenance:
            return parent_of(invocation.provenance.traceparent)
        if invocation.result and not invocation.was_in_a_folder:
            return self.inherited
        return None

    def resource(self, invocation: Invocation, prompt: Prompt | SharedRemainder) -> dict[str, str]:
        """Where it ran. Spans, gauges and alerts all take that from here."""
        return self.origin.resource(prompt)

    def repository(self, invocation: Invocation, prompt: Prompt | SharedRemainder) -> str:
        resource = self.resource(invocation, prompt)
        return "/".join(filter(None, (resource.get(names.OWNER), resource.get(names.REPOSITORY)))) or "unknown"

    def trace_id(self, invocation: Invocation, prompt: Prompt | SharedRemainder) -> str:
        return trace_id(prompt.id, self.joined(invocation))


class SpanBuilder:
    """Makes the spans of one prompt, one at a time, so that those that were sent before need not be made."""

    def __init__(self, options: TraceOptions, invocation: Invocation, prompt: Prompt, trace: str) -> None:
        self._options = options
        self._invocation = invocation
        self._prompt = prompt
        self._trace = trace
        self._joined = options.joined(invocation)
        self._with_content = options.content == "full"
        self._span_ids = {run.id: id_within(prompt.id, run.id) for run in prompt.runs}
        self._span_ids[""] = self._joined.span if self._joined else ""

    @cached_property
    def _spend(self) -> tuple[dict[str, Spend], dict[str, Spend]]:
        return self._prompt.spend()

    def run(self, run: Run) -> Span:
        if run.kind is Kind.WORKFLOW:
            operation = "invoke_workflow"
            attributes: Attributes = {names.WORKFLOW: run.type}
            repeated: Attributes = {}
        else:
            operation = "invoke_agent"
            own, subtree = (by_run[run.id] for by_run in self._spend)
            attributes = self._figures(run) | sums_of(names.OWN, own) | sums_of(names.SUBTREE, subtree)
            repeated = labels_of(run) | {names.OWN.complete: own.exact, names.SUBTREE.complete: subtree.exact}
        if run.kind is Kind.MAIN:
            attributes |= self._root()
            repeated |= counts_of(self._prompt)
        error = ""
        if run.lost:
            error = f"{run.outcome}: {run.reason}"
            repeated[names.ERROR] = run.outcome.value
        text_size = 0
        if self._with_content:
            text_size = add_text(attributes, texts_of(run))
        return Span(
            trace=self._trace,
            session=self._prompt.session,
            id=self._span_ids[run.id],
            parent=self._span_ids[run.parent],
            name=f"{operation} {run.type}",
            start=nanoseconds(run.start),
            end=nanoseconds(run.end),
            attributes=attributes,
            repeated=((names.OPERATION, operation), *repeated.items()),
            error=error,
            link=self._link_to(run.previous) if run.previous else None,
            text_size=text_size,
        )

    def _link_to(self, previous: RunLink) -> Parent:
        joined = self._joined
        if joined and all(prompt.id != previous.prompt_id for prompt in self._invocation.prompts):
            joined = None  # An earlier invocation's trace has not joined this pipeline.
        return Parent(trace_id(previous.prompt_id, joined), id_within(previous.prompt_id, previous.run_id))

    def _figures(self, run: Run) -> Attributes:
        return known(
            {
                names.AGENT_ID: self._prompt.session if run.kind is Kind.MAIN else run.agent_id,
                names.DESCRIPTION: "" if self._options.content == "none" else run.description,
                names.TOOL_CALLS: run.tool_calls,
                names.PEAK_CONTEXT: max((call.usage.input for call in run.calls), default=None),
            }
        )

    def _root(self) -> Attributes:
        prompt = self._prompt
        attributes: Attributes = {}
        if (cost := prompt.total().known_cost) is not None:
            attributes[names.PROMPT_COST] = cost
        result = self._invocation.result
        if result and result.counters and prompt.id == self._invocation.prompts[-1].id:
            attributes |= {names.STATS + key: number for key, number in result.counters.as_given.items()}
        return attributes

    def chat(self, call: Call, run: Run) -> Span:
        attributes = usage_of(call.usage, call.cost)
        attributes[names.RESPONSE_ID] = call.id
        repeated: Repeated = (
            (names.OPERATION, "chat"),
            (names.AGENT_NAME, run.type),
            (names.PROVIDER, _PROVIDERS.get(call.id[:9], "anthropic")),
            (names.MODEL, call.model),
            (names.RESPONSE_MODEL, call.response_model),
        )
        if call.cost is not None:
            repeated += ((names.COST_SOURCE, call.cost_source),)
        if call.stop_reason:
            repeated += ((names.FINISH, (call.stop_reason,)),)
        if call.purpose:
            repeated += ((names.PURPOSE, call.purpose),)
        text_size = 0
        if self._with_content:
            text_size = add_text(attributes, {names.OUTPUT_MESSAGES: said_in(call)})
        parent = self._span_ids[run.id]
        return Span(
            trace=self._trace,
            session=self._prompt.session,
            id=id_within(self._prompt.id, f"{parent} {call.id} {call.usage.input}"),
            parent=parent,
            name=f"chat {call.model}",
            start=nanoseconds(call.start),
            end=nanoseconds(call.end),
            attributes=attributes,
            repeated=repeated,
            client=True,
            text_size=text_size,
        )

    def tool(self, tool: ToolCall, run: Run) -> Span:
        attributes: Attributes = {names.TOOL_CALL: tool.id}
        repeated: Repeated = (
            (names.OPERATION, "execute_tool"),
            (names.AGENT_NAME, run.type),
            (names.TOOL_NAME, tool.name),
        )
        if error := error_of(tool):
            repeated += ((names.ERROR, error),)
        if tool.denied:
            repeated += ((names.DENIED, True),)
        text_size = 0
        if self._with_content:
            text_size = add_text(attributes, {names.ARGUMENTS: tool.input, names.RESULT: tool.output})
        parent = self._span_ids[run.id]
        return Span(
            trace=self._trace,
            session=self._prompt.session,
            id=id_within(self._prompt.id, f"{parent} {tool.id}"),
            parent=parent,
            name=f"execute_tool {tool.name}",
            start=nanoseconds(tool.start),
            end=nanoseconds(tool.end),
            attributes=attributes,
            repeated=repeated,
            error=error,
            text_size=text_size,
        )


def unattributed_span(
    rest: Remainder, owner: Prompt | SharedRemainder, trace: str, joined: Parent | None, number: int
) -> Span:
    """`number` is 1 for the first of its owner, and more for a correction."""
    parent = joined.span if joined else ""
    if isinstance(owner, Prompt):
        parent = id_within(owner.id, owner.main.id)
    attributes = usage_of(rest.usage, rest.cost)
    if rest.cost is not None:
        attributes[names.COST_SOURCE] = rest.cost_source
    return Span(
        trace=trace,
        session=owner.session,
        id=id_within(owner.id, "rest" if number == 1 else f"rest {number}"),
        parent=parent,
        name="unattributed usage",
        start=nanoseconds(owner.end),
        end=nanoseconds(owner.end),
        attributes=attributes,
        repeated=(),
    )


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000
