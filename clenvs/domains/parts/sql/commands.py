"""The commands of a domain in which a question is answered by querying."""

from clenvs.core.env.text.reader import Reader
from clenvs.core.env.text.tools import Tool, string

QUERY = Tool("query", "Run one SQL statement that only reads.", {"sql": string("DuckDB's SQL")})
ANSWER = Tool(
    "answer",
    "Give the final answer, which ends the task.",
    {"value": string("a number, a name, or names in order with commas between them")},
)

USAGE = "Reply with one SQL statement, or with ANSWER and a value, as in: ANSWER 1049.50"

READER = Reader((QUERY, ANSWER), USAGE)
