"""Reading past runs, and printing the policy."""

from collections.abc import Sequence
from functools import partial

import click

from subagent_gate.suggest.limits import suggest
from subagent_gate.suggest.policy_file import render
from subagent_gate.suggest.sample import PastAgent, past_agents
from subagent_otel.console import UNUSABLE, tell
from subagent_otel.cost.prices import Prices
from subagent_otel.errors import Problem
from subagent_otel.keeping import has_any_sessions, keeper_for
from subagent_otel.read.reader import Found, Liveness, Reader, Together, together
from subagent_otel.settings import Settings
from subagent_otel.store.history.database import UnusableHistory
from subagent_otel.store.history.sessions import unpack_session
from subagent_otel.workers import in_chunks


class _Past:
    def __init__(self) -> None:
        self.agents: list[PastAgent] = []
        self.sessions = 0
        self.problems: list[Problem] = []


def print_suggestion(paths: Sequence[str], settings: Settings) -> int:
    """Returns the exit code."""
    prices = Prices(settings.prices or None)
    reader = Reader(
        Liveness(settings.settle), prices, projects=settings.projects or None, history_file=settings.history_to_read
    )
    past = _in_files(reader, reader.find(paths), settings) if paths else _of_the_user(reader, settings)
    for problem in dict.fromkeys(map(str, past.problems)):
        tell(problem)
    if not past.sessions:
        place = ", ".join(paths) or reader.history
        raise Problem(f"There is no session in {place} to learn from. Name a folder of records or transcripts.")
    click.echo(render(suggest(list({agent.id: agent for agent in past.agents}.values()))).encode(), nl=False)
    return UNUSABLE if past.problems else 0


def _of_the_user(reader: Reader, settings: Settings) -> _Past:
    if settings.history and has_any_sessions(settings):
        try:
            return _in_the_history(reader, settings)
        except UnusableHistory as trouble:
            tell(f"{trouble} Only the sessions that are still on disk are used.")
    return _in_files(reader, reader.find_below(reader.history), settings)


def _in_the_history(reader: Reader, settings: Settings) -> _Past:
    past = _Past()
    with keeper_for(settings) as keeper:
        past.problems += [each.problem for each in keeper.update(lambda: reader)]
        for row in keeper.history.sessions():
            rows = keeper.history.rows_of(row.id)
            try:
                past.agents += past_agents([unpack_session(rows, reader.prices)])
                past.sessions += 1
            except Problem as damage:
                tell(damage)
    if keeper.trouble:
        tell(keeper.trouble)
    return past


def _in_files(reader: Reader, found: Found, settings: Settings) -> _Past:
    past = _Past()
    past.problems += found.problems
    for part in in_chunks(partial(_read, reader), together(found.sources), settings.workers):
        past.agents += part.agents
        past.sessions += part.sessions
        past.problems += part.problems
    return past


def _read(reader: Reader, chunk: Sequence[Together]) -> _Past:
    past = _Past()
    invocations, past.problems = reader.load(source for sources in chunk for source in sources)
    invocations = [each for each in invocations if not each.is_a_repeat]
    past.agents = past_agents(invocations)
    past.sessions = len(invocations)
    return past
