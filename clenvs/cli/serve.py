"""``clenvs serve``."""

import argparse
import contextlib
import os
import sys
import time
from typing import TYPE_CHECKING

from clenvs.cli import arguments
from clenvs.cli.printing import print_warnings
from clenvs.cli.run import print_result
from clenvs.core.config.errors import require
from clenvs.core.config.registry import resolve_id

if TYPE_CHECKING:
    from clenvs.evaluation.stats.result import Result
    from clenvs.suite.serving import Serving

#: Seconds for a client's last requests, once it knows that all is played.
LINGER = 0.5


def configure(parser: arguments.Parser) -> None:
    arguments.add_environment(parser)
    about = "add the rows to a store, and resume from it"
    parser.add_argument("--out", metavar="DIR", required=True, help=about)
    about = "a count of worlds, or a list"
    parser.add_argument("--seeds", metavar="N", type=arguments.seeds, help=about)
    about = "serve over HTTP, not stdio; a HOST other than the loopback needs CLENVS_TOKEN"
    parser.add_argument("--http", metavar="[HOST:]PORT", help=about)
    parser.add_argument("--label", default="mcp", help="the agent's name in the store (mcp)")
    parser.add_argument("--env-label", metavar="LABEL", help="the environment's name in the store")
    about = "replace the stored rows of an agent or an environment"
    parser.add_argument("--redo", metavar="LABEL", action="append", default=[], help=about)


def execute(args: argparse.Namespace) -> None:
    require("mcp")
    from clenvs.serve.client_agent import INSTRUCTIONS
    from clenvs.serve.seat import Seat
    from clenvs.serve.server import make_server
    from clenvs.serve.transports import TOKEN_VARIABLE, Address, Http, Stdio

    address = None if args.http is None else Address.parse(args.http)
    token = os.environ.get(TOKEN_VARIABLE) or None
    if address:
        address.require_token(token)
    with contextlib.redirect_stdout(sys.stderr):  # the user's modules may print
        serving = _serving(args)
    seat = Seat()
    server = make_server(seat, serving.commands, INSTRUCTIONS)
    with contextlib.ExitStack() as stack:
        with serving.store.locked():  # first, or a client's call would wait with no word of why
            if address:
                http = Http(server, address, token)
                for undo in (http.join, http.stop):
                    stack.callback(undo)
                print(f"clenvs: serving at {http.url}", file=sys.stderr, flush=True)
            else:
                stdio = Stdio(server, seat.leave)
                stack.enter_context(contextlib.redirect_stdout(sys.stderr))
            stack.callback(seat.stop)
            result = serving.play(seat, progress=None if address else False)
        serving.end()
        _print(result)
        if address:
            seat.dismissed.wait()
            time.sleep(LINGER)
        else:
            stdio.join()


def _serving(args: argparse.Namespace) -> "Serving":
    from clenvs.evaluation.evaluate import DEFAULT_SEEDS
    from clenvs.evaluation.play.env_config import seed_array
    from clenvs.suite.choices import EnvChoice
    from clenvs.suite.serving import Serving
    from clenvs.suite.spec import word

    keywords, id = arguments.env_kwargs(args), resolve_id(args.env)
    seeds = seed_array(DEFAULT_SEEDS if args.seeds is None else args.seeds)
    env = EnvChoice(args.env_label or id, id, keywords, seeds, batch_size=1)
    label = word(args.label, "label")
    return Serving(env, label, args.out, arguments.import_modules(args), args.redo)


def _print(result: "Result") -> None:
    print_result(result)
    print_warnings(result.warnings)
    sys.stdout.flush()
