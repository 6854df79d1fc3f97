"""The guard fails open, and says so: to the wrapper, which then gives no pass, or else to the user."""

from contextlib import suppress

from subagent_gate.guard import protocol
from subagent_gate.guard.protocol import MAIN, Answer, HookEvent
from subagent_gate.guard.state import NO_FAULT, UNTOLD_FAULT
from subagent_gate.guard.store import Store
from subagent_otel import guard_log
from subagent_otel.errors import Problem

_TOLD = "fault-told"


def tell_of(error: Exception, event: HookEvent, store: Store | None, by_plugin: bool) -> Answer:
    line = f"it could not handle {event.name}, and let the work go on. {_cause(error)}"
    if store and not by_plugin:
        store.remove(NO_FAULT)
        store.append({"line": line, "fault": "yes"})
        return {}
    guard_log.write_fault(line)
    if event.agent == MAIN and _is_news(event, store):
        return protocol.tell_user([f"subagent-guard: {line}"])
    if event.agent != MAIN and store and not store.has(_TOLD):
        _mark(store, _TOLD)
        _mark(store, UNTOLD_FAULT)
    return {}


def _cause(error: Exception) -> str:
    """The text of an error that is not ours could hold content."""
    if isinstance(error, Problem):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: check that TMPDIR is writable, and has free space."
    return f"The cause was a {type(error).__name__}."


def _is_news(event: HookEvent, store: Store | None) -> bool:
    if store is None:
        return event.name == "SessionStart"  # With nowhere to remember it, this is the one event that comes once.
    if store.has(UNTOLD_FAULT):
        store.remove(UNTOLD_FAULT)
        return True
    if store.has(_TOLD):
        return False
    _mark(store, _TOLD)
    return store.has(_TOLD) or event.is_typed_prompt


def _mark(store: Store, name: str) -> None:
    """On a full disk the file is left empty, which is enough."""
    with suppress(OSError):
        store.write(name, {})
