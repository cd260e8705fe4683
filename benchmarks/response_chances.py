"""Check the chances of a class, of response and of remission, and their tests on noise."""

import argparse
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from prognome import (
    CPM,
    ChangeTarget,
    ClassTarget,
    Dataset,
    DataWarning,
    Design,
    MeasureTarget,
    Runner,
    StackedRidge,
    evaluate,
    predict,
    train,
)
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
# The people, the share with the event, how many SDs 8 of 30 features show it by, and the chance.
KNOWN = {
    "n = 40, no signal": (40, 0.5, 0, "class"),
    "n = 40, no signal, remission": (40, 0.5, 0, "remission"),
    "n = 40": (40, 0.5, 0.6, "class"),
    "n = 120, 8 with the class": (120, 1 / 15, 0.7, "class"),
    "n = 200": (200, 0.4, 0.5, "class"),
    "n = 1,000": (1000, 0.4, 0.5, "class"),
    "Trial, n = 120, 5% with the class, no signal": (120, 0.05, 0, "arms"),
    "The same, new patients": (120, 0.05, 0, "new patients"),
    "Trial, n = 200": (200, 0.4, 0.5, "arms"),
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


def cohort(n: int, rate: float, shift: float, seed: tuple[int, str]) -> Dataset:
    """People whose true chance is known. Any treatment does nothing."""
    generator = stream(*seed)
    event, X = generator.permutation(n) < round(rate * n), generator.normal(size=(n, 30))
    X[:, :8] += shift * event[:, None]
    columns = {
        "event": 1 * event,
        "score": np.abs(generator.normal(size=n)) * np.where(event, -1, 1),
        "arm": generator.permutation(n) % 2,
        "truth": expit(logit(rate) + shift * (X[:, :8] - shift / 2).sum(axis=1)),
    }
    return Dataset(X, pd.DataFrame(columns))


def told(name: str, number: int) -> pd.DataFrame:
    """Return each person's chance, their true chance, and whether they had the event."""
    *size, kind = KNOWN[name]
    people, design, runner = cohort(*size, (number, name)), replace(DESIGN, seed=number), Runner(1)
    target, columns = ClassTarget("event"), ["predicted"]
    if kind == "remission":
        target, columns = (
            MeasureTarget("score", better="lower", remission=0),
            ["chance_of_remission"],
        )
    elif kind != "class":
        design = replace(design, arm="arm", control=0)
        columns = ["predicted_control", "predicted_treatment"]
    with warnings.catch_warnings(action="ignore", category=DataWarning), suppress(InputError):
        result = evaluate({"ours": StackedRidge()}, people, target, design=design, runner=runner)
        rows = result.predictions.query("model == 'ours'")
        if kind == "new patients":
            people = cohort(*size, (number, kind))
            new = replace(people, table=people.table[[]])
            rows = predict(train(result, runner), new).predictions
        table = people.table.set_axis(people.ids).loc[rows["participant_id"]]
        chances = rows[columns].to_numpy()
        return table.assign(chance=np.where(table["arm"], chances[:, -1], chances[:, 0]))
    return pd.DataFrame()  # a fold had too few people with the event


def known_truth(numbers: range, n_jobs: int) -> None:
    print("\n| Case | Sets | 30 points off | Under 1%, truly 2% or more | Brier score | Slope |")
    print("|---|---|---|---|---|---|")
    for name, (n, _, shift, _) in KNOWN.items():
        some = numbers[: max(len(numbers) * 40 // n, 2)]  # the same number of people in each case
        runs = Parallel(n_jobs)(delayed(told)(name, number) for number in some)
        chance, truth, event = pd.concat(runs)[["chance", "truth", "event"]].to_numpy().T
        slope = LogisticRegression(C=1e6).fit(logit(chance)[:, None], event).coef_.item()
        cells = [
            f"{sum(len(each) > 0 for each in runs)}",
            f"{np.mean(np.abs(chance - truth) > 0.3):.1%}",
            f"{np.mean((chance < 0.01) & (truth >= 0.02)):.1%}",
            f"{np.mean((chance - event) ** 2):.3f}",
            f"{slope:.2f}" if shift else "",
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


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
    parser.add_argument("--only", choices=["calibration", "truth", "nulls"])
    given = parser.parse_args()
    if given.only in (None, "calibration"):
        calibration(range(given.first, given.first + given.sets // 2), given.jobs)
    if given.only in (None, "truth"):
        known_truth(range(given.first, given.first + given.sets // 2), given.jobs)
    if given.only in (None, "nulls"):
        nulls(range(given.first, given.first + given.sets), given.jobs)
