"""The result store: a folder with a manifest, Parquet files and checkpoints."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.files import user_path
from clenvs.moved import Renamed
from clenvs.suite import stamps, tables
from clenvs.suite.disk import short_hash, slug, write_atomically
from clenvs.suite.stamps import Stamp
from clenvs.version import __version__

FORMAT = 1
_PROGRESS = ("instances", "checkpoints")

#: An environment's label and an agent's.
Key = tuple[str, str]


class Finished(NamedTuple):
    """A job whose rows are there, and belong there."""

    #: By table, whether or not the job has that one.
    files: dict[str, Path]
    seeds: Array
    stamp: Stamp


class Store(Renamed):
    """Anyone may read a store at any time. Only the holder of its lock writes."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = user_path(folder)
        if self.folder.exists() and not self.folder.is_dir():
            raise ConfigError(f"{self.folder} is a file, and a store is a folder")
        self.manifest = self._read_manifest()
        #: By the ``instances`` file and the time at which it was written.
        self._checked: dict[tuple[Path, int], Finished] = {}

    @property
    def envs(self) -> dict[str, Any]:
        """By label: each environment's ``settings``, and its ``agents`` by theirs."""
        envs: dict[str, Any] = self.manifest["envs"]
        return envs

    @property
    def exists(self) -> bool:
        return (self.folder / "manifest.json").exists()

    def pairs(self, env: str | None = None) -> list[Key]:
        """The pairs that the manifest names, in one environment or all."""
        envs = self.envs if env is None else self.envs.keys() & {env}
        return [(label, agent) for label in envs for agent in self.envs[label]["agents"]]

    def of_tries(self) -> "Store":
        """The store within this one that holds the tries of tuning, as it is now."""
        return Store(self.folder / "tuning.store")

    def entry(self, key: Key) -> dict[str, Any] | None:
        """What the manifest says of a pair."""
        entry: dict[str, Any] | None = self.envs.get(key[0], {}).get("agents", {}).get(key[1])
        return entry

    def entry_of(self, key: Key) -> dict[str, Any]:
        """The same of a pair that it is known to name."""
        entry: dict[str, Any] = self.envs[key[0]]["agents"][key[1]]
        return entry

    def identity(self, key: Key) -> str:
        """What a pair's files must be stamped with."""
        return stamps.identity_of(self.envs[key[0]]["settings"], self.entry_of(key))

    def finished(self, key: Key, arm: str = "*") -> list[Finished]:
        """The finished jobs of an arm, or of all. A file of other settings is refused."""
        if not (entry := self.entry(key)):
            return []
        jobs = []
        for file in self._instances(key, arm):
            written = file, file.stat().st_mtime_ns
            if written not in self._checked:
                files = self._files(key, file.stem)
                identity, unstamped = self.identity(key), _may_be_unstamped(entry, file.stem)
                stamp = self._check(key, files, identity, unstamped)
                self._checked[written] = Finished(files, tables.read_seeds(files["costs"]), stamp)
            jobs.append(self._checked[written])
        return jobs

    def jobs(self, key: Key, arm: str) -> list[dict[str, Path]]:
        """The files of each finished job of an arm, by table."""
        return [job.files for job in self.finished(key, arm)]

    def seeds(self, key: Key, arm: str) -> set[int]:
        """The worlds whose lifetimes are there."""
        return {seed for job in self.finished(key, arm) for seed in job.seeds.tolist()}

    def agents(self, key: Key) -> dict[int, Path]:
        """The file of each world's final agent, where it was kept."""
        kept = [job for job in self.finished(key, "stateful") if job.files["agents"].exists()]
        return {seed: job.files["agents"] for job in kept for seed in job.seeds.tolist()}

    def require_adoptable(self, key: Key, identity: str) -> None:
        """Refuse rows that the manifest doesn't name, unless they prove to have this identity."""
        for file in self._instances(key):
            self._check(key, self._files(key, file.stem), identity, False)

    def orphans(self) -> list[Path]:
        """The folders of rows that the manifest doesn't name."""
        homes = {file.parent for file in self.folder.glob("instances/*/*/*.parquet")}
        keys = Store(self.folder).pairs()  # read again, since a writer may have added to both
        return sorted(homes - {self._home("instances", key) for key in keys})

    def require_stamps(self, key: Key) -> None:
        """From now on, accept no unstamped file of a pair but those that it has already."""
        entry = self.entry_of(key)
        names = [file.stem for file in self._instances(key)]
        entry.setdefault("unstamped", [*names, *self.checkpoints(key)])

    def is_saved(self, key: Key) -> bool:
        """Whether a pair came from ``Result.save``, and so is read with its own baselines."""
        return bool((entry := self.entry(key)) and entry["settings"].get("saved"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Become the writer, once any other command has finished with the folder."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.folder / ".lock")
            try:
                lock.acquire(timeout=1)  # shards that start together each hold it for a moment
            except filelock.Timeout:
                # Where a disk has no locks of its own, one that another host left is never freed.
                print(
                    f"clenvs: waiting for another command on {self.folder}. If none is running, "
                    f"on any machine, delete {lock.lock_file}",
                    file=sys.stderr,
                )
                lock.acquire()
        except OSError as error:
            raise ConfigError(f"can't write to {self.folder}: {error.strerror}") from None
        try:
            self.manifest, self._checked = self._read_manifest(), {}
            yield
        finally:
            lock.release()

    def save_manifest(self) -> None:
        self.manifest["version"] = __version__
        content = json.dumps(self.manifest, indent=1).encode()
        write_atomically(self.folder / "manifest.json", content)

    def warnings(self, key: Key) -> tuple[str, ...]:
        """Why a pair's results may be wrong."""
        stamped = (text for job in self.finished(key) for text in job.stamp.warnings)
        return tuple(dict.fromkeys([*(self.entry(key) or {}).get("warnings", ()), *stamped]))

    def devices(self, key: Key) -> tuple[str, ...]:
        """Where a pair's rows were played, as far as that is known."""
        stamped = (name for job in self.finished(key) for name in job.stamp.devices)
        return tuple(dict.fromkeys([*(self.entry(key) or {}).get("devices", ()), *stamped]))

    def mark(self, key: Key, warnings: tuple[str, ...], devices: tuple[str, ...] = ()) -> None:
        """Add to a pair's warnings and devices. They last as long as its rows."""
        self.note(key, "warnings", warnings)
        self.note(key, "devices", devices)

    def note(self, key: Key, name: str, texts: tuple[str, ...]) -> None:
        """Add to one of the lists that the manifest has for a pair."""
        entry = self.entry_of(key)
        if new := [text for text in texts if text not in entry.get(name, ())]:
            entry[name] = [*entry.get(name, ()), *new]
            self.save_manifest()

    def commit(self, key: Key, job: str, files: Mapping[str, bytes]) -> None:
        """Add a finished job's files, and drop its checkpoint."""
        for table, path in self._files(key, job).items():
            if table in files:
                write_atomically(path, files[table])
        self.delete_checkpoint(key, job)

    def save_checkpoint(self, key: Key, name: str, data: bytes) -> None:
        sealed = stamps.sealed(data, self.identity(key))
        write_atomically(self._home("checkpoints", key) / name, sealed)

    def checkpoint(self, key: Key, name: str) -> bytes | None:
        """A checkpoint, if there is one that is whole and of the pair's settings."""
        path = self._home("checkpoints", key) / name
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            return None
        seal, content = stamps.seal_of(data), stamps.unsealed(data)
        is_own = seal == self.identity(key) if seal else _may_be_unstamped(self.entry(key), name)
        if content is not None and is_own:
            return content
        fault = "is cut off or damaged" if content is None else "was written with other settings"
        print(f"clenvs: the checkpoint {path} {fault}, and is not used", file=sys.stderr)
        return None

    def checkpoint_time(self, key: Key, name: str) -> float:
        """When a checkpoint was saved, or 0 if there is none."""
        with suppress(FileNotFoundError):
            return (self._home("checkpoints", key) / name).stat().st_mtime
        return 0

    def delete_checkpoint(self, key: Key, name: str) -> None:
        """Delete a checkpoint, if there is one."""
        (self._home("checkpoints", key) / name).unlink(missing_ok=True)

    def checkpoints(self, key: Key) -> list[str]:
        return sorted(path.name for path in self._home("checkpoints", key).glob("[!.]*"))

    def has_progress(self, key: Key) -> bool:
        """Whether a pair has a finished job of either arm, or a checkpoint."""
        return bool(self._instances(key, "state*") or self.checkpoints(key))

    def has_progress_in_shards(self, key: Key) -> bool:
        home = "/".join(map(slug, key))
        return any(any(self.folder.glob(f"shards/*/{kind}/{home}/[!.]*")) for kind in _PROGRESS)

    def drop(self, key: Key) -> None:
        """Delete a pair, with its entry in the manifest, which is not yet saved."""
        self.remove(key)
        self.envs.get(key[0], {}).get("agents", {}).pop(key[1], None)
        self.set_generation(key, self.generation(key) + 1)

    def remove(self, key: Key) -> None:
        """Delete a pair's rows and checkpoints, in an order that is safe to interrupt."""
        self._checked.clear()
        for table in ("checkpoints", *reversed(tables.TABLES)):
            with suppress(FileNotFoundError):
                shutil.rmtree(self._home(table, key))

    def generation(self, key: Key) -> int:
        """How often a pair has been dropped. A shard's rows of an earlier one no longer count."""
        return int(self.manifest.get("generations", {}).get(key[0], {}).get(key[1], 0))

    def set_generation(self, key: Key, generation: int) -> None:
        self.manifest.setdefault("generations", {}).setdefault(key[0], {})[key[1]] = generation

    def tidy(self, key: Key) -> None:
        """Delete what a killed command left half written."""
        is_saved = self.is_saved(key)  # then the stateless arm comes last
        for table in ("checkpoints", *reversed(tables.TABLES)):
            for path in list(self._home(table, key).glob("*")):
                last = f"stateless-{path.stem.partition('-')[2]}" if is_saved else path.stem
                is_finished = (self._home("instances", key) / f"{last}.parquet").exists()
                is_table = path.suffix in (".parquet", ".pickle")
                if path.suffix == ".partial" or (is_table and not is_finished):
                    path.unlink()

    def _instances(self, key: Key, arm: str = "*") -> list[Path]:
        # A copy made by macOS has a hidden twin of each file.
        found = self._home("instances", key).glob(f"{arm}-*.parquet")
        return sorted(file for file in found if not file.name.startswith("."))

    def _check(self, key: Key, files: dict[str, Path], identity: str, unstamped: bool) -> Stamp:
        """A job's stamp, which each of its files must have, unless they may be ``unstamped``."""
        stamp = Stamp(identity)
        for table, path in files.items():
            if table != "instances" and not path.exists():
                continue
            if table == "agents":
                found = stamps.seal_in(path) or identity  # a cut one is named when it is opened
            else:
                stamp = tables.read_stamp(path) or Stamp(identity if unstamped else "")
                found = stamp.identity
            if found != identity:
                raise ConfigError(
                    f"{path} was written with other settings than those of {key[1]} on {key[0]}, "
                    "as when two stores are copied together: join stores with clenvs merge, or "
                    f"replace these rows with --redo {shlex.quote(key[1])}"
                )
        return stamp

    def _files(self, key: Key, job: str) -> dict[str, Path]:
        return {
            table: self._home(table, key) / f"{job}.{'pickle' if table == 'agents' else 'parquet'}"
            for table in tables.TABLES
        }

    def _home(self, table: str, key: Key) -> Path:
        return self.folder.joinpath(table, *map(slug, key))

    def _read_manifest(self) -> dict[str, Any]:
        path = self.folder / "manifest.json"
        if not path.exists():
            # Another command may have written both in between, so look for the manifest again.
            ours = set(tables.TABLES) - {"logs", "agents"}  # which any project's folder may have
            if any((self.folder / table).exists() for table in ours) and not path.exists():
                raise ConfigError(
                    f"{self.folder} has tables but no manifest.json: use another folder"
                )
            return {"format": FORMAT, "version": __version__, "envs": {}}
        try:
            manifest: dict[str, Any] = json.loads(path.read_bytes())
            newer = manifest["format"] > FORMAT
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ConfigError(f"{path} is not the manifest of a clenvs store ({error})") from None
        if newer:
            raise ConfigError(
                f"{self.folder} has format {manifest['format']}, and this clenvs reads up to "
                f"{FORMAT}: upgrade clenvs"
            )
        return manifest


def stored_revision(entry: Mapping[str, Any]) -> int:
    """The revision of a pair's agent. Release 0.1.0 wrote none."""
    return int(entry["settings"].get("revision", 1))


def job_name(arm: str, seeds: Array) -> str:
    """What a job's files are called."""
    return f"{arm}-{seeds[0]:06d}-{short_hash(repr(seeds.tolist()))}"


def first_seed(name: str) -> tuple[str, int | None]:
    """The arm and the first seed in a job's name. Any other name has no seed."""
    match = re.match(r"(\w+)-(\d+)-", name)
    return (match[1], int(match[2])) if match else (name, None)


def _may_be_unstamped(entry: Any, name: str) -> bool:
    """Whether a job or a checkpoint may be of release 0.1.0."""
    return name in entry.get("unstamped", [name])
