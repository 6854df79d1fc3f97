"""What a command line says about the claude run that it starts."""

import os
import re
import uuid
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_CLAUDE = re.compile(r"(^|/)(claude(\.exe|\.cmd|/versions/[\d.]+)?|claude-code(@[\w.-]+|/cli\.js)?)$")
PLUGIN_PLACEHOLDER = "{guard}"  # Among a command's arguments: where it takes the folder of the guard's plugin.
_PLACEHOLDER = re.compile(rf"([\w-]+=)?{re.escape(PLUGIN_PLACEHOLDER)}")
_ELSEWHERE = ("docker", "podman", "nerdctl", "kubectl", "ssh")


class Command(NamedTuple):
    words: list[str]
    prose: bool  # Its output is the model's own text, which must never be read as evidence.
    session: str  # Empty when it is not known beforehand.
    resumes: bool  # Its transcript can have earlier runs in it.


def understand(given: Sequence[str]) -> Command:
    """A run of claude itself is given a session id, by which it is found even if it prints nothing."""
    words = list(given)
    place = place_for_flags(words)
    if place is None:
        # A script's other flags are its own, and it may choose the format itself.
        options = _options(words)
        session = options.get("--session-id", "")
        prose = options.get("--output-format") == "text" or (bool(session) and "--output-format" not in options)
        return Command(words, prose, session, resumes=False)
    options = _options(words[_place_of_claude(words) :])
    session = options.get("--session-id", "")
    resumes = bool(options.keys() & {"-c", "--continue", "-r", "--resume", "--from-pr"})
    if not session and (not resumes or "--fork-session" in options):
        session = str(uuid.uuid4())
        words[place:place] = ["--session-id", session]
    return Command(words, options.get("--output-format", "text") == "text", session, resumes)


def own_limits(words: Sequence[str], environ: Mapping[str, str]) -> dict[str, float]:
    """By flag: those past which claude ends in error."""
    given = {"--max-turns": environ.get("CLAUDE_CODE_MAX_TURNS", "")} | _options(words)
    flags = [
        flag for flag in ("--max-turns", "--max-budget-usd") if re.fullmatch(r"\d+\.?\d*|\.\d+", given.get(flag, ""))
    ]
    return {flag: float(given[flag]) for flag in flags}


def _place_of_claude(words: Sequence[str]) -> int:
    """Past the end if it is not there."""
    for place, word in enumerate(words):
        if _CLAUDE.search(word.replace(os.sep, "/")):
            return place
    return len(words)


def place_for_flags(words: Sequence[str]) -> int | None:
    """Where a flag of claude's can be added. None if the command is not claude, or a launcher of it."""
    claude = _place_of_claude(words)
    # Next to -p a flag is claude's, whatever launcher comes first, and no list of values can swallow it.
    for place in range(claude, len(words)):
        if re.fullmatch(r"--print|-[cr]*p[cr]*", words[place]):
            return place
    if claude == 0:
        return 1
    return None


def launcher_elsewhere(words: Sequence[str]) -> str:
    """The program, if any, that would run claude where this machine's files are not."""
    names = map(os.path.basename, words[: _place_of_claude(words)])
    return next((name for name in names if name in _ELSEWHERE), "")


def takes_the_plugin(words: Sequence[str]) -> bool:
    return any(map(_PLACEHOLDER.fullmatch, words))


def with_plugin(words: Sequence[str], folder: str) -> list[str]:
    return [word.replace(PLUGIN_PLACEHOLDER, folder) if _PLACEHOLDER.fullmatch(word) else word for word in words]


def _options(words: Sequence[str]) -> dict[str, str]:
    """Each flag, with the word that is its value if it takes one."""
    options: dict[str, str] = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if re.fullmatch(r"-[cpr]{2,}", word):
            options |= {f"-{letter}": "" for letter in word[1:]}
        elif word.startswith("-"):
            flag, joined, value = word.partition("=")
            options[flag] = value if joined else following
    return options
