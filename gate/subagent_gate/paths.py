"""Judging the paths that a user names, however much history is below them."""

from collections.abc import Sequence

from subagent_gate.judging import judge_each
from subagent_gate.policy import Policy
from subagent_gate.report import MAX_ROWS, Judgement, Report
from subagent_otel.frozen import Frozen
from subagent_otel.model import Invocation
from subagent_otel.read.reader import Found, Reader, Together, nothing_found, together
from subagent_otel.workers import in_chunks


class Wanted(Frozen):
    """What is kept beside the findings. Each takes time or memory for every session."""

    rows: bool
    agents: bool
    invocations: bool


class _Judged(Frozen):
    judgements: list[Judgement]
    problems: list[str]
    unreadable_sessions: set[str]
    invocations: list[Invocation]


class _Judge(Frozen):
    """It can run in a worker."""

    reader: Reader
    policy: Policy
    wanted: Wanted

    def judge(self, chunk: Sequence[Together]) -> _Judged:
        judged = _Judged([], [], set(), [])
        for sources in chunk:
            invocations, problems = self.reader.load(sources)
            with_tables = self.wanted.rows or self.wanted.agents
            judged.judgements.extend(judge_each(invocations, self.policy, with_tables))
            if problems:
                judged.problems.extend(map(str, problems))
                judged.unreadable_sessions.update(session for source in sources for session in source.sessions)
            if self.wanted.invocations:
                judged.invocations.extend(invocations)
        return judged


def judge_paths(found: Found, reader: Reader, policy: Policy, wanted: Wanted) -> tuple[Report, list[Invocation]]:
    """Also what it judged, if that is wanted."""
    invocations: list[Invocation] = []
    inputs: list[Judgement] = []
    problems = [str(problem) for problem in found.problems]
    answered: set[str] = set()
    room = MAX_ROWS
    for judged in in_chunks(_Judge(reader, policy, wanted).judge, together(found.sources)):
        invocations += judged.invocations
        problems += judged.problems
        answered |= judged.unreadable_sessions
        for judgement in judged.judgements:
            agents = judgement.agents if wanted.agents else ()
            inputs.append(judgement._replace(rows=judgement.rows[:room], agents=agents))
            room -= len(inputs[-1].rows)
            answered.add(judgement.session)
    for path, sessions in found.sessions_by_path.items():
        if not sessions & answered:
            problems.append(str(nothing_found([path])))
    return Report(policy.name, tuple(inputs), tuple(dict.fromkeys(problems))), invocations
