"""Keep the codes of classes, such as diagnoses 0 to 6, from being fitted as amounts."""

from collections.abc import Collection, Sequence

import pandas as pd

from prognome.covariates.model import is_whole
from prognome.data.dataset import Dataset, level_text
from prognome.data.faults import keeping
from prognome.errors import InputError, counted, joined, listed, pasted
from prognome.targets.base import Target

_FEW = dict(enumerate(["three", "four", "five", "six", "seven", "eight", "nine"], start=3))


def may_be_codes(column: pd.Series) -> bool:
    """Tell whether a column has three to nine whole values."""
    return column.nunique() in _FEW and is_whole(column)


def stated_amounts(targets: Sequence[Target]) -> list[str]:
    """Return the columns that a change, a ``range`` or a ``better`` shows to be amounts."""
    return [
        name
        for each in targets
        if each.amounts and (each.baseline or each.better or getattr(each, "range", None))
        for name in each.outcome_columns
    ]


def refuse_possible_codes(
    targets: Sequence[Target], dataset: Dataset, quantities: Sequence[str]
) -> None:
    """Ask, in one message, about all the outcomes that could be either amounts or codes."""
    amounts = {*quantities, *stated_amounts(targets)}
    names = (name for each in targets if each.amounts for name in each.outcome_columns)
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
        f"If they are codes, their order would decide the result. {choose_two(column, dataset)}"
    )


def refuse_categories(
    targets: Sequence[Target], dataset: Dataset, categories: Collection[str]
) -> None:
    """Stop if an outcome that is listed as codes would be fitted as an amount."""
    for target in (each for each in targets if each.amounts):
        for name in (each for each in target.measures[: target.n_parts] if each in categories):
            column = dataset.column(name)
            if target.kind == "measure" and column.nunique() > 2:
                raise InputError(
                    f"'{name}' is in 'categories', and has {column.nunique()} classes. "
                    f"{choose_two(column, dataset)}"
                )
            if column.nunique() > 1:
                raise InputError(
                    f"'{name}' is in 'categories', but the outcome, {target.label}, treats it as "
                    "an amount. Take it out of 'categories', or out of the outcome."
                )


def choose_two(column: pd.Series, dataset: Dataset) -> str:
    """Advise keeping the two commonest classes."""
    two = [level_text(level) for level in column.value_counts(sort=True).index[:2]]
    return (
        "Only two classes can be predicted, so choose two under [participants] (in Python, keep "
        f"only their rows):\n  {keeping(str(column.name), two, dataset.include)}"
    )
