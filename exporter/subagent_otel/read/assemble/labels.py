"""What a run is called. None of it is made out of the user's words."""

from subagent_otel.model import Kind
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.parse import users_words
from subagent_otel.tool_names import SPAWNING_TOOLS

MAIN_RUN = "main"


def kind_of(run: RunDraft) -> Kind:
    if run.parent is None:
        return Kind.MAIN
    return run.info.kind or Kind.AGENT


def agent_id(run: RunDraft) -> str:
    """A teammate's id has the name that a model gave it, which is a label."""
    if run.info.kind is Kind.TEAMMATE:
        return run.agent
    return users_words.id_without_words(run.agent)


def run_id(run: RunDraft) -> str:
    if run.parent is None:
        return MAIN_RUN
    return run.id or f"{agent_id(run)}#{run.number}"


def type_of(run: RunDraft) -> str:
    kind = kind_of(run)
    if kind is Kind.MAIN:
        return "claude-code"
    if kind is Kind.WORKFLOW:
        return run.info.name or "workflow"
    if run.info.type:
        return run.info.type
    if kind is Kind.FORK:
        return "fork"
    if kind is Kind.WORKFLOW_AGENT:
        return "workflow-subagent"
    return "general-purpose" if run.started_by else "unknown"


def title(run: RunDraft, first: RunDraft) -> str:
    """Only a title that a model or a workflow's author wrote. `first` is its agent's first run."""
    info, use = run.info, first.started_by
    if use and use.name in SPAWNING_TOOLS and use.request and use.request.description:
        return info.description
    if info.kind in (Kind.WORKFLOW, Kind.WORKFLOW_AGENT):
        return info.description
    if info.kind is Kind.TEAMMATE or info.type == "main-session" or users_words.words_in_id(run.agent):
        return ""  # It is titled with the start of its prompt, which can look like a skill's name.
    if info.description.startswith("/") and info.kind is not Kind.FORK:
        return users_words.skill_without_arguments(info.description)
    return info.description if info.use_id else ""
