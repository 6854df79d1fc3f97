"""The start and the end of a session under the plugin, where no wrapper has prepared anything."""

import os
import shutil
import time
from contextlib import suppress

from subagent_gate.guard.state import PLAN, GuardPlan
from subagent_gate.guard.store import Store

_ABANDONED = 7 * 86400  # Seconds. A process that is killed leaves its folder behind.


def set_up(store: Store) -> str:
    """Reads the policy, once for the session, so that no agent can loosen it. Returns what the user must be told."""
    from subagent_otel import guard_log
    from subagent_otel.errors import Problem

    try:
        path = _take_policy(store)
    except Problem as problem:
        line = f"{problem} The guard is off until you start a new session."
        guard_log.write_fault(line)
        return f"subagent-guard: {line}"
    finally:
        # So that what went wrong is told only once. A hook that is killed leaves no plan, and the next one makes it.
        if not store.has(PLAN):
            store.write(PLAN, vars(GuardPlan(by_plugin=True)))
    guard_log.write(f"a session started under {path}." if path else "a session started with no policy to hold.")
    return ""


def _take_policy(store: Store) -> str:
    """Returns its path, if there is one."""
    from subagent_gate.guard.planning import plan_for_plugin, prepare
    from subagent_gate.policy import Policy
    from subagent_otel.cost.prices import Prices
    from subagent_otel.settings import resolve

    settings = resolve({}, os.environ, ("guard_policy", "prices"))
    if settings.guard_policy:
        prepare(store, plan_for_plugin(Policy.read(settings.guard_policy)), Prices(settings.prices or None))
    return settings.guard_policy


def clean_up(store: Store) -> None:
    shutil.rmtree(store.folder, ignore_errors=True)
    for entry in os.scandir(os.path.dirname(store.folder)):
        with suppress(OSError):
            if time.time() - entry.stat().st_mtime > _ABANDONED:
                shutil.rmtree(entry.path)
