"""Tells a language agent what the keyword ``reveal`` adds to an instance's first ``info``."""

from collections.abc import Mapping
from typing import Any


def revealed_sentences(info: Mapping[str, Any]) -> list[str]:
    """A sentence for a drift, unless the lifetime has only just begun, and one for the concept."""
    sentences = []
    if info.get("drift") and info.get("instance"):
        sentences.append("The world has just changed.")
    if "concept" in info:
        sentences.append(f"The world is in state {info['concept']}.")
    return sentences
