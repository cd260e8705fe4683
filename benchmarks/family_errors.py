"""False findings and power for several classes and for times, beside the plain regression.

That is a likelihood-ratio test of the scans' first six principal components, given any age and
site, in a Cox or a multinomial model. The scans have just six networks, so it is told much.
"""

import argparse
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from family_cases import CLASSES, N_NETWORKS, TIMES, Case
from joblib import Parallel, delayed
from lifelines import CoxPHFitter
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from prognome import Dataset, InputError, Runner, StackedRidge, evaluate
from prognome.seeds import stream

CASES = TIMES | CLASSES


def plain_p(case: Case, data: Dataset) -> float:
    table = data.table
    if getattr(case, "easy", 0):
        table = table[table["kind"] != "a"]
    # A column that the case does not declare is constant, and is dropped.
    held = pd.get_dummies(table["site"], drop_first=True, dtype=float).join(table["age"])
    held = held.loc[:, held.nunique() > 1].add_prefix("held ")
    parts = pd.DataFrame(PCA(N_NETWORKS, whiten=True).fit_transform(data.X), data.table.index)

    def log_likelihood(terms: pd.DataFrame) -> float:
        terms = terms.rename(columns=str)
        if "time" in table:
            return (
                CoxPHFitter()
                .fit(terms.join(table[["time", "event"]]), "time", "event")
                .log_likelihood_
            )
        fit = LogisticRegression(C=np.inf).fit(terms := terms.assign(one=1), table["kind"])
        return -log_loss(table["kind"], fit.predict_proba(terms), normalize=False)

    freedom = N_NETWORKS * (table["kind"].nunique() - 1 if "kind" in table else 1)
    return stats.chi2.sf(2 * (log_likelihood(held.join(parts)) - log_likelihood(held)), freedom)


def findings(name: str, number: int, has_signal: bool, permutations: int = 39) -> dict[str, bool]:
    """With an easy class, a finding is any pair of the other classes that is told apart."""
    case, generator = CASES[name], stream(number, f"families {name}", has_signal)
    data, _ = case.draw(generator, has_signal)
    keys = {"folds": 5, "repeats": 1, "intervals": False, "learning_curve": False, "seed": number}
    design = case.design(permutations=permutations, **keys)
    with (
        warnings.catch_warnings(action="ignore"),
        patch("prognome.checks.repeats.search_tasks", return_value=[]),
    ):
        try:
            result = evaluate(
                {"ridge": StackedRidge()}, data, case.target, design=design, runner=Runner(1)
            )
        except InputError:
            return {}
        plain = plain_p(case, data) <= 0.05
    found = result.verdict.finding == "supported"
    if getattr(case, "easy", 0):
        family, tests = result.target.family, result.significance.set_index("metric")
        rest = [n for n, pair in family.pairs.items() if "a" not in np.take(family.outputs, pair)]
        return {"ours": found and tests.loc[rest, "p_familywise"].min() <= 0.05, "plain": plain}
    edges = min(np.nanmin(each.p_values["p_familywise"]) for each in result.importance.values())
    r2 = result.significance.set_index("metric").loc["r2", "p"]
    return {
        "ours": found,
        "plain": plain,
        "association": result.association_p <= 0.05,
        "edge": edges <= 0.05,
        "r2": r2 <= 0.05,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases that contain one of these")
    parser.add_argument("--sets", type=int, default=200, help="data sets of each null")
    parser.add_argument("--permutations", type=int, default=39)
    # The tests, and work on the methods, use the data sets numbered from 0.
    parser.add_argument("--first", type=int, default=10_000, help="number of the first data set")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print("| Case | Verdict | Related | An edge | R² | Plain | Power | Related | Plain |")
    print("|---" * 9 + "|")
    with Parallel(options.jobs) as parallel:
        for name in (n for n in CASES if any(word in n for word in options.words or [""])):
            null, power = (
                pd.DataFrame(
                    parallel(
                        delayed(findings)(name, options.first + n, has_signal, options.permutations)
                        for n in range(count)
                    )
                )
                .astype(float)
                .mean()
                for has_signal, count in ((False, options.sets), (True, 3 * options.sets // 10))
            )
            cells = [
                *null.reindex(["ours", "association", "edge", "r2", "plain"]),
                *power.reindex(["ours", "association", "plain"]),
            ]
            print(
                f"| {name} | {' | '.join('' if np.isnan(c) else f'{c:.0%}' for c in cells)} |",
                flush=True,
            )
