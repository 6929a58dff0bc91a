"""Numba's compiler, without the work that our loops do not need. It takes about half the time.

Numba optimises every helper three times and makes machine code of it, though only its callers' copy
ever runs. It also optimises the wrapper that unpacks a call's arguments, which can be larger than
the function itself. Nothing here changes what the code means, or how Numba compiles other code.
"""

from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower

# These are for closures and comprehensions, and for fusing expressions on whole arrays.
_UNUSED = untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites


class _Library(JITCodeLibrary):
    """A function's code, which is optimised once, after its helpers have been linked in."""

    unrolled = False

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks and function.name.startswith("_ZN7cpython"):  # the wrapper
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        self._final_module.link_in(llvm.parse_assembly(str(module)))

    def _optimize_final_module(self) -> None:
        _relink(self._final_module, ["linkonce_odr"], "internal")  # so that unused copies go
        options = llvm.create_pipeline_tuning_options(3)
        options.loop_vectorization, options.slp_vectorization = True, False
        options.loop_unrolling = options.loop_interleaving = self.unrolled
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _HelperLibrary(_Library):
    """A helper's code, which is kept for its callers and never becomes machine code itself."""

    def _optimize_final_module(self) -> None:
        _relink(self._final_module, ["external"], "linkonce_odr")
        self._shared_module = self._final_module.clone()
        _relink(self._final_module, ["linkonce_odr"], "available_externally")


def _relink(module: Any, old: list[str], new: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage.name in old:
            function.linkage = new


class _Lower(Lower):
    """Numba's lowering, with a third of the instructions for reading or writing an element."""

    def _element(self, array: Any, index: Any) -> Any:
        """Return the address of one number in a C-ordered array, or None for other indexing."""
        kind, of_index, builder = self.typeof(array.name), self.typeof(index.name), self.builder
        kinds = list(of_index) if isinstance(of_index, types.BaseTuple) else [of_index]
        plain = isinstance(kind, types.Array) and kind.layout == "C" and kind.aligned
        if not (plain and isinstance(kind.dtype, types.Integer | types.Float)):
            return None
        if len(kinds) != kind.ndim or not all(isinstance(k, types.Integer) for k in kinds):
            return None
        field = self.context.data_model_manager[kind].get_field_position
        whole, given, offset = self.loadvar(array.name), self.loadvar(index.name), None
        for axis, own in enumerate(kinds):
            i = given if own is of_index else builder.extract_value(given, axis)
            i = self.context.cast(builder, i, own, types.intp if own.signed else types.uintp)
            size = builder.extract_value(whole, [field("shape"), axis])
            if own.signed:  # a negative index counts from the end
                i = builder.select(builder.icmp_signed("<", i, i.type(0)), builder.add(i, size), i)
            offset = i if offset is None else builder.add(builder.mul(offset, size), i)
        return builder.gep(builder.extract_value(whole, field("data")), [offset], inbounds=True)

    def lower_getitem(self, wanted: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        if (address := self._element(array, index)) is None:
            return super().lower_getitem(wanted, expression, array, index, call)
        return self.context.cast(self.builder, self.builder.load(address), call.return_type, wanted)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> None:
        if (address := self._element(array, index)) is None:
            super().lower_setitem(array, index, value, call)
        else:
            kinds = self.typeof(value.name), self.typeof(array.name).dtype
            number = self.context.cast(self.builder, self.loadvar(value.name), *kinds)
            self.builder.store(number, address)

    def delvar(self, name: str) -> None:
        """No references are counted, so there is nothing to release."""


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name, lowering_class = "marginlab_lowering", _Lower


class Lean(CompilerBase):
    """It is for functions that make no arrays, and so count no references."""

    unrolled = False

    def define_pipelines(self) -> list[Any]:
        state = self.state
        kind = _HelperLibrary if state.flags.no_cpython_wrapper else _Library
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.unrolled = self.unrolled
        state.library.enable_object_caching()
        pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
        ours = (
            {} if state.targetctx.enable_boundscheck else {typed_passes.NativeLowering: _Lowering}
        )
        pipeline.passes = [
            (ours.get(p, p), text) for p, text in pipeline.passes if p not in _UNUSED
        ]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        """Compile, with room on Python's stack.

        Python maps its stack in pieces of 16 kB. The compiler recurses to and fro across their
        ends, which costs a tenth of its time, unless one large frame has claimed a large piece.
        """
        return super().compile_extra(function)

    compile_extra.__code__ = compile_extra.__code__.replace(co_stacksize=70_000)


class Unrolled(Lean):
    unrolled = True
