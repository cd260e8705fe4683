"""The sentences of a methods section, from the settings that ran.

With several outcomes, the report opens an item with "For memory," unless all outcomes share it. So
each item must stand on its own, and must not begin with a name.
"""

import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer

from prognome.claims.prognosis.second_looks import SecondLooks
from prognome.data.dataset import Dataset, describe_features
from prognome.data.faults import FAILS_RULE, LACKS_FOR_RULE, because
from prognome.data.spaces import Space
from prognome.engine.problem import Problem
from prognome.errors import continuing, counted, joined
from prognome.imputers.catalogue import describe_imputer
from prognome.inference import pattern_test
from prognome.inference.shuffling import stratifying
from prognome.inference.tally import describe_consensus
from prognome.stats.metrics import MASK_R
from prognome.tables.subgroups import study_levels
from prognome.version import SOFTWARE


def describe_evaluation(
    problem: Problem, scores: pd.DataFrame, n_outcomes: int, second: SecondLooks | None
) -> list[list[str]]:
    """Return a paragraph each on the data, the fitting and the testing."""
    testing = [
        *_accuracy(problem),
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


def _accuracy(problem: Problem) -> list[str]:
    references = problem.references
    averaged = ", and averaged over repeats" if problem.design.n_repeats > 1 else ""
    others = [f"from {_reference(problem, name)}" for name in references.columns]
    sentences = [
        f"We computed {joined(problem.target.family.name_metrics())} from the cross-validated "
        f"predictions, pooled over folds{averaged}.",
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
    return [*sentences, *problem.target.family.describe_intervals()]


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
    sentences += problem.target.family.describe_null() if adjusted else []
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
    if problem.target.family.events:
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


def describe_data(problem: Problem) -> list[str]:
    """Return the paragraph. Sentences that depend on each other are one item."""
    return [
        *_participants(problem.dataset),
        *problem.target.describe(problem.battery),
        *_tested(problem),
        *_features(problem.dataset),
        *_missing_scores(problem),
        *_missing_features(problem),
    ]


def _features(dataset: Dataset) -> list[str]:
    """Name the features, and say where they came from."""
    phrase = describe_features(dataset.spaces, dataset.X.shape[1])
    tasks = defaultdict(list)
    for name, space in dataset.spaces.items():
        if text := " ".join([*space.methods(), *_sessions(space)]):
            tasks[text].append(name)
    details = [
        text if len(names) == len(dataset.spaces) else f"For {joined(names)}, {continuing(text)}"
        for text, names in tasks.items()
    ]
    return [f"Predictions were made from {phrase}.", *details]


def _sessions(space: Space) -> list[str]:
    if not space.reading.sessions:
        return []
    earlier, later = space.reading.sessions
    return [
        f"Changes were computed as {later} minus {earlier}. Because they require the later scan, "
        "the analysis was no longer prediction from baseline."
    ]


def _participants(dataset: Dataset) -> list[str]:
    """Give the criteria, and count the exclusions by their reasons."""
    rules, kept, gone = dataset.include, len(dataset.ids), dataset.excluded
    sentences = []
    if rules:
        criteria = [rule.in_words for rule in rules]
        has_lists = any(" and " in each or " or " in each for each in criteria)
        text = "; and ".join(criteria) if has_lists else joined(criteria)
        sentences.append(f"Participants were eligible if {text}.")
    if not gone:
        return [*sentences, f"The study included {counted(kept, 'participant')}."]
    by_rule = {}
    for rule in rules:
        by_rule[FAILS_RULE + rule.label] = (
            f"because they did not meet the criterion for {joined(rule.columns)}"
        )
        by_rule[LACKS_FOR_RULE + rule.label] = (
            f"because they had no value for {joined(rule.columns, ' or ')}"
        )
    reasons = Counter(by_rule.get(why) or _unquoted(because(why)) for why in gone.values())
    why = f" {next(iter(reasons))}"
    if len(reasons) > 1:
        why = ": " + joined((f"{n:,} {each}" for each, n in reasons.most_common()), ", and ")
    return [
        *sentences,
        f"Of {kept + len(gone):,} participants, {counted(len(gone), verb='was')} excluded{why}. "
        f"The remaining {kept:,} were included.",
    ]


def _unquoted(text: str) -> str:
    """Take away the quotes that messages put around names, but no apostrophe."""
    return re.sub(r"(?<!\w)'(.*?)'(?!\w)", r"\1", text)


def _tested(problem: Problem) -> list[str]:
    if problem.tested.all():
        return []
    had = "at least one of its scores" if problem.target.n_parts > 1 else "an observed outcome"
    return [f"Accuracy was evaluated in the {problem.tested.sum():,} participants who had {had}."]


def _missing_scores(problem: Problem) -> list[str]:
    target, lacks = problem.target, np.isnan(problem.battery)
    lacks_outcome = lacks[:, : target.n_parts].any()
    imputers = [each for each in problem.imputers.values() if each is not None]
    uses_others = any(model.learns_from_battery for model in problem.models.values()) or (
        lacks_outcome and not all(isinstance(each, SimpleImputer) for each in imputers)
    )
    sentences, auxiliary = [], target.auxiliary_columns if uses_others else []
    if auxiliary:
        sentences.append(
            f"We used {joined(auxiliary)} as auxiliary information, in training participants only."
        )
    lacking = (lacks if auxiliary else lacks[:, : target.n_parts]).any(axis=1).sum()
    if lacking and (auxiliary or target.n_parts > 1):
        sentences.append(f"At least one score was missing for {counted(lacking, 'participant')}.")
    return [*sentences, *_imputation(problem)] if lacks_outcome else sentences


def _imputation(problem: Problem) -> list[str]:
    first, *others = map(describe_imputer, problem.imputers.values())
    if not problem.imputes:
        who = "with a missing score" if problem.target.n_parts > 1 else "without the outcome"
        return [f"Participants {who} were not used for training (complete-case analysis)."]
    sentences = []
    if bypassing := problem.models_without_imputation:
        but = ", except in the complete-case analysis" if None in problem.imputers.values() else ""
        models = "the model" if len(problem.models) == 1 else joined(bypassing)
        sentences.append(
            f"No imputed values were used for {models}: training participants without the outcome "
            f"contributed through their other scores{but}."
        )
        if len(bypassing) == len(problem.models):
            return sentences
    text = f"{'Otherwise, missing' if bypassing else 'Missing'} scores in each training set"
    text += f" were handled by {first}."
    if others:
        text += f" For comparison, the analysis was repeated with {joined(others, ', and with ')}."
    if problem.references.adjusted:
        text += " Imputation was applied to the scores' residuals from the covariates."
    return [*sentences, text]


def _missing_features(problem: Problem) -> list[str]:
    matrix, sentences = problem.features, []
    if count := matrix.absent().any(axis=1).sum():
        how = "replaced by the means of the training set"
        if len(set(matrix.layout.spaces)) < len(matrix.layout.spaces):
            how = (
                "imputed by regression on the participant's other scans with the same features or, "
                "failing that, by the means of the training set"
            )
        lacked = counted(count, "participant")
        sentences.append(f"At least one scan was missing for {lacked}, and was {how}.")
    if (gaps := matrix.missing_by_person()).any():
        kind = "predictor" if matrix.layout.holds_predictors else "feature"
        sentences.append(
            f"Missing {kind} values ({gaps.sum():,} in total, in "
            f"{counted(np.count_nonzero(gaps), 'participant')}) were replaced by the means of the "
            "training set."
        )
    return sentences
