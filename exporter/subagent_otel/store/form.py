"""The stored form of the model, version 1. Records and the history both use it.

It is an allow-list of labels and figures. It has no content and no path, and no dollars but Claude Code's own totals:
calls are priced when they are read. A field means what the model's field of that name does.

Users have files in this form. A field may be added, with a default, if a release that ignores it still answers right.
Anything else needs a new version, and this one must still be read.
"""

from typing import Annotated

from msgspec import Meta, Struct

from subagent_otel.model import Kind, Mode, Outcome

MAX_LABEL = 2000
_MAX_COUNT = 1 << 48

Label = Annotated[str, Meta(max_length=MAX_LABEL)]
Count = Annotated[int, Meta(ge=0, le=_MAX_COUNT)]
Difference = Annotated[int, Meta(ge=-_MAX_COUNT, le=_MAX_COUNT)]
Time = Annotated[float, Meta(ge=0, le=1 << 33)]
Dollars = Annotated[float, Meta(ge=-1e15, le=1e15)]


class Stored(Struct, omit_defaults=True, gc=False):
    pass


class StoredUsage(Stored):
    uncached: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    output: Count = 0
    cache_write_1h: Count = 0
    searches: Count = 0


class StoredCall(Stored):
    id: Label
    model: Label
    start: Time
    end: Time
    usage: StoredUsage
    complete: bool = True
    session: Label | None = None  # None for its prompt's.
    response_model: Label | None = None  # None for `model`.
    stop_reason: Label = ""
    fast: bool = False
    us_only: bool = False
    purpose: Label = ""
    only_told: bool = False


class StoredToolCall(Stored):
    id: Label
    name: Label
    start: Time
    end: Time
    answered: bool = True
    failed: bool = False
    denied: bool = False
    size: Count = 0


class StoredRunLink(Stored):
    prompt_id: Label
    run_id: Label


class StoredRun(Stored):
    id: Label
    key: Label
    agent_id: Label
    kind: Kind
    type: Label
    description: Label
    outcome: Outcome
    cause: Label
    start: Time
    end: Time
    parent: Label = ""
    depth: Annotated[int, Meta(ge=0, le=1000)] = 0
    number: Count = 1
    previous: StoredRunLink | None = None
    deliberate: bool = False
    confirmed: bool = True
    background: bool = False
    model: Label = ""
    detail: Label = ""
    http_status: Count = 0
    resets: Label = ""
    suspicions: tuple[Label, ...] = ()
    tool_calls: Count | None = None
    denied: tuple[Label, ...] = ()
    repeats: Count = 0
    has_transcript: bool = False
    has_unseen_calls: bool = False
    only_counted: bool = False
    told_tokens: Count = 0
    task_key: Label = ""
    calls: tuple[StoredCall, ...] = ()
    tools: tuple[StoredToolCall, ...] = ()


class StoredProvenance(Stored):
    repository_url: Label = ""
    owner: Label = ""
    repository: Label = ""
    branch: Label = ""
    revision: Label = ""
    base: Label = ""
    change: Label = ""
    pipeline: Label = ""
    pipeline_run: Label = ""
    pipeline_url: Label = ""
    job: Label = ""
    traceparent: Label = ""


class StoredPrompt(Stored):
    id: Label
    session: Label
    start: Time
    end: Time
    ready: bool
    mode: Mode
    version: Label
    branch: Label
    project: Label
    provenance: StoredProvenance
    runs: Annotated[tuple[StoredRun, ...], Meta(min_length=1)]


class StoredShare(Stored):
    """It is the difference of two running totals, so it can be negative."""

    cost: Dollars
    uncached: Difference = 0
    cache_read: Difference = 0
    cache_write: Difference = 0
    output: Difference = 0
    cache_write_1h: Difference = 0
    searches: Difference = 0


class StoredTotal(Stored):
    id: Label
    time: Time
    cost: Dollars
    models: dict[Label, StoredShare]
    guessed: bool = False
    prompts: tuple[Label, ...] = ()
    inherited: tuple[StoredCall, ...] = ()


class StoredCounters(Stored):
    spawned: Count
    max_depth: Count | None
    by_type: dict[Label, Count]
    as_given: dict[Label, Count]


class StoredResult(Stored):
    error: Label
    http_status: Count = 0
    counters: StoredCounters | None = None
    last_turn_input: Count = 0
    id: Label = ""


class StoredGap(Stored):
    line: Count
    what: Label
    serious: bool
    agent: Label = ""


class StoredMatches(Stored):
    succeeded: Count = 0
    denied: Count = 0
    failed: Count = 0


class StoredInvocation(Stored):
    session: Label
    title: Label
    transcripts: bool
    ended: bool
    exited: bool
    result: StoredResult | None
    agent_types: tuple[Label, ...] | None
    gaps: tuple[StoredGap, ...]
    matches: dict[Label, StoredMatches]
    totals: tuple[StoredTotal, ...]
    prompts: tuple[StoredPrompt, ...]
    presumed_ended: bool = False
