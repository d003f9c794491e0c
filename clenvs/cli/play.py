"""``clenvs play``."""

import argparse
import contextlib
import secrets
from typing import Any

import gymnasium as gym

from clenvs.cli import arguments
from clenvs.core import registry
from clenvs.core.errors import ActionError

HELP = 'Type "quit" or press Ctrl-D to stop. End a line with \\ to go on in the next.'


def configure(parser: arguments.Parser) -> None:
    arguments.add_environment(parser)
    parser.add_argument("--seed", type=int, help="the world (default: a random one)")


def execute(args: argparse.Namespace) -> None:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (gives input() editing and history)

    keywords, id = arguments.env_kwargs(args), registry.resolve_id(args.env)
    text_id = id.replace("-v", "Text-v")
    seed = secrets.randbelow(10**6) if args.seed is None else args.seed
    with gym.make(
        text_id if text_id in registry.ENVS else id, **{**keywords, "render_mode": "ansi"}
    ) as env:
        observation, info = env.reset(seed=seed)
        print(info.get("instructions", f"An action is a value of {env.action_space}."))
        print(f"\nThis is world {seed}. {HELP}")
        rewards: list[float] = []
        length = len(env.get_wrapper_attr("schedule"))
        with contextlib.suppress(EOFError, KeyboardInterrupt):
            while len(rewards) < length:
                print(f"\n--- instance {len(rewards) + 1} of {length} ---")
                rewards.append(_instance(env, observation))
                print(f"reward {rewards[-1]:.3f}, total {sum(rewards):.3f}")
                observation, _ = env.reset()
    mean = f", with a mean reward of {sum(rewards) / len(rewards):.3f}" if rewards else ""
    print(f"\nYou finished {len(rewards)} instance{'s' * (len(rewards) != 1)}{mean}.")


def _instance(env: gym.Env[Any, Any], observation: Any) -> float:
    is_text, total, done = isinstance(observation, str), 0.0, False
    while True:
        print(observation if is_text else env.render())
        if done:
            return total
        reply = _reply()
        try:
            observation, reward, *ends, _ = env.step(reply if is_text else arguments.value(reply))
        except ActionError as error:
            print(error)
        else:
            total, done = total + float(reward), any(ends)


def _reply() -> str:
    reply = input("> ")
    while reply.endswith("\\"):
        reply = f"{reply[:-1]}\n{input('  ')}"
    if reply.strip().lower() in ("quit", "exit"):
        raise EOFError
    return reply
