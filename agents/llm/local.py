"""Hugging Face models that run in this process."""

import functools
import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from clenvs.agents.llm.model import (
    Message,
    Model,
    OverlongError,
    Reply,
    ToolCall,
    Tools,
    Usage,
    as_text,
)
from clenvs.agents.llm.tool_calls import as_dicts, as_functions, turn_of
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, RunStoppedError
from clenvs.core.env.text import tags
from clenvs.core.env.text.calls import calls_in, json_values
from clenvs.core.env.text.tools import NotUnderstoodError
from clenvs.core.kernels.devices import choose_device

DTYPES = ("auto", "float32", "bfloat16", "float16")
#: Without a chat template, a model goes on to write the other side's turn.
NEXT_TURN = "\nUser:"


class LocalModel(Model):
    """A causal language model. Its weights are loaded on first use, once for the process."""

    paid = False

    def __init__(
        self,
        name: str,
        device: str,
        dtype: str | None,
        max_tokens: int,
        temperature: float | None,
        template_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        self.name, self.device = name, choose_device(device)
        default = "float32" if self.device.type == "cpu" else "auto"
        self.dtype = checks.one_of("dtype", dtype or default, DTYPES)
        self.max_tokens, self.temperature = max_tokens, temperature
        self.template_kwargs = dict(template_kwargs or {})
        if ours := self.template_kwargs.keys() & {"messages", "tools", "add_generation_prompt"}:
            raise ConfigError(f"chat_template_kwargs can't have {min(ours)}: the agent gives that")
        #: The tokens last read, and their keys and values: the next prompt mostly begins alike.
        self.read: tuple[list[int], Any] = ([], None)

    @functools.cached_property
    def network(self) -> Any:
        return load_chat(self.name, self.device, self.dtype)[1]

    @functools.cached_property
    def tokenizer(self) -> Any:
        tokenizer = load_chat(self.name, self.device, self.dtype)[0]
        for name in self.template_kwargs:  # a template would pass over it in silence
            if not re.search(rf"\b{re.escape(name)}\b", str(tokenizer.chat_template or "")):
                raise ConfigError(f"the chat template of hf:{self.name} has no option {name!r}")
        return tokenizer

    @property
    def window(self) -> int:
        """The most tokens that the model can read."""
        config = self.network.config.get_text_config()
        return int(getattr(config, "max_position_embeddings", self.tokenizer.model_max_length))

    def reply(self, messages: Sequence[Message], seed: int) -> Reply:
        return self._complete(self.render(messages), seed)

    def reply_with_tools(self, messages: Sequence[Message], seed: int, tools: Tools) -> Reply:
        if not self._takes_tools:
            raise ConfigError(
                f"the chat template of hf:{self.name} has no tools with calls in JSON: leave out "
                "tools=true, or serve the model with vLLM or llama.cpp"
            )
        reply = self._complete(self.render(messages, tools=tools), seed)
        said, thoughts = tags.split_reasoning(reply.content)
        calls = _only_calls(said)
        if not calls:
            return reply
        reasoning = "\n\n".join(thoughts) or reply.reasoning
        return reply._replace(content="", calls=calls, reasoning=reasoning)

    @functools.cached_property
    def _takes_tools(self) -> bool:
        """Whether the template shows a tool, a call of it that can be read, and its result."""
        from jinja2 import TemplateError

        schema = {"type": "object", "properties": {"a": {"type": "string", "description": "b"}}}
        tools = [{"name": "probe", "description": "PURPOSE", "parameters": schema}]
        call = turn_of(Reply("", calls=(ToolCall("probe", '{"a": "VALUE"}'),)), tools)
        try:
            text = self.render([Message("user", "?"), call, Message("user", "RESULT")], tools=tools)
        except (TemplateError, TypeError):
            return False
        values = (json.dumps(value) for value, _, _ in json_values(text))
        is_json = any("probe" in value and "VALUE" in value for value in values)
        return is_json and "PURPOSE" in text and "RESULT" in text

    def _complete(self, rendered: str, seed: int) -> Reply:
        prompt = self.encode(rendered)["input_ids"]
        room = min(self.max_tokens, self.window - len(prompt))
        if room < min(self.max_tokens, self.window // 4):
            raise OverlongError(f"{len(prompt)} tokens leave no room in {self.window}")
        try:
            tokens, ended = self._generate(prompt, room, seed)
        except torch.OutOfMemoryError:
            # Trimming here would make the result depend on what else the device is doing.
            raise RunStoppedError(
                f"{self.device} is out of memory at {len(prompt)} tokens: see max_prompt_characters"
            ) from None
        text, reasoning = self._decode(tokens, tags.open_tag(rendered))
        if not self.tokenizer.chat_template:
            text = text.partition(NEXT_TURN)[0]
        return Reply(text, Usage(len(prompt), len(tokens)), cut_off=not ended, reasoning=reasoning)

    def _decode(self, tokens: list[int], opened: str) -> tuple[str, str]:
        """A reply's text, and any reasoning that its text alone would not show as such."""
        text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        said, thoughts = tags.split_reasoning(opened + self.tokenizer.decode(tokens))
        if len(thoughts) == len(tags.split_reasoning(text)[1]) and not opened:
            return text, ""
        tokens = self.tokenizer.encode(said, add_special_tokens=False)
        return self.tokenizer.decode(tokens, skip_special_tokens=True), "\n\n".join(thoughts)

    def render(self, messages: Sequence[Message], prompt: bool = True, tools: Tools = ()) -> str:
        """A chat as the model reads it; as a ``prompt``, it ends where the reply begins."""
        from jinja2 import TemplateError

        if not self.tokenizer.chat_template:
            return as_text(messages)
        try:
            text = self.tokenizer.apply_chat_template(
                as_dicts(messages, parse=True),
                tools=as_functions(tools) or None,
                tokenize=False,
                add_generation_prompt=prompt,
                **self.template_kwargs,
            )
        except TemplateError:  # some templates have no system turn
            if messages[0].role != "system":
                raise
            first = Message("user", f"{messages[0].content}\n\n{messages[1].content}")
            return self.render([first, *messages[2:]], prompt, tools)
        return str(text)

    def encode(self, text: str, **options: Any) -> Any:
        """The tokens of a rendered chat. A template has written its special tokens itself."""
        plain = not self.tokenizer.chat_template
        return self.tokenizer(text, add_special_tokens=plain, verbose=False, **options)

    @torch.no_grad()
    def _generate(self, prompt: list[int], room: int, seed: int) -> tuple[list[int], bool]:
        """The reply's tokens, and whether it came to its own end."""
        from transformers.modeling_outputs import CausalLMOutputWithPast

        generator = torch.Generator().manual_seed(seed)
        ends = self.network.generation_config.eos_token_id
        ends = [self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        known, cache = self._recall(prompt)
        unread, tokens, ended = prompt[known:], list[int](), False
        name = "cache" if hasattr(CausalLMOutputWithPast, "cache") else "past_key_values"  # older
        while len(tokens) < room and not ended:
            given = torch.tensor([unread], device=self.device)
            output = self.network(given, **{name: cache}, use_cache=True, logits_to_keep=1)
            logits, cache = output.logits[0, -1].float().cpu(), output[name]
            if self.temperature:
                probs = (logits / self.temperature).softmax(0)
                unread = [int(torch.multinomial(probs, 1, generator=generator))]
            else:
                unread = [int(logits.argmax())]
            tokens += unread
            ended = tokens[-1] in ends or (
                not self.tokenizer.chat_template and NEXT_TURN in self.tokenizer.decode(tokens[-8:])
            )
        self.read = (prompt + tokens[:-1], cache)
        return tokens, ended

    def _recall(self, prompt: list[int]) -> tuple[int, Any]:
        """How many of the prompt's first tokens have been read already, and their cache."""
        from transformers.cache_utils import DynamicLayer

        (tokens, cache), self.read = self.read, ([], None)
        known, most = 0, min(len(tokens), len(prompt) - 1)
        while known < most and tokens[known] == prompt[known]:
            known += 1
        # A sliding window or a recurrent layer can't be wound back.
        if not known or any(type(layer) is not DynamicLayer for layer in cache.layers):
            return 0, None
        if known < len(tokens):
            cache.crop(known - len(tokens))
        return known, cache


def _only_calls(text: str) -> tuple[ToolCall, ...]:
    """The calls of a reply that has nothing else. Any other reply is the id's to read whole."""
    rest, calls, at = tags.without_wrappers(text), list[ToolCall](), 0
    try:
        for value, start, end in json_values(rest):
            found = [calls_in(each, ()) for each in (value if isinstance(value, list) else [value])]
            if rest[at:start].strip() or not all(found):
                return ()
            calls += [ToolCall(c.name, json.dumps(c.arguments)) for each in found for c in each]
            at = end
    except NotUnderstoodError:
        return ()
    return () if rest[at:].strip() else tuple(calls)


@functools.lru_cache(maxsize=1)
def load_chat(name: str, device: torch.device, dtype: str) -> tuple[Any, Any]:
    """A language model's tokenizer and frozen network."""
    return _load("AutoModelForCausalLM", name, device, dtype)


@functools.lru_cache(maxsize=1)
def load_encoder(name: str, device: torch.device) -> tuple[Any, Any]:
    """An embedding model's tokenizer and frozen network."""
    return _load("AutoModel", name, device, "float32")


def _load(kind: str, name: str, device: torch.device, dtype: str) -> tuple[Any, Any]:
    import transformers

    where = os.path.expanduser(name)
    try:
        network = getattr(transformers, kind).from_pretrained(
            where, dtype=dtype, device_map=device, trust_remote_code=False
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(where, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split())[:300]
        raise ConfigError(f"can't load the model hf:{name}: {cause}") from None
    return tokenizer, network.eval().requires_grad_(False)


@torch.no_grad()
def embed(name: str, device: torch.device, texts: Sequence[str]) -> Array:
    """The mean of each text's last hidden states."""
    tokenizer, network = load_encoder(name, device)
    window = min(tokenizer.model_max_length, network.config.max_position_embeddings)
    rows = []
    for text in texts:
        tokens = tokenizer(text, truncation=True, max_length=window, return_tensors="pt")
        rows.append(network(tokens["input_ids"].to(device)).last_hidden_state[0].mean(0))
    return torch.stack(rows).cpu().numpy()
