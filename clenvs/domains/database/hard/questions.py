"""The parts that a question is composed of."""

from enum import Enum
from typing import NamedTuple

from clenvs.domains.database.hard.policies import DISPUTED_ATTRIBUTE, FiscalYear

#: How many names a ranking lists.
PLACES = 3

Measure = Enum("Measure", "REVENUE UNITS ORDERS BUYERS")
#: What an answer is.
Unit = Enum("Unit", "DOLLARS PERCENT COUNT NAMES")


class Form(Enum):
    """What is asked of the measure."""

    TOTAL = "its total"
    RATIO = "its total over that of another measure"
    SHARE = "the percentage of it that has a trait"
    CHANGE = "its change since an earlier period, in percent"
    RANKING = "the values of an attribute that have the most"
    RISERS = "those that have gained the most since an earlier period"
    LEADERS = "the sum over the few parties, items or sites that have the most"
    THRESHOLD = "how many parties or items reach a number"
    ABOVE_AVERAGE = "how many of them exceed their mean"
    ACTIVE = "how many parties of a trait are active"


class Cohort(Enum):
    """A nested selection: the parties that a question is about, by what they did in a period."""

    ACTIVE = "were active at its end"
    BOUGHT = "bought an item of a trait"
    ABSENT = "had no order"
    TOP = "were among those with the most net revenue"


class Period(NamedTuple):
    """A year, or a quarter of it from 1 to 4."""

    is_fiscal: bool
    year: int
    quarter: int = 0

    def months(self, fiscal: FiscalYear) -> range:
        """Its months, each as 12 * year + the month from 0."""
        first = 12 * self.year + self.is_fiscal * (fiscal.month - 12 * fiscal.is_named_by_end)
        if self.quarter:
            return range(first + 3 * (self.quarter - 1), first + 3 * self.quarter)
        return range(first, first + 12)


class Trait(NamedTuple):
    """An attribute's value."""

    attribute: int
    value: int


class Question(NamedTuple):
    """A form with the parts that it needs. ``only`` and ``cohort`` narrow the sales."""

    form: Form
    period: Period
    measure: Measure = Measure.ORDERS
    per: Measure | None = None
    earlier: Period | None = None
    part: Trait | None = None
    #: What the sales are grouped by.
    attribute: int | None = None
    dimension: int | None = None
    #: How many leaders there are, or the threshold, which for net revenue is in dollars.
    number: int | None = None
    only: Trait | None = None
    cohort: Cohort | None = None
    cohort_period: Period | None = None
    cohort_size: int | None = None
    #: The trait of the active parties, or of the items that a cohort bought.
    among: Trait | None = None

    @property
    def unit(self) -> Unit:
        if self.form in (Form.RANKING, Form.RISERS):
            return Unit.NAMES
        if self.form in (Form.SHARE, Form.CHANGE):
            return Unit.PERCENT
        is_sum = self.form in (Form.TOTAL, Form.RATIO, Form.LEADERS)
        return Unit.DOLLARS if is_sum and self.measure is Measure.REVENUE else Unit.COUNT

    @property
    def attributes(self) -> set[int]:
        """The attributes that it names."""
        named = {trait.attribute for trait in (self.part, self.only, self.among) if trait}
        return named if self.attribute is None else named | {self.attribute}

    @property
    def policies(self) -> list[str]:
        """The policies that bear on it."""
        bears = {
            "internal": True,
            "statuses": True,
            "revenue": self.measure is Measure.REVENUE or self.cohort is Cohort.TOP,
            "fiscal": self.period.is_fiscal,  # its periods are all of one calendar
            "active": self.form is Form.ACTIVE or self.cohort is Cohort.ACTIVE,
            "source": DISPUTED_ATTRIBUTE in self.attributes,
        }
        return [name for name in bears if bears[name]]
