"""Our way through Numba's compiler must compute what Python does, and leave no trace."""

import gc

import numba
import numpy as np
import pytest

from clenvs.core.kernels import draw, jit, machine

if not jit.IS_KNOWN_NUMBA:
    pytest.skip("this release of Numba compiles in its own way", allow_module_level=True)
from clenvs.core.kernels import compiler

RECORD = np.dtype([("flag", np.bool_), ("grid", np.int16, (3, 4)), ("row", np.float32, 5)])


def lean(function):
    return numba.njit(function, pipeline_class=compiler.Pipeline, _nrt=False)


def linked(function):
    numba.extending.register_jitable(function)
    compiler.link_on_call(function, function, {})
    return function


def shuffle(cube, records, index):
    """Whole, partial, negative and unsigned subscripts, of arrays and of a record's fields."""
    record = records[index]
    grid, plane = record.grid, cube[index]
    grid[index, -1] = plane[1, index] + cube[np.uint8(1), 2][index]
    cube[0, index, np.uint64(3)] = grid[index][2] + 0.5
    record.row[index] = len(plane) + plane.size + plane.strides[0] + grid[1].sum()
    total = 0.0
    for row in plane[1:]:
        total += row[-2]
    return total


@pytest.mark.parametrize("order", "CF")
def test_subscripts_mean_what_they_do_in_numpy(order):
    def outcome(function, index):
        cube, records = np.arange(24.0).reshape(2, 3, 4).copy(order), np.zeros(2, RECORD)
        records["grid"] = np.arange(24).reshape(2, 3, 4)
        return function(cube, records.view(np.recarray), index), cube.tolist(), records.tobytes()

    compiled = lean(shuffle)
    for index in (0, 1, -1, -2):
        assert outcome(compiled, index) == outcome(shuffle, index)


def test_a_linked_function_brings_what_it_calls_into_any_kernel():
    @linked
    def pick(source, low):
        return low + min(draw.integer(source, 10), 5)

    def first(sources):
        return pick(sources[0], 100)

    drawn = {each(first)(np.zeros(1, draw.SOURCE)) for each in (lean, numba.njit)}
    assert drawn == {first(np.zeros(1, draw.SOURCE))}


def test_a_linked_function_may_have_defaults_and_keywords():
    @linked
    def times(number, factor=2):
        return number * factor

    assert numba.njit(lambda: (times(3), times(3, 5), times(3, factor=7)))() == (6, 15, 21)


def test_a_users_helper_may_allocate():
    @jit.inlined
    def ramp(count):
        return np.arange(count)

    assert jit.kernel(lambda: ramp(4).sum())() == 6


def test_numba_and_the_collector_are_left_as_they_were_even_after_an_error():
    before = numba.types.Function.get_call_type
    with pytest.raises(numba.TypingError):
        lean(lambda number: number.missing)(1)
    assert numba.types.Function.get_call_type is before
    assert gc.isenabled()


def test_bits_are_counted_as_python_does():
    def both(number):
        return machine.bit_count(number), machine.bit_length(number)

    compiled = lean(both)
    for number, expected in [(0, (0, 0)), (1, (1, 1)), (0b101100, (3, 6)), (2**63 - 1, (63, 63))]:
        assert compiled(number) == both(number) == expected
