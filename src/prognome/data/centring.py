"""Copy chosen rows and columns of a matrix, centred on those rows, with gaps at the mean."""

import numpy as np

from prognome.compiled import summing_kernel
from prognome.data.prefetch import prefetch


def centred_copy(
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    *,
    padded: bool = False,
    scaled: bool = False,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the centred chunk, its column means and its column sums of squares.

    ``columns`` must ascend. A column with no observed value has mean zero. A ``padded`` chunk, of
    column-major values, has a row for everyone and zeros outside ``rows``: that is quicker to make.
    A ``scaled`` chunk is divided by each column's root mean square, which must not be zero.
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
