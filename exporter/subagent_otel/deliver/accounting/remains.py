"""What the clean-up has left of sessions that were sent whole. It reads as other work, and must not be sent as such.

An agent that outlives /clear has a file in each session, and either session can go first. An agent's file can also
outlast its main file, and is then read as a prompt of its own.
"""

from collections.abc import Container, Iterator

from subagent_otel.model import Call, Invocation, Prompt, Run


def names_to_record(prompt: Prompt) -> list[str]:
    """For each of its runs that went on in another session: how to know either half without the other."""
    names = []
    for run in prompt.runs[1:]:
        if _is_carried_over(prompt, run):
            first_calls = {call.session: call for call in reversed(run.calls) if call.session != prompt.session}
            names.append(_name_of_first_half(prompt, run))
            names += [_name_of_second_half(run, call) for call in first_calls.values()]
            names += map(_name_of_heir, first_calls)
    return names


def names_to_look_up(invocation: Invocation) -> Iterator[str]:
    yield _name_of_heir(invocation.session)
    for prompt in invocation.prompts:
        for run in prompt.runs[1:]:
            yield _name_of_first_half(prompt, run)
            if run.calls:
                yield _name_of_second_half(run, run.calls[0])


def as_it_was_sent(invocation: Invocation, sent: Container[str], has_every_prompt: bool) -> tuple[Invocation, set[str]]:
    """Without the runs that were sent with another session. Also the ids of the prompts that have lost too much."""
    prompts = tuple(_without_second_halves(prompt, sent) for prompt in invocation.prompts)
    cut_short = {prompt.id for prompt in prompts if _lacks_a_second_half(prompt, sent)}
    if has_every_prompt and _name_of_heir(invocation.session) in sent and prompts == invocation.prompts:
        # Its first total paid for a second half whose file has gone.
        cut_short.update(id for total in invocation.totals[:1] if not total.inherited for id in total.prompts)
    return invocation._replace(prompts=prompts), cut_short


def _lacks_a_second_half(prompt: Prompt, sent: Container[str]) -> bool:
    """Its agent would seem lost, and to have cost less than it did."""
    return any(
        _name_of_first_half(prompt, run) in sent and not _is_carried_over(prompt, run) for run in prompt.runs[1:]
    )


def _without_second_halves(prompt: Prompt, sent: Container[str]) -> Prompt:
    """They were sent with the prompt that started them, which has gone."""
    dropped: set[str] = set()
    for run in prompt.runs[1:]:
        begins_here = run.calls and run.calls[0].session == prompt.session
        if run.parent in dropped or (begins_here and _name_of_second_half(run, run.calls[0]) in sent):
            dropped.add(run.id)
    if not dropped:
        return prompt
    return prompt._replace(runs=tuple(run for run in prompt.runs if run.id not in dropped))


def has_only_agents(invocation: Invocation) -> bool:
    """Whether its main file is missing, and no run output stands for it."""
    return invocation.result is None and not any(prompt.main.has_transcript for prompt in invocation.prompts)


def _is_carried_over(prompt: Prompt, run: Run) -> bool:
    return bool(run.calls) and run.calls[-1].session != prompt.session


def _name_of_heir(session: str) -> str:
    return f"carried into {session}"


def _name_of_first_half(prompt: Prompt, run: Run) -> str:
    return f"carried out of {prompt.id} {run.id}"


def _name_of_second_half(run: Run, first_call: Call) -> str:
    return f"carried into {first_call.session} {run.agent_id} {first_call.id}"
