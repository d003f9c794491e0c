"""A few float32 numbers that a kernel holds in registers, and works on all at once.

Numba unrolls a loop this short and then doesn't vectorize it, and array expressions allocate. A
vector takes ``+``, ``-`` and ``*`` with another or with a number. Outside kernels it is an array.
"""

import functools
import itertools
import operator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from clenvs.core.batches import Array
from clenvs.core.kernels.machine import LINE

WIDTH = 32
#: A vector is also taken as a few runs of this many numbers.
RUN = 8

Vector: TypeAlias = Any

_MACHINE_TYPE = ir.VectorType(ir.FloatType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("Vector")
register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _MACHINE_TYPE)
)


def aligned_zeros(shape: Any, dtype: DTypeLike = np.float32) -> Array:
    """An array that starts on a cache line, so that no register is loaded from two of them."""
    room = np.zeros(np.prod(shape) * np.dtype(dtype).itemsize + LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % LINE)


def load(row: Array, start: int = 0) -> Vector:
    """``WIDTH`` numbers of a contiguous float32 array."""
    return row[start : start + WIDTH].copy()


def store(row: Array, vector: Vector, start: int = 0) -> None:
    """The reverse of ``load``."""
    row[start : start + WIDTH] = vector


def filled(number: float) -> Vector:
    """One number in every place."""
    return np.full(WIDTH, number, np.float32)


def total(vector: Vector) -> float:
    """The sum of a vector's numbers."""
    return float(vector.sum())


def spread(vector: Vector, place: int) -> Vector:
    """Each run, filled with the number that it has at one place."""
    return vector[place::RUN].repeat(RUN)


def _address(context: Any, builder: Any, kind: Any, row: Any, *start: Any) -> Any:
    data = builder.extract_value(row, context.data_model_manager[kind].get_field_position("data"))
    return builder.bitcast(builder.gep(data, start) if start else data, _MACHINE_TYPE.as_pointer())


def _widened(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_MACHINE_TYPE(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


@lower_builtin(load, types.Array, types.VarArg(types.Integer))
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature.args[0], *values), align=4)


@lower_builtin(store, types.Array, _VectorType, types.VarArg(types.Integer))
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row, vector, *start = values
    builder.store(vector, _address(context, builder, signature.args[0], row, *start), align=4)
    return context.get_dummy_value()


@lower_builtin(filled, types.Number)
def _filled(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _widened(context, builder, signature.args[0], values[0])


@lower_builtin(total, _VectorType)
def _total(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    sums = values[0]
    while (half := sums.type.count // 2) > 0:  # a fixed order, so that every machine rounds alike
        indices = ir.VectorType(ir.IntType(32), half)
        parts = [indices(list(range(start, start + half))) for start in (0, half)]
        sums = builder.fadd(*(builder.shuffle_vector(sums, sums, part) for part in parts))
    return builder.extract_element(sums, ir.IntType(32)(0))


@lower_builtin(spread, _VectorType, types.Integer)
def _spread(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector, place = values
    picked = _MACHINE_TYPE(None)
    for start in range(0, WIDTH, RUN):
        number = builder.extract_element(vector, builder.add(place, place.type(start)))
        picked = builder.insert_element(picked, number, place.type(start))
    starts = _INDICES([index - index % RUN for index in range(WIDTH)])
    return builder.shuffle_vector(picked, picked, starts)


def _arithmetic(instruction: str, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pairs = zip(signature.args, values, strict=True)
    return getattr(builder, instruction)(*(_widened(context, builder, *pair) for pair in pairs))


def _is_row(kind: Any) -> bool:
    return bool(kind.dtype == types.float32 and kind.ndim == 1 and kind.layout == "C")


type_callable(load)(lambda _: lambda row, start=None: _VECTOR if _is_row(row) else None)
type_callable(store)(lambda _: lambda row, vector, start=None: types.none if _is_row(row) else None)
type_callable(filled)(lambda _: lambda number: _VECTOR)
type_callable(spread)(lambda _: lambda vector, place: _VECTOR)
type_callable(total)(lambda _: lambda vector: types.float32)
for _name, _prefix in itertools.product(("add", "sub", "mul"), ("", "i")):
    _operator = getattr(operator, _prefix + _name)
    type_callable(_operator)(lambda _: lambda a, b: _VECTOR if _VECTOR in (a, b) else None)
    for _kinds in (
        (_VectorType, _VectorType),
        (_VectorType, types.Number),
        (types.Number, _VectorType),
    ):
        lower_builtin(_operator, *_kinds)(functools.partial(_arithmetic, f"f{_name}"))
