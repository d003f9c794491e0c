"""``clenvs audit``."""

import argparse
import contextlib
import sys

from clenvs.cli import arguments
from clenvs.cli.printing import estimate_cells, print_json, print_table
from clenvs.core.config.escapes import printable

VERDICTS = {True: "passed", False: "FAILED", None: "skipped"}


def configure(parser: arguments.Parser) -> None:
    arguments.add_environment(parser)
    arguments.add_agent(parser, default=None)


def execute(args: argparse.Namespace) -> int:
    from clenvs.evaluation.audit.checks import audit

    with contextlib.redirect_stdout(sys.stderr):
        found = audit(
            args.env,
            args.agent,
            args.seeds,
            env_kwargs=arguments.env_kwargs(args),
            agent_kwargs=arguments.agent_kwargs(args),
            progress=True,
        )
    if args.json:
        print_json(found.to_dict())
    else:
        print(printable(f"{found.terms}, with {found.agent} in {found.worlds:,} worlds") + "\n")
        rows = []
        for name, check in found.checks.items():
            rows.append([name, VERDICTS[check.passed], "", ""])
            for claim in check.claims:
                cells = ["", claim.skipped] if claim.skipped else estimate_cells(claim.estimate)
                verdict = "" if claim.passed else VERDICTS[claim.passed]
                rows.append([f"  {claim.text}", verdict, *cells])
        print_table(["check", "", "mean", "95% interval"], rows, right=[2, 3])
    return 1 if found.failed else 0
