"""Why a tool call failed."""

import re

from subagent_otel.read.parse.cli_text import AUTO_MODE_OUTAGE
from subagent_otel.read.parse.events import Failure
from subagent_otel.read.parse.fields import Json, table

_FAILURES = {
    "automode-unavailable": Failure.OUTAGE,
    "automode-parsing-error": Failure.OUTAGE,
    "interrupted": Failure.STOPPED,
    "cancelled": Failure.STOPPED,
}
_ABORTED = "User rejected tool use"
_THE_USERS_NO = (
    r"The user doesn't want to (proceed with this tool use|take this action)"
    r"|Permission for this tool use was denied\. The tool use was rejected"
)
# How a result begins in the versions that do not mark why a call failed.
_FAILURES_IN_PROSE = {
    Failure.UNAVAILABLE: r"(<tool_use_error>)?Error: No such tool available",
    Failure.REJECTED: _THE_USERS_NO,
    Failure.DENIED: r"Claude requested permissions to "
    r"|Permission to (use|read|edit) .{1,2000} (has been|was) (auto-)?denied"
    r"|Permission for this (tool use|action) (has been|was) denied|This command requires approval"
    r"|This \w+ command contains multiple operations\. The following parts? requires? approval"
    r"|PreToolUse:\S+ hook (blocking )?error: ",
    Failure.OUTAGE: AUTO_MODE_OUTAGE,
}


def failure_of(row: Json, use_id: str, structured: object, text: str) -> Failure:
    """A transcript says why on the line, and a stream in a list."""
    listed: Json = next((each for each in row.get("tool_result_meta") or () if each.get("id") == use_id), {})
    denial = row.get("toolDenialKind") or listed.get("non_execution_kind")
    ended = row.get("toolCallEnded") or listed.get("call_ended")
    permission = table(row.get("permissionDecision") or listed.get("permission_decision"))
    if ended == "stopped_during_run":
        return Failure.INTERRUPTED if denial == "user-rejected" else Failure.STOPPED
    if ended == "target_unavailable":
        return Failure.UNAVAILABLE
    if denial or structured == _ABORTED:
        return _kind_of_denial(denial, structured, text)
    if row.get("toolInputInvalid"):
        return Failure.INVALID
    if permission.get("decision") == "accept":  # It ran, so the words are the tool's.
        return Failure.ERROR
    return next((kind for kind, opening in _FAILURES_IN_PROSE.items() if re.match(opening, text)), Failure.ERROR)


def _kind_of_denial(denial: object, structured: object, text: str) -> Failure:
    if denial and denial != "user-rejected":
        return _FAILURES.get(str(denial), Failure.DENIED)
    if structured == _ABORTED or re.match(_THE_USERS_NO, text):
        return Failure.REJECTED
    return Failure.DENIED  # It is `user-rejected` too when there was nobody to ask.
