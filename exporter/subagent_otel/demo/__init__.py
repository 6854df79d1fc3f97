"""A recorded session that ships with the package, to try a backend with. The CLI was real, and the model scripted."""

import os
import uuid

from subagent_otel.model import Invocation, Prompt, Run

RUN = os.path.join(os.path.dirname(__file__), "review", "run.jsonl")


def as_if_it_ended_at(moment: float, recorded: Invocation) -> Invocation:
    """With new ids too, so that each playing is a new trace and a new alert."""
    (prompt,) = recorded.prompts
    session = str(uuid.uuid4())
    played = _moved(prompt, moment - prompt.end)._replace(id=session, session=session)
    totals = tuple(total._replace(prompts=(played.id,)) for total in recorded.totals)
    return recorded._replace(session=session, prompts=(played,), totals=totals)


def _moved(prompt: Prompt, by: float) -> Prompt:
    runs = tuple(_moved_run(run, by) for run in prompt.runs)
    return prompt._replace(start=prompt.start + by, end=prompt.end + by, runs=runs)


def _moved_run(run: Run, by: float) -> Run:
    return run._replace(
        start=run.start + by,
        end=run.end + by,
        calls=tuple(call._replace(start=call.start + by, end=call.end + by) for call in run.calls),
        tools=tuple(tool._replace(start=tool.start + by, end=tool.end + by) for tool in run.tools),
    )
