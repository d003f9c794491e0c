"""A model behind an OpenAI-compatible endpoint."""

import os
import random
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import openai

from clenvs.agents.llm.answers import read_completion, read_embeddings
from clenvs.agents.llm.faults import Fault, Kind, diagnose, error_in
from clenvs.agents.llm.model import Message, Model, OverlongError, Reply, Tools, Usage
from clenvs.agents.llm.tool_calls import as_dicts, as_functions
from clenvs.agents.llm.truncation import TruncationCheck
from clenvs.core.config.errors import ConfigError, RunStoppedError
from clenvs.core.config.escapes import encodable

KEY_VARIABLE = "OPENAI_API_KEY"
LONGEST_WAIT = 120.0  # seconds
#: An address that has never answered is more likely mistyped than down.
FIRST_CONTACT_RETRIES = 2
_NO_CONNECTION = Fault(Kind.PASSING, "no connection")
#: Options that a server rejects in a request without tools.
_FOR_TOOLS = ("tool_choice", "parallel_tool_calls")
#: A word in a rejection, the option of ours that it is about, and that option's other name.
_SPELLINGS = (
    ("max_completion_tokens", "max_tokens", "max_completion_tokens"),
    ("seed", "seed", None),
    ("parallel_tool_calls", "parallel_tool_calls", None),
)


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
        #: For prompts without tools, and for those with.
        self._truncation = (TruncationCheck(), TruncationCheck())

    def reply(self, messages: Sequence[Message], seed: int) -> Reply:
        return self.reply_with_tools(messages, seed, ())

    def reply_with_tools(self, messages: Sequence[Message], seed: int, tools: Tools) -> Reply:
        options = {"seed": seed, **self.options}
        if tools:
            options["tools"] = as_functions(tools)
        elif "tools" not in options:
            options = {name: value for name, value in options.items() if name not in _FOR_TOOLS}
        chat: Any = as_dicts(messages)

        def send(client: openai.OpenAI) -> Any:
            body = {own: v for k, v in options.items() if (own := self._spellings.get(k, k))}
            create = client.chat.completions.with_raw_response.create
            return create(model=self.name, messages=chat, extra_body=body)

        reply = self._persist(send, read_completion)
        usage = reply.usage or Usage()
        # Ollama ends with "tool_calls" even where the limit has cut off a further call.
        is_full = bool(reply.calls) and usage.output == options.get("max_tokens")
        truncated = self._truncation[bool(tools)].is_truncated(messages, usage.prompt)
        return reply._replace(cut_off=reply.cut_off or is_full, truncated=truncated)

    def embed(self, name: str, texts: Sequence[str]) -> Reply:
        """A vector for each text, from the embedding model ``name``."""

        def send(client: openai.OpenAI) -> Any:
            create = client.embeddings.with_raw_response.create
            return create(model=name, input=list(texts), encoding_format="float")

        return self._persist(send, read_embeddings)

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> openai.OpenAI:
        key = self._key or "none"  # a local server needs no key, but the client does
        return openai.OpenAI(
            api_key=key, base_url=self.base_url, timeout=self.timeout, max_retries=0
        )

    def _persist(self, send: Callable[[openai.OpenAI], Any], read: Callable[[Any], Reply]) -> Reply:
        """Send until there is an answer, or a fault that won't pass."""
        retries, respelled = 0, set[str]()
        while isinstance(outcome := self._try(send, read), Fault):
            kind, cause, asked = outcome
            if kind in (Kind.REFUSED, Kind.MALFORMED):
                return Reply("", Usage(), refused=kind is Kind.REFUSED, retries=retries)
            if kind is Kind.REJECTED and self._respell(cause, respelled):
                continue
            self._refuse_to_retry(outcome)
            limit = self.retries
            if outcome is _NO_CONNECTION and not self._answered:
                limit = min(limit, FIRST_CONTACT_RETRIES)
            wait = max(asked, self.backoff * 2 ** min(retries, 20) * random.uniform(0.75, 1))
            is_hopeless = retries >= limit or asked > LONGEST_WAIT * (limit - retries)
            if is_hopeless or self.stopping.wait(min(wait, LONGEST_WAIT)):
                raise RunStoppedError(self._blame(f"gave no reply in {retries + 1} tries", cause))
            retries += 1
        self._answered = True
        return outcome._replace(retries=retries)

    def _try(
        self, send: Callable[[openai.OpenAI], Any], read: Callable[[Any], Reply]
    ) -> Reply | Fault:
        """Send once. The client's errors stay here: they may hold the key."""
        with self._lock:
            client = self._client
        try:
            response = send(client).http_response
        except openai.APIStatusError as error:
            return diagnose(error.status_code, self._body(error.response), error.response.headers)
        except openai.APITimeoutError:
            return Fault(Kind.PASSING, f"no answer within {self.timeout:g} s")
        except openai.APIConnectionError:
            return _NO_CONNECTION
        body = self._body(response)
        if inner := error_in(body):
            return diagnose(200, inner, response.headers)
        try:
            return read(body)
        except (ValueError, TypeError, AttributeError, LookupError):
            return Fault(Kind.PASSING, f"the answer was not in the OpenAI format: {body!r:.200}")

    def _body(self, response: Any) -> Any:
        """An answer's JSON, or else its text, without the key or half a surrogate pair."""
        try:
            body = response.json()
        except ValueError:
            body = response.text
        return _cleaned(body, self._key)

    def _respell(self, cause: str, tried: set[str]) -> bool:
        """Change an option of ours that the server names as it rejects a request, once a call."""
        for word, name, own in _SPELLINGS:
            if re.search(rf"\b{word}\b", cause) and name not in tried:
                tried.add(name)
                self._spellings[name] = own
                return True
        return False

    def _refuse_to_retry(self, fault: Fault) -> None:
        if fault.kind is Kind.OVERLONG:
            raise OverlongError(fault.cause[:300])
        if fault.kind is Kind.EXHAUSTED:
            raise RunStoppedError(self._blame("has no credit or quota left", fault.cause))
        if fault.kind is Kind.REJECTED:
            # What worked a moment ago is no mistake of the user's: the key expired, say.
            error = RunStoppedError if self._answered else ConfigError
            raise error(self._blame("rejected the request", fault.cause))

    def _blame(self, what: str, cause: str) -> str:
        return f"{self.name} at {self._client.base_url} {what}: {cause[:300]}"


def _cleaned(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_cleaned(each, key) for each in value]
    if isinstance(value, dict):
        return {name: _cleaned(each, key) for name, each in value.items()}
    if not isinstance(value, str):
        return value
    text = encodable(value)
    # A short key is a placeholder such as "x", and removing it would spoil the text.
    return text.replace(key, "[key]") if len(key) >= 8 else text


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
