"""What a reply's `usage` says was billed. The guard reads this in every hook, so it imports little."""

from typing import Any

from subagent_otel.usage import Usage

MAX_COUNT = 1 << 40


def input_tokens(block: dict[str, Any]) -> int:
    get = block.get
    return int(
        (get("input_tokens") or 0) + (get("cache_read_input_tokens") or 0) + (get("cache_creation_input_tokens") or 0)
    )


def api_usage(block: dict[str, Any]) -> Usage:
    cache_writes = block.get("cache_creation") or {}
    server_tools = block.get("server_tool_use") or {}
    uncached = int(block.get("input_tokens") or 0)
    cache_read = int(block.get("cache_read_input_tokens") or 0)
    cache_write = int(block.get("cache_creation_input_tokens") or 0)
    output = int(block.get("output_tokens") or 0)
    cache_write_1h = int(cache_writes.get("ephemeral_1h_input_tokens") or 0)
    searches = int(server_tools.get("web_search_requests") or 0)
    return checked(Usage(uncached, cache_read, cache_write, output, cache_write_1h, searches))


def checked(usage: Usage) -> Usage:
    if min(usage) < 0 or max(usage) >= MAX_COUNT:
        raise ValueError("not a count of tokens")
    return usage


def is_fast(block: dict[str, Any]) -> bool:
    return block.get("speed") == "fast"


def is_us_only(block: dict[str, Any]) -> bool:
    return block.get("inference_geo") == "us"


def advice_in(block: dict[str, Any]) -> list[tuple[Any, Usage]]:
    """Each advisor's model, and what it used. That is outside the reply's own counts."""
    parts = block.get("iterations") or ()
    return [(part.get("model"), api_usage(part)) for part in parts if part.get("type") == "advisor_message"]


def is_another_reply(request: str, size: int, known_request: str, known_size: int) -> bool:
    """For two lines with one message id, by their request ids and input tokens. Gateways can use an id again."""
    if request and known_request:
        return request != known_request
    return size not in (0, known_size) and known_size != 0
