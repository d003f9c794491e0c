"""``clenvs play``."""

import argparse
import contextlib
import secrets
import shutil
import textwrap
from typing import Any

import gymnasium as gym

from clenvs.cli import arguments
from clenvs.core.config import registry
from clenvs.core.config.errors import ActionError, ConfigError

HELP = """\
"help" repeats the rules, and "quit" or Ctrl-D stops. To reply in several lines, end each but the
last with \\, or begin with ANSWER on a line of its own and end with an empty one. A code fence
is read to its end."""


def configure(parser: arguments.Parser) -> None:
    arguments.add_environment(parser)
    parser.add_argument("--seed", type=int, help="the world (default: a random one)")


def execute(args: argparse.Namespace) -> None:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (gives input() editing and history)

    keywords, id = arguments.env_kwargs(args), registry.resolve_id(args.env)
    text_id = id.replace("-v", "Text-v")
    seed = secrets.randbelow(10**6) if args.seed is None else args.seed
    id, keywords["render_mode"] = text_id if text_id in registry.ENVS else id, "ansi"
    with gym.make(id, **keywords) as env:
        observation, info = env.reset(seed=seed)
        rules = _wrapped(info.get("instructions", f"An action is a value of {env.action_space}."))
        rules += f"\n\nThis is world {seed}.\n{HELP}"
        print(rules)
        rewards: list[float] = []
        length = len(env.get_wrapper_attr("schedule"))
        with contextlib.suppress(EOFError, KeyboardInterrupt):
            while len(rewards) < length:
                print(f"\n--- instance {len(rewards) + 1} of {length} ---")
                rewards.append(_instance(env, observation, rules))
                print(f"reward {rewards[-1]:.3f}, total {sum(rewards):.3f}")
                observation, _ = env.reset()
    mean = f", with a mean reward of {sum(rewards) / len(rewards):.3f}" if rewards else ""
    print(f"\nYou finished {len(rewards)} instance{'s' * (len(rewards) != 1)}{mean}.")


def _instance(env: gym.Env[Any, Any], observation: Any, rules: str) -> float:
    is_text, total, done = isinstance(observation, str), 0.0, False
    while True:
        print(observation if is_text else env.render())
        if done:
            return total
        reply = _reply(rules)
        try:
            observation, reward, *ends, _ = env.step(reply if is_text else arguments.value(reply))
        except (ActionError, ConfigError) as error:
            print(error)
        else:
            total, done = total + float(reward), any(ends)


def _reply(rules: str) -> str:
    """The next reply for the environment. Neither "help" nor an empty line counts against one."""
    while (word := (reply := input("> ")).strip().lower()) in ("", "help", "?"):
        if word:
            print(rules)
    if word in ("quit", "exit"):
        raise EOFError
    if word == "answer":
        return "\n".join([reply, *iter(lambda: input("  ").rstrip(), "")])
    while reply.endswith("\\") or reply.count("```") % 2:
        reply = "\n".join([reply.removesuffix("\\"), input("  ")])
    return reply


def _wrapped(text: str) -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())
