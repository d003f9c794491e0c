"""Translates indexing into a few instructions, in functions that count no references.

Numba's general way takes about fifty for each subscript. They all vanish when the code is
optimized, but writing, parsing and optimizing them is much of the time that compiling takes.
"""

import functools
from typing import Any

from numba import types
from numba.core import cgutils, lowering
from numba.np import arrayobj


class DirectIndexing(lowering.Lower):
    """Takes whole-number subscripts of contiguous arrays, and leaves all else to Numba."""

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        if expression.op == "getattr" and isinstance(kind, types.NestedArray):
            name, field = expression.value.name, expression.attr
            if isinstance(record := self.typeof(name), types.Record):
                item, offset = self.context.get_data_type(kind.dtype), record.offset(field)
                data = cgutils.get_record_member(self.builder, self.loadvar(name), offset, item)
                return self._array(kind, data, [*map(cgutils.intp_t, kind.shape)])
        return super().lower_expr(kind, expression)

    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        if not self._is_plain(array, index):
            return super().lower_getitem(kind, expression, array, index, call)
        address, shape = self._locate(array, index)
        if shape:
            value = self._array(call.return_type, address, shape)
        else:
            value = arrayobj.load_item(self.context, self.builder, self.typeof(array.name), address)
        return self.context.cast(self.builder, value, call.return_type, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> Any:
        kind = self.typeof(array.name)
        if not self._is_plain(array, index) or len(self._kinds(index)) < kind.ndim:
            return super().lower_setitem(array, index, value, call)
        item = self._cast_var(value, call.args[2])
        item = self.context.cast(self.builder, item, call.args[2], kind.dtype)
        return arrayobj.store_item(
            self.context, self.builder, kind, item, self._locate(array, index)[0]
        )

    def delvar(self, name: str) -> None:
        """There is no reference to give up."""

    def _kinds(self, index: Any) -> list[Any]:
        kind = self.typeof(index.name)
        return [*kind.types] if isinstance(kind, types.Tuple | types.UniTuple) else [kind]

    def _is_plain(self, array: Any, index: Any) -> bool:
        kind = self.typeof(array.name)
        is_contiguous = isinstance(kind, types.Array) and kind.layout == "C"
        places = {isinstance(each, types.Integer) for each in self._kinds(index)}
        return is_contiguous and places == {True}

    def _locate(self, array: Any, index: Any) -> tuple[Any, list[Any]]:
        """The address that a subscript leads to, and the shape of what is there."""
        builder, kind = self.builder, self.typeof(array.name)
        model, value = self.context.data_model_manager[kind], self.loadvar(array.name)
        if isinstance(kind, types.NestedArray):
            shape = [*map(cgutils.intp_t, kind.shape)]
        else:
            shape = cgutils.unpack_tuple(builder, model.get(builder, value, "shape"))
        places = [self.loadvar(index.name)]
        if isinstance(self.typeof(index.name), types.Tuple | types.UniTuple):
            places = cgutils.unpack_tuple(builder, places[0])
        terms = []
        for axis, (each, place) in enumerate(zip(self._kinds(index), places, strict=True)):
            place = arrayobj.fix_integer_index(self.context, builder, each, place, shape[axis])
            terms.append(functools.reduce(builder.mul, shape[axis + 1 :], place))
        offset = functools.reduce(builder.add, terms)
        return builder.gep(model.get(builder, value, "data"), [offset]), shape[len(places) :]

    def _array(self, kind: Any, data: Any, shape: list[Any]) -> Any:
        builder, model = self.builder, self.context.data_model_manager[kind]
        itemsize = cgutils.intp_t(arrayobj.get_itemsize(self.context, kind))
        count = cgutils.intp_t(1)
        strides: list[Any] = []
        for size in reversed(shape):
            strides.insert(0, builder.mul(count, itemsize))
            count = builder.mul(count, size)
        fields = {"data": data, "nitems": count, "itemsize": itemsize}
        fields["shape"] = cgutils.pack_array(builder, shape)
        fields["strides"] = cgutils.pack_array(builder, strides)
        array = model.get_value_type()(None)
        for name, value in fields.items():
            array = model.set(builder, array, value, name)
        return array
