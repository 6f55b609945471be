"""Operations on bits and vectors that Numba does not find by itself, written in portable LLVM."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hedgerow.kernels.vectors import LANES, items_at


@intrinsic  # type: ignore[untyped-decorator]
def above(_: Any, array: Any, start: Any, floor: Any) -> Any:
    """One bit for each of the 64 items from ``start`` that, read as unsigned, exceeds ``floor``.

    ``floor`` is a number, or an array like ``array`` with a floor for each item.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, vector = items_at(context, builder, array, arguments[0], arguments[1], LANES)
        if isinstance(floor, types.Array):
            floors = builder.load(items_at(context, builder, floor, arguments[2], arguments[1], LANES)[0], align=1)
        else:
            one = context.cast(builder, arguments[2], signature.args[2], array.dtype)
            first = builder.insert_element(ir.Constant(vector, None), one, ir.Constant(ir.IntType(32), 0))
            floors = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
        return builder.bitcast(builder.icmp_unsigned(">", builder.load(pointer, align=1), floors), ir.IntType(64))

    return types.int64(array, types.int64, floor), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_bits(_: Any, array: Any, start: Any, bits: Any) -> Any:
    """Add 1 to each of the 64 items from ``start`` whose bit is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, vector = items_at(context, builder, array, arguments[0], arguments[1], LANES)
        ones = builder.zext(builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), LANES)), vector)
        builder.store(builder.add(builder.load(pointer, align=1), ones), pointer, align=1)

    return types.none(array, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit; there must be one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 1))

    return types.int64(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def random_bits(_: Any, seed: Any, counter: Any) -> Any:
    """32 random bits that depend only on the two numbers, by the mixing function of SplitMix64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        bits = builder.add(arguments[0], builder.mul(arguments[1], word(0x9E3779B97F4A7C15)))
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, word(shift))), word(factor))
        return builder.lshr(bits, word(32))

    return types.int64(types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Start bringing an item into the cache. It need not exist."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(
            items_at(context, builder, array, arguments[0], arguments[1], 1)[0], cgutils.voidptr_t
        )
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
        # The flags say: for reading, into every level of cache, as data.
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [pointer, flag(0), flag(3), flag(1)],
        )

    return types.none(array, types.int64), generate
