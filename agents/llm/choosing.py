"""What the keyword ``model`` means."""

import reprlib
import threading
from collections.abc import Mapping
from typing import Any

from clenvs.agents.llm.model import FunctionModel, Model
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, require
from clenvs.core.config.loading import load


def kind_of(model: Any) -> str:
    """``"function"``, ``"local"`` or ``"endpoint"``."""
    if not (callable(model) or (isinstance(model, str) and model.strip())):
        given = "" if model is None else f", not {reprlib.repr(model)}"
        raise ConfigError(f"give model: its name at an endpoint, hf:NAME, or a function{given}")
    if callable(model) or model.startswith("py:"):
        return "function"
    return "local" if model.startswith("hf:") else "endpoint"


def choose_model(
    model: Any,
    stopping: threading.Event,
    *,
    tools: bool,
    max_tokens: int,
    temperature: float | None,
    chat_template_kwargs: Mapping[str, Any] | None,
    base_url: str | None,
    api_key_env: str | None,
    extra_body: Mapping[str, Any] | None,
    timeout: float,
    retries: int,
    backoff: float,
    device: str,
    dtype: str | None,
) -> Model:
    """The model that an agent's keywords describe. Nothing is loaded or sent yet."""
    kind = kind_of(model)
    if temperature is not None:
        temperature = checks.number("temperature", temperature)
    for name, table in (("extra_body", extra_body), ("chat_template_kwargs", chat_template_kwargs)):
        if not isinstance(table, Mapping | None):
            raise ConfigError(f"{name} must be a table")
    if kind != "endpoint" and (base_url or api_key_env or extra_body):
        raise ConfigError("base_url, api_key_env and extra_body are for an endpoint's model")
    if kind == "function":
        if tools or chat_template_kwargs:
            raise ConfigError(
                "tools and chat_template_kwargs are for an endpoint's or a local model: "
                "a function gets text, and may return a call as JSON"
            )
        return FunctionModel(model if callable(model) else _function(model))
    if kind == "local":
        require("transformers", "torch", extra="llm")
        from clenvs.agents.llm.local import LocalModel

        name = model.removeprefix("hf:")
        return LocalModel(name, device, dtype, max_tokens, temperature, chat_template_kwargs)
    if tools and "tools" in (extra_body or {}):
        raise ConfigError(
            "with tools=true the id's commands are the tools: extra_body can have none"
        )
    require("openai")
    from clenvs.agents.llm.endpoint import Endpoint

    options = {
        "max_tokens": max_tokens,
        "temperature": temperature,
        "chat_template_kwargs": chat_template_kwargs,
        "parallel_tool_calls": False if tools else None,
        **(extra_body or {}),
    }
    return Endpoint(
        model,
        base_url,
        api_key_env,
        {name: value for name, value in options.items() if value is not None},
        checks.positive("timeout", timeout),
        checks.whole("retries", retries),
        checks.number("backoff", backoff),
        stopping,
    )


def _function(entry: str) -> Any:
    function = load(entry.removeprefix("py:"))
    if not callable(function):
        raise ConfigError(f"{entry} is not a function")
    return function
