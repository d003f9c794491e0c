"""``clenvs report``."""

import argparse
import os
import sys
from collections.abc import Collection

from clenvs.cli import arguments
from clenvs.cli.printing import print_table, print_warnings
from clenvs.core.config.escapes import printable


def configure(parser: arguments.Parser) -> None:
    parser.add_argument("store", metavar="DIR", help="the folder that a suite or run wrote")
    about = "write the report and the exports in this folder, and nothing in DIR"
    parser.add_argument("--to", metavar="FOLDER", help=about)
    add_export(parser)


def add_export(parser: arguments.Parser) -> None:
    about = "also write tables (csv, md, tex) and plots (pdf, png), or all, in DIR/export"
    parser.add_argument("--export", metavar="F,F", action="append", default=[], help=about)


def formats(args: argparse.Namespace) -> set[str]:
    from clenvs.suite.report.writer import export_formats

    return export_formats([name.strip() for names in args.export for name in names.split(",")])


def execute(args: argparse.Namespace) -> None:
    print_report(args.store, formats(args), args.to)


def print_report(
    folder: str | os.PathLike[str],
    export: Collection[str],
    to: str | os.PathLike[str] | None = None,
) -> None:
    """Print the leaderboard first, so that it is there even if no file can be written."""
    from clenvs.suite.report.formats import comparison_tables, legend, standings, tables, warnings
    from clenvs.suite.report.writer import read_boards, write_files

    results, boards = read_boards(folder)
    for board in sorted(boards, key=lambda board: board.terms is None):  # overall comes last
        for table in (*comparison_tables(board), next(tables(board))):
            header, *rows = table.lines
            print("\n" + printable(f"{table.title} ({table.subtitle})"))
            print_table(header, rows, right=range(2, len(header)))
    print("", *legend(boards), sep="\n")
    if summary := [f"{board.title}: {line}" for board in boards for line in standings(board)]:
        print("", *map(printable, summary), "", sep="\n")
    print_warnings(warnings(boards))
    for env, agent in results.failures:
        print(printable(f"{agent} failed on {env}: the report has its traceback"))
    sys.stdout.flush()
    *exports, page = write_files(results, boards, export, to)
    if exports:
        print(f"exports: {exports[0].parent}")
    print(f"report: {page}")
