"""Writes a store's report: one HTML page that works offline, and exports for a paper."""

import base64
import io
import os
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import jinja2
import matplotlib
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.escapes import printable
from clenvs.core.config.files import require_writable, user_path
from clenvs.evaluation.stats import metrics
from clenvs.suite.disk import slug, write_atomically
from clenvs.suite.report import formats
from clenvs.suite.report.charts import charts
from clenvs.suite.report.leaderboard import COMPARED, Board, make_boards
from clenvs.suite.report.viewer import text_runs
from clenvs.suite.results import Results, load
from clenvs.version import __version__

TABLE_FORMATS = {"csv": formats.as_csv, "md": formats.as_markdown, "tex": formats.as_latex}
PLOT_FORMATS = ("pdf", "png")
#: The page shows the first worlds of each text run, up to so many characters in all.
TRANSCRIPT_WORLDS, TRANSCRIPT_CHARACTERS = 2, 20_000_000

_SPELLINGS = {"markdown": "md", "latex": "tex"}


class Report(NamedTuple):
    """The boards, the pairs that failed, and the files written, the page last."""

    boards: list[Board]
    failures: dict[tuple[str, str], str]
    files: list[Path]


def export_formats(names: Collection[str]) -> set[str]:
    """The formats that these names mean."""
    known = [*TABLE_FORMATS, *PLOT_FORMATS]
    chosen = {checks.one_of("export format", name, [*known, *_SPELLINGS, "all"]) for name in names}
    return set(known) if "all" in chosen else {_SPELLINGS.get(name, name) for name in chosen}


def write_report(
    folder: str | os.PathLike[str],
    export: Collection[str] = (),
    to: str | os.PathLike[str] | None = None,
) -> Report:
    """Write a store's ``report.html``, and the ``export`` formats in a folder ``export``.

    Both go into the store, or into the folder ``to``.
    """
    wanted = export_formats(export)
    results, boards = read_boards(folder)
    return Report(boards, results.failures, write_files(results, boards, wanted, to))


def read_boards(folder: str | os.PathLike[str]) -> tuple[Results, list[Board]]:
    """A store's results and their boards. This writes nothing."""
    results = load(folder)
    if not (boards := make_boards(results)):
        raise ConfigError(f"{results.store.folder} has no finished result yet")
    return results, boards


def write_files(
    results: Results,
    boards: list[Board],
    export: Collection[str],
    to: str | os.PathLike[str] | None,
) -> list[Path]:
    """Write the exports and the page. Returns their paths, the page's last."""
    wanted, home = export_formats(export), user_path(results.store.folder if to is None else to)
    page, exports = home / "report.html", home / "export"
    try:
        require_writable(page)
        if wanted:
            require_writable(exports / "leaderboard")
    except ConfigError as error:
        raise ConfigError(f"{error}; clenvs report --to FOLDER writes elsewhere") from None
    agents = list(dict.fromkeys(entry.agent for board in boards for entry in board.entries))
    files = {exports / name: content for name, content in _exports(boards, agents, wanted)}
    files[page] = _page(results, boards, agents)
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)


def _exports(
    boards: list[Board], agents: list[str], wanted: set[str]
) -> Iterator[tuple[str, bytes]]:
    for name, render in TABLE_FORMATS.items():
        if name in wanted:
            yield f"leaderboard.{name}", render(boards).encode()
    if "csv" in wanted and any(board.terms is None for board in boards):
        yield "profile.csv", formats.profiles_as_csv(boards).encode()
        yield "improvement.csv", formats.improvements_as_csv(boards).encode()
    suffixes = wanted.intersection(PLOT_FORMATS)
    for board in boards if suffixes else ():
        stem = slug(printable(board.title if board.terms else f"{board.title} {board.subtitle}"))
        for name, figure in charts(board, agents):
            for suffix in suffixes:
                yield f"{stem}-{name}.{suffix}", _saved(figure, suffix)


def _page(results: Results, boards: list[Board], agents: list[str]) -> bytes:
    with warnings.catch_warnings():
        # In the page, the browser sets the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        pictures = [
            {
                name: base64.b64encode(_as_svg(figure)).decode()
                for name, figure in charts(board, agents, in_browser=True)
            }
            for board in boards
        ]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("clenvs.suite", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,  # not Markup
    )
    page = pages.get_template("page.html").render(
        name=results.store.folder.resolve().name,
        version=__version__,
        sections=list(zip(boards, pictures, strict=True)),
        formats=formats,
        formulas=metrics.FORMULAS,
        compared=COMPARED,
        failures=results.failures,
        transcripts=text_runs(results, boards, TRANSCRIPT_WORLDS, TRANSCRIPT_CHARACTERS),
    )
    return page.encode(errors="replace")


def _saved(figure: Figure, suffix: str) -> bytes:
    content = io.BytesIO()
    # Venues ask for TrueType in a PDF.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(content, format=suffix, dpi=200)
    return content.getvalue()


def _as_svg(figure: Figure) -> bytes:
    """Not by ``savefig``, which draws a figure twice."""
    content, figure.dpi = io.BytesIO(), 200
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        FigureCanvasSVG(figure).print_svg(content)
    return content.getvalue()
