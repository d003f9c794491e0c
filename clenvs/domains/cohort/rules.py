"""One study: whom it enrols, what it records, and how estimates are scored."""

import math

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, inlined, subroutine
from clenvs.core.kernels.loops import pack
from clenvs.domains.cohort.estimators import LEAVING, bits_gained, kaplan_meier
from clenvs.domains.cohort.world import (
    COHORTS,
    HORIZONS,
    MONTHS,
    N_COHORTS,
    N_LEVELS,
    N_VARIABLES,
    POPULATION,
    PROFILES,
    generate,
    months_survived,
)

FEWEST, MOST = 160, 240  # patients
RECORDED = 3
#: Follow-up would end evenly between these months, but stops at ``MONTHS``.
EARLIEST_EXIT, LATEST_EXIT = 6, 72

#: A study's codes for the three levels: all apart or two merged, counted up or down.
CODINGS = np.array([(1, 2, 3), (3, 2, 1), (1, 2, 2), (2, 1, 1), (1, 1, 2), (2, 2, 1)])

OBSERVATION = np.dtype(
    [
        ("pooled", np.float32, len(HORIZONS)),  # Kaplan-Meier, of all patients
        ("patients", np.float32),  # their number over MOST
        ("survival", np.float32, (N_COHORTS, len(HORIZONS))),  # Kaplan-Meier; 0 if not covered
        ("members", np.float32, N_COHORTS),  # their number over MOST; 0 if not covered
        ("codebook", np.float32, (N_VARIABLES, N_LEVELS)),  # a level's code over 3; 0 if unrecorded
        # A column for each patient, then zeros.
        ("codes", np.float32, (RECORDED, MOST)),  # of the recorded variables, in their order
        ("months", np.float32, MOST),  # over MONTHS
        ("died", np.float32, MOST),
    ]
)

#: A study's patients, while it is being drawn.
_ROSTER = np.dtype(
    [
        ("recorded", np.int64, RECORDED),
        ("luck", np.float32, (3, MOST)),
        ("levels", np.uint8, (N_VARIABLES, MOST)),  # of recorded variables only
        *((name, np.uint8, MOST) for name in ("profile", "months", "died", "members")),
        ("leaving", np.int32, LEAVING),
    ],
    align=True,
)

STATE = np.dtype(
    [
        *POPULATION,
        ("enrolled", np.float64, PROFILES),  # the study's own mix
        ("estimates", np.float64, (N_COHORTS, len(HORIZONS))),
        ("reward", np.float64),  # NaN until the study is scored
        ("roster", _ROSTER),
        ("observation", OBSERVATION),
    ],
    align=True,
)
TABLES = pack(cohorts=COHORTS, codings=CODINGS)


@inlined
def begin(state: Record, cursor: Record, tables: Record) -> None:
    """Run a study."""
    if cursor.changed:
        generate(state, cursor.world, cursor.concept, tables)
    state.stream, state.reward = cursor.key, np.nan
    count = FEWEST + draw.integer(state, MOST - FEWEST + 1)
    _design(state, tables)
    _follow(state, count)
    _record(state, count)
    _summarise(state, count, tables)


@inlined
def step(state: Record, action: Array, tables: Record) -> tuple[float, bool]:
    """The mean bits gained over the pooled estimate. An action is twice the survival, less one."""
    bits, pooled = 0.0, state.observation.pooled
    for cohort in range(N_COHORTS):
        for horizon in range(len(HORIZONS)):
            estimate = (action[cohort * len(HORIZONS) + horizon] + 1) / 2
            state.estimates[cohort, horizon] = estimate
            bits += bits_gained(state.survival[cohort, horizon], estimate, pooled[horizon])
    state.reward = bits / (N_COHORTS * len(HORIZONS))
    return state.reward, True


def to_action(survival: Array) -> Array:
    """The actions for these estimates. The last two axes are cohorts and horizons."""
    return (2 * survival - 1).reshape(*survival.shape[:-2], -1).astype(np.float32)


@subroutine
def _design(state: Record, tables: Record) -> None:
    """Draw the enrolment bias, the variables and their coding."""
    view, roster = state.observation, state.roster
    referral, total = 0.3 * draw.normal(state), 0.0  # towards the sicker profiles, or away
    for profile in range(PROFILES):
        bias = math.exp(referral * profile + 0.25 * draw.normal(state))
        state.enrolled[profile] = state.mix[profile] * bias
        total += state.enrolled[profile]
    for profile in range(PROFILES):
        state.enrolled[profile] /= total

    for variable in range(N_VARIABLES):
        for level in range(N_LEVELS):
            view.codebook[variable, level] = 0
    skipped = draw.integer(state, RECORDED + 1)  # one of the four pairs of rivals
    for column in range(RECORDED):
        variable = 2 * (column + (column >= skipped)) + draw.integer(state, 2)
        roster.recorded[column] = variable
        coding = draw.integer(state, 2) if draw.uniform(state) < 0.5 else 2 + draw.integer(state, 4)
        for level in range(N_LEVELS):
            view.codebook[variable, level] = tables.codings[coding, level] / N_LEVELS


@subroutine
def _follow(state: Record, count: int) -> None:
    """Draw each patient's profile, and the month of death or of the last contact."""
    view, roster = state.observation, state.roster
    _draw_luck(state, count)
    for patient in range(count):
        roster.profile[patient] = 0
    below = 0.0
    for profile in range(PROFILES - 1):
        below += state.enrolled[profile]
        for patient in range(count):
            roster.profile[patient] += roster.luck[0, patient] >= np.float32(below)
    for patient in range(count):
        survived = months_survived(state, roster.profile[patient], roster.luck[1, patient])
        roster.months[patient] = survived + 1
    exits = np.float32(LATEST_EXIT - EARLIEST_EXIT + 1)
    for patient in range(count):
        followed = min(EARLIEST_EXIT + np.int32(roster.luck[2, patient] * exits), MONTHS)
        roster.died[patient] = roster.months[patient] <= followed
        roster.months[patient] = min(roster.months[patient], followed)
        view.died[patient] = roster.died[patient]
        view.months[patient] = np.float32(roster.months[patient]) / np.float32(MONTHS)
    for patient in range(count, MOST):
        view.months[patient] = view.died[patient] = 0


@subroutine
def _record(state: Record, count: int) -> None:
    """Draw the patients' levels, and write them in the study's coding."""
    view, roster = state.observation, state.roster
    _draw_luck(state, count)
    for column in range(RECORDED):
        variable = np.uint64(roster.recorded[column])
        for patient in range(count):
            chance, profile = roster.luck[column, patient], roster.profile[patient]
            low, mid = state.levels[profile, variable, 0], state.levels[profile, variable, 1]
            level = np.uint8(int(chance >= low) + int(chance >= low + mid))
            roster.levels[variable, patient] = level
            view.codes[column, patient] = view.codebook[variable, level]
        for patient in range(count, MOST):
            view.codes[column, patient] = 0


@subroutine
def _draw_luck(state: Record, count: int) -> None:
    """Give each patient three new uniform numbers, of 21 bits each, from one key."""
    key, luck = draw.derive(int(np.int64(draw.bits(state))), 0), state.roster.luck
    for patient in range(count):
        bits = draw.derive(key, patient)
        for part in range(3):
            luck[part, patient] = np.int32(bits >> 21 * part & 2**21 - 1) * np.float32(2.0**-21)


@subroutine
def _summarise(state: Record, count: int, tables: Record) -> None:
    """Write the Kaplan-Meier estimates of the study, and of the cohorts that it covers."""
    view, roster = state.observation, state.roster
    months, died, members = roster.months[:count], roster.died[:count], roster.members[:count]
    for patient in range(count):
        members[patient] = 1
    view.patients = kaplan_meier(months, died, members, view.pooled, roster.leaving) / MOST
    for cohort in range(N_COHORTS):
        first, first_level, second, second_level = tables.cohorts[cohort]
        size = 0
        if _tells(view, first, first_level) and _tells(view, second, second_level):
            for patient in range(count):
                members[patient] = (roster.levels[first, patient] == first_level) & (
                    roster.levels[second, patient] == second_level
                )
            size = kaplan_meier(months, died, members, view.survival[cohort], roster.leaving)
        view.members[cohort] = size / MOST
        if not size:
            for horizon in range(len(HORIZONS)):
                view.survival[cohort, horizon] = 0


@inlined
def _tells(view: Record, variable: int, level: int) -> bool:
    """Whether a study gives the low or high level of a variable a code of its own."""
    return view.codebook[variable, level] != view.codebook[variable, 1]
