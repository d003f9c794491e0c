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
#: Of a role's bugs of a kind that move the total, the percentage of each ``Report.size``.
_SIZES = {
    ("adjust", "extreme"): (4, 30, 40, 25, 1, 1),
    ("adjust", "negation"): (1, 27, 70, 1, 1, 1),
    ("adjust", "sign"): (1, 24, 14, 15, 30, 16),
    ("adjust", "wrong end"): (1, 1, 1, 1, 31, 65),
    ("adjust", "wrong helper"): (50, 48, 1, 1, 1, 1),
    ("adjust", "wrong setting"): (4, 47, 48, 1, 1, 1),
    ("bound", "extreme"): (2, 7, 10, 14, 48, 19),
    ("bound", "wrong setting"): (1, 2, 9, 43, 39, 6),
    ("divide", "true division"): (8, 8, 25, 8, 8, 42),
    ("handler", "sign"): (1, 1, 98, 1, 1, 1),
    ("handler", "wrong setting"): (1, 10, 88, 1, 1, 1),
    ("measure", "extreme"): (1, 3, 16, 2, 41, 37),
    ("measure", "off by one"): (1, 1, 1, 1, 61, 36),
    ("measure", "quantifier"): (1, 1, 1, 1, 50, 45),
    ("measure", "sign"): (1, 17, 56, 26, 1, 1),
    ("measure", "wrong end"): (1, 3, 17, 7, 21, 50),
    ("measure", "wrong field"): (1, 4, 19, 26, 29, 23),
    ("measure", "wrong helper"): (45, 48, 3, 1, 1, 1),
    ("measure", "wrong setting"): (1, 1, 2, 1, 15, 80),
    ("select", "boundary"): (1, 6, 12, 9, 40, 33),
    ("select", "extreme"): (1, 2, 13, 14, 34, 37),
    ("select", "logic"): (1, 2, 8, 3, 18, 68),
    ("select", "lost return"): (5, 5, 5, 5, 5, 75),
    ("select", "negation"): (1, 9, 14, 13, 21, 42),
    ("select", "sort order"): (1, 7, 18, 24, 23, 27),
    ("select", "wrong end"): (3, 16, 32, 32, 7, 9),
    ("select", "wrong field"): (1, 3, 19, 17, 44, 16),
    ("select", "wrong helper"): (1, 3, 18, 13, 25, 41),
    ("select", "wrong setting"): (1, 1, 11, 13, 36, 40),
}
#: Only a slip causes these.
SLIP_SYMPTOMS = ("wrong type", "exception")


def odds(symptom: str, kind: str, form: int) -> float:
    """The weight of a swap's site being the bug, if it stands in this form."""
    if symptom in SLIP_SYMPTOMS:
        return 1e-3
    return _ODDS[kind][2 if symptom == "same total" else form ^ (symptom == "too low")]


def size_odds(role: str, kind: str, size: int) -> float:
    """How much likelier a bug is to move the total by this size than by one picked at random."""
    shares = _SIZES.get((role, kind), (1,) * 6)
    return len(shares) * shares[size] / sum(shares)


def unread_odds(symptom: str, depth: int) -> float:
    """The weight of a file never seen: a handler (0), a module that it imports, or a helper."""
    if symptom in SLIP_SYMPTOMS:
        return (1.0, 1.0, 0.9)[depth]
    return (3.0, 0.3, 2.0)[depth] if symptom == "same total" else (0.6, 2.9, 0.6)[depth]
