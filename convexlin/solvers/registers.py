"""Two things that numba's loops cannot say: a matrix product held in vector registers, and a prefetch.

Both are numba intrinsics in LLVM's portable vector types, so they compile for any processor.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, codegen, types

from convexlin.solvers.compiling import kernel

CACHE_LINE = 64
VECTOR_BYTES = 64 if "+avx512f" in codegen.get_host_cpu_features() else 32
# Twelve sums, three operands and one factor fill the sixteen registers of AVX2.
BLOCK_ROWS, MAX_VECTORS = 4, 3

_FUSED = ("contract",)
intrinsic: Any = extending.intrinsic  # callers leave out the first argument


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, view, [row, column], wraparound=False)


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> tuple[Any, Callable[..., None]]:
    """Start to load array.flat[position] into the cache, if the array is contiguous. Any position is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if array.layout != "C":
            return
        entry = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        address, flag = builder.bitcast(entry, cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        call = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(call, [address, flag(0), flag(2), flag(1)])  # to read, in the second level, as data

    return types.void(array, types.intp), generate


@intrinsic
def add_block(
    typing: Any, left: Any, right: Any, length: Any, row: Any, column: Any, vectors: Any, out: Any
) -> tuple[Any, Callable[..., None]] | None:
    """out[j, k] += Σ left[i, j]·right[i, k] over i < length, with no check of the bounds.

    j takes `BLOCK_ROWS` values from `row`, and k fills up to `MAX_VECTORS` vectors from `column`.
    """
    if not (right.layout == out.layout == "C" and left.dtype == right.dtype == out.dtype):
        return None
    item_bytes = out.dtype.bitwidth // 8
    lanes = VECTOR_BYTES // item_bytes

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lefts, rights, count, first_row, first_column, width, outs = arguments
        vector = ir.VectorType(context.get_value_type(out.dtype), lanes)
        rows = [builder.add(first_row, first_row.type(a)) for a in range(BLOCK_ROWS)]
        columns = [builder.add(first_column, first_column.type(b * lanes)) for b in range(MAX_VECTORS)]

        def vector_at(kind: Any, array: Any, i: Any, k: Any) -> Any:
            return builder.bitcast(_address(context, builder, kind, array, i, k), vector.as_pointer())

        def repeated(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, cgutils.int32_t(0))
            return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, lanes)(None))

        for size in range(1, MAX_VECTORS + 1):
            with builder.if_then(builder.icmp_signed("==", width, width.type(size))):
                places = [[vector_at(out, outs, j, k) for k in columns[:size]] for j in rows]
                sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in line] for line in places]
                with cgutils.for_range(builder, count) as loop:
                    operands = [
                        builder.load(vector_at(right, rights, loop.index, k), align=item_bytes)
                        for k in columns[:size]
                    ]
                    for j, line in zip(rows, sums, strict=True):
                        factor = repeated(
                            builder.load(_address(context, builder, left, lefts, loop.index, j))
                        )
                        for total, operand in zip(line, operands, strict=True):
                            product = builder.fmul(factor, operand, flags=_FUSED)
                            builder.store(builder.fadd(builder.load(total), product, flags=_FUSED), total)
                for place, total in zip(chain(*places), chain(*sums), strict=True):
                    updated = builder.fadd(builder.load(place, align=item_bytes), builder.load(total))
                    builder.store(updated, place, align=item_bytes)

    return types.void(left, right, types.intp, types.intp, types.intp, types.intp, out), generate


@kernel
def add_strip(
    left: np.ndarray, right: np.ndarray, length: int, row: int, start: int, stop: int, out: np.ndarray
) -> None:
    """`add_block` over the columns from `start`, in whole vectors until `stop` is reached."""
    lanes = VECTOR_BYTES // out.itemsize
    remaining = (stop - start + lanes - 1) // lanes
    while remaining > 0:
        # A block of one vector has too few sums to keep the multipliers busy.
        vectors = 2 if remaining == 4 else min(remaining, MAX_VECTORS)
        add_block(left, right, length, row, start, vectors, out)
        start, remaining = start + vectors * lanes, remaining - vectors


@kernel
def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Rows that each start a cache line. An odd number of lines keeps them from sharing cache sets."""
    per_line = CACHE_LINE // 8
    width = (((columns + per_line - 1) // per_line) | 1) * per_line
    store = np.zeros(rows * width + per_line)
    skip = (CACHE_LINE - np.int64(store.ctypes.data) % CACHE_LINE) // 8
    return store[skip : skip + rows * width].reshape(rows, width)
