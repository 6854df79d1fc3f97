"""What one `claude -p` process printed: a result, or a stream of events that ends in one."""

from collections import Counter
from collections.abc import Mapping

from subagent_otel.frozen import Frozen
from subagent_otel.model import Result, Total, Usage
from subagent_otel.read.parse import billing, fields, workflows
from subagent_otel.read.parse.conversation import Conversation
from subagent_otel.read.parse.events import UNFINISHED, AgentInfo, Denial, Ending
from subagent_otel.read.parse.fields import Json, label
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.log import MAIN, Log
from subagent_otel.read.parse.result import error_of, main_ending
from subagent_otel.read.parse.rows import row_of
from subagent_otel.read.parse.stats import Stats, read_stats
from subagent_otel.read.parse.task_events import Tasks
from subagent_otel.tool_names import SPAWNING_TOOLS

NO_RESULT = "no_result"


class _AtResult(Frozen):
    """How far the output had got at its last result."""

    result: Result = Result(NO_RESULT)
    events: Mapping[str, int] = {}  # By thread.
    agents: int = 0
    replies: int = 0


class Output(Log):
    def __init__(self, name: str, session: str, keep: Keep, dated: float) -> None:
        super().__init__(name, session)
        self.dated = dated
        self.id = ""
        self.version = ""
        self.model = ""
        self.cwd = ""
        self.result = Result(NO_RESULT)
        self.agent_types: tuple[str, ...] | None = None
        self._main_ending = UNFINISHED
        self.stats: Stats | None = None
        self.end = 0.0
        self.duration = 0.0
        self.total: Total | None = None  # It can be carried on from an earlier invocation.
        self.increase: Total | None = None  # What this process added, where Claude Code says.
        self.may_carry_on = False  # Its result is of a version that carries the total on.
        self.earlier_results = 0  # Those that its process gave before the last.
        self.last_turn = Usage()
        self.outlasting: dict[str, bool] = {}  # Tasks that were open at the last result, and whether they ended since.
        self._keep = keep
        self._conversation = Conversation(self, keep)
        self._tasks = Tasks(self)
        self._process = ""
        self._clock = 0.0
        self._added = _Increase()
        self._at_result = _AtResult()

    @property
    def has_result(self) -> bool:
        return self.result.error != NO_RESULT

    @property
    def main_ending(self) -> Ending:
        return self._main_ending if self.has_result else UNFINISHED

    @property
    def is_interim(self) -> bool:
        """Whether work went on after its last result."""
        left_unfinished = self.stats and self.stats.losses[UNFINISHED]
        return not self.has_result or bool(self.outlasting or left_unfinished)

    def add(self, row: Json) -> None:
        kind = row["type"]
        self.id = self.id or label(row.get("uuid"))
        self._clock = fields.when(row.get("timestamp") or row.get("written_at")) or self._clock
        if kind == "result":
            self._add_result(row)
        elif kind == "system":
            self._add_system(row)
        elif use_id := label(row.get("parent_tool_use_id")):
            self._add_agent_line(row, use_id)
        elif kind == "assistant":
            self._conversation.replies.add(row_of(row), MAIN, self.threads[MAIN], self._clock)
            self.result = self.result._replace(error=NO_RESULT)  # An earlier result was an interim one.
        else:
            self._conversation.add_user(row_of(row), MAIN, self.threads[MAIN], self._clock)

    def _add_agent_line(self, row: Json, use_id: str) -> None:
        agent = label(row.get("agent_id")) or self._tasks.agent_by_use.get(use_id, use_id)
        self.add_info(agent, AgentInfo(type=label(row.get("subagent_type")), use_id=use_id))
        if row["type"] == "assistant":
            self._conversation.replies.add(row_of(row), agent, self.streamed[agent], self._clock)
        else:
            self._conversation.add_user(row_of(row), agent, self.streamed[agent], self._clock)

    def _add_system(self, row: Json) -> None:
        task = label(row.get("task_id"))
        match row.get("subtype"):
            case "init":
                self._process = label(row.get("messaging_socket_path"))
                self.version = label(row.get("claude_code_version"))
                self.model = label(row.get("model"))
                self.cwd = label(row.get("cwd"))
                self.agent_types = tuple(map(label, row["agents"])) if "agents" in row else None
            case "task_started":
                self._clock = self._tasks.start(row, self._clock)
            case "task_progress":
                workflows.add_progress(self, task, row.get("workflow_progress") or [], self._clock)
                if row.get("last_tool_name") in SPAWNING_TOOLS:
                    self.spawners[label(row.get("description"))] = task
            case "task_updated":
                self._clock = self._tasks.update(row, self._clock)
            case "task_notification":
                self._tasks.end(row, self._clock)
                if task in self.outlasting:
                    self.outlasting[task] = True
            case "permission_denied":
                denial = Denial(label(row.get("tool_name")), label(row.get("agent_id")))
                self.denials[label(row.get("tool_use_id"))] = denial

    def _add_result(self, row: Json) -> None:
        self.stats = read_stats(row.get("subagent_stats"))
        self.last_turn = billing.api_usage(row.get("usage") or {})
        self.result = Result(
            error=error_of(row),
            http_status=fields.count(row.get("api_error_status")) or 0,
            counters=self.stats.counters if self.stats else None,
            last_turn_input=self.last_turn.input,
            id=label(row.get("uuid")),
        )
        self._main_ending = main_ending(row)
        self.end = self._clock
        self.duration = (fields.count(row.get("duration_ms")) or 0) / 1000
        self.outlasting = dict.fromkeys(self._tasks.open, False)
        self._at_result = _AtResult(
            result=self.result,
            events={thread: len(events) for thread, events in (self.threads | self.streamed).items()},
            agents=len(self.agents),
            replies=len(self._conversation.replies.all),
        )
        # Tears before this line are covered by its counters.
        self.gaps = [gap._replace(serious=self.stats is None) for gap in self.gaps]
        for denial in row.get("permission_denials") or ():
            self.denials.setdefault(label(denial.get("tool_use_id")), Denial(label(denial.get("tool_name")), agent=""))
        self.has_true_counts = self.last_turn.output > (fields.count(row.get("num_turns")) or 1)
        self._added.add(row)
        self.earlier_results = fields.count(row.get("result_index")) or 0
        if row.get("total_cost_usd") is not None:
            self.total = fields.total(self.id, self.end, row["total_cost_usd"], row.get("modelUsage") or {})
            self.increase = self._added.within(self.total)
            self.may_carry_on = "result_index" in row

    def continued_by(self, row: Json) -> "Output":
        """This output, or a new one if the record is from a later process that appended to the same file."""
        if row.get("subtype") == "init" and self._process not in ("", label(row.get("messaging_socket_path"))):
            return Output(self.name, self.session, self._keep, self.dated)
        if row["type"] == "result" and self._added.results and self._starts_anew(row):
            return self._split()
        return self

    def _starts_anew(self, result: Json) -> bool:
        """Within one process, totals only grow, and by no less than the calls that were seen."""
        if result.get("result_index") is not None:
            return bool(result["result_index"] == 0)
        if not self.version:
            return True
        stats = read_stats(result.get("subagent_stats"))
        if self.stats and stats and stats.is_below(self.stats):
            return True
        replies = self._conversation.replies.all[self._at_result.replies :]
        grown = fields.total("", 0, 0, result.get("modelUsage") or {}).input
        if self.total:
            grown -= self.total.input
        return grown < sum(reply.usage.input for reply in replies)

    def _split(self) -> "Output":
        """Move all that came after the last result to an output of its own."""
        later = Output(self.name, self.session, self._keep, self.dated)
        later.version = self.version
        later.model = self.model
        later.cwd = self.cwd
        later.agent_types = self.agent_types
        later._clock = self._clock
        later.notices = self.notices
        later.denials = self.denials
        self.result = self._at_result.result
        for mine, theirs in ((self.threads, later.threads), (self.streamed, later.streamed)):
            for thread, events in mine.items():
                cut = self._at_result.events.get(thread, 0)
                theirs[thread] = events[cut:]
                mine[thread] = events[:cut]
        for agent in list(self.agents)[self._at_result.agents :]:
            later.agents[agent] = self.agents.pop(agent)
        return later

    def has_open_task_of(self, row: Json) -> bool:
        """Whether the record is about a task of this output's that is still open, as one can be after /clear."""
        if label(row.get("task_id")) in self._tasks.open:
            return True
        use_id = label(row.get("parent_tool_use_id"))
        return bool(use_id) and self._tasks.agent_by_use.get(use_id) in self._tasks.open


class _Increase:
    """What one process added to a total, summed over its results."""

    def __init__(self) -> None:
        self.results = 0
        self._is_whole = True  # Every result since the process began says what it added.
        self._by_model: dict[str, Counter[str]] = {}

    def add(self, result: Json) -> None:
        added = result.get("model_usage_since_last_result")
        began_earlier = self.results == 0 and result.get("result_index") != 0
        self.results += 1
        if added is None or began_earlier:
            self._is_whole = False
            return
        for model, share in added.items():
            numbers = {key: value for key, value in share.items() if isinstance(value, int | float)}
            self._by_model.setdefault(model, Counter()).update(numbers)

    def within(self, total: Total) -> Total | None:
        if not self._is_whole:
            return None
        cost = sum(share["costUSD"] for share in self._by_model.values())
        return fields.total(total.id, total.time, cost, self._by_model, total.guessed)
