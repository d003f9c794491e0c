"""The agent that stands in the evaluation's loop for the client of ``clenvs serve``."""

import secrets
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from clenvs.core.agent.base import BatchAgent, Step, Uncopyable
from clenvs.core.batches import Array, Batch, Info, unstack_infos
from clenvs.core.config.errors import RunStoppedError
from clenvs.serve.seat import BEGIN, UNKNOWN_COSTS, Seat

INSTRUCTIONS = f"""\
You play a series of instances, and should earn as much reward as you can. Call {BEGIN}, make \
your moves by calling the other tools until the instance is done, and begin the next, until all is \
finished. What you learn in one instance may help in later ones of the same namespace. When told \
to forget, go on with a blank memory. If you lose your place, {BEGIN} shows it."""


@dataclass
class Bookmark:
    """What a checkpoint lacks: how far the open instance has got, and what its client was told."""

    instance: int = -1
    moves: list[str] = field(default_factory=list)
    namespace: str = ""
    #: How the instance before this one ended, and how this one did.
    last_feedback: str | None = None
    feedback: str | None = None


class Lifetime:
    """One arm in one world. Each move is saved before it is played, so a restart undoes none."""

    def __init__(
        self, seat: Seat, stateful: bool, bookmark: Bookmark, save: Callable[[], None]
    ) -> None:
        self.seat, self.stateful, self.bookmark, self.save = seat, stateful, bookmark, save
        #: The moves played in the open instance. None between instances.
        self._played: int | None = None
        self._ending = "", 0.0

    def move(self, observation: str, info: Info) -> str:
        bookmark = self.bookmark
        if self._played is None:
            self._open(observation, info)
        played = self._played or 0
        move = self.seat.take(bookmark.moves[played] if played < len(bookmark.moves) else None)
        if move is None:
            raise RunStoppedError("the client has left")
        if played == len(bookmark.moves):
            bookmark.moves.append(move)
            self.save()
        self._played = played + 1
        return move

    def note(self, observation: str, reward: float, done: bool) -> None:
        if not done:
            self.seat.answer(observation, reward, False)
            return
        self._ending, self.bookmark.feedback = (observation, reward), observation
        self.save()

    def end_instance(self) -> None:
        """Answer the move that ended an instance, whose reward is now in the store."""
        self.seat.answer(*self._ending, True)
        self._played = None

    def _open(self, observation: str, info: Info) -> None:
        bookmark, instance = self.bookmark, int(info["instance"])
        forget = not self.stateful or instance == 0
        if bookmark.instance != instance:
            bookmark.instance, bookmark.moves = instance, []
            bookmark.last_feedback, bookmark.feedback = None if forget else bookmark.feedback, None
            if forget:  # drawn, since a count of worlds would be their seed
                bookmark.namespace = secrets.token_hex(8)
            self.save()
        told = {"namespace": bookmark.namespace, "forget": forget}
        self.seat.open(observation, info, **told, last_feedback=bookmark.last_feedback)
        self._played = 0


#: A job builds its agent from a pickle, which can't hold a seat.
LIFETIME: ContextVar[Lifetime] = ContextVar("lifetime")


class ClientAgent(BatchAgent):
    """Plays the client's moves. Its memory is the client's, which is told when to forget."""

    max_worlds = 1
    check_memory = False
    needs_last_step = True

    def act(self, observations: Batch, info: Info, lanes: Array) -> list[str]:
        self.charge(**UNKNOWN_COSTS, calls=1)  # a call has the job save a checkpoint
        return [LIFETIME.get().move(observations[0], unstack_infos(info)[0])]

    def learn(self, step: Step, lanes: Array) -> None:
        outcome = step.next_observation[0], float(step.reward[0]), bool(step.done[0])
        LIFETIME.get().note(*outcome)

    def uncopyable_memory(self) -> Uncopyable:
        return Uncopyable("its memory is the client's", is_rebuilt=True)
