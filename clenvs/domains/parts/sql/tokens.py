"""A statement as DuckDB's tokens. Unlike a parse tree, every statement has them."""

from collections.abc import Sequence
from typing import NamedTuple

import duckdb

_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Token(NamedTuple):
    """A word, a number, a string or a sign, in lower case and with any quotes."""

    text: str
    #: Where it ends in the statement, in bytes.
    end: int


def tokens_of(sql: str) -> list[Token]:
    """The tokens, without the comments, and then a blank one."""
    data, found = sql.encode(), duckdb.tokenize(sql)
    starts = [*(start for start, _ in found), len(data)]
    tokens = []
    for (start, kind), end in zip(found, starts[1:], strict=True):
        if kind != duckdb.token_type.comment:
            text = data[start:end].rstrip()
            tokens.append(Token(text.decode().lower(), start + len(text)))
    return [*tokens, Token("", len(data))]


def bare(sql: str) -> str:
    """One statement, without the semicolons and the last comments that a subquery can't have."""
    tokens = tokens_of(sql)[:-1]
    inner = [at for at, token in enumerate(tokens) if token.text != ";"]
    start = tokens[inner[0] - 1].end if inner[0] else 0
    return sql.encode()[start : tokens[inner[-1]].end].decode()


def enclosed(tokens: Sequence[Token], opening: int) -> tuple[int, int]:
    """How many items stand between a bracket and its partner, and where that partner is."""
    depth = items = 0
    for at in range(opening, len(tokens)):
        text = tokens[at].text
        items += depth == 1 and text != ")" and tokens[at - 1].text in ("(", ",")
        depth += _DEPTH.get(text, 0)
        if not depth:
            break
    return items, at
