"""`lanes` as Numba intrinsics, which is how it runs unless compiling is switched off.

Each intrinsic receives Numba types, and returns its signature and a function that emits LLVM IR.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


def lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """Apply an operation to each lane. A scalar argument stands for itself in every lane."""
    result = next(kind for kind in kinds if isinstance(kind, _Lanes))

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def as_vector(value: Any, kind: Any) -> Any:
            if isinstance(kind, _Lanes):
                return value
            scalar = context.cast(builder, value, kind, result.dtype)
            empty = ir.Constant(context.get_value_type(result), None)
            first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
            return _shuffle(builder, first, [0] * result.count)

        return emit(builder, *map(as_vector, arguments, kinds))

    return result(*kinds), generate


def _across(emit: Callable[..., Any], kind: _Lanes) -> Any:
    """Reduce to a scalar by halving, so that the order of a sum is fixed."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        vector, half = arguments[0], kind.count // 2
        while half:
            lower, upper = list(range(half)), list(range(half, 2 * half))
            vector = emit(
                builder, _shuffle(builder, vector, lower), _shuffle(builder, vector, upper)
            )
            half //= 2
        return builder.extract_element(vector, ir.IntType(32)(0))

    return kind.dtype(kind), generate


def arithmetic(instruction: str) -> Callable[..., Any]:
    """Emit an arithmetic instruction. A product and a sum may fuse, but nothing is reordered."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        if isinstance(a.type.element, ir.IntType):
            return getattr(builder, instruction.removeprefix("f"))(a, b)
        return getattr(builder, instruction)(a, b, flags=["contract"])

    return emit


def _choose(builder: Any, a: Any, b: Any, less: Any, otherwise: Any) -> Any:
    compare = (
        builder.icmp_signed if isinstance(a.type.element, ir.IntType) else builder.fcmp_ordered
    )
    return builder.select(compare("<", a, b), less, otherwise)


def larger(builder: Any, a: Any, b: Any) -> Any:
    return _choose(builder, b, a, a, b)


def smaller(builder: Any, a: Any, b: Any) -> Any:
    return _choose(builder, a, b, a, b)


def _define(symbol: Any, instruction: str) -> None:
    """Define an operator on lanes.

    An `overload` would do, but Numba would compile it anew for each pair of types.
    """

    @type_callable(symbol)
    def _(_: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, _Lanes)), None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = lanewise(arithmetic(instruction), *signature.args)[1]
        return emit(context, builder, signature, arguments)

    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(symbol, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: _Lanes) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(kind).as_pointer())


def _load(kind: _Lanes) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, kind), align=1)

    return generate


def loader(size: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        """Return `size` bytes of a C-ordered array, from a flat offset. Bounds are not checked."""
        kind = _Lanes(array.dtype, 8 * size // array.dtype.bitwidth)
        return (kind(array, offset), _load(kind)) if array.layout == "C" else None

    return load


@intrinsic
def load_like(_: Any, array: Any, offset: Any, like: Any) -> Any:
    kind = _Lanes(array.dtype, like.count)
    return (kind(array, offset, like), _load(kind)) if array.layout == "C" else None


@intrinsic
def as_floats(_: Any, value: Any, like: Any) -> Any:
    kind = _Lanes(like, value.count)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        if value == kind:
            return arguments[0]
        if isinstance(value.dtype, types.Float):
            convert = builder.fpext if like.bitwidth == 64 else builder.fptrunc
        else:
            convert = builder.sitofp if value.dtype.signed else builder.uitofp
        return convert(arguments[0], context.get_value_type(kind))

    return kind(value, like), generate


def _add_pairs(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """LLVM makes this x86's `pmaddwd` and an addition, or VNNI's `vpdpwssd`."""
    count = 2 * sums.type.count
    halves, wide = (ir.VectorType(ir.IntType(bits), count) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(v, halves), wide) for v in (a, b)))
    even, odd = (_shuffle(builder, products, [*range(k, count, 2)]) for k in (0, 1))
    return builder.add(sums, builder.add(even, odd))


def _add_fours(builder: Any, *vectors: Any) -> Any:
    """This is AVX-512 VNNI's `vpdpbusd`, on each of two registers."""
    register = ir.VectorType(ir.IntType(32), 16)
    kind = ir.FunctionType(register, [register] * 3)
    instruction = builder.module.declare_intrinsic("llvm.x86.avx512.vpdpbusd.512", (), kind)
    lower, upper = (
        builder.call(instruction, [_shuffle(builder, v, [*range(k, k + 16)]) for v in vectors])
        for k in (0, 16)
    )
    return builder.shuffle_vector(lower, upper, ir.Constant(vectors[0].type, [*range(32)]))


@intrinsic
def add_products(_: Any, sums: Any, line: Any, row: Any, word: Any) -> Any:
    emit = _add_fours if row.dtype.bitwidth == 8 else _add_pairs

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(row)(context, builder, arguments[2]).data
        words = builder.bitcast(data, ir.IntType(32).as_pointer())
        factor = builder.load(builder.gep(words, [arguments[3]]), align=1)
        operate = lanewise(emit, sums, line, types.int32)[1]
        return operate(context, builder, signature, [*arguments[:2], factor])

    return sums(sums, line, row, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write lanes into a C-ordered array at a flat offset. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, value), 1)

    return types.none(array, offset, value), generate


@intrinsic
def transpose(_: Any, source: Any, rows: Any, first: Any, target: Any, at: Any, stride: Any) -> Any:
    """Interleaving the two halves of n rows, log₂ n times over, turns rows into columns."""
    side, index = 512 // source.dtype.bitwidth, ir.IntType(64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        matrix, chosen, out = (
            context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 1, 3)
        )
        pointer = context.get_value_type(_Lanes(source.dtype, side)).as_pointer()

        def address(array: Any, line: Any, width: Any, offset: Any) -> Any:
            place = builder.add(builder.mul(line, width), offset)
            return builder.bitcast(builder.gep(array.data, [place]), pointer)

        width, half = builder.extract_value(matrix.shape, 1), side // 2
        lines = [builder.load(builder.gep(chosen.data, [index(k)])) for k in range(side)]
        vectors = [builder.load(address(matrix, k, width, arguments[2]), align=1) for k in lines]
        orders = ([at + k // 2 + side * (k % 2) for k in range(side)] for at in (0, half))
        masks = [ir.Constant(ir.VectorType(ir.IntType(32), side), order) for order in orders]
        for _ in range(side.bit_length() - 1):
            pairs = zip(vectors[:half], vectors[half:])
            vectors = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
        for k, vector in enumerate(vectors):
            builder.store(vector, address(out, index(k), arguments[5], arguments[4]), 1)

    return types.none(source, rows, types.intp, target, types.intp, types.intp), generate


@intrinsic
def full_like(_: Any, like: Any, value: Any) -> Any:
    return lanewise(lambda builder, like, value: value, like, value)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return lanewise(larger, a, b)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return lanewise(smaller, a, b)


@intrinsic
def where_less(_: Any, a: Any, b: Any, less: Any, otherwise: Any) -> Any:
    """Return `np.where(a < b, less, otherwise)`."""
    return lanewise(_choose, a, b, less, otherwise)


@intrinsic
def total(_: Any, value: Any) -> Any:
    return _across(arithmetic("fadd"), value)


@intrinsic
def largest(_: Any, value: Any) -> Any:
    return _across(larger, value)


@intrinsic
def smallest(_: Any, value: Any) -> Any:
    return _across(smaller, value)


@intrinsic
def call(_: Any, function: Any, value: Any, parameter: Any) -> Any:
    count = max(value.count, 2048 // value.dtype.bitwidth)  # WIDE bytes

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address, lanes, number = arguments
        room = cgutils.alloca_once(builder, ir.VectorType(lanes.type.element, count))
        room.align = 64
        builder.store(_shuffle(builder, lanes, [k % value.count for k in range(count)]), room, 64)
        kind = ir.FunctionType(ir.VoidType(), [room.type, number.type])
        builder.call(builder.inttoptr(address, kind.as_pointer()), [room, number])
        return _shuffle(builder, builder.load(room, align=64), [*range(value.count)])

    return value(types.intp, value, types.float64), generate


@intrinsic
def as_array(_: Any, pointer: Any) -> Any:
    kind, size = types.Array(pointer.dtype, 1, "C"), pointer.dtype.bitwidth // 8

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, (count, step) = context.make_array(kind)(context, builder), (256 // size, size)
        shape, strides = ([context.get_constant(types.intp, n)] for n in (count, step))
        populate_array(array, arguments[0], shape, strides, strides[0], None)
        return array._getvalue()

    return kind(pointer), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into the cache. An offset past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read; into every level; data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", (), kind), [address, *flags]
        )

    return types.none(array, offset), generate


@intrinsic
def fetch_add(_: Any, counters: Any, offset: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [arguments[1]]), arguments[2], "seq_cst")

    return counters.dtype(counters, types.intp, counters.dtype), generate


@intrinsic
def item_size(_: Any, array: Any) -> Any:
    size = array.dtype.bitwidth // 8
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, size)
