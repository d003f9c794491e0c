"""Numba's compiler, without the work that it would do twice.

Left to itself, Numba optimizes every function and makes machine code of it, and does both again
within each of its callers, all the way up. Here a function that kernels call is only translated,
once for each signature, and a kernel is optimized when all of those have been linked into it.

This file and ``lowering`` know Numba's insides, so ``jit`` uses them only with the releases that
they were tried on. They change neither what a kernel computes, nor how other code is compiled.
"""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import codegen, compiler, typed_passes, untyped_passes
from numba.core.compiler_machinery import register_pass
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from clenvs.core.kernels.lowering import DirectIndexing

#: Passes for array expressions and comprehensions, which a function can't have unless it allocates.
_FOR_ARRAYS = typed_passes.NopythonRewrites, untyped_passes.InlineClosureLikes

_FUNCTION: Any = types.Function
_look_up_signature = _FUNCTION.get_call_type
_signatures: dict[Any, Any] = {}


def link_on_call(name: Callable[..., Any], function: Any, options: dict[str, Any]) -> None:
    """Where a kernel for the CPU calls ``name``, link ``function`` into it.

    The function counts no references to arrays, so it can neither allocate nor return one. A call
    with keywords or defaults is left to any ``overload`` of ``name``.
    """

    @functools.cache
    def translated(arguments: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        cpu_target.options.parse_as_flags(flags, {**options, "nopython": True, "_nrt": False})
        flags.no_compile = flags.no_cpython_wrapper = True
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _Part(target.codegen(), function.__qualname__)
        return Pipeline(typing, target, library, arguments, None, flags, {}).compile_extra(function)

    class Call(AbstractTemplate):
        key, metadata = name, {"target": "cpu"}

        def generic(self, arguments: Any, keywords: Any) -> Any:
            if keywords or len(arguments) != function.__code__.co_argcount:
                return None
            return translated(tuple(arguments)).signature

    infer_global(name, types.Function(Call))

    @lower_builtin(name, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        part = translated(signature.args)
        context.add_linking_libs([part.library, *dict.fromkeys(part.library._linking_libraries)])
        return context.call_internal(builder, part.fndesc, signature, values)


class Pipeline(compiler.Compiler):
    """The ``pipeline_class`` of our kernels."""

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        if state.library is None and not state.flags.nrt:
            state.library = _LeanLibrary(state.targetctx.codegen(), function.__qualname__)
            state.library.enable_object_caching()
        with _without_repeats():
            return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        if not self.state.flags.nrt and not self.state.targetctx.enable_boundscheck:
            pipeline.passes = [
                (_Lowering if step is typed_passes.NativeLowering else step, title)
                for step, title in pipeline.passes
                if step not in _FOR_ARRAYS
            ]
            pipeline.finalize()
        return [pipeline]


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name, lowering_class = "clenvs_lowering", DirectIndexing


class _LeanLibrary(codegen.JITCodeLibrary):
    """The code of a function that counts no references."""

    def _optimize_functions(self, module: Any) -> None:
        """No more than it takes to shrink the code, until it has been linked."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_function_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        for function in module.functions:
            if not function.is_declaration:
                passes.run(function, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        """Without Numba's first round, which is there to prune the counting of references."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Part(_LeanLibrary):
    """Code that is only ever linked into a kernel, along with the code that it calls."""

    def finalize(self) -> None:
        self._finalized = True


@contextlib.contextmanager
def _without_repeats() -> Iterator[None]:
    """Stop two searches from being made over and over: for garbage, and for a call's signature.

    Numba's lock is held, so no other thread compiles meanwhile.
    """
    collects, look_up = gc.isenabled(), _FUNCTION.get_call_type
    gc.disable()
    _FUNCTION.get_call_type = _signature
    try:
        yield
    finally:
        _FUNCTION.get_call_type = look_up
        if collects:
            gc.enable()


def _signature(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    key = function, context, *arguments, *dict(keywords).items()
    if key in _signatures:
        # A look-up also notes which code to call, and one for CUDA may have overwritten that since.
        signature, implementation = _signatures[key]
        function._impl_keys[signature.args] = implementation
        return signature
    signature = _look_up_signature(function, context, arguments, keywords)
    # What returns an array is compiled for each caller, according as that counts references.
    if isinstance(signature.return_type, types.Number | types.Boolean | types.NoneType):
        _signatures[key] = signature, function.get_impl_key(signature)
    return signature
