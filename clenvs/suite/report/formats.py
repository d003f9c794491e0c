"""A board as a table: its columns and cells, and their CSV, Markdown and LaTeX."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from clenvs import moved
from clenvs.core.config.escapes import printable
from clenvs.evaluation.stats import metrics
from clenvs.evaluation.stats.intervals import Estimate
from clenvs.suite.report import latex
from clenvs.suite.report.leaderboard import COSTS, Board, Entry, sign

METRICS = [*metrics.FORMULAS, "normalized_reward_iqm", "normalized_gain_iqm", *COSTS]

#: What every legend says of ``=``.
SHARED_RANKS = (
    "An agent shares a rank (=) unless the best agent of that rank beats it, "
    "so two agents of one rank may still differ."
)
#: What the legend of the leads says of ``*``.
CLEAR_LEADS = "* marks a lead whose interval excludes 0"

#: The thresholds at which a table shows the performance profile.
_TABULATED = (-1, 0, 0.25, 0.5, 0.75, 1)
#: The metrics that a preset is made to show.
_BESIDE = {"long": ["normalized_early_reward", "normalized_late_reward"], "revisits": ["recall"]}
#: How a cell begins that a spreadsheet would run, or that already looks guarded against that.
_FORMULA = re.compile(r"['\s]*[-=+@\uff0d\uff1d\uff0b\uff20]")


class Table(NamedTuple):
    """A header and rows of text. The first two columns are words."""

    title: str
    subtitle: str
    lines: list[list[str]]
    legend: str = "Means with 95% intervals"
    #: Whether the other columns are numbers with their intervals, and not words too.
    has_estimates: bool = True


def columns(board: Board) -> list[str]:
    """The metrics that a board shows, the ranking one first."""
    wanted = [board.ranked_by, *([] if board.terms else ["normalized_reward"])]
    wanted += _BESIDE.get(board.terms.schedule.name, []) if board.terms else []
    wanted += ["normalized_gain", "forgetting"]
    wanted += [] if board.has("normalized_gain") else ["gain"]
    is_timed = board.cost == "seconds"
    wanted += ["seconds", *(["cpu_seconds", "steps"] if is_timed else ["tokens", "dollars"])]
    return [metric for metric in dict.fromkeys(wanted) if board.has(metric)]


def further_columns(board: Board) -> list[str]:
    """The metrics that a board has besides."""
    return [each for each in METRICS if board.has(each) and each not in columns(board)]


def without_intervals(board: Board) -> set[str]:
    """The metrics whose columns need no room for an interval."""
    found = (each for entry in board.entries for each in entry.metrics.items())
    return {*METRICS} - {name for name, each in found if each and interval(each, name)}


def heading(metric: str) -> str:
    if metric in COSTS:
        return f"{metric.replace('_', ' ').replace('cpu', 'CPU')} a lifetime"
    if metric == "normalized_reward_iqm":
        return "interquartile mean"
    return metric.replace("_iqm", " (IQM)").replace("_", " ")


def number(value: float, metric: str) -> str:
    if metric not in COSTS:
        return f"{value:z.3f}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def env_heading(label: str) -> str:
    """``Poker`` for ``CL/Poker-v0``. A label of the user's stays as it is."""
    return re.sub(r"^CL/(\w+)-v\d+", r"\1", label)


def env_headings(labels: Iterable[str]) -> list[str]:
    """Each ``env_heading``, or the whole label where two would have the same."""
    brief = {label: env_heading(label) for label in labels}
    names = [*brief.values()]
    return [label if names.count(name) > 1 else name for label, name in brief.items()]


def interval(estimate: Estimate, metric: str) -> str:
    """Empty for one lifetime, and for a metric that is the same in all."""
    _, low, high = estimate
    if low is None or high is None or math.isclose(low, high, abs_tol=1e-12):
        return ""
    return f"[{number(low, metric)}, {number(high, metric)}]"


def tables(board: Board) -> Iterator[Table]:
    """A board's metrics. An overall board also has its environments side by side."""
    shown, mean = columns(board), "normalized_reward"
    lines = [["rank", "agent", *map(heading, shown), "worlds"]]
    for entry in board.entries:
        cells = (_cell(entry.metrics.get(metric), metric) for metric in shown)
        lines.append([*_names(entry), *cells, str(entry.worlds)])
    kinds = "Means" if board.terms else "The interquartile mean, and means,"
    yield Table(board.title, board.subtitle, lines, f"{kinds} with 95% intervals")

    if envs := board.entries[0].by_env:
        lines = [["rank", "agent", *env_headings(envs), "overall"]]
        for entry in board.entries:
            estimates = [*entry.by_env.values(), entry.metrics.get(mean)]
            lines.append([*_names(entry), *(_cell(each, mean) for each in estimates)])
        yield Table("Normalized reward by environment", board.subtitle, lines)


def comparison_tables(board: Board) -> Iterator[Table]:
    """An overall board's performance profile and probabilities of improvement; or for an
    environment, the leads over the published results, and the tuning.
    """
    if profiled := [entry for entry in board.entries if entry.profile]:
        lines = [["rank", "agent", *(f"above {threshold}" for threshold in _TABULATED)]]
        for entry in profiled:
            lines.append([*_names(entry), *(_cell(entry.profile[at], "") for at in _TABULATED)])
        legend = "The share of lifetimes that score above each threshold, with 95% intervals"
        yield Table("Performance profile", board.subtitle, lines, legend)

    if agents := list(dict.fromkeys(agent for agent, _ in board.improvements)):
        lines = [["rank", "agent", *(f"over {agent}" for agent in agents)]]
        for entry in (entry for entry in board.entries if entry.agent in agents):
            chances = (board.improvements.get((entry.agent, other)) for other in agents)
            lines.append([*_names(entry), *(_cell(chance, "") for chance in chances)])
        legend = "The chance that a lifetime scores above one of the other's, with 95% intervals"
        yield Table("Probability of improvement", board.subtitle, lines, legend)

    if agents := list(dict.fromkeys(agent for agent, _ in board.leads)):
        lines = [["rank", "agent", *(f"lead of {agent}" for agent in agents)]]
        for entry in (entry for entry in board.entries if (agents[0], entry.agent) in board.leads):
            leads = (board.leads[agent, entry.agent] for agent in agents)
            lines.append([*_names(entry), *(_cell(x, "") + "*" * abs(sign(x)) for x in leads)])
        legend = f"Differences in {heading(board.ranked_by)}, paired by world, with 95% intervals"
        legend += f"; {CLEAR_LEADS}"
        yield Table(f"{board.title}: beside the published results", board.subtitle, lines, legend)

    if any(entry.tuning for entry in board.entries if not entry.is_published):
        lines = [["rank", "agent", "tries", "training worlds", "winner"]]
        for entry in board.entries:
            if (entry.rank or entry.tuning) and not entry.is_published:
                lines.append([*_names(entry), *_tuning_cells(entry.tuning)])
        legend = "The best of each agent's tries on the training split"
        yield Table(f"{board.title}: tuning", board.subtitle, lines, legend, has_estimates=False)


def _tuning_cells(tuning: dict[str, Any] | None) -> list[str]:
    if tuning is None:
        return ["untuned", "-", "-"]

    def spelled(value: Any) -> str:
        if isinstance(value, dict):
            return ",".join(
                spelled(v) if k == "name" else f"{k}={spelled(v)}" for k, v in value.items()
            )
        return "+".join(map(spelled, value)) if isinstance(value, list) else str(value)

    tries = tuning["tries"]
    return [str(len(tries)), str(tuning["worlds"]), spelled(tries[tuning["winner"]])]


def standings(board: Board) -> list[str]:
    """A sentence on how each of the store's agents did among the published ones, if any."""
    ranked = [entry for entry in board.entries if entry.rank]
    rivals, lines = sum(entry.is_published for entry in ranked), []
    for entry in filter(board.stands_out, board.entries):
        line = f"{_names(entry)[1]} "
        line += f"ranks {entry.rank} of {len(ranked)}" if entry.rank else "has no rank"
        if entry.rank and rivals:
            line += f", beats {entry.wins} of {rivals} published method{'s' * (rivals > 1)}"
            line += f", and is beaten by {entry.losses}"
        lines.append(line)
    return lines


def legend(boards: list[Board]) -> list[str]:
    """The sentences that explain the tables' marks."""
    leads = [f"{CLEAR_LEADS}."] * any(board.leads for board in boards)
    return ["Brackets hold 95% intervals.", SHARED_RANKS, *leads]


def warnings(boards: list[Board]) -> list[str]:
    """The reasons for the marks."""
    entries = ((board.title, entry) for board in boards if board.terms for entry in board.entries)
    return [f"on {env}, {text}" for env, entry in entries for text in entry.warnings]


def as_csv(boards: list[Board]) -> str:
    """Every metric of every board at full precision, with a column for each limit."""
    names = [f"{metric}{part}" for metric in METRICS for part in ("", "_low", "_high")]
    rows: list[list[Any]] = [
        ["env", "terms", "rank", "agent", "note", "worlds", *names, "warnings"]
    ]
    for board in boards:
        for entry in board.entries:
            about = board.title, board.subtitle, entry.rank, entry.agent, entry.note, entry.worlds
            values = [part for each in METRICS for part in entry.metrics.get(each) or [None] * 3]
            rows.append([*about, *values, "; ".join(entry.warnings)])
    return _csv(rows)


def profiles_as_csv(boards: list[Board]) -> str:
    """A row for each threshold of each agent's performance profile."""
    rows = [
        [board.subtitle, entry.agent, threshold, *share, "; ".join(entry.warnings)]
        for board in boards
        for entry in board.entries
        for threshold, share in entry.profile.items()
    ]
    return _csv([["terms", "agent", "threshold", "share", "low", "high", "warnings"], *rows])


def improvements_as_csv(boards: list[Board]) -> str:
    """A row for each ordered pair of the agents that were compared."""

    def of(board: Board, pair: tuple[str, str]) -> str:
        return "; ".join(text for e in board.entries if e.agent in pair for text in e.warnings)

    rows = [
        [board.subtitle, *pair, *(chance or [None] * 3), of(board, pair)]
        for board in boards
        for pair, chance in board.improvements.items()
    ]
    return _csv([["terms", "agent", "over", "probability", "low", "high", "warnings"], *rows])


def as_markdown(boards: list[Board]) -> str:
    """A section for each table."""

    def escaped(text: str) -> str:
        text = re.sub(r"([\\`*_<>|&$~#]|\](?=[(\[]))", r"\\\1", printable(text))
        return re.sub(r"(?<= ) ", "&nbsp;", text)

    found = (table for board in boards for table in (*tables(board), *comparison_tables(board)))
    parts = []
    for title, subtitle, lines, *_ in found:
        header, *rows = ([escaped(each) for each in line] for line in lines)
        rule = ["---", "---", *["---:"] * (len(header) - 2)]
        body = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        parts.append(f"## {escaped(title)}\n\n{escaped(subtitle)}\n\n{body}\n")
    parts.append(escaped(" ".join(legend(boards))) + "\n")
    if reasons := "".join(f"- {escaped(text)}\n" for text in warnings(boards)):
        parts.append(f"## Results that may be wrong\n\n{reasons}")
    return "\n".join(parts)


def as_latex(boards: list[Board]) -> str:
    """A float for each table, labelled ``tab:clenvs-1`` and so on."""
    found = [table for board in boards for table in tables(board)]
    # These come last, so the labels that a paper already cites keep their numbers.
    found += [table for board in boards for table in comparison_tables(board)]
    numbered = enumerate(found, 1)
    return latex.document([part for at, table in numbered for part in _latex_floats(table, at)])


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def _csv_cell(value: Any) -> Any:
    """A spreadsheet takes what follows an apostrophe for text. Numbers stay numbers."""
    if not isinstance(value, str):
        return value
    return "'" * bool(_FORMULA.match(value)) + printable(value)


def _names(entry: Entry) -> list[str]:
    return [entry.rank, f"{entry.agent} ({entry.remarks})" if entry.remarks else entry.agent]


def _cell(estimate: Estimate | None, metric: str) -> str:
    if estimate is None:
        return "-"
    return f"{number(estimate.mean, metric)} {interval(estimate, metric)}".strip()


def _latex_floats(table: Table, number: int) -> Iterator[str]:
    header, *rows = table.lines
    rest = latex.estimate if table.has_estimates else partial(latex.wrapped, side="r")
    name, legend = latex.text(f"{table.title} ({table.subtitle})"), table.legend.replace("%", r"\%")
    return latex.floats(
        f"{name}. {legend}. {SHARED_RANKS}",
        f"tab:clenvs-{number}",
        [latex.wrapped(name, is_header=True, side="r") for name in header],
        [[*map(latex.wrapped, row[:2]), *map(rest, row[2:])] for row in rows],
    )


__getattr__ = moved.forwarding(__name__)
