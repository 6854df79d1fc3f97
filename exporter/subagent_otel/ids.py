"""Ids of our own. They come from Claude Code's ids, so the same input gives the same ones."""

from hashlib import blake2b

KEY_BYTES = 8


def key_of(name: str) -> bytes:
    return blake2b(name.encode(errors="replace"), digest_size=KEY_BYTES).digest()


def id_of_trace(prompt_id: str) -> str:
    return blake2b(prompt_id.encode(errors="replace"), digest_size=16).hexdigest()


def id_within(prompt_id: str, name: str) -> str:
    """Of something in a prompt, such as a span."""
    return blake2b(f"{prompt_id}\n{name}".encode(errors="replace"), digest_size=8).hexdigest()


def key_of_run(prompt_id: str, run_id: str, agent_id: str = "", number: int = 1) -> str:
    """An agent's run has the same key whichever prompt it is found to belong to."""
    if not agent_id:
        return id_within(prompt_id, run_id)
    if number == 1:
        return agent_id
    return f"{agent_id}-{number}"


def key_of_follow_up(prompt_id: str, run_id: str, agent_id: str) -> str:
    """For an input that lacks the agent's earlier runs, and so cannot number this one."""
    return f"{agent_id}-{id_within(prompt_id, run_id)}"


def is_key_of(agent_id: str, key: str) -> bool:
    return key == agent_id or key.startswith(f"{agent_id}-")
