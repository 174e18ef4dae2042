"""Eight float32 values that kernels treat as one, so that LLVM keeps them in a vector register.

LLVM's own vectoriser gives up on short rows and on sums that span several rows. These functions exist only
inside kernels. They take C-contiguous float32 arrays and a flat index, and check no bounds.

`load16` gives sixteen lanes, for arithmetic and `store` only. LLVM splits them if the processor has no such register.
"""

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from apphabit.native import step

if TYPE_CHECKING:

    def intrinsic(function: Callable[..., Any] = ..., *, prefer_literal: bool = ...) -> Callable[..., Any]: ...
else:
    from numba.extending import intrinsic

WIDTH = 8
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)
_FLAGS = ("contract", "nsz")


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__(name=f"Lanes{width}")
        self.vector = ir.VectorType(ir.FloatType(), width)


_LANES, _LANES16 = _LanesType(WIDTH), _LanesType(16)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any = _VECTOR) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = signature.return_type.vector
    return builder.load(_address(context, builder, signature, arguments, vector), align=4, typ=vector)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array.flat[index : index + 8]`."""
    return (_LANES(array, types.intp), _load) if _is_floats(array) else None


@intrinsic
def load16(typing: Any, array: Any, index: Any) -> Any:
    """`array.flat[index : index + 16]`."""
    return (_LANES16(array, types.intp), _load) if _is_floats(array) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes into `array.flat`, from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, lanes.vector), align=4)

    return (types.void(array, types.intp, lanes), generate) if _is_floats(array) else None


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDICES([0] * WIDTH))

    return _LANES(types.float32), generate


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        add_up = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.fadd.v8f32")
        return builder.call(add_up, [ir.FloatType()(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float32(_LANES), generate


@intrinsic
def totals(typing: Any, array: Any, index: Any) -> Any:
    """`array.flat[index : index + 64].reshape(8, 8).sum(axis=1)`, far cheaper than eight calls of `total`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _address(context, builder, signature, arguments)
        rows = [builder.load(builder.gep(first, [ir.IntType(32)(row)]), align=4) for row in range(WIDTH)]
        # Each round folds two vectors into one. Only the last crosses the halves of a register, which is slow.
        for left, right in (
            ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
            ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
            ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
        ):
            rows = [
                builder.fadd(*(builder.shuffle_vector(*pair, _INDICES(picks)) for picks in (left, right)))
                for pair in zip(rows[::2], rows[1::2], strict=True)
            ]
        return rows[0]

    return (_LANES(array, types.intp), generate) if _is_floats(array) else None


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring `array.flat[index]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # a read, to keep in every level, of data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *flags])

    return (types.void(array, types.intp), generate) if array.layout == "C" else None


@intrinsic
def folded_product(typing: Any, left: Any, right: Any) -> Any:
    """The two halves of the 128-bit product of two uint64 values, joined by exclusive or."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.mul(*(builder.zext(factor, ir.IntType(128)) for factor in arguments))
        return builder.trunc(builder.xor(product, builder.lshr(product, product.type(64))), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def where_above(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left > right else otherwise`, lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), generate


@intrinsic
def sqrt(typing: Any, lanes: Any) -> Any:
    """The square root of each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), "llvm.sqrt.v8f32")
        return builder.call(root, arguments)

    return _LANES(_LANES), generate


@intrinsic
def split_exponent(typing: Any, lanes: Any) -> Any:
    """`e` and `m` in [1, 2) such that each positive lane is `m * 2**e`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def each(value: int) -> Any:
            return _INDICES([value] * WIDTH)

        bits = builder.bitcast(arguments[0], _INDICES)
        exponent = builder.sitofp(builder.sub(builder.lshr(bits, each(23)), each(127)), _VECTOR)
        mantissa = builder.bitcast(builder.or_(builder.and_(bits, each(2**23 - 1)), each(127 << 23)), _VECTOR)
        return context.make_tuple(builder, signature.return_type, [exponent, mantissa])

    return types.UniTuple(_LANES, 2)(_LANES), generate


@step
def log(lanes: Any) -> Any:
    """The natural logarithm of each positive lane, to within 2e-5: the series of 2 artanh((m − 1) / (m + 1))."""
    exponent, mantissa = split_exponent(lanes)
    ratio = (mantissa - splat(1)) / (mantissa + splat(1))
    square = ratio * ratio
    series = splat(2) + square * (splat(2 / 3) + square * (splat(2 / 5) + square * splat(2 / 7)))
    return exponent * splat(0.6931471805599453) + ratio * series


@intrinsic
def exp(typing: Any, lanes: Any) -> Any:
    """`e` to the power of each lane, to within 1e-5 of the result. Powers are held between −80 and 80."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def each(value: float) -> Any:
            return _VECTOR([value] * WIDTH)

        power = arguments[0]
        for comparison, bound in ((">", each(-80.0)), ("<", each(80.0))):
            power = builder.select(builder.fcmp_ordered(comparison, power, bound), power, bound)
        # The nearest power of two becomes a float's exponent bits, and Taylor's series gives the rest.
        exponent = builder.fptosi(builder.fadd(builder.fmul(power, each(1 / math.log(2))), each(127.5)), _INDICES)
        octaves = builder.fsub(builder.sitofp(exponent, _VECTOR), each(127.0))
        rest, series = builder.fsub(power, builder.fmul(octaves, each(math.log(2)))), each(1 / 120)
        for term in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
            series = builder.fadd(builder.fmul(series, rest, flags=_FLAGS), each(term), flags=_FLAGS)
        return builder.fmul(series, builder.bitcast(builder.shl(exponent, _INDICES([23] * WIDTH)), _VECTOR))

    return _LANES(_LANES), generate


@step
def softmax(scores: Any, chances: Any) -> None:
    """Write the softmax of some scores, whose number is a multiple of WIDTH. Minus infinity gives exactly 0."""
    best, sums = scores[0], splat(0)
    for i in range(len(scores)):
        best = scores[i] if scores[i] > best else best
    for at in range(0, len(scores), WIDTH):
        power = load(scores, at) - splat(best)
        store(chances, at, where_above(power, splat(-40), exp(power), splat(0)))
        sums += load(chances, at)
    for at in range(0, len(scores), WIDTH):
        store(chances, at, load(chances, at) * splat(1 / total(sums)))


def _define(instruction: str, *operators: Any) -> None:
    def result(typing: Any) -> Any:
        return lambda left, right: left if left == right and isinstance(left, _LanesType) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FLAGS)

    for each in operators:
        type_callable(each)(result)
        lower_builtin(each, _LanesType, _LanesType)(generate)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv, operator.itruediv)
