"""Where the subagent-gate command starts."""

import gc
from typing import NoReturn


def main() -> NoReturn:
    # Importing makes many objects and no garbage. Looking for some, then and at exit, took a tenth of a short run.
    gc.disable()
    from subagent_gate import cli

    gc.freeze()
    cli.main()
