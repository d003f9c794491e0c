"""The agent that all language-model agents are: a model, and a memory for each world."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from clenvs.agents.llm.budget import Budget, Prices
from clenvs.agents.llm.choosing import choose_model, kind_of
from clenvs.agents.llm.conversation import Conversation
from clenvs.agents.llm.embedding import choose_embedder
from clenvs.agents.llm.memory import Memory, blank_memory
from clenvs.agents.llm.metered import Meter, MeteredModel
from clenvs.agents.llm.model import Tools, Usage
from clenvs.agents.llm.remembering import RememberingAgent
from clenvs.agents.llm.transcript import Transcript
from clenvs.agents.llm.workers import Workers
from clenvs.core.agent import pulse
from clenvs.core.agent.account import Account
from clenvs.core.agent.base import Aside, Step
from clenvs.core.agent.declarations import SometimesOnGpu
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.core.config.files import user_path
from clenvs.core.env.text.revealed import revealed_sentences
from clenvs.core.env.text.space import Text

ENDPOINT_CONCURRENCY = 8


class LanguageAgent(RememberingAgent, SometimesOnGpu):
    """Plays each instance as a chat. ``docs/language-models.md`` explains the keywords."""

    revision = 2
    run_keywords = ("account", "device")
    not_memory = (*RememberingAgent.not_memory, "meter", "workers", "model", "embedder", "asides")
    incidental = (
        *("concurrency", "timeout", "retries", "backoff", "api_key_env"),
        *("max_dollars", "max_tokens_total"),
    )

    def __init__(
        self,
        memory: Memory,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        /,
        *,
        model: Any = None,
        embedder: Any = "words",
        tools: bool = False,
        max_tokens: int = 2048,
        keep_cut_off: bool = False,
        temperature: float | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        max_prompt_characters: int | None = None,
        concurrency: int | None = None,
        base_url: str | None = None,
        api_key_env: str | None = None,
        extra_body: Mapping[str, Any] | None = None,
        timeout: float = 300.0,
        retries: int = 8,
        backoff: float = 1.0,
        device: str = "auto",
        dtype: str | None = None,
        input_price: float | None = None,
        output_price: float | None = None,
        cached_price: float | None = None,
        cache_write_price: float | None = None,
        embedding_price: float | None = None,
        max_dollars: float | None = None,
        max_tokens_total: int | None = None,
        account: Account | None = None,
    ) -> None:
        super().__init__(memory, observation_space, action_space, seeds)
        if not all(isinstance(space, spaces.Text) for space in (observation_space, action_space)):
            raise IncompatibleError("a language model plays text ids only, such as CL/PokerText-v0")
        offered = _tools_of(action_space) if checks.flag("tools", tools) else ()
        max_tokens = checks.whole("max_tokens", max_tokens, 1)
        if max_prompt_characters is not None:
            max_prompt_characters = checks.whole("max_prompt_characters", max_prompt_characters, 1)
        if not isinstance(account, Account | None):
            raise ConfigError("account is not yours to give")
        # Only an endpoint hides whether its template has opened a thought.
        keep_cut_off = checks.flag("keep_cut_off", keep_cut_off) or kind_of(model) != "endpoint"

        stopping = threading.Event()
        chosen = choose_model(
            model,
            stopping,
            tools=tools,
            max_tokens=max_tokens,
            temperature=temperature,
            chat_template_kwargs=chat_template_kwargs,
            base_url=base_url,
            api_key_env=api_key_env,
            extra_body=extra_body,
            timeout=timeout,
            retries=retries,
            backoff=backoff,
            device=device,
            dtype=dtype,
        )
        prices = Prices(input_price, output_price, cached_price, embedding_price, cache_write_price)
        budget = Budget(account or Account(), prices, max_tokens_total, max_dollars)
        embedder = choose_embedder(embedder, chosen, device)
        if embedder.metered:
            budget.require_price(Usage(embedded=1), "embedding_price")
        self.meter = Meter(
            chosen, embedder, budget, max_tokens, max_prompt_characters, offered, keep_cut_off
        )
        self.workers = Workers(self.concurrency(model=model, concurrency=concurrency), stopping)

        self.conversations: list[Conversation | None] = [None] * self.size
        #: Instances that are over, and that the memory has yet to learn from.
        self.finished: list[Transcript | None] = [None] * self.size
        self.asides: dict[int, list[Aside]] = {}

    @classmethod
    def concurrency(cls, **kwargs: Any) -> int:
        kind, asked = kind_of(kwargs.get("model") or "?"), kwargs.get("concurrency")
        default = ENDPOINT_CONCURRENCY if kind == "endpoint" else 1
        limit = default if asked is None else checks.whole("concurrency", asked, 1, 1000)
        return 1 if kind == "local" else limit

    @classmethod
    def would_take_gpu(cls, observation_space: Space[Any], keywords: Mapping[str, Any]) -> bool:
        parts = keywords.get("model"), keywords.get("embedder")
        # A function of the user's may well run a network.
        return any(callable(part) or str(part).startswith(("hf:", "py:")) for part in parts)

    @classmethod
    def files_by_keyword(cls, keywords: Mapping[str, Any]) -> dict[str, list[Path]]:
        """A model's folder may be trained further between two commands."""
        names = {key: str(keywords.get(key)) for key in ("model", "embedder")}
        folders = {key: user_path(name[3:]) for key, name in names.items() if name[:3] == "hf:"}
        return {
            key: sorted(file for file in folder.glob("[!.]*") if file.is_file())
            for key, folder in folders.items()
        }

    def computes_on(self) -> Any:
        return self.meter.model.device

    def act(self, observations: Batch, info: Info, lanes: Array) -> list[str]:
        self._update([lane for lane in lanes.tolist() if self.finished[lane]])
        prompts = {}
        for row, lane in enumerate(lanes.tolist()):
            own = {key: rows[row] for key, rows in info.items() if not isinstance(rows, dict)}
            conversation, instance = self.conversations[lane], own.get("instance", -1)
            prompts[lane] = observations[row]
            if conversation is None or conversation.instance != instance or own.get("instructions"):
                self.conversations[lane] = Conversation(instance, own.get("instructions") or "")
                prompts[lane] = "\n".join([*revealed_sentences(own), observations[row]])
        return self._each(list(prompts), lambda lane, model: self.reply(lane, prompts[lane], model))

    def learn(self, step: Step, lanes: Array) -> None:
        for row, lane in enumerate(lanes.tolist()):
            if conversation := self.conversations[lane]:
                conversation.transcript.reward += float(step.reward[row])
                if step.done[row]:
                    conversation.transcript.feedback = step.next_observation[row]
                    self.finished[lane], self.conversations[lane] = conversation.transcript, None
        # Lanes that are done early wait for the rest, so that all updates run side by side.
        if step.done.all():
            self._update([lane for lane in range(self.size) if self.finished[lane]])

    def reply(self, lane: int, observation: str, model: MeteredModel) -> str:
        """One lane's action."""
        conversation = self.conversations[lane]
        assert conversation is not None
        return conversation.ask(observation, self.memory_of(lane), model)

    def pop_asides(self, lane: int) -> list[Aside]:
        return self.asides.pop(lane, [])

    def rekey(self, label: int | Array) -> None:
        super().rekey(label)
        self.asides.clear()
        if np.min(label) >= 0:  # a round of probes, which have negative labels, resumes as a whole
            self.meter.answers.clear()

    def close(self) -> None:
        super().close()
        self.workers.close()
        self.meter.model.close()

    def _update(self, lanes: list[int]) -> None:
        def update(lane: int, model: MeteredModel) -> None:
            if transcript := self.finished[lane]:
                self.memory_of(lane).update(transcript, model)
                self.finished[lane] = None
                if model.left_unanswered or model.charges.get("unreadable_updates"):
                    model.count("lost_updates")

        if lanes:
            self._each(lanes, update)

    def _each(self, lanes: list[int], job: Callable[[int, MeteredModel], Any]) -> list[Any]:
        """Do a job for each lane, side by side, and charge it to that lane."""
        seeds = self.rng.integers(lanes, 2**31).tolist()
        models = [MeteredModel(self.meter, seed) for seed in seeds]

        def do(lane: int, model: MeteredModel) -> Any:
            result = job(lane, model)
            pulse.beat()
            return result

        try:
            return self.workers.map(do, lanes, models)
        except BaseException:
            self.meter.keep_answers()
            raise
        finally:
            for lane, model in zip(lanes, models, strict=True):
                self.charge(lanes=lane, **model.charges)
                self.asides.setdefault(lane, []).extend(model.asides)


class CustomAgent(LanguageAgent):
    """Has the memory system that the keyword ``memory`` names."""

    def __init__(self, *args: Any, memory: Any = None, **kwargs: Any) -> None:
        super().__init__(blank_memory(memory), *args, **kwargs)


def _tools_of(action_space: Space[Any]) -> Tools:
    if not (isinstance(action_space, Text) and action_space.tools):
        raise IncompatibleError("this id has no commands to offer as tools: leave out tools=true")
    return action_space.tools
