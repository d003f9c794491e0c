"""Dispatches to a command, and turns errors into a line and an exit status."""

import argparse
import importlib
import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path

from clenvs.cli.arguments import Parser
from clenvs.core.config import notices
from clenvs.core.config.errors import (
    AgentError,
    ConfigError,
    DivergenceWarning,
    MemoryWarning,
    ReplyWarning,
    RunStoppedError,
)
from clenvs.core.config.escapes import print_trace, printable
from clenvs.core.config.loading import search_in
from clenvs.version import __version__

#: Each command's module has ``configure(parser)`` and ``execute(args)``, and imports lazily.
COMMANDS = {
    "list": ("listing", "list the environments and agents"),
    "run": ("run", "measure how much an agent learns"),
    "play": ("play", "play in the terminal"),
    "audit": ("audit", "test whether an environment can measure continual learning"),
    "carg": ("carg", "measure what a retention guarantee costs, on an image stream"),
    "histories": ("histories", "write whole lifetimes as a Minari data set, for in-context RL"),
    "suite": ("suite", "run many agents on many environments, resumably"),
    "merge": ("merge", "join the shards of a run, or several stores"),
    "serve": ("serve", "let an agent in another process play, over MCP"),
    "report": ("report", "print a store's leaderboard and write its report"),
}

FAILED, MISTAKE, STOPPED, INTERRUPTED = 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    search_in(Path.cwd())  # so that `--agent mine:Agent` finds ./mine.py
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for labels that its encoding lacks
    args = argparse.Namespace()
    try:
        make_parser().parse_args(argv, args)
        with warnings.catch_warnings():
            for finding in (MemoryWarning, DivergenceWarning, ReplyWarning):  # commands print these
                warnings.simplefilter("ignore", finding)
            notices.show_ours_in_a_line()
            return int(args.execute(args) or 0)
    except ConfigError as error:
        return _say(error, MISTAKE)
    except AgentError as error:
        if error.__cause__:
            trace = "".join(traceback.format_exception(error.__cause__))
            print_trace(trace.splitlines())
        return _say(error, FAILED)
    except RunStoppedError as error:
        return _say(error, STOPPED)
    except KeyboardInterrupt:
        after = "; the same command goes on from here" if getattr(args, "out", None) else ""
        if getattr(args, "is_stored", False):  # the same --redo would now start over
            after = "; all is played and stored, and clenvs report shows it"
        return _say(f"interrupted{after}", INTERRUPTED)
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED


def make_parser() -> Parser:
    """The parser of every command. What it returns has the function ``execute``."""
    parser = Parser(prog="clenvs", description="How much does an agent learn in a drifting world?")
    parser.add_argument("--version", action="version", version=f"clenvs {__version__}")
    parser.set_defaults(execute=lambda args: parser.print_help())
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        command = importlib.import_module(f"clenvs.cli.{module}")
        own = commands.add_parser(name, help=summary, description=summary)
        own.set_defaults(execute=command.execute)
        command.configure(own)
    return parser


def _say(message: object, status: int) -> int:
    print("clenvs:", printable(" ".join(str(message).splitlines())), file=sys.stderr)
    return status
