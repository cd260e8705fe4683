"""Centre, sum and multiply chosen rows and columns of the features, at memory speed."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from prognome.compiled import inline_kernel, intrinsic, summing_kernel

_LINE_BYTES, _MOST_BYTES = 64, 4096


@intrinsic
def _touch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer, flag = cgutils.voidptr_t, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # To read, into the second cache, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(2), flag(1)])
        return context.get_dummy_value()

    return types.void(types.uintp), generate


@inline_kernel
def prefetch(lines: np.ndarray, number: int) -> None:
    """Ask memory early for one row of a row-major array, since scattered rows otherwise stall.

    Past a page, the processor follows by itself.
    """
    start = np.intp(lines.ctypes.data) + number * lines.strides[0]
    for offset in range(0, min(lines.strides[0], _MOST_BYTES), _LINE_BYTES):
        _touch(start + offset)


def centred_copy(
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    *,
    padded: bool = False,
    scaled: bool = False,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a chunk centred on ``rows``, its column means and its column sums of squares.

    ``columns`` must ascend. A missing value becomes the mean, which is zero in an empty column.
    A ``padded`` chunk, of column-major values, has a row for everyone and zeros outside ``rows``:
    that is quicker to make. A ``scaled`` chunk is divided by each column's root mean square, which
    must not be zero.
    """
    # Unsigned indices spare the kernels a test for negative ones, which would stop SIMD.
    rows, columns = rows.astype(np.uint32), columns.astype(np.uint32)
    if values.flags.c_contiguous and not padded:
        chunk = np.empty((len(rows), len(columns)), values.dtype)
        return chunk, *_from_row_major(values, rows, columns, scaled, chunk)
    training = np.zeros(len(values), np.int32)
    training[rows] = 1
    # Everyone in order is the same chunk either way.
    whole = padded or np.array_equal(rows, np.arange(len(values)))
    chunk = np.empty((len(columns), len(values) if whole else len(rows)), values.dtype)
    return chunk.T, *_from_column_major(values.T, rows, training, whole, columns, scaled, chunk)


# Both kernels first subtract an observed value. That keeps float32 sums accurate at any offset,
# and makes a constant column exactly zero.


@summing_kernel
def _from_row_major(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, scaled: bool, chunk: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    width, zero, one = len(columns), values.dtype.type(0), values.dtype.type(1)
    shifts, totals = np.zeros(width, values.dtype), np.zeros(width, values.dtype)
    counts, squares = np.zeros(width, values.dtype), np.zeros(width, values.dtype)
    # Four distant rows at a time, since memory serves several streams faster than one.
    stride, last = (len(rows) + 3) // 4, len(rows) - 1
    for i in range(stride):
        j, m, n = min(i + stride, last), min(i + 2 * stride, last), min(i + 3 * stride, last)
        a, b, c, d = values[rows[i]], values[rows[j]], values[rows[m]], values[rows[n]]
        for k in range(width):
            column = columns[k]
            chunk[i, k], chunk[j, k] = a[column], b[column]
            chunk[m, k], chunk[n, k] = c[column], d[column]
    for k in range(width):
        for i in range(len(rows)):
            if not np.isnan(chunk[i, k]):
                shifts[k] = chunk[i, k]
                break
    for i in range(len(rows)):
        for k in range(width):
            shifted = chunk[i, k] - shifts[k]
            totals[k] += shifted if shifted == shifted else zero
            counts[k] += one if shifted == shifted else zero
    for k in range(width):
        totals[k] /= max(counts[k], one)
    for i in range(len(rows)):
        line = chunk[i]
        for k in range(width):
            centred = line[k] - (shifts[k] + totals[k])
            centred = centred if centred == centred else zero
            line[k] = centred
            squares[k] += centred * centred
    factors = np.sqrt(len(rows) / squares).astype(values.dtype)
    for i in range(len(rows) * scaled):
        for k in range(width):
            chunk[i, k] *= factors[k]
    return shifts + totals, squares


@summing_kernel
def _from_column_major(
    values: np.ndarray,
    rows: np.ndarray,
    training: np.ndarray,
    whole: bool,
    columns: np.ndarray,
    scaled: bool,
    chunk: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    zero, one = values.dtype.type(0), values.dtype.type(1)
    means, squares = np.empty(len(columns), values.dtype), np.empty(len(columns), values.dtype)
    spare = np.empty((1, len(training)), values.dtype)
    for k in range(len(columns)):
        prefetch(values, columns[min(k + 2, len(columns) - 1)])
        source, line, shift = values[columns[k]], chunk[k] if whole else spare[0], zero
        for row in rows:
            if not np.isnan(source[row]):
                shift = source[row]
                break
        total, count, square = zero, zero, zero
        for i in range(len(source)):
            counts = (training[i] != 0) & (source[i] == source[i])
            total += source[i] - shift if counts else zero
            count += one if counts else zero
        means[k] = mean = shift + total / max(count, one)
        for i in range(len(source)):
            line[i] = centred = (
                source[i] - mean if (training[i] != 0) & (source[i] == source[i]) else zero
            )
            square += centred * centred
        squares[k] = square
        factor = values.dtype.type(np.sqrt(len(rows) / square))
        for i in range(len(line) * scaled):
            line[i] *= factor
        if not whole:
            for i in range(len(rows)):
                chunk[k, i] = line[rows[i]]
    return means, squares


def stream_products(
    values: np.ndarray, rows: np.ndarray, start: int, stop: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted sums and sums of squares of some columns, centred on ``rows``.

    ``weights`` has a value per row and must sum to zero. A missing value makes its column NaN.
    """
    # Subtracting the first row keeps float32 accurate, and makes a constant column exactly zero.
    sums = np.zeros((3, stop - start), values.dtype)
    if values.flags.c_contiguous:
        _along_rows(values, rows, start, weights, sums)
    else:
        spread, training = np.zeros(len(values), values.dtype), np.zeros(len(values), np.int32)
        spread[rows], training[rows] = weights, 1
        _along_columns(values.T[start:stop], rows[0], training, spread, sums)
    products, totals, squares = sums
    return products, squares - totals * totals / len(rows)


def weighted_sums(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return ``values @ weights`` in float64, with NaN as zero, reading only weighted columns."""
    columns = np.flatnonzero(weights != 0).astype(np.uint32)
    if values.flags.f_contiguous:
        return _weigh_columns(values.T, columns, weights)
    return _weigh_rows(np.ascontiguousarray(values), columns, weights)


@summing_kernel
def _weigh_columns(values: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = np.zeros(values.shape[1])
    for k in range(len(columns)):
        prefetch(values, columns[min(k + 3, len(columns) - 1)])
        line, weight = values[columns[k]], weights[columns[k]]
        for i in range(len(totals)):
            totals[i] += weight * line[i] if line[i] == line[i] else 0.0
    return totals


@summing_kernel
def _weigh_rows(values: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(values))
    for i in range(len(totals)):
        line, total = values[i], 0.0
        for column in columns:
            total += weights[column] * line[column] if line[column] == line[column] else 0.0
        totals[i] = total
    return totals


@summing_kernel
def _along_rows(
    values: np.ndarray, rows: np.ndarray, start: int, weights: np.ndarray, sums: np.ndarray
) -> None:
    first = values[rows[0], start:]
    products, totals, squares = sums[0], sums[1], sums[2]
    # Four rows at a time: the last step is padded with the first row, which adds nothing.
    for i in range(0, len(rows), 4):
        j, k = (i + 1) * (i + 1 < len(rows)), (i + 2) * (i + 2 < len(rows))
        m = (i + 3) * (i + 3 < len(rows))
        row_a, row_b = values[rows[i], start:], values[rows[j], start:]
        row_c, row_d = values[rows[k], start:], values[rows[m], start:]
        for_a, for_b, for_c, for_d = weights[i], weights[j], weights[k], weights[m]
        for column in range(len(products)):
            a, b = row_a[column] - first[column], row_b[column] - first[column]
            c, d = row_c[column] - first[column], row_d[column] - first[column]
            products[column] += for_a * a + for_b * b + for_c * c + for_d * d
            totals[column] += a + b + c + d
            squares[column] += a * a + b * b + c * c + d * d


@summing_kernel
def _along_columns(
    columns: np.ndarray, first: int, training: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    zero = columns.dtype.type(0)
    # Four distant columns at a time, since memory serves several streams faster than one.
    stride, last = (len(columns) + 3) // 4, len(columns) - 1
    for j in range(stride):
        k, m, n = min(j + stride, last), min(j + 2 * stride, last), min(j + 3 * stride, last)
        line_a, line_b, line_c, line_d = columns[j], columns[k], columns[m], columns[n]
        product_a = total_a = square_a = product_b = total_b = square_b = zero
        product_c = total_c = square_c = product_d = total_d = square_d = zero
        for i in range(len(weights)):
            a, b = line_a[i] - line_a[first], line_b[i] - line_b[first]
            c, d = line_c[i] - line_c[first], line_d[i] - line_d[first]
            a, b = a if training[i] else zero, b if training[i] else zero
            c, d = c if training[i] else zero, d if training[i] else zero
            product_a, product_b = product_a + weights[i] * a, product_b + weights[i] * b
            product_c, product_d = product_c + weights[i] * c, product_d + weights[i] * d
            total_a, total_b, total_c, total_d = total_a + a, total_b + b, total_c + c, total_d + d
            square_a, square_b = square_a + a * a, square_b + b * b
            square_c, square_d = square_c + c * c, square_d + d * d
        sums[0, j], sums[1, j], sums[2, j] = product_a, total_a, square_a
        sums[0, k], sums[1, k], sums[2, k] = product_b, total_b, square_b
        sums[0, m], sums[1, m], sums[2, m] = product_c, total_c, square_c
        sums[0, n], sums[1, n], sums[2, n] = product_d, total_d, square_d
