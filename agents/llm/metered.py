"""The model as one world sees it: every call is seeded, counted and kept within the budget."""

import hashlib
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from clenvs.agents.llm.budget import Budget
from clenvs.agents.llm.embedding import Embedder
from clenvs.agents.llm.model import Message, Model, OverlongError, Reply, Tools, Usage, characters
from clenvs.agents.llm.tool_calls import action_of, echoed
from clenvs.agents.llm.trimming import cut_longest, without_middle
from clenvs.core.agent.base import Aside
from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.escapes import encodable
from clenvs.core.env.text.tags import begins_in_reasoning, split_reasoning

#: No tokenizer makes more than a token a byte. A chat template adds at most about this many a turn.
_TEMPLATE_TOKENS = 64
#: And about this many, to explain tools.
_TOOL_TOKENS = 1024
#: What a transcript keeps of a memory's prompt, which repeats the instance and the memory.
ASIDE_CHARACTERS = 6_000
_CUT_PROMPTS = (
    "the server seems to cut prompts in silence: widen its window, for Ollama with "
    "OLLAMA_CONTEXT_LENGTH, or lower max_prompt_characters"
)


class Meter:
    """What the worlds of a batch share: the models, the budget and the answers just paid for."""

    def __init__(
        self,
        model: Model,
        embedder: Embedder,
        budget: Budget,
        max_tokens: int,
        max_characters: int | None,
        tools: Tools = (),
        keep_cut_off: bool = True,
    ) -> None:
        self.model, self.embedder, self.budget = model, embedder, budget
        self.max_tokens, self.max_characters = max_tokens, max_characters
        self.tools, self.keep_cut_off = tools, keep_cut_off
        self.answers: dict[str, Reply] = {}

    def answer(self, request: object, call: Callable[[], Reply], worst: Usage) -> Reply:
        """The answer that a stopped run has already paid for, or else a new one."""
        key = _key(request)
        kept = self.budget.account.answers.pop(key, None)
        reply = self.budget.spend(call, worst) if kept is None else kept
        if self.model.paid:
            self.answers[key] = reply
        return reply

    def keep_answers(self) -> None:
        """Leave the answers to the run that will play these instances again."""
        self.budget.account.answers.update(self.answers)


class MeteredModel:
    """What a ``Memory`` calls: ``model(prompt)``, ``model.embed(texts)``, ``model.count(name)``."""

    def __init__(self, meter: Meter, seed: int) -> None:
        self.meter, self.seed = meter, seed
        self.charges: dict[str, float] = defaultdict(float)
        #: If set, it keeps each answer by request, and one that it has already is free.
        self.tape: dict[str, Reply] | None = None
        self.asides: list[Aside] = []
        #: Whether a memory has asked something and got no text.
        self.left_unanswered = False

    def __call__(self, prompt: str) -> str:
        """The reply to a prompt. It is empty if refused, and loses its last line if cut off."""
        messages = [Message("user", prompt)]
        while True:
            try:
                reply = self.chat(messages)
                break
            except OverlongError as error:
                messages = cut_longest(messages, error)
        if reply.calls:  # no tool was offered, and the text beside a call is no answer
            self.count("unreadable_updates")
            return ""
        return str(reply.content.rsplit("\n", 1)[0] if reply.cut_off else reply.content)

    def chat(self, messages: Sequence[Message]) -> Reply:
        """The next turn of a chat, without any reasoning. Raises ``OverlongError``."""
        reply = self._chat(messages, ())
        self.left_unanswered |= not reply.content
        prompt = without_middle("\n\n".join(turn.content for turn in messages), ASIDE_CHARACTERS)
        parts = {
            "Prompt": prompt,
            "Reasoning": reply.reasoning,
            "Answer": action_of(reply) or "(none)",
        }
        self.note("update", *(f"{title}:\n{text}" for title, text in parts.items() if text))
        return reply

    def play(self, messages: Sequence[Message]) -> Reply:
        """The same for an instance's own chat, which is the only one that has the id's tools."""
        reply = self._chat(messages, self.meter.tools)
        if reply.calls:
            self.count("tool_calls")
        return reply

    def note(self, kind: str, *paragraphs: str) -> None:
        """Add an aside to the transcript, unless it is empty."""
        if text := "\n\n".join(filter(None, paragraphs)):
            self.asides.append(Aside(kind, encodable(text)))

    def embed(self, texts: Sequence[str]) -> Array:
        """A vector of length 1 for each text."""
        embedder, texts = self.meter.embedder, [text or " " for text in texts]
        found = self._embed_metered(texts) if embedder.metered else embedder.embed(texts).content
        vectors = np.asarray(found, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts):
            raise ConfigError(f"the embedder gave the shape {vectors.shape} for {len(texts)} texts")
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))

    def count(self, name: str, amount: float = 1) -> None:
        """Add to a count that is shown with the cost."""
        self.charges[name] += amount

    def _chat(self, messages: Sequence[Message], tools: Tools) -> Reply:
        meter, seed = self.meter, self.seed
        worst = sum(_bytes(turn.content) + echoed(turn) + _TEMPLATE_TOKENS for turn in messages)
        call = partial(meter.model.reply, messages, seed)
        if tools:
            worst += len(json.dumps(tools)) + _TOOL_TOKENS
            call = partial(meter.model.reply_with_tools, messages, seed, tools)
        try:
            if meter.max_characters and characters(messages) > meter.max_characters:
                raise OverlongError(f"max_prompt_characters is {meter.max_characters}")
            request = (messages, tools) if tools else messages
            reply = self._answer(request, call, Usage(worst, meter.max_tokens))
        except OverlongError:
            self.count("trims")
            raise
        reply = self._without_reasoning(reply, messages)
        self.count("calls")
        if reply.refused or reply.cut_off or not (reply.content or reply.calls):
            fault = "refused" if reply.refused else "cut_off" if reply.cut_off else "empty"
            self.count(f"{fault}_replies")
        if reply.truncated:
            self.count("truncated_prompts")
            warnings.warn(_CUT_PROMPTS, stacklevel=1)  # at once, since a run may take hours
        return reply

    def _without_reasoning(self, reply: Reply, messages: Sequence[Message]) -> Reply:
        if reply.refused:
            return reply._replace(content="", calls=())

        def is_asked_for(tag: str) -> bool:
            """A user's memory or domain may want a <reflection>, and read it itself."""
            name = re.escape(tag.strip("<>"))
            asks = rf"{re.escape(tag)}|tags?\W+((named|called)\W+)?{name}\b|\b{name}\W+(XML )?tag"
            return tag != "<think>" and any(re.search(asks, turn.content) for turn in messages)

        text, tagged = split_reasoning(reply.content, is_asked_for)
        thoughts = [part.strip() for part in (reply.reasoning, *tagged)]
        has_ended = reply.reasoning or (tagged and begins_in_reasoning(reply.content))
        if reply.cut_off and not (has_ended or self.meter.keep_cut_off):
            # A template may have opened the tag, and then a thought looks like any other text.
            text, thoughts = "", [reply.content.strip()]
        reasoning = "\n\n".join(filter(None, thoughts))
        return reply._replace(content=encodable(text.strip()), reasoning=reasoning)

    def _embed_metered(self, texts: list[str]) -> Array:
        worst = Usage(embedded=sum(_bytes(text) + _TEMPLATE_TOKENS for text in texts))
        try:
            reply = self._answer(texts, lambda: self.meter.embedder.embed(texts), worst)
        except OverlongError as error:
            self.count("trims")
            shorter = cut_longest([Message("user", text) for text in texts], error)
            return self._embed_metered([message.content for message in shorter])
        return np.asarray(reply.content)

    def _answer(self, request: object, call: Callable[[], Reply], worst: Usage) -> Reply:
        key, tape = _key((self.seed, request)), {} if self.tape is None else self.tape
        is_taped = key in tape
        reply = tape[key] if is_taped else self.meter.answer((self.seed, request), call, worst)
        tape[key], self.seed = reply, (self.seed + 1) % 2**31
        if is_taped:
            return reply
        tokens = {} if reply.usage is None else reply.usage.by_price()
        amounts = {f"{kind}_tokens": count for kind, count in tokens.items() if count}
        for name, amount in {**amounts, **self.meter.budget.prices.cost(reply.usage)}.items():
            self.count(name, amount)
        if reply.retries:
            self.count("retries", reply.retries)
        return reply


def _key(request: object) -> str:
    return hashlib.sha256(ascii(request).encode()).hexdigest()


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
