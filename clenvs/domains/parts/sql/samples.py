"""Makes samples repeat. ``setseed`` fixes those of a reservoir, and no other percentage."""

from collections.abc import Iterator

from clenvs.domains.parts.sql.tokens import Token, enclosed, tokens_of


def seeded(sql: str) -> str:
    """A valid statement, with a seed of its own for each sample that needs one."""
    data = sql.encode()
    for seed, (at, clause) in reversed(list(enumerate(_missing_seeds(tokens_of(sql)), 1))):
        data = data[:at] + clause.format(seed).encode() + data[at:]
    return data.decode()


def _missing_seeds(tokens: list[Token]) -> Iterator[tuple[int, str]]:
    """Where a seed belongs, and how it is written there."""
    words = [token.text.strip('"') if token.text[1:2].isalpha() else token.text for token in tokens]
    words += [""] * 4
    for at, token in enumerate(tokens):
        is_using = token.text == "sample" and tokens[at - 1].text == "using"
        if not (is_using or token.text == "tablesample"):
            continue
        if "(" in words[at + 1 : at + 3]:  # [method] (10%) [REPEATABLE (seed)]
            last = enclosed(tokens, words.index("(", at))[1]
            is_share = words[last - 1] in ("%", "percent")
            if is_share and words[at + 1] != "reservoir" and words[last + 1] != "repeatable":
                yield tokens[last].end, " REPEATABLE ({})"
        elif words[at + 2] in ("%", "percent") and words[at + 1][:1] in "0123456789.":
            if words[at + 3] != "(":  # 10% [(method [, seed])]
                yield tokens[at + 2].end, " (system, {})"
            elif words[at + 4] != "reservoir" and words[at + 5] == ")":
                yield tokens[at + 4].end, ", {}"
