"""Reads an answer that is a table: a row of numbers for each name."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.env.text import values
from clenvs.core.env.text.markdown import Line
from clenvs.core.env.text.reader import Certainty, Move, Reader, lines_of
from clenvs.core.env.text.tools import Call, NotUnderstoodError, Tool, quoted
from clenvs.domains.parts.one_step.row_words import REST, Row, RowWords
from clenvs.domains.parts.sql import replies

_KEYWORD = re.compile(
    r"(?:^\W*(?i:(?:(?:here is |here's )?(?:my|the) )?(?:final )?answer(?: is)?)|(?<=[.:] )ANSWER)"
    r"(?: ?[:=]|$| (?=\W*(?:[A-Za-z]\d|(?i:rest|pooled)\b))) *"
)
_PLAIN_ROW = re.compile(rf"(\w+):((?: {values.DECIMAL})+)")
_POOLED = re.compile(r"\W*pooled\W*", re.IGNORECASE)
_ORDINAL = re.compile(r"\d+")


class RowReader(Reader):
    """One SQL statement, or the answer's rows: as lines, as a Markdown table or as JSON.

    Names are a letter and a number. A row has one of ``counts`` numbers, and a single number fills
    its row. ``rest`` stands for every name that has no row. With ``shares``, 64% is 0.64 and
    ``pooled`` is an answer without rows.
    """

    def __init__(
        self, names: Sequence[str], counts: Sequence[int], about: str, usage: str, shares: bool
    ) -> None:
        numbers = {"type": "array", "items": {"type": "number"}, "description": about}
        row = {"name": {"type": "string", "enum": [*names, REST]}, "values": numbers}
        items = {"type": "object", "properties": row, "required": list(row)}
        self.answer = Tool(
            "answer",
            f'Give the final answer, which ends the task. "{REST}" stands for names without a row.',
            {"rows": {"type": "array", "items": items | {"additionalProperties": False}}},
        )
        super().__init__((replies.QUERY, self.answer), usage)
        self.names, self.counts, self.words = names, counts, RowWords(names, counts, shares)

    def table(self, call: Call) -> Array:
        """An answer's numbers, names by columns. NaN where it gives none."""
        rows = self._by_name([Row(row["name"], row["values"]) for row in call.arguments["rows"]])
        table = np.full((len(self.names), max(self.counts)), np.nan)
        for index, name in enumerate(self.names):
            table[index] = rows.get(name, rows.get(REST, np.nan))
        return table

    def moves(self, lines: list[Line]) -> list[Move]:
        if rows := self._plain_rows(lines):
            return [Move(self._call(rows), 0, len(lines) - 1)]
        found = list(replies.queries(lines))
        taken = lines_of(found)
        texts = {n: x.text for n, x in enumerate(lines) if x.source and n not in taken}
        keywords = {n: word for n, text in texts.items() if (word := _KEYWORD.search(text))}
        texts |= {n: texts[n][word.end() :] for n, word in keywords.items()}
        if keywords:  # what comes before it is reasoning
            below = {n: text for n, text in texts.items() if n >= min(keywords) and text}
            if answer := self._answer(below, is_declared=True):
                above = (text for n, text in texts.items() if n < min(keywords))
                only_rest = [row["name"] for row in answer.call.arguments["rows"]] == [REST]
                if only_rest and any(self.words.rows(text)[0] for text in above):
                    raise NotUnderstoodError("Put every row after ANSWER.")
                return [*found, answer]
        # Beside a query, rows that are not called the answer are a thought.
        return found or [move for move in [self._answer(texts)] if move]

    def from_json(self, value: Any) -> Call | None:
        if isinstance(value, dict) and (sql := value.get("sql", value.get("query"))):
            return replies.QUERY(sql=sql)
        return self._call(rows) if (rows := self._json_rows(value)) else None

    def may_belong(self, line: Line, call: Call) -> bool:
        if call.name == replies.QUERY.name:
            return replies.goes_on(line)
        rows = {row["name"]: row["values"] for row in call.arguments["rows"]}
        return self.words.may_add(line.text, rows, is_after=True)

    def meaning(self, call: Call) -> Any:
        return call if call.name == replies.QUERY.name else self.table(call).tobytes()

    def _plain_rows(self, lines: list[Line]) -> list[Row]:
        """The rows of an answer in exactly the stated form, which is read several times faster."""
        found = [_PLAIN_ROW.fullmatch(line.raw) for line in lines[1:]]
        if lines[0].raw != "ANSWER" or not all(row and row[1] in self.names for row in found):
            return []
        rows = [Row(row[1], list(map(float, row[2].split()))) for row in found if row]
        return list(itertools.starmap(Row, self._by_name(rows).items()))

    def _answer(self, texts: dict[int, str], is_declared: bool = False) -> Move | None:
        """The rows in some lines. Those before the last row that are no rows are checked here."""
        if self.words.shares and texts and _POOLED.fullmatch(texts[min(texts)]):
            return Move(self._call([]), min(texts), min(texts))
        rows: list[Row] = []
        prose: dict[int, str] = {}
        first, last, remark = None, 0, ""
        for number, end, text in self.words.joined(texts):
            own, rest = self.words.rows(text)
            prose[number] = rest
            if own:
                first, last, remark = number if first is None else first, end, rest
                rows += own
        if first is None:
            return None
        whole = "".join(text for n, text in texts.items() if n <= last or not text.strip("]}, "))
        if whole.count("{") + whole.count("[") > whole.count("}") + whole.count("]"):
            raise NotUnderstoodError("A bracket is never closed, so the answer may be cut off.")
        given = self._by_name(rows)
        for number, text in prose.items():
            if number < last and self.words.may_add(text, given, is_declared or number >= first):
                raise NotUnderstoodError(f"{quoted(text)} can't be read as a row.")
        certainty = Certainty.DECLARED if is_declared else Certainty.LIKELY
        return Move(self._call(rows), first, last, certainty, remark)

    def _by_name(self, rows: list[Row]) -> dict[str, list[float]]:
        given: dict[str, list[float]] = {}
        for name, numbers in rows:
            if len(numbers) not in self.counts:
                needed = max(self.counts)
                raise NotUnderstoodError(f"{name} needs {needed} numbers, not {len(numbers)}.")
            if given.setdefault(name, numbers) != numbers:
                raise NotUnderstoodError(f"{name} has two rows that differ.")
        return given

    def _call(self, rows: list[Row]) -> Call:
        return self.answer(rows=[{"name": name, "values": numbers} for name, numbers in rows])

    def _json_rows(self, value: Any) -> list[Row]:
        """Rows under their names as keys, or as records with a name in them, at any depth."""
        if isinstance(value, list):
            return [row for each in value for row in self._json_rows(each)]
        if not isinstance(value, dict):
            return []
        for key, each in value.items():
            if isinstance(each, str) and (names := self.words.named(each)):
                others = {k: v for k, v in value.items() if k != key and not isinstance(v, str)}
                return [Row(name, self._json_numbers(others)) for name in names]
        rows: list[Row] = []
        for key, each in value.items():
            names = self.words.named(key)
            rows += [Row(name, self._json_numbers(each)) for name in names]
            rows += [] if names else self._json_rows(each)
        strays = [k for k in value if not self.words.named(k) and re.search(r"\d|^\W+$", k)]
        if strays and any(map(self.words.named, value)):
            raise NotUnderstoodError(f"The key {quoted(strays[0])} is no name.")
        return rows

    def _json_numbers(self, value: Any) -> list[float]:
        if isinstance(value, dict):  # its keys may be weeks or months, in any order
            keys = sorted(value, key=lambda key: list(map(int, _ORDINAL.findall(key[:40]))))
            value = [value[key] for key in keys]
        if isinstance(value, list):
            return [number for each in value for number in self._json_numbers(each)]
        numbers, rest = self.words.numbers(values.without_asides(str(value)))
        if rest or not numbers:
            raise NotUnderstoodError(f"{quoted(str(value))} is no number.")
        return numbers
