"""A toy outcome with three classes, which no file of the source knows of."""

from dataclasses import dataclass, replace

import numpy as np

from prognome.families.base import Event, Family
from prognome.stats.calibration import chances, class_curves, flat_curve
from prognome.stats.metrics import COMMON, Metric, accuracy, discrimination
from prognome.targets.base import Target
from prognome.targets.filling import FoldOutcome


@dataclass(frozen=True)
class ThreeClasses(Family):
    metrics = COMMON | {
        "auc": Metric("Mean AUC", "share", ranks=True, chance=0.5),
        "auc_added": Metric("Added AUC", models_only=True),
        "auc_lead": Metric("Difference in AUC"),
        "brier": Metric("Brier score", "error"),
    }
    leading_metrics, error_metric = ("auc", "brier"), "brier"

    @property
    def events(self):
        return [Event(name, n, (f"not {name}", name)) for n, name in enumerate(self.outputs)]

    def as_outputs(self, values):
        return np.where(np.isnan(values)[:, None], np.nan, values[:, None] == np.arange(3))

    def calibrate(self, held_out, truth, before, treated=None):
        return class_curves(held_out, truth)

    def flat_curves(self, truth, before):
        return flat_curve(truth, n_terms=1)

    def predict(self, curves, scores, before, move=None):
        found = chances(curves, scores)
        return found / found.sum(axis=-2, keepdims=True)

    def score(self, observed, predicted, usual, total):
        axis, errors = predicted.ndim - 2, accuracy(observed, predicted, total)
        loss, of_mean = errors["mse"], errors["mse"] / (1 - errors["r2"])
        return {
            "auc": discrimination(observed, predicted, usual, total)["auc"].mean(axis),
            "brier": loss.mean(axis),
            "r2": 1 - loss.sum(axis) / of_mean.sum(axis),
        }

    def name_metrics(self):
        return ["the mean AUC", "the Brier score"]


@dataclass(frozen=True)
class ThreeClassTarget(Target):
    column: str
    classes: tuple[str, ...] = ()

    kind, amounts = "three classes", ()
    can_be_imputed, needs_prevalence = False, True

    @classmethod
    def from_keys(cls, keys, dataset):
        if dataset is None or not keys["measure"] or dataset.column(keys["measure"]).nunique() != 3:
            return None
        return cls(keys["measure"]).settled(dataset)

    @property
    def label(self):
        return self.column

    @property
    def measures(self):
        return (self.column,)

    @property
    def family(self):
        return ThreeClasses(self.classes)

    def settled(self, dataset, quantities=()):
        return replace(self, classes=tuple(sorted(dataset.column(self.column).dropna().unique())))

    def battery(self, dataset):
        codes = dataset.column(self.column).map({c: n for n, c in enumerate(self.classes)})
        return codes.to_numpy(float)[:, None]

    def observed(self, people):
        return self.family.as_outputs(self.battery(people)[:, 0]).T

    def prepare(self, train, test, imputers, expected=0.0):
        pair = (self.family.as_outputs(each[:, 0]).T for each in (train, test))
        return [FoldOutcome(*each, train) for each in zip(*pair, strict=True)] * len(imputers)
