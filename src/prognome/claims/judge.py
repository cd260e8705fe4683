"""The steps by which every claim reaches its verdict. The words are in text/verdicts.toml."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from prognome.engine.problem import Problem
from prognome.errors import joined
from prognome.results.records import ALPHA, Significance, Verdict
from prognome.text.notes import Note
from prognome.text.numbers import UNSEEN, Form, rounded, stated_p

FEWEST_PERMUTATIONS = round(1 / ALPHA) - 1


class Evidence(NamedTuple):
    """One outcome's tests, the number of outcomes in the study, and the least that p can be."""

    permuted: Significance | None
    n_outcomes: int
    smallest_p: float

    def p(self, metric: str) -> float | None:
        """Return the main analysis's p, corrected for any other outcomes, if it was tested."""
        if not self.permuted or metric not in self.permuted.p:
            return None
        by_metric = self.permuted.familywise if self.n_outcomes > 1 else self.permuted.p
        return float(by_metric[metric][0, 0])


class Judge(ABC):
    """Makes a claim only if nothing speaks against it, and its test holds among all outcomes.

    ``subject`` is what the features are claimed to predict. ``main`` is the row of the tested
    figure, and bears the name of its metric. Templates read the public attributes.
    """

    sidedness, unseen = "", UNSEEN

    def __init__(self, problem: Problem, evidence: Evidence, subject: str, main: pd.Series) -> None:
        self.problem, self.evidence, self.main = problem, evidence, main
        self.features, self.adjusted = problem.words.features, problem.references.adjusted
        beyond = f", beyond {joined(self.adjusted, most=5)}" if self.adjusted else ""
        self.subject = subject + beyond
        self.is_tested = not np.isnan(main.p) and evidence.smallest_p <= ALPHA
        self._corrected = evidence.p(main.name) if evidence.n_outcomes > 1 else None

    def conclusion(self) -> Verdict:
        """Return the headline, and the remarks that depend on what was found."""
        if not self.is_tested:
            return Verdict("untested", self.why_untested(), ())
        if objection := self.objection():
            return self.denied(objection)
        if self._corrected is not None and not self._corrected <= ALPHA:
            return self.denied(Note("not_after_correction"))
        return self.claimed()

    def not_fitted(self, imputer: str | None = None) -> Verdict:
        """Say that there is nothing to judge."""
        headline = Note("not_fitted", model=self.problem.all_models[0], imputer=imputer)
        return Verdict("untested", headline, ())

    @property
    def figures(self) -> str:
        """The tested figure with its p, and then any that a reader needs beside it."""
        tested, *others = self.state_figures()
        if self.is_tested:
            tested += f", {self.sidedness}{stated_p(self.main.p)}"
            if self._corrected is not None:
                others.insert(0, Note("corrected_p", p=self._corrected))
        return "; ".join([tested, *others])

    @abstractmethod
    def state_figures(self) -> Iterator[str]:
        """Give those figures, without any p."""

    @abstractmethod
    def why_untested(self) -> Note:
        """Return the headline of a study that has too few permutations, or none."""

    @abstractmethod
    def objection(self) -> Note | None:
        """Return the first reason that this outcome alone gives not to make the claim."""

    def denied(self, objection: Note) -> Verdict:
        """Say that the claim is not shown, and why."""
        return denial(Note("not_shown", claim=self, objection=objection))

    @abstractmethod
    def claimed(self) -> Verdict:
        """Conclude from a test that holds."""


def denial(headline: Note, *remarks: Note) -> Verdict:
    """Return a verdict against a claim."""
    return Verdict("not supported", headline, remarks)


def in_own_units(figure: pd.Series) -> Form:
    """Return the format that gives a figure and its limits the same decimals."""
    return partial(rounded, like=np.fmax(abs(figure.value), (figure.high - figure.low) / 2))
