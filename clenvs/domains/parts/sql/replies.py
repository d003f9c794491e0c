"""Finds the SQL in a reply, as people and language models write it."""

import re

_LANGUAGE = r"(?:(?:sql|duckdb|postgres(?:ql)?|sqlite|mysql|text|json)\b|[\w+-]*(?=[ \t]*\r?\n))"
_FENCE = re.compile(
    rf"(```+|~~~+)[ \t]*(?:(?!select|from|with){_LANGUAGE})?(.*?)(?:\1|\Z)", re.I | re.S
)
# Statements that write are here too, so that they are refused as SQL and not as gibberish.
_VERBS = (
    "select|with|from|describe|desc|show|summarize|explain|pragma|values|table|pivot|unpivot|call|"
    "insert|update|delete|merge|create|drop|alter|truncate|copy|export|import|attach|detach|use|"
    "install|load|set|reset|begin|commit|rollback|checkpoint|vacuum|analyze|prepare|execute"
)
_LABEL = re.compile(r"(?:sql|query)(?:\s*:|\s)\s*", re.I)
_OPENING = re.compile(rf"(?:[\s(]|--[^\n]*+|/\*(?>.*?\*/))*+(?:{_VERBS})\b", re.I | re.S)


def strip_fence(reply: str) -> str:
    """What a reply's first code fence holds, or else the reply without backticks around it."""
    fenced = ("```" in reply or "~~~" in reply) and _FENCE.search(reply)
    text = (fenced[2] if fenced else reply).strip()
    return text.strip("`").strip() if text.startswith("`") and text.endswith("`") else text


def find_sql(reply: str) -> str | None:
    """The SQL that a reply holds, in a code fence or bare. None if it doesn't open like SQL."""
    text = strip_fence(reply)
    if label := _LABEL.match(text):
        text = text[label.end() :]
    return text if _OPENING.match(text) else None
