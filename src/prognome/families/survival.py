"""The time to an event, which some people had not had when they were last seen.

A person's truth is their time, which is negative if they were censored. Models learn one Newton
step of a Cox model, so that their scores are log hazards and every linear model stays batched.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognome.data.partition import alike
from prognome.errors import InputError
from prognome.families.base import Adjusted, Column, Family, Move, Work
from prognome.families.readings import RiskReading
from prognome.imputers.catalogue import Imputer
from prognome.stats.calibration import (
    SLOPE_SD,
    chances,
    fit_chances,
    flat_curve,
    slopes_without_each,
)
from prognome.stats.concordance import pairs, share_in_order
from prognome.stats.hazards import RiskSets, censoring_weights, until
from prognome.stats.metrics import BRIER, COMMON, Metric, Metrics, Total, finite
from prognome.text.notes import Note

# The prior SD of a covariate's log hazard ratio, which keeps that of a level with no events finite.
COVARIATE_SD = 2.0
# Stands for a time of zero, which has no sign.
INSTANT = 1e-300
CONCORDANCE = Metric("Concordance", "share", ranks=True, chance=0.5)


def signed(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Put a time and whether the event happened then into one number."""
    return np.asarray((time + INSTANT) * (2 * event - 1))


@dataclass(frozen=True)
class Survival(Family):
    """It predicts a risk, and the chance of the event by the ``horizon``."""

    horizon: float = np.nan

    metrics = COMMON | {
        "concordance": CONCORDANCE,
        "concordance_added": Metric("Added concordance", models_only=True),
        "concordance_lead": Metric("Difference in concordance"),
        "concordance_within_site": replace(
            CONCORDANCE, title="Concordance within sites", models_only=True
        ),
        # Its weights assume that follow-up has nothing to do with the scans, which no test may.
        "brier": replace(BRIER, title="Brier score at the horizon", is_tested=False),
    }
    leading_metrics, error_metric = ("concordance", "brier"), "brier"
    has_limits, reading, on_ranking = False, RiskReading(), "ranks_risks_only"
    noun = "a time to an event"
    refused = dict.fromkeys([Work.RECALIBRATION, Work.CORRELATION], "") | dict.fromkeys(
        [Work.TRIAL, Work.PLAN],
        "If everyone was followed to some time, use whether they had the event by then, as two "
        "classes.",
    )

    @property
    def columns(self) -> list[Column]:
        """The time and the risk; then whether the event happened, and its chance."""
        return [Column("observed", "predicted"), Column("event", "chance_of_event")]

    @property
    def has_curves(self) -> bool:
        """One gives the chance."""
        return True

    @property
    def figures(self) -> str:
        """Curves by risk."""
        return "times"

    # Learning

    def check_imputers(self, imputers: Iterable[Imputer]) -> None:
        """Refuse them all."""
        if any(imputer is not None for imputer in imputers):
            raise InputError(
                "A time to an event is never imputed, so the only imputer is 'complete'."
            )

    def as_outputs(self, values: np.ndarray) -> np.ndarray:
        """Return what models would learn without covariates."""
        return self.learned(values[None], None).T

    def learned(self, truth: np.ndarray, adjusted: Adjusted) -> np.ndarray:
        """Return the covariates' log hazard by a Cox model, plus its scaled martingale residual.

        Least squares on the covariates gives that Cox model back. What it leaves has a mean of zero
        however long a person is followed (Therneau et al. 1990).
        """
        if not (adjusted and (model := adjusted()).terms().design.size):
            return _working(truth, np.empty((truth.shape[1], 0)))
        found = _working(truth, model.terms().design)
        chosen = model.choose(found.T, ~np.isnan(truth).any(axis=0))
        for rows in (each for each in alike(map(frozenset, chosen)) if chosen[each[0]]):
            found[rows] = _working(truth[rows], model.terms(chosen[rows[0]]).design)
        return found

    def amounts(self, observed: np.ndarray, adjusted: Adjusted = None) -> np.ndarray:
        """Return what models would learn of all these people."""
        times = _times(observed)
        return self.learned(np.atleast_2d(times), adjusted).reshape(*times.shape[:-1], 1, -1)

    def observe(self, truth: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Take the time and the event apart."""
        return np.concatenate([np.abs(truth) - INSTANT, (1 + np.sign(truth)) / 2], axis=-2)

    def calibrate(
        self,
        held_out: np.ndarray,
        truth: np.ndarray,
        before: np.ndarray,
        treated: np.ndarray | None = None,
    ) -> np.ndarray:
        """Learn a curve on who had the event by the horizon. Those lost before count in part."""
        sets, terms = RiskSets(until(truth, self.horizon)), held_out[..., None]
        slopes = sets.regress(np.nan_to_num(terms), prior=0, sd=SLOPE_SD)
        return fit_chances(terms, self._states(sets, slopes * np.nan_to_num(held_out)))

    def flat_curves(self, truth: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Give everyone Kaplan and Meier's share."""
        had_event = (truth > 0) & (truth <= self.horizon)
        return flat_curve(censoring_weights(truth, self.horizon) * had_event, n_terms=1)

    def _states(self, sets: RiskSets, risks: np.ndarray) -> np.ndarray:
        baseline = sets.hazards(risks).expected / np.exp(risks)
        to_come = (baseline.max(axis=-1, keepdims=True) - baseline) * np.exp(risks)
        return np.where(sets.events, 1, -np.expm1(-to_come))

    def predict(
        self, curves: np.ndarray, scores: np.ndarray, before: np.ndarray, move: Move = np.asarray
    ) -> np.ndarray:
        """Return the risk, and the chance."""
        return np.concatenate([scores, chances(curves, scores)], axis=-2)

    # Testing

    def score(
        self, observed: np.ndarray, predicted: np.ndarray, usual: np.ndarray, total: Total
    ) -> Metrics:
        """Return the concordance, the Brier score, and R² as explained randomness."""
        times, risks = _times(observed), np.round(predicted - usual, 9)[..., 0, :]
        errors = (((times > 0) & (times <= self.horizon)) - predicted[..., 1, :]) ** 2
        weights = censoring_weights(times, self.horizon)
        with np.errstate(divide="ignore", invalid="ignore"):
            brier = total(np.where(weights > 0, weights * errors, 0)) / total(weights)
        # If nobody was followed to the horizon without the event, nobody stands for such people.
        is_known = ((times > self.horizon) | (times <= -self.horizon)).any(axis=-1)
        is_known = is_known.reshape(is_known.shape + (1,) * (brier.ndim - is_known.ndim))
        found = _by_risk_sets(times, risks, [slice(None)], total)
        return {
            "concordance": found["concordance"],
            "brier": np.where(is_known, brier, np.nan),
        } | found

    def score_within(
        self, observed: np.ndarray, predicted: np.ndarray, sites: np.ndarray, total: Total
    ) -> tuple[Metrics, np.ndarray | float]:
        """Give each site its own baseline hazard."""
        strata = [np.flatnonzero(sites == site) for site in np.unique(sites)]
        return _by_risk_sets(
            _times(observed), np.round(predicted[..., 0, :], 9), strata, total
        ), 1.0

    def worth(self, metric: str, observed: np.ndarray) -> float:
        """Count the events. Concordance rests mostly on the early ones, which have most pairs."""
        times = _times(observed)
        if not metric.startswith("concordance"):
            return float(np.sum(times > 0))
        followed = np.sort(np.abs(times[~np.isnan(times)]))
        later = len(followed) - np.searchsorted(followed, times[times > 0])
        compared = pairs(times, np.zeros(len(times)))[1].sum() / 2
        # By chance, an event's rank among those at risk is uniform, with a variance of a twelfth.
        return float(3 * compared**2 / max(np.square(later, dtype=float).sum(), 1))

    def effective_groups(self, observed: np.ndarray, groups: np.ndarray) -> int:
        """Count those with an event."""
        return len(set(groups[observed[1] == 1]))

    def calibration_slopes(
        self, observed: np.ndarray, predicted: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Fit a Cox model, up to the horizon, to the log hazards that the chances claim."""
        sets, x = RiskSets(until(_times(observed), self.horizon)), np.log(_hazard_of(predicted[1]))
        if not (np.ptp(x) > 1e-9 and sets.events.any()):
            return np.full((1, groups.max() + 2), np.nan)
        design = np.column_stack([np.ones(len(x)), x - x.mean()])
        (slope,) = sets.regress(design[:, 1:], prior=0, sd=1e3)
        fitted = sets.hazards(slope * design[:, 1]).expected
        return (
            slope + np.r_[0, slopes_without_each(design, sets.events, fitted, fitted, groups)][None]
        )

    def residuals(self, observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return pseudo-values of how far the chances are too low, given their order.

        Kaplan and Meier's share would be wrong if those at high risk were followed for less time.
        """
        times, claimed = until(_times(observed), self.horizon), _hazard_of(predicted[1])
        if not (times == -self.horizon).any():
            return np.full((1, len(times)), np.nan)
        found = (sets := RiskSets(times)).hazards(np.log(claimed))
        steps, order = sets.events / found.at_risk, np.argsort(np.abs(times))
        passed = np.searchsorted(np.abs(times)[order], np.abs(times), side="right") - 1
        influences = steps - claimed * np.cumsum(np.square(steps)[order])[passed]
        survival = np.exp(-(found.expected / claimed).max() * claimed)
        shifts = (influences - influences.mean()) * (claimed @ survival)
        return np.asarray(1 - survival - predicted[1] + shifts)[None]

    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> list[np.ndarray]:
        """Return none that count, since a censored person's is not known."""
        return [np.full_like(observed[:, 0], np.nan)]

    # Words

    def name_metrics(self) -> list[str]:
        """Define R², which has several meanings."""
        return [Note(code) for code in ("concordance_named", "brier_weighted", "r2_of_hazards")]

    def describe_adjustment(self, names: Sequence[str], feature: str) -> Note:
        """Name the Cox model."""
        return Note("adjusted_by_cox", names=names, feature=feature)

    def describe_tests(self) -> list[str]:
        """Say what moves."""
        return [Note("times_permuted")]

    def explain_scores(self) -> list[str]:
        """Say what concordance and R² are."""
        return [Note("concordance_explained")]

    def answer_checklist(self, *, is_training: bool) -> dict[str, str]:
        """Name both columns."""
        return {"15": Note("output_is_risk", horizon=self.horizon)}


def _times(observed: np.ndarray) -> np.ndarray:
    return signed(observed[..., 0, :], observed[..., 1, :])


def _hazard_of(chance: np.ndarray) -> np.ndarray:
    return np.asarray(-np.log1p(-chance.clip(1e-9, 1 - 1e-9)))


def _working(times: np.ndarray, design: np.ndarray) -> np.ndarray:
    sets, known = RiskSets(times), ~np.isnan(times)
    risks = sets.regress(design, prior=0, sd=COVARIATE_SD) @ design.T
    # Each person's weight in a Newton step is their expected events. Here all get the mean one.
    weight = np.maximum(sets.events.sum(axis=1), 1) / np.maximum(known.sum(axis=1), 1)
    found = np.where(
        known, risks + (sets.events - sets.hazards(risks).expected) / weight[:, None], 0
    )
    means = found.sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    return np.where(known, found - means[:, None], np.nan)


def _by_risk_sets(
    times: np.ndarray, risks: np.ndarray, strata: Sequence[np.ndarray | slice], total: Total
) -> Metrics:
    """Return the concordance, and R² by the partial likelihood (O'Quigley et al. 2005)."""
    counts, gains = np.zeros((2, *risks.shape)), np.zeros(risks.shape)
    for people in strata:
        counts[..., people] = pairs(times[..., people], risks[..., people])
        gains[..., people] = RiskSets(times[..., people]).gains(risks[..., people])
    with np.errstate(all="ignore"):
        r2 = -np.expm1(-2 * total(gains) / total(1.0 * (times > 0)))
    return finite({"concordance": share_in_order(counts, total), "r2": r2})
