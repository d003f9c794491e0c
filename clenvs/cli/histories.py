"""``clenvs histories``."""

import argparse
import contextlib
import sys
from typing import Any

from clenvs.cli import arguments
from clenvs.cli.printing import print_json, print_warnings


def configure(parser: arguments.Parser) -> None:
    arguments.add_environment(parser)
    arguments.add_agent(parser, default="adaptive")
    about = "a Minari root folder, which may hold other data sets"
    parser.add_argument("--out", dest="root", metavar="DIR", required=True, help=about)
    parser.add_argument("--name", help="the data set's id (default: such as poker-adaptive-v0)")
    parser.add_argument("--batch-size", metavar="N", type=int, help="the most worlds held at once")
    about = "the lanes that feed each world's learner, each of which is an episode"
    parser.add_argument("--lanes", metavar="N", type=int, default=1, help=about)
    parser.add_argument("--no-oracle", action="store_true", help="leave the oracle's actions out")


def execute(args: argparse.Namespace) -> None:
    from clenvs.evaluation.evaluate import DEFAULT_SEEDS
    from clenvs.evaluation.histories.write import histories

    with contextlib.redirect_stdout(sys.stderr):  # what an agent prints must not spoil the JSON
        data = histories(
            args.env,
            args.agent,
            args.root,
            DEFAULT_SEEDS if args.seeds is None else args.seeds,
            name=args.name,
            env_kwargs=arguments.env_kwargs(args),
            agent_kwargs=arguments.agent_kwargs(args),
            batch_size=args.batch_size,
            lanes=args.lanes,
            oracle=not args.no_oracle,
            progress=True,
        )
    made, path = data.storage.metadata["clenvs"], data.storage.data_path
    print_warnings(made["warnings"])
    if args.json:
        counts = {"episodes": data.total_episodes, "steps": data.total_steps}
        print_json({"name": data.id, "path": path, **counts, **made})
        return
    print(f"{data.id}: {data.total_episodes:,} episodes, {data.total_steps:,} steps")
    if not args.no_oracle:
        print(_of_the_oracle(made, data.total_steps))
    print(f"load it with minari.MinariDataset({str(path)!r})")


def _of_the_oracle(made: dict[str, Any], steps: int) -> str:
    if made["oracle"] is None:
        return f"{made['env']['env']} has no oracle, so there are no oracle's actions"
    known, off_path = made["oracle"]["known_steps"], made["oracle"]["off_path_steps"]
    text = "every step has the oracle's action"
    if known < steps:
        text = f"only {known:,} steps have the oracle's action: infos['oracle_known'] marks them"
    if off_path:
        text += (
            f"\n{off_path:,} are in states that its own play would not have reached, where it may "
            "choose badly: there infos['oracle_path'] is false"
        )
    return text
