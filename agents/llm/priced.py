"""The base of our own language agents, whose prompts are known before a run."""

import itertools
import math
import os
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from clenvs.agents.llm.agent import LanguageAgent
from clenvs.agents.llm.choosing import kind_of
from clenvs.agents.llm.metered import MeteredModel
from clenvs.agents.llm.model import Tools
from clenvs.agents.llm.stand_in import StandIn
from clenvs.agents.llm.transcript import Transcript
from clenvs.agents.llm.workers import Workers
from clenvs.core.agent.paying import AMOUNTS, Habits, Paying, Rehearsal, Sample, Script
from clenvs.core.batches import ONE_LANE, Array
from clenvs.core.env.text.tools import Call

#: A rehearsal plays the moves of about so many instances of a lifetime, and fills in the rest.
PLAYED = 120
#: A token a word.
_REMARK = "so the best move here seems to be this one"


class PricedAgent(LanguageAgent, Paying):
    """A language agent whose blank memory recalls nothing and calls nothing."""

    #: The keywords that only the memory reads. Any other may change the stateless arm.
    memory_keywords: ClassVar[tuple[str, ...]] = ()
    #: Agents of one family play alike with a blank memory.
    family: ClassVar[str] = "chat"

    @classmethod
    def stateless_settings(cls, keywords: Mapping[str, Any]) -> dict[str, Any] | None:
        unused = (*cls.incidental, *cls.memory_keywords, "embedder", "embedding_price")
        own = {name: value for name, value in keywords.items() if name not in unused}
        if not isinstance(model := own.get("model"), str):  # a function has no lasting name
            return None
        if kind_of(model) == "endpoint":
            own["base_url"] = own.get("base_url") or os.environ.get("OPENAI_BASE_URL") or None
        return {"family": cls.family, "keywords": own}

    @classmethod
    def offline(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        if kind_of(keywords.get("model") or "?") != "endpoint":
            return dict(keywords)
        # With an address, no key is asked for. Nothing is ever sent to it.
        address = keywords.get("base_url") or "http://127.0.0.1/v1"
        return {**keywords, "base_url": address, "api_key_env": None}

    def rehearse(self, keywords: Mapping[str, Any], sample: Sample, habits: Habits) -> Rehearsal:
        meter, length = self.meter, sample.length
        meter.model = model = StandIn(meter.max_tokens, habits, keywords)
        meter.embedder = meter.embedder._replace(embed=model.embed)
        limits, meter.budget.limits = meter.budget.limits, {}
        instances = [
            _imagined(each, habits, sample.max_steps, meter.tools) for each in sample.scripts
        ]
        self.workers.close()
        self.workers = Workers(1, self.workers.stopping)  # nothing is waited for
        numbers = itertools.count()

        def play(instance: Transcript) -> Array:
            self.charges.clear()
            info = {"instance": [next(numbers)], "instructions": [instance.instructions]}
            for observation, model.text in instance.turns:
                self.act([observation], info, ONE_LANE)
                info.pop("instructions", None)
            return np.array([np.sum(self.charges.get(name, 0.0)) for name in AMOUNTS])

        def update(number: int, instance: Transcript) -> list[float]:
            model.text = self.imagined_update(_note(number, instance, habits.notes))
            metered = MeteredModel(meter, 0)
            self.memory_of(0).update(instance, metered)
            return [metered.charges[name] for name in AMOUNTS]

        blank = np.mean([play(each) for each in instances], axis=0)
        stride, moves, updates = math.ceil(length / PLAYED), [], []
        for number in range(length):
            place = number % stride
            instance = instances[(number // stride - place) % len(instances)]
            if place == 0:
                moves.append(play(instance))
            elif place == stride - 1:  # so that the cache holds what it would
                play(instance)
            updates.append(update(number, instance))
        by_instance = np.repeat(moves, stride, axis=0)[:length]
        return Rehearsal(blank, by_instance, np.array(updates), model.longest_prompt, limits)

    def imagined_update(self, note: str) -> str:
        """What a model would answer the memory, if it had this to remember."""
        return note


def _imagined(script: Script, habits: Habits, max_steps: int, tools: Tools) -> Transcript:
    """The script as a model with these habits would have played it."""
    count = min(math.ceil(habits.moves * len(script.turns)), max_steps)
    (first, *later), moves = zip(*script.turns, strict=True)
    if tools:  # a call says about what the move does, and has a name and JSON around it
        moves = tuple(str(Call(tools[0]["name"], {"move": move})) for move in moves)
    observations = itertools.chain([first], itertools.cycle([*later, script.feedback]))
    remark = " ".join(itertools.islice(itertools.cycle(_REMARK.split()), habits.remarks))
    replies = (f"{remark}\n{move}".strip() for move in itertools.cycle(moves))
    turns = list(itertools.islice(zip(observations, replies, strict=False), count))
    return Transcript(script.instructions, turns, script.feedback, script.reward)


def _note(number: int, instance: Transcript, characters: int) -> str:
    """One line in the instance's own words, which is like no other."""
    words = " ".join(f"{instance.feedback} {instance} {instance.instructions}".split())
    return f"note {number}: {words}"[:characters]
