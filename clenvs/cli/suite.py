"""``clenvs suite``."""

import argparse
import sys
from pathlib import Path

from clenvs.cli import arguments, report
from clenvs.cli.printing import print_table


def configure(parser: arguments.Parser) -> None:
    parser.add_argument(
        "suite", metavar="SUITE", help="a TOML file, or quick, full, text or continual-rl"
    )
    parser.add_argument("--out", metavar="DIR", help="the store (default: results/SUITE)")
    parser.add_argument(
        "--seeds", metavar="N", type=arguments.value, help="in place of the suite's"
    )
    parser.add_argument("--lanes", metavar="N", type=int, help="in place of the suite's")
    parser.add_argument("--dry-run", action="store_true", help="check the suite and list the work")
    parser.add_argument("--engine", choices=["local", "ray"], default="local")
    parser.add_argument("--address", help="of a Ray cluster (default: start one here)")
    arguments.add_store_options(parser)
    arguments.add_imports(parser)
    report.add_export(parser)


def execute(args: argparse.Namespace) -> int:
    from clenvs.suite.results import load
    from clenvs.suite.runner import run_suite
    from clenvs.suite.spec import read_suite

    formats = report.formats(args)
    imports = arguments.import_modules(args)
    suite = read_suite(args.suite, args.seeds, args.lanes)
    suite.imports[:0] = imports
    out = args.out = args.out or Path("results", Path(args.suite).stem)
    summary = run_suite(
        suite,
        out,
        engine=args.engine,
        address=args.address,
        dry_run=args.dry_run,
        progress=True,
        **arguments.store_options(args),
    )
    if args.dry_run:
        work = {(env, f"try {agent}"): count for (env, agent), count in summary.tuning.items()}
        rows = [[*key, f"{count:,}"] for key, count in (work | summary.missing).items()]
        print_table(["environment", "agent", "lifetimes to play"], rows, right=[2])
    elif load(out):
        report.print_report(out, formats)
    for (env, agent), reason in summary.skipped.items():
        print(f"skipped {agent} on {env}: {reason}")
    for (env, agent), text in summary.failed.items():
        print(f"{text.rstrip()}\nclenvs: {agent} failed on {env}", file=sys.stderr)
    return 1 if summary.failed else 0
