"""Signs of life, from which another process can tell a slow job from one that hangs."""

import ctypes


class Pulse(ctypes.Structure):
    """A worker keeps it in shared memory, where it can be read while C code holds the GIL."""

    _fields_ = (
        ("beats", ctypes.c_uint64),
        ("compilers", ctypes.c_int),  # how many are at work
        ("stage", ctypes.c_char * 64),
    )


current = Pulse()


def beat() -> None:
    """Note that the work has moved on: a call of an agent begins, or one of a model has ended."""
    current.beats += 1


def enter(stage: str) -> None:
    """Say what the job turns to, in words that follow "while"."""
    current.stage = stage.encode()
    beat()
