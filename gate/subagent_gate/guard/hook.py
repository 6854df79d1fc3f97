"""The subagent-guard command. Whatever goes wrong, it exits 0 and lets the work go on."""

import json
import os
import sys
from typing import NoReturn

from subagent_gate.guard import protocol
from subagent_gate.guard.handlers import handle, may_need_recovery
from subagent_gate.guard.protocol import Answer, HookEvent
from subagent_gate.guard.state import PLAN, GuardPlan, State
from subagent_gate.guard.store import Store, file_name, sessions_folder


def main() -> NoReturn:
    """`subagent-guard` is the plugin's hook, and `subagent-guard --state FOLDER` the wrapper's."""
    arguments = sys.argv[1:]
    if len(arguments) == 2 and arguments[0] == "--state":
        _run(arguments[1])
    if not arguments and not (sys.stdin and sys.stdin.isatty()):
        _run("")
    from subagent_gate.guard import cli

    cli.main()


def _run(wrappers_folder: str) -> NoReturn:
    try:
        event = HookEvent(json.loads(sys.stdin.buffer.read().decode(errors="replace")))
        # Even an empty answer would be written to the transcript.
        if answer := _answer_or_fault(event, wrappers_folder):
            print(json.dumps(answer), flush=True)
    finally:
        # Exit code 2 would block the agent. This also spares the interpreter's clean-up, a tenth of the hook's time.
        os._exit(0)


def _answer_or_fault(event: HookEvent, wrappers_folder: str) -> Answer:
    store = None
    try:
        store = Store(wrappers_folder or os.path.join(sessions_folder(), file_name(event.session)))
        return _answer(event, store, by_plugin=not wrappers_folder)
    except Exception as error:
        from subagent_gate.guard.faults import tell_of

        return tell_of(error, event, store, by_plugin=not wrappers_folder)


def _answer(event: HookEvent, store: Store, by_plugin: bool) -> Answer:
    if by_plugin and event.is_a_boundary:
        from subagent_gate.guard.plugin import clean_up

        clean_up(store)
        return {}
    if by_plugin:
        os.makedirs(store.folder, 0o700, exist_ok=True)
    with store.locked():
        if by_plugin and not store.has(PLAN):
            from subagent_gate.guard.plugin import set_up

            if trouble := set_up(store):
                return protocol.tell_user([trouble])
        stored = store.read(PLAN)
        if stored is None:
            raise FileNotFoundError
        state = State(store, GuardPlan(**stored), event)
        answer = handle(state)
        state.save()
    if may_need_recovery(state):
        from subagent_gate.guard.recover import recover

        return answer | recover(state)
    return answer
