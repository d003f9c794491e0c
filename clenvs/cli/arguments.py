"""The argument parser, and the arguments that several commands share."""

import argparse
import ast
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from clenvs.core.config import registry
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.loading import load_module

#: Among numbers, one that follows a comma and starts with 0 is part of the one before.
_SPLIT_NUMBER = re.compile(r"[-+\d.,eE\s()\[\]]*\d,0\d[-+\d.,eE\s()\[\]]*")
#: These are valid, but more likely thousands than 64,128 or 42,123 is.
_LIKE_THOUSANDS = re.compile(r"[1-9](,\d{3})+|[1-9]\d,\d00|[1-9]\d{0,2}\.000")


class _SplitNumberError(ConfigError, argparse.ArgumentTypeError):
    """argparse keeps the words of this type of error, and of no other."""


class Parser(argparse.ArgumentParser):
    """Reports a mistake as a ``ConfigError`` with the nearest spelling, and not with the usage."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(allow_abbrev=False, **kwargs)

    def parse_known_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        parsed, extra = super().parse_known_args(args, namespace)
        if extra and extra[0].startswith("-"):
            options = [option for action in self._actions for option in action.option_strings]
            raise unknown("option", extra[0].partition("=")[0], options)
        return parsed, extra

    def error(self, message: str) -> NoReturn:
        if wrong := re.match(
            r"argument (\S+): invalid choice: '(.*)' \(choose from (.*)\)", message
        ):
            kind, name, options = wrong.groups()
            raise unknown(kind.lower().lstrip("-"), name, re.findall(r"[\w-]+", options))
        raise ConfigError(f"{message} (see {self.prog} --help)")


def add_imports(parser: Parser) -> None:
    parser.add_argument(
        "--import",
        dest="imports",
        metavar="MODULE",
        action="append",
        type=str,
        default=[],
        help="first import a module or .py file that registers your own domains or agents",
    )


def add_environment(parser: Parser, default: str | None = None) -> None:
    """The id, and its keywords."""
    if default is None:
        parser.add_argument("env", metavar="ID", help="such as CL/Poker-v0, or poker for short")
    else:
        parser.add_argument(
            "env", metavar="ID", nargs="?", default=default, help=f"default: {default}"
        )
    parser.add_argument("--schedule", metavar="S", help="a preset's name, or a TOML or JSON file")
    _add_pairs(parser, "--env-arg", "a keyword of the environment, such as stretch=10")
    add_imports(parser)


def add_agent(parser: Parser, default: str | None) -> None:
    """The agent, its keywords and its worlds."""
    about = "a name, module:Class or file.py:Class (default: adaptive)"
    parser.add_argument("--agent", metavar="NAME", default=default, help=about)
    add_agent_options(parser)


def add_agent_options(parser: Parser) -> None:
    _add_pairs(parser, "--agent-arg", "a keyword of the agent")
    about = "for agents that take one: auto, cpu, mps, or cuda, where a compiled domain runs too"
    parser.add_argument("--device", help=about)
    parser.add_argument("--seeds", metavar="N", type=seeds, help="a count of worlds, or a list")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_store_options(parser: Parser) -> None:
    about = "processes (default: one a core; without --out, for the scripted agents only)"
    parser.add_argument("--workers", metavar="N", type=int, help=about)
    about = "fail a pair if one call of its agent, or one step of its worlds, takes longer"
    parser.add_argument("--time-limit", metavar="SECONDS", type=float, help=about)
    about = "replace the stored rows of an agent or an environment"
    parser.add_argument("--redo", metavar="LABEL", action="append", default=[], help=about)
    about = "play the I-th of N parts of the jobs, for clenvs merge to join"
    parser.add_argument("--shard", metavar="I/N", help=about)
    parser.add_argument("--keep", action="store_true", help="store each lifetime's final agent")
    about = "play each agent's own stateless arm, even where another's would do"
    parser.add_argument("--no-share", action="store_true", help=about)
    about = "write rewards and logs for TensorBoard (default: in the store, or else in runs)"
    parser.add_argument("--tensorboard", metavar="DIR", nargs="?", const="", help=about)


def add_dry_run(parser: Parser) -> None:
    about = "play nothing, and estimate the tokens, the dollars and the worlds needed"
    parser.add_argument("--dry-run", action="store_true", help=about)


def add_suite_keywords(parser: Parser) -> None:
    about = "a keyword for every agent that takes it, in place of the suite's, such as model=NAME"
    _add_pairs(parser, "--agent-arg", about)


def suite_keywords(args: argparse.Namespace) -> dict[str, Any]:
    return _keywords(args.agent_arg, "--agent-arg")


def store_options(args: argparse.Namespace) -> dict[str, Any]:
    """What those flags mean to ``run_suite``."""
    board = args.tensorboard
    if board == "":
        board = Path(args.out, "tensorboard") if args.out else Path("runs")
    options = {"workers": args.workers, "redo": args.redo, "keep": args.keep}
    options |= {"time_limit": args.time_limit, "shard": args.shard}
    return options | {"tensorboard": board, "share": not args.no_share}


def import_modules(args: argparse.Namespace) -> list[str]:
    """Import the user's modules, and return their names."""
    return [load_module(module).__name__ for module in args.imports]


def env_kwargs(args: argparse.Namespace) -> dict[str, Any]:
    """The environment's keywords. The user's modules are imported on the way."""
    import_modules(args)
    keywords = _keywords(args.env_arg, "--env-arg", schedule=args.schedule)
    if not isinstance(keywords.get("salt", ""), str):  # a salt is text, though it reads as a number
        from clenvs.core.env.lanes import common_keywords

        typed = {
            key.strip(): text.strip() for key, _, text in (p.partition("=") for p in args.env_arg)
        }
        domain = registry.ENVS[registry.resolve_id(args.env)].domain
        keywords |= common_keywords(domain, {"salt": typed["salt"]})
    return keywords


def agent_kwargs(args: argparse.Namespace) -> dict[str, Any]:
    return _keywords(args.agent_arg, "--agent-arg", device=args.device)


def value(text: str) -> Any:
    """A value as JSON or Python would write it, or else the text itself. Commas make a list."""
    if _SPLIT_NUMBER.fullmatch(text):
        raise _SplitNumberError(
            f"{text} has a comma within a number: write thousands as 1000, a fraction as 0.001, "
            f"a list as 1,2,3, and text as '\"{text}\"'"
        )
    if _LIKE_THOUSANDS.fullmatch(text):
        _say_how_read(text, "thousands", re.sub("[,.]", "", text))
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
    if text.startswith("[") and text.endswith("]"):  # a list whose quotes the shell took
        return [value(item.strip()) for item in text[1:-1].split(",")]
    return text


def seeds(text: str) -> Any:
    """The value of ``--seeds``, where 16,384 is more likely a count than two worlds."""
    if re.fullmatch(r"[1-9]\d,[1-9]\d\d", text) and not _LIKE_THOUSANDS.fullmatch(text):
        _say_how_read(text, "thousands", text.replace(",", ""))
    return value(text)


def _say_how_read(text: str, other: str, spelt: str) -> None:
    read_as = f"the list [{text.replace(',', ', ')}]" if "," in text else text.partition(".")[0]
    print(f"clenvs: {text} is read as {read_as}; for {other}, write {spelt}", file=sys.stderr)


def _add_pairs(parser: Parser, option: str, about: str) -> None:
    parser.add_argument(option, metavar="K=V", action="append", default=[], help=about)


def _keywords(pairs: list[str], option: str, **flags: Any) -> dict[str, Any]:
    keywords = {name: given for name, given in flags.items() if given is not None}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise ConfigError(f"{option} takes KEY=VALUE, not {pair!r}")
        if key in keywords:
            raise ConfigError(f"{key} is given twice")
        try:
            keywords[key] = value(text)
        except _SplitNumberError as error:
            if key != "salt":  # which is text
                raise ConfigError(f"{option} {key}: {error}") from None
            keywords[key] = text
        if key != "salt" and re.fullmatch(r"-?0,[1-9]\d*", text):  # a user's class may not check
            _say_how_read(text, "a fraction", text.replace(",", "."))
    return keywords
