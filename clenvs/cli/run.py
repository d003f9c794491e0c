"""``clenvs run``."""

import argparse
import contextlib
import sys
import tempfile
from typing import TYPE_CHECKING, Any

from clenvs.cli import arguments, bill
from clenvs.cli.printing import estimate_cells, print_json, print_shard, print_table, print_warnings
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.escapes import printable
from clenvs.core.config.registry import resolve_id

if TYPE_CHECKING:
    from clenvs.core.agent.factory import AgentFactory
    from clenvs.evaluation.film import Film
    from clenvs.evaluation.play.env_config import EnvConfig
    from clenvs.evaluation.stats.cost import Cost
    from clenvs.evaluation.stats.result import Result
    from clenvs.suite.choices import Suite


def configure(parser: arguments.Parser) -> None:
    arguments.add_environment(parser)
    arguments.add_agent(parser, default="adaptive")
    parser.add_argument(
        "--probes", metavar="N", type=int, help="probe every concept after each phase"
    )
    parser.add_argument(
        "--lanes", metavar="N", type=int, default=1, help="the lanes that feed each world's learner"
    )
    parser.add_argument("--batch-size", metavar="N", type=int, help="the most worlds held at once")
    parser.add_argument("--plot", metavar="FILE", help="draw the curves, as PNG, PDF or SVG")
    parser.add_argument("--gif", metavar="FILE", help="film the first world around its first drift")
    parser.add_argument("--out", metavar="DIR", help="add the rows to a store, and resume from it")
    parser.add_argument("--label", help="the agent's name in the store")
    parser.add_argument("--env-label", metavar="LABEL", help="the environment's name in the store")
    arguments.add_store_options(parser)
    arguments.add_dry_run(parser)


def execute(args: argparse.Namespace) -> None:
    from clenvs.core.config.limits import cores
    from clenvs.evaluation.evaluate import DEFAULT_SEEDS, evaluate

    if args.plot:
        from clenvs.evaluation.stats.plots import check_path

        check_path(args.plot)
    if not args.out and (args.label or args.env_label or args.redo or args.keep):
        raise ConfigError("--label, --env-label, --redo and --keep go with --out")
    if not args.out and args.time_limit is not None:
        raise ConfigError("--time-limit goes with --out")
    if args.shard is not None and (not args.out or args.json or args.plot or args.gif):
        raise ConfigError("--shard goes with --out, and has no result for --json, --plot or --gif")
    seeds = DEFAULT_SEEDS if args.seeds is None else args.seeds
    if args.dry_run:
        _dry_run(args, seeds)
        return
    if args.shard is not None:
        _shard(args, seeds)
        return
    film = None if args.gif is None else _film(args, seeds)
    with contextlib.redirect_stdout(sys.stderr):  # what an agent prints must not spoil the JSON
        if args.out:
            result, args.is_stored = _stored(args, seeds, args.out), True
        elif args.tensorboard is not None or _needs_spawning(args):  # as a suite's jobs
            with tempfile.TemporaryDirectory() as folder:
                result = _stored(args, seeds, folder)
        else:
            result = evaluate(
                args.env,
                args.agent,
                seeds,
                env_kwargs=arguments.env_kwargs(args),
                agent_kwargs=arguments.agent_kwargs(args),
                batch_size=args.batch_size,
                probes=args.probes,
                lanes=args.lanes,
                progress=True,
                workers=cores() if args.workers is None else args.workers,
            )
    if args.json:
        print_json(result.to_dict())
    else:
        print_result(result)
    print_warnings(result.warnings)
    if args.plot:
        result.plot(args.plot)
    if film:
        with contextlib.redirect_stdout(sys.stderr):
            film.write()


def _needs_spawning(args: argparse.Namespace) -> bool:
    """Whether several workers are asked for, which ``evaluate`` would not use."""
    from clenvs.evaluation.play.forks import can_fork

    return (args.workers or 1) > 1 and not can_fork(*_pair(args))


def _pair(args: argparse.Namespace) -> tuple["EnvConfig", "AgentFactory"]:
    from clenvs.core.agent.factory import AgentFactory
    from clenvs.evaluation.play.env_config import EnvConfig

    keywords = arguments.env_kwargs(args)
    config = EnvConfig(args.env, keywords, lanes=args.lanes)
    return config, AgentFactory(args.agent, config.id, arguments.agent_kwargs(args))


def _film(args: argparse.Namespace, seeds: Any) -> "Film":
    from clenvs.evaluation.film import Film
    from clenvs.evaluation.play.env_config import seed_array

    return Film(*_pair(args), int(seed_array(seeds)[0]), args.gif)


def _dry_run(args: argparse.Namespace, seeds: Any) -> None:
    from clenvs.suite.bill.forecast import forecast
    from clenvs.suite.runner import raise_failure, run_suite

    with contextlib.redirect_stdout(sys.stderr), tempfile.TemporaryDirectory() as empty:
        suite = _suite(args, seeds)
        options = arguments.store_options(args)
        summary = run_suite(suite, args.out or empty, dry_run=True, **options)
        raise_failure(summary)
        found = forecast(summary.backlogs, [suite.envs[0].label])
    if args.json:
        print_json(found)
    else:
        bill.print_forecast(found)


def _shard(args: argparse.Namespace, seeds: Any) -> None:
    from clenvs.suite.runner import raise_failure, run_suite

    options = arguments.store_options(args)
    raise_failure(run_suite(_suite(args, seeds), args.out, progress=True, **options))
    print_shard(args.shard, args.out)


def _stored(args: argparse.Namespace, seeds: Any, out: str) -> "Result":
    """The result by way of a store."""
    from clenvs.suite.runner import run_pair

    return run_pair(_suite(args, seeds), out, progress=True, **arguments.store_options(args))


def _suite(args: argparse.Namespace, seeds: Any) -> "Suite":
    """The command as a suite of one pair."""
    from clenvs.evaluation.play.env_config import seed_array
    from clenvs.suite.choices import AgentChoice, EnvChoice, Suite
    from clenvs.suite.spec import default_label

    keywords, id = arguments.env_kwargs(args), resolve_id(args.env)
    env = EnvChoice(
        args.env_label or id,
        id,
        keywords,
        seed_array(seeds),
        args.probes,
        args.batch_size,
        args.lanes,
    )
    agent = AgentChoice(
        args.label or default_label(args.agent), args.agent, arguments.agent_kwargs(args)
    )
    return Suite([env], [agent], arguments.import_modules(args))


def print_result(result: "Result") -> None:
    notes = " (privileged)" * result.privileged + " (may be wrong)" * bool(result.warnings)
    print(printable(f"{result.agent}{notes} on {result.terms}"))
    print(f"{len(result.seeds):,} worlds, {len(result.schedule):,} instances each\n")
    shown = {name for name, each in result.metrics.items() if each or result.samples(name)}
    shown |= {"recall"} if {"stability", "sample_efficiency"} <= shown else set()
    rows = [[name, *estimate_cells(each)] for name, each in result.metrics.items() if name in shown]
    if result.normalized_reward is None:
        for number, gain in enumerate(result.phase_gains):
            concept = f" (concept {result.schedule.phases[number].concept})"
            name = f"gain in phase {number + 1}{concept * (result.timing == 'fixed')}"
            rows.append([name, *estimate_cells(gain)])
    print_table(["metric", "mean", "95% interval"], rows, right=[1, 2])
    if any(row[1] == "undefined" for row in rows):
        print("\nA ratio is undefined while its denominator may be 0: try more seeds.")
    print(f"\na lifetime costs {_cost_text(result.cost)}")
    if result.total_cost.tokens or result.total_cost.counts:
        print(f"the whole run cost {_cost_text(result.total_cost)}")
    if "shared_tokens" in result.total_costs:
        print("another memory paid for the stateless lifetimes that this one shares")


def _cost_text(cost: "Cost") -> str:
    parts = [f"{cost.seconds:.3g} s", f"{cost.steps:,.0f} steps"]
    if cost.cpu_seconds is not None:
        parts.insert(1, f"{cost.cpu_seconds:.3g} s of processor time")
    if cost.memory_bytes is not None:
        parts.append(f"{cost.memory_bytes:,.0f} bytes of memory")
    if cost.tokens or cost.dollars:
        parts.append(f"{cost.tokens:,.0f} tokens")
        parts.append("an unknown price" if cost.dollars is None else f"${cost.dollars:,.4f}")
    parts += [
        f"{count:,{'.6g' if count < 1e5 else '.0f'}} {name.replace('_', ' ')}"
        for name, count in cost.counts.items()
        if count
    ]
    return ", ".join(parts)
