"""The program inside the sandbox: a server that forks a fresh child for each run of edited code.

It is started as a script with the standard library alone, and imports nothing of clenvs. The
server never reads a request and wipes each reply, so a child inherits nothing of earlier runs.
Code that the generator itself could have written needs no such care, and a fork costs more than
its tests do: one child serves such runs for as long as they follow one another.
"""

import json
import marshal
import math
import os
import resource
import select
import signal
import sys
import time
from importlib import import_module
from importlib.machinery import ModuleSpec

#: What the host sends before a request. Anything else means quit.
EDITED, GENERATED = b"e", b"g"
#: How a run ended: the first byte of a reply.
FINISHED, TIMED_OUT, FLOODED = b"f", b"t", b"o"
REPLY_BYTES = 1 << 18
FILE_BYTES = 1 << 20
PRINTED_CHARACTERS = 2000

_REFUSED = (
    *("os.exec", "os.fork", "os.kill", "os.posix_spawn", "os.system", "subprocess."),
    *("os.chmod", "os.chown", "os.setxattr", "os.utime"),  # the scratch folder's would last
    *("ctypes.", "resource.setrlimit", "resource.prlimit"),
)
_CHANGES = {
    *("os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink", "os.truncate"),
    "sqlite3.connect",
}


class _Server:
    def __init__(self, root: str, mode: str, *limits: str) -> None:
        self.root, self.is_walled = root, mode == "bubblewrap"
        self.folder = os.path.join(root, "project")
        self.cpu_seconds, self.wall_seconds, self.memory = map(float, limits)
        self.reply = memoryview(bytearray(REPLY_BYTES))

    def serve(self) -> None:
        """Serve until told to quit, or until a run leaves something that can't be cleared."""
        os.write(1, FINISHED)
        order = os.read(0, 1)
        while order in (EDITED, GENERATED):
            order = self._run_edited() if order == EDITED else self._run_generated()
        if not self.is_walled and _cleared(self.root):
            os.rmdir(self.root)  # the host may have been killed

    def _run_edited(self) -> bytes:
        """Serve one request. Returns the next order."""
        source, sink = os.pipe()
        child = os.fork()
        if child == 0:
            try:
                os.close(source)
                request = _request()
                nowhere = os.open(os.devnull, os.O_RDWR)
                for descriptor in range(3):
                    os.dup2(nowhere, descriptor)
                # The second limit on time is for code that stops the timer.
                self._limit({resource.RLIMIT_CPU: math.ceil(self.cpu_seconds) + 1})
                sys.addaudithook(_refuse if self.is_walled else _Fence(self.folder))
                _write(sink, self._results(*request))
            finally:
                os._exit(0)
        os.close(sink)
        ending, size = _collect(source, self.reply, time.monotonic() + self.wall_seconds)
        os.close(source)
        os.kill(child, signal.SIGKILL)
        if os.WTERMSIG(os.waitpid(child, 0)[1]) == signal.SIGPROF:
            ending = TIMED_OUT
        is_clean = _cleared(self.root)
        _write(1, ending + bytes([is_clean]) + size.to_bytes(4))
        _write(1, self.reply[:size])
        self.reply[:size] = bytes(size)
        return os.read(0, 1) if is_clean else b""

    def _run_generated(self) -> bytes:
        """Serve requests until another order comes, which the child passes on as its status."""
        child = os.fork()
        if child == 0:
            order = GENERATED
            try:
                self._limit({})
                while order == GENERATED:
                    reply = self._results(*(request := _request()))
                    del sys.meta_path[0]
                    for name in request[0]:
                        sys.modules.pop(name, None)
                    _empty(self.root)
                    _write(1, FINISHED + b"\1" + len(reply).to_bytes(4) + reply)
                    order = os.read(0, 1)
            finally:
                os._exit(order == EDITED)
        return EDITED if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1 else b""

    def _limit(self, more: dict[int, int]) -> None:
        limits = more | {
            resource.RLIMIT_FSIZE: FILE_BYTES,
            resource.RLIMIT_NOFILE: 64,
            resource.RLIMIT_NPROC: 0,
            resource.RLIMIT_CORE: 0,
        }
        if sys.platform == "linux":
            limits[resource.RLIMIT_AS] = int(self.memory)
        for kind, most in limits.items():
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (most if hard < 0 else min(most, hard),) * 2)

    def _results(
        self,
        modules: dict[str, tuple[str, str | bytes]],
        data: dict[str, str],
        entry: str,
        commands: tuple[str, ...],
        samples: tuple[bytes, ...],
    ) -> bytes:
        """The JSON of what each call gave, and of what was printed."""
        signal.setitimer(signal.ITIMER_PROF, self.cpu_seconds)
        os.mkdir(self.folder)
        os.chdir(self.folder)
        for path, text in data.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(text.encode(errors="replace"))
        sys.stdout = sys.stderr = printed = _Printed()
        sys.meta_path.insert(0, _Importer(modules, self.folder))  # type: ignore[arg-type]
        results = []
        for command in commands:
            for sample in samples:
                try:
                    module = sys.modules.get(entry) or import_module(entry)
                    results.append([module.run(command, marshal.loads(sample))])
                except BaseException as error:
                    results.append(_described(error, {path for path, _ in modules.values()}))
        reply = json.dumps([results, printed.text], default=lambda odd: f"<{type(odd).__name__}>")
        return reply.replace(self.folder, ".").encode()


def _request() -> tuple:  # type: ignore[type-arg]
    stream = sys.stdin.buffer
    return tuple(marshal.loads(stream.read(int.from_bytes(stream.read(4)))))


def _collect(source: int, reply: memoryview, deadline: float) -> tuple[bytes, int]:
    size = 0
    while size < len(reply):
        if not select.select([source], [], [], max(deadline - time.monotonic(), 0))[0]:
            return TIMED_OUT, size
        count = os.readv(source, [reply[size:]])
        if count == 0:
            return FINISHED, size
        size += count
    return FLOODED, size


def _cleared(root: str) -> bool:
    """Empty the scratch folder, and say whether no file and no process is left."""
    try:
        _empty(root)
        os.waitpid(-1, os.WNOHANG)  # under bubblewrap this is process 1, which adopts orphans
    except ChildProcessError:
        return True
    except (OSError, RecursionError):
        pass
    return False


def _empty(folder: str) -> None:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            _empty(entry.path)
            os.rmdir(entry.path)
        else:
            os.unlink(entry.path)


def _write(descriptor: int, data: bytes | memoryview) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def _described(error: BaseException, paths: set[str]) -> list[str]:
    """An exception, and the last place in the project that it passed through."""
    place, trace = "", error.__traceback__
    while trace is not None:
        if trace.tb_frame.f_code.co_filename in paths:
            place = f"{trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}"
        trace = trace.tb_next
    return [f"{type(error).__name__}: {error}"[:200], place]


class _Printed:
    text = ""

    def write(self, text: str) -> int:
        self.text += text[: PRINTED_CHARACTERS - len(self.text)]
        return len(text)

    def flush(self) -> None:
        pass


class _Importer:
    """Imports the project from the request, so no bytecode on disk can be stale."""

    def __init__(self, modules: dict[str, tuple[str, str | bytes]], folder: str) -> None:
        self.modules, self.folder = modules, folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        is_package = self.modules[name][0].endswith("__init__.py")
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: object) -> None:
        names = vars(module)
        path, code = self.modules[names["__name__"]]
        names["__file__"] = f"{self.folder}/{path}"
        exec(marshal.loads(code) if isinstance(code, bytes) else compile(code, path, "exec"), names)


def _refuse(event: str, arguments: tuple[object, ...]) -> None:
    # That module starts processes without an event of its own.
    if event.startswith(_REFUSED) or (event == "import" and arguments[0] == "_posixsubprocess"):
        raise PermissionError(f"{event} is not allowed here: tests can't reach the system")


class _Fence:
    """An audit hook that stands in for bubblewrap. It stops accidents, not a determined escape."""

    def __init__(self, folder: str) -> None:
        self.writable = (folder + os.sep,)
        libraries = (os.path.realpath(path) + os.sep for path in sys.path)
        self.readable = (*self.writable, *libraries)

    def __call__(self, event: str, arguments: tuple[object, ...]) -> None:
        _refuse(event, arguments)
        if event.startswith("socket."):
            raise PermissionError("the network is not allowed in tests")
        if event in _CHANGES:
            self._confine(arguments[:2], self.writable)
        elif event in ("os.listdir", "os.scandir"):
            self._confine(arguments, self.readable)
        elif event == "open":
            flags = arguments[2] if isinstance(arguments[2], int) else 0
            writes = flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC)
            self._confine(arguments[:1], self.writable if writes else self.readable)

    @staticmethod
    def _confine(paths: tuple[object, ...], folders: tuple[str, ...]) -> None:
        for path in paths:
            if isinstance(path, str | bytes | os.PathLike):
                real = os.path.realpath(os.fsdecode(path)) + os.sep
                if not real.startswith(folders):
                    raise PermissionError("a path outside the project is not allowed in tests")


if __name__ == "__main__":
    _Server(*sys.argv[1:]).serve()
