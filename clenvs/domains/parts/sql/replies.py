"""Finds the SQL in a reply, as people and language models write it."""

import re
from collections.abc import Iterator

from clenvs.core.env.text.markdown import Line, fence_at, read_lines
from clenvs.core.env.text.reader import LABEL, Certainty, Move
from clenvs.core.env.text.tools import NotUnderstoodError, Tool, string

QUERY = Tool("query", "Run one SQL statement that only reads.", {"sql": string("DuckDB's SQL")})

# Statements that write are here too, so that they are refused as SQL and not as gibberish.
_VERBS = (
    "select|with|from|describe|desc|show|summarize|explain|pragma|values|table|pivot|unpivot|call|"
    "insert|update|delete|merge|create|drop|alter|truncate|copy|export|import|attach|detach|use|"
    "install|load|set|reset|begin|commit|rollback|checkpoint|vacuum|analyze|prepare|execute"
)
_CLAUSES = (
    r"where|group +by|order +by|having|limit|offset|window|qualify|union|except|intersect|on|using|"
    r"and|or|(?:(?:left|right|inner|full|outer|cross|asof|natural|semi|anti) )*join"
)
_OPENING = re.compile(rf"(?:[\s(]|--[^\n]*+|/\*(?>.*?\*/))*+({_VERBS})\b", re.I | re.S)
#: Openings that no sentence has.
_PLAINLY = re.compile(
    r"\W*(?:select\b(?! (?:the|an?|one|which) (?!from))|"
    r"with\s+(?:recursive\s+)?\S+(?:\s*\([^()]*\))?\s+as\b|"
    r"show\s+(?:all\s+)?tables\W*$|(?:describe|summarize)\s+\S+$)",
    re.IGNORECASE,
)
_LABEL = re.compile(rf"(?:\**(?:(?:sql|query|sql query)\**(?:\s*:|\s)|{LABEL})\**\s*)+", re.I)
#: A statement at the end of a line of prose.
_IN_PROSE = re.compile(
    r"(?:[:.]|\brun) +(`+[^`]+`+|(?:SELECT|WITH|SHOW|DESCRIBE|SUMMARIZE) .*[^.])\.?$"
)
_CLAUSE = re.compile(rf"\s*(?:(?:{_CLAUSES}|{_VERBS})\b|[(),]|--|/\*)", re.IGNORECASE)
_SHOUTED_CLAUSE = re.compile(rf"(?:{_CLAUSES}|from)\b".upper().replace(r"\B", r"\b"))
_SENTENCE = re.compile(
    r"[*#> -]*(?:(?:I|[A-Z][a-z']+)(?:,? [^=]*)?[.!?:]\W*$|ANSWER\b|[Aa]nswer\W+\S)"
)
#: After a statement that could end here, these open prose or Markdown.
_NO_SQL = re.compile(r"[A-Z][a-z']|I |#|\*\*|[-*] [A-Z][a-z]* [a-z]")
_UNFINISHED = re.compile(
    rf"(?:[-+*/=<>,]|\b(?:{_CLAUSES}|select|distinct|from|as|not|describe))$", re.IGNORECASE
)
_LITERAL = re.compile(r"""'[^']*'|"[^"]*"|--.*|/\*[\s\S]*?\*/""")
#: Before a statement, or on the line after it, these say that it has been run.
_RECOUNTING = re.compile(
    r"\b(?:i ran|(?:i|query) used|(?:came|comes) from|computed (?:by|with))\b|\n(?:returned|gave)$"
)


def queries(lines: list[Line]) -> Iterator[Move]:
    """Each statement, in a code fence or bare. One that is only recounted is doubtful."""
    at, lead = 0, ""
    while at < len(lines):
        move = _fenced(lines, at) if lines[at].fence == at else _bare(lines, at)
        if move is None:
            at, lead = at + 1, lines[at].source or lead
            continue
        sequel = next((line.source for line in lines[move.last + 1 :] if line.source), "")
        around = f"{re.split('[.!?] ', lead)[-1]}\n{sequel.partition(' ')[0]}"
        is_recounted = _RECOUNTING.search(around.lower())
        yield move._replace(certainty=Certainty.DOUBTFUL) if is_recounted else move
        at, lead = move.last + 1, ""


def goes_on(line: Line) -> bool:
    """Whether a line after a statement looks like more of it."""
    is_clause = line.fence is not None and _CLAUSE.match(line.source)
    return bool(is_clause or _SHOUTED_CLAUSE.match(line.source))


def find_sql(reply: str) -> str | None:
    """The first statement that a reply holds."""
    moves = queries(_closed(reply))
    return next((move.call.arguments["sql"] for move in moves), None)


def strip_fence(reply: str) -> str:
    """What a reply's first code fence holds, or else the reply without backticks around it."""
    lines = _closed(reply)
    opening = next((line.fence for line in lines if line.fence is not None), None)
    return _unquoted(reply.strip()) if opening is None else _joined(lines, fence_at(lines, opening))


def _fenced(lines: list[Line], at: int) -> Move | None:
    span = fence_at(lines, at)
    sql = _unlabelled(_joined(lines, span))
    is_answer = re.search(r"^\W*ANSWER\b", sql, re.MULTILINE)
    if is_answer or not (_OPENING.match(sql) or (sql and lines[at].language == "sql")):
        return None
    return Move(QUERY(sql=sql), at + (not lines[at].source), span[-1])


def _bare(lines: list[Line], at: int) -> Move | None:
    source = lines[at].source
    if at and source.startswith("--") and lines[at - 1].source.startswith("--"):
        return None  # the first line of these comments has led nowhere
    opening = _unlabelled(_unquoted(_unlabelled(source)))
    if not _opens(opening) and (ending := _IN_PROSE.search(source)):
        opening = _unquoted(ending[1])
    if not _opens(opening) or (lines[at].fence is not None and lines[at].language == "python"):
        return None
    last = _last_line(lines, at, opening) if source.endswith(opening) else at
    sql = _unquoted("\n".join([opening, *(line.raw for line in lines[at + 1 : last + 1])]).strip())
    if not (verb := _OPENING.match(sql)):
        return None
    is_plain = verb[1].isupper() or _PLAINLY.match(sql, verb.start(1)) or sql.endswith(";")
    is_sentence = verb[1].istitle() and not re.search(r"=|\blimit \d", sql, re.IGNORECASE)
    if not is_plain and (is_sentence or re.search(r"[.!?:]$", opening)):
        return None
    certainty = Certainty.DECLARED if is_plain else Certainty.DOUBTFUL
    return Move(QUERY(sql=sql), at, last, certainty)


def _last_line(lines: list[Line], at: int, opening: str) -> int:
    """Where a bare statement ends. In doubt it goes on: an error is seen, and a lost filter not."""
    code, last = "", at
    for n in range(at, len(lines)):
        text = opening if n == at else lines[n].raw
        if lines[n].fence != lines[at].fence or code.endswith(";"):
            break
        if not text.strip() or (text.lstrip().startswith("--") and not _is_quoting(code)):
            continue
        is_inside = code.count("(") > code.count(")") or _is_quoting(code)
        if code and not is_inside and not _UNFINISHED.search(code[-30:]):
            is_followed = n + 1 < len(lines) and _SHOUTED_CLAUSE.match(lines[n + 1].raw)
            is_prose = _NO_SQL.match(text) and not _CLAUSE.match(text) and not is_followed
            if is_prose or _SENTENCE.match(text):
                break
        code, last = _LITERAL.sub(_blank, f"{code}\n{text}").strip(), n
    return last


def _blank(literal: re.Match[str]) -> str:
    return "x" if literal[0][0] in "'\"" else ""


def _is_quoting(code: str) -> bool:
    return "'" in code or '"' in code or "/*" in code


def _opens(text: str) -> bool:
    is_prose = re.match(r"[A-Z][a-z].*[.!?:]$", text)
    return not is_prose and bool(_OPENING.match(text.lstrip("`")) or re.match(r"--|/\*|\($", text))


def _joined(lines: list[Line], span: range) -> str:
    return "\n".join(lines[n].raw for n in span).strip()


def _unlabelled(text: str) -> str:
    return text[label.end() :] if (label := _LABEL.match(text)) else text


def _unquoted(text: str) -> str:
    found = re.fullmatch(r"(`+|\*\*)(.+)\1\.?", text, re.DOTALL)
    return found[2].strip() if found else text


def _closed(reply: str) -> list[Line]:
    for ending in ("", "\n```", "\n~~~"):
        try:
            return read_lines(reply + ending)
        except NotUnderstoodError:
            continue
    return []
