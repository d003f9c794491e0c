"""``clenvs suite``."""

import argparse
import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from clenvs.cli import arguments, bill, report
from clenvs.cli.printing import print_json, print_shard, print_table
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.escapes import print_trace, printable

if TYPE_CHECKING:
    from clenvs.suite.dispatch import Summary


def configure(parser: arguments.Parser) -> None:
    parser.add_argument(
        "suite", metavar="SUITE", help="a TOML file, or quick, full, text, agents or continual-rl"
    )
    parser.add_argument("--out", metavar="DIR", help="the store (default: results/SUITE)")
    parser.add_argument(
        "--seeds", metavar="N", type=arguments.seeds, help="in place of the suite's"
    )
    parser.add_argument("--lanes", metavar="N", type=int, help="in place of the suite's")
    arguments.add_suite_keywords(parser)
    arguments.add_dry_run(parser)
    parser.add_argument("--json", action="store_true", help="print a dry run as one JSON object")
    parser.add_argument("--engine", choices=["local", "ray"], default="local")
    parser.add_argument("--address", help="of a Ray cluster (default: start one here)")
    arguments.add_store_options(parser)
    arguments.add_imports(parser)
    report.add_export(parser)


def execute(args: argparse.Namespace) -> int:
    from clenvs.suite.overrides import with_keywords
    from clenvs.suite.results import load
    from clenvs.suite.runner import run_suite
    from clenvs.suite.spec import read_suite

    if args.json and not args.dry_run:
        raise ConfigError("--json goes with --dry-run; --export csv writes a suite's results")
    formats = report.formats(args)
    imports = arguments.import_modules(args)
    suite = read_suite(args.suite, args.seeds, args.lanes)
    suite.imports[:0] = imports
    suite = with_keywords(suite, arguments.suite_keywords(args))
    out = args.out = args.out or Path("results", Path(args.suite).stem)
    with contextlib.redirect_stdout(sys.stderr):  # what an agent prints must not spoil the JSON
        summary = run_suite(
            suite,
            out,
            engine=args.engine,
            address=args.address,
            dry_run=args.dry_run,
            progress=True,
            **arguments.store_options(args),
        )
    args.is_stored = not (args.dry_run or args.shard or summary.failed)
    if args.dry_run:
        _print_dry_run(summary, args.json)
    elif args.shard:
        if not summary.failed:
            print_shard(args.shard, out)
    elif load(out):
        report.print_report(out, formats)
    for (env, agent), reason in summary.skipped.items():
        line = printable(f"skipped {agent} on {env}: {reason}")
        print(line, file=sys.stderr if args.json else sys.stdout)
    for (env, agent), text in summary.failed.items():
        lines = [*text.rstrip().split("\n"), f"clenvs: {agent} failed on {env}"]
        print_trace(lines)
    return 1 if summary.failed else 0


def _print_dry_run(summary: "Summary", as_json: bool) -> None:
    from clenvs.suite.bill.forecast import billed_envs, forecast

    with contextlib.redirect_stdout(sys.stderr):
        found = forecast(summary.backlogs, envs := billed_envs(summary.backlogs))
    if as_json:
        print_json(found)
        return
    work = {(env, f"try {agent}"): count for (env, agent), count in summary.tuning.items()}
    rows = [[*key, f"{count:,}"] for key, count in (work | summary.missing).items()]
    print_table(["environment", "agent", "lifetimes to play"], rows, right=[2])
    if envs:
        print()
        bill.print_forecast(found)
