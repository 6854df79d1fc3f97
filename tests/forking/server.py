"""Imports the product once, and then forks a child for each command. Its one argument is the descriptor of a socket.

It is run as a script and imports nothing of the tests, so that a child holds only what a real start could have loaded.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import socket
import sys
import time

LARGEST_MESSAGE = 1 << 17
# gRPC's native code reads the environment as it loads, and does not survive a fork.
LEFT_TO_THE_CHILD = {"subagent_otel.deliver.otlp.rpc"}


def import_the_product():
    """Returns the names of the variables that were read meanwhile. A child could not give them another value."""
    names = set()
    usual = type(os.environ)

    class Noting(usual):
        def __getitem__(self, name):
            names.add(name)
            return super().__getitem__(name)

    os.environ.__class__ = Noting
    for package in map(importlib.import_module, ("subagent_otel", "subagent_gate")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if module.name not in LEFT_TO_THE_CHILD:
                importlib.import_module(module.name)
    os.environ.__class__ = usual
    return sorted(names)


def serve(channel):
    """Tells each child's process id, and then its exit code. It returns only in a child, with what that is to run."""
    while True:
        message, streams, _, _ = socket.recv_fds(channel, LARGEST_MESSAGE, 3)
        if not message:
            os._exit(0)
        child = os.fork()
        if not child:
            channel.close()
            return json.loads(message), streams
        for stream in streams:
            os.close(stream)
        channel.send(b"%d" % child)
        _, status = os.waitpid(child, 0)
        channel.send(b"%d" % os.waitstatus_to_exitcode(status))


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
    channel.send(json.dumps(import_the_product()).encode())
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
