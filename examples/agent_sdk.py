"""A run of the Python Agent SDK under the guard, which is then judged and, with an ENDPOINT, exported.

pip install claude-agent-sdk
python agent_sdk.py POLICY PROMPT [ENDPOINT]
"""

import asyncio
import os
import subprocess
import sys
import tempfile

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

from subagent_gate.api import Policy, judge
from subagent_otel.api import Problem, export, load


async def run(prompt: str, policy_file: str, plugin: str) -> ResultMessage:
    options = ClaudeAgentOptions(
        allowed_tools=["Agent", "SendMessage", "Read", "Grep", "Glob"],
        plugins=[{"type": "local", "path": plugin}],
        env={"SUBAGENT_GUARD_POLICY": os.path.abspath(policy_file)},
        # Unless this is set, the SDK runs the Claude Code that it comes with.
        cli_path=os.environ.get("CLAUDE_PATH"),
    )
    # Read to the end: a result is not the last while agents work in the background.
    results = [message async for message in query(prompt=prompt, options=options) if isinstance(message, ResultMessage)]
    return results[-1]


def main(policy_file: str, prompt: str, endpoint: str | None = None) -> int:
    policy = Policy.read(policy_file)  # Before claude starts, so that the agent cannot change the verdict.
    with tempfile.TemporaryDirectory() as plugin:
        subprocess.run(["subagent-guard", "--write-plugin", plugin], check=True)
        result = asyncio.run(run(prompt, policy_file, plugin))
    print(result.result)

    invocations = load(result.session_id)
    report = judge(invocations, policy)
    for line in [*(f"{finding.severity}: {finding.message}" for finding in report.findings), *report.unjudged]:
        print(line, file=sys.stderr)

    if endpoint:
        try:
            print("Exported", *export(invocations, endpoint=endpoint, deadline=10).traces, file=sys.stderr)
        except Problem as problem:
            print(problem, file=sys.stderr)
    return report.verdict.exit_code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
