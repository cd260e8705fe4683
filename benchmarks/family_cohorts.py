"""Real diagnoses and times to an event, beside a penalised multinomial or Cox regression.

The rivals use the same folds, scale each feature, clip it at 5 SD, and tune their penalty in the
training set. The covariates are not penalised.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from lifelines.utils import concordance_index
from real_cohorts import TABLES, aphasia_loads, measures
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from prognome import (
    Dataset,
    Design,
    Evaluation,
    MulticlassTarget,
    StackedRidge,
    SurvivalTarget,
    evaluate,
)
from prognome.engine.folds import repeats_of

PENALTIES = 10.0 ** np.arange(1, 5.1, 0.5)
# Multiplying a covariate by this much all but frees it from the penalty.
FREE = 100


def folds_of(result: Evaluation) -> Iterator[list[tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """Yield each repeat's scaled covariates and features, with who trains and who is tested."""
    problem = result.problem
    held = pd.get_dummies(
        problem.dataset.table[list(problem.references.adjusted)].assign(one=1), drop_first=True
    ).drop(columns="one")
    values = np.hstack([held.to_numpy(float), problem.dataset.X])
    weights = np.where(np.arange(values.shape[1]) < held.shape[1], FREE, 1)
    for folds in repeats_of(problem):
        found = []
        for fold in folds:
            train = np.intersect1d(fold.train(problem.groups), np.flatnonzero(problem.tested))
            spread = np.nanstd(values[train], axis=0)
            z = (values - np.nanmean(values[train], axis=0)) / np.where(spread > 0, spread, np.inf)
            found.append((weights * np.nan_to_num(z).clip(-5, 5), train, fold.test))
        yield found


def cox(
    X: np.ndarray, times: np.ndarray, new: np.ndarray, penalty: float | None = None
) -> np.ndarray:
    if penalty is None:
        risks = np.empty((len(PENALTIES), len(X)))
        for train, test in KFold(3, shuffle=True, random_state=0).split(X):
            risks[:, test] = [cox(X[train], times[train], X[test], each) for each in PENALTIES]
        penalty = PENALTIES[
            np.argmax([concordance_index(np.abs(times), -r, times > 0) for r in risks])
        ]
    outcome = Surv.from_arrays(times > 0, np.abs(times))
    return CoxPHSurvivalAnalysis(penalty, ties="efron", tol=1e-6).fit(X, outcome).predict(new)


def of_times(result: Evaluation) -> list[float]:
    """Return the concordance of a Cox model with the features, and of one without."""
    times, tested, found = result.problem.battery[:, 0], result.problem.tested, []
    for folds in folds_of(result):
        risks = np.zeros((2, len(times)))
        for X, train, test in folds:
            risks[0, test] = cox(X[train], times[train], X[test])
            if (held := X[:, : -result.setup.n_features]).size:
                risks[1, test] = cox(held[train], times[train], held[test], 1e-3)
        found.append(
            [concordance_index(np.abs(times[tested]), -r[tested], times[tested] > 0) for r in risks]
        )
    return list(np.mean(found, axis=0))


def of_classes(result: Evaluation) -> list[float]:
    """Return the rival's mean AUC and log loss, and then our log loss."""
    classes, tested, found = result.problem.battery[:, 0], result.problem.tested, []
    for folds in folds_of(result):
        chances, shares = np.zeros((2, len(classes), len(result.target.classes)))
        for X, train, test in folds:
            model = LogisticRegressionCV(
                Cs=np.logspace(-4, 0, 9), cv=3, scoring="neg_log_loss", max_iter=300
            )
            chances[test] = model.fit(X[train], classes[train]).predict_proba(X[test])
            shares[test] = np.bincount(classes[train].astype(int)) / len(train)
        # As for prognome, a fold's own shares must not count against it.
        leads = (chances / (1 - chances) / (shares / (1 - shares)))[tested]
        auc = np.mean([roc_auc_score(classes[tested] == n, each) for n, each in enumerate(leads.T)])
        found.append([auc, log_loss(classes[tested], chances[tested])])
    ours = result.predictions.query("model == 'ridge'")
    own = (ours.filter(like="is_").to_numpy() * ours.filter(like="probability_").to_numpy()).sum(
        axis=1
    )
    return [*np.mean(found, axis=0), -np.log(own).mean()]


def without_rare(data: Dataset, column: str, least: int) -> Dataset:
    sizes = data.table[column].map(data.table[column].value_counts())
    return data.without({"a rare class, or none": ~(sizes >= least).to_numpy()})


def studies() -> Iterator[tuple[str, Dataset, MulticlassTarget | SurvivalTarget, list[str]]]:
    glioma = measures(TABLES / "ucsf_glioma" / "radiomics_t1gd.csv", "participants.csv")
    epilepsy = measures(TABLES / "ideas_epilepsy" / "freesurfer_dk.csv", "participants.csv")
    yield "Glioma: four diagnoses", glioma, MulticlassTarget("diagnosis"), []
    yield (
        "Epilepsy: six pathologies",
        without_rare(epilepsy, "Pathology", 10),
        MulticlassTarget("Pathology"),
        [],
    )
    yield (
        "Aphasia: six types",
        without_rare(aphasia_loads(), "wab_aphasia_type", 5),
        MulticlassTarget("wab_aphasia_type"),
        [],
    )
    survival, relapse = (
        SurvivalTarget("survival_days", "died"),
        SurvivalTarget("years_to_relapse", "relapsed"),
    )
    yield "Glioma: survival", glioma, survival, []
    yield "The same, beyond age and sex", glioma, survival, ["age", "sex"]
    yield "Epilepsy: relapse", epilepsy, relapse, []


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, data, target, confounds in studies():
        keys = {"confounds": confounds, "accept_extremes": [*data.spaces], "lesion_size": False}
        design = Design(folds=5, repeats=2, permutations=199, learning_curve=False, **keys)
        result = evaluate({"ridge": StackedRidge()}, data, target, design=design)
        print(f"{name}, {result.setup.n_tested} people. {result.verdict.headline}")
        rival = of_times(result) if isinstance(target, SurvivalTarget) else of_classes(result)
        print(
            f"  {(of_times if len(rival) == 2 else of_classes).__doc__} {np.round(rival, 3)}",
            flush=True,
        )
