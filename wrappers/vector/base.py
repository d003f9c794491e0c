"""The base of our vector wrappers."""

from functools import cached_property

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from clenvs.wrappers.vector import autoreset


# Without type arguments, which Gymnasium 1.2's class doesn't take.
class VectorWrapper(gym.vector.VectorWrapper):
    """Gymnasium's, with what other libraries expect of a vector environment."""

    @cached_property
    def autoreset_mode(self) -> AutoresetMode:
        """TorchRL asks the outermost wrapper for this."""
        return autoreset.mode_of(self, type(self).__name__, or_tensors=True)
