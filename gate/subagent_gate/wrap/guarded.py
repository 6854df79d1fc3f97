"""Adding the guard to one invocation, and learning afterwards whether it did its job."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from subagent_gate.guard import planning
from subagent_gate.guard.state import NO_FAULT, SESSIONS, record_of
from subagent_gate.guard.store import Store
from subagent_gate.policy import Policy
from subagent_gate.publish import Publisher
from subagent_gate.wrap import child, command, watched
from subagent_gate.wrap.unmarked_stops import with_stops
from subagent_otel.cost.prices import Prices
from subagent_otel.errors import Problem
from subagent_otel.model import Invocation, Outcome
from subagent_otel.text import plural, who

_HOOKS_OFF = ("--bare", "--safe-mode")
_POLL = 0.1  # Seconds between looks at the guard's journal.


def with_idle_plugin(words: Sequence[str], scratch: str) -> list[str]:
    """For a command that takes the plugin, when the guard is not asked for."""
    plugin = os.path.join(scratch, "plugin")
    planning.write_plugin(plugin, {"hooks": {}})
    return command.with_plugin(words, plugin)


def _with_a_place_for_the_plugin(words: Sequence[str]) -> Sequence[str]:
    """--plugin-dir leaves the user's own hooks, settings and plugins as they are."""
    place = command.place_for_flags(words)
    for flag in _HOOKS_OFF:
        if place is not None and flag in words:
            raise Problem(f"{flag} turns hooks off, and the guard is a hook, so claude was not started. Remove it.")
    if command.takes_the_plugin(words):
        return words
    if launcher := command.launcher_elsewhere(words):
        raise Problem(
            f"The guard cannot be added through {launcher}, which was not started: claude would not find the guard's "
            "files there. Install subagent-gate beside claude, and run it there."
        )
    if place is None:
        raise Problem(
            f"The guard cannot be added to {words[0]}, which was not started. Put claude itself after the --. Or "
            "give the command the argument {guard}, which becomes the folder of the guard's plugin, and have it "
            "pass that to claude's --plugin-dir or the SDK's plugins option."
        )
    return [*words[:place], "--plugin-dir", command.PLUGIN_PLACEHOLDER, *words[place:]]


class Guard:
    def __init__(self, policy: Policy, prices: Prices, scratch: str, publisher: Publisher) -> None:
        self._publisher = publisher
        self._plan = planning.plan_for(policy, bool(policy.enforce))
        self._prices = prices
        if policy.enforce and not self._plan.enforces:
            publisher.warn("there is no limit to enforce. Give one, such as --max-agent-cost 2.")
        self._scratch = scratch
        self._plugin = os.path.join(scratch, "plugin")
        self._store = Store(os.path.join(scratch, "guard"))
        os.mkdir(self._store.folder, 0o700)

    def watch(self, words: Sequence[str]) -> watched.Watched:
        try:
            guarded = self._added_to(words)
        except Problem as problem:
            return watched.Watched(command.understand(words), 0.0, child.Exit(0, str(problem), started=False), "")
        with self._telling():
            return watched.watch(guarded, self._scratch)

    def _added_to(self, words: Sequence[str]) -> list[str]:
        words = _with_a_place_for_the_plugin(words)
        self._plan.own_limits = command.own_limits(words, os.environ)
        planning.prepare(self._store, self._plan, self._prices)
        self._store.write(NO_FAULT, {})
        hook = planning.this_command("--state", self._store.folder)
        planning.write_plugin(self._plugin, planning.hooks_for(hook, self._plan))
        return command.with_plugin(words, self._plugin)

    @contextmanager
    def _telling(self) -> Iterator[None]:
        """A hook cannot write to the job's log, so its lines are passed on from here."""
        ended = threading.Event()
        thread = threading.Thread(target=self._pass_on, args=[ended], daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def _pass_on(self, ended: threading.Event) -> None:
        offset = 0
        is_last_look = False
        while not is_last_look:
            is_last_look = ended.wait(_POLL)
            entries, offset = self._store.journal(offset)
            for entry in entries:
                self._publisher.log(f"subagent-guard: {entry['line']}")

    def with_its_stops(self, invocations: Sequence[Invocation]) -> list[Invocation]:
        entries, _ = self._store.journal()
        return with_stops(invocations, entries)

    def lapses(self, invocations: Sequence[Invocation]) -> list[str]:
        """Why the guard cannot be relied on for these invocations."""
        entries, _ = self._store.journal()
        if fault := next((entry["line"] for entry in entries if "fault" in entry), None):
            return [f"The guard had a fault: {fault}"]
        if not any(invocation.prompts for invocation in invocations):
            return []  # claude did not get as far as a prompt, and its own error says more.
        if not self._store.has(NO_FAULT):
            return [f"The guard could not keep its files, so limits may not have been held. {watched.KEEP_TMPDIR}"]
        if not self._store.read_all(SESSIONS):
            return [
                "The guard did not run, so no limit was held and nothing was tried again. Hooks are off: look for "
                "disableAllHooks or allowManagedHooksOnly in the settings, and for CLAUDE_CODE_SIMPLE. A script must "
                "pass {guard} on to claude."
            ]
        if unseen := list(self._unseen(invocations)):
            return [
                f"The guard never saw {plural(len(unseen), 'subagent')}, such as {unseen[0]}, so no limit was held "
                "there. Check that no agent runs remotely, and that nothing turns hooks off while claude runs."
            ]
        return []

    def _unseen(self, invocations: Sequence[Invocation]) -> Iterator[str]:
        firsts = [subagent.first for invocation in invocations for subagent in invocation.subagents()]
        for run in firsts:
            if run.agent_id and not self._store.has(record_of(run.agent_id)):
                yield who(run)
        counted = [run for run in firsts if run.only_counted and run.outcome is not Outcome.REFUSED]
        seen = sum(session["spawned"] for session in self._store.read_all(SESSIONS))
        for run in counted[seen:]:
            yield f"one of type {run.type}"
