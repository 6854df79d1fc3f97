"""All that one file tells of a session."""

from collections import defaultdict

from subagent_otel.model import Gap
from subagent_otel.read.parse.events import AgentInfo, Denial, Event, Notice, SideCall

MAIN = ""  # The main thread's key in `threads`. An agent's is its id.


class Log:
    def __init__(self, name: str, session: str) -> None:
        self.name = name
        self.session = session
        self.dated = 0.0  # The time for a thread that has no timestamp at all.
        self.starts_midway = False  # It is a fork of a compacted session, whose earlier history it lacks.
        self.threads: defaultdict[str, list[Event]] = defaultdict(list)
        # Agents' lines as a stream or a progress line repeats them: some are missing, and output counts are not final.
        self.streamed: defaultdict[str, list[Event]] = defaultdict(list)
        self.side_calls: list[SideCall] = []
        self.agents: dict[str, AgentInfo] = {}
        self.notices: dict[object, Notice] = {}
        self.denials: dict[str, Denial] = {}  # By the id of the tool call.
        self.idle_times: list[tuple[str, float]] = []  # An agent's id, and a time at which it was not running.
        self.prompt_starts: dict[str, str] = {}  # How workflow agents' prompts begin.
        self.spawners: dict[str, str] = {}  # By title: who started the agents whose spawning calls are not shown.
        # By id, the agent and the time of each request that has no reply in the file.
        self.unanswered: dict[str, tuple[str, float]] = {}
        self.budget = 0.0  # The dollars of --max-budget-usd.
        self.listed_types: list[str] = []  # The agent types that the main thread was offered.
        self.title = ""
        self.has_true_counts = False  # A stream's result has more output than placeholders would add up to.
        self.gaps: list[Gap] = []
        self.gaps_at_the_end: list[Gap] = []  # A line that is still to come may show that these lost nothing.
        self.torn_end: list[Gap] = []

    def add_info(self, agent: str, info: AgentInfo) -> None:
        """What was known before stands."""
        if earlier := self.agents.get(agent):
            info = earlier.filled_from(info)
        self.agents[agent] = info

    def add_notice(self, notice: Notice, key: object = None) -> None:
        """A notice is written up to three times, and the first has the true time."""
        self.notices.setdefault(key or notice, notice)

    def all_gaps(self, ended: bool) -> list[Gap]:
        """Once its session has ended, a file that stops in mid-line has a gap too."""
        if ended:
            return self.gaps + self.gaps_at_the_end + self.torn_end
        return self.gaps + self.gaps_at_the_end
