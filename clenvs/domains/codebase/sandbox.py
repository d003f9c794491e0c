"""Runs a project's code in another process, under bubblewrap where that works.

All environments of a process share one server. It starts when it is first needed, and any
``close`` stops it, so no environment holds anything that can't be pickled.
"""

import atexit
import contextlib
import json
import marshal
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, NamedTuple

from clenvs.core.config import notices
from clenvs.core.config.errors import ConfigError, RunStoppedError

MODES = ("auto", "bubblewrap", "process")

_WORKER = str(Path(__file__).with_name("worker.py"))
_SCRATCH_BYTES = 16 << 20
_PATIENCE = 30.0  # seconds for which a server may be silent beyond the limit of a run
_FAILURES = {b"t": "ran out of time", b"o": "gave too much output"}
_UNWALLED = (
    "an agent's code runs without bubblewrap, which failed ({}), so it could reach your files and "
    "the network. Pass sandbox='bubblewrap' to refuse that, or sandbox='process' to accept it."
)


class Limits(NamedTuple):
    """What one run may use."""

    cpu_seconds: float = 1.0
    wall_seconds: float = 10.0
    memory_bytes: int = 512 << 20


class Request(NamedTuple):
    """Calls of ``entry.run(command, sample)``, for every command and sample."""

    #: By dotted name: the path, and the source or the marshalled code.
    modules: dict[str, tuple[str, str | bytes]]
    #: The other files, by path.
    data: dict[str, str]
    entry: str
    commands: tuple[str, ...]
    #: Marshalled, so that each call gets a copy of its own.
    samples: tuple[bytes, ...]


class Reply(NamedTuple):
    """For each call ``[value]`` or ``[exception, place]``. None at all after a ``failure``."""

    results: list[list[Any]]
    printed: str = ""
    failure: str = ""


class Sandbox:
    """A fork server, in one of the ``MODES``."""

    def __init__(self, mode: str, limits: Limits | None = None) -> None:
        self.mode, self.limits = mode, limits or Limits()
        self._server: subprocess.Popen[bytes] | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._lock = threading.RLock()
        self._unwalled_by = ""  # why "auto" came to "process"

    def containment(self) -> str:
        """``"bubblewrap"`` or ``"process"``: what ``"auto"`` comes to on this machine."""
        with self._lock:
            self._start()
        return self.mode

    def run(self, request: Request, is_generated: bool = False) -> Reply:
        """Make the calls in a fresh child, unless the generator could have written all the code."""
        order, payload = b"g" if is_generated else b"e", marshal.dumps(tuple(request))
        with self._lock:
            server, is_clean = self._start(), False
            if self._unwalled_by and not is_generated:
                notices.say(_UNWALLED.format(self._unwalled_by))
            assert server.stdin is not None
            try:
                unsent = memoryview(order + len(payload).to_bytes(4) + payload)
                while unsent:
                    unsent = unsent[server.stdin.write(unsent) :]
                head = self._read(6)
                body = self._read(int.from_bytes(head[2:]))
                is_clean = bool(head[1])
            except (OSError, EOFError):
                return Reply([], failure="stopped the test runner")
            finally:
                if not is_clean:
                    self._stop(kill=True)
        if head[:1] in _FAILURES:
            return Reply([], failure=_FAILURES[head[:1]])
        return _decoded(body, len(request.commands) * len(request.samples))

    def close(self) -> None:
        """Stop the server and remove its folder. The next run starts another."""
        with self._lock:
            self._stop(kill=False)

    def disown(self) -> None:
        """In a forked process: let go of the parent's server."""
        if self._server is not None:
            self._close_pipes(self._server)
            self._server.returncode = 0  # not this process's to wait for
        if self._scratch is not None:
            self._scratch._finalizer.detach()  # type: ignore[attr-defined]
        self._server, self._scratch, self._lock = None, None, threading.RLock()

    def _start(self) -> subprocess.Popen[bytes]:
        if self._server is not None and self._server.poll() is None:
            return self._server
        self._stop(kill=True)
        if not hasattr(os, "fork"):
            raise ConfigError("the codebase domain needs a system with fork: Linux, macOS or WSL")
        if self.mode != "process":
            cause = self._try("bubblewrap")
            if "--size" in cause:  # before 0.7.0. Better an unlimited folder than no wall
                cause = self._try("bubblewrap", is_sized=False)
            if cause and self.mode == "bubblewrap":
                raise ConfigError(
                    "sandbox='bubblewrap' needs bwrap to be installed and allowed to create user "
                    f"namespaces ({cause}); sandbox='process' runs without it"
                )
            self.mode, self._unwalled_by = "process" if cause else "bubblewrap", cause
        if self.mode == "process" and (cause := self._try("process")):
            raise RunStoppedError(
                f"the process that runs the codebase's tests could not be started ({cause})"
            )
        assert self._server is not None
        return self._server

    def _try(self, mode: str, is_sized: bool = True) -> str:
        """Start the server. Returns why that failed, in its own words, or nothing."""
        try:
            self._server = server = self._launch(mode, is_sized)
        except OSError as error:
            self._stop(kill=True)
            return str(error)
        assert server.stderr is not None
        with server.stderr:
            with contextlib.suppress(OSError, EOFError):
                self._read(1)
                return ""
            self._stop(kill=True)
            os.set_blocking(server.stderr.fileno(), False)
            said = (server.stderr.read(1 << 16) or b"").decode(errors="replace").strip()
        return said.splitlines()[-1] if said else "it did not answer, and gave no cause"

    def _launch(self, mode: str, is_sized: bool) -> subprocess.Popen[bytes]:
        python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
        if mode == "bubblewrap":
            prefix, worker, root = _bubblewrap(python, is_sized), "/worker.py", "/scratch"
        else:
            self._scratch = tempfile.TemporaryDirectory(prefix="clenvs-codebase-")
            prefix, worker, root = [], _WORKER, os.path.realpath(self._scratch.name)
        # Not -I, which would ignore the hash seed.
        command = [*prefix, python, "-BSsP", worker, root, mode, *map(str, self.limits)]
        environment = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "LC_ALL": "C"}
        if "LD_LIBRARY_PATH" in os.environ:  # some builds of Python don't start without it
            environment["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
        return subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd="/",
            env=environment,
            start_new_session=True,
        )

    def _read(self, count: int) -> bytes:
        assert self._server is not None
        assert self._server.stdout is not None
        data, waiting = b"", select.poll()
        waiting.register(self._server.stdout, select.POLLIN)
        while len(data) < count:
            is_ready = waiting.poll(1000 * (self.limits.wall_seconds + _PATIENCE))
            if not (is_ready and (part := self._server.stdout.read(count - len(data)))):
                raise EOFError
            data += part
        return data

    def _stop(self, kill: bool) -> None:
        server, scratch, self._server, self._scratch = self._server, self._scratch, None, None
        if server is not None:
            assert server.stdin is not None
            if not kill:
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    server.stdin.write(b"q")
                    server.wait(_PATIENCE)
            if server.returncode is None:
                with contextlib.suppress(OSError):
                    os.killpg(server.pid, signal.SIGKILL)
                server.wait()
            self._close_pipes(server)
        if scratch is not None:
            scratch.cleanup()

    @staticmethod
    def _close_pipes(server: subprocess.Popen[bytes]) -> None:
        for pipe in (server.stdin, server.stdout):
            assert pipe is not None
            pipe.close()


_SHARED: dict[str, Sandbox] = {}


def shared(mode: str) -> Sandbox:
    """This process's sandbox for a mode."""
    if mode not in _SHARED:
        sandbox = _SHARED.setdefault(mode, Sandbox(mode))
        atexit.register(sandbox.close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=sandbox.disown)
    return _SHARED[mode]


def _bubblewrap(python: str, is_sized: bool) -> list[str]:
    """The command that leaves a program nothing but Python, its libraries and a scratch folder."""
    program = shutil.which("bwrap")
    if program is None:
        raise FileNotFoundError("bwrap is not on the PATH")
    command = [program, "--unshare-all", "--as-pid-1", "--cap-drop", "ALL"]
    libraries = [os.path.join(os.path.realpath(sys.base_prefix), lib) for lib in ("lib", "lib64")]
    for path in ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", *libraries):
        command += ["--ro-bind-try", path, path]
    command += ["--ro-bind", python, python, "--ro-bind", _WORKER, "/worker.py"]
    command += ["--dev-bind", os.devnull, os.devnull]
    command += ["--size", str(_SCRATCH_BYTES)] * is_sized
    return [*command, "--tmpfs", "/scratch", "--remount-ro", "/"]


def _decoded(body: bytes, calls: int) -> Reply:
    try:
        results, printed = json.loads(body)
        if len(results) == calls and all(type(r) is list and 1 <= len(r) <= 2 for r in results):
            return Reply(results, str(printed))
    except (ValueError, TypeError, RecursionError):
        pass
    return Reply([], failure="ended before the tests did")
