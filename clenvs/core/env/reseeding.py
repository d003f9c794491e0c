"""Warns, once, of a loop whose seeded resets keep throwing its lifetime away."""

import warnings
from typing import Any

RESEEDS_BEFORE_WARNING = 20
_BARELY_BEGUN = 5  # instances


class Reseeding:
    """A clock's count of such resets in a row."""

    def __init__(self) -> None:
        self.reseeds = self._restarts = 0
        self._warned = False

    def count_reseed(self, reseeded: bool) -> None:
        self.reseeds = self.reseeds + 1 if reseeded else 0
        if self.reseeds >= RESEEDS_BEFORE_WARNING:
            self._warn(
                f"reset(seed=...) came before each of {self.reseeds} episodes in a row. A seed "
                "starts a new lifetime and throws the world away: seed once, then call reset()."
            )

    def count_restart(self, cursor: Any, seed: int, length: int) -> None:
        """RLlib can seed each batch of episodes anew, with unseeded resets in between."""
        if seed != cursor["seed"] or cursor["instance"] >= min(_BARELY_BEGUN, length - 1):
            self._restarts = 0
        elif cursor["instance"] or cursor["steps"]:
            self._restarts += 1
        if self._restarts >= RESEEDS_BEFORE_WARNING:
            self._warn(
                f"reset(seed={seed}) has restarted a lifetime that had barely begun, "
                f"{self._restarts} times in a row: seed once, then call reset()."
            )

    def _warn(self, text: str) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(text, stacklevel=5)
