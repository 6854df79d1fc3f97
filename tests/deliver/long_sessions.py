"""Long sessions, line by line: made-up ones in which later prompts refer to earlier ones, and recordings end to end."""

import json
import random
import shutil
import time

from tests.deliver.support import written_in_order
from tests.read.support import attach, call, notify
from tests.support import RECORDINGS, rows, shifted
from tests.synthetic import MODEL, USAGE, Session, Thread


class Story:
    """Each deed is a prompt, or comes between two. `lines` has what they wrote, in order."""

    def __init__(self, projects, seed, monkeypatch):
        self.lines = []
        self._projects = projects
        self._random = random.Random(seed)
        self._session = Session(projects, seed, time.time() - 3000, self._random.choice(["cli", "sdk-cli"]))
        self._began = self._session.time
        self._ended = []
        self._running = []
        self._jobs = []
        self._calls_before = 0
        write = Thread.write
        monkeypatch.setattr(Thread, "write", lambda thread, row: (self._note(thread, row), write(thread, row)))

    def _note(self, thread, row):
        meta = thread.path.with_suffix(".meta.json")
        if meta.exists() and not thread.path.exists():
            self.lines.append((meta.relative_to(self._projects), rows(meta)[0]))
        self.lines.append((thread.path.relative_to(self._projects), row))

    @property
    def _main(self):
        return self._session.main

    def tell(self, deeds):
        for deed in deeds:
            self._session.time += 5
            getattr(self, deed)()
        while self._running:
            self.hears_of_an_agent()
        return self.lines

    def at_random(self, count):
        return self.tell(self._random.choices(list(DEEDS), list(DEEDS.values()), k=count))

    def _prompt(self, work=lambda: None):
        self._main.ask()
        work()
        self._main.reply()

    def works(self):
        self._prompt(self._main.work)

    def delegates(self):
        self._prompt(lambda: self._ended.append(self._main.delegate()))

    def loses_an_agent(self):
        def work():
            agent = self._main.spawn(background=True)
            agent.die(529)
            self._main.notify(agent, "failed")

        self._prompt(work)

    def loses_an_agent_unannounced(self):
        def work():
            agent = self._main.spawn(background=True)
            agent.die(529)
            self._ended.append(agent)

        self._prompt(work)

    def leaves_an_agent_running(self):
        self._prompt(lambda: self._running.append(self._main.spawn(background=True)))

    def hears_of_an_agent(self):
        if self._running:
            agent = self._running.pop(0)
            agent.work()
            agent.reply()
            notify(self._main, agent.id, "completed", 'Agent "a" finished', "<result>SECRET</result>")
            self._main.reply()
            self._ended.append(agent)

    def follows_up(self):
        def work():
            agent = self._random.choice(self._ended)
            self._main.reply(use := self._main.use("SendMessage", to=agent.id, message="SECRET-MORE"))
            self._main.answer(use)
            agent.ask(origin={"kind": "coordinator"})
            agent.reply()
            self._main.notify(agent, "completed", report=self._session.token("SECRET"))

        if self._ended:
            self._prompt(work)

    def hears_late_of_a_loss(self):
        if self._ended:
            self._prompt(lambda: self._main.notify(self._random.choice(self._ended), "failed"))

    def starts_a_job(self):
        self._jobs.append(self._session.token("b"))
        self._prompt(lambda: call(self._main, f"Command running in background with ID: {self._jobs[-1]}. Output is"))

    def hears_of_a_job(self):
        if self._jobs:
            notify(self._main, self._jobs.pop(), "completed", 'Background command "make" completed')
            self._main.reply()

    def gets_a_result_late(self):
        self._main.ask()
        self._main.reply(use := self._main.use("Bash"))
        self._main.interrupt()
        self.works()
        self.works()
        self._main.answer(use)

    def types_a_command(self):
        self._main.ask("<command-name>/help</command-name>")

    def compacts(self):
        """Its call is written first. Some early lines are kept, a reply with its usage zeroed."""
        record = Thread(self._session, self._main.path.with_suffix("") / "subagents/model-calls/calls.jsonl.record")
        attach(record, "model_call", source="compact", sent={"model": MODEL})
        attach(record, "model_call", source="compact", came={"usage": USAGE, "stop_reason": "end_turn"})
        self._session.counts["calls"] += 1
        kept = [row for row in self._rows() if "message" in row][:2]
        self._main.line("system", subtype="compact_boundary")
        for row in kept:
            self._main.write(row | {"message": row["message"] | {"usage": {"input_tokens": 0}}})
        self.works()

    def repeats_an_early_line(self):
        for row in [row for row in self._rows() if row["type"] == "assistant"][:1]:
            self._main.write(row)

    def exits(self):
        """The next deed resumes it, and the running total goes on. That has a call which no line shows."""
        while self._running:
            self.hears_of_an_agent()
        self.works()
        self._session.counts["calls"] += 1
        self._main.close(self._session.counts["calls"] - self._calls_before, began=self._began)

    def is_forked_with_no_sign(self):
        """Until it is the larger of the two, the fork passes for the original."""
        self.is_forked(is_marked=False)

    def is_forked(self, is_marked=True):
        self.exits()
        copied = [row for row in self._rows() if row["type"] != "cost-state"]
        self._move_on()
        self._ended = []
        if is_marked:
            self._main.write({"type": "queue-operation", "operation": "dequeue", "timestamp": self._session.tick()})
        for row in copied:
            self._main.write(row | {"sessionId": self._session.id})
        self.works()

    def is_cleared(self):
        """An agent outlives it."""
        self.leaves_an_agent_running()
        cleared = self._main
        calls = self._session.counts["calls"] - self._calls_before
        began = self._began
        self._calls_before = self._session.counts["calls"]
        self._began = self._session.time
        self._move_on()
        self._ended = []
        for agent in self._running:
            meta = {"agentType": "general-purpose", "description": "a task", "toolUseId": agent.call["id"]}
            agent.path = self._main.path.with_suffix("") / "subagents" / agent.path.name
            agent.path.parent.mkdir(parents=True, exist_ok=True)
            self.lines.append((agent.path.with_suffix(".meta.json").relative_to(self._projects), meta))
        self.types_a_command()
        cleared.close(calls, began=began)
        self.works()

    def _rows(self):
        return rows(self._main.path) if self._main.path.exists() else []

    def _move_on(self):
        session = self._session
        session.id = session.uuid()
        session.main = Thread(session, session.folder / f"{session.id}.jsonl")


DEEDS = {
    "works": 12,
    "delegates": 8,
    "loses_an_agent": 3,
    "loses_an_agent_unannounced": 1,
    "leaves_an_agent_running": 2,
    "hears_of_an_agent": 6,
    "follows_up": 2,
    "starts_a_job": 1,
    "hears_of_a_job": 2,
    "gets_a_result_late": 1,
    "types_a_command": 1,
    "compacts": 1,
    "repeats_an_early_line": 1,
    "exits": 3,
    "is_forked": 0.5,
    "is_cleared": 0.5,
}
_ALONE = [
    f"{projects.parents[1].name}/{projects.parent.name}"
    for projects in sorted(RECORDINGS.glob("*/*/projects"))
    if len(list(projects.glob("*/*.jsonl"))) == 1
]


def recordings_as_one_session(scratch, seed, count, with_totals):
    """Each line with its path below the projects folder."""
    session = Session(scratch, seed).id
    lines = []
    for number, name in enumerate(random.Random(seed).sample(_ALONE, count)):
        folder = shifted(name, scratch / "recorded", time.time() - 1000 * (count - number))
        (main,) = folder.glob("projects/*/*.jsonl")
        for _, path, row in written_in_order(folder):
            if with_totals or row.get("type") != "cost-state":
                place = str(path.relative_to(main.parent)).replace(main.stem, session)
                lines.append((f"-repo/{place}", json.loads(json.dumps(row).replace(main.stem, session))))
        shutil.rmtree(folder)
    return lines
