"""Builds each agent once before work starts, to find its mistakes early."""

import importlib
import pickle
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import cloudpickle

from clenvs.core.agent import pulse
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.suite.engines.worker import Worker
from clenvs.suite.job import Event
from clenvs.suite.store import Key

#: A constructor that has taken this many seconds is named.
SLOW = 30.0


class Builder:
    """Under a time limit it builds in a worker, as this process couldn't stop its own hang."""

    def __init__(self, imports: list[str], time_limit: float | None) -> None:
        self._imports, self._limit = imports, time_limit
        self._worker: Worker | None = None

    def failure(self, key: Key, factory: AgentFactory, config: EnvConfig, seeds: Array) -> str:
        """Why the agent can't be built, if it can't. A ``ConfigError`` is raised."""
        name, domain = f"{key[1]} on {key[0]}", config.prototype
        spaces = domain.observation_space, domain.action_space
        arguments = *spaces, seeds, domain.settings(), config.terms.lanes
        said = f"clenvs: still building the agent of {name}"
        notice = threading.Timer(SLOW, partial(print, said, file=sys.stderr, flush=True))
        notice.start()
        try:
            if self._limit is None:
                return _failure(factory, arguments)
            return self._in_worker(name, cloudpickle.dumps((factory, arguments)))
        finally:
            notice.cancel()

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def _in_worker(self, name: str, parts: bytes) -> str:
        if self._worker is None or self._worker.is_closed:
            self._worker = Worker()
        self._worker.start(partial(_build, self._imports, parts), name, self._limit)
        *_, event = self._worker.follow()
        if event.kind == "skipped":
            raise IncompatibleError(event.message)
        if event.kind == "stopped":
            raise ConfigError(event.message)
        return event.message


def _failure(factory: AgentFactory, arguments: tuple[Any, ...]) -> str:
    try:
        factory.build(*arguments).close()
    except ConfigError:
        raise
    except Exception:
        return traceback.format_exc()
    return ""


def _build(imports: list[str], parts: bytes) -> Iterator[Event]:
    with redirect_stdout(sys.stderr):
        try:
            for module in imports:
                importlib.import_module(module)
            factory, arguments = pickle.loads(parts)
            pulse.enter("being built")
            factory.build(*arguments).close()
            event = Event("done")
        except ConfigError as error:
            kind: Any = "skipped" if isinstance(error, IncompatibleError) else "stopped"
            event = Event(kind, str(error))
        except Exception:
            event = Event("failed", traceback.format_exc())
    yield event
