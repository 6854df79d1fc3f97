"""Imports the product once, and then forks a child for each command. It is given a socket's descriptor, and a kind.

It is run as a script and imports nothing of the tests, so that a child holds only what a real start could have loaded.
"""

import atexit
import gc
import importlib
import io
import json
import os
import pkgutil
import runpy
import socket
import sys
import time
from contextlib import redirect_stderr, redirect_stdout, suppress

LARGEST_MESSAGE = 1 << 17
# gRPC's native code reads the environment as it loads, and does not survive a fork.
LEFT_TO_THE_CHILD = {"subagent_otel.deliver.otlp.rpc"}
RUN = os.path.join(os.path.dirname(__file__), "../recordings/2.1.358/nested")
REHEARSED = [
    ["subagent-gate", f"{RUN}/stdout.jsonl", "--format", "json"],
    ["subagent-gate", f"{RUN}/stdout.jsonl"],
    ["subagent-otel", "show", f"{RUN}/projects", "--json"],
    ["subagent-otel", "export", f"{RUN}/stdout.jsonl", "--out", "-"],
]


def import_the_product():
    for package in map(importlib.import_module, ("subagent_otel", "subagent_gate")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if module.name not in LEFT_TO_THE_CHILD:
                importlib.import_module(module.name)


def import_the_hook():
    """No more than each start of the guard does, so what it imports late is imported late here too."""
    importlib.import_module("subagent_gate.guard.hook")


def noting_variables(work):
    """Returns the names of the variables that were read meanwhile. A child could not give them another value."""
    names = set()
    usual = type(os.environ)

    class Noting(usual):
        def __getitem__(self, name):
            names.add(name)
            return super().__getitem__(name)

    os.environ.__class__ = Noting
    work()
    os.environ.__class__ = usual
    return sorted(names)


def rehearse():
    """Python compiles patterns and tunes code on first use. Left to each child, that is a third of its time."""
    os.environ["HOME"] = os.devnull
    for program, *words in REHEARSED * 2:
        sys.argv[:] = [os.path.join(os.path.dirname(sys.executable), program), *words]
        nowhere = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
        with redirect_stdout(nowhere), redirect_stderr(nowhere), suppress(SystemExit):
            runpy.run_path(sys.argv[0], run_name="__main__")
    forget_answers()


def forget_answers():
    """A child must know nothing of another run's files."""
    for name, module in sys.modules.items():
        if name.startswith("subagent_"):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def serve(channel):
    """Answers a command with a process id, and that id with its exit code. It returns only in a child."""
    while True:
        message, streams, _, _ = socket.recv_fds(channel, LARGEST_MESSAGE, 3)
        if not message:
            os._exit(0)
        if not streams:
            _, status = os.waitpid(int(message), 0)
            channel.send(b"%d" % os.waitstatus_to_exitcode(status))
            continue
        child = os.fork()
        if not child:
            channel.close()
            return json.loads(message), streams
        for stream in streams:
            os.close(stream)
        channel.send(b"%d" % child)


def take_over(request, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["env"])
    time.tzset()
    sys.argv[:] = request["command"]


def leave_quickly(codes):
    """Threads have been joined and the other exit handlers have run. Freeing every object would double the time."""
    if codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(codes[0])


def main():
    channel = socket.socket(fileno=int(sys.argv[1]))
    codes = []
    atexit.register(leave_quickly, codes)  # The first to be registered runs last.
    gc.disable()
    if sys.argv[2] == "guard":
        read_on_import = noting_variables(import_the_hook)
    else:
        read_on_import = noting_variables(import_the_product)
        rehearse()
    gc.enable()
    channel.send(json.dumps(read_on_import).encode())
    gc.freeze()
    take_over(*serve(channel))
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as leaving:
        if isinstance(leaving.code, int | None):
            codes.append(leaving.code or 0)
        raise


if __name__ == "__main__":
    main()
