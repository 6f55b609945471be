"""A value type of sixteen 32-bit numbers for kernels, which LLVM keeps in whatever vector registers the processor has.

Numba vectorises long loops only, and most nodes of a tree are small. A plain number beside a vector stands for sixteen
copies of itself. Numba's cache does not notice edits here: see bits.py.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_INTS, _FLOATS = ir.VectorType(ir.IntType(32), WIDTH), ir.VectorType(ir.FloatType(), WIDTH)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any, machine_type: Any) -> None:
        self.item, self.machine_type = item, machine_type
        super().__init__(f"Vector({item})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.machine_type)


_int_vector, _float_vector = Vector(types.int32, _INTS), Vector(types.float32, _FLOATS)


def _spread(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    item = context.cast(builder, value, given, wanted.item)
    first = builder.insert_element(ir.Constant(wanted.machine_type, None), item, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTS, None))


def _lanewise(on_ints: Callable[..., Any], on_floats: Callable[..., Any] | None = None) -> Any:
    """An operation on two vectors of one kind."""

    def declare(_: Any, left: Any, right: Any) -> Any:
        kind = left if isinstance(left, Vector) else right

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            both = [_spread(context, builder, *pair, kind) for pair in zip(arguments, signature.args, strict=True)]
            return (on_floats if on_floats and kind == _float_vector else on_ints)(builder, *both)

        return kind(left, right), generate

    return intrinsic(declare)


def _as_operator(symbol: Any, operation: Any) -> None:
    def choose(left: Any, right: Any) -> Any:
        def apply(left: Any, right: Any) -> Any:
            return operation(left, right)

        return apply if isinstance(left, Vector) or isinstance(right, Vector) else None

    overload(symbol, jit_options={"forceinline": True})(choose)


_as_operator(operator.add, _lanewise(ir.IRBuilder.add, ir.IRBuilder.fadd))
_as_operator(operator.sub, _lanewise(ir.IRBuilder.sub, ir.IRBuilder.fsub))
_as_operator(operator.mul, _lanewise(ir.IRBuilder.mul, ir.IRBuilder.fmul))
_as_operator(operator.truediv, _lanewise(ir.IRBuilder.sdiv, ir.IRBuilder.fdiv))
_as_operator(operator.and_, _lanewise(ir.IRBuilder.and_))
_as_operator(operator.xor, _lanewise(ir.IRBuilder.xor))
_as_operator(operator.rshift, _lanewise(ir.IRBuilder.lshr))

# For whole numbers only. ``at_most`` gives all ones where it holds and zeros elsewhere, to be combined with ``&``.
lower = _lanewise(lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), a, b))
higher = _lanewise(lambda builder, a, b: builder.select(builder.icmp_signed(">", a, b), a, b))
at_most = _lanewise(lambda builder, a, b: builder.sext(builder.icmp_signed("<=", a, b), _INTS))


def _conversion(result: Any, convert: Callable[..., Any]) -> Any:
    def declare(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return convert(builder, _spread(context, builder, arguments[0], signature.args[0], _int_vector))

        return result(value), generate

    return intrinsic(declare)


def _largest(builder: Any, vector: Any) -> Any:
    kind = ir.FunctionType(_INTS.element, [_INTS])
    reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.smax.v{WIDTH}i32")
    return builder.sext(builder.call(reduce, [vector]), ir.IntType(64))


filled = _conversion(_int_vector, lambda builder, vector: vector)
counting_from = _conversion(_int_vector, lambda builder, start: builder.add(start, _INTS(list(range(WIDTH)))))
as_floats = _conversion(_float_vector, lambda builder, vector: builder.sitofp(vector, _FLOATS))
float_bits = _conversion(_int_vector, lambda builder, vector: builder.bitcast(vector, _INTS))
largest = _conversion(types.int64, _largest)


def items_at(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: int) -> tuple[Any, Any]:
    """A pointer to ``count`` whole numbers of a contiguous array, and their vector type."""
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(ir.IntType(kind.dtype.bitwidth), count)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), vector


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, start: Any) -> Any:
    """Sixteen items of a uint8 or int32 array, which must have room for them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(
            builder.load(items_at(context, builder, array, arguments[0], arguments[1], WIDTH)[0], align=1), _INTS
        )

    return _int_vector(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector to an int32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], items_at(context, builder, array, arguments[0], arguments[1], WIDTH)[0], align=1)

    return types.none(array, types.int64, _int_vector), generate
