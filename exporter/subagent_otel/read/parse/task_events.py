"""A stream's events about tasks: agents, workflows and background jobs."""

from subagent_otel.model import Kind
from subagent_otel.read.parse import cli_text, fields
from subagent_otel.read.parse.events import (
    COMPLETED,
    OUT_OF_TURNS,
    UNFINISHED,
    WAITING,
    AgentInfo,
    AssistantMessage,
    Ending,
    MessageKind,
    Notice,
    UserMessage,
)
from subagent_otel.read.parse.fields import Json, label
from subagent_otel.read.parse.log import Log

_NOT_AGENTS = ("local_bash", "local_workflow", "remote_agent", "monitor_mcp", "monitor_ws", "mcp_task", "dream")


class Tasks:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.open: set[str] = set()  # Agents and workflows.
        self.agent_by_use: dict[str, str] = {}
        self._owned: dict[str, set[str]] = {}  # By agent: its own jobs that have not ended.
        self._owners: dict[str, str] = {}
        self._waiting: dict[str, list[Notice]] = {}  # By agent: the notices that hold unless it wakes.

    def start(self, row: Json, time: float) -> float:
        """Returns the time, which it may move on."""
        task, use_id = label(row.get("task_id")), label(row.get("tool_use_id"))
        owner = label(row.get("parent_task_id"))
        # An agent waits for its own jobs. The report of an agent that it started goes to the main thread.
        if row.get("owned_by_subagent") and not _is_agent(row):
            self._owners[task] = owner or self._caller(use_id)
            self._owned.setdefault(self._owners[task], set()).add(task)
        if row.get("task_type") == "local_workflow":
            self.open.add(task)
        if not _is_agent(row):
            return time
        self.open.add(task)
        if self._wakes(task, use_id):
            return time
        self.agent_by_use[use_id] = task
        info = AgentInfo(
            type=label(row.get("subagent_type")),
            description=label(row.get("description")),
            kind=_kind(row),
            use_id=use_id,
            parent=owner,
            background=bool(row.get("is_backgrounded")),
            time=time,
        )
        self._log.add_info(task, info)
        events = self._log.streamed[task]
        if time and events:
            time += 0.001  # Older events have no time of their own, and this is after the last run's end.
        events.append(UserMessage(f"{task}:{use_id}:{row.get('uuid')}", time, MessageKind.RUN_START))
        return time

    def _caller(self, use_id: str) -> str:
        for agent in self.open:
            replies = (
                event for event in reversed(self._log.streamed.get(agent, ())) if type(event) is AssistantMessage
            )
            if any(use_id in reply.uses for reply in replies):
                return agent
        return ""

    def _wakes(self, agent: str, use_id: str) -> bool:
        """An agent that waited for its own work is started again with no new call, and goes on with the same run."""
        notices = self._waiting.pop(agent, None)
        if notices is None or (use_id and use_id not in self.agent_by_use):
            return False
        for notice in notices:
            self._log.notices.pop(notice, None)
        return True

    def update(self, row: Json, time: float) -> float:
        patch = row["patch"]
        if ending := cli_text.task_ending(patch.get("status"), str(patch.get("error"))):
            if time:
                time = max(fields.when(patch.get("end_time")), time)
            self._add_notice(Notice(label(row.get("task_id")), time, ending))
        return time

    def end(self, row: Json, time: float) -> None:
        task = label(row.get("task_id"))
        self.open.discard(task)
        if ending := self._ending(row, task):
            usage = row.get("usage") or {}
            notice = Notice(
                task=task,
                time=time,
                ending=ending,
                tool_calls=fields.count(usage.get("tool_uses")),
                tokens=fields.count(usage.get("total_tokens")) or 0,
                has_report=self._has_report(row, task),
            )
            self._add_notice(notice)

    def _add_notice(self, notice: Notice) -> None:
        task = notice.task
        self._owned.get(self._owners.get(task, ""), set()).discard(task)
        in_background = task in self._log.agents and self._log.agents[task].background
        if notice.ending == COMPLETED and in_background and self._owned.get(task):
            notice = notice._replace(ending=WAITING)
            self._waiting.setdefault(task, []).append(notice)
        self._log.add_notice(notice)

    def _ending(self, row: Json, task: str) -> Ending | None:
        status, summary = row.get("status"), str(row.get("summary"))
        if row.get("reason") in ("unfinished_at_resume", "worker_restart"):
            return UNFINISHED
        # A report can say anything, so its word on a turn limit counts only if the stream bears it out.
        turns = cli_text.turn_limit(summary)
        replies = sum(type(event) is AssistantMessage for event in self._log.streamed.get(task, ()))
        if row.get("turn_limit") or (turns and turns == replies):
            return OUT_OF_TURNS
        # Only a failed task's summary is Claude Code's own. A stopped one's is its title, a completed one's its report.
        if status == "failed":
            return cli_text.task_ending(status, summary)
        return cli_text.task_ending(status)

    def _has_report(self, row: Json, task: str) -> bool | None:
        """Versions that give each run an id also name the messages of its report. With none, they repeat its title."""
        if delivery := row.get("handback"):
            return bool(delivery != "withheld")
        info = self._log.agents.get(task)
        if not info or info.kind or "run_id" not in row:
            return None
        return "report_message_uuids" in row or row.get("summary") != info.description


def _is_agent(started: Json) -> bool:
    kind = started.get("task_type")
    if kind in ("local_agent", "in_process_teammate"):
        return True
    return kind not in _NOT_AGENTS and "subagent_type" in started


def _kind(started: Json) -> Kind | None:
    if started.get("task_type") == "in_process_teammate":
        return Kind.TEAMMATE
    if started.get("skip_transcript") and label(started.get("description")).startswith("/"):
        return Kind.SKILL
    return None
