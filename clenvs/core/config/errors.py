"""The errors that clenvs raises, and the wording they share."""

import difflib
import importlib.util
from collections.abc import Iterable


class ConfigError(ValueError):
    """A user's mistake: an unknown name, a bad value, a broken file. The message is one line."""


class IncompatibleError(ConfigError):
    """An agent and an environment that can't work together."""


class UnexpectedKeywordError(ConfigError, TypeError):
    """A keyword that another library passes on trial, and drops after Python's own error."""


class AgentError(RuntimeError):
    """An agent raised, or chose an invalid action. Its own exception is the ``__cause__``."""


class RunStoppedError(RuntimeError):
    """A run must stop through no fault of the agent's: an outage, or a spent budget."""


class MemoryWarning(UserWarning):
    """An agent keeps memory where a snapshot, or the wall between worlds, doesn't reach."""


class DivergenceWarning(UserWarning):
    """A learner's weights, or a value that it logged, are no longer finite."""


class ReplyWarning(UserWarning):
    """Many of an agent's replies, updates or prompts on a text id were lost."""


class SandboxWarning(UserWarning):
    """An agent's code runs without bubblewrap, and nobody asked for that."""


class ActionError(ValueError):
    """An invalid action. ``row`` is its place in the batch, where one can be named."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row


def unknown(kind: str, name: object, known: Iterable[str]) -> ConfigError:
    """The error for a name that isn't one of ``known``, with the nearest right spelling."""
    spellings = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), spellings, n=1, cutoff=0.55)
    if nearest:
        hint = f"did you mean {spellings[nearest[0]]!r}?"
    elif spellings:
        hint = f"choose from {', '.join(spellings.values())}"
    else:
        hint = "none is accepted here"
    return ConfigError(f"unknown {kind} {name!r}; {hint}")


EXTRAS = {
    "torch": "learn",
    "stable_baselines3": "learn",
    "sb3_contrib": "learn",
    "numba_cuda": "cuda",
    "openai": "endpoint",
    "transformers": "llm",
    "peft": "llm",
    "mcp": "mcp",
    "ray": "ray",
    "tensorboard": "tensorboard",
    "ale_py": "atari",
    "cv2": "atari",
    "minari": "minari",
    "h5py": "minari",
}


def cause_of(error: BaseException) -> str:
    """Another library's error in one line."""
    return str(error).partition("\n")[0] or type(error).__name__


def missing_extra(package: str, extra: str | None = None) -> ConfigError:
    """The error for an optional package that isn't installed."""
    extra = extra or EXTRAS[package]
    return ConfigError(
        f"{package} is missing: install the extra {extra!r} "
        f"(in the checkout, pip install '.[{extra}]')"
    )


def require(*packages: str, extra: str | None = None) -> None:
    """Name the extra to install, unless all these optional packages are there.

    ``extra`` is for a package that several extras have.
    """
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise missing_extra(package, extra)
