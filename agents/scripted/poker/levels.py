"""The levels by which the planner judges its own hand: the opponent's grades, cut finer."""

import numpy as np

#: Percentiles of strength.
LEVEL_EDGES = np.array(
    [0.2, 0.4, 0.55, 0.63, 0.7, 0.76, 0.82, 0.87, 0.91, 0.945, 0.97, 0.988], np.float32
)
LEVELS = len(LEVEL_EDGES) + 1
