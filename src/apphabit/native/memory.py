"""Memory for steps, which may not allocate. These functions exist only inside kernels, and check nothing.

They compile far sooner than `np.empty` and `ndarray.view`, and have no path that raises an error.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.np.arrayobj import populate_array

from apphabit.native.arrays import CACHE_LINE
from apphabit.native.lanes import intrinsic


def _array(context: Any, builder: Any, kind: Any, data: Any, length: Any, owner: Any = None) -> Any:
    array = context.make_array(kind)(context, builder)
    size = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    populate_array(array, builder.bitcast(data, array.data.type), [length], [size], size, owner)
    return array._getvalue()


@intrinsic(prefer_literal=True)
def scratch(typing: Any, length: Any) -> Any:
    """A constant number of float32 zeros on the stack. They last until the calling step returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = context.get_constant(types.intp, length.literal_value)
        data = cgutils.alloca_once(builder, context.get_data_type(types.float32), length.literal_value)
        cgutils.memset(builder, data, count.type(4 * length.literal_value), 0)
        return _array(context, builder, signature.return_type, data, count)

    return (types.float32[::1](length), generate) if isinstance(length, types.IntegerLiteral) else None


@intrinsic
def local(typing: Any, dtype: Any) -> Any:
    """One uninitialised record on the stack. It lasts until the calling step returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Numba's `alloca_once` would clear it in one store, which takes LLVM minutes for a large record.
        with builder.goto_entry_block():
            record = builder.alloca(context.get_data_type(dtype.dtype))
        record.align = CACHE_LINE
        return record

    return dtype.dtype(dtype), generate


@intrinsic
def records(typing: Any, data: Any, dtype: Any, start: Any, count: Any) -> Any:
    """`np.frombuffer(data, dtype, count, offset=start)` for contiguous bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, kind = context.make_array(data)(context, builder, arguments[0]), signature.return_type
        first = builder.gep(source.data, [arguments[2]])
        return impl_ret_borrowed(
            context, builder, kind, _array(context, builder, kind, first, arguments[3], source.meminfo)
        )

    return dtype.dtype[::1](data, dtype, types.intp, types.intp), generate


@intrinsic
def flat(typing: Any, field: Any) -> Any:
    """A record's array as a plain one of one dimension. A step is compiled anew for each shape of the former."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(field)(context, builder, arguments[0]).data
        return _array(context, builder, signature.return_type, data, context.get_constant(types.intp, field.nitems))

    return field.dtype[::1](field), generate
