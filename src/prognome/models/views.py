"""The views of the features that models learn from: as given, as logarithms, or standardised."""

from dataclasses import replace

import numpy as np

from prognome.data.features import MIXED_UNITS, SHRINKAGE, Layout
from prognome.data.spaces.table import has_mixed_units
from prognome.models.formula import Formula, Logarithms
from prognome.prepare.training_set import TrainingSet
from prognome.text.notes import Note

_FEWEST_DIFFERING = 5
_LOGARITHM_NOTES = {"correlations": "view_matrix_logarithm", "counts": "view_log_counts"}


class View:
    """The features as they are. A subclass changes what one ridge regression is shown of them."""

    name = "as given"
    # Whether all folds have the same kernel but for its centre, and may share its decomposition.
    is_shared = True

    def features(self, training: TrainingSet) -> TrainingSet | None:
        """Return the columns that it weighs, if the study has any."""
        return training

    def suits(self, features: TrainingSet, feature_set: int) -> bool:
        """Tell whether a feature set gets a member. Of predictors, the largest unit would win."""
        return not features.layout.holds_predictors

    def kernel(self, features: TrainingSet, feature_set: int, people: np.ndarray) -> np.ndarray:
        """Return the inner products of some people, the training people first, with the latter."""
        return features.kernel(feature_set, people)

    def weights(self, features: TrainingSet, feature_set: int, dual: np.ndarray) -> np.ndarray:
        """Turn the training people's dual coefficients into weights."""
        return features.primal_weights(dual, features.chunks(features.columns(feature_set)))[0]

    def added(self, formula: Formula, layout: Layout, weights: np.ndarray) -> Formula:
        """Return a formula for the features of ``layout`` with some such weights added."""
        before = 0 if formula.weights is None else formula.weights
        return replace(formula, weights=before + weights)

    def describe(self, layout: Layout) -> list[str]:
        """Name its members for a methods section."""
        return [] if layout.holds_predictors else [Note("view_as_given")]


class _Logarithm(View):
    """The matrix logarithm of each person's correlations, or log(1 + x) of counts."""

    name = "logarithm"

    def features(self, training: TrainingSet) -> TrainingSet | None:
        return training.logarithms

    def added(self, formula: Formula, layout: Layout, weights: np.ndarray) -> Formula:
        before = formula.logarithms.weights if formula.logarithms else 0
        ends = [task.stop for task in layout.tasks]
        return replace(formula, logarithms=Logarithms(ends, list(layout.kinds), before + weights))

    def describe(self, layout: Layout) -> list[str]:
        codes = [code for kind, code in _LOGARITHM_NOTES.items() if kind in layout.kinds]
        return [Note(code, shrinkage=SHRINKAGE) for code in codes]


class _Standardised(View):
    """The columns of a table on one scale, which is learned from the training people."""

    name, is_shared = "standardised", False

    def suits(self, features: TrainingSet, feature_set: int) -> bool:
        return is_table(features, feature_set)

    def kernel(self, features: TrainingSet, feature_set: int, people: np.ndarray) -> np.ndarray:
        values = features.preparation.part(people, features.columns(feature_set))
        values -= values[: features.n_people].mean(axis=0)
        values /= table_scales(features, feature_set)
        return np.asarray(values @ values[: features.n_people].T)

    def weights(self, features: TrainingSet, feature_set: int, dual: np.ndarray) -> np.ndarray:
        weights = super().weights(features, feature_set, dual)
        weights[features.columns(feature_set)] /= table_scales(features, feature_set) ** 2
        return weights

    def describe(self, layout: Layout) -> list[str]:
        note = Note("view_standardised", are_predictors=layout.holds_predictors)
        return [note] if MIXED_UNITS in layout.kinds else []


# The default model has a member for each view of each feature set that the view suits.
AS_GIVEN = View()
VIEWS = (AS_GIVEN, _Logarithm(), _Standardised())


def may_be_tables(layout: Layout) -> bool:
    """Tell whether the features are only tables, or a plain array."""
    return layout.is_unnamed or set(layout.kinds) == {MIXED_UNITS}


def in_one_unit(training: TrainingSet) -> tuple[TrainingSet, np.ndarray | None]:
    """Return tables in mixed units standardised, with their scales; and others as they are."""
    layout, plain = training.layout, training.unadjusted
    if not (may_be_tables(layout) and _shows_mixed_units(plain)):
        return training, None
    scales = np.concatenate([table_scales(plain, each) for each in layout.distinct_feature_sets])
    return training.remember("in one unit", lambda: training.divided_by(scales)), scales


def is_table(training: TrainingSet, feature_set: int) -> bool:
    """Tell whether a feature set is a table of measures, or a plain array that behaves as one."""
    is_named_table = training.layout.kinds[feature_set] == MIXED_UNITS
    return is_named_table or (training.layout.is_unnamed and _shows_mixed_units(training))


def _shows_mixed_units(training: TrainingSet) -> bool:
    """Tell it from the training people alone."""
    values, rows = training.features.values, training.rows
    return training.remember("mixed units", lambda: has_mixed_units(values, rows))


def table_scales(training: TrainingSet, feature_set: int) -> np.ndarray:
    """Return the SD of each column of a table, or a safe stand-in for it.

    A column in which most people share one value, such as the lesion load of a spared region, would
    be blown up by its own SD. All such columns get the largest among them. A column in which hardly
    anyone differs gets an infinite scale, and so counts for nothing.
    """
    columns = training.columns(feature_set)
    scales = training.preparation.part(training.rows, columns).std(axis=0)
    if not training.layout.holds_predictors:
        # Before missing values are filled, since their fills are all one value too.
        ordered = np.sort(training.features.take(training.rows, columns), axis=0)
        n_known = np.isfinite(ordered).sum(axis=0)
        n_differing = n_known - (ordered == ordered[n_known // 2, np.arange(len(columns))]).sum(0)
        is_sparse = 2 * n_differing < n_known
        is_rare = is_sparse & (n_differing < _FEWEST_DIFFERING)
        scales[is_sparse] = scales[is_sparse & ~is_rare].max(initial=0)
        scales[is_rare] = 0
    return np.where(scales > 0, scales, np.inf)
