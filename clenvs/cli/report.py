"""``clenvs report``."""

import argparse
import os
from collections.abc import Collection

from clenvs.cli import arguments
from clenvs.cli.printing import print_table, print_warnings


def configure(parser: arguments.Parser) -> None:
    parser.add_argument("store", metavar="DIR", help="the folder that a suite or run wrote")
    add_export(parser)


def add_export(parser: arguments.Parser) -> None:
    about = "also write tables (csv, md, tex) and plots (pdf, png), or all, in DIR/export"
    parser.add_argument("--export", metavar="F,F", action="append", default=[], help=about)


def formats(args: argparse.Namespace) -> set[str]:
    from clenvs.suite.report.writer import export_formats

    return export_formats([name.strip() for names in args.export for name in names.split(",")])


def execute(args: argparse.Namespace) -> None:
    print_report(args.store, formats(args))


def print_report(folder: str | os.PathLike[str], export: Collection[str]) -> None:
    from clenvs.suite.report.formats import comparison_tables, tables, warnings
    from clenvs.suite.report.writer import write_report

    report = write_report(folder, export)
    for board in sorted(report.boards, key=lambda board: board.terms is None):  # overall comes last
        for title, subtitle, (header, *rows), _ in (*comparison_tables(board), next(tables(board))):
            print(f"\n{title} ({subtitle})")
            print_table(header, rows, right=range(2, len(header)))
    print("\nBrackets hold 95% intervals, and = marks agents that can't be told apart.")
    print_warnings(warnings(report.boards))
    for env, agent in report.failures:
        print(f"{agent} failed on {env}: the report has its traceback")
    if export:
        print(f"exports: {report.files[0].parent}")
    print(f"report: {report.files[-1]}")
