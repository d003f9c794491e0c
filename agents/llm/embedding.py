"""Embedders: from texts to vectors."""

import re
import reprlib
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clenvs.agents.llm.model import Model, Reply
from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, require
from clenvs.core.config.loading import load

WIDTH = 1024


class Embedder(NamedTuple):
    """A function from texts to vectors, and whether its calls are paid for."""

    embed: Callable[[Sequence[str]], Reply]
    metered: bool = False


def choose_embedder(given: Any, model: Model, device: str) -> Embedder:
    """What the keyword ``embedder`` means."""
    if not (callable(given) or (isinstance(given, str) and given)):
        raise ConfigError(f"embedder must be a name or a function, not {reprlib.repr(given)}")
    if callable(given):
        return Embedder(lambda texts: Reply(given(list(texts))))
    if given == "words":
        return choose_embedder(hashed_words, model, device)
    if given.startswith("py:"):
        return choose_embedder(load(given.removeprefix("py:")), model, device)
    if given.startswith("hf:"):
        require("transformers", "torch", extra="llm")
        from clenvs.agents.llm.local import embed
        from clenvs.core.kernels.devices import choose_device

        local = partial(embed, given.removeprefix("hf:"), choose_device(device))
        return choose_embedder(local, model, device)
    if not hasattr(model, "embed"):
        raise ConfigError(f"there is no endpoint for the embedder {given!r}; try 'hf:{given}'")
    return Embedder(partial(model.embed, given), metered=True)


def hashed_words(texts: Sequence[str]) -> Array:
    """Each text's words and their trigrams, hashed. Names match, however they are inflected."""
    vectors = np.zeros((len(texts), WIDTH), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for word in sorted(set(re.findall(r"[^\W_]+", text.casefold()))):
            trigrams = [f"<{word}>"[start : start + 3] for start in range(len(word))]
            for feature, weight in [(word, 1.0), *((t, len(word) ** -0.5) for t in trigrams)]:
                code = zlib.crc32(feature.encode())
                vector[code % WIDTH] += weight if code >> 31 else -weight
    return vectors
