"""The subcommands. Each is imported only when it is named, to keep starting quick."""

import gc
from importlib import import_module

import click

from subagent_otel import __version__, text

_COMMANDS = ["export", "show", "watch", "hook", "doctor", "demo"]


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name in ("gate", "guard"):
            ctx.fail(f"No such command {name!r}. Run subagent-{name}.")
        if name not in _COMMANDS and not name.startswith("-"):
            ctx.fail(f"No such command {name!r}. {text.suggestion(name, _COMMANDS)}")
        return super().resolve_command(ctx, args)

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
