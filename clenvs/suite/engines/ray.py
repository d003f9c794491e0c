"""Runs jobs on a Ray cluster. Its nodes need clenvs, but none of the user's files or disks."""

import logging
import secrets
import shutil
import site
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import ray

from clenvs.core.config.errors import ConfigError
from clenvs.suite.engines import cores, exported, one_thread
from clenvs.suite.job import Event, Job, work

#: Ray keeps the first token that a process reads, so all of its own clusters have the same.
_TOKEN = secrets.token_hex(32)


class RayEngine:
    """Each job is a task that streams its events back."""

    def __init__(self, workers: int | None, address: str | None, files: Mapping[str, Path]) -> None:
        """``files`` are the user's modules, by their path from an import root."""
        self._scratch = tempfile.TemporaryDirectory()
        modules = Path(self._scratch.name, "modules")
        for name, path in files.items():
            (modules / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, modules / name)
        shipped: Any = {
            "env_vars": one_thread(),
            **({"working_dir": str(modules)} if files else {}),
        }
        options: Any = {
            "runtime_env": shipped,
            "logging_level": logging.ERROR,
            "log_to_driver": False,
        }
        if address:
            try:
                ray.init(address, **options)
            except (ConnectionError, ValueError) as error:
                raise ConfigError(f"can't reach a Ray cluster at {address}: {error}") from None
        else:
            shipped["env_vars"]["HOME"] = str(Path.home())
            home = Path(self._scratch.name)
            # Ray would keep the cluster's token in that home, and the workers have the user's.
            token = home / "token"
            token.write_text(_TOKEN)
            with exported({**private_cluster(home), "RAY_AUTH_TOKEN_PATH": str(token)}):
                ray.init("local", num_cpus=workers or cores(), include_dashboard=False, **options)
        self._workers = workers
        # The store resumes a lost job from its checkpoint, so Ray itself must not retry.
        self._task: Any = ray.remote(max_retries=0, _generator_backpressure_num_objects=1)(work)  # type: ignore[call-overload]
        self._jobs: dict[Any, Job] = {}

    @property
    def slots(self) -> int:
        """Twice the cluster's cores, so that one that can grow sees the demand."""
        return self._workers or max(2, 2 * int(ray.cluster_resources().get("CPU", 0)))

    def submit(self, job: Job) -> None:
        gpus = gpus_for(job.device, ray.cluster_resources().get("GPU", 0))
        self._jobs[self._task.options(num_gpus=gpus).remote(job)] = job

    def events(self) -> Iterator[tuple[Job, Event]]:
        ready, _ = ray.wait(list(self._jobs), timeout=1.0)
        stream: Any
        for stream in ready:
            try:
                event = ray.get(next(stream))
            except (ray.exceptions.RayError, StopIteration) as error:
                event = Event("lost", f"its worker was lost: {error!s:.300}")
            yield self._jobs[stream] if event.kind == "progress" else self._jobs.pop(stream), event

    def stop(self) -> Iterator[tuple[Job, Event]]:
        ray.shutdown()  # which ends this command's tasks, also on a cluster that goes on
        self._scratch.cleanup()
        return iter(())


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
