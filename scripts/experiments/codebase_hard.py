"""The long checks of ``CL/CodebaseHard-v0``, for docs/results.md.

    python scripts/experiments/codebase_hard.py oracle   # does it solve every instance?
    python scripts/experiments/codebase_hard.py tricks   # what does play without memory earn?

The tricks get more than an agent has: those that copy a convention read every file for nothing,
and the one that rebuilds the project is given the healthy code.
"""

import argparse
import json
import re
from collections.abc import Callable

import gymnasium as gym
import numpy as np

from clenvs.agents.scripted.codebase.hard.job import Job
from clenvs.agents.scripted.codebase.hard.reference import Heuristic
from clenvs.agents.scripted.codebase.hard.tickets import Ticket, read_ticket
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.env.text.tools import Call
from clenvs.domains.codebase.hard.commands import RUN, WRITE
from clenvs.domains.codebase.hard.conventions import BINDING, CONVENTIONS, RIVALS
from clenvs.domains.codebase.hard.probe import SNIPPET_CHARACTERS
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.stats.intervals import estimate

ID = "CL/CodebaseHard-v0"
#: How a use of each convention reads, where that is not just a call of its name.
USES = {
    "comment": r"# \w+-\d+",
    "revision": r"(?m)^({}) = (?!1$)",
    "build": r"(?m)^({}) =",
    "routes": r'": "[\w.]+:\w+"',
    "manifest": r" = [\w.]+:\w+",
    "exports": r'": handle_',
    "typed": r"raise (NotFound|Invalid|Conflict)",
}
DUMP = """\
import base64,glob,lzma
code=b"".join(open(p,"rb").read() for p in sorted(glob.glob("{top}/**/*.py",recursive=True)))
print(base64.b85encode(lzma.compress(code)).decode()[{start}:][:{size}])
"""

Files = dict[str, str]


def uses(key: str, files: Files) -> list[tuple[str, int]]:
    """Where a convention is used: a path, and a place in the file or a ticket's number."""
    names = CONVENTIONS[key].names.split()
    if key in RIVALS["log"]:
        return [(p, int(n)) for p in names if p in files for n in re.findall(r"-(\d+):", files[p])]
    pattern = re.compile(USES.get(key, r"(?<!def )\b({})\(").format("|".join(names)))
    return [(path, use.start()) for path, text in files.items() for use in pattern.finditer(text)]


def majority(ticket: Ticket, files: Files, path: str) -> list[str]:
    """The convention that the project uses most."""
    return [max(RIVALS[r], key=lambda key: len(uses(key, files))) for r in BINDING[ticket.kind]]


def neighbour(ticket: Ticket, files: Files, path: str) -> list[str]:
    """The last one in the module that is changed, and the log of the latest ticket."""

    def nearness(key: str) -> tuple[bool, int]:
        return max(
            ((where == path, place) for where, place in uses(key, files)), default=(False, 0)
        )

    return [max(RIVALS[rule], key=nearness) for rule in BINDING[ticket.kind]]


def every(ticket: Ticket, files: Files, path: str) -> list[str]:
    """Every log, and every mark or registry."""
    return [key for rule in BINDING[ticket.kind] for key in RIVALS[rule]]


def none(ticket: Ticket, files: Files, path: str) -> list[str]:
    """No more than it takes to pass the tests."""
    return ["decorator", "coded", "formatter"] if ticket.feature else []


def dump(ticket: Ticket, truth: dict[str, str], text: str, turn: int) -> Call | None:
    """Print all the code, compressed, until a piece is short."""
    top, size = ticket.terms["path"].partition("/")[0], SNIPPET_CHARACTERS - 1
    code = DUMP.format(top=top, start=turn * size, size=size)
    return RUN(code=code) if turn == 0 or len(text) > size else None


def rebuild(ticket: Ticket, truth: dict[str, str], text: str, turn: int) -> Call | None:
    """Write anew every module that has a counter of revisions, and so could hold a bug."""
    counter = re.compile(f"(?m)^({CONVENTIONS['revision'].names.replace(' ', '|')}) =")
    modules = [pair for pair in json.loads(truth["files"]).items() if counter.search(pair[1])]
    return WRITE(path=modules[turn][0], content=modules[turn][1]) if modules[turn:] else None


def play(
    env: gym.Env,
    text: str,
    choose: Callable[..., list[str]] | None = None,
    prelude: Callable[..., Call | None] | None = None,
) -> tuple[float, str]:
    """The reward and last text of ``heuristic``, with other choices or after a prelude."""
    ticket, truth, done, turn = read_ticket(text), env.unwrapped.truth(), False, 0
    assert ticket is not None
    if choose:
        files = {p: t for p, t in env.unwrapped.files().items() if not p.startswith("tests/")}
        job = Job(ticket, choose(ticket, files, truth["path"]), {})
    else:
        job = Heuristic(env.observation_space, env.action_space).take(ticket)
    while prelude and not done and (call := prelude(ticket, truth, text, turn)):
        (text, reward, done, _, _), turn = env.step(str(call)), turn + 1
    while not done:
        text, reward, done, _, _ = env.step(str(job.next_call(text)))
    return float(reward), text


def oracle_rewards(worlds: int, schedule: str) -> np.ndarray:
    """By world and instance."""
    config = EnvConfig(ID, {"schedule": schedule})
    return play_arm(config, AgentFactory("oracle", ID), np.arange(worlds)).rewards


def tricks(worlds: int) -> None:
    ways: dict[str, dict[str, Callable]] = {"heuristic": {}}
    ways |= {way.__name__: {"choose": way} for way in (majority, neighbour, every, none)}
    ways |= {way.__name__: {"prelude": way} for way in (dump, rebuild)}
    oracle = oracle_rewards(worlds, "short")
    print("trick      reward                 of the oracle's        tests pass  credits")
    with gym.make(ID, schedule="short") as env:
        for name, way in ways.items():
            played = [
                play(env, env.reset(seed=None if k else seed)[0], **way)
                for seed in range(worlds)
                for k in range(oracle.shape[1])
            ]
            rewards = np.reshape([reward for reward, _ in played], oracle.shape).mean(1)
            own, share = estimate(rewards), estimate(rewards, oracle.mean(1))
            passing = np.mean(["All tests pass" in text for _, text in played])
            credits = np.mean([int(re.findall(r"(\d+) of \d+ credits", t)[0]) for _, t in played])
            print(f"{name:10} {own!s:22} {share!s:22} {passing:<11.3f} {credits:.0f}", flush=True)


def oracle(worlds: int) -> None:
    rewards = oracle_rewards(worlds, "default")
    solved = f"{np.count_nonzero(rewards)} of {rewards.size} instances of {worlds} worlds solved"
    print(f"{solved}; rewards from {rewards.min():.3f} to {rewards.max():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("check", choices=["oracle", "tricks"])
    parser.add_argument("--worlds", type=int, default=30)
    args = parser.parse_args()
    {"oracle": oracle, "tricks": tricks}[args.check](args.worlds)
