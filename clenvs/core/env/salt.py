"""A secret that makes a private family of worlds."""

import hmac

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError


def checked(salt: object) -> str | None:
    """What the ``salt`` keyword means. No message repeats it."""
    if salt is not None and not isinstance(salt, str):
        raise ConfigError(f"salt must be text, not {type(salt).__name__}: put it in quotes")
    if salt is not None and not salt.strip():
        raise ConfigError("salt is empty: give a secret text, or leave it out")
    return salt


def salted(salt: str | None, purpose: str, numbers: Array) -> Array:
    """A seed for each number, for one purpose. With no salt, the numbers themselves.

    SplitMix can be inverted, so what is drawn from a seed may give that seed away. Each has a hash
    of its own, and so tells nothing of the salt, of another lifetime or of another purpose.
    """
    if salt is None:
        return numbers
    hashes = b"".join(_hash(salt, f"{purpose} {number}")[:8] for number in numbers.tolist())
    return (np.frombuffer(hashes, ">u8") >> 1).astype(np.int64)


def digest(salt: str | None) -> str | None:
    """What results and stores hold in a salt's place."""
    return None if salt is None else _hash(salt, "digest")[:8].hex()


def _hash(salt: str, message: str) -> bytes:
    return hmac.digest(salt.encode(errors="surrogatepass"), message.encode(), "sha256")
