"""How strong a holding is. The tables are sampled by ``scripts/training/poker_tables.py``."""

from pathlib import Path

import numpy as np

TABLES = Path(__file__).with_name("strength.npz")

with np.load(TABLES) as _tables:
    #: By street and kind of holding: its share of the pot against a random hand, from 0 to 255.
    EQUITY = _tables["equity"]
    #: By street and equity: the share of random holdings that are weaker.
    PERCENTILE = _tables["percentile"]

#: The percentiles between the grades by which an opponent judges its hand. They crowd at the top,
#: where the large pots are decided.
GRADE_EDGES = np.array([0.2, 0.4, 0.55, 0.7, 0.82, 0.91, 0.97], np.float32)
GRADES = len(GRADE_EDGES) + 1
#: By street and equity.
GRADE = np.searchsorted(GRADE_EDGES, PERCENTILE).astype(np.uint8)
