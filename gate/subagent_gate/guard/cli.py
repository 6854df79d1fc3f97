"""subagent-guard, when a person runs it and not Claude Code."""

from collections.abc import Iterator
from typing import NoReturn

import click

from subagent_gate.guard import words
from subagent_gate.guard.planning import hooks_for, plan_for_plugin, this_command, write_plugin
from subagent_gate.guard.state import GuardPlan
from subagent_gate.policy import Policy
from subagent_otel import __version__, console
from subagent_otel.errors import Problem
from subagent_otel.text import harmless, plural


@click.command(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.option(
    "--write-plugin",
    "folder",
    metavar="DIR",
    help="Write the plugin into DIR, for --plugin-dir or an SDK's plugins option. It runs this very installation.",
)
@click.option("--check", "policy_file", metavar="POLICY", help="Say what the guard would do under this policy.")
@click.version_option(__version__, message="subagent-guard %(version)s")
@click.pass_context
def command(context: click.Context, /, folder: str | None, policy_file: str | None) -> int:
    """Stop a subagent that goes past a limit, and have lost work tried again.

    This is a hook, which Claude Code runs. The subagent-guard plugin installs it, with the policy that
    SUBAGENT_GUARD_POLICY or guard_policy in your config file names. Around claude -p you need neither:
    run subagent-gate --enforce -- claude -p ...
    """
    if policy_file:
        for line in _in_words(plan_for_plugin(Policy.read(policy_file))):
            click.echo(harmless(line))
    elif folder:
        _write(folder)
    else:
        click.echo(context.get_help())
    return 0


def _in_words(plan: GuardPlan) -> Iterator[str]:
    for type, limits in sorted(plan.agent_limits.items()):
        if type or limits:
            yield f"Each {type or 'subagent'}: {words.listed(limits) or 'no limit'}."
    if plan.launch_limits:
        yield f"No launch past: {words.listed(plan.launch_limits)}."
    if not plan.enforces:
        yield "No limit is held."
    if plan.recover:
        yield f"Each retryable loss is tried again, up to {plural(plan.recover, 'time')}."


def _write(folder: str) -> None:
    try:
        write_plugin(folder, hooks_for(this_command(), None))
    except OSError as error:
        raise Problem(f"{folder} cannot be written: {error.strerror}. Check the path and its permissions.") from None


def main() -> NoReturn:
    try:
        console.run(command, "subagent-guard")
    except SystemExit as exit:
        # A mistyped flag in a hook's command must not give exit code 2, which would block every tool call.
        raise SystemExit(1 if exit.code else 0) from None
