"""Everything that poker's rules look up. Each table is explained in the module that builds it."""

import numpy as np

from clenvs.core.kernels.loops import pack
from clenvs.domains.poker import cards, observation, opponent, rules, strength

PACKED = pack(
    **cards.LOOKUPS,
    **observation.LOOKUPS,
    **opponent.LOOKUPS,
    nearest=rules.NEAREST.astype(np.uint8),
    equity=strength.EQUITY,
    percentile=strength.PERCENTILE,
    grade=strength.GRADE,
)
#: What the rules take as ``tables``.
TABLES = PACKED[0]
