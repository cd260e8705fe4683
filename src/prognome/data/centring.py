"""Copy chosen rows and columns of a matrix, centred on those rows, with gaps at the mean."""

import numpy as np

from prognome.compiled import summing_kernel


def centred_copy(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the centred block, its column means and its column sums of squares.

    ``columns`` must ascend. A column with no observed value has mean zero.
    """
    # Unsigned indices spare the kernels a test for negative ones, which would stop SIMD.
    rows, columns = rows.astype(np.uint32), columns.astype(np.uint32)
    if values.flags.c_contiguous:
        block = np.empty((len(rows), len(columns)), values.dtype)
        return block, *_from_row_major(values, rows, columns, block)
    block = np.empty((len(columns), len(rows)), values.dtype)
    return block.T, *_from_column_major(values.T, rows, columns, block)


# Both kernels first subtract an observed value. That keeps float32 sums accurate at any offset,
# and makes a constant column exactly zero.


@summing_kernel
def _from_row_major(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, block: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    width, zero, one = len(columns), values.dtype.type(0), values.dtype.type(1)
    shifts, totals = np.zeros(width, values.dtype), np.zeros(width, values.dtype)
    counts, squares = np.zeros(width, values.dtype), np.zeros(width, values.dtype)
    for k in range(width):
        for row in rows:
            if not np.isnan(values[row, columns[k]]):
                shifts[k] = values[row, columns[k]]
                break
    is_run = columns[-1] - columns[0] == width - 1
    for i in range(len(rows)):
        source, line = values[rows[i], columns[0] :], block[i]
        if not is_run:
            for k in range(width):
                line[k] = values[rows[i], columns[k]]
            source = line
        for k in range(width):
            shifted = source[k] - shifts[k]
            totals[k] += shifted if shifted == shifted else zero
            counts[k] += one if shifted == shifted else zero
        if is_run:
            for k in range(width):
                line[k] = source[k]
    for k in range(width):
        totals[k] /= max(counts[k], one)
    for i in range(len(rows)):
        line = block[i]
        for k in range(width):
            centred = line[k] - (shifts[k] + totals[k])
            centred = centred if centred == centred else zero
            line[k] = centred
            squares[k] += centred * centred
    return shifts + totals, squares


@summing_kernel
def _from_column_major(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, block: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    height, zero, one = len(rows), values.dtype.type(0), values.dtype.type(1)
    means, squares = np.empty(len(columns), values.dtype), np.empty(len(columns), values.dtype)
    for k in range(len(columns)):
        column, shift = columns[k], zero
        for i in range(height):
            block[k, i] = values[column, rows[i]]
        for i in range(height):
            if not np.isnan(block[k, i]):
                shift = block[k, i]
                break
        total, count, square = zero, zero, zero
        for i in range(height):
            shifted = block[k, i] - shift
            total += shifted if shifted == shifted else zero
            count += one if shifted == shifted else zero
        means[k] = mean = shift + total / max(count, one)
        for i in range(height):
            centred = block[k, i] - mean
            centred = centred if centred == centred else zero
            block[k, i] = centred
            square += centred * centred
        squares[k] = square
    return means, squares
