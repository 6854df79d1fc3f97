"""The subcommands. Each is imported only when it is named, to keep starting quick."""

import gc
from importlib import import_module

import click

from subagent_otel import __version__

_COMMANDS = ["export", "show", "watch", "hook", "doctor", "demo"]


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"subagent_otel.cli.{cmd_name}"), cmd_name)
        gc.freeze()  # What was imported need not be searched for garbage, now or at exit.
        return command


@click.group(cls=_Lazy, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def group() -> None:
    """See what Claude Code's subagents did and cost, and which of them were lost."""
