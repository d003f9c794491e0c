"""What a dry run says that one world of each ``short`` schedule takes, and how right it is.

    python scripts/experiments/llm_tokens.py
    python scripts/experiments/llm_tokens.py --check [--tools] [--player heuristic]
    python scripts/experiments/llm_tokens.py --model hf:HuggingFaceTB/SmolLM2-135M-Instruct

``--check`` plays world 0 through a mock endpoint on the loopback address, which counts with two
real tokenizers. It shares nothing with the dry run's stand-in: it plays ``adaptive``'s moves after
prose of random length, fumbles one reply in twenty, and keeps notes in its own way. ``--model``
plays a few instances with a real model.

Its results are in docs/results.md.
"""

import argparse
import functools
import json
import random
import re
import tempfile
import threading
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
from tokenizers import Tokenizer

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config import registry
from clenvs.core.config.loading import load
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player
from clenvs.suite.bill.forecast import forecast
from clenvs.suite.choices import AgentChoice, EnvChoice, Suite
from clenvs.suite.runner import run_suite

AGENTS = ["llm-context", "llm-notepad", "llm-memory", "llm-playbook"]
IDS = [id for id in registry.ENVS if id.endswith(("Text-v0", "Hard-v0"))]
TOKENIZERS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
WORLD = np.array([0])
SENTENCES = [
    "Let me think about what the latest observation implies.",
    "Nothing here contradicts what I believed, although the evidence is thin.",
    "The world might have changed, so I shouldn't lean too hard on earlier experience.",
    "A cautious choice loses little and tells me something.",
    "Last time a similar situation went worse than I had hoped.",
]


class Mock(HTTPServer):
    """An endpoint for one id. ``counts`` has the tokens by tokenizer."""

    def __init__(self, config, tokenizers, player):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.domain = load(config.domain)()
        self.moves, self.counts, self.rng = {}, Counter(), random.Random(0)
        # Prompts repeat themselves, so each paragraph is counted once.
        self.count = functools.cache(lambda text: [len(each.encode(text)) for each in tokenizers])
        with closing(Player(config, config.baseline(player), WORLD)) as scripted:
            for instance in range(len(config.terms.schedule)):
                steps = []
                scripted.play(instance, watch=lambda step, lanes, seen=steps: seen.append(step))
                self.moves[steps[0].observation[0]] = [str(step.action[0]) for step in steps]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def complete(self, body):
        chat = body["messages"]
        if "# What to do now" in chat[0]["content"]:
            message = {"content": self.update(chat[0]["content"])}
        else:
            message = self.move(chat, "tools" in body)
        # As ChatML writes a chat.
        texts = [f"<|im_start|>{turn['role']}\n{text_of(turn)}<|im_end|>\n" for turn in chat]
        read = self.tokens(json.dumps(body.get("tools", "")), *texts)
        written = self.tokens(text_of(message)) + 1
        self.counts.update(dict(zip(TOKENIZERS, (read + written).tolist(), strict=True)))
        self.counts.update(output=int(written[0]))
        usage = {"prompt_tokens": int(read[0]), "completion_tokens": int(written[0])}
        return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}

    def tokens(self, *texts):
        parts = [part for text in texts for part in re.split(r"(?<=\n\n)", text)]
        return np.sum([self.count(part) for part in parts], axis=0)

    def move(self, chat, has_tools):
        seen = [turn["content"] for turn in chat if turn["role"] in ("user", "tool")]
        moves = self.moves.get(seen[0], [])
        place = sum(not text.startswith("Not understood.") for text in seen) - 1
        move = moves[place] if place < len(moves) else self.domain.default_reply
        if self.rng.random() < 0.05:
            return {"content": self.prose(1, 2)}
        if not has_tools:
            return {"content": f"{self.prose(0, 4)}\n\n{move}".strip()}
        name, arguments = self.domain.reader.read(move)
        call = {"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return {"content": self.prose(0, 2), "tool_calls": [call]}

    def update(self, prompt):
        played, _, rest = prompt.partition("# Your memory\n")
        words = played.partition("# The instance that you just played")[2].split()

        def fact():
            start = self.rng.randrange(len(words))
            return f"{self.prose(1, 1)} I saw: {' '.join(words[start : start + 12])}"

        facts = [fact() for _ in range(self.rng.randint(0, 3))]
        if "Rewrite your notepad" in prompt:
            lines = rest.partition("\n\n# What to do now")[0].splitlines()
            kept = [line for line in lines if self.rng.random() < 0.95]
            return "\n".join([*kept, *facts])[-4000:]
        if "SET key" in prompt:
            return "\n".join(f"SET topic {self.rng.randrange(60)}: {f}" for f in facts) or "NONE"
        return "\n".join([self.prose(2, 4), *([f"ADD {each}" for each in facts] or ["NONE"])])

    def prose(self, fewest, most):
        return " ".join(self.rng.sample(SENTENCES, self.rng.randint(fewest, most)))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        data = json.dumps(self.server.complete(body)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


def text_of(turn):
    calls = [call["function"] for call in turn.get("tool_calls", [])]
    written = [f'{{"name": "{c["name"]}", "arguments": {c["arguments"]}}}' for c in calls]
    return "\n".join([turn["content"] or "", *written])


def estimates(id, env_keywords, keywords, agents=AGENTS):
    """The dry run's row for each agent: both arms of world 0."""
    chosen = [AgentChoice(name, name, keywords) for name in agents]
    suite = Suite([EnvChoice(id, id, env_keywords, WORLD)], chosen)
    with tempfile.TemporaryDirectory() as empty:
        backlogs = run_suite(suite, empty, dry_run=True, share=False).backlogs
        return [row for row in forecast(backlogs, [])["pairs"] if row["agent"] in agents]


def print_estimates(ids):
    print("Thousands of tokens in both arms of one world, input + output.\n")
    print_header(AGENTS)
    for id in ids:
        rows = estimates(id, {"schedule": "short"}, {"model": "any"})
        cells = [f"{r['input_tokens'] / 1e3:,.0f} + {r['output_tokens'] / 1e3:.0f}" for r in rows]
        print(f"| `{id}` |", " | ".join(cells), "|", flush=True)


def check(ids, tools, player):
    tokenizers = [Tokenizer.from_pretrained(name) for name in TOKENIZERS]
    print("The estimate over the count: all tokens by SmolLM2, by GPT-2, and output by SmolLM2.\n")
    print_header(AGENTS)
    for id in ids:
        config = EnvConfig(id, {"schedule": "short"})
        mock = Mock(config, tokenizers, player)
        keywords = {"model": "mock", "base_url": mock.url, "concurrency": 1, "tools": tools}

        def counted(name, stateful, config=config, mock=mock, keywords=keywords):
            mock.counts = Counter()
            play_arm(config, AgentFactory(name, config.id, keywords), WORLD, stateful)
            return mock.counts

        stateless, cells = counted(AGENTS[0], False), []
        for row in estimates(id, {"schedule": "short"}, keywords):
            real = stateless + counted(row["agent"], True)
            ratios = [row["tokens"] / real[name] for name in TOKENIZERS]
            ratios.append(row["output_tokens"] / real["output"])
            cells.append(", ".join(f"{ratio:.2f}" for ratio in ratios))
        mock.shutdown()
        print(f"| `{id}` |", " | ".join(cells), "|", flush=True)


def check_model(ids, model):
    env, keywords = {"schedule": [clenvs.Phase(0, 3)]}, {"model": model, "max_tokens": 64}
    for id in ids:
        (row,) = estimates(id, env, keywords, ["llm-notepad"])
        cost = clenvs.evaluate(id, "llm-notepad", 1, env_kwargs=env, agent_kwargs=keywords)
        real = cost.total_cost
        print(
            f"{id}: {row['tokens']:,} tokens estimated ({row['low']['tokens']:,} to "
            f"{row['high']['tokens']:,}) in {row['calls']} calls, and {real.tokens:,.0f} counted "
            f"in {real.counts['calls']:.0f}: {row['tokens'] / real.tokens:.2f}",
            flush=True,
        )


def print_header(columns):
    print("| id |", " | ".join(f"`{each}`" for each in columns), "|")
    print("| --- " * (1 + len(columns)) + "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--tools", action="store_true")
    parser.add_argument("--player", default="adaptive", help="whose moves the mock plays")
    parser.add_argument("--model")
    parser.add_argument("--ids", nargs="+", type=registry.resolve_id, default=IDS)
    args = parser.parse_args()
    if args.model:
        check_model(args.ids, args.model)
    elif args.check:
        check(args.ids, args.tools, args.player)
    else:
        print_estimates(args.ids)


if __name__ == "__main__":
    main()
