"""The record of the calls that Claude Code makes for itself, as it does to compact a conversation."""

from subagent_otel.frozen import Frozen
from subagent_otel.read.parse import fields
from subagent_otel.read.parse.events import AssistantMessage, SideCall
from subagent_otel.read.parse.fields import Json, label
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.log import MAIN
from subagent_otel.read.parse.replies import set_usage
from subagent_otel.read.parse.rows import Row
from subagent_otel.read.parse.transcript import Transcript


class _SideRequest(Frozen):
    model: str = ""
    agent: str = ""


class SideCallRecord(Transcript):
    """Each call is a chain of lines. The first says what was sent, and the last what came back."""

    def __init__(self, path: str, session: str) -> None:
        super().__init__(path, session, MAIN, Keep.LABELS)
        self._requests: dict[str, _SideRequest] = {}  # By the id of each line.
        self._latest = _SideRequest()

    def _add(self, line: Row) -> None:
        self._follow_chain(line)
        row = line.whole()
        attachment = fields.table(row.get("attachment"))
        if "sent" in attachment:
            self._latest = _request(attachment["sent"])
            request = self._latest
        else:
            request = self._requests.get(label(row.get("parentUuid")), self._latest)
        if row.get("uuid"):
            self._requests[row["uuid"]] = request
        if "came" in attachment and attachment["came"].get("usage"):
            self._add_call(row, attachment, request)

    def _add_call(self, row: Json, attachment: Json, request: _SideRequest) -> None:
        came = attachment["came"]
        id = label(came.get("requestId") or row["uuid"])
        time = fields.when(row.get("timestamp"))
        message = AssistantMessage(
            id=id, session=self.log.session, time=time, end=time, model=request.model, response_model=request.model
        )
        message.stop_reason = label(came.get("stop_reason"))
        set_usage(message, came["usage"])
        self.log.side_calls.append(SideCall(label(attachment.get("source")) or "other", request.agent, message))


def _request(sent: Json) -> _SideRequest:
    conversations = fields.table(sent.get("from")).get("runs") or [{}]
    return _SideRequest(label(sent.get("model")), label(conversations[0].get("agentId")))
