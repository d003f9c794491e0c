"""The words of a large project, beyond those that the small ones have."""

from clenvs.domains.codebase.vocabulary import SUBJECTS

#: By a subject's record: the kinds of owner, and the kinds of thing that they own.
NOUNS = {
    "order": (
        "customer supplier outlet",
        "order invoice refund basket voucher shipment bundle coupon preorder restock payout",
    ),
    "parcel": (
        "carrier shipper depot",
        "parcel pallet pickup waybill container transfer tender haul docket crate consignment",
    ),
    "booking": (
        "guest hotel agent",
        "booking room folio upgrade banquet transfer voucher excursion deposit allotment meal",
    ),
    "visit": (
        "patient clinic insurer",
        "visit referral claim scan prescription admission procedure sample implant rental bill",
    ),
    "reading": (
        "household retailer substation",
        "reading meter contract outage rebate inspection connection repair bill panel callout",
    ),
    "shift": (
        "worker crew site",
        "shift timesheet payslip expense advance placement callout course permit swap allowance",
    ),
    "loan": (
        "member publisher librarian",
        "loan fine reservation subscription donation purchase repair locker event renewal permit",
    ),
    "lot": (
        "grower buyer warehouse",
        "lot harvest contract auction load sample silo lease spraying advance shipment",
    ),
}

AMOUNTS = tuple(subject.amounts for subject in SUBJECTS)
STATES = (
    ("open", "held", "closed"),
    ("draft", "active", "expired"),
    ("new", "approved", "archived"),
    ("pending", "firm", "void"),
)
QUANTITIES = ("units", "items", "lines", "parts", "slots")
AGES = ("days_open", "days_idle", "age_days", "weeks_held", "days_waiting")
FLAGS = ("priority", "insured", "recurring", "external", "flagged", "prepaid")
LABELS = "alder birch cedar delta ember fjord grove heath inlet juniper kestrel larch marsh north"

#: Settings come in pairs, either of which a function may read: each one's name and range.
SETTINGS = {
    "batch": {"small_batch": (2, 3), "large_batch": (4, 5)},
    "period": {"grace_period": (2, 3), "review_period": (4, 6)},
    "rate": {"reduced_rate": (3, 9), "standard_rate": (12, 24)},
    "fee": {"handling_fee": (40, 140), "service_fee": (160, 390)},
    "limit": {"soft_limit": (3500, 4800), "hard_limit": (5500, 7200)},
    "page": {"preview_size": (2, 2), "page_size": (3, 3)},
    "step": {"fine_step": (5, 10), "coarse_step": (25, 50)},
}
#: The spellings that may stand in one place. A world draws one, and a bug is another.
OPERATORS = {
    "over": (">", ">="),
    "under": ("<", "<="),
    "plus": ("+", "-"),
    "pick": ("min", "max"),
    "both": ("and", "or"),
    "equals": ("==", "!="),
    "truth": ("True", "False"),
    "some": ("any", "all"),
}

#: What the modules of each kind of record may be called.
LAYERS = {
    "handlers": "handlers commands actions endpoints views",
    "model": "models schema records shapes",
    "queries": "queries repository lookups finders",
    "measures": "measures figures basis valuation",
    "pricing": "pricing charges tariffs billing",
    "policy": "policy rules criteria checks",
    "reports": "reports rollups statistics digests",
}
CORE_FOLDERS = "core base support runtime lib shared kernel foundation"

#: What old log entries and old comments say. They are dealt at random, and so tell nothing.
PAST_CHANGES = (
    "Corrected a figure in $command.",
    "Added the $command command.",
    "$command answered wrongly for some records.",
    "Reworked $command after a complaint.",
    "Fixed a regression in $command.",
    "Brought $command in line with the back office.",
)
PAST_COMMENTS = (
    "corrected after a report",
    "fixed a regression here",
    "gave a wrong figure before",
    "changed with the back office",
)
