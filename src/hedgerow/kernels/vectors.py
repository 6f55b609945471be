"""Vectors of a fixed length as values in kernels, which LLVM keeps in whatever vector registers the processor has.

Numba vectorises long loops only, and most nodes of a tree are small. Operators work lane by lane, on the items' own
type, and a plain number beside a vector stands for copies of itself. The usual vector has sixteen 32-bit numbers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
# As many as a word has bits, and the widest registers bytes.
LANES = 64
_INDEX = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any, lanes: int) -> None:
        self.item, self.lanes = item, lanes
        super().__init__(f"Vector({item}, {lanes})")

    @property
    def machine_type(self) -> Any:
        if isinstance(self.item, types.Float):
            return ir.VectorType(ir.FloatType() if self.item.bitwidth == 32 else ir.DoubleType(), self.lanes)
        return ir.VectorType(ir.IntType(getattr(self.item, "bitwidth", 1)), self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.machine_type)


_USUAL = Vector(types.int32, WIDTH)


def _indices(numbers: Any) -> Any:
    return ir.VectorType(_INDEX, len(numbers))(list(numbers))


def _spread(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    item = context.cast(builder, value, given, wanted.item)
    first = builder.insert_element(wanted.machine_type(None), item, _INDEX(0))
    return builder.shuffle_vector(first, first, _indices([0] * wanted.lanes))


def _lanewise(function: Any, operate: Callable[..., Any], result: Any = None) -> None:
    """Make ``function`` work on two vectors of one kind. ``operate`` gets the builder, the items' type and the two."""

    def kind_of(left: Any, right: Any) -> Any:
        return left if isinstance(left, Vector) else right

    def declare(left: Any, right: Any) -> Any:
        kind = kind_of(left, right)
        return Vector(result or kind.item, kind.lanes) if isinstance(kind, Vector) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = kind_of(*signature.args)
        both = [_spread(context, builder, *pair, kind) for pair in zip(arguments, signature.args, strict=True)]
        return operate(builder, kind.item, *both)

    # An overload would be compiled by itself for each pair of types, which adds seconds to the first run.
    type_callable(function)(lambda _: declare)
    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *pair)(generate)


def _arithmetic(on_unsigned: str, on_signed: str, on_floats: str = "") -> Callable[..., Any]:
    def operate(builder: Any, item: Any, left: Any, right: Any) -> Any:
        on_whole = on_signed if getattr(item, "signed", False) else on_unsigned
        return getattr(builder, on_floats if isinstance(item, types.Float) else on_whole)(left, right)

    return operate


def _compare(symbol: str) -> Callable[..., Any]:
    def compare(builder: Any, item: Any, left: Any, right: Any) -> Any:
        if isinstance(item, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if item.signed else builder.icmp_unsigned)(symbol, left, right)

    return compare


def _named(operate: Callable[..., Any]) -> Any:
    def function(left: Any, right: Any) -> Any:
        raise TypeError("Vectors exist only inside kernels.")

    _lanewise(function, operate)
    return function


_lanewise(operator.add, _arithmetic("add", "add", "fadd"))
_lanewise(operator.sub, _arithmetic("sub", "sub", "fsub"))
_lanewise(operator.mul, _arithmetic("mul", "mul", "fmul"))
_lanewise(operator.truediv, _arithmetic("udiv", "sdiv", "fdiv"))
_lanewise(operator.and_, _arithmetic("and_", "and_"))
_lanewise(operator.xor, _arithmetic("xor", "xor"))
# This fills with zeros whatever the sign, since the lanes are often bits and no numbers.
_lanewise(operator.rshift, _arithmetic("lshr", "lshr"))
_lanewise(operator.gt, _compare(">"), types.boolean)
_lanewise(operator.eq, _compare("=="), types.boolean)

floor_shift = _named(_arithmetic("lshr", "ashr"))
lower = _named(lambda builder, item, a, b: builder.select(_compare("<")(builder, item, a, b), a, b))
higher = _named(lambda builder, item, a, b: builder.select(_compare(">")(builder, item, a, b), a, b))
# All ones where it holds and zeros elsewhere, to be combined with ``&``.
at_most = _named(lambda builder, item, a, b: builder.sext(_compare("<=")(builder, item, a, b), a.type))


@intrinsic  # type: ignore[untyped-decorator]
def where(_: Any, marks: Any, chosen: Any, other: Any) -> Any:
    """``chosen`` in the lanes that a comparison has marked, and the vector ``other`` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], _spread(context, builder, arguments[1], chosen, other), arguments[2])

    return other(marks, chosen, other), generate


@intrinsic  # type: ignore[untyped-decorator]
def bits_of(_: Any, marks: Any) -> Any:
    """A bit for each lane that a comparison has marked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(marks.lanes)), ir.IntType(64))

    return types.int64(marks), generate


@intrinsic  # type: ignore[untyped-decorator]
def as_type(_: Any, vector: Any, item: Any) -> Any:
    """The same numbers as another NumPy type. Floats cannot become whole."""
    given, wanted = vector.item, Vector(item.dtype, vector.lanes)
    wider = wanted.item.bitwidth > getattr(given, "bitwidth", 1)
    if isinstance(given, types.Float):
        name = "fpext" if wider else "fptrunc"
    elif isinstance(wanted.item, types.Float):
        name = "sitofp" if given.signed else "uitofp"
    else:
        name = "trunc" if not wider else "sext" if getattr(given, "signed", False) else "zext"
    return wanted(vector, item), lambda _, builder, __, own: getattr(builder, name)(own[0], wanted.machine_type)


@intrinsic  # type: ignore[untyped-decorator]
def joined(_: Any, first: Any, second: Any) -> Any:
    """Two vectors of one kind, end to end."""
    kind = Vector(first.item, 2 * first.lanes)
    return kind(first, second), lambda _, builder, __, both: builder.shuffle_vector(*both, _indices(range(kind.lanes)))


@intrinsic  # type: ignore[untyped-decorator]
def halves(_: Any, vector: Any) -> Any:
    lanes = vector.lanes // 2
    kind = types.UniTuple(Vector(vector.item, lanes), 2)

    def generate(context: Any, builder: Any, signature: Any, own: Any) -> Any:
        parts = [builder.shuffle_vector(*own, *own, _indices(range(at, at + lanes))) for at in (0, lanes)]
        return context.make_tuple(builder, kind, parts)

    return kind(vector), generate


def _has(context: Any, feature: str) -> bool:
    """Whether the processor has an extension, whose instruction LLVM would not choose by itself."""
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def _from_lanes(builder: Any, items: list[Any]) -> Any:
    vector = ir.VectorType(items[0].type, len(items))(None)
    for lane, item in enumerate(items):
        vector = builder.insert_element(vector, item, _INDEX(lane))
    return vector


@intrinsic  # type: ignore[untyped-decorator]
def from_tuple(_: Any, items: Any) -> Any:
    kind = Vector(items.dtype, items.count)
    return kind(items), lambda _, builder, __, own: _from_lanes(builder, cgutils.unpack_tuple(builder, own[0]))


@intrinsic  # type: ignore[untyped-decorator]
def permuted(_: Any, vector: Any, order: Any) -> Any:
    """``vector[order]``, for two vectors of eight whole numbers of one size: 32 or 64 bits."""
    feature, name = ("avx2", "avx2.permd") if vector.item.bitwidth == 32 else ("avx512f", "avx512.permvar.di.512")

    def generate(context: Any, builder: Any, signature: Any, own: Any) -> Any:
        if _has(context, feature):
            return _call(builder, f"llvm.x86.{name}", own[0].type, *own)
        places = [builder.extract_element(own[1], _INDEX(lane)) for lane in range(vector.lanes)]
        return _from_lanes(builder, [builder.extract_element(own[0], place) for place in places])

    return vector(vector, order), generate


@intrinsic  # type: ignore[untyped-decorator]
def float_bits(_: Any, vector: Any) -> Any:
    kind = Vector(types.Integer.from_bitwidth(vector.item.bitwidth), vector.lanes)
    return kind(vector), lambda _, builder, __, own: builder.bitcast(own[0], kind.machine_type)


def _reduction(name: str) -> Any:
    """A function from a vector of whole numbers to one such number."""

    def declare(_: Any, vector: Any) -> Any:
        own_name = f"llvm.vector.reduce.{name}.v{vector.lanes}i{vector.item.bitwidth}"
        return vector.item(vector), lambda _, builder, __, own: _call(builder, own_name, own[0].type.element, *own)

    return intrinsic(declare)


largest, total_of = _reduction("smax"), _reduction("add")


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _progression(step: int) -> Any:
    """A function that gives a usual vector, from its first number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _spread(context, builder, arguments[0], signature.args[0], _USUAL)
        return builder.add(first, _indices([step * lane for lane in range(WIDTH)]))

    return intrinsic(lambda _, first: (_USUAL(types.int64), generate))


filled, counting_from = _progression(0), _progression(1)


def items_at(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: int) -> tuple[Any, Any]:
    """A pointer to ``count`` items of a contiguous array, which is taken as flat, and their vector type."""
    data = context.make_array(kind)(context, builder, array).data
    vector = Vector(kind.dtype, count).machine_type
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), vector


def loader(lanes: int, item: Any = None) -> Any:
    """A function of an array and a start, for ``lanes`` items that must be there. Bytes can be widened to ``item``."""

    def declare(_: Any, array: Any, start: Any) -> Any:
        kind = Vector(item or array.dtype, lanes)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            items = builder.load(items_at(context, builder, array, arguments[0], arguments[1], lanes)[0], align=1)
            return builder.zext(items, kind.machine_type) if item else items

        return kind(array, types.int64), generate

    return intrinsic(declare)


load = loader(WIDTH, types.int32)
load_two, load_eight, load_set, load_lanes = map(loader, (2, 8, WIDTH, LANES))


def aligned(size: int, dtype: type, make: Callable[..., Any] = np.empty) -> Any:
    """An array that starts a cache line, since a vector that lies across two costs twice as much."""
    room = make(size + LANES, dtype)
    return room[-room.ctypes.data % LANES // room.itemsize :][:size]


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector to an array of its own type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = items_at(context, builder, array, arguments[0], arguments[1], vector.lanes)[0]
        builder.store(arguments[2], pointer, align=1)

    return types.none(array, types.int64, vector), generate


@intrinsic  # type: ignore[untyped-decorator]
def look_up(_: Any, table: Any, start: Any, keys: Any) -> Any:
    """``table[start + key]`` for each of 64 keys. Both are bytes, and 256 of the table's must be there."""
    kind = Vector(table.dtype, LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, vector = items_at(context, builder, table, arguments[0], arguments[1], LANES)
        if _has(context, "avx512vbmi"):
            a, b, c, d = (builder.load(builder.gep(pointer, [_INDEX(part)]), align=1) for part in range(4))
            low, high = (
                _call(builder, "llvm.x86.avx512.vpermi2var.qi.512", vector, first, arguments[2], second)
                for first, second in ((a, b), (c, d))
            )
            return builder.select(builder.icmp_signed("<", arguments[2], vector(None)), high, low)
        items = builder.bitcast(pointer, cgutils.voidptr_t)
        places = [builder.zext(builder.extract_element(arguments[2], _INDEX(lane)), _INDEX) for lane in range(LANES)]
        return _from_lanes(builder, [builder.load(builder.gep(items, [place])) for place in places])

    return kind(table, types.int64, keys), generate
