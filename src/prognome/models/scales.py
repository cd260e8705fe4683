"""Put the columns of a table on one scale, which is learned from the training people."""

import numpy as np

from prognome.data.features import MIXED_UNITS, Layout
from prognome.data.spaces.table import has_mixed_units
from prognome.prepare.training_set import TrainingSet

_FEWEST_DIFFERING = 5
WHERE_MIXED = "For that model, features in mixed units were standardised in each training set."


def may_be_tables(layout: Layout) -> bool:
    """Tell whether the features are only tables, or a plain array."""
    return layout.is_unnamed or set(layout.kinds) == {MIXED_UNITS}


def in_one_unit(training: TrainingSet) -> tuple[TrainingSet, np.ndarray | None]:
    """Return tables in mixed units standardised, with their scales; and others as they are."""
    layout, plain = training.features.layout, training.unadjusted
    if not (may_be_tables(layout) and _shows_mixed_units(plain)):
        return training, None
    scales = np.concatenate([table_scales(plain, block) for block in layout.distinct_feature_sets])
    return training.remember("in one unit", lambda: training.divided_by(scales)), scales


def is_table(training: TrainingSet, block: int) -> bool:
    """Tell whether a block is a table of measures, or a plain array that behaves as one."""
    layout = training.features.layout
    return layout.kinds[block] == MIXED_UNITS or (
        layout.is_unnamed and _shows_mixed_units(training)
    )


def _shows_mixed_units(training: TrainingSet) -> bool:
    """Tell it from the training people alone."""
    values, rows = training.features.values, training.rows
    return training.remember("mixed units", lambda: has_mixed_units(values, rows))


def table_scales(training: TrainingSet, block: int) -> np.ndarray:
    """Return the SD of each column of a table, or a safe stand-in for it.

    A column in which most people share one value, such as the lesion load of a spared region, would
    be blown up by its own SD. All such columns get the largest among them. A column in which hardly
    anyone differs gets an infinite scale, and so counts for nothing.
    """
    columns = np.flatnonzero(training.features.layout.in_feature_set(block))
    scales = training.preparation.part(training.rows, columns).std(axis=0)
    if not training.features.layout.holds_predictors:
        # Before gaps are filled, since their fills are all one value too.
        ordered = np.sort(training.features.take(training.rows, columns), axis=0)
        n_known = np.isfinite(ordered).sum(axis=0)
        n_differing = n_known - (ordered == ordered[n_known // 2, np.arange(len(columns))]).sum(0)
        is_sparse = 2 * n_differing < n_known
        is_rare = is_sparse & (n_differing < _FEWEST_DIFFERING)
        scales[is_sparse] = scales[is_sparse & ~is_rare].max(initial=0)
        scales[is_rare] = 0
    return np.where(scales > 0, scales, np.inf)
