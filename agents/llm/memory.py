"""The interface of a memory system."""

import copy
import pprint
import reprlib
from abc import ABC, abstractmethod
from typing import Any, ClassVar, cast

from clenvs.agents.llm.metered import MeteredModel
from clenvs.agents.llm.transcript import Transcript
from clenvs.agents.llm.trimming import KEPT, SHORTEST
from clenvs.core.agent import outside, rebuilding
from clenvs.core.agent.declarations import unless_own
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.loading import loaded


class Memory(outside.ExternalMemory, ABC):
    """What one world's agent carries between instances.

    That is its attributes, the files in its ``folder``, and what a service keeps under its
    ``namespace``. ``not_memory`` names attributes that hold nothing learned, such as a client.
    """

    #: Whether an evaluation may call ``recall`` on a blank copy, to find a store outside it.
    check_memory: ClassVar[bool] = True

    @abstractmethod
    def recall(self, observation: str, model: MeteredModel) -> str:
        """The text that follows the instructions in the instance that begins like this."""

    @abstractmethod
    def update(self, transcript: Transcript, model: MeteredModel) -> None:
        """Learn from an instance that is over."""

    def shorten(self, recalled: str) -> str:
        """Less of what was recalled, for a prompt that was too long. By default, its end."""
        return recalled[-int(KEPT * len(recalled)) :] if len(recalled) >= SHORTEST else ""

    @unless_own
    def close(self) -> None:
        """Release clients and connections. Called when the lifetime ends, and to reopen it."""

    def __str__(self) -> str:
        """The memory as a person would read it."""
        hidden = {*self._clenvs_given, *self.not_memory}
        return pprint.pformat({k: value for k, value in vars(self).items() if k not in hidden})


def blank_memory(given: Any) -> Memory:
    """The memory that each world gets a copy of, from a class, its entry or an object."""
    found = loaded(given)
    if not all(callable(getattr(found, name, None)) for name in ("recall", "update", "shorten")):
        raise ConfigError(
            "memory must be a subclass of clenvs.agents.llm.Memory, or 'file.py:Class', "
            f"not {reprlib.repr(given)}"
        )
    try:
        memory = (
            rebuilding.build(found, lambda: ((), {})) if isinstance(found, type) else twin(found)
        )
    except TypeError as error:
        cure = "" if isinstance(found, type) else ": give its class, or name that in not_memory"
        raise ConfigError(f"the memory can't be built for each world ({error}){cure}") from error
    # A list in the class's body would be shared by all worlds and both arms.
    for name in dir(type(memory)):
        value = getattr(type(memory), name, None)
        if isinstance(value, list | dict | set) and not name.startswith("__"):
            vars(memory).setdefault(name, copy.deepcopy(value))
    return cast(Memory, memory)


def twin(memory: Memory) -> Memory:
    """A copy of a memory, which shares what ``not_memory`` names."""
    shared = [getattr(memory, name, None) for name in getattr(memory, "not_memory", ())]
    other = copy.deepcopy(memory, {id(value): value for value in shared})
    rebuilding.inherit(other, memory)
    return other


def review(transcript: Transcript, memory: str, request: str) -> str:
    """The prompt that asks a model to revise its memory after an instance."""
    return (
        "You play many instances of one task, in a world that may change without notice. "
        "Only your memory is carried from one instance to the next.\n\n"
        f"# The task's rules\n{transcript.instructions}\n\n"
        f"# The instance that you just played\n{transcript}\n\n"
        f"# Your memory\n{memory or '(empty)'}\n\n"
        f"# What to do now\nDon't play. {request}"
    )
