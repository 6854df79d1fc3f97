"""Trace and span ids. They come from Claude Code's own ids, so the same input gives the same bytes."""

import re

from subagent_otel.frozen import Frozen
from subagent_otel.ids import id_of_trace

_TRACEPARENT = r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}(-.*)?"


class Parent(Frozen):
    """A span in someone else's trace."""

    trace: str
    span: str


def parent_of(traceparent: str) -> Parent | None:
    if match := re.fullmatch(_TRACEPARENT, traceparent.strip()):
        return Parent(trace=match[1], span=match[2])
    return None


def trace_id(prompt: str, parent: Parent | None) -> str:
    return parent.trace if parent else id_of_trace(prompt)
