"""What outlasts a restart. A class marks those attributes `Stored`, and they are saved and restored by name.

A name that a snapshot lacks keeps its fresh value, and one that the code lacks is passed over. So only a rename, or a
change of a value's meaning, needs a new format of the snapshots.
"""

import io
from collections import OrderedDict, deque
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple, Protocol, TypeVar, get_args, get_type_hints, runtime_checkable

import msgspec
import numpy as np
from numpy.lib.recfunctions import require_fields


class StoredAs(NamedTuple):
    """The plain type of a container that msgspec cannot build. It is refilled in place."""

    plain: Any = None


_Value = TypeVar("_Value")
Stored = Annotated[_Value, StoredAs()]
Arrays = Mapping[str, np.ndarray]  # by a path such as "engine/live/clock/state"


@runtime_checkable
class StoresItself(Protocol):
    def to_arrays(self) -> Arrays: ...

    def from_arrays(self, arrays: Arrays) -> None: ...


class Parts(dict[str, _Value]):
    """Objects that are stored under their keys, so that one can be added or removed without the others."""


def to_arrays(owner: object) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name, _, value in _stored_values(owner):
        key = name.lstrip("_")
        if _is_composite(value):
            inner = value.to_arrays() if isinstance(value, StoresItself) else to_arrays(value)
            arrays |= {f"{key}/{path}": array for path, array in inner.items()}
        else:
            arrays[key] = value if isinstance(value, np.ndarray) and not value.dtype.hasobject else packed(value)
    return arrays


def restore(owner: object, arrays: Arrays, type_arguments: tuple[Any, ...] = ()) -> None:
    """Into a fresh object. Raises ValueError for a value that does not fit."""
    for name, kind, fresh in _stored_values(owner):
        key, kind = name.lstrip("_"), kind[type_arguments] if getattr(kind, "__parameters__", ()) else kind
        if isinstance(fresh, StoresItself):
            fresh.from_arrays(within(arrays, key))
        elif _is_composite(fresh):
            restore(fresh, within(arrays, key), get_args(kind))
        elif key not in arrays:
            continue
        elif isinstance(fresh, np.ndarray):
            setattr(owner, name, fitted(arrays[key], fresh))
        elif isinstance(fresh, dict | deque):
            fresh.clear()
            (fresh.update if isinstance(fresh, dict) else fresh.extend)(unpacked(arrays[key], kind))
        else:
            setattr(owner, name, unpacked(arrays[key], kind))


def within(arrays: Arrays, key: str) -> Arrays:
    return {path.removeprefix(f"{key}/"): array for path, array in arrays.items() if path.startswith(f"{key}/")}


def fitted(array: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """Only the first axis may have grown. Records are matched field by field, and a new field is zero."""
    if array.shape[1:] != fresh.shape[1:]:
        raise ValueError(f"an array of shape {array.shape} does not fit {fresh.shape}")
    if fresh.dtype.names and array.dtype != fresh.dtype:
        return require_fields(array, fresh.dtype)
    return array.astype(fresh.dtype, copy=False)


def packed(value: object) -> np.ndarray:
    """As MessagePack."""
    plain = dict(value) if isinstance(value, OrderedDict) else value  # msgspec would miss the order of its moves
    return np.frombuffer(msgspec.msgpack.encode(plain, enc_hook=_encodable), np.uint8)


def unpacked(array: np.ndarray, kind: Any) -> Any:
    return msgspec.msgpack.decode(array.data, type=kind, dec_hook=lambda _, npy: np.load(io.BytesIO(npy)))


def stored_fields(owner: object) -> dict[str, Any]:
    """By attribute, the type that it is read back as."""
    marked = ((name, get_args(hint)) for name, hint in get_type_hints(type(owner), include_extras=True).items())
    return {name: parts[-1].plain or parts[0] for name, parts in marked if parts and type(parts[-1]) is StoredAs}


def _stored_values(owner: object) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(owner, Parts):
        return ((name, None, part) for name, part in owner.items() if _is_composite(part))
    return ((name, kind, getattr(owner, name)) for name, kind in stored_fields(owner).items())


def _is_composite(value: object) -> bool:
    return isinstance(value, StoresItself | Parts) or bool(stored_fields(value))


def _encodable(value: object) -> object:
    if isinstance(value, np.ndarray):
        np.save(npy := io.BytesIO(), value, allow_pickle=False)
        return npy.getvalue()
    if isinstance(value, deque):
        return list(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"A {type(value).__name__} cannot be stored")
