"""Runs jobs on a Ray cluster. Its nodes need clenvs, but none of the user's files or disks."""

import itertools
import json
import logging
import os
import secrets
import shutil
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray

from clenvs.core.agent.scratch import scratch
from clenvs.core.config.errors import ConfigError, RunStoppedError, cause_of
from clenvs.core.config.limits import cores
from clenvs.suite.engines import exported, one_thread
from clenvs.suite.engines.address import JOB_CONFIG
from clenvs.suite.engines.tasks import Tasks
from clenvs.suite.job import Event, Job
from clenvs.version import __version__

#: Ray keeps the first token that a process reads, so all of its own clusters have the same.
_TOKEN = secrets.token_hex(32)


class RayEngine:
    """Each job is a task that streams its events back."""

    def __init__(self, workers: int | None, address: str | None, files: Mapping[str, Path]) -> None:
        """``files`` are the user's modules, by their path from an import root."""
        self._parent = scratch()
        self._scratch = tempfile.TemporaryDirectory(dir=self._parent.path)
        shipped = _runtime_env(files, Path(self._scratch.name, "modules"))
        options: Any = {
            "runtime_env": shipped,
            "logging_level": logging.ERROR,
            "log_to_driver": False,
        }
        if address:
            _join(address, options)
        else:
            shipped["env_vars"]["HOME"] = str(Path.home())
            home = Path(self._scratch.name)
            # Ray would keep the cluster's token in that home, and the workers have the user's.
            token = home / "token"
            token.write_text(_TOKEN)
            with exported({**private_cluster(home), "RAY_AUTH_TOKEN_PATH": str(token)}):
                ray.init("local", num_cpus=workers or cores(), include_dashboard=False, **options)
        self._workers = workers
        self._tasks: Any = _Relay() if (address or "").startswith("ray://") else Tasks()
        self._jobs: dict[int, Job] = {}
        self._numbers = itertools.count()

    @property
    def slots(self) -> int:
        """Twice the cluster's cores, so that one that can grow sees the demand."""
        with _connected():
            return self._workers or max(2, 2 * int(ray.cluster_resources().get("CPU", 0)))

    def submit(self, job: Job) -> None:
        self._jobs[number := next(self._numbers)] = job
        with _connected():
            gpus = gpus_for(job.device, ray.cluster_resources().get("GPU", 0))
            self._tasks.submit(number, job, gpus)

    def events(self) -> Iterator[tuple[Job, Event]]:
        with _connected():
            events = self._tasks.events()
        for number, event in events:
            yield self._jobs[number] if event.kind == "progress" else self._jobs.pop(number), event

    def stop(self) -> Iterator[tuple[Job, Event]]:
        ray.shutdown()  # which ends this command's tasks, also on a cluster that goes on
        self._scratch.cleanup()
        return iter(())


class _Relay:
    """``Tasks`` in an actor on the cluster, because Ray Client can't read a task's stream."""

    def __init__(self) -> None:
        try:
            self._actor = ray.remote(num_cpus=0)(Tasks).remote()
        except ImportError as error:
            ray.shutdown()
            raise ConfigError(f"the cluster needs clenvs {__version__}: {error}") from None

    def submit(self, number: int, job: Job, gpus: int) -> None:
        ray.get(self._actor.submit.remote(number, job, gpus))

    def events(self) -> Any:
        return ray.get(self._actor.events.remote())


@contextmanager
def _connected() -> Iterator[None]:
    """The loss of the cluster is no agent's failure."""
    try:
        yield
    except (ConnectionError, ray.exceptions.RayError) as error:
        raise RunStoppedError(
            f"the Ray cluster was lost ({cause_of(error)}); the same command goes on from here"
        ) from None


def _runtime_env(files: Mapping[str, Path], folder: Path) -> dict[str, Any]:
    """What the workers get, beside all that ``ray job submit`` was given."""
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / name)
    given = json.loads(os.environ.get(JOB_CONFIG, "{}")).get("runtime_env") or {}
    shipped: dict[str, Any] = {"env_vars": one_thread()}
    if files and "working_dir" in given:
        shipped["py_modules"] = [*map(str, folder.iterdir()), *given.get("py_modules", ())]
    elif files:
        shipped["working_dir"] = str(folder)
    return shipped


def _join(address: str, options: dict[str, Any]) -> None:
    if address.startswith(("http://", "https://")):
        raise ConfigError(
            f"{address} is a dashboard's address, for `ray job submit`: --address takes the head "
            "node's HOST:PORT, or ray://HOST:PORT"
        )
    try:
        with exported({"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}):  # ours takes in the job's
            ray.init(address, **options)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise ConfigError(f"can't join a Ray cluster at {address}: {error}") from None


def private_cluster(home: Path) -> dict[str, str]:
    """The environment in which Ray starts a cluster that keeps to this machine.

    Even with usage statistics off, Ray asks the cloud providers' metadata services where it runs,
    unless a file in the home folder tells it.
    """
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase(), "RAY_USAGE_STATS_ENABLED": "0"}


def gpus_for(device: str | None, available: float) -> int:
    """The GPUs that a job asks for: one if its agent can use one and the cluster has any."""
    if device is not None and device.startswith("cuda") and not available:
        raise ConfigError(f"an agent asks for the device {device!r}, but the cluster has no GPU")
    return int(bool(available) and device is not None and device.startswith(("auto", "cuda")))
