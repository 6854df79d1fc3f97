"""Claude Code's tools that start, stop and end agents."""

SPAWNING_TOOLS = ("Agent", "Task")
STOPPING_TOOLS = ("TaskStop", "KillShell", "KillBash")
WAITING_TOOLS = ("TaskOutput", "BashOutput")
STRUCTURED_OUTPUT = "StructuredOutput"
# An agent that is asked for structured output hands it back in a tool call, and says no more.
REPORTING_TOOLS = (STRUCTURED_OUTPUT, "SubagentHandback")
