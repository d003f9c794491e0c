"""A board as a table: its columns and cells, and their CSV, Markdown and LaTeX."""

import csv
import io
import re

from clenvs.evaluation import metrics
from clenvs.evaluation.intervals import Estimate
from clenvs.suite.report.leaderboard import COSTS, Board, Entry

FIGURES = [*metrics.FORMULAS, "normalized_reward_iqm", "normalized_gain_iqm", *COSTS]

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # or LaTeX takes it for an option of the \\ before it
    **{character: f"\\{character}" for character in "&%$#_{}"},
}


def columns(board: Board) -> list[str]:
    """The figures that a board shows, the ranking one first."""
    wanted = [board.ranked_by, "normalized_reward_iqm", "normalized_gain", "forgetting"]
    wanted += [] if board.has("normalized_gain") else ["gain"]
    wanted += ["seconds", *(["steps"] if board.cost == "seconds" else ["tokens", "dollars"])]
    return [figure for figure in dict.fromkeys(wanted) if board.has(figure)]


def further_columns(board: Board) -> list[str]:
    """The figures that a board has besides."""
    return [each for each in FIGURES if board.has(each) and each not in columns(board)]


def heading(figure: str) -> str:
    if figure in COSTS:
        return f"{figure.replace('_', ' ')} a lifetime"
    return "interquartile mean" if figure == "normalized_reward_iqm" else figure.replace("_", " ")


def number(value: float, figure: str) -> str:
    if figure not in COSTS:
        return f"{value:z.3f}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def interval(estimate: Estimate, figure: str) -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    return f"[{number(estimate.low, figure)}, {number(estimate.high, figure)}]"


def cell(entry: Entry, figure: str) -> str:
    estimate = entry.figures.get(figure)
    return (
        f"{number(estimate.mean, figure)} {interval(estimate, figure)}".strip() if estimate else "-"
    )


def text_table(board: Board) -> list[list[str]]:
    """The header and the rows, as text."""
    shown = columns(board)
    rows = [["rank", "agent", *map(heading, shown), "worlds"]]
    for entry in board.entries:
        agent = f"{entry.agent} ({entry.note})" if entry.note else entry.agent
        rows.append([entry.rank, agent, *(cell(entry, each) for each in shown), str(entry.worlds)])
    return rows


def as_csv(boards: list[Board]) -> str:
    """Every figure of every board at full precision, with a column for each limit."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    names = [f"{figure}{part}" for figure in FIGURES for part in ("", "_low", "_high")]
    writer.writerow(["env", "terms", "rank", "agent", "note", "worlds", *names])
    for board in boards:
        for entry in board.entries:
            values = [part for each in FIGURES for part in entry.figures.get(each) or [None] * 3]
            writer.writerow(
                [
                    board.title,
                    board.subtitle,
                    entry.rank,
                    entry.agent,
                    entry.note,
                    entry.worlds,
                    *values,
                ]
            )
    return text.getvalue()


def as_markdown(boards: list[Board]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_<>|&$~]|\](?=[(\[]))", r"\\\1", " ".join(text.split()))

    parts = []
    for board in boards:
        header, *rows = ([escaped(each) for each in row] for row in text_table(board))
        rule = ["---", "---", *["---:"] * (len(header) - 2)]
        lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        parts.append(f"## {escaped(board.title)}\n\n{escaped(board.subtitle)}\n\n{lines}\n")
    return "\n".join(parts)


def as_latex(boards: list[Board]) -> str:
    """A table a board. They need the packages booktabs and graphicx."""

    def escaped(text: str) -> str:
        return "".join(_LATEX.get(each, each) for each in " ".join(text.split()))

    parts = []
    for board in boards:
        table = text_table(board)
        header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in table)
        caption = f"{board.title} ({board.subtitle}). Means with 95% intervals; = marks a tie."
        lines = [
            r"\begin{table}",
            rf"\caption{{{escaped(caption)}}}",
            rf"\resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{ll{'r' * (len(table[0]) - 2)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
        parts.append("\n".join(lines) + "\n")
    return "% Needs \\usepackage{booktabs, graphicx}.\n" + "\n".join(parts)
