"""What models learn in one fold, with the training people's missing scores filled in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.impute import SimpleImputer

from prognome.imputers.catalogue import Imputer
from prognome.text.notes import Note

# Imputed values with less than this share of the observed variance say next to nothing.
UNINFORMED = 0.05


@dataclass(frozen=True)
class FoldOutcome:
    """One output of a target in one fold, under one imputer.

    Attributes
    ----------
    train : ndarray of shape (n_train,)
        What models learn. NaN marks a person who does not train.
    truth : ndarray of shape (n_test,)
        What predictions are scored against. NaN marks a person who is not scored.
    filled : ndarray of shape (n_train, n_measures)
        The training battery after imputation.
    offset, scale : float
        ``offset + scale * prediction`` is in the units of ``truth``.
    scores : ndarray of shape (n_train, 1 + n_auxiliary), optional
        For models that learn from a battery: the target where it was not imputed, then the others.
    notes : tuple of str
    known : ndarray of shape (n_train,), optional
        The training people's truth, if models learn other numbers in its place.
    """

    train: np.ndarray
    truth: np.ndarray
    filled: np.ndarray
    offset: float = 0.0
    scale: float = 1.0
    scores: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    known: np.ndarray | None = None

    @property
    def battery(self) -> np.ndarray:
        """The scores that a battery model learns from."""
        return self.train[:, None] if self.scores is None else self.scores

    @property
    def measured(self) -> np.ndarray:
        """Mark the training people whose target was measured, and not imputed."""
        return np.asarray(~np.isnan(self.battery[:, 0]))


@dataclass(frozen=True)
class Filling:
    """An imputer fitted on one battery, and that battery filled as far as it may be."""

    filled: np.ndarray
    imputer: Imputer = None
    used: np.ndarray | None = None
    names: Sequence[str] = ()
    notes: tuple[str, ...] = ()

    def apply(self, battery: np.ndarray) -> np.ndarray:
        """Fill other people from their own scores and this fit."""
        filled = battery.copy()
        if self.imputer is not None and np.isnan(battery).any():
            frame = pd.DataFrame(battery[:, self.used], columns=self.names)
            filled[:, self.used] = self.imputer.transform(frame)
            return _within_range(filled, battery, self.filled)
        return filled


def fill(
    battery: np.ndarray, names: Sequence[str], imputer: Imputer, expected: np.ndarray | float = 0.0
) -> Filling:
    """Fit a copy of an imputer on what the covariates leave of a battery.

    A measure that nobody here has stays missing. So does a person with no score, since a guess
    from nothing is no measurement; only a ``SimpleImputer``, which never looks, fills them.
    """
    unexplained = battery - expected
    observed = ~np.isnan(unexplained)
    if imputer is None or not observed.any():
        return Filling(battery)
    used = observed.any(axis=0)
    people = observed.any(axis=1) | isinstance(imputer, SimpleImputer)
    used_names = [name for name, is_used in zip(names, used, strict=True) if is_used]
    fitted, filled, cells = clone(imputer), battery.copy(), np.ix_(people, used)
    # What remains of a score that is itself a covariate is rounding error.
    constant = _span(unexplained) < 1e-4 * _span(battery)
    unexplained[:, constant] = 0 * unexplained[:, constant] + np.fmax.reduce(unexplained)[constant]
    filled[cells] = fitted.fit_transform(pd.DataFrame(unexplained[cells], columns=used_names))
    filled = _within_range(filled + expected, battery, battery)
    notes = [Note("score_unused", name=name) for name in names if name not in used_names]
    if np.isnan(expected).any():
        notes.append(Note("too_far_to_impute"))
    notes += getattr(fitted, "notes_", [])
    return Filling(filled, fitted, used, used_names, tuple(notes))


def _within_range(filled: np.ndarray, battery: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Keep guesses among the scores that were seen, since nothing is known beyond them."""
    guesses = np.clip(filled, np.fmin.reduce(observed), np.fmax.reduce(observed))
    return np.where(np.isnan(battery), guesses, battery)


def _span(battery: np.ndarray) -> np.ndarray:
    return np.asarray(np.fmax.reduce(battery) - np.fmin.reduce(battery))


def first_column(
    train: np.ndarray,
    test: np.ndarray,
    battery_names: Sequence[str],
    imputer: Imputer,
    expected: np.ndarray | float,
) -> FoldOutcome:
    """Take a battery's first column as the target, imputed in training and as observed in test."""
    missing = np.isnan(train[:, 0])
    if imputer is None or not missing.any():
        return FoldOutcome(train[:, 0], test[:, 0], train, scores=train)
    filling = fill(train, battery_names, imputer, expected)
    values, notes = filling.filled[:, 0], filling.notes
    unexplained = (filling.filled - expected)[:, 0]
    guesses = unexplained[missing & ~np.isnan(values)]
    is_alike = len(guesses) >= 5 and guesses.var() < UNINFORMED * unexplained[~missing].var()
    if is_alike and not isinstance(imputer, SimpleImputer):  # which is meant to give one value
        notes += (Note("imputed_alike"),)
    return FoldOutcome(values, test[:, 0], filling.filled, scores=train, notes=notes)
