"""An amount, such as a score or its change, with any chances of response and remission."""

from dataclasses import dataclass, replace

import numpy as np

from prognome.covariates.coding import LEVELS
from prognome.covariates.model import CovariateModel
from prognome.families.base import Column, Event, Family, Move, Null
from prognome.families.chances import worth_of_auc
from prognome.families.criteria import Criterion
from prognome.stats.calibration import flat_curve
from prognome.stats.conformal import Spread, position
from prognome.stats.lines import Line, fit_numbers
from prognome.stats.metrics import (
    BRIER,
    COMMON,
    Metric,
    Metrics,
    Total,
    accuracy,
    discrimination,
    mean_of,
    with_rho,
)
from prognome.text.notes import Note

_RHO = "Spearman's \N{GREEK SMALL LETTER RHO}"


@dataclass(frozen=True)
class Number(Family):
    """It is learned as a number whatever criteria it has. Each adds a column of chances."""

    ends: tuple[float, float] = (-np.inf, np.inf)
    criteria: tuple[Criterion, ...] = ()

    metrics = COMMON | {
        "rho": Metric(_RHO, "correlation", ranks=True),
        "sqrt_r2": Metric("√R²"),
        "auc": Metric("AUC for response", "share", ranks=True, of_criterion=True),
        "brier": replace(BRIER, title="Brier score for response", of_criterion=True),
        "auc_remission": Metric("AUC for remission", "share", ranks=True, of_criterion=True),
        "brier_remission": replace(BRIER, title="Brier score for remission", of_criterion=True),
    }
    shown_metrics = ("r", "rho", "mse", "mae")
    error_metric = "mae"
    is_additive = True

    @property
    def columns(self) -> list[Column]:
        """The number, and then each criterion."""
        return [*super().columns, *(Column(c.column, c.chance_column) for c in self.criteria)]

    @property
    def events(self) -> list[Event]:
        """Response and remission."""
        return [Event(each.name, n, each.classes) for n, each in enumerate(self.criteria, start=1)]

    @property
    def part_metrics(self) -> dict[str, Metric]:
        """Title the metrics of a cut-off by any name of its own."""
        return {
            metric: replace(kind, title=kind.title.replace(each.noun, each.name))
            for each in self.criteria
            for metric, kind in ((metric, self.metrics[metric]) for metric in each.metrics)
        }

    def observe(self, truth: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Add who met each criterion."""
        value = truth[..., 0, :]
        return np.stack([value, *(each.met(value, before) for each in self.criteria)], axis=-2)

    def calibrate(
        self,
        held_out: np.ndarray,
        truth: np.ndarray,
        before: np.ndarray,
        treated: np.ndarray | None = None,
    ) -> np.ndarray:
        """Learn each criterion's curve."""
        given = self.on_scale(held_out[..., 0, :], before), truth[..., 0, :], before, treated
        return np.stack([each.fit_curve(*given) for each in self.criteria], axis=-2)

    def flat_curves(self, truth: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Give everyone the share who met each criterion."""
        return flat_curve(self.observe(truth, before)[..., 1:, :], n_terms=2)

    def predict(
        self, curves: np.ndarray, scores: np.ndarray, before: np.ndarray, move: Move = np.asarray
    ) -> np.ndarray:
        """Keep the number on its scale, and add its chances."""
        value = self.on_scale(move(self.on_scale(scores[..., 0, :], before)), before)
        found = [c.chance(curves[..., n, :], value, before) for n, c in enumerate(self.criteria)]
        return np.stack([value, *found], axis=-2)

    def on_scale(self, values: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Clip predictions or limits. Without a baseline, no change can exceed the whole scale."""
        if np.isinf(self.ends).all():
            return values
        low, high = self.ends
        most, least = (np.where(np.isnan(before), end, before) for end in (high, low))
        return np.clip(values, low - most, high - least)

    def score(
        self, observed: np.ndarray, predicted: np.ndarray, usual: np.ndarray, total: Total
    ) -> Metrics:
        """Score the number, and each criterion as two classes."""
        pair = observed[..., 0, :], predicted[..., 0, :]
        metrics = with_rho(accuracy(*pair, total), *pair, total)
        for column, criterion in enumerate(self.criteria, start=1):
            met, chance, share = (each[..., column, :] for each in (observed, predicted, usual))
            auc, brier = criterion.metrics
            metrics[auc] = discrimination(met, chance, share, total)["auc"]
            metrics[brier] = mean_of((met - chance) ** 2, ~np.isnan(met), total)
        return metrics

    def score_beyond(
        self, observed: np.ndarray, predicted: np.ndarray, simpler: np.ndarray, total: Total
    ) -> Metrics:
        """Take the simpler prediction from both."""
        return accuracy((observed - simpler)[..., 0, :], (predicted - simpler)[..., 0, :], total)

    def worth(self, metric: str, observed: np.ndarray) -> float:
        """Let a rare response or remission limit its AUC."""
        for criterion, met in zip(self.criteria, observed[1:], strict=False):
            if metric == criterion.metrics[0]:
                return float(worth_of_auc(np.sum(met == 0), np.sum(met == 1)))
        return np.inf

    def null(
        self, battery: np.ndarray, n_parts: int, model: CovariateModel, *, is_stratified: bool
    ) -> Null:
        """Move only what least squares on the covariates leaves (Freedman and Lane 1983)."""
        bases, explained, curved = list[np.ndarray](), np.zeros_like(battery), set[int]()
        for column, scores in enumerate(battery.T if model.terms().design.size else ()):
            known = ~np.isnan(scores)
            (extras,) = model.choose(scores[:, None], known)
            bases.append(model.terms(model.finer(extras, known.sum())).train)
            terms = np.column_stack([np.ones(len(scores)), bases[-1]])
            explained[:, column] = terms @ np.linalg.lstsq(terms[known], scores[known], 1e-7)[0]
            if column < n_parts:
                curved.update(
                    n for involved, size in extras[:1] if size != LEVELS for n in involved
                )
        bent = [n for n in range(model.numbers.shape[1]) if n in curved]
        return Null(explained, bases, model.numbers[:, bent or slice(None)], is_curved=bool(bent))

    def spread(self, observed: np.ndarray, predicted: np.ndarray) -> Spread | None:
        """Let intervals be wider where errors are larger."""
        return Spread.of(observed[:, 0], predicted[:, 0])

    def fit_line(
        self, predicted: np.ndarray, observed: np.ndarray, groups: np.ndarray, *, has_slope: bool
    ) -> tuple[Line, np.ndarray]:
        """Shift and stretch the number."""
        return fit_numbers(predicted, observed, groups, has_slope=has_slope)

    def local_curves(self, curves: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Give response and remission the chances that the local intervals imply."""
        # At the end of an 80% interval, the odds of an outcome on the near side are 9 to 1.
        steepness = np.log(9) / max(margins[0, position(0.8)], 1e-12)
        slopes = [steepness * criterion.sign for criterion in self.criteria]
        return np.array([[0, slope, -slope, 0, 1] for slope in slopes])

    def name_metrics(self) -> list[str]:
        """Define R², which has several meanings."""
        return [
            "R² (one minus the ratio of the mean squared error to the variance of the outcome)",
            "Pearson's correlation",
            "Spearman's correlation",
            "the mean absolute error",
        ]

    def describe_null(self) -> list[str]:
        """Name the method."""
        return [Note("residuals_permuted")]

    def answer_checklist(self, *, is_training: bool) -> dict[str, str]:
        """Name the score, and any chances."""
        return {"15": Note("output_is_score", events=[each.name for each in self.criteria])}
