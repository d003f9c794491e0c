"""The interfaces of an agent: ``Agent`` for one world, ``BatchAgent`` for many."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import Space

from clenvs.core.agent import logbook, memory, outside
from clenvs.core.agent.declarations import unless_own
from clenvs.core.agent.place import PLACE
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import kernel
from clenvs.core.kernels.lane_random import LaneRandom


class Step(NamedTuple):
    """One transition. For a ``BatchAgent``, each field has one row for each lane still playing."""

    #: What the agent saw when it acted.
    observation: Any
    #: The action that it took.
    action: Any
    #: The reward of this step alone.
    reward: Any
    #: What it saw next. The last observation of an instance carries the feedback.
    next_observation: Any
    #: Whether the instance reached its end.
    terminated: Any
    #: Whether the instance was cut short, as by a limit on steps.
    truncated: Any
    #: The info that followed the action. Some domains put the right answer in ``"target"``.
    info: Info

    @property
    def done(self) -> Any:
        """Whether the instance is over, for either reason."""
        return self.terminated | self.truncated


class Aside(NamedTuple):
    """Something for a transcript that is neither an action nor an observation."""

    #: ``"system"`` for a system prompt, ``"reasoning"``, ``"update"`` for what a memory was asked
    #: and answered, or ``"output"`` for what a program printed. Other kinds are shown as they are.
    kind: str
    text: str


class Uncopyable(NamedTuple):
    """Memory that no snapshot can hold."""

    reason: str
    #: Whether ``restore`` builds it up again, slowly, so that a run can resume all the same.
    is_rebuilt: bool = False


class AgentBase:
    """What an agent states about itself, whether it holds one world or many."""

    #: Raise it whenever the agent's play changes. A store never mixes two revisions.
    revision: int = 1
    #: The constructor's keywords that concern the run. ``settings`` gets the domain's public
    #: settings. ``account`` gets an ``Account``, and makes the agent's jobs run one at a time.
    #: ``device`` lets a cluster give it a GPU. A constructor that is written without this
    #: declaration has those of the three that it names. Two more count only when declared:
    #: ``env_id`` gets the registered id or None, and ``lanes`` the lanes of each world.
    run_keywords: ClassVar[tuple[str, ...]]
    #: An oracle sets this, and is then told the hidden parameters before each instance.
    privileged: bool = False
    #: ``"control"`` keeps an agent outside every ranking.
    role: ClassVar[str] = "method"
    #: The most worlds that an evaluation should hold at once, if memories are large.
    max_worlds: int | None = None
    #: Attributes that the default snapshot leaves alone, such as a client or a frozen model.
    not_memory: tuple[str, ...] = ()
    #: Keywords that change no result, such as a budget. A resumed run may give other values.
    incidental: tuple[str, ...] = ()
    #: Whether an evaluation may replay a few instances, to find memory that the wipe misses.
    check_memory: ClassVar[bool] = True
    #: Whether ``learn`` must get an instance's last step even where a wipe follows.
    needs_last_step: ClassVar[bool] = False
    #: The ``"module:Class"`` of the ``DeviceAgent`` that plays for it on a device. It counts only
    #: in a class of ours, since that would bypass a subclass's ``act`` and ``learn``.
    device_form: ClassVar[str | None] = None

    @classmethod
    def concurrency(cls, **kwargs: Any) -> int:
        """How many lanes an agent built with these keywords serves in the time of one.

        The stateless arm plays several instances of a world side by side to fill that many.
        """
        return 1

    @classmethod
    def files_by_keyword(cls, keywords: Mapping[str, Any]) -> dict[str, list[Path]]:
        """By keyword, the files behind one that names a folder. A store notices their edits."""
        return {}

    def close(self) -> None:
        """Release threads, connections and files.

        Evaluation calls it when an arm ends, unless the agent is kept. An agent with memory in its
        ``folder`` or ``namespace`` is also closed before it is restored.
        """


class Agent(AgentBase, outside.ExternalMemory, ABC):
    """An agent in one world, built as ``Mine(observation_space, action_space, seed, **kwargs)``.

    Every attribute that it sets is its memory, unless ``not_memory`` names it. So are the files in
    its ``folder``, and what a service keeps under its ``namespace``.

    The constructor sets ``observation_space``, ``action_space``, ``seed`` and ``rng``, a NumPy
    generator. Draw from ``rng``, and both arms get the same random numbers in each instance.
    """

    _clenvs_given = memory.GIVEN

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seed: int = 0
    ) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self.seed = seed
        self.rng = np.random.default_rng(seed)
        self.charges: dict[str, float] = {}

    @abstractmethod
    def act(self, observation: Any, info: Info) -> Any:
        """Return an action. ``info["action_mask"]``, if there is one, is 1 at the legal ones."""

    def learn(self, step: Step) -> None:
        """Learn from the ``Step`` that an action led to.

        Where a wipe follows, an instance's last step is left out, unless ``needs_last_step`` is
        set.
        """

    def tell(self, parameters: dict[str, Any]) -> None:
        """Take the current concept's hidden parameters. Only a ``privileged`` agent is told.

        It is called before each instance, and by default keeps them as ``self.told``.
        """
        self.told = parameters

    def snapshot(self) -> Any:
        """The memory, as a value that later learning doesn't change.

        By default it copies every attribute that ``not_memory`` doesn't name. If you override it,
        override ``restore`` too.
        """
        return outside.snapshot(self)

    def restore(self, state: Any) -> None:
        """Go back to a snapshot, which stays usable. ``rng`` and charges are left alone.

        Evaluation calls it before each stateless instance, after each probe, and on resuming.
        """
        outside.restore(self, state)

    def charge(self, tokens: float = 0, dollars: float | None = None, **counts: float) -> None:
        """Add to the cost. Tokens without dollars make the dollars unknown."""
        for name, amount in _amounts(tokens, dollars, counts).items():
            self.charges[name] = self.charges.get(name, 0.0) + amount

    @unless_own
    def log(self, /, **values: Any) -> None:
        """Record numbers for ``result.logs``. Only a stateful lifetime's own play is recorded."""
        logbook.write(self, None, values)

    def memory_text(self) -> str | None:
        """The memory as a person would read it, for transcripts."""
        return None

    def pop_asides(self) -> list[Aside]:
        """A list of ``Aside``: what was said on the side since the last call, for transcripts.

        A run that records transcripts calls it after each ``act``, and once an instance is over.
        """
        return []

    def reseed(self, seed: int) -> None:
        """Take another seed. Evaluation calls it on each world's copy of an agent object."""
        self.seed = seed

    def rekey(self, label: int) -> None:
        """Restart ``rng`` from the seed and a label. Evaluation calls it before each instance.

        If you have another generator, call ``super().rekey(label)`` and then seed it from ``rng``.
        """
        if PLACE in self.__dict__:
            self.__dict__[PLACE].use()
        key, low = _generator_keys(self.seed, label)
        # Setting the state is several times faster than seeding, and keeps `rng` the same object.
        self.rng.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": key << 64 | low, "inc": key << 1 | 1},
            "has_uint32": 0,
            "uinteger": 0,
        }


class BatchAgent(AgentBase, ABC):
    """An agent in many worlds, each with memory of its own.

    It is built as ``Mine(observation_space, action_space, seeds, **kwargs)`` from one lane's
    spaces. ``lanes`` are the indices still playing, and the arrays beside it hold those lanes only.
    A world's result must not depend on which worlds share its batch.

    The constructor sets ``observation_space``, ``action_space``, ``seeds`` and ``rng``, which has a
    stream for each lane: ``rng.random(lanes)`` draws a number for each of ``lanes``. The hooks are
    called when those of ``Agent`` are.
    """

    #: True in a class that is one learner for all its lanes, which are then of one world. One that
    #: also declares the run keyword ``lanes`` holds many worlds: lane i is in world ``i // lanes``.
    shared: ClassVar[bool] = unless_own(False)

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seeds: Sequence[int] | Array
    ) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self.seeds = np.array(seeds, np.int64)
        self.rng = LaneRandom(self.seeds)
        self.charges: dict[str, Array] = {}

    @property
    def size(self) -> int:
        """The number of lanes."""
        return len(self.seeds)

    @abstractmethod
    def act(self, observations: Batch, info: Info, lanes: Array) -> Any:
        """Return an array with an action for each of ``lanes``."""

    def learn(self, step: Step, lanes: Array) -> None:
        """Learn from a ``Step`` whose fields have a row for each of ``lanes``."""

    def tell(self, parameters: dict[str, Batch]) -> None:
        """Take every lane's hidden parameters. Only a ``privileged`` agent is told."""
        self.told = parameters

    def snapshot(self) -> Any:
        """Every world's memory, as a value that later learning doesn't change."""
        return memory.snapshot(self)

    def restore(self, state: Any, lanes: Array | None = None) -> None:
        """Take all lanes, or some, back to a snapshot. ``rng`` and charges are left alone.

        By default, a lane's memory is its row of each array, tensor or list that has one a lane.
        """
        if lanes is None:
            memory.restore(self, state)
        else:
            memory.restore_lanes(self, state, np.asarray(lanes), self.size)

    def charge(
        self, tokens: Any = 0, dollars: Any = None, lanes: Any = None, **counts: Any
    ) -> None:
        """Add to the cost of ``lanes``, or of all. Tokens without dollars make those unknown."""
        for name, amount in _amounts(tokens, dollars, counts).items():
            totals = self.charges.setdefault(name, np.zeros(self.size))
            totals[slice(None) if lanes is None else lanes] += amount

    @unless_own
    def log(self, rows: Any = None, /, **values: Any) -> None:
        """Record numbers for ``result.logs``. Only a stateful lifetime's own play is recorded.

        A value is one number for all the learners held, or those in ``rows``; or has one for each.
        A learner is a lane, or in a ``shared`` agent a world.
        """
        logbook.write(self, rows, values)

    def memory_text(self, lane: int) -> str | None:
        """A lane's memory as a person would read it, for transcripts."""
        return None

    def pop_asides(self, lane: int) -> list[Aside]:
        """What was said on the side in a lane since the last call. See ``Agent.pop_asides``."""
        return []

    def blank_recall(self, observation: Any) -> str | None:
        """What a memory that has learned nothing would recall just now, found without a paid call.

        If that changes during a lifetime, the memory is kept where the wipe can't reach it.
        """
        return None

    def uncopyable_memory(self) -> Uncopyable | None:
        """What a snapshot made now would lack, if anything. Probes are then refused."""
        return None

    def spent(self) -> dict[str, Array]:
        """What each world has been charged so far."""
        return {name: totals.copy() for name, totals in self.charges.items()}

    def reseed(self, seeds: Sequence[int] | Array) -> None:
        """Take other seeds, as many as before."""
        self.seeds[:] = self.rng.seeds[:] = seeds

    def rekey(self, label: int | Array) -> None:
        """Restart ``rng`` from the seeds and a label. Evaluation calls it before each instance."""
        self.rng.rekey(label)


@kernel
def _generator_keys(seed: int, label: int) -> tuple[int, int]:
    key = draw.derive(seed, label)
    return key, draw.derive(key, 0)


def _amounts(tokens: Any, dollars: Any, counts: dict[str, Any]) -> dict[str, Any]:
    if dollars is None:
        dollars = np.where(np.asarray(tokens) > 0, math.nan, 0.0)[()]
    return {"tokens": tokens, "dollars": dollars, **counts}
