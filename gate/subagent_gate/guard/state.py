"""What the guard knows between events. It holds counts, ids and labels, and no content or path."""

import time
from typing import Any

from subagent_gate.guard.protocol import HookEvent, plain_id
from subagent_gate.guard.store import Store
from subagent_otel.read.one_agent import AgentFile, find_agent, public_id

PLAN = "plan"
PRICES = "prices"  # A copy of the user's own rates, if there are any.
NO_FAULT = "no-fault"  # The wrapper makes it, and a hook that fails removes it, which works even on a full disk.
UNTOLD_FAULT = "fault-untold"  # Under the plugin: an agent's hook has failed, and could not tell the user.
SESSIONS = "session-"  # A wrapped script can run several.
MAX_LABEL = 200
_UNSAID = 10  # Lines that are kept for the user.


class GuardPlan:
    """The policy, as far as the guard acts on it. It is made once, before any agent starts."""

    def __init__(self, **stored: Any) -> None:
        self.launch_limits: dict[str, float] = {}  # By the policy's key.
        self.agent_limits: dict[str, dict[str, float]] = {}  # By agent type, with "" for any other.
        self.recover = 0
        self.max_cost: float | None = None  # Also where it is not enforced: a retry must not break it.
        self.by_plugin = False  # And not by the wrapper.
        self.own_limits: dict[str, float] = {}  # --max-turns and --max-budget-usd, as the wrapper sees them.
        vars(self).update(stored)

    def limits_of(self, agent_type: str) -> dict[str, float]:
        return self.agent_limits.get(agent_type, self.agent_limits.get("", {}))

    @property
    def enforces(self) -> bool:
        return bool(self.launch_limits or any(self.agent_limits.values()))


class MeteredThread:
    """The main thread or an agent."""

    def __init__(self) -> None:
        self.tally: dict[str, Any] = {}
        self.tally_session = ""  # /clear starts new files.


class SessionState(MeteredThread):
    """Its size depends on what is going on now, and not on how many agents there have been."""

    def __init__(self, **stored: Any) -> None:
        super().__init__()
        self.began = 0.0  # From when the launch limits count, and losses are recovered.
        self.delegated = False  # Whether any agent was asked for since then.
        self.may_have_resumed = False  # Whether a message has gone to an agent that is not known to have ended.
        self.spawned = 0
        self.cost = 0.0
        self.launches: dict[str, str] = {}  # By the call's id: the type of each that was allowed and has not started.
        self.spending: list[str] = []  # The agents whose files may have more than `cost` has.
        self.stopped_names: dict[str, str] = {}  # The limit, for each stopped agent that has a name.
        self.notes: dict[str, list[str]] = {}  # By a parent's id: what it has yet to be told.
        self.passed_up: dict[str, int] = {}  # By a parent's id: how many of those the main thread was told.
        self.tries: dict[str, int] = {}  # By loss: how often its recovery was asked for.
        self.said: list[str] = []  # What is said only once.
        self.unsaid: list[str] = []  # Lines for the user, who sees only those of the main thread's hooks.
        vars(self).update(stored)


class AgentState(MeteredThread):
    def __init__(self, **stored: Any) -> None:
        super().__init__()
        self.id = ""
        self.type = ""
        self.calls = 0  # In the batches that have ended.
        self.open_calls = 0
        self.batches = 0
        self.last_batch = ""  # A digest.
        self.repeats = 0
        self.seconds = 0.0  # Up to `last_seen`.
        self.last_seen = 0.0
        self.running = False
        self.reports = 0  # Its calls of a reporting tool, in this run.
        self.had_its_free_report = False  # In this run. That call counts against no limit.
        self.sent_back = 0
        self.warned = False
        self.limit = ""  # The one that it is stopped for.
        self.told = False  # Whether it has had the order to report.
        self.noted = False  # Whether its parent has a note.
        vars(self).update(stored)

    def see(self, now: float) -> None:
        if self.running:
            self.seconds += max(now - self.last_seen, 0.0)
        self.running = True
        self.last_seen = now


def record_of(agent: str) -> str:
    return f"agent-{public_id(agent)}"


class State:
    """One hook's view of the store. Make it, change it and save it under one lock."""

    def __init__(self, store: Store, plan: GuardPlan, event: HookEvent) -> None:
        self.store = store
        self.plan = plan
        self.event = event
        self.now = time.time()
        self.session = SessionState(**store.read(SESSIONS + event.session) or {})
        self._agents: dict[str, AgentState] = {}

    def agent(self, id: str) -> AgentState | None:
        if id not in self._agents and (stored := self.store.read(record_of(id))):
            self._agents[id] = AgentState(**stored)
        return self._agents.get(id)

    def add_caller(self) -> AgentState:
        self._agents[self.event.agent] = AgentState(id=self.event.agent, type=self.event.agent_type[:MAX_LABEL])
        return self._agents[self.event.agent]

    @property
    def prices_file(self) -> str | None:
        if self.store.has(PRICES):
            return self.store.path(PRICES)
        return None

    def file_of(self, agent: str) -> AgentFile | None:
        return find_agent(self.event.transcript, agent)

    def log(self, line: str, **facts: str) -> None:
        """For the job's log, or the user. The `facts` are for the wrapper's verdict."""
        if self.plan.by_plugin:
            from subagent_otel import guard_log
            from subagent_otel.text import harmless

            guard_log.write(line)
            self.session.unsaid = [*self.session.unsaid, f"subagent-guard: {harmless(line)}"][-_UNSAID:]
        else:
            self.store.append({"line": line, **facts})

    def log_once(self, line: str) -> None:
        if line not in self.session.said:
            self.session.said.append(line)
            self.log(line)

    def log_stop(self, agent: AgentState, outcome: str, what: str) -> None:
        file = self.file_of(agent.id)
        title = file.title[:MAX_LABEL] if file and plain_id(agent.id) else ""
        name = f'{agent.type} "{title}"' if title else f"{agent.type} {plain_id(agent.id)}".strip()
        id = public_id(agent.id)
        self.log(f"{name} {what}", agent=id, type=agent.type, title=title, limit=agent.limit, outcome=outcome)

    def take_unsaid(self) -> list[str]:
        lines = self.session.unsaid
        self.session.unsaid = []
        if self.store.has(UNTOLD_FAULT):
            self.store.remove(UNTOLD_FAULT)
            lines.append("subagent-guard: a subagent's hook failed, and let the work go on. Run subagent-otel doctor.")
        return lines

    def save(self) -> None:
        self.store.write(SESSIONS + self.event.session, vars(self.session))
        for id, agent in self._agents.items():
            self.store.write(record_of(id), vars(agent))
