"""Compare the newer methods with the papers', on the same people and folds."""

import argparse
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import battery_accuracy
import response_accuracy
import task_accuracy
from comparisons import HEADER, Row, abide, pixar
from threadpoolctl import threadpool_limits

from prognome import (
    CPM,
    BatteryRidge,
    ClassTarget,
    DataWarning,
    Design,
    MeasureTarget,
    RidgeCPM,
    Runner,
    evaluate,
    machine,
)

# The methods were developed on seeds 0 and 1.
REPORTED_SEED = 2


def real_rows(seed: int, _: float) -> Iterator[Row]:
    """Cross-validate real outcomes, and take the product's own intervals for fresh people."""
    ridges = {
        "`ridge-cpm`": RidgeCPM(),
        "the paper's recipe": RidgeCPM(recipe="paper"),
        "`cpm`": CPM(),
    }
    battery = {"`battery-ridge`": BatteryRidge(), "`pca`": RidgeCPM()}
    everyone, film = abide(good_only=False), pixar()
    cases = [
        ("ABIDE", everyone, MeasureTarget("age"), ridges, "r2"),
        ("Pixar", film, MeasureTarget("Age"), ridges, "r2"),
        ("ABIDE", everyone, MeasureTarget("VIQ", ["FIQ", "PIQ"]), battery, "r2"),
        (
            "Pixar",
            film,
            MeasureTarget("ToM Booklet-Matched", ["FB_Composite", "Age"]),
            battery,
            "r2",
        ),
        (
            "ABIDE",
            everyone,
            ClassTarget("diagnosis"),
            {name: ridges[name] for name in ("`ridge-cpm`", "`cpm`")},
            "auc",
        ),
    ]
    design = Design(folds=5, repeats=2, permutations=0, learning_curve=False, seed=seed)
    for data, cohort, target, models, metric in cases:
        result = evaluate(models, cohort, target, design=design, runner=Runner(1))
        first, *rivals = models
        for shown in [metric, "balanced_accuracy", "r2"] if metric == "auc" else [metric]:
            values = result.scores[result.scores["metric"] == shown].set_index("model")["value"]
            leads = result.differences.set_index(["model", "other_model", "metric"]).sort_index()
            name = target.label + f", `{shown}`" * (metric != "r2")
            for rival in rivals:
                yield Row(
                    data,
                    name,
                    first,
                    rival,
                    values[first],
                    values[rival],
                    *leads.loc[(first, rival, shown), ["low", "high"]],
                )


PARTS = {
    "battery": battery_accuracy.rows,
    "real": real_rows,
    "response": response_accuracy.rows,
    "tasks": task_accuracy.rows,
}


def table(part: str, seed: int, share: float) -> str:
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=DataWarning):
        return "\n".join([f"\n{part}\n", HEADER, *map(str, PARTS[part](seed, share))])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of draws")
    given = parser.parse_args()
    with ProcessPoolExecutor(machine.cores()) as pool:
        for text in pool.map(
            partial(table, seed=given.seed, share=given.share), given.parts or PARTS
        ):
            print(text, flush=True)
