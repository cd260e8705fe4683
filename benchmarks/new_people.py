"""Saved models on new people: coverage and tests in simulations, and ABIDE's other sites."""

import argparse
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import real_cohorts
from comparisons import CONNECTOMES
from scipy import stats

from prognome import (
    Dataset,
    Design,
    MeasureTarget,
    ResponseBlend,
    RidgeCPM,
    Runner,
    StackedRidge,
    evaluate,
    load_model,
    load_new_people,
    predict,
    train,
)
from prognome.cli import main
from prognome.prediction.predictor import Predictor
from prognome.seeds import stream
from prognome.stats.conformal import position
from prognome.stats.lines import MIN_FOR_SLOPE, fit_numbers

N_FEATURES, N_NEW, LEAST_COVERAGE = 100, 100, 0.87
SIGNALS = ("noise", "diffuse", "one feature", "one feature, heavy tails")
LOCAL_SIZES, N_DRAWS, N_NULL = (5, 10, 20, 30), 200, 400
# What a related measure shares with the scans, and what the new study names.
SHARED = {
    "nothing": {},
    "a covariate of the model": {},
    "a confound, on a curve": {"confounds": ["age"]},
    "sites, with unequal variances": {"site": "site"},
    "families": {"group": "family"},
}
COPIES = ["Cleveland_sub22736", "ICBM_sub41546"]
STUDY = """[participants]
table = "people.csv"
[brain.rest]
connectomes = "edges.npz"
[target]
measure = "age"
"""


def one_study(n: int, signal: str, number: int) -> pd.Series:
    """Return the coverage and the width of the model's 90% intervals, and of the mean's."""
    generator = stream(0, f"new people {n} {signal}", number)
    X, trait = generator.normal(size=(n + N_NEW, N_FEATURES)), generator.normal(size=n + N_NEW)
    X += trait[:, None] * {"noise": 0, "diffuse": 0.5}.get(signal, 4 * np.eye(N_FEATURES)[0])
    y = trait + 0.4 * (
        generator.standard_t(3, len(X)) if "tails" in signal else generator.normal(size=len(X))
    )
    old, new = (
        Dataset(X[part], pd.DataFrame({"y": y[part]})) for part in (slice(n), slice(n, None))
    )
    model = ResponseBlend(100, n_selection_trees=500) if n < 40 else RidgeCPM()
    design = Design(
        folds="leave-one-out" if n < 40 else 10,
        repeats=1,
        permutations=0,
        intervals=False,
        learning_curve=False,
        accept_extremes=["y"],  # heavy tails are meant
        seed=number,
    )
    result = evaluate({"model": model}, old, MeasureTarget("y"), design=design, runner=Runner(1))
    scores = predict(train(result), new, design=design, independent=True).scores
    scores = scores.set_index(["model", "metric"])["value"]
    return scores[
        [(name, metric) for name in ("model", "mean") for metric in ("coverage", "interval_width")]
    ]


def coverage() -> None:
    print(
        "| n | Signal | Coverage (SE) | Width | Width from the mean alone |\n|---|---|---|---|---|"
    )
    for n, count in ((19, 100), (500, 30)):
        for signal in SIGNALS:
            sets = pd.DataFrame([one_study(n, signal, number) for number in range(count)])
            covered, width, _, wider = sets.mean()
            print(
                f"| {n} | {signal} | {covered:.1%} ({sets.sem().iloc[0]:.1%}) | {width:.2f} | "
                f"{wider:.2f} |",
                flush=True,
            )
            if covered < LEAST_COVERAGE or (signal != "noise" and width >= wider):
                print("That row missed its bound.")


def in_fifths(people: Dataset, target: MeasureTarget, is_new: np.ndarray) -> pd.DataFrame:
    """Train on the others. Return new people's intervals, and those of one width for everyone."""
    old, new = (people.without({"held apart": each}) for each in (is_new, ~is_new))
    design = Design(folds=5, repeats=1, permutations=0, intervals=False, learning_curve=False)
    model = train(evaluate(StackedRidge(), old, target, design=design, runner=Runner(1)))
    tables = {
        name: predict(each, new, design=design).predictions.dropna(subset=["observed", "predicted"])
        for name, each in (("one width", replace(model, spreads={})), ("prognome", model))
    }
    table = pd.concat(tables, names=["intervals"]).reset_index("intervals")
    return table.assign(
        fifth=pd.qcut(table["predicted"], 5, labels=False),
        covered=table["observed"].between(table["low"], table["high"]),
        width=table["high"] - table["low"],
    )


def fifths() -> None:
    """Show coverage from the lowest predictions to the highest. The method was chosen on SOOP."""
    names, found = ("SOOP stroke severity", "FCON1000 age", "IXI age"), {}
    for name, cohort, target, _ in (each for each in real_cohorts.UNSEEN if each.name in names):
        people = cohort()
        people = people.without({"a copied scan": np.isin(people.ids, COPIES)})
        thirds = stream(0, "thirds").permutation(len(people.X)) % 3
        found[name] = [in_fifths(people, target, thirds == n) for n in range(3)]
    for n in (40, 200):
        found[f"Even errors, {n} people"] = studies = []
        for number in range(40):
            generator = stream(number, "even errors", n)
            X = generator.normal(size=(n + N_NEW, 5))
            people = Dataset(X, pd.DataFrame({"y": X[:, 0] + generator.normal(size=len(X))}))
            studies.append(in_fifths(people, MeasureTarget("y"), np.arange(len(X)) >= n))
    print("| Outcome | Intervals | Coverage | By fifths | Width | By fifths |\n" + "|---" * 6 + "|")
    for name, tables in found.items():
        for kind, rows in pd.concat(tables).groupby("intervals"):
            means = rows.groupby("fifth")[["covered", "width"]].mean()
            print(
                f"| {name} | {kind} | {rows['covered'].mean():.1%} | "
                f"{', '.join(f'{100 * each:.0f}' for each in means['covered'])} | "
                f"{rows['width'].mean():.3g} | {', '.join(f'{w:.3g}' for w in means['width'])} |"
            )


def write_sites(
    folder: Path, chosen: np.ndarray, table: pd.DataFrame, edges: np.ndarray, rest: str = ""
) -> str:
    folder.mkdir()
    table.loc[chosen, ["participant_id", "age"]].to_csv(folder / "people.csv", index=False)
    ids = table.loc[chosen, "participant_id"].to_numpy(dtype=str)
    np.savez(folder / "edges.npz", edges=edges[chosen], participant_id=ids, n_nodes=200)
    (folder / "study.toml").write_text(STUDY + rest, encoding="utf-8")
    return str(folder / "study.toml")


@cache
def abide() -> tuple[Predictor, list[Dataset], np.ndarray]:
    """Train on two sites in every three. Return the others' people, and their institutions.

    The people come twice: as they are, and with each scan's global mean removed.
    """
    table = pd.read_csv(CONNECTOMES / "abide" / "phenotypes.csv")
    edges = np.load(CONNECTOMES / "abide" / "connectomes_cc200.npz")["edges"].astype(np.float32)
    institutions = table["site"].str.replace(r"_\d$", "", regex=True)
    is_new = pd.factorize(institutions, sort=True)[0] % 3 == 2
    with TemporaryDirectory() as name:
        root = Path(name)
        quick = "[analysis]\nrepeats = 1\npermutations = 19\nlearning_curve = false\n"
        quick += 'intervals = false\nmodels = ["ridge"]\n'
        study = write_sites(root / "training", ~is_new, table, edges, quick)
        main(["run", study, "--out", str(root / "training" / "out"), "--jobs", "1"])
        model = load_model(root / "training" / "out" / "model.npz")
        shutil.rmtree(root / "training")
        new = load_new_people(write_sites(root / "new", is_new, table, edges), model).dataset
    centred = replace(new, X=new.X - np.nanmean(new.X, axis=1, keepdims=True))
    return model, [new, centred], institutions.set_axis(table["participant_id"])[new.ids].to_numpy()


def sites() -> None:
    model, cohorts, institutions = abide()
    print("New sites:", ", ".join(np.unique(institutions)))
    for people in cohorts:
        result = predict(model, people)
        scores = result.scores[result.scores["model"] == model.record.model]
        print(scores.to_string(index=False), *result.warnings, sep="\n")


def one_clinic(predicted: np.ndarray, age: np.ndarray, n: int, draw: int) -> list[float]:
    """Recalibrate on n people at random, and score on all the others."""
    local, rest = np.split(stream(0, "local people", n, draw).permutation(len(age)), [n])
    groups, has_slope = np.arange(n), n >= MIN_FOR_SLOPE
    line, margins = fit_numbers(predicted[local], age[local], groups, has_slope=has_slope)
    errors, before = line.apply(predicted[rest]) - age[rest], predicted[rest] - age[rest]
    return [
        abs(errors.mean()),
        np.abs(errors).mean(),
        np.abs(age[local].mean() - age[rest]).mean(),
        np.mean(np.abs(errors) <= margins[0, position(0.9)]),
        2 * margins[0, position(0.9)],
        np.abs(errors).mean() < np.abs(before).mean(),
    ]


def recalibration() -> None:
    """Show how many local people repair the offset: at the new sites together, and at each."""
    model, (people, _), institutions = abide()
    table = predict(model, people, design=Design(permutations=0)).predictions
    print(
        "| Sites | Local people | Offset left | MAE | MAE of the local mean | Coverage | Width "
        f"| Draws that improve |\n{'|---' * 8}|"
    )
    for name, rows in [("All five", table), *table.groupby(institutions)]:
        predicted, age = rows[["predicted", "observed"]].to_numpy().T
        print(
            f"| {name} ({len(age)}) | 0 | {np.mean(predicted - age):.1f} | "
            f"{np.abs(predicted - age).mean():.1f} | | "
            f"{rows['observed'].between(rows['low'], rows['high']).mean():.0%} | "
            f"{np.mean(rows['high'] - rows['low']):.1f} | |"
        )
        for n in LOCAL_SIZES:
            draws = [one_clinic(predicted, age, n, draw) for draw in range(N_DRAWS)]
            figures = "{:.1f} | {:.1f} | {:.1f} | {:.0%} | {:.1f} | {:.0%}"
            print(f"| | {n} | {figures.format(*np.mean(draws, axis=0))} |")


def related_people(shared: str, n: int, number: int, signal: float = 0.0) -> Dataset:
    """Scans show a trait, which the model learns, and whatever a related measure shares."""
    generator = stream(0, f"related {shared}", number)
    site, family = np.arange(n) % 4, np.arange(n) // 4
    trait, age, noise = generator.normal(size=(3, n))
    of_scan = of_measure = np.zeros(n) if shared == "nothing" else age
    if "curve" in shared:
        of_scan = of_measure = age + age**2 / 2
    elif "sites" in shared:
        (of_scan, of_measure), noise = (
            generator.normal(size=(2, 4))[:, site],
            noise * (1 + site) / 2,
        )
    elif shared == "families":
        of_scan, of_measure = 2 * generator.normal(size=(2, n // 4))[:, family]
    X = generator.normal(size=(n, 20)) + np.outer(trait + of_scan, np.arange(20) < 8)
    columns = {"age": age, "site": site, "family": family, "y": trait + age}
    return Dataset(X, pd.DataFrame(columns | {"other": of_measure + noise + signal * trait}))


def related() -> None:
    """Count false findings among 80 people, for a measure that the trait has no part in."""
    print(
        "| Shared | p ≤ .05 | Intervals that hold 0 | Plain test of r | Power |\n"
        + "|---" * 5
        + "|"
    )
    for shared, keys in SHARED.items():
        confounds = ["age"] if "covariate" in shared else []
        design = Design(repeats=1, permutations=0, intervals=False, learning_curve=False)
        old, target = related_people("nothing", 100, 0), MeasureTarget("y")
        design = replace(design, confounds=confounds)
        model = train(evaluate(RidgeCPM(), old, target, design=design, runner=Runner(1)))
        found = []
        for number, signal in enumerate([0.0] * N_NULL + [0.6] * 40, start=1):
            new = related_people(shared, 80, number, signal)
            new = replace(new, table=new.table.drop(columns="y"))
            design = Design(**keys, permutations=19, seed=number)
            result = predict(model, new, related="other", design=design, independent=True)
            (row,) = result.correlations.itertuples()
            plain = stats.pearsonr(result.predictions["predicted"], new.table["other"]).pvalue
            found.append([row.p <= 0.05, row.low < 0 < row.high, plain <= 0.05])
        (ours, held, plain), (power, *_) = (
            np.mean(f, axis=0) for f in (found[:N_NULL], found[N_NULL:])
        )
        print(f"| {shared} | {ours:.1%} | {held:.1%} | {plain:.0%} | {power:.0%} |", flush=True)


PARTS = {
    "coverage": coverage,
    "fifths": fifths,
    "sites": sites,
    "recalibration": recalibration,
    "related": related,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
