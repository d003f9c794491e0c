"""``clenvs merge``."""

import argparse

from clenvs.cli import arguments
from clenvs.core.config.errors import ConfigError, RunStoppedError

#: So many of the shards that are lacking are named.
_NAMED = 20


def configure(parser: arguments.Parser) -> None:
    about = "a store, which is merged with its shards"
    parser.add_argument("stores", metavar="DIR", nargs="+", help=about)
    about = "the store to add them to (default: the one DIR, for its shards)"
    parser.add_argument("--out", metavar="DIR", help=about)
    about = "replace the rows of an agent or an environment in --out by those of the other stores"
    parser.add_argument("--redo", metavar="LABEL", action="append", default=[], help=about)
    about = "take the saved results of a label for those of one agent"
    parser.add_argument("--extend", action="store_true", help=about)
    about = "where a world has other rewards in two stores, keep the first store's"
    parser.add_argument("--keep-first", action="store_true", help=about)


def execute(args: argparse.Namespace) -> None:
    from clenvs.suite.merging import merge

    if not args.out and len(args.stores) > 1:
        raise ConfigError("give --out, the store to merge these into")
    out = args.out = args.out or args.stores[0]
    merged = merge(args.stores, out, redo=args.redo, extend=args.extend, keep_first=args.keep_first)
    print(f"added {merged.lifetimes:,} lifetimes to {out}")
    if lacking := merged.lacking:
        named = ", ".join([*map(str, lacking[:_NAMED]), *["..."] * (len(lacking) > _NAMED)])
        raise RunStoppedError(
            f"these shards are missing or unfinished: {named}. Run them and merge again, or "
            "finish the run with its command, without --shard. If it is given up, delete the "
            "folder shards"
        )
