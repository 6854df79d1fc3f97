"""The registry of attribute and metric names. docs/reference.md is made from it."""

from subagent_otel import __version__
from subagent_otel.frozen import Frozen


class Name(Frozen):
    group: str
    name: str
    type: str
    meaning: str


SCOPE = {"name": "subagent-otel", "version": __version__}
REGISTRY: list[Name] = []


class _Group(Frozen):
    title: str

    def __call__(self, name: str, type: str, meaning: str) -> str:
        REGISTRY.append(Name(self.title, name, type, meaning))
        return name

    def prefix(self, start: str, type: str, meaning: str) -> str:
        self(f"{start}*", type, meaning)
        return start


_any = _Group("Every span")
CONVERSATION = _any("gen_ai.conversation.id", "string", "The session's id.")
SESSION = _any("session.id", "string", "The same, under the name that Claude Code's own telemetry uses.")
OPERATION = _any("gen_ai.operation.name", "string", "The span name's first word. Not on `unattributed usage`.")
ERROR = _any(
    "error.type", "string", "With status ERROR: the outcome; for a tool `denied`, `tool_error` or `no_result`."
)

_agent = _Group("`invoke_agent` spans")
AGENT_ID = _agent("gen_ai.agent.id", "string", "Absent if it never started, or if only a counter tells of it.")
AGENT_NAME = _agent(
    "gen_ai.agent.name",
    "string",
    "The agent's type; `claude-code` for the main thread. Also on its `chat` and `execute_tool` spans.",
)
MODEL = _agent("gen_ai.request.model", "string", "The model asked for. Also on `chat`.")
DEPTH = _agent("claude.agent.depth", "int", "0 for the main thread.")
OUTCOME = _agent("claude.agent.outcome", "string", "`completed`, or one of the six ways to be lost.")
CAUSE = _agent("claude.agent.cause", "string", "Why it was lost.")
DETAIL = _agent("claude.agent.detail", "string", "Narrows the cause, as `rate_limit` does `api_error`.")
RETRYABLE = _agent("claude.agent.retryable", "bool", "On a loss: whether the same work may well succeed if tried now.")
HTTP_STATUS = _agent("claude.agent.http_status", "int", "On a loss to an API error, if the status is known.")
SUSPECT = _agent("claude.agent.suspect", "string[]", "It completed, with these signs that its work is missing.")
SERVED_BY = _agent("claude.agent.served_by", "string", "The model that answered, if it is not the one asked for.")
DELIBERATE = _agent("claude.agent.deliberate", "bool", "Whether someone chose the loss.")
DESCRIPTION = _agent("claude.agent.description", "string", "Its short title. Not with `--content none`.")
KIND = _agent("claude.agent.kind", "string", "`main`, `agent`, `fork`, `skill`, `teammate` or `workflow_agent`.")
BACKGROUND = _agent("claude.agent.background", "bool", "Whether its parent went on without waiting.")
RUN = _agent("claude.agent.run", "int", "1, then one more for each follow-up. A later run links to the one before.")
TOOL_CALLS = _agent("claude.agent.tool_calls", "int", "Absent if the input does not say.")
DENIALS = _agent("claude.agent.denials", "int", "Its tool calls that were denied.")
PEAK_CONTEXT = _agent("claude.agent.usage.peak_context_tokens", "int", "The input tokens of its largest call.")


class Sums(Frozen):
    input: str
    output: str
    cache_read: str
    cache_write: str
    complete: str
    cost: str


def _sums(prefix: str, whose: str) -> Sums:
    lower_bound = "False when these figures are a lower bound, or a call has no price."
    return Sums(
        input=_agent(f"{prefix}.input_tokens", "int", f"Of {whose}, with cache reads and writes."),
        output=_agent(f"{prefix}.output_tokens", "int", f"Of {whose}."),
        cache_read=_agent(f"{prefix}.cache_read_tokens", "int", f"Of {whose}."),
        cache_write=_agent(f"{prefix}.cache_write_tokens", "int", f"Of {whose}."),
        complete=_agent(f"{prefix}.complete", "bool", lower_bound),
        cost=_agent(f"{prefix}.cost_usd", "double", f"Of {whose}. Absent if nothing could be priced."),
    )


OWN = _sums("claude.agent.usage", "its own calls")
SUBTREE = _sums("claude.agent.subtree", "its own and its descendants' calls")

_root = _Group("The root span, in addition")
MODE = _root("claude.session.mode", "string", "`headless`, `interactive` or `unknown`.")
PROMPT_COST = _root("claude.prompt.cost_usd", "double", "The whole trace's cost, with its unattributed usage.")
COUNTS = _root.prefix("claude.subagents.", "int", "Our counts of subagent runs: `total`, `lost`, and each outcome.")
STATS = _root.prefix(
    "claude.subagent_stats.", "int", "Claude Code's own counters as given, if the output of `claude -p` was read."
)

_workflow = _Group("`invoke_workflow` spans")
WORKFLOW = _workflow("gen_ai.workflow.name", "string", "The workflow script's name.")

_chat = _Group("`chat` and `unattributed usage` spans")
PROVIDER = _chat(
    "gen_ai.provider.name", "string", "`anthropic`, or `aws.bedrock` or `gcp.vertex_ai` by the reply's id."
)
RESPONSE_MODEL = _chat("gen_ai.response.model", "string", "The model that answered.")
RESPONSE_ID = _chat("gen_ai.response.id", "string", "The message's id.")
FINISH = _chat("gen_ai.response.finish_reasons", "string[]", "The stop reason, if it was recorded.")
INPUT = _chat("gen_ai.usage.input_tokens", "int", "With cache reads and writes.")
OUTPUT = _chat("gen_ai.usage.output_tokens", "int", "A lower bound if its agent's usage is not complete.")
CACHE_READ = _chat("gen_ai.usage.cache_read.input_tokens", "int", "Read from the prompt cache.")
CACHE_WRITE = _chat("gen_ai.usage.cache_write.input_tokens", "int", "Written to the prompt cache.")
CACHE_CREATION = _chat("gen_ai.usage.cache_creation.input_tokens", "int", "The same, under the name Jaeger reads.")
COST = _chat("claude.cost_usd", "double", "API-equivalent dollars, once for each token. Absent if there is no price.")
USAGE_COST = _chat("gen_ai.usage.cost", "double", "The same, under the name Langfuse reads.")
COST_SOURCE = _chat("claude.cost_source", "string", "`list`, `reported` or `custom`.")
PURPOSE = _chat(
    "claude.call.purpose", "string", "For a call that is not conversation: `warmup`, `compact`, `advisor`..."
)

_tool = _Group("`execute_tool` spans")
TOOL_NAME = _tool("gen_ai.tool.name", "string", "The tool.")
TOOL_CALL = _tool("gen_ai.tool.call.id", "string", "The call's id.")
DENIED = _tool("claude.tool.denied", "bool", "Set if a rule, a hook or the user denied the call.")

_content = _Group("Only with `--content full`")
INPUT_MESSAGES = _content("gen_ai.input.messages", "string", "On `invoke_agent`: the prompt or task, as JSON.")
OUTPUT_MESSAGES = _content("gen_ai.output.messages", "string", "On `chat` and `invoke_agent`: what it said, as JSON.")
ERROR_TEXT = _content("claude.agent.error_text", "string", "On `invoke_agent`: Claude Code's own words for its loss.")
ARGUMENTS = _content("gen_ai.tool.call.arguments", "string", "The tool's input.")
RESULT = _content("gen_ai.tool.call.result", "string", "The tool's output.")

_resource = _Group("Resource")
SERVICE = _resource("service.name", "string", "`claude-code`, unless it is set.")
VERSION = _resource("service.version", "string", "Claude Code's version.")
REPOSITORY = _resource("vcs.repository.name", "string", "From CI, else from the `origin` remote where the session ran.")
OWNER = _resource("vcs.owner.name", "string", "The repository's owner or group.")
REPOSITORY_URL = _resource("vcs.repository.url.full", "string", "Never with credentials.")
BRANCH = _resource("vcs.ref.head.name", "string", "The branch.")
REVISION = _resource("vcs.ref.head.revision", "string", "The commit, in CI.")
BASE = _resource("vcs.ref.base.name", "string", "The branch that a pull or merge request is for.")
CHANGE = _resource("vcs.change.id", "string", "The pull or merge request's number.")
PIPELINE = _resource("cicd.pipeline.name", "string", "The GitHub workflow or GitLab pipeline.")
PIPELINE_RUN = _resource("cicd.pipeline.run.id", "string", "The id that the CI system gave this pipeline.")
PIPELINE_URL = _resource("cicd.pipeline.run.url.full", "string", "Its page.")
TASK = _resource("cicd.pipeline.task.name", "string", "The job.")

_metric = _Group("Metrics")
LOST = _metric("claude.subagent.lost", "gauge", "One series for each lost run. Its value is the Unix time of its end.")
SPENT = _metric("claude.usage.cost_usd", "gauge", "A prompt's total dollars, by agent type, model, outcome and depth.")
TOKENS = _metric("claude.usage.tokens", "gauge", "A prompt's total tokens, by the same and by `token.type`.")
RUNS = _metric("claude.usage.runs", "gauge", "A prompt's runs, by the same. The main thread is one, at depth 0.")
UNPRICED = _metric(
    "claude.usage.unpriced_calls", "gauge", "Calls that the dollars leave out. Sent only if there are any."
)


class Labels:
    _label = _Group("Metric labels")
    SESSION = _label("session.id", "string", "The session's id.")
    TRACE = _label("trace.id", "string", "The trace that shows it.")
    REPOSITORY = _label("repository", "string", "`owner/name`, or `unknown`.")
    TYPE = _label("agent.type", "string", "`other` if it is not a plain name; `unattributed` for unattributed usage.")
    OUTCOME = _label(
        "outcome", "string", "As `claude.agent.outcome`; `none` for the main thread and unattributed usage."
    )
    AGENT = _label("agent.id", "string", "On `claude.subagent.lost`: tells this run from every other in its session.")
    CAUSE = _label("cause", "string", "On `claude.subagent.lost`: as `claude.agent.cause`.")
    DETAIL = _label("detail", "string", "On `claude.subagent.lost`: as `claude.agent.detail`, or `none`.")
    DELIBERATE = _label("deliberate", "string", "On `claude.subagent.lost`: `true` or `false`.")
    LATE = _label("late", "string", "On `claude.subagent.lost`: `true` if an outage held it up for a day. Else absent.")
    PROMPT = _label(
        "prompt.id", "string", "On `claude.usage.*`: tells prompts apart. What is added to one later has `-2`, `-3`..."
    )
    MODEL = _label("model", "string", "On `claude.usage.*`: the model asked for, or `none`.")
    DEPTH = _label("depth", "string", "On `claude.usage.*`: as `claude.agent.depth`; `none` for unattributed usage.")
    TOKEN_TYPE = _label("token.type", "string", "`uncached`, `cache_read`, `cache_write` or `output`. None overlaps.")
