"""Check the chances of response and remission on simulated trials, and their tests on noise."""

import argparse
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from prognome import CPM, ChangeTarget, Dataset, DataWarning, Design, Runner, StackedRidge, evaluate
from prognome.errors import InputError
from prognome.seeds import stream

DESIGN = Design(folds=5, repeats=1, permutations=0, intervals=False, learning_curve=False)
TARGET = ChangeTarget("pre", "post", better="lower", range=(0, 52), responder="50%", remission=7)
ALONE = replace(TARGET, adjust_baseline=False)
BANDS = [0, 0.2, 0.4, 0.6, 0.8, 1]
MOST_FALSE_POSITIVES = 0.09
# The people, the share of the improvement's variance that the brain holds, its shape, and the rest.
CALIBRATION = {
    "n = 100": (100, 0.5, "normal", StackedRidge(), TARGET),
    "n = 30": (30, 0.5, "normal", StackedRidge(), replace(TARGET, remission=None)),
    "n = 100, no signal": (100, 0, "normal", StackedRidge(), TARGET),
    "n = 100, a third reach the floor": (100, 0.5, "floor", StackedRidge(), TARGET),
    "n = 100, two kinds of people": (100, 0.5, "mixture", StackedRidge(), TARGET),
    "n = 100, images alone": (100, 0.5, "normal", StackedRidge(), ALONE),
    "n = 100, `cpm`": (100, 0.5, "normal", CPM(), TARGET),
}
NULLS = {
    "The baseline tells much": (60, 0, "normal", StackedRidge(), TARGET),
    "A third reach the floor": (60, 0, "floor", StackedRidge(), TARGET),
    "Images alone": (60, 0, "normal", StackedRidge(), ALONE),
    "`cpm`": (60, 0, "normal", CPM(), TARGET),
}


def trial(n: int, share: float, shape: str, number: int) -> Dataset:
    """Whole-number depression scores. The brain always knows the baseline."""
    generator = stream(number, f"trial {n} {share} {shape}")
    trait, severity, luck = generator.normal(size=(3, n))
    X = generator.normal(size=(n, 30))
    X[:, :8] += trait[:, None]
    X[:, 8:16] += severity[:, None]
    pre = np.clip(np.round(24 + 6 * severity), 8, 52)
    gain = np.sqrt(share) * trait + np.sqrt(1 - share) * luck
    post = {
        "normal": 0.8 * pre - 7 - 5 * gain,
        "floor": 0.8 * pre - 15 - 8 * gain,
        "mixture": pre * (np.where(gain > 0.25, 0.25, 0.8) + 0.12 * generator.normal(size=n)),
    }[shape]
    return Dataset(X, pd.DataFrame({"pre": pre, "post": np.clip(np.round(post), 0, 52)}))


def run(case: tuple, number: int, permutations: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    *people, model, target = case
    design = replace(DESIGN, seed=number, permutations=permutations)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        data, runner = trial(*people, number), Runner(1)
        result = evaluate({"ours": model}, data, target, design=design, runner=runner)
    scores = result.scores.assign(supported=result.verdict.finding == "supported")
    return result.predictions.query("model == 'ours'"), scores


def accepted(case: tuple, numbers: range) -> Iterator[int]:
    """Skip the odd set that is refused because nearly everyone, or nearly no one, responds."""
    for number in numbers:
        with suppress(InputError):
            case[-1].settled(trial(*case[:3], number))
            yield number


def agreement(met: pd.Series, chance: pd.Series) -> str:
    """Give the mean chance and the observed share in each band that has 100 people."""
    bands = pd.DataFrame({"chance": chance, "met": met})
    bands = bands.groupby(pd.cut(chance, BANDS, include_lowest=True), observed=False)
    means = zip(bands.mean().to_numpy(), bands.size(), strict=True)
    return " | ".join(f"{a:.0%}: {b:.0%}" if size >= 100 else "" for (a, b), size in means)


def calibration(numbers: range, n_jobs: int) -> None:
    print("| Case | Chance of | Under 20% | 20 to 40% | 40 to 60% | 60 to 80% | Over 80% |")
    print("|---|---|---|---|---|---|---|")
    for name, case in CALIBRATION.items():
        runs = Parallel(n_jobs)(delayed(run)(case, number) for number in accepted(case, numbers))
        people = pd.concat([predictions for predictions, _ in runs], ignore_index=True)
        for each in case[-1].criteria:
            cells = agreement(people[each.column], people[each.chance_column])
            print(f"| {name} | {each.name} | {cells} |", flush=True)


def nulls(numbers: range, n_jobs: int) -> None:
    metrics, worst = ["auc", "brier", "auc_remission", "brier_remission"], 0.0
    titles = " | ".join(f"`{metric}`" for metric in metrics)
    print(f"\n| Case | Sets | AUC | AUC, baseline alone | {titles} | Verdict |")
    print("|---|---|---|---|---|---|---|---|---|")
    for name, case in NULLS.items():
        runs = Parallel(n_jobs)(delayed(run)(case, n, 19) for n in accepted(case, numbers))
        scores = pd.concat([each for _, each in runs])
        aucs = scores.query("metric == 'auc'").groupby("model")["value"].mean()
        ours = scores.query("model == 'ours'")
        rates = (ours["p"] <= 0.05).groupby(ours["metric"]).mean()[metrics]
        rates["verdict"] = ours["supported"].mean()
        cells = " | ".join(f"{rate:.1%}" for rate in rates)
        means = f"{aucs['ours']:.3f} | {aucs['baseline-score']:.3f}"
        print(f"| {name} | {len(runs)} | {means} | {cells} |", flush=True)
        worst = max(worst, rates.max())
    if worst > MOST_FALSE_POSITIVES:
        raise SystemExit("A case missed its bound.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="of noise; half as many with signal")
    parser.add_argument("--first", type=int, default=10_000, help="the number of the first set")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", choices=["calibration", "nulls"])
    given = parser.parse_args()
    if given.only != "nulls":
        calibration(range(given.first, given.first + given.sets // 2), given.jobs)
    if given.only != "calibration":
        nulls(range(given.first, given.first + given.sets), given.jobs)
