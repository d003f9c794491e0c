"""Stands in for the CUDA driver, so that all of a launch but the GPU itself can be tested.

numba-cuda types the arguments, compiles the kernel, links it and packs its parameters as ever. Its
LLVM code is then compiled once more, for this processor, and called for each thread in turn.
"""

import contextlib
import ctypes
import dataclasses
import functools
import re
from types import SimpleNamespace
from unittest.mock import Mock, patch

import llvmlite.binding as llvm
import torch
from numba.cuda import codegen, dispatcher
from numba.cuda.cudadrv import devices, driver

from clenvs.core.kernels import cuda, rows

ARCHITECTURES = (8, 0), (9, 0)
_REGISTERS = """
@place = global [3 x i32] zeroinitializer
""" + "".join(
    f"define i32 @{name}.x() {{ %at = getelementptr i32, ptr @place, i32 {index}\n"
    "%value = load i32, ptr %at\n ret i32 %value }\n"
    for index, name in enumerate(("ctaid", "ntid", "tid"))
)


class Kernel:
    """A kernel that has been linked for each of the ``ARCHITECTURES``, and runs on the CPU."""

    def __init__(self, library):
        #: Registers, and bytes that spill, for each.
        self.usage = [_linked(library, architecture) for architecture in ARCHITECTURES]
        module = llvm.parse_assembly(_REGISTERS)
        for code in library.llvm_strs:
            code = re.sub(r"(target (triple|datalayout)|!nvvm\S+) = .*", "", code)
            code = code.replace("llvm.nvvm.read.ptx.sreg.", "").replace("__nv_", "")  # to libm's
            module.link_in(llvm.parse_assembly(code))
        machine = llvm.Target.from_default_triple().create_target_machine()
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self._address = self._engine.get_function_address(library._entry_name)
        place = self._engine.get_global_value_address("place")
        self._place = (ctypes.c_int32 * 3).from_address(place)

    def launch(self, config, parameters):
        kinds = {bool: ctypes.c_bool, int: ctypes.c_int64}
        values = [kinds[type(each)](each) if type(each) in kinds else each for each in parameters]
        thread = ctypes.CFUNCTYPE(None, *map(type, values))(self._address)
        blocks, width = config.grid[0], config.block[0]
        for index in reversed(range(blocks * width)):  # not in the order of the CPU's loop
            self._place[:] = index // width, width, index % width
            thread(*values)


def _linked(library, architecture):
    usual = driver._Linker._get_linker_options

    def verbose(linker, ptx):
        return dataclasses.replace(usual(linker, ptx), verbose=True, no_cache=True)

    with patch.object(driver._Linker, "_get_linker_options", verbose):
        assert library.get_cubin(architecture).code
    log = library.get_linkerinfo(architecture)
    return [max(map(int, re.findall(rf"(\d+) {of}", log))) for of in ("registers", "bytes spill")]


@contextlib.contextmanager
def emulated(kernels):
    """Within this, rules on the CPU's tensors go through CUDA. ``kernels`` gets each, by rule."""
    context = Mock(device=SimpleNamespace(compute_capability=ARCHITECTURES[0], id=0))
    context.create_external_stream = lambda handle: driver.Stream(driver.binding.CUstream(handle))
    running = []

    def launch(rule, count, arguments):
        running[:] = [rule]
        cuda.launch(rule, count, arguments, None)

    @functools.cache
    def load(library):
        kernels.setdefault(running[0], []).append(kernel := Kernel(library))
        return SimpleNamespace(kernel=kernel)

    nothing = lambda *_: contextlib.nullcontext()  # noqa: E731
    with (
        patch.multiple(
            devices._runtime, ensure_context=nothing, get_or_create_context=lambda *_: context
        ),
        patch.object(codegen.CUDACodeLibrary, "get_cufunc", lambda library: load(library)),
        patch.object(dispatcher._Kernel, "bind", nothing),
        patch.object(dispatcher, "launch", lambda _, config, own, *rest: own.launch(config, rest)),
        patch.multiple(torch.cuda, device=nothing, current_stream=lambda: Mock(cuda_stream=0)),
        patch.object(rows, "_on_device", launch),
    ):
        try:
            yield
        finally:
            for cached in (cuda._kernel, cuda._configured, cuda._array):
                cached.cache_clear()
