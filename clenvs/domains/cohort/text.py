"""``CL/CohortText-v0``."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.env.text.domain import NotUnderstoodError
from clenvs.domains.cohort import wording
from clenvs.domains.cohort.domain import Cohort
from clenvs.domains.cohort.rules import OBSERVATION, RECORDED, to_action
from clenvs.domains.cohort.wording import DEFINITIONS, NAMES
from clenvs.domains.cohort.world import HORIZONS, LEVELS, N_LEVELS, VARIABLES
from clenvs.domains.parts.one_step.base import named
from clenvs.domains.parts.one_step.rows import RowReader
from clenvs.domains.parts.one_step.tabular_text import QUERIES, TabularText
from clenvs.domains.parts.sql.sandbox import Tables

_MONTHS = ", ".join(map(str, HORIZONS))
_LIST = "\n".join(map("{} {}".format, NAMES, DEFINITIONS))
_FORMAT = f"""\
Answer with a line for each cohort, giving its survival at {_MONTHS} months, from 0 to 1:
ANSWER
C01: 0.81 0.64 0.50
C02: 0.55 0.37 0.26
A cohort that you leave out gets the pooled estimate, and "ANSWER pooled" gives it to all."""


class CohortText(TabularText):
    """A study's summary, with its patients in SQL, answered with survival for each cohort."""

    revision = 2
    reader = RowReader(NAMES, (len(HORIZONS),), f"survival at {_MONTHS} months", _FORMAT, True)
    default_reply = "ANSWER pooled"
    instructions = f"""\
You estimate survival in a population of patients with one disease. A patient has \
{len(VARIABLES)} variables, each low, mid or high: {", ".join(VARIABLES)}. Each task shows one \
study of about 200 patients. A study has censoring, enrols a biased sample, and records only \
{RECORDED} of the variables, in its own coding.
Estimate survival in the whole population, not in the study's sample, for these cohorts:
{_LIST}
Your reward is the information that your estimates gain over the study's pooled Kaplan-Meier \
estimate, in bits, averaged over cohorts and horizons. It can be negative. Later studies are of \
the same population, in which a new treatment may change some patients' survival, and the mix of \
patients may change, without notice.
Before you answer you may send up to {QUERIES} SQL queries (DuckDB), one a reply, at no cost. The \
tables are patients(id, months, died, and the study's own columns) and \
codebook(column_name, variable, level, code).
{_FORMAT}
JSON such as {{"C01": [0.81, 0.64, 0.5]}} works too."""

    def __init__(self) -> None:
        super().__init__(Cohort(1))

    def narrate(self, observation: Array, reward: float, done: bool) -> str:
        view = named(observation, OBSERVATION)[0]
        return wording.feedback(reward) if done else wording.report(view)

    def parse(self, reply: str) -> Array:
        survival = self.rows_in(reply)
        given = ~np.isnan(survival)
        for row in np.flatnonzero(((survival < 0) | (survival > 1)).any(axis=1)):
            raise NotUnderstoodError(f"{NAMES[row]} needs survival from 0 to 1, as 0.64 or 64%.")
        return to_action(np.where(given, survival, self.rules.views["pooled"][0]))

    def tables(self) -> Tables:
        view = self.rules.views[0]
        (months, died), columns = wording.outcomes(view), wording.columns(view)
        return {
            "patients": {
                "id": np.arange(1, len(months) + 1),
                "months": months,
                "died": died.astype(np.int64),
                **{column.name: column.values for column in columns},
            },
            "codebook": {
                "column_name": np.repeat([column.name for column in columns], N_LEVELS),
                "variable": np.repeat([column.variable for column in columns], N_LEVELS),
                "level": np.tile(LEVELS, RECORDED),
                "code": np.concatenate([column.labels for column in columns]),
            },
        }
