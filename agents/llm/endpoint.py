"""A model behind an OpenAI-compatible endpoint."""

import os
import random
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import openai

from clenvs.agents.llm.model import Message, Model, OverlongError, Reply, Usage
from clenvs.core.config.errors import ConfigError, RunStoppedError

KEY_VARIABLE = "OPENAI_API_KEY"
LONGEST_WAIT = 120.0  # seconds
#: An address that has never answered is more likely mistyped than down.
FIRST_CONTACT_RETRIES = 2

# Servers share no error code for these. ("Context size has been exceeded" is a busy llama.cpp.)
_OVERLONG = re.compile(
    r"context[ _](length|window)|available context|maximum (model|prompt) length|max_model_len"
    r"|(prompt|input) is too (long|large)|input token count|too many tokens in|input length",
    re.IGNORECASE,
)
_REFUSED = re.compile(r"content[ _](filter|policy|management)|invalid_prompt", re.IGNORECASE)


class Endpoint(Model):
    """Calls through the official client, and retries what may pass. Safe to share among threads."""

    def __init__(
        self,
        name: str,
        base_url: str | None,
        api_key_env: str | None,
        options: Mapping[str, Any],
        timeout: float,
        retries: int,
        backoff: float,
        stopping: threading.Event,
    ) -> None:
        """``options`` go into each request for a reply. ``stopping`` ends any wait for a retry."""
        self.name, self.options, self.stopping = name, dict(options), stopping
        self.timeout, self.retries, self.backoff = timeout, retries, backoff
        self.base_url = _address(base_url or os.environ.get("OPENAI_BASE_URL") or None)
        self._key = _key(api_key_env, required=self.base_url is None)
        self._answered = False
        self._lock = threading.Lock()
        #: What this server calls an option, or None if it has no such thing.
        self._spellings: dict[str, str | None] = {}

    def reply(self, messages: Sequence[Message], seed: int) -> Reply:
        def send(client: openai.OpenAI) -> Reply:
            options = {"seed": seed, **self.options}.items()
            body = {own: v for name, v in options if (own := self._spellings.get(name, name))}
            chat: Any = [message._asdict() for message in messages]
            return _reply(
                client.chat.completions.create(model=self.name, messages=chat, extra_body=body)
            )

        reply = self._persist(send)
        return reply._replace(content=self._redacted(reply.content))

    def embed(self, name: str, texts: Sequence[str]) -> Reply:
        """A vector for each text, from the embedding model ``name``."""

        def send(client: openai.OpenAI) -> Reply:
            answer = client.embeddings.create(
                model=name, input=list(texts), encoding_format="float"
            )
            rows = sorted(answer.data, key=lambda row: row.index)
            tokens = getattr(answer.usage, "prompt_tokens", None)
            usage = None if tokens is None else Usage(embedded=tokens)
            return Reply(np.array([row.embedding for row in rows]), usage)

        return self._persist(send)

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> openai.OpenAI:
        key = self._key or "none"  # a local server needs no key, but the client does
        return openai.OpenAI(
            api_key=key, base_url=self.base_url, timeout=self.timeout, max_retries=0
        )

    def _persist(self, send: Callable[[openai.OpenAI], Reply]) -> Reply:
        """Send until there is an answer. The client's errors stay here: they may hold the key."""
        with self._lock:
            client = self._client
        retries, respelled = 0, set[str]()
        while True:
            status, asked, limit = None, 0.0, self.retries
            try:
                reply = send(client)
                self._answered = True
                return reply._replace(retries=retries)
            except openai.APIStatusError as error:
                status, cause = error.status_code, f"{error.message} {error.code or ''}"
                asked = _retry_after(error.response.headers)
            except openai.APITimeoutError:
                cause = f"no answer within {self.timeout:g} s"
            except openai.APIConnectionError:
                cause = "no connection"
                limit = limit if self._answered else min(limit, FIRST_CONTACT_RETRIES)
            except (openai.APIError, ValueError, TypeError, AttributeError, IndexError):
                cause = "the answer was not in the OpenAI format"
            cause = " ".join(self._redacted(cause).split())
            if status is not None:
                if status == 413 or (status != 429 and _OVERLONG.search(cause)):
                    raise OverlongError(cause[:300])
                if status == 400 and _REFUSED.search(cause):
                    return Reply("", Usage(), refused=True, retries=retries)
                if status in (400, 422) and self._respell(cause, respelled):
                    continue
                self._refuse_to_retry(status, cause)
            wait = max(asked, self.backoff * 2 ** min(retries, 20) * random.uniform(0.75, 1))
            if retries >= limit or self.stopping.wait(min(wait, LONGEST_WAIT)):
                raise RunStoppedError(self._blame(f"gave no reply in {retries + 1} tries", cause))
            retries += 1

    def _respell(self, cause: str, tried: set[str]) -> bool:
        """Change an option of ours that the server names as it rejects a request, once a call."""
        for word, name, own in (
            ("max_completion_tokens", "max_tokens", "max_completion_tokens"),
            ("seed", "seed", None),
        ):
            if re.search(rf"\b{word}\b", cause) and name not in tried:
                tried.add(name)
                self._spellings[name] = own
                return True
        return False

    def _refuse_to_retry(self, status: int, cause: str) -> None:
        if status == 402 or "insufficient_quota" in cause:
            raise RunStoppedError(self._blame("has no credit left", cause))
        if status < 500 and status not in (408, 409, 429):
            # What worked a moment ago is no mistake of the user's: the key expired, say.
            kind = RunStoppedError if self._answered else ConfigError
            raise kind(self._blame("rejected the request", cause))

    def _blame(self, what: str, cause: str) -> str:
        return f"{self.name} at {self._client.base_url} {what}: {cause[:300]}"

    def _redacted(self, text: str) -> str:
        # A short key is a placeholder such as "x", and removing it would spoil the text.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _reply(completion: Any) -> Reply:
    choice, counts = completion.choices[0], completion.usage
    content = choice.message.content or ""
    if isinstance(content, list):  # some servers send the reasoning as a part of its own
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    if choice.finish_reason == "error" or not isinstance(content, str):
        raise ValueError("not a reply")
    usage = None
    if counts and counts.prompt_tokens is not None and counts.completion_tokens is not None:
        cached = getattr(counts.prompt_tokens_details, "cached_tokens", 0) or 0
        # Some servers leave hidden reasoning out of the completion, and bill it in the total.
        output = max(counts.completion_tokens, (counts.total_tokens or 0) - counts.prompt_tokens)
        usage = Usage(counts.prompt_tokens - cached, output, cached)
    refused = bool(choice.message.refusal) or choice.finish_reason == "content_filter"
    return Reply(content, usage, refused, choice.finish_reason == "length")


def _retry_after(headers: Mapping[str, str]) -> float:
    seconds = headers.get("retry-after", "")
    return float(seconds) if re.fullmatch(r"\d+(\.\d+)?", seconds) else 0.0


def _address(url: Any) -> str | None:
    """A checked base URL. No message repeats it, as it may hold a key."""
    if url is None:
        return None
    try:
        parts = urlsplit(str(url))
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ConfigError("base_url must look like http://localhost:8000/v1")
    if "@" in parts.netloc or parts.query:
        raise ConfigError(
            "base_url is stored with results, so it can't hold a password or a query: "
            f"put the key in {KEY_VARIABLE}"
        )
    return str(url)


def _key(variable: Any, required: bool) -> str:
    """The key from the environment. No message repeats ``variable``: it may be a pasted key."""
    key = os.environ.get(str(variable or KEY_VARIABLE), "").strip()
    if variable and not key:
        raise ConfigError("api_key_env must be the name of an environment variable that is set")
    if required and not key:
        raise ConfigError(f"set {KEY_VARIABLE}, or give base_url, or model=hf:NAME for a local one")
    if not re.fullmatch(r"[!-~]*", key):
        raise ConfigError("the API key has a space or a character that is not ASCII")
    return key
