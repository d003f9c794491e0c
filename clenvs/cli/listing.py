"""``clenvs list``."""

import argparse

from clenvs.cli import arguments
from clenvs.cli.printing import print_json, print_table
from clenvs.core.config import registry


def configure(parser: arguments.Parser) -> None:
    parser.add_argument("env", metavar="ID", nargs="?", help="list this id's agents only")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments.add_imports(parser)


def execute(args: argparse.Namespace) -> None:
    arguments.import_modules(args)
    ids = [registry.resolve_id(args.env)] if args.env else list(registry.ENVS)
    envs = {id: registry.ENVS[id].summary for id in ids}
    agents: dict[str, dict[str, str]] = {}
    for id in ids:
        for name, entry in registry.agents_for(id).items():
            agents.setdefault(name, {})[id] = entry.summary
    summaries = {name: next(iter(homes.values())) for name, homes in agents.items()}
    if args.json:
        listed = {name: {"summary": summaries[name], "envs": list(agents[name])} for name in agents}
        print_json({"envs": envs, "agents": listed})
        return
    print_table(["environment", ""], envs.items())
    print()
    print_table(["agent", ""], summaries.items())
    if not args.env:
        print("\nclenvs list ID shows the agents of one environment.")
