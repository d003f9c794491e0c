"""A patient population: a mixture of hidden risk profiles, each with Weibull survival.

A patient's variables are independent given the profile, and bear on survival through it alone.
Each concept treats one profile of the world's founding population, and may change its mix.
"""

import math

import numpy as np

from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, inlined, subroutine

PROFILES = 4
#: Variables 0 and 1 are rival measures, as are 2 and 3, and so on. No study records both of a pair.
VARIABLES = ("ct", "mri", "protein", "rna", "biopsy", "cytology", "frailty", "comorbidity")
LEVELS = ("low", "mid", "high")
N_VARIABLES, N_LEVELS = len(VARIABLES), len(LEVELS)
LOW, HIGH = 0, 2

HORIZONS = (12, 24, 36)  # months
MONTHS = 48  # the longest follow-up


def _cohorts() -> list[tuple[int, int, int, int]]:
    singles = [(v, level, v, level) for v in range(N_VARIABLES) for level in (LOW, HIGH)]
    crossed = [(v, HIGH, (v + 2 + v // 4) % N_VARIABLES, 2 * (v % 2)) for v in range(N_VARIABLES)]
    rivals = [
        (v, first, v + 1, second)
        for v in range(0, N_VARIABLES, 2)
        for first, second in ((LOW, LOW), (HIGH, HIGH), (HIGH, LOW))
    ]
    return singles + crossed + rivals


#: A cohort is two conditions, each a variable and its level. One of a single condition repeats it.
COHORTS = np.array(_cohorts())
N_COHORTS = len(COHORTS)

#: Typical median survival, in months.
_MEDIANS = (7.0, 17.0, 40.0, 110.0)
_CELLS = 512

#: The fields of a lane that hold the population.
POPULATION = [
    ("stream", np.int64),
    ("mix", np.float64, PROFILES),
    ("weibull_shape", np.float64, PROFILES),
    ("weibull_scale", np.float64, PROFILES),  # months
    ("levels", np.float64, (PROFILES, N_VARIABLES, N_LEVELS)),  # their probabilities
    ("curves", np.float32, (PROFILES, MONTHS)),  # survival to the end of each month
    ("guide", np.uint8, (PROFILES, _CELLS)),  # the fewest months survived, by cell of fate
    ("survival", np.float64, (N_COHORTS, len(HORIZONS))),
]


@subroutine
def generate(population: Record, world: int, concept: int, tables: Record) -> None:
    """Fill in a concept's profiles, and the survival of each cohort."""
    population.stream = world
    outlook = 0.25 * draw.normal(population)
    for profile in range(PROFILES):
        shape = population.weibull_shape[profile] = draw.between(population, 0.9, 1.8)
        median = _MEDIANS[profile] * math.exp(outlook + 0.2 * draw.normal(population))
        population.weibull_scale[profile] = median / math.log(2.0) ** (1 / shape)
        population.mix[profile] = math.exp(0.3 * draw.normal(population))
        for variable in range(N_VARIABLES):
            if variable % 2 == 0:
                trait = draw.normal(population)  # what both rivals measure
            leaning = math.exp(trait + 1.3 * draw.normal(population))
            total = 1 / leaning + 1 + leaning
            population.levels[profile, variable, LOW] = 1 / leaning / total
            population.levels[profile, variable, 1] = 1 / total
            population.levels[profile, variable, HIGH] = leaning / total
    # The profiles at risk take turns, so that neighbouring concepts treat different ones.
    treated = (draw.integer(population, PROFILES - 1) + concept) % (PROFILES - 1)

    population.stream = draw.derive(world, concept)
    hazard_ratio = draw.between(population, 0.15, 0.4)
    population.weibull_scale[treated] /= hazard_ratio ** (1 / population.weibull_shape[treated])
    spread, total = 0.6 * draw.integer(population, 2), 0.0
    for profile in range(PROFILES):
        population.mix[profile] *= math.exp(spread * draw.normal(population))
        total += population.mix[profile]
    for profile in range(PROFILES):
        population.mix[profile] /= total
    _tabulate(population, tables)


@inlined
def months_survived(population: Record, profile: int, fate: float) -> int:
    """The whole months, up to ``MONTHS``, that a patient of this uniform ``fate`` survives."""
    months = np.int64(population.guide[profile, np.uint32(fate * _CELLS)])
    while months < MONTHS and fate < population.curves[profile, months]:
        months += 1
    return int(months)


@subroutine
def _tabulate(population: Record, tables: Record) -> None:
    for profile in range(PROFILES):
        shape, scale = population.weibull_shape[profile], population.weibull_scale[profile]
        for month in range(MONTHS):
            population.curves[profile, month] = math.exp(-(((month + 1) / scale) ** shape))
        months = MONTHS
        for cell in range(_CELLS):
            while months and population.curves[profile, months - 1] < (cell + 1) / _CELLS:
                months -= 1
            population.guide[profile, cell] = months
    for cohort in range(N_COHORTS):
        first, first_level, second, second_level = tables.cohorts[cohort]
        for horizon in range(len(HORIZONS)):
            alive = everyone = 0.0
            for profile in range(PROFILES):
                share = population.mix[profile] * population.levels[profile, first, first_level]
                if second != first:
                    share *= population.levels[profile, second, second_level]
                alive += share * population.curves[profile, HORIZONS[horizon] - 1]
                everyone += share
            population.survival[cohort, horizon] = alive / everyone
