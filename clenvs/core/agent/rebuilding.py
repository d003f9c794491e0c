"""Runs the constructor of an ``Agent`` or a ``Memory`` again.

A connection can't be copied, and a constructor may have set up the folder or the service. So to
restore such an owner, it is closed and built anew in place.
"""

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from clenvs.core.agent import files, handles
from clenvs.core.agent.place import PLACE, place_of
from clenvs.core.agent.renaming import fingerprint
from clenvs.core.config.errors import ConfigError

_T = TypeVar("_T")
#: By ``id``: the arguments that an owner was built with. They stay out of its copies and pickles.
_ARGUMENTS: dict[int, Callable[[], tuple[tuple[Any, ...], dict[str, Any]]]] = {}


def build(
    cls: Callable[..., _T], arguments: Callable[[], tuple[tuple[Any, ...], dict[str, Any]]]
) -> _T:
    """An owner whose constructor can be run again, each time with what ``arguments`` gives."""
    args, kwargs = arguments()
    owner = cls(*args, **kwargs)
    if hasattr(type(owner), "_clenvs_given"):  # a memory need not be of our class
        _keep_arguments(owner, arguments)
        handles.make_copyable(vars(owner).values())
        if place := vars(owner).get(PLACE):
            handles.flush(own_attributes(owner).values())
            place.is_settled, place.first_files = True, place.pack()
            place.first_fingerprints = fingerprints_of(owner)
    return owner


def inherit(twin: Any, original: Any) -> None:
    """Let the constructor of a copy be run again, if the original's can."""
    if arguments := _ARGUMENTS.get(id(original)):
        _keep_arguments(twin, arguments)


def build_like(owner: _T) -> _T:
    """A new owner, from the same arguments."""
    return build(type(owner), _ARGUMENTS[id(owner)])


def can_rebuild(owner: Any) -> bool:
    return id(owner) in _ARGUMENTS


def is_reopened(owner: Any) -> bool:
    """Whether it has a place, and is restored and duplicated by way of its constructor."""
    return can_rebuild(owner) and PLACE in vars(owner)


def connections(owner: Any) -> set[str]:
    """The attributes that are not copied, but taken to lead to the owner's place."""
    if not is_reopened(owner):
        return set()
    return {
        name for name, value in own_attributes(owner).items() if handles.is_connection(value, owner)
    }


def own_attributes(owner: Any) -> dict[str, Any]:
    """Those that no base class of ours has set."""
    return {k: value for k, value in vars(owner).items() if k not in type(owner)._clenvs_given}


def fingerprints_of(owner: Any) -> dict[str, bytes]:
    """The ``fingerprint`` of each attribute that a snapshot copies."""
    spared = {*owner.not_memory, *connections(owner)}
    copied = {k: value for k, value in own_attributes(owner).items() if k not in spared}
    return {name: fingerprint(value, owner) for name, value in copied.items()}


def construct(owner: Any, found: files.Files, namespace: str | None) -> None:
    """Close the owner and run its constructor again, in a folder where these files are found."""
    owner.close()
    place, own = place_of(owner), own_attributes(owner)
    given = {name: value for name, value in vars(owner).items() if name not in own}
    del own  # so that what is left open is closed now, before its files are replaced
    vars(owner).clear()
    vars(owner).update(given)
    place.name = namespace
    place.unpack(found)
    args, kwargs = _ARGUMENTS[id(owner)]()
    type(owner).__init__(owner, *args, **kwargs)
    if "rng" in given:  # the new attributes may refer to the new generator
        owner.rng.bit_generator.state = given.pop("rng").bit_generator.state
    vars(owner).update(given)
    if place.first_fingerprints is not None:
        place.first_fingerprints = fingerprints_of(owner)
    if found:
        _undo_setting_up(owner, found)


def _keep_arguments(owner: Any, arguments: Any) -> None:
    _ARGUMENTS[id(owner)] = arguments
    weakref.finalize(owner, _ARGUMENTS.pop, id(owner), None)


def _undo_setting_up(owner: Any, found: files.Files) -> None:
    """Put back the files that a constructor has started afresh. A database may change its own."""
    place = place_of(owner)
    now, first = files.contents(place.pack()), files.contents(place.first_files)
    reset = {
        name: file
        for name, file in found.items()
        if isinstance(content := file.content, bytes) and now.get(name) != content
        if b"\0" not in content or (name in first and now.get(name) == first[name])
    }
    for name in reset:
        if reset[name].content and handles.overwrites(
            own_attributes(owner).values(), place.folder / name
        ):
            raise ConfigError(
                f"{type(owner).__name__}'s constructor empties {name}, and is run again to reopen "
                "its folder for probes and resuming: have it keep what is there"
            )
    files.write(place.folder, {name: file for name, file in reset.items() if file.content})
