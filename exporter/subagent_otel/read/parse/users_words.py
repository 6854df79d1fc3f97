"""Claude Code makes some titles, ids and names out of the user's words. Those are content, and are left out here."""

import re
from functools import lru_cache

# The ids of version 1.0 are UUIDs, and have no words.
_WORDS_IN_ID = re.compile(r"(?![0-9a-f-]{36}$)a([\w-]+)-([0-9a-f]+)")
_WORDS_IN_FILE_NAME = re.compile(r"agent-a[\w-]+-(?=[0-9a-f]+\.(jsonl|meta\.json)$)")
_WORDS_IN_BRANCH = re.compile(r"(worktree-(?:job|bg))-.+-([0-9a-f]{8})")


def words_in_id(agent_id: str) -> str:
    """A fork that the user types has the start of the prompt in its id, as in `afix-the-login-0123456789abcdef`."""
    match = _WORDS_IN_ID.fullmatch(agent_id)
    return match[1] if match else ""


def id_without_words(agent_id: str) -> str:
    match = _WORDS_IN_ID.fullmatch(agent_id)
    return f"a{match[2]}" if match else agent_id


def path_without_words(path: str) -> str:
    """A shell still finds the file by it."""
    return _WORDS_IN_FILE_NAME.sub("agent-a*", path)


def branch_without_words(branch: str) -> str:
    match = _WORDS_IN_BRANCH.fullmatch(branch)
    return f"{match[1]}-{match[2]}" if match else branch


@lru_cache(maxsize=256)
def outside_worktree(folder: str) -> str:
    """The checkout that a worktree of Claude Code's was made from."""
    return re.sub(r"[/\\]\.claude[/\\]worktrees[/\\].*", "", folder)


def skill_without_arguments(title: str) -> str:
    match = re.match(r"/[\w:.-]+(?=\s|$)", title)
    return match[0] if match else ""


def without_retry_count(title: str) -> str:
    return re.sub(r" \((retry \d+|throttle-retry)\)$", "", title)


def is_start_of_prompt(title: str, prompt: str) -> bool:
    """A workflow agent that was given no label is titled with the start of its prompt."""
    # It can be cut in the middle of an emoji, whose half is read as a question mark.
    words = without_retry_count(title).rstrip(".…?\ufffd").split()
    pattern = r"\s+".join(map(re.escape, words))
    return re.search(rf"(?m)^[ \t]*{pattern}", prompt) is not None
