"""Single instructions of the processor that Numba has no word for. Python can call them too."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

#: The bytes in a cache line.
LINE = 64

_INLINE: Any = {"forceinline": True, "no_cfunc_wrapper": True}


def bit_count(number: int) -> int:
    """How many bits of a number from 0 up are set."""
    return int(number).bit_count()


def bit_length(number: int) -> int:
    """The place of its highest bit that is set, counted from 1."""
    return int(number).bit_length()


def prefetch(record: Any) -> None:
    """Start to bring the first few lines of a record into the CPU's cache, and don't wait."""


@intrinsic
def _bit_count(typing_context: Any, number: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), lower


@intrinsic
def _bit_length(typing_context: Any, number: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(values[0].type(64), builder.ctlz(values[0], cgutils.false_bit))

    return types.int64(types.int64), lower


@intrinsic
def _prefetch(typing_context: Any, record: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, whole = builder.bitcast(values[0], cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [start.type, whole, whole, whole])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, to_keep, as_data = whole(0), whole(3), whole(1)
        for offset in range(0, min(record.size, 3 * LINE), LINE):
            builder.call(hint, [builder.gep(start, [whole(offset)]), to_read, to_keep, as_data])
        return context.get_dummy_value()

    return types.none(record), lower


def _compile_as(function: Any, instruction: Any) -> None:
    overload(function, _INLINE, strict=False)(lambda _: lambda value: instruction(value))


_compile_as(bit_count, _bit_count)
_compile_as(bit_length, _bit_length)
_compile_as(prefetch, _prefetch)
