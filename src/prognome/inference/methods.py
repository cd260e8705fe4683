"""The sentences of a methods section, from the settings that ran.

With several outcomes, the report opens an item with "For memory," unless all outcomes share it. So
each item must stand on its own, and must not begin with a name.
"""

import numpy as np
import pandas as pd

from prognome.engine.problem import Problem
from prognome.errors import counted, joined
from prognome.inference import pattern_test
from prognome.inference.data_methods import describe_data
from prognome.inference.second_looks import SecondLooks
from prognome.inference.selection_tables import describe_consensus
from prognome.inference.shuffling import stratifying
from prognome.inference.subgroups import study_levels
from prognome.targets.metrics import MASK_R
from prognome.version import SOFTWARE

_METRICS = {
    "r": "Pearson's correlation",
    "rho": "Spearman's correlation",
    "mae": "the mean absolute error",
}


def describe_evaluation(
    problem: Problem, scores: pd.DataFrame, n_outcomes: int, second: SecondLooks | None
) -> list[list[str]]:
    """Return a paragraph each on the data, the fitting and the testing."""
    testing = [
        *_accuracy(problem, scores),
        *_intervals(problem, scores),
        *_permutations(problem, scores),
        *(second.describe() if second else ()),
    ]
    if n_outcomes > 1 and scores["p"].notna().any():
        several = problem.design.permutes_all and len(problem.models) * len(problem.imputers) > 1
        testing.append(
            f"Across the {n_outcomes} outcomes{' and all models' if several else ''}, we "
            "controlled the family-wise error rate by joint permutations (Westfall and Young, "
            "1993), and also computed false discovery rates (Benjamini and Hochberg, 1995)."
        )
    testing += [*_checks(problem), *_interpretation(problem), _software(problem)]
    return [describe_data(problem), fitting(problem, problem.design.n_repeats), testing]


def fitting(problem: Problem, repeats: int) -> list[str]:
    """Describe the models, the covariates and the folds."""
    steps = [sentence for kind, names in problem.steps for sentence in kind.describe(names)]
    return [*_models(problem), *steps, *_covariates(problem), *_validation(problem, repeats)]


def _software(problem: Problem) -> str:
    return f"Analyses were run in {SOFTWARE} with random seed {problem.design.seed}."


def _models(problem: Problem) -> list[str]:
    adjusted, is_alone = bool(problem.references.adjusted), len(problem.models) == 1
    sentences: list[str] = []
    for place, (name, model) in enumerate(problem.models.items()):
        subject = f"The model labelled {name}" if place else f"The main model, labelled {name},"
        phrase = model.describe(adjusted=adjusted)
        sentences.append(f"{'The prediction model' if is_alone else subject} was {phrase}.")
        if model.learns_from_battery and problem.battery.shape[1] == problem.target.n_parts:
            sentences[-1] += " With no auxiliary scores, it learned from the outcome alone."
        sentences += model.describe_further(problem.features.layout)
    return list(dict.fromkeys(sentences))


def _covariates(problem: Problem) -> list[str]:
    if not (adjusted := problem.references.adjusted):
        return []
    features = "predictor" if problem.features.layout.holds_predictors else "feature"
    sentences = [
        f"We adjusted for {joined(adjusted)} as follows. A covariate model predicted the outcome "
        "by linear regression with empirical Bayes shrinkage, with non-linear terms and "
        "interactions where the training data supported them. The covariate terms were regressed "
        f"out of the outcome and of every {features}, and the prediction model was fitted to the "
        "residuals. Its prediction was added to that of the covariate model, with less weight for "
        "participants whose covariates were unlike those of the training set."
    ]
    if problem.references.sizes:
        sentences.append(
            "The total size of a lesion was the square root of the sum of the participant's values."
        )
    if not problem.features.layout.holds_predictors:
        sentences.append("For comparison, the models were also fitted without any adjustment.")
    if np.isnan(problem.adjusted.numbers).any() or (problem.adjusted.categories < 0).any():
        sentences.append("Missing covariates were imputed from the data of the training set.")
    return sentences


def _validation(problem: Problem, repeats: int) -> list[str]:
    design = problem.design
    text = f"Accuracy was estimated by {design.scheme(repeats)}"
    if design.group:
        text += f", which kept participants with the same {design.group} in the same fold"
    return [f"{text}.", "Every step of model fitting used only the training set of each fold."]


def _accuracy(problem: Problem, scores: pd.DataFrame) -> list[str]:
    references = problem.references
    metrics = [
        "R² (one minus the ratio of the mean squared error to the variance of the outcome)",
        *(words for name, words in _METRICS.items() if name in set(scores["metric"])),
    ]
    if problem.target.is_class:
        metrics = [
            "the area under the ROC curve (AUC)",
            "the balanced accuracy",
            "the Brier score",
            "the Brier skill score (R²)",
        ]
    averaged = ", and averaged over repeats" if problem.design.n_repeats > 1 else ""
    others = [f"from {_reference(problem, name)}" for name in references.columns]
    sentences = [
        f"We computed {joined(metrics)} from the cross-validated predictions, pooled over "
        f"folds{averaged}.",
        f"For reference, we also predicted the outcome {joined(others)}.",
    ]
    if references.adjusted:
        within = f", within levels of {references.sites[0]}" if references.adds_within_sites else ""
        sentences.append(
            f"The contribution of the {problem.words.features} was measured as added R²: the R² of "
            "the full model minus that of the best reference model nested in it (counting a "
            f"negative reference R² as zero){within}."
        )
    return sentences


def _reference(problem: Problem, name: str) -> str:
    """Name a reference model by what it predicts from, since a paper's reader knows no more."""
    if not (columns := problem.references.columns[name]):
        return "its mean in the training set"
    return f"{joined(columns)} alone"


def _intervals(problem: Problem, scores: pd.DataFrame) -> list[str]:
    if scores["low"].isna().all():
        return []
    units = f"levels of {problem.design.group}" if problem.design.group else "participants"
    sentences = [
        f"The 95% confidence intervals summed two variances: that of a jackknife over {units}, and "
        "that estimated by repeating the cross-validation in disjoint halves of the sample (Nadeau "
        "and Bengio, 2003). Differences between models were tested by two-sided t tests, with "
        "variances estimated in the same way."
    ]
    if problem.target.is_class:
        sentences.append(
            "We used Wilson intervals for sensitivity, specificity and predictive values, with the "
            "sample size halved to allow for cross-validation."
        )
    return sentences


def _permutations(problem: Problem, scores: pd.DataFrame) -> list[str]:
    if scores["p"].isna().all():
        return ["No permutation test was run."]
    design, adjusted = problem.design, problem.references.adjusted
    tested = "The model"
    if len(problem.models) * len(problem.imputers) > 1:
        tested = "Every analysis" if design.permutes_all else "The main analysis"
    sentences = [
        f"{tested} was tested against {'the covariate model' if adjusted else 'chance'}, "
        f"one-sided, with {counted(design.n_permutations, 'permutation')} of the outcome; the "
        "whole cross-validation was repeated for each permutation."
    ]
    if problem.tested_metric == MASK_R:
        sentences.append(
            "The primary test was of the correlation between the outcome and the mask's strength "
            "(the sum of its positive edges minus that of its negative edges), one-sided, with a "
            "studentised statistic (DiCiccio and Romano, 2017)."
        )
    elif problem.accuracy_metric != problem.references.main_metric:
        gain = " minus that of the best reference model (or 0.5, if greater)" if adjusted else ""
        sentences.append(f"The primary test statistic was the AUC{gain}.")
    sentences.append(
        f"The same permutations tested the overall association between the "
        f"{problem.words.features} and the outcome, by the sum of their squared standardised "
        "covariances; this secondary test was not used to claim prediction."
    )
    if adjusted and not problem.target.is_class:
        sentences.append(
            "Only the outcome's residuals from the covariates were permuted (Freedman and Lane, "
            "1983)."
        )
    alike = [f"the same {name}" for name in stratifying(problem)]
    alike += ["similar covariates"] if problem.adjusted.number_names else []
    alike += ["the same scans available"] if problem.features.absent().any() else []
    if alike:
        sentences.append(f"Values were exchanged only among participants with {joined(alike)}.")
    if not problem.tested.all() and problem.imputes:
        sentences.append("Participants with and without the outcome were permuted separately.")
    if design.group:
        sentences.append(
            f"Permutations preserved the grouping by {design.group} (Winkler et al., 2015)."
        )
    if (baseline := problem.target.baseline) and baseline not in adjusted:
        sentences.append(
            "The partial correlation between predicted and observed change, given the baseline "
            "score, was tested by further permutations that preserved the relation of change to "
            "baseline."
        )
    return sentences


def _checks(problem: Problem) -> list[str]:
    sentences = []
    if adjusted := problem.references.adjusted:
        sentences.append(
            f"To assess confounding, we measured the association of {joined(adjusted)} with the "
            "outcome and with the cross-validated predictions."
        )
    if subgroups := list(study_levels(problem)):
        sentences.append(f"Accuracy was also computed in subgroups defined by {joined(subgroups)}.")
    if problem.target.is_calibrated and len(problem.target.outputs) == 1:
        sentences.append(
            "Net benefit was assessed by decision curve analysis (Vickers and Elkin, 2006)."
        )
    return sentences


def _interpretation(problem: Problem) -> list[str]:
    if not problem.dataset.spaces:
        return []
    return [
        "Features were interpreted by their activation patterns, that is, their covariance with "
        "the model's predictions (Haufe et al., 2014).",
        *pattern_test.describe(problem),
        *describe_consensus(problem),
    ]
