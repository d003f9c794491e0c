"""How levels of strength fare and change, as ``scripts/training/poker_tables.py`` sampled it."""

from pathlib import Path

import numpy as np

TABLES = Path(__file__).with_name("odds.npz")

with np.load(TABLES) as _tables:
    #: By street, own level and the opponent's grade: the chips won for each one bet, at a showdown.
    EDGE = _tables["edge"]
    #: By street: the chance of each grade.
    GRADE_CHANCES = _tables["grades"]
    #: By street, and level or grade: the chance of each on the next street.
    NEXT_LEVEL, NEXT_GRADE = _tables["next_level"], _tables["next_grade"]
