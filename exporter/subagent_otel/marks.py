"""Knowing a prompt again, in an input that gives it another id.

Run output with no transcripts has no prompt id, so a stand-in is made up for it. Marks are kept with what was sent, so
their form must not change.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from subagent_otel.ids import key_of
from subagent_otel.model import Call, Invocation, Mode, Prompt

_CALL = "c"
_RESULT = "r"
_SIZE = "s"


class Marked(Protocol):
    @property
    def marks(self) -> Sequence[str]: ...

    @property
    def is_stand_in(self) -> bool: ...


def is_stand_in(invocation: Invocation, prompt: Prompt) -> bool:
    return invocation.result is not None and not prompt.main.has_transcript


def key_of_call(call: Call) -> bytes:
    return key_of(f"{call.id} {call.usage.input}")


def marks_of(invocation: Invocation, prompt: Prompt) -> list[str]:
    """Its main thread's calls, where the input has them, its result, and the sizes that a result gives."""
    if prompt.mode is Mode.INTERACTIVE:
        return []  # It has no run output.
    calls = [call for call in prompt.main.calls if not call.purpose]
    whole = prompt.total().usage.input
    sizes = {whole}
    if invocation.result and is_stand_in(invocation, prompt):
        sizes.add(invocation.result.last_turn_input)
    else:
        sizes.update(_sizes_of_turns(calls))
        if whole:  # Otherwise its total is that of the prompt before.
            sizes.update(_sizes_of_its_total(invocation, prompt))
        calls = calls[:1]  # A stream can hold several prompts, but has the start of each.
    if not calls:  # A command can start a skill with no call of its own.
        calls = [run.calls[0] for run in prompt.subagents if run.calls and not run.calls[0].only_told]
    marks = [_CALL + key_of_call(call).hex() for call in calls]
    if of_result := mark_of_result(invocation):
        marks.append(of_result)
    return marks + [f"{_SIZE}{size}" for size in sorted(sizes) if size or not whole]


def mark_of_result(invocation: Invocation) -> str:
    if invocation.result and invocation.result.id:
        return _RESULT + invocation.result.id
    return ""


def _sizes_of_turns(calls: Sequence[Call]) -> Iterator[int]:
    turn = 0
    for call in calls:
        turn += call.usage.input
        if call.stop_reason == "end_turn" or call is calls[-1]:
            yield turn
            turn = 0


def _sizes_of_its_total(invocation: Invocation, prompt: Prompt) -> list[int]:
    """By itself, and as it is when it carries on the session's earlier ones."""
    for number, total in enumerate(invocation.totals, 1):
        if prompt.id in total.prompts:
            return [total.input, sum(each.input for each in invocation.totals[:number])]
    return []


def are_of_one_prompt(one: Marked, other: Marked) -> bool:
    """Sizes can be alike by chance, so they count only between inputs of different kinds, one of which has no calls."""
    shared = set(one.marks).intersection(other.marks)
    if has_calls(one.marks) and has_calls(other.marks):
        return has_calls(shared)
    if has_calls(one.marks) == has_calls(other.marks) and one.is_stand_in == other.is_stand_in:
        return any(mark.startswith(_RESULT) for mark in shared)
    return bool(shared)


def has_calls(marks: Iterable[str]) -> bool:
    return any(mark.startswith(_CALL) for mark in marks)
