"""Assistant lines to replies. One reply is several lines with one message id, not always adjacent."""

from msgspec import Raw

from subagent_otel.read.parse import api_errors, billing, cli_text
from subagent_otel.read.parse.events import AssistantMessage, Event, Stop, ToolResult
from subagent_otel.read.parse.fields import MAX_TEXT, Json, label
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.log import Log
from subagent_otel.read.parse.rows import Block, Row, message_of, value_of
from subagent_otel.read.parse.tool_calls import ToolCalls


class Replies:
    def __init__(self, log: Log, tool_calls: ToolCalls, keep: Keep) -> None:
        self._log = log
        self._tool_calls = tool_calls
        self._keep = keep
        self.all: list[AssistantMessage] = []
        # By thread and message id. Some gateways give every reply the same id.
        self._latest: dict[tuple[str, str], AssistantMessage] = {}
        self._last_line: tuple[AssistantMessage | None, Raw, object] = None, Raw(), None

    def add(self, row: Row, thread: str, events: list[Event], time: float) -> None:
        message = message_of(row)
        id = message.id or row.whole().get("requestId") or row.whole()["uuid"]
        reply = self._latest.get((thread, id))
        # The lines of one reply mostly repeat its usage.
        if reply is None or self._last_line != (reply, message.usage, row.request_ref):
            usage = value_of(message.usage) or {}
            if reply is None or _begins_another(reply, row, usage, events):
                reply = self._begin(row, id, events, time)
                if reply is None:
                    return
                self._latest[thread, id] = reply
                set_usage(reply, usage)
            elif (usage.get("output_tokens") or 0) > reply.usage.output:
                set_usage(reply, usage)
            if reply.usage.uncached or reply.usage.cache_read:
                self._last_line = reply, message.usage, row.request_ref
        if time > reply.end:
            reply.end = time
        if message.stop_reason:
            reply.stop_reason = label(message.stop_reason)
        self._add_blocks(reply, message.content, time)

    def _begin(self, row: Row, id: str, events: list[Event], time: float) -> AssistantMessage | None:
        """None for a line that Claude Code wrote itself."""
        model = label(message_of(row).model)
        request = label(row.request_ref)
        self._log.unanswered.pop(request, None)
        if row.is_api_error_message or model == "<synthetic>":
            whole = row.whole()
            if row.is_api_error_message or whole.get("error") or whole.get("is_api_error_message"):
                events.append(Stop(label(id), time, api_errors.death_on_line(whole)))
            return None
        reply = AssistantMessage(
            id=label(id),
            session=self._log.session,
            time=time,
            end=time,
            model=label(row.requested_model) or model,
            response_model=model,
            request=request,
            line=label(row.uuid),
        )
        self.all.append(reply)
        events.append(reply)
        return reply

    def _add_blocks(self, reply: AssistantMessage, content: str | list[Block], time: float) -> None:
        if isinstance(content, str):
            content = [Block(type="text", text=content)]
        for block in content:
            if block.type == "tool_use":
                use = self._tool_calls.use(block, time)
                reply.uses.setdefault(use.id, use)
            elif block.type == "text" and not cli_text.is_blank(block.text):
                reply.has_text = True
                if self._keep is Keep.EVERYTHING and block.text not in reply.text:
                    reply.text = f"{reply.text}\n{block.text}".lstrip()[:MAX_TEXT]


def _begins_another(reply: AssistantMessage, row: Row, usage: Json, events: list[Event]) -> bool:
    """For a line with the reply's id."""
    if reply.is_another_than(label(row.request_ref), billing.input_tokens(usage)):
        return True
    if reply.usage.input or row.request_ref or not events or events[-1] is reply:
        return False
    # There is neither a size nor a request id to go by. But in one reply, only more calls can follow a result.
    content = message_of(row).content
    is_a_call = isinstance(content, list) and any(block.type == "tool_use" for block in content)
    return not (is_a_call and isinstance(events[-1], ToolResult))


def set_usage(reply: AssistantMessage, usage: Json) -> None:
    reply.usage = billing.api_usage(usage)
    reply.fast = billing.is_fast(usage)
    reply.us_only = billing.is_us_only(usage)
    if usage.get("iterations"):
        reply.advice = tuple((label(model), used) for model, used in billing.advice_in(usage))
