"""What a reply means to each text id, without playing it."""

from clenvs.core.env.text import values
from clenvs.core.env.text.tools import NotUnderstoodError
from clenvs.domains.codebase import commands as codebase
from clenvs.domains.codebase.hard import commands as hard
from clenvs.domains.cohort.text import CohortText
from clenvs.domains.parts.sql import commands as sql
from clenvs.domains.poker import commands as poker
from clenvs.domains.sales.text import SalesText
from clenvs.domains.spectrum import commands as spectrum

READERS = {
    "poker": poker.READER,
    "spectrum": spectrum.READER,
    "sales": SalesText.reader,
    "cohort": CohortText.reader,
    "number": sql.READER,
    "names": sql.READER,
    "codebase": codebase.READER,
    "hard": hard.READER,
}
CITIES = ["Lisbon", "Oslo", "St. Louis", "York", "New York", "Hale and Sons"]
REFUSED = "refused"


def meaning(kind, reply):
    try:
        call = READERS[kind].read(reply)
        if kind == "number" and call.name == "answer":
            return values.read_number(call.arguments["value"])
        if kind == "names" and call.name == "answer":
            return values.read_names(call.arguments["value"], CITIES)
        return READERS[kind].meaning(call)
    except NotUnderstoodError:
        return REFUSED
