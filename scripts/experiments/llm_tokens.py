"""The tokens that one world of each ``short`` schedule takes.

    python scripts/experiments/llm_tokens.py

No model runs. The real agents build their prompts, and a stand-in plays the moves of ``heuristic``
without a word of reasoning, and writes 200 characters more to its memory after each instance.
"""

import argparse
import functools
from contextlib import closing

import gymnasium as gym
from tokenizers import Tokenizer

import clenvs
from clenvs.agents.llm import Reply, Usage
from clenvs.core.config import registry
from clenvs.wrappers import StatelessReset

AGENTS = ["llm-context", "llm-notepad", "llm-memory", "llm-playbook"]
NOTE_CHARACTERS = 200


class StandIn:
    """A model that gives the ``move`` that it was handed, or else takes a note."""

    def __init__(self, tokenizer):
        self.move, self.notes = None, []
        # Prompts repeat themselves, so each paragraph is counted once, with its two line ends.
        self.paragraph = functools.cache(lambda text: len(tokenizer.encode(text)) + 2)

    def __call__(self, prompt):
        reply, self.move = self.note(prompt) if self.move is None else self.move, None
        return Reply(reply, Usage(self.count(prompt), self.count(reply)))

    def note(self, prompt):
        seen = prompt.partition("# The instance that you just played")[2][:NOTE_CHARACTERS]
        self.notes.append(f"note {len(self.notes)}: {' '.join(seen.split())}")
        if "Rewrite your notepad" in prompt:
            return "\n".join(self.notes)[-4000:]
        return f"{'SET' if 'SET key' in prompt else 'ADD'} {self.notes[-1]}"

    def count(self, text):
        return sum(map(self.paragraph, text.split("\n\n"))) - 2


def lifetime(id, name, seed, tokenizer, stateful=True):
    """What an agent is charged for one lifetime."""
    with closing(gym.make(id, schedule="short")) as env:
        model = StandIn(tokenizer)
        agent = clenvs.make_agent(name, env, seed, model=model)
        player = clenvs.make_agent("heuristic", env, seed)
        env = env if stateful else StatelessReset(env, agent)
        for instance in range(len(env.unwrapped.schedule)):
            observation, info = env.reset(seed=None if instance else seed)
            done = False
            while not done:
                model.move = player.act(observation, info)
                action = agent.act(observation, info)
                after, reward, *ends, info = env.step(action)
                step = clenvs.Step(observation, action, reward, after, *ends, info)
                player.learn(step)
                agent.learn(step)
                observation, done = after, step.done
        return {"instances": len(env.unwrapped.schedule), **agent.charges}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    tokenizer = Tokenizer.from_pretrained(args.tokenizer)

    def mean(id, name, *keys, stateful=True):
        charges = [lifetime(id, name, seed, tokenizer, stateful) for seed in range(args.seeds)]
        return [sum(each[key] for each in charges) / args.seeds for key in keys]

    print("Thousands of tokens in one arm of one world, input + output.\n")
    print("| id | instances | replies | stateless |", " | ".join(f"`{a}`" for a in AGENTS), "|")
    print("| --- " * (4 + len(AGENTS)) + "|")
    kinds = ("input_tokens", "output_tokens")
    for id in [id for id in registry.ENVS if id.endswith(("Text-v0", "Hard-v0"))]:
        instances, replies, *bare = mean(
            id, AGENTS[0], "instances", "calls", *kinds, stateful=False
        )
        arms = [bare, *(mean(id, name, *kinds) for name in AGENTS)]
        cells = [f"{given / 1000:,.0f} + {written / 1000:.1f}" for given, written in arms]
        print(f"| `{id}` | {instances:.0f} | {replies:.0f} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
