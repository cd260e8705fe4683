"""Saved models on new people: coverage in simulations, and ABIDE's other sites."""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from comparisons import CONNECTOMES

from prognome import (
    Dataset,
    Design,
    MeasureTarget,
    ResponseBlend,
    RidgeCPM,
    Runner,
    evaluate,
    predict,
    train,
)
from prognome.cli import main
from prognome.seeds import stream

N_FEATURES, N_NEW, LEAST_COVERAGE = 100, 100, 0.87
SIGNALS = ("noise", "diffuse", "one feature", "one feature, heavy tails")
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
        seed=number,
    )
    result = evaluate({"model": model}, old, MeasureTarget("y"), design=design, runner=Runner(1))
    scores = predict(train(result), new).scores.set_index(["model", "metric"])["value"]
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


def write_sites(
    folder: Path, chosen: np.ndarray, table: pd.DataFrame, edges: np.ndarray, rest: str = ""
) -> str:
    folder.mkdir()
    table.loc[chosen, ["participant_id", "age"]].to_csv(folder / "people.csv", index=False)
    ids = table.loc[chosen, "participant_id"].to_numpy(dtype=str)
    np.savez(folder / "edges.npz", edges=edges[chosen], participant_id=ids, n_nodes=200)
    (folder / "study.toml").write_text(STUDY + rest, encoding="utf-8")
    return str(folder / "study.toml")


def sites() -> None:
    """Train on two sites in every three. Also try the new scans with their global mean removed."""
    table = pd.read_csv(CONNECTOMES / "abide" / "phenotypes.csv")
    edges = np.load(CONNECTOMES / "abide" / "connectomes_cc200.npz")["edges"].astype(np.float32)
    institutions = table["site"].str.replace(r"_\d$", "", regex=True)
    is_new = pd.factorize(institutions, sort=True)[0] % 3 == 2
    with TemporaryDirectory() as name:
        root = Path(name)
        quick = "[analysis]\nrepeats = 2\npermutations = 19\nlearning_curve = false\n"
        main(
            [
                "run",
                write_sites(root / "training", ~is_new, table, edges, quick),
                "--out",
                str(root / "training" / "out"),
            ]
        )
        model = shutil.move(root / "training" / "out" / "model.npz", root)
        shutil.rmtree(root / "training")
        print("New sites:", ", ".join(institutions[is_new].unique()))
        for folder, scans in (
            ("new", edges),
            ("centred", edges - np.nanmean(edges, axis=1, keepdims=True)),
        ):
            main(
                [
                    "predict",
                    str(model),
                    write_sites(root / folder, is_new, table, scans),
                    "--out",
                    str(root / folder / "out"),
                ]
            )


PARTS = {"coverage": coverage, "sites": sites}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default both")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
