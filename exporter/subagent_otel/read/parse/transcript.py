"""One transcript file, read as it grows."""

import os
from typing import IO

from subagent_otel.causes import GUARD
from subagent_otel.guard_mark import marked_limit
from subagent_otel.model import Gap, Kind, Outcome
from subagent_otel.read.parse import cli_text, fields, workflows
from subagent_otel.read.parse.conversation import Conversation
from subagent_otel.read.parse.damage import Damage
from subagent_otel.read.parse.events import (
    DEFERRED,
    OUT_OF_TURNS,
    STOPPED_BY_USER,
    AgentInfo,
    AssistantMessage,
    CostState,
    Ending,
    Stop,
)
from subagent_otel.read.parse.fields import Json, label
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.lines import Fragment, Lines, bytes_before, last_bytes, unreadable
from subagent_otel.read.parse.log import MAIN, Log
from subagent_otel.read.parse.rows import Row, decode_row, row_of

# The kinds of attachment and of other line that say anything. Only they are decoded in full.
_TELLING_ATTACHMENTS = (
    "queued_command",
    "budget_usd",
    "agent_listing_delta",
    "max_turns_reached",
    "hook_success",
    "hook_deferred_tool",
    "hook_stopped_continuation",
)
_TELLING_LINES = (
    "queue-operation",
    "ai-title",
    "cost-state",
    "progress",
    "fork-context-ref",
    "started",
    "result",
    "failed",
)


class Transcript:
    """A session's or an agent's conversation, or a workflow's journal."""

    def __init__(self, path: str, session: str, thread: str, keep: Keep) -> None:
        self._lines = Lines(path)
        self.log = Log(self._lines.name, session)
        self._path = path
        self._thread = thread
        self._conversation = Conversation(self.log, keep)
        self._damage = Damage(self.log.name)
        self._tail = b""  # The last bytes read, to tell a file that grew from one that was replaced.
        self._sidechains: dict[str, str] = {}  # By a line's id, its thread.
        self._last_sidechain = ""
        self._in_copied_opening = False
        self._workflow = _workflow_of(path)
        if self._workflow and thread != MAIN:
            self.log.add_info(thread, AgentInfo(kind=Kind.WORKFLOW_AGENT, workflow=self._workflow))

    def skip_to(self, offset: int) -> None:
        """Before anything is read. A line of UTF-8 starts there."""
        self._lines.offset = offset
        self._lines.encoding = "utf-8"
        self._tail = bytes_before(self._path, offset)

    def advance(self, size: int) -> bool:
        """Read what was appended, up to that size. False if the file is no longer the one that was read so far."""
        try:
            with open(self._path, "rb", buffering=1 << 16) as file:
                self.log.dated = os.fstat(file.fileno()).st_mtime
                if self._lines.offset and not self._has_same_tail(file):
                    return False
                self._read(file, size)
                if self._lines.is_utf8:
                    self._tail = last_bytes(file, self._lines.offset)
        except OSError as error:
            raise unreadable(self._path, error) from None
        self._note_how_it_ends()
        return True

    def _has_same_tail(self, file: IO[bytes]) -> bool:
        file.seek(self._lines.offset - len(self._tail))
        return bool(self._tail) and file.read(len(self._tail)) == self._tail

    def _read(self, file: IO[bytes], size: int) -> None:
        for record in self._lines.read_as(decode_row, file, size=size):
            try:
                if type(record) is Row:
                    self._add(record)
                elif type(record) is Fragment:
                    self._damage.undecided.append((self._lines.number, record))
                elif type(record) is dict:
                    self._add_irregular(record)
            except (RecursionError, *fields.MISSHAPEN):
                self._add_gap(record)

    def _add_irregular(self, record: Json) -> None:
        try:
            row = row_of(record)
        except ValueError:
            self._follow_chain(Row(uuid=record.get("uuid"), source=record))
            raise
        self._add(row)

    def _add_gap(self, record: Row | Json | Fragment) -> None:
        kind = record.type if isinstance(record, Row) else fields.table(record).get("type")
        serious = kind in ("user", "assistant")
        self.log.gaps.append(Gap(self.log.name, self._lines.number, "a record has a shape that is not known", serious))

    def _add(self, row: Row) -> None:
        self._follow_chain(row)
        thread = self._thread
        if row.is_sidechain and thread == MAIN and row.uuid:
            thread = self._sidechain_of(row.whole())
        kind = row.type
        if kind == "assistant" and not self._in_copied_opening:
            self._conversation.replies.add(row, thread, self.log.threads[thread], fields.when(row.timestamp))
        elif kind == "user":
            self._add_user(row, thread)
        elif row.attachment and row.attachment.type in _TELLING_ATTACHMENTS:
            self._add_attachment(row.whole(), thread)
        elif kind == "api-request" and thread != MAIN:
            self.log.unanswered[label(row.id)] = thread, fields.when(row.timestamp)
        elif kind in _TELLING_LINES:
            self._add_other(row.whole(), thread)

    def _add_other(self, row: Json, thread: str) -> None:
        match row.get("type"):
            case "queue-operation" if row.get("operation") == "enqueue" and type(row.get("content")) is str:
                self._conversation.add_notices(row["content"].strip(), fields.when(row.get("timestamp")))
            case "ai-title":
                self.log.title = label(row.get("aiTitle"))
            case "cost-state":
                self.log.threads[MAIN].append(self._cost_state(row))
            case "progress":
                self._add_progress(row)
            case "fork-context-ref":
                # A fork's file opens with its parent's spawning message and a made-up result.
                self._in_copied_opening = not self.log.threads.get(thread)
                self.log.add_info(thread, AgentInfo(kind=Kind.FORK))
            case "started" | "result" | "failed" if "key" in row:
                workflows.add_journal_entry(self.log, self._workflow, row)

    def _follow_chain(self, row: Row) -> None:
        if not row.uuid:
            return
        damage = self._damage
        if damage.undecided:
            self.log.gaps += damage.decide(row.whole())
        if not damage.recent_ids:
            self.log.starts_midway = row.type == "system" and row.whole().get("subtype") == "compact_boundary"
        damage.recent_ids.appendleft(row.uuid)

    def _sidechain_of(self, row: Json) -> str:
        """Version 1.0 keeps agents in the main file, each as a chain of its own."""
        continued = ""
        if parent := row.get("parentUuid"):
            continued = self._sidechains.get(parent, self._last_sidechain)
        self._last_sidechain = label(row.get("agentId") or continued or row["uuid"])
        self._sidechains[row["uuid"]] = self._last_sidechain
        return self._last_sidechain

    def _add_user(self, row: Row, thread: str) -> None:
        time = fields.when(row.timestamp)
        if self._in_copied_opening:
            self._in_copied_opening = False
            self._conversation.add_directive(row, self.log.threads[thread], time)
            return
        if self._workflow and thread not in self.log.prompt_starts:
            text = fields.text_of(row.whole()["message"]["content"])
            if not text.startswith(cli_text.RELAYED_REQUEST):
                self.log.prompt_starts[thread] = text[:4000]
        self._conversation.add_user(row, thread, self.log.threads[thread], time)

    def _add_attachment(self, row: Json, thread: str) -> None:
        attachment = row["attachment"]
        kind = attachment.get("type")
        if kind == "queued_command":
            text = fields.text_of(attachment.get("prompt")).strip()
            self._conversation.add_notices(text, fields.when(row.get("timestamp")))
        elif kind == "budget_usd":
            self.log.budget = float(attachment["total"])
        elif kind == "agent_listing_delta" and thread == MAIN:
            self.log.listed_types += map(label, attachment.get("addedTypes") or ())
        elif ending := _ending_in(attachment):
            time = fields.when(row.get("timestamp"))
            self.log.threads[thread].append(
                Stop(f"{row.get('uuid')}@{time}", time, ending, label(attachment.get("toolUseID")))
            )

    def _cost_state(self, row: Json) -> CostState:
        id = f"{self.log.session}:{row.get('startTime')}:{row['totalCostUSD']}"
        guessed = bool(row.get("hasUnknownModelCost"))
        return CostState(
            id=id,
            time=0.0,
            began=fields.when(row.get("startTime")),
            duration=fields.when(row.get("totalDuration")),
            total=fields.total(id, 0, row["totalCostUSD"], row["modelUsage"], guessed),
        )

    def _add_progress(self, row: Json) -> None:
        """Some versions repeat an agent's lines in its parent's file."""
        data = row.get("data") or {}
        agent = label(data.get("agentId"))
        if not agent or data.get("type") not in ("agent_progress", "skill_progress"):
            return
        self.log.add_info(agent, AgentInfo(use_id=label(row.get("parentToolUseID"))))
        inner = data.get("message") or {}
        time = fields.when(inner.get("timestamp") or row.get("timestamp"))
        if inner.get("type") == "assistant":
            self._conversation.replies.add(row_of(inner), agent, self.log.streamed[agent], time)
        elif inner.get("type") == "user":
            self._conversation.add_user(row_of(inner), agent, self.log.streamed[agent], time)

    def _note_how_it_ends(self) -> None:
        at_rest = self._is_at_rest()
        self.log.gaps_at_the_end = self._damage.at_the_end(self._damage.undecided, at_rest)
        self.log.torn_end = []
        if self._lines.torn:
            self.log.torn_end = self._damage.at_the_end([(self._lines.number + 1, self._lines.torn)], at_rest)

    def _is_at_rest(self) -> bool:
        last = next(reversed(self.log.threads.get(self._thread, [])), None)
        if isinstance(last, AssistantMessage):
            return last.stop_reason == "end_turn"
        return isinstance(last, CostState)


def _workflow_of(path: str) -> str:
    """The id of the workflow run whose folder the file is in, if any."""
    parent, folder = os.path.split(os.path.dirname(path))
    if os.path.basename(parent) == "workflows":
        return folder
    return ""


def _ending_in(attachment: Json) -> Ending | None:
    match attachment.get("type"):
        case "max_turns_reached":
            return OUT_OF_TURNS
        case "hook_deferred_tool":
            return DEFERRED
        case "hook_stopped_continuation":
            return _halt(attachment)
        case "hook_success" if attachment.get("hookEvent") == "SubagentStop":
            return _early_report(str(attachment.get("stdout")))
    return None


def _early_report(answer: str) -> Ending | None:
    """After a report through a tool, the guard's answer is all that is kept of its mark."""
    if limit := marked_limit(answer.partition('"stopReason": "')[2]):
        return Ending(Outcome.CUT_OFF, GUARD, detail=limit)
    return None


def _halt(attachment: Json) -> Ending | None:
    message = str(attachment.get("message", ""))
    # These hooks run when the answer has been given, and it is delivered all the same.
    had_answered = attachment.get("hookEvent") in ("Stop", "SubagentStop")
    if limit := marked_limit(message):
        return Ending(Outcome.CUT_OFF if had_answered else Outcome.KILLED, GUARD, detail=limit)
    if had_answered:
        return None
    return STOPPED_BY_USER._replace(text=fields.excerpt(message))
