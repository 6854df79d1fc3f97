"""Runs an installed command in a child of a process that has done its imports, which takes a sixth of the time.

The child runs the installed script with its own arguments, environment, working folder, pipes and exit code.
"""

import io
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tests.forking import server

KINDS = {"subagent-otel": "whole", "subagent-gate": "whole", "subagent-guard": "guard"}  # Of the server for each.
READ_BY_PYTHON_AT_ITS_START = ("PYTHON", "LANG", "LC_", "LD_")


class Forker:
    def __init__(self, env):
        self._env = env
        self._servers = {}
        self._turns = Counter()

    def can_run(self, command, env):
        """Commands that a test starts from several threads are meant to run at once, and a server takes one."""
        if Path(command[0]).name not in KINDS or threading.current_thread() is not threading.main_thread():
            return False
        changed = {name for name, _ in env.items() ^ self._env.items()}
        if any(name.startswith(READ_BY_PYTHON_AT_ITS_START) for name in changed):
            return False
        return changed.isdisjoint(self._servers_for(command)[0].read_on_import)

    def run(self, command, env, stdin, timeout):
        try:
            return self._next_server(command).run(command, env, stdin, timeout)
        except BaseException:
            self.close()  # A server that was left in mid-answer would give that answer to the next test.
            raise

    def start(self, command, env):
        return Child(self._next_server(command), command, env)

    def _next_server(self, command):
        """Two servers take turns, so that the order of a set changes between calls, as it does for users."""
        self._turns[command[0]] += 1
        return self._servers_for(command)[self._turns[command[0]] % 2]

    def _servers_for(self, command):
        kind = KINDS[Path(command[0]).name]
        if kind not in self._servers:
            self._servers[kind] = [Server(self._env, kind), Server(self._env, kind)]
        return self._servers[kind]

    def close(self):
        while self._servers:
            for each in self._servers.popitem()[1]:
                each.close()


class Child:
    """As much of a `subprocess.Popen` with pipes of text as a command in the background needs."""

    def __init__(self, parent, command, env):
        self._parent = parent
        self.pid, our_input, *outputs = parent.start(command, env)
        os.close(our_input)
        self.stdout, self.stderr = (os.fdopen(pipe, encoding="utf-8") for pipe in outputs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdout.close()
        self.stderr.close()

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self):
        return self._parent.wait(self.pid, timeout=None)


class Server:
    def __init__(self, env, kind):
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # A child keeps the objects of these streams, so they are pipes, as its own will be.
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with theirs:
            command = [sys.executable, "-P", server.__file__, str(theirs.fileno()), kind]
            self.process = subprocess.Popen(command, env=env, cwd="/", pass_fds=[theirs.fileno()], **pipes)
        self.read_on_import = self._receive(timeout=120)

    def start(self, command, env):
        """Returns the child's process id, and our ends of its three streams."""
        (their_input, our_input), (our_output, their_output), (our_errors, their_errors) = (os.pipe() for _ in range(3))
        theirs = [their_input, their_output, their_errors]
        request = json.dumps({"command": command, "env": env, "folder": os.getcwd()})
        socket.send_fds(self._channel, [request.encode()], theirs)
        for stream in theirs:
            os.close(stream)
        return self._receive(timeout=120), our_input, our_output, our_errors

    def wait(self, child, timeout):
        self._channel.send(b"%d" % child)
        return self._receive(timeout)

    def run(self, command, env, stdin, timeout):
        """As `subprocess.run` does with `capture_output` and UTF-8."""
        deadline = time.monotonic() + timeout
        child, our_input, our_output, our_errors = self.start(command, env)
        try:
            _feed(our_input, stdin.encode())
            printed, errors = _drain([our_output, our_errors], deadline)
            code = self.wait(child, max(deadline - time.monotonic(), 0.001))
        except TimeoutError:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
            raise subprocess.TimeoutExpired(command, timeout) from None
        finally:
            os.close(our_output)
            os.close(our_errors)
        return subprocess.CompletedProcess(command, code, _text(printed), _text(errors))

    def _receive(self, timeout):
        self._channel.settimeout(timeout)
        message = self._channel.recv(server.LARGEST_MESSAGE)
        if not message:
            raise RuntimeError(f"The process that forks the commands has ended.\n{self.process.stderr.read().decode()}")
        return json.loads(message)

    def close(self):
        self._channel.close()
        self.process.kill()
        self.process.communicate()


def _feed(pipe, data):
    def write():
        with suppress(BrokenPipeError), open(pipe, "wb") as file:
            file.write(data)

    if data:
        threading.Thread(target=write, daemon=True).start()
    else:
        os.close(pipe)


def _drain(pipes, deadline):
    """All that each pipe gives until its end."""
    read = {pipe: bytearray() for pipe in pipes}
    with selectors.PollSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            if time.monotonic() > deadline:
                raise TimeoutError
            for key, _ in selector.select(deadline - time.monotonic()):
                more = os.read(key.fd, 1 << 16)
                read[key.fd] += more
                if not more:
                    selector.unregister(key.fd)
    return list(read.values())


def _text(data):
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8").read()
