"""A world's pool of opponents: each is the world's tendency plus leaks of its own."""

import numpy as np

from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, subroutine

#: An opponent is these numbers. With all at 0 it plays a plain, sound game.
TRAITS = (
    "looseness",  # calls too much, or too little
    "fear",  # folds to large bets, or can't be pushed off a hand
    "aggression",  # bets thin for value, or only with the best
    "bluffing",  # bets weak hands often, or never
    "tell",  # bets large when strong, or when weak
    "gear",  # grows bolder street by street, or gives up
)
LOOSENESS, FEAR, AGGRESSION, BLUFFING, TELL, GEAR = range(len(TRAITS))

#: A trait's tendency is uniform within this distance of 0.
TENDENCY = 0.8
#: An opponent's own leak in a trait has either sign, and a size in this range.
SMALLEST_LEAK, LARGEST_LEAK = 0.3, 1.2

OPPONENT = np.dtype(
    [
        ("world", np.int64),
        ("concept", np.int64),
        ("stream", np.int64),
        ("traits", np.float64, len(TRAITS)),
    ]
)

_SHARED = -1  # the label of the tendency's key, which is no concept's


@subroutine
def draw_opponent(opponent: Record, world: int, concept: int) -> None:
    """Make ``opponent`` a world's opponent number ``concept``."""
    opponent.world, opponent.concept = world, concept
    opponent.stream = draw.derive(world, _SHARED)
    for trait in range(len(TRAITS)):
        opponent.traits[trait] = TENDENCY * (2 * draw.uniform(opponent) - 1)
    opponent.stream = draw.derive(world, concept)
    for trait in range(len(TRAITS)):
        size = SMALLEST_LEAK + (LARGEST_LEAK - SMALLEST_LEAK) * draw.uniform(opponent)
        opponent.traits[trait] += size if draw.uniform(opponent) < 0.5 else -size
