"""The sentences of a methods section on the participants, their features and what was missing."""

import re
from collections import Counter, defaultdict

import numpy as np
from sklearn.impute import SimpleImputer

from prognome.data.dataset import Dataset, describe_features
from prognome.data.faults import FAILS_RULE, LACKS_FOR_RULE, because
from prognome.data.spaces import Space
from prognome.engine.problem import Problem
from prognome.errors import continuing, counted, joined
from prognome.imputers.catalogue import describe_imputer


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
