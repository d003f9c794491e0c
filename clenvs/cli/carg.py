"""``clenvs carg``."""

import argparse
import contextlib
import sys
from typing import TYPE_CHECKING

from clenvs.cli import arguments
from clenvs.cli.printing import estimate_cells, print_json, print_table
from clenvs.core.config.escapes import printable

if TYPE_CHECKING:
    from clenvs.evaluation.certificates.carg import Gaps


def configure(parser: arguments.Parser) -> None:
    arguments.add_environment(parser, default="CL/Stripes-v0")
    parser.add_argument(
        "--agent",
        metavar="NAME",
        action="append",
        help="a method to run; repeat it, or list several with commas (default: all)",
    )
    arguments.add_agent_options(parser)
    parser.add_argument(
        "--tolerance", metavar="P", type=float, help="the most that a bound may be (default: 0.02)"
    )
    parser.add_argument(
        "--images", metavar="N", type=int, help="held-out images of a task (default: 4096)"
    )
    parser.add_argument("--plot", metavar="FILE", help="draw CARG against tolerance and memory")


def execute(args: argparse.Namespace) -> None:
    from clenvs.evaluation.certificates.carg import carg

    if args.plot:
        from clenvs.evaluation.stats.plots import check_path

        check_path(args.plot)
    given = {name: getattr(args, name) for name in ("seeds", "tolerance", "images")}
    with contextlib.redirect_stdout(sys.stderr):
        gaps = carg(
            args.env,
            args.agent and [name.strip() for names in args.agent for name in names.split(",")],
            env_kwargs=arguments.env_kwargs(args),
            agent_kwargs=arguments.agent_kwargs(args),
            progress=True,
            **{name: value for name, value in given.items() if value is not None},
        )
    if args.json:
        print_json(gaps.to_dict())
    else:
        print_gaps(gaps)
    if args.plot:
        gaps.plot(args.plot)


def print_gaps(gaps: "Gaps") -> None:
    methods = sorted(gaps.methods.values(), key=lambda m: (m.role == "control", -m.accuracy.mean))
    print(printable(str(gaps.terms)))
    print(f"{len(methods[0].lifetimes):,} worlds, tolerance {gaps.tolerance:g}\n")
    rows = [
        [
            method.agent if method.role == "method" else f"{method.agent} ({method.role})",
            *estimate_cells(method.accuracy),
            method.verdict(gaps.tolerance),
            "" if method.least_tolerance is None else f"{method.least_tolerance:.4f}",
            f"{method.memory_bytes:,.0f}",
            "yes" if method.stores_examples else "no",
        ]
        for method in methods
    ]
    header = ["method", "accuracy", "95% interval", "certificate", "holds from", "bytes kept"]
    print_table([*header, "stores examples"], rows, right=[1, 2, 4, 5])
    print()
    for name, exemplar_free in (("carg", False), ("carg_exemplar_free", True)):
        if leaders := gaps.leaders(exemplar_free=exemplar_free):
            gap = gaps.gap(exemplar_free=exemplar_free)
            best, certified = (printable(leader.agent) for leader in leaders)
            print(f"{name}: {gap} (best: {best}; best certified: {certified})")
        else:
            print(f"{name}: undefined, as no certificate holds")
