"""What a symptom says of a site in any project, by ``scripts/training/codebase_odds.py``."""

#: Ten times the chance that a site of a kind is the bug: in form 0 and in form 1 when the total is
#: too high (the other way round when it is too low), and in either form when the total is right.
_ODDS = {
    "boundary": (2.2, 0.4, 0.1),
    "sign": (2.7, 0.02, 0.02),
    "extreme": (0.3, 2.0, 2.5),
    "logic": (0.4, 2.0, 0.1),
    "quantifier": (0.8, 0.02, 7.3),
    "negation": (1.8, 1.5, 0.02),
    "sort order": (0.8, 2.6, 0.02),
    "wrong end": (0.7, 1.1, 2.7),
    "off by one": (0.02, 2.6, 0.02),
    "wrong field": (1.5, 1.5, 0.1),
    "wrong setting": (1.0, 1.7, 0.02),
    "wrong helper": (1.2, 1.6, 0.02),
    "letter case": (0.02, 0.02, 4.9),
}
#: Only a slip causes these.
SLIP_SYMPTOMS = ("wrong type", "exception")


def odds(symptom: str, kind: str, form: int) -> float:
    """The weight of a swap's site being the bug, if it stands in this form."""
    if symptom in SLIP_SYMPTOMS:
        return 1e-3
    return _ODDS[kind][2 if symptom == "same total" else form ^ (symptom == "too low")]


def unread_odds(symptom: str, depth: int) -> float:
    """The weight of a file never seen: a handler (0), a module that it imports, or a helper."""
    if symptom in SLIP_SYMPTOMS:
        return (1.0, 1.0, 0.9)[depth]
    return (3.0, 0.3, 2.0)[depth] if symptom == "same total" else (0.6, 2.9, 0.6)[depth]
