"""Running a command, and finding the evidence of that run alone."""

import os
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple

from subagent_gate.wrap import child
from subagent_gate.wrap.command import Command, understand
from subagent_otel.errors import Problem
from subagent_otel.model import Invocation, Mode, Result
from subagent_otel.read.reader import Found, Reader

_USE_JSON = "Run claude with --output-format stream-json --verbose"
KEEP_TMPDIR = "Check that TMPDIR has free space, and that nothing empties it while claude runs."


class Watched(NamedTuple):
    """A command that has ended."""

    command: Command
    began: float
    exit: child.Exit
    output: str  # The path of our copy of what it printed. Empty for prose.


def scratch() -> "tempfile.TemporaryDirectory[str]":
    """A folder of its own, since transcripts are looked for beside the output."""
    return tempfile.TemporaryDirectory(prefix="subagent-gate-", ignore_cleanup_errors=True)


def watch(words: Sequence[str], folder: str) -> Watched:
    command, began = understand(words), time.time()
    if command.prose:
        return Watched(command, began, child.run(command.words, None), "")
    with open(path := os.path.join(folder, "output"), "wb", buffering=0) as copy:
        return Watched(command, began, child.run(command.words, copy), path)


def invocations(run: Watched, reader: Reader) -> tuple[list[Invocation], list[str]]:
    """Also what stands in the way of judging them."""
    problems = [run.exit.trouble] if run.exit.trouble else []
    if not run.exit.started:
        return [], problems
    name = os.path.basename(run.command.words[0])
    found: list[Invocation] = []
    unread: list[Problem] = []
    try:
        found = _printed(run, reader, unread) or _recorded(run, reader, unread)
    except Problem as problem:
        unread.append(problem)
    for each in map(str, unread):
        problems.append(each.replace(run.output, f"The output of {name}") if run.output else each)
    found = _with_exit_status(found, run, name)
    if not found and not problems:
        problems.append(
            f"{name} printed no JSON result and left no transcript that can be found. {_USE_JSON}, or put claude "
            "itself after the -- and let it keep its transcripts."
        )
    return [_named(each, run, name) for each in found], problems


def _with_exit_status(found: list[Invocation], run: Watched, name: str) -> list[Invocation]:
    """A command that failed, or that printed no result, ended in error whatever its transcripts say."""
    if run.exit.code:
        error = f"exit status {run.exit.code}"
    elif run.output and found and found[-1].result is None:
        error = "no_result"
    else:
        return found
    *earlier, last = found or [Invocation(name, run.command.session)]
    result = last.result or Result("")
    return [*earlier, last._replace(result=result._replace(error=result.error or error))]


def _named(invocation: Invocation, run: Watched, name: str) -> Invocation:
    gaps = (gap._replace(file=f"the output of {name}") if gap.file == run.output else gap for gap in invocation.gaps)
    return invocation._replace(name=name, gaps=tuple(gaps))


def _printed(run: Watched, reader: Reader, unread: list[Problem]) -> list[Invocation]:
    if not run.output:
        return []
    if not os.path.exists(run.output):
        raise Problem(f"{run.output} was removed before it could be judged. {KEEP_TMPDIR}")
    if not os.path.getsize(run.output):
        return []
    return _load(reader, reader.find([run.output]), unread)


def _load(reader: Reader, found: Found, unread: list[Problem]) -> list[Invocation]:
    loaded = reader.load(found.sources)
    unread += [*found.problems, *loaded.problems]
    return loaded.invocations


def _recorded(run: Watched, reader: Reader, unread: list[Problem]) -> list[Invocation]:
    """The invocation as its transcripts tell it, without what an earlier one left in them."""
    command = run.command
    if not command.session and not command.resumes:
        return []
    found = []
    for invocation in _load(reader, reader.find_written_since(run.began, command.session), unread):
        prompts = tuple(each for each in invocation.prompts if not command.resumes or each.start >= run.began - 0.001)
        ours = [prompt for prompt in prompts if prompt.mode is not Mode.INTERACTIVE and prompt.cwd == os.getcwd()]
        if prompts and invocation.transcripts and (command.session or ours):
            found.append(invocation.only(prompts))
    if len(found) > 1:
        raise Problem(f"{len(found)} sessions ran in this folder, and any could be the one resumed. {_USE_JSON}.")
    return found
