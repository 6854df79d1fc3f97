"""What both commands do at their outermost edge: say things safely, and exit with the right code."""

import gc
import io
import os
import sys
from typing import NoReturn

import click

from subagent_otel.errors import Problem
from subagent_otel.garbage import collect_garbage_seldom
from subagent_otel.text import harmless

UNUSABLE = 2  # Bad usage, bad input or a crash. Never 0 or 1, which are verdicts.
_SET_BY_CI = ("CI", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION", "CODEBUILD_BUILD_ID")


def tell(message: object) -> None:
    """One line on standard error."""
    click.echo(harmless(str(message)), err=True)


def is_own_terminal(on_stderr: bool = False) -> bool:
    """Whether what is printed is seen by the user alone. Some CI systems give a job a terminal, and keep its log."""
    in_ci = any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in _SET_BY_CI)
    stream = sys.stderr if on_stderr else sys.stdout
    return stream.isatty() and not in_ci


def apology(who: str, error: Exception) -> str:
    if isinstance(error, Problem):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{who} ran out of memory. Give it more, or name fewer inputs."
    # The error's own text could hold content or a secret.
    cause = error.strerror if isinstance(error, OSError) else type(error).__name__
    return f"{who} could not go on: {cause}. Set SUBAGENT_OTEL_DEBUG=1 to see where."


def run(command: click.Command, name: str) -> NoReturn:
    """A command returns its exit code. Left to itself, click would exit 1 on a crash and on Ctrl-C."""
    collect_garbage_seldom()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    code = UNUSABLE
    try:
        with command.make_context(name, sys.argv[1:]) as context:
            verdict = command.invoke(context) or 0
        sys.stdout.flush()
        code = verdict
    except click.exceptions.Exit as done:
        code = done.exit_code
    except click.ClickException as error:
        error.show()
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except Exception as error:
        if os.environ.get("SUBAGENT_OTEL_DEBUG"):
            sys.excepthook(*sys.exc_info())
        tell(apology(name, error))
    gc.freeze()  # Else Python would look through every object for garbage, several times, on its way out.
    sys.exit(code)
