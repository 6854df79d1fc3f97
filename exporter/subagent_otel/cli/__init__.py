"""The `subagent-otel` command."""

import gc
import os
import sys


def main() -> None:
    # Claude Code waits for a hook, and takes its exit code 2 as an order to prompt the model again.
    if sys.argv[1:2] == ["hook"] and sys.argv[2:] not in (["--help"], ["-h"]):
        from subagent_otel.cli.wake import wake

        wake()
        return
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Its log lines would bury ours.
    gc.disable()  # Importing makes many objects and no garbage. `console.run` turns it on again.
    from subagent_otel import console
    from subagent_otel.cli.group import group

    console.run(group, "subagent-otel")
