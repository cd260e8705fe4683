"""Say what a model or an imputer does, from its own parameters."""

from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer

from prognome.imputers.catalogue import Imputer
from prognome.imputers.iterative_pca import IterativePCAImputer
from prognome.imputers.miss_forest import MissForest
from prognome.models.forests.forest import MaxFeatures, RandomForest
from prognome.models.forests.stepwise_bagging import StepwiseBagging
from prognome.models.linear.battery_ridge import BatteryRidge
from prognome.models.linear.ridge_cpm import (
    INNER_FOLDS,
    PAPER_THRESHOLD,
    TUNED_THRESHOLDS,
    RidgeCPM,
)
from prognome.models.linear.summed_edges import CPM
from prognome.models.linear.svm import LinearSVM
from prognome.models.response_blend import ResponseBlend
from prognome.report.formatting import joined


def model_phrase(model: BaseEstimator, *, adjusted: bool) -> str:
    """Return a noun phrase. ``adjusted`` says that there are confounds."""
    match model:
        case BatteryRidge():
            return (
                "a blend of two ridge regressions, one on the target and one on a composite of all "
                f"of a training person's observed scores, each using {_selection(model.threshold)}"
                ", with the penalties and the blend chosen in inner folds"
            )
        case RidgeCPM():
            return _ridge(model)
        case CPM():
            networks = "positive and negative" if model.network == "both" else model.network
            return (
                f"a linear model of the summed {networks} features whose {'partial ' * adjusted}"
                f"{model.correlation.capitalize()} correlation with the target had p ≤ "
                f"{model.threshold:g} (Shen et al., 2017)"
            )
        case ResponseBlend():
            return (
                f"the mean of a random forest of {model.n_estimators:,} trees, stepwise bagging "
                f"with {model.n_selection_trees:,} selection trees (Dvornek et al., 2016), a ridge "
                "regression on all features, and one on selected features averaged over resamples, "
                f"with leaves of at least {model.min_samples_leaf} draws in all trees"
            )
        case StepwiseBagging():
            return (
                f"{_trees(model)}, on candidates from the out-of-bag importances of "
                f"{model.n_selection_trees:,} trees{', refined stepwise' * model.stepwise}"
                f"{', with a linear bias correction' * model.bias_correction} (Dvornek et al., "
                "2016)"
            )
        case RandomForest():
            return _trees(model)
        case LinearSVM():
            return f"linear support vector regression (C = {model.C:g})"
    return _as_called(model)


def imputer_phrase(imputer: Imputer) -> str:
    """Return a noun phrase."""
    match imputer:
        case None:
            return "complete-case analysis"
        case SimpleImputer(strategy="mean"):
            return "imputation by the training mean"
        case IterativePCAImputer():
            rank = "the rank chosen by generalised cross-validation"
            rank += f", at least {imputer.min_components}" * bool(imputer.min_components)
            rank = rank if imputer.n_components is None else f"rank {imputer.n_components}"
            return (
                f"imputation by {'regularised ' * bool(imputer.ridge)}iterative PCA of the "
                f"{'standardised' if imputer.scale else 'raw'} scores ({rank}{_tidied(imputer)}; "
                "Josse and Husson, 2016)"
            )
        case MissForest():
            leaves = f", leaves of {imputer.min_samples_leaf}" * bool(imputer.min_samples_leaf)
            return (
                f"missForest imputation ({imputer.n_estimators:,} trees{leaves}{_tidied(imputer)}; "
                "Stekhoven and Bühlmann, 2012)"
            )
    return _as_called(imputer)


def _ridge(model: RidgeCPM) -> str:
    count = INNER_FOLDS[model.recipe] if model.cv is None else model.cv
    inner = f"{count} inner folds" if isinstance(count, int) else "inner folds"
    if model.recipe != "paper":
        return (
            f"ridge regression on {_selection(model.threshold)}, tuned in {inner} that each "
            "selected afresh (after Gao et al., 2019)"
        )
    penalty = f"by the one-standard-error rule in {inner}"
    if model.alphas is not None:
        penalty = f"among {len(model.alphas)} given values by cross-validation"
    return (
        f"ridge regression on {_selection(model.threshold or PAPER_THRESHOLD)}, standardised, with "
        f"the penalty chosen {penalty} (Gao et al., 2019; Liang and Scheinost, 2020)"
    )


def _selection(threshold: float | None) -> str:
    if threshold == 1:
        return "all features"
    at = "a threshold chosen among p ≤ " + joined(f"{each:g}" for each in TUNED_THRESHOLDS)
    return "the features that correlated with the target at " + (
        at if threshold is None else f"p ≤ {threshold:g}"
    )


def _trees(model: RandomForest | StepwiseBagging) -> str:
    leaves = f"leaves of at least {model.min_samples_leaf} draws"
    if model.max_features is None:
        return f"{model.n_estimators:,} bagged regression trees with {leaves}"
    return (
        f"a random forest of {model.n_estimators:,} trees with {_tried(model.max_features)} per "
        f"split and {leaves}"
    )


def _tried(max_features: MaxFeatures) -> str:
    if isinstance(max_features, float):
        return f"{max_features:.0%} of the features"
    return (
        f"{max_features} features" if isinstance(max_features, int) else f"{max_features}(features)"
    )


def _tidied(imputer: IterativePCAImputer | MissForest) -> str:
    return ", kept within the observed range" * imputer.clip + ", rounded" * imputer.round


def _as_called(estimator: BaseEstimator) -> str:
    return " ".join(estimator.__repr__(N_CHAR_MAX=2000).split())
