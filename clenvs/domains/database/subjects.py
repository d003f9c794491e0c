"""The companies that a warehouse can belong to, and their words."""

from typing import NamedTuple

FACTS, ATTRIBUTES, STATUSES, VALUES = 3, 4, 4, 6
#: The dimensions: who a record is for, what it is about, and where it happened.
PARTY, ITEM, SITE = range(3)
#: The dimension that each attribute describes.
OWNERS = (PARTY, PARTY, ITEM, SITE)


class Subject(NamedTuple):
    """A company's nouns, all in the singular."""

    company: str
    facts: tuple[str, ...]
    dimensions: tuple[str, ...]
    attributes: tuple[str, ...]
    #: What each attribute can be.
    values: tuple[tuple[str, ...], ...]
    statuses: tuple[str, ...]
    #: What a record's quantity counts, in the plural.
    units: str


def plural(noun: str) -> str:
    """The plural of any noun of a subject."""
    if noun.endswith("y") and noun[-2] not in "aeo":
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "ch")) else "s")


def _subject(
    company: str, facts: str, dimensions: str, statuses: str, units: str, **attributes: str
) -> Subject:
    values = tuple(tuple(each.split()) for each in attributes.values())
    words = (tuple(each.split()) for each in (facts, dimensions))
    return Subject(
        company, next(words), next(words), tuple(attributes), values, tuple(statuses.split()), units
    )


SUBJECTS = (
    _subject(
        "retail chain", "order refund preorder", "customer product store",
        "completed pending cancelled disputed", "units",
        region="North South East West Central Overseas",
        segment="Student Family Senior Business Trade Tourist",
        category="Garden Kitchen Toys Books Sports Audio",
        format="Mall Outlet Kiosk Flagship Airport Warehouse",
    ),
    _subject(
        "clinic network", "visit claim prescription", "patient treatment clinic",
        "approved pending rejected withdrawn", "doses",
        county="Ashford Brookvale Carlow Dunmore Elmhurst Fairview",
        insurer="Medisure Vitalis Careplus Unity Harbor Evergreen",
        specialty="Cardiology Dermatology Oncology Neurology Pediatrics Urology",
        setting="Urban Rural Suburban Mobile Campus Coastal",
    ),
    _subject(
        "airline", "booking upgrade voucher", "passenger route agency",
        "confirmed waitlisted cancelled expired", "seats",
        country="Brazil Canada Japan Kenya Norway Spain",
        tier="Basic Bronze Silver Gold Platinum Diamond",
        market="Atlantic Pacific Domestic Polar Island Regional",
        channel="Online Phone Corporate Counter Partner Charter",
    ),
    _subject(
        "streaming service", "rental purchase gift", "subscriber title platform",
        "settled pending refunded declined", "licences",
        language="English French German Hindi Korean Turkish",
        plan="Trial Lite Standard Premium Household Legacy",
        genre="Comedy Drama Horror Romance Thriller Western",
        device="Television Tablet Laptop Console Handset Projector",
    ),
    _subject(
        "freight carrier", "shipment pickup invoice", "client lane depot",
        "cleared delayed voided contested", "pallets",
        industry="Mining Farming Textiles Chemicals Timber Energy",
        contract="Spot Annual Framework Seasonal Exclusive Brokered",
        mode="Road Rail Ocean Air Barge Courier",
        zone="Alpine Baltic Iberian Nordic Adriatic Danube",
    ),
    _subject(
        "hotel group", "reservation banquet deposit", "guest package hotel",
        "honoured provisional cancelled forfeited", "nights",
        origin="Europe Asia Africa Oceania Americas Local",
        program="Explorer Voyager Ambassador Pioneer Nomad Resident",
        theme="Spa Golf Ski Wedding Culinary Safari",
        brand="Aurora Meridian Solstice Juniper Lumen Cobalt",
    ),
    _subject(
        "college", "enrolment bursary resit", "learner course campus",
        "accepted deferred withdrawn lapsed", "credits",
        cohort="Freshman Sophomore Junior Graduate Visiting Alumni",
        funding="Private Employer Loan Scholarship Military Charity",
        faculty="Arts Law Science Medicine Music Engineering",
        city="Leeds Porto Lyon Ghent Turin Malmo",
    ),
    _subject(
        "garage chain", "repair inspection quote", "driver service garage",
        "finished scheduled abandoned reopened", "parts",
        vehicle="Sedan Coupe Van Truck Hatchback Roadster",
        warranty="Factory Extended Dealer Fleet Limited Lifetime",
        system="Brakes Engine Steering Exhaust Cooling Lighting",
        district="Downtown Riverside Uptown Midtown Docklands Hillside",
    ),
)  # fmt: skip
