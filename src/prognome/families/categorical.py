"""One of three or more classes. Models learn each as 0 or 1, against the rest."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from prognome.families.base import Column, Event, Move, Work
from prognome.families.chances import AUC, Classes, worth_of_auc, worth_of_mean_rate
from prognome.families.readings import SeveralClassesReading
from prognome.stats.calibration import flat_curve
from prognome.stats.concordance import concordance
from prognome.stats.metrics import Metric, Metrics, Total, mean_of, odds_lead, pooled_accuracy
from prognome.stats.multinomial import multinomial_chances, multinomial_curves
from prognome.text.notes import Note

_TWO = "Choose two of the classes with 'include' under [participants]."


@dataclass(frozen=True)
class Categorical(Classes):
    """Its ``outputs`` are the classes."""

    metrics = Classes.metrics | {
        "auc": replace(AUC, title="Mean AUC"),
        "coverage": Metric("Coverage"),
    }
    by_output = (*Classes.by_output, "coverage")
    has_limits, reading = False, SeveralClassesReading()
    noun, refused = "several classes", dict.fromkeys(Work, _TWO)

    @property
    def columns(self) -> list[Column]:
        """For each class, who is in it and its probability."""
        return [Column(f"is_{name}", f"probability_{name}") for name in self.outputs]

    @property
    def events(self) -> list[Event]:
        """Each class, against the rest."""
        return [Event(name, n, (f"not {name}", name)) for n, name in enumerate(self.outputs)]

    @property
    def rated_events(self) -> list[Event]:
        """All of them."""
        return self.events

    @cached_property
    def pairs(self) -> dict[str, tuple[int, int]]:
        """The places of each two classes, by the name of their AUC."""
        places, names = combinations(range(len(self.outputs)), 2), self.outputs
        return {f"auc ({names[a]} vs {names[b]})": (a, b) for a, b in places}

    @property
    def contrasts(self) -> list[str]:
        """The AUC of each pair."""
        return list(self.pairs)

    def outputs_of(self, metric: str) -> Sequence[int]:
        """Add those of a pair."""
        return self.pairs.get(metric) or super().outputs_of(metric)

    @cached_property
    def part_metrics(self) -> Mapping[str, Metric]:
        """Each class's AUC, calibration and coverage, and each pair's AUC."""
        pairs = {name: replace(AUC, title="AUC" + name[3:]) for name in self.pairs}
        each = {f"auc{end}": replace(AUC, title=f"AUC{end}") for end in self.endings}
        return {**super().part_metrics, **each, **pairs}

    @property
    def figures(self) -> str:
        """A curve for each class."""
        return "classes"

    # Learning

    def as_outputs(self, values: np.ndarray) -> np.ndarray:
        """Turn the classes' numbers into a column of 0 and 1 for each."""
        marks = values[:, None] == np.arange(len(self.outputs))
        return np.where(np.isnan(values)[:, None], np.nan, marks)

    def calibrate(
        self,
        held_out: np.ndarray,
        truth: np.ndarray,
        before: np.ndarray,
        treated: np.ndarray | None = None,
    ) -> np.ndarray:
        """Learn a curve for each class."""
        return multinomial_curves(held_out, truth)

    def flat_curves(self, truth: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Give everyone the classes' shares."""
        return flat_curve(truth, n_terms=1)

    def predict(
        self, curves: np.ndarray, scores: np.ndarray, before: np.ndarray, move: Move = np.asarray
    ) -> np.ndarray:
        """Return probabilities that sum to one."""
        return multinomial_chances(curves, scores)

    def called(self, predicted: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Choose the class whose probability is the greatest multiple of its share."""
        leads = np.round(predicted / usual, 9)
        is_best = leads == leads.max(axis=-2, keepdims=True)
        count = is_best.sum(axis=-2, keepdims=True)
        return np.asarray(is_best / np.where(count, count, np.nan))

    def by_class(self, marks: np.ndarray) -> dict[str, np.ndarray]:
        """Give each its own row."""
        return dict(zip(self.outputs, np.moveaxis(marks, -2, 0), strict=True))

    def labels(
        self, observed: np.ndarray, predicted: np.ndarray, usual: np.ndarray
    ) -> dict[str, Any]:
        """Name each person's class, and the one that they are called. The larger wins a tie."""
        return {
            "observed": self.named(observed),
            "predicted": self.named(self.called(predicted, usual) > 0),
        }

    def named(self, marks: np.ndarray) -> Any:
        """Return the name of the first class in which each person has a 1."""
        names = pd.Series(np.take(self.outputs, np.nan_to_num(marks).argmax(axis=0)), dtype="str")
        return names.where((marks == 1).any(axis=0)).array

    # Testing

    def score(
        self, observed: np.ndarray, predicted: np.ndarray, usual: np.ndarray, total: Total
    ) -> Metrics:
        """Average over the classes that anyone has, and add the AUC of each class and pair."""
        axis, errors = predicted.ndim - 2, pooled_accuracy(observed, predicted, total)
        by_class = concordance(2 * observed - 1, odds_lead(predicted, usual), total)
        found = mean_of(self.called(predicted, usual), observed == 1, total)
        return {
            "auc": _mean_of_known(by_class, axis),
            "balanced_accuracy": _mean_of_known(found, axis),
            "brier": errors["mse"],
            "r2": errors["r2"],
            **{f"auc{end}": by_class.take(n, axis) for n, end in enumerate(self.endings)},
            **dict(self._of_pairs(observed, np.log(predicted / usual), total)),
        }

    def _of_pairs(
        self, observed: np.ndarray, leads: np.ndarray, total: Total
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Rank the people of two classes by the odds of one over the other."""
        for name, (a, b) in self.pairs.items():
            sides = observed[..., a, :] - observed[..., b, :]
            odds = np.round(leads[..., a, :] - leads[..., b, :], 9)
            yield name, concordance(np.where(sides, sides, np.nan), odds, total)

    def score_within(
        self, observed: np.ndarray, predicted: np.ndarray, sites: np.ndarray, total: Total
    ) -> tuple[Metrics, np.ndarray | float]:
        """Give R² alone, since several classes have no one correlation."""
        found, share = super().score_within(observed, predicted, sites, total)
        return {"r2": found["r2"]}, share

    def worth(self, metric: str, observed: np.ndarray) -> float:
        """Let a rare class limit its own AUCs, and the means over classes."""
        counts = np.sum(observed == 1, axis=1)
        if metric == "balanced_accuracy":
            return worth_of_mean_rate(counts)
        if metric in self.pairs:
            return worth_of_auc(*counts[list(self.pairs[metric])])
        each = worth_of_auc(counts, counts.sum() - counts)
        if metric in ("auc", "auc_added") and (known := each[each > 0]).size:
            return float(len(known) * (len(known) - 1) / np.sum(1 / known))
        return dict(zip((f"auc{end}" for end in self.endings), each, strict=True)).get(
            metric, np.inf
        )

    # New people

    def effective_groups(self, observed: np.ndarray, groups: np.ndarray) -> int:
        """Count those outside the largest class."""
        return len(set(groups[observed[observed.sum(axis=1).argmax()] == 0]))

    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> list[np.ndarray]:
        """Keep the classes apart, so that each is covered however rare it is."""
        return list(np.where(observed == 1, 1 - predicted, np.nan).swapaxes(0, 1))

    def possible(self, predicted: np.ndarray, margins: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Mark the classes that cannot be ruled out. One with too few people never can."""
        is_called = self.called(predicted, usual) > 0
        return np.asarray((1 - predicted <= np.nan_to_num(margins, nan=1)) | is_called)

    def covered(
        self, observed: np.ndarray, predicted: np.ndarray, margins: np.ndarray, means: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Count the people whose own class is possible: all together, and by class."""
        each = np.where(observed == 1, self.possible(predicted, margins, means), np.nan)
        by_class = zip((f"coverage{end}" for end in self.endings), each, strict=True)
        return {"coverage": np.fmax.reduce(each), **dict(by_class)}

    # Words

    def qualify(self, shown: Collection[str]) -> list[str]:
        """Say which classes are told apart."""
        apart = {frozenset(self.pairs[name]) for name in shown}
        if len(apart) in (0, len(self.pairs)):
            return [Note("all_pairs_apart" if apart else "no_pair_apart", count=len(self.outputs))]
        rest = {frozenset(pair) for pair in self.pairs.values()} - apart
        return [Note("some_pairs_apart", shown=self._in_words(apart), rest=self._in_words(rest))]

    def _in_words(self, pairs: set[frozenset[int]]) -> list[Note]:
        """Name pairs briefly, by starting from the class that is in most of them."""
        found, places, names = [], range(len(self.outputs)), [f"'{n}'" for n in self.outputs]
        while pairs:
            first = max(places, key=lambda place: sum(place in pair for pair in pairs))
            others = [names[n] for n in places if frozenset((first, n)) in pairs]
            if len(others) == len(names) - 1 > 2:
                others = ["every other class"]
            found.append(Note("one_from_others", name=names[first], others=others))
            pairs = {pair for pair in pairs if first not in pair}
        return found

    def name_metrics(self) -> list[str]:
        """Say how each is averaged."""
        codes = ("auc_of_classes", "balanced_over_classes", "brier_over_classes")
        return [*map(Note, codes), "the Brier skill score (R²)"]

    def answer_checklist(self, *, is_training: bool) -> dict[str, str]:
        """Say that each class has a probability."""
        return super().answer_checklist(is_training=is_training) | {"15": Note("output_is_classes")}

    def describe_tests(self) -> list[str]:
        """Describe those of the pairs."""
        return [Note("pairs_tested", count=len(self.pairs))]

    def explain_scores(self) -> list[str]:
        """Say what the mean AUC and R² are."""
        return [Note("mean_auc_explained")]


def _mean_of_known(values: np.ndarray, axis: int) -> np.ndarray:
    count = np.isfinite(values).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(count, count, np.nan))
