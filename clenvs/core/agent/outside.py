"""Snapshots of an ``Agent`` or a ``Memory`` that take in its folder and its namespace."""

import copy
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar
from uuid import UUID

from clenvs.core.agent import files, handles, memory, rebuilding
from clenvs.core.agent.declarations import unless_own
from clenvs.core.agent.place import PLACE, Mark, Place, place_if_any, place_of
from clenvs.core.agent.renaming import CUT_SHORT, fingerprint, mentions, renamed
from clenvs.core.config.errors import ConfigError

HOOKS = "define dump_namespace and load_namespace"

_T = TypeVar("_T")


class ExternalMemory:
    """Has a ``folder`` and a ``namespace``. ``docs/memory.md`` explains them.

    If its service can be copied, it defines ``dump_namespace()``, which returns all that is kept
    under the namespace, and ``load_namespace(dump)``, which makes it hold just that.
    """

    #: Attributes that the default snapshot leaves alone, such as a client or a frozen model.
    not_memory: tuple[str, ...] = ()
    #: The attributes that a base class sets, and that no snapshot holds.
    _clenvs_given: ClassVar[frozenset[str]] = frozenset({PLACE})

    @unless_own  # type: ignore[prop-decorator]
    @property
    def folder(self) -> Path:
        """A folder of this lifetime's own, which snapshots, wipes and checkpoints cover."""
        return _place(self).folder

    @unless_own  # type: ignore[prop-decorator]
    @property
    def namespace(self) -> str:
        """A name to keep memory under in a service: new for each lifetime and after each wipe."""
        return _place(self).namespace

    @unless_own
    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        vars(self).update(attributes or {})
        for name, value in slots.items():
            setattr(self, name, value)
        if place := vars(self).get(PLACE):
            _move_in(self, place)


class Saved(NamedTuple):
    """What a snapshot holds of a place."""

    names: tuple[str | None, str | None]
    files: files.Files
    #: Whether the files are still as the constructor left them.
    is_as_built: bool
    #: What ``dump_namespace`` returned, as a tuple of one.
    dump: tuple[Any, ...]
    #: For a namespace that was written to and can't be dumped, and so must itself be gone back to.
    mark: Mark | None
    #: The attributes that are left to the constructor: connections, and what it made of the names.
    remade: frozenset[str]


class Covered(NamedTuple):
    """The snapshot of an agent that makes its own, with its place."""

    own: Any
    saved: Saved


def duplicate(owner: _T) -> _T:
    """Another owner, newly built, that knows what this one does."""
    _require_copyable(owner)
    twin = rebuilding.build_like(owner)
    covering_restore(twin, covering_snapshot(owner))
    return twin


def in_service(owner: Any) -> str | None:
    """Why a snapshot made now would lack what the owner keeps in a service, if it would."""
    place = place_if_any(owner)
    if place is None or not place.name or hasattr(owner, "dump_namespace"):
        return None
    return (
        f"{type(owner).__name__} keeps memory in a service, under its namespace, which can't be "
        f"copied or rolled back (if it can, {HOOKS})"
    )


def snapshot(owner: Any) -> dict[str, Any]:
    """An owner's attributes, with its place if it has one."""
    if PLACE not in vars(owner):
        return memory.snapshot(owner)
    saved = _save(owner)
    return {**memory.snapshot(owner, saved.remade), PLACE: saved}


def restore(owner: Any, state: dict[str, Any]) -> None:
    """Go back to what ``snapshot`` gave."""
    if PLACE not in state and PLACE not in vars(owner):
        memory.restore(owner, state)
        return
    attributes = dict(state)
    saved = attributes.pop(PLACE, None)

    def put_back() -> None:
        memory.restore(owner, attributes, saved.remade if saved else ())
        if saved:
            _follow(owner, place_of(owner).moves(saved.names), saved.remade)

    _load(owner, saved, put_back)


def covering_snapshot(agent: Any) -> Any:
    """``agent.snapshot()``, with the place even if that method is the agent's own."""
    state = agent.snapshot()
    if not place_if_any(agent) or _holds_place(state):
        return state
    return Covered(state, _save(agent))


def covering_restore(agent: Any, state: Any, *lanes: Any) -> None:
    """Go back to what ``covering_snapshot`` gave."""
    if isinstance(state, Covered):
        _load(agent, state.saved, lambda: agent.restore(state.own))
        return
    place = None if _holds_place(state) else place_if_any(agent)
    if place and not _restores_place(agent):
        _load(agent, None, lambda: agent.restore(state))
    else:
        agent.restore(state, *lanes)


def release(owner: Any) -> None:
    """Close an owner for good, and delete its folder."""
    try:
        owner.close()
    finally:
        if place := place_if_any(owner):
            place.release()


def _place(owner: Any) -> Place:
    if PLACE not in vars(owner):  # `build` has not returned yet if the constructor is asking
        place_of(owner).is_settled = rebuilding.can_rebuild(owner)
    return place_of(owner)


def _move_in(twin: Any, place: Place) -> None:
    """Finish a copy or a pickle of an owner. A copy gets what the original has in its service."""
    dump = []
    _require_constructor(twin)
    if place.formerly[1] and not place.name:
        place.name = place.formerly[1]
        _require_copyable(twin)
        dump, place.name = [copy.deepcopy(twin.dump_namespace())], None
    _follow(twin, place.moves(place.formerly))
    if dump:
        twin.load_namespace(*dump)


def _holds_place(state: Any) -> bool:
    return isinstance(state, dict) and isinstance(state.get(PLACE), Saved)


def _restores_place(agent: Any) -> bool:
    return type(agent).restore.__module__ == "clenvs.core.agent.base"


def _require_copyable(owner: Any) -> None:
    if reason := in_service(owner):
        raise ConfigError(f"{reason}: give its class, so that each world builds its own")


def _require_constructor(owner: Any) -> None:
    """Refuse an owner whose clients may be bound to its place, if they can't be made again."""
    has_clients = owner.not_memory or any(
        map(handles.is_file, rebuilding.own_attributes(owner).values())
    )
    if has_clients and not rebuilding.can_rebuild(owner):
        raise ConfigError(
            f"{type(owner).__name__} has a folder or a namespace, and open files or not_memory, "
            "which only its constructor can make again: give its class, or use clenvs.make_agent"
        )


def _save(owner: Any) -> Saved:
    _require_constructor(owner)
    place, dump = place_of(owner), []
    if place.name and hasattr(owner, "dump_namespace"):
        if not hasattr(owner, "load_namespace"):
            raise ConfigError(f"{type(owner).__name__} must {HOOKS}, not just the first")
        dump = [copy.deepcopy(owner.dump_namespace())]
    place.is_settled = True  # of an object that the user built, this is the first that we see
    handles.flush(rebuilding.own_attributes(owner).values())
    remade = rebuilding.connections(owner)
    if (first := place.first_fingerprints) is not None:
        now = rebuilding.fingerprints_of(owner)
        if now != first and not place.is_written:  # it has played, and may have kept the name
            place.use()
        if dump or not place.is_written:
            remade |= {
                name
                for name, own in now.items()
                if own == first.get(name)
                and not own.endswith(CUT_SHORT)
                and (now == first or _is_named(vars(owner)[name], own, place))
            }
    packed, mark = place.pack(), place.mark if place.is_written and not dump else None
    is_as_built = files.contents(packed) == files.contents(place.first_files)
    return Saved(place.names, packed, is_as_built, tuple(dump), mark, frozenset(remade))


def _is_named(value: Any, pickled: bytes, place: Place) -> bool:
    """Whether a value has the place's names in it, or may be the id that a service gave it."""
    return mentions(pickled, place.names) or bool(place.name and isinstance(value, str | UUID))


def _load(owner: Any, saved: Saved | None, put_back: Callable[[], None]) -> None:
    """Restore a place, or empty it, and then the attributes."""
    _require_constructor(owner)
    place = place_of(owner)
    saved = saved or Saved((None, None), {}, True, (), None, frozenset())
    if saved.mark and saved.mark.is_stale:
        raise ConfigError(
            f"{type(owner).__name__} has used its namespace since this snapshot, and a service "
            f"can't be rolled back: if it can be copied, {HOOKS}"
        )
    place.is_settled, attached = False, saved.names[1] if saved.mark else None
    if not rebuilding.can_rebuild(owner):
        place.name = attached
        place.unpack(saved.files)
    elif (
        owner.not_memory
        or rebuilding.connections(owner)
        or saved.remade - set(place.first_fingerprints or ())
    ):
        # A connection must find its files and its namespace.
        rebuilding.construct(owner, {} if saved.is_as_built else saved.files, attached)
    else:  # and other constructors may count on new ones
        rebuilding.construct(owner, {}, None)
        place.name = attached or place.name
        place.unpack(saved.files)
    put_back()
    vars(owner)[PLACE] = place  # an agent's own snapshot may hold a copy of it
    if saved.dump:
        owner.load_namespace(copy.deepcopy(saved.dump[0]))
    place.is_settled, place.is_written, place.mark = True, bool(attached), saved.mark or Mark()


def _follow(owner: Any, moves: dict[str, str], remade: Collection[str] = ()) -> None:
    """Change the attributes that name a folder or a namespace that the owner no longer has."""
    kept = {*type(owner)._clenvs_given, *owner.not_memory, *remade}
    attributes = {name: value for name, value in vars(owner).items() if name not in kept}
    if moves:
        fixed = [owner, *(vars(owner).get(name) for name in kept)]
        vars(owner).update(renamed(attributes, moves, fixed))
        for name, value in attributes.items():
            if mentions(fingerprint(value, owner), moves):
                raise ConfigError(
                    f"{type(owner).__name__}.{name} holds on to a former folder or namespace: "
                    "read self.folder or self.namespace where it is needed"
                )
