"""Read the codes of classes, such as diagnoses 0 to 6, and keep them from passing for amounts."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from prognome.covariates.model import is_whole
from prognome.data.dataset import Dataset, level_codes, level_text
from prognome.errors import InputError, counted, joined, listed, pasted
from prognome.families.chances import MIN_PER_CLASS
from prognome.targets.base import Keys, Target
from prognome.targets.censoring import refuse_censored_time

_FEW = dict(enumerate(["three", "four", "five", "six", "seven", "eight", "nine"], start=3))


class CodedTarget(Target):
    """A column of classes."""

    column: str
    classes: Sequence[str]
    can_be_imputed, needs_prevalence = False, True

    @staticmethod
    def refuse_auxiliaries(keys: Keys) -> None:
        """Stop if a study gives this outcome any."""
        if keys["auxiliary"] and keys["is_alone"]:
            raise InputError(f"'{keys['measure']}' holds classes, which take no 'auxiliary'.")

    @property
    def measures(self) -> tuple[str, ...]:
        """The column."""
        return (self.column,)

    @property
    def amounts(self) -> tuple[str, ...]:
        """None."""
        return ()

    def class_numbers(self, people: Dataset) -> np.ndarray:
        """Return the place of everyone's class, and refuse one that is not among them."""
        column = people.column(self.column)
        codes = level_codes(column, self.classes)
        if len(strangers := column[column.notna() & (codes < 0)].unique()):
            raise InputError(
                f"'{self.column}' holds {listed(map(level_text, strangers))}; the model knows "
                f"{listed(self.classes, 12)}."
            )
        return np.where(codes < 0, np.nan, codes)

    def check_fold(self, train: np.ndarray, n_test: int) -> None:
        """Refuse a training set with too few people of one class."""
        counts = [np.sum(train == number) for number in range(len(self.classes))]
        if min(counts) < MIN_PER_CLASS:
            rarest = self.classes[counts.index(min(counts))]
            raise InputError(
                f"One fold leaves only {counted(min(counts), 'person')} of the rarer class of "
                f"'{self.column}', '{rarest}', to train on; at least "
                f"{MIN_PER_CLASS} are needed. If folds are random, more of them would leave more."
            )


def may_be_codes(column: pd.Series) -> bool:
    """Tell whether a column has three to nine whole values."""
    return column.nunique() in _FEW and is_whole(column)


def stated_amounts(targets: Sequence[Target]) -> list[str]:
    """Return the columns that a change, a ``range`` or a ``better`` shows to be amounts."""
    return [
        name
        for each in targets
        if not each.codes and (each.baseline or each.better or getattr(each, "range", None))
        for name in each.outcome_columns
    ]


def refuse_possible_codes(
    targets: Sequence[Target], dataset: Dataset, quantities: Sequence[str]
) -> None:
    """Ask, in one message, about all the outcomes that could be either amounts or codes."""
    scores = [each.outcome_columns for each in targets if not each.codes]
    # First, or the answer to this question would let a time in whole years through.
    for (name,) in (columns for columns in scores if len(columns) == 1):
        refuse_censored_time(name, dataset.table, quantities)
    amounts = {*quantities, *stated_amounts(targets)}
    names = (name for columns in scores for name in columns)
    unclear = [
        name
        for name in dict.fromkeys(names)
        if name not in amounts and may_be_codes(dataset.column(name))
    ]
    if not unclear:
        return
    column = dataset.column(unclear[0])
    counts = column.value_counts().sort_index()
    held = listed((f"{level_text(code)} ({counted(n, 'person')})" for code, n in counts.items()), 9)
    rarest = counts[::-1].idxmin()
    others = f" The same question holds for {joined(unclear[1:], most=8)}." if unclear[1:] else ""
    line = pasted("quantities", [*quantities, *unclear])
    raise InputError(
        f"'{column.name}' has just {_FEW[len(counts)]} values: {held}. Those with "
        f"{level_text(rarest)} are {listed(column.index[column == rarest], 4)}. If a value means "
        f"\"not measured\", list it under 'missing'. Are the values amounts, or codes for classes?"
        f"{others}\nIf they are amounts, such as the steps of a scale, write this under "
        f"[participants], or in Python inside design=Design(...):\n  {line}\n"
        "If they are codes, such as diagnoses, write this there instead:\n  "
        + pasted("categories", unclear)
    )


def refuse_categories(
    targets: Sequence[Target], dataset: Dataset, categories: Collection[str]
) -> None:
    """Stop if an outcome that is listed as codes would be fitted as an amount."""
    for target in (each for each in targets if each.amounts):
        for name in (each for each in target.measures[: target.n_parts] if each in categories):
            column = dataset.column(name)
            if column.nunique() > 1:
                raise InputError(
                    f"'{name}' is in 'categories', but the outcome, {target.label}, treats it as "
                    "an amount. Take it out of 'categories', or out of the outcome."
                )
