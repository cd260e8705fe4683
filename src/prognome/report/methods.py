"""The sentences of a methods section, from the settings that ran."""

from collections.abc import Mapping

import numpy as np
from sklearn.impute import SimpleImputer

from prognome.data.spaces import EdgeSpace, Space
from prognome.engine.design import LEAVE_ONE_OUT, Design
from prognome.engine.problem import Problem
from prognome.inference.evaluate import Evaluation
from prognome.inference.shuffling import stratifying
from prognome.models.linear.battery_ridge import BatteryRidge
from prognome.report.estimator_prose import imputer_phrase, model_phrase
from prognome.report.formatting import joined
from prognome.report.page import Section
from prognome.report.references import methods_section
from prognome.targets.change import ChangeTarget
from prognome.targets.latent import LatentTarget
from prognome.version import __version__

SOFTWARE = f"prognome {__version__}"


def evaluation_methods(result: Evaluation) -> Section:
    """Describe a run."""
    problem = result.problem
    data = [people(problem), *outcome(problem), *missing_data(problem)]
    fitting = [*models(problem), *confounds(problem), validation(problem, problem.design.n_repeats)]
    testing = [measures(result), *permutations(result), *_importance(problem)]
    testing.append(f"Analyses used {SOFTWARE} with seed {problem.design.seed}.")
    return methods_section([data, fitting, testing])


def images(spaces: Mapping[str, Space], n_features: int) -> str:
    """Name each task's features."""
    tasks = []
    for name, space in spaces.items():
        detail = ""
        if isinstance(space, EdgeSpace):
            detail = " (Fisher z)" * bool(space.reading.is_fisher_z)
            detail += f" between {space.n_nodes} nodes"
        tasks.append(f"{space.size:,} {space.unit}s{detail}" + f" from {name}" * (len(spaces) > 1))
    return joined(tasks or [f"{n_features:,} features"])


def people(problem: Problem) -> str:
    """Count who was found, left out and tested."""
    dataset = problem.dataset
    kept, gone = len(dataset.ids), len(dataset.excluded)
    start = f"Of {kept + gone:,} people, {gone:,} were excluded and {kept:,}" if gone else None
    return (
        f"{start or f'In all, {kept:,} people'} were included, of whom {problem.tested.sum():,} "
        "had the outcome and were tested. The predictors were "
        f"{images(dataset.spaces, dataset.X.shape[1])}."
    )


def outcome(problem: Problem) -> list[str]:
    """Define the target."""
    target = problem.target
    if isinstance(target, LatentTarget):
        truth = "a test person's missing scores were imputed from their other scores"
        if target.scoring == "paper":
            truth = "each imputer filled the test fold on its own"
        return [
            f"The outcome was the first principal component of {joined(target.latent)}, fitted in "
            f"each training fold (Liang and Scheinost, 2020); to score it, {truth}."
        ]
    if isinstance(target, ChangeTarget):
        return [f"The outcome was the change from {target.before} to {target.after}."]
    if problem.has_classes:
        count = int(np.nansum(problem.battery[:, 0]))
        return [
            f"The outcome was the class {target.label} ({count:,} people).",
            "A logistic curve, fitted in inner folds, turned each model's output into a "
            "probability.",
        ]
    return [f"The outcome was {target.label}."]


def missing_data(problem: Problem) -> list[str]:
    """Say what was missing, and what was done about it."""
    sentences, lacking = [], np.isnan(problem.battery).any(axis=1).sum()
    learns_from_them = any(isinstance(model, BatteryRidge) for model in problem.models.values())
    learns_from_them |= np.isnan(problem.battery[:, : problem.target.n_own]).any() and any(
        each is not None and not isinstance(each, SimpleImputer)
        for each in problem.imputers.values()
    )
    if learns_from_them and (auxiliary := getattr(problem.target, "auxiliary", ())):
        sentences.append(f"Training people's {joined(auxiliary)} served as auxiliary scores.")
    if lacking:
        sentences += [f"At least one score was missing for {lacking:,} of those included."]
    if np.isnan(problem.battery[:, : problem.target.n_own]).any():
        sentences += _imputation(problem)
    if count := problem.features.absent().any(axis=1).sum():
        spaces = problem.features.layout.spaces
        others = "the person's other scans of the same features, and " * (
            len(set(spaces)) < len(spaces)
        )
        sentences.append(
            f"A scan was missing for {count:,} people, and was filled from {others}the training "
            "people's means."
        )
    if problem.features.gaps_by_person().any():
        sentences.append("Missing brain values were filled with the training people's means.")
    return sentences


def _imputation(problem: Problem) -> list[str]:
    first, *others = map(imputer_phrase, problem.imputers.values())
    if not (bypassing := problem.models_without_imputation):
        compared = [f"It was compared with {joined(others)}."] if others else []
        return [f"The primary analysis used {first}.", *compared]
    sentences = [
        f"The model {joined(bypassing)} used no imputed value: people without the outcome "
        "contributed through their other observed scores"
        + ", except in a complete-case analysis" * (None in problem.imputers.values())
        + "."
    ]
    if len(bypassing) < len(problem.models):
        sentences.append(f"The other models used {joined([first, *others])}.")
    return sentences


def models(problem: Problem) -> list[str]:
    """Describe each model."""
    adjusted = bool(problem.comparators.adjusted)
    return [
        f"{'The model' if place else 'The primary model,'} {name}{'' if place else ','} was "
        f"{model_phrase(model, adjusted=adjusted)}."
        for place, (name, model) in enumerate(problem.models.items())
    ]


def confounds(problem: Problem) -> list[str]:
    """Say what was adjusted for."""
    if not (adjusted := problem.comparators.adjusted):
        return []
    sentences = [
        f"A model without images predicted the outcome from {joined(adjusted)}, by empirical Bayes "
        "regression with curves and interactions where the training data showed them. The same "
        "terms were regressed out of the outcome and of every feature, and what the images "
        "predicted of the remainder was added to that model's prediction."
    ]
    if np.isnan(problem.adjusted.numbers).any() or (problem.adjusted.categories < 0).any():
        sentences.append("Missing predictors were filled from the training people's values.")
    return sentences


def scheme(design: Design, repeats: int) -> str:
    """Name the cross-validation."""
    if design.folds == LEAVE_ONE_OUT and design.group:
        return f"leave-one-{design.group}-out cross-validation"
    if isinstance(design.folds, str):
        return f"{design.folds} cross-validation"
    return f"{repeats} repeats of " * (repeats > 1) + f"{design.folds}-fold cross-validation"


def validation(problem: Problem, repeats: int) -> str:
    """Describe the folds."""
    design = problem.design
    text = f"Accuracy was estimated by {scheme(design, repeats)}"
    text += ", stratified by class" * (problem.has_classes and not isinstance(design.folds, str))
    text += f", keeping people with the same {design.group} together" * bool(design.group)
    return f"{text}. Every step was learned from the training people of each fold alone."


def measures(result: Evaluation) -> str:
    """Say how accuracy and its uncertainty were measured."""
    problem = result.problem
    metric = "R² (one less the mean squared error over the variance)"
    metric = "AUC and the Brier skill score (R²)" if problem.has_classes else metric
    text = (
        f"We computed {metric} from the pooled held-out predictions"
        f"{' of each repeat, and averaged over repeats' * (problem.design.n_repeats > 1)}. Models "
        f"were compared with {joined(map(problem.comparators.title, problem.comparators.columns))}."
    )
    if result.scores["low"].notna().any():
        text += (
            " The 95% intervals add a jackknife variance to the disagreement between "
            "cross-validations of disjoint halves of the cohort."
        )
    return text


def permutations(result: Evaluation) -> list[str]:
    """Describe the test."""
    if result.significance.empty:
        return ["No permutation test was run."]
    problem, design = result.problem, result.problem.design
    tested = "Every analysis" if design.permutes_all else "The primary analysis"
    text = (
        f"{tested} was tested with {result.significance['permutations'].iloc[0]:,} permutations of "
        "the scores against the scans, refitting every "
        f"step{' of one repeat' * (design.n_repeats > 1)}"
    )
    if within := list(stratifying(problem)):
        text += f", within levels of {joined(within)}"
    if design.group:
        text += f", respecting {design.group} (Winkler et al., 2015)"
    if problem.comparators.adjusted and not problem.has_classes:
        text += "; only the covariates' residuals were permuted (Freedman and Lane, 1983)"
    baseline = problem.target.baseline
    if baseline and baseline not in problem.comparators.adjusted:
        return [
            f"{text}.",
            "The partial correlation of prediction and change, given the baseline, was tested by "
            "further permutations that kept the relation of change to baseline.",
        ]
    return [f"{text}."]


def _importance(problem: Problem) -> list[str]:
    sentence = "Features were interpreted by their activation patterns (Haufe et al., 2014)."
    return [sentence] * bool(problem.dataset.spaces)
