"""Who was allocated to which arm, and whether the arms are alike enough to be compared."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset, level_codes, level_text, natural_order
from prognome.data.faults import keeping
from prognome.data.features import PRODUCT_WIDTH
from prognome.engine.design import Design, Level
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.errors import InputError, joined, listed, pasted, suggestion
from prognome.families.base import Work
from prognome.results.records import UNLIKE_ARMS
from prognome.seeds import stream
from prognome.stats.metrics import adjusted_r2
from prognome.stats.nulls import p_values
from prognome.tables.subgroups import MAX_LEVELS, MIN_SHOWN

MIN_PER_ARM, MIN_TRAINED_PER_ARM = 6, 3
# A column that explains more than this share of who is treated was not independent of the arms.
MOST_EXPLAINED = 0.75
INCLUDED, TESTED = "people included", "people with the outcome"
N_ALLOCATIONS = 999
# Relative to single precision, in which the arms are contrasted.
_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class Arms:
    """The allocation of a trial. It rests on no outcome, so all folds share it.

    Attributes
    ----------
    names : pair of str
        Of the control, and of the treatment.
    treated : ndarray of bool
    share : float
        Of the tested people who were treated.
    sites : ndarray of int
        People are compared within these. Without sites, or if whole sites were allocated, all is 0.
    weights : ndarray
        Times each outcome, they average to the treated less the controls of the same site.
    """

    names: tuple[str, str]
    treated: np.ndarray
    share: float
    sites: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> "Arms":
        """Read the arms, and refuse any that cannot be compared."""
        design, tested = problem.design, problem.tested
        _check_roles(problem)
        names, treated = _read(problem.dataset, design)
        for name, members in zip(names, (~treated, treated), strict=True):
            if (count := len(np.unique(problem.groups[members & tested]))) < MIN_PER_ARM:
                raise InputError(
                    f"Only {count} {problem.units} in the arm '{name}' have "
                    f"{problem.target.label}; each arm needs at least {MIN_PER_ARM}."
                )
        sites = problem.sites
        if sites is None or problem.references.sites[0] == design.group:
            sites = np.zeros(len(treated), dtype=int)
        _refuse_copies(problem, treated, sites)
        shares = np.bincount(sites, treated & tested) / np.maximum(np.bincount(sites, tested), 1)
        centred = treated - shares[sites]
        weights = centred / np.mean(centred[tested] ** 2)
        return cls(names, treated, float(treated[tested].mean()), sites, weights)

    def count(self, people: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Count the controls and the treated among some people."""
        return np.bincount(self.treated[people], minlength=2)

    def check_folds(self, problem: Problem, repeats: Sequence[Sequence[Fold]]) -> None:
        """Refuse folds that leave an arm with hardly anyone to learn from."""
        for fold in chain(*repeats):
            train = fold.train(problem.groups)
            counts = self.count(train[problem.tested[train]])
            if counts.min() < MIN_TRAINED_PER_ARM:
                raise InputError(
                    f"With folds = {problem.design.folds!r}, one fold leaves only {counts.min()} "
                    f"people of the arm '{self.names[counts.argmin()]}' to train on. Use more "
                    "folds."
                )

    def difference(self, outcomes: np.ndarray, rows: np.ndarray) -> float:
        """Return the mean outcome of the treated less that of the controls, among some people."""
        weights = self.weights[rows] - self.weights[rows].mean()
        return float(weights @ outcomes[rows] / (weights @ self.treated[rows]))

    def balance(self, problem: Problem) -> pd.DataFrame:
        """Count each arm's people, and compare what was known of the tested ones beforehand."""
        arms, tested = (~self.treated, self.treated), problem.tested
        rows = [(INCLUDED, *self.count(), np.nan), (TESTED, *self.count(tested), np.nan)]
        for name, values in characteristics(problem):
            control, treatment = (pd.Series(values[members & tested]) for members in arms)
            spread = np.sqrt((control.var() + treatment.var()) / 2)
            size = (treatment.mean() - control.mean()) / spread if spread > 0 else np.nan
            rows.append((name, control.mean(), treatment.mean(), size))
        columns = ["characteristic", "control", "treatment", "standardised_difference"]
        return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[1:], float))


def _check_roles(problem: Problem) -> None:
    design, target = problem.design, problem.target
    target.family.require(Work.TRIAL, target.label)
    others = [*target.measures, *design.all_confounds, *design.predictors, *design.strata]
    if design.arm in (*others, design.group):
        raise InputError(
            f"'{design.arm}' is the arm, so it cannot also be a score, a confound, a predictor, a "
            "group or a site. Name it only under 'arm'."
        )
    for name, space in problem.dataset.spaces.items():
        if space.reading.sessions:
            raise InputError(
                f"'{name}' is a change in the brain, which the treatment itself may cause. Using "
                "it would hide part of the treatment's effect. To compare the arms, use only scans "
                "from before allocation. To relate the change to the outcome, leave out 'arm' and "
                "'control'."
            )


def _read(dataset: Dataset, design: Design) -> tuple[tuple[str, str], np.ndarray]:
    """Return the names of the control and the treatment, and mark the treated."""
    column = dataset.column(str(design.arm))
    levels = sorted(set(map(level_text, column.unique())), key=natural_order)
    control = _named(design.control, "control", levels, design)
    others = [level for level in levels if level not in control]
    treatment = _named(design.treatment, "treatment", levels, design) or others[:1]
    if both := [level for level in treatment if level in control]:
        raise InputError(f"'{both[0]}' is named under both 'control' and 'treatment'.")
    if not others:
        raise InputError(
            f"Everyone who is included has {joined(control, ' or ')} in '{design.arm}', so there "
            "is no treated arm to compare them with."
        )
    if any(level not in treatment for level in others):
        raise InputError(
            f"'{design.arm}' has {len(levels)} arms: {listed(levels)}. Only two can be compared. "
            f"To pool the treatments against the control, write this under [target]:\n"
            f"  {pasted('treatment', others)}\nOr keep some of the arms, under [participants]:\n"
            f"  {keeping(str(design.arm), [*control, *treatment], dataset.include)}"
        )
    is_treated = column.map(level_text).isin(treatment).to_numpy()
    # "With 1" or "with true" would tell a reader nothing.
    are_codes = all(re.fullmatch(r"[-\d.]+|true|false|yes|no", each.lower()) for each in levels)
    start = f"{design.arm} = " if are_codes else ""
    return (start + joined(control, " or "), start + joined(treatment, " or ")), is_treated


def _named(
    given: Level | Sequence[Level] | None, key: str, levels: list[str], design: Design
) -> list[str]:
    """Spell the levels that a key names as the table does."""
    if given is None:
        return []
    names = [given] if np.isscalar(given) else given
    wanted = pd.Series(names, dtype=object).map(level_text)
    codes = level_codes(wanted, levels)
    for name in wanted[codes < 0]:
        raise InputError(
            f"'{key}' names '{name}', but nobody who is included has that in '{design.arm}'. "
            f"{suggestion(name, levels)}"
        )
    return [levels[code] for code in dict.fromkeys(codes)]


def _refuse_copies(problem: Problem, treated: np.ndarray, sites: np.ndarray) -> None:
    design, covariates, tested = problem.design, problem.covariates, problem.tested

    def decides(terms: np.ndarray, among: np.ndarray) -> bool:
        return adjusted_r2(terms[among], 1.0 * treated[among]) > MOST_EXPLAINED

    if decides(sites[:, None] == np.unique(sites), tested):
        site = problem.references.sites[0]
        raise InputError(
            f"Most levels of '{site}' have only one arm, so the arms cannot be compared within "
            f'them. If whole sites were randomised, name the column only as group = "{site}".'
        )
    numbers = zip(covariates.number_names, covariates.numbers.T, strict=True)
    categories = zip(covariates.category_names, covariates.categories.T, strict=True)
    copies = [name for name, values in numbers if decides(values, tested & ~np.isnan(values))]
    copies += [
        name for name, codes in categories if decides(codes[:, None] == np.unique(codes), tested)
    ]
    if copies:
        raise InputError(
            f"'{copies[0]}' nearly tells who was in which arm of '{design.arm}', so either it was "
            "recorded after allocation or allocation was not random. Use only columns that were "
            "known before allocation."
        )


def characteristics(problem: Problem) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each number that a study names, and each level of a category as 0 and 1."""
    covariates = problem.covariates
    yield from zip(covariates.number_names, covariates.numbers.T, strict=True)
    for name in covariates.category_names:
        column = problem.dataset.column(name)
        counts = column[problem.tested].value_counts()
        shown = sorted(counts.index[counts >= MIN_SHOWN], key=natural_order)
        for level in shown[-1:] if len(counts) == 2 else shown[:MAX_LEVELS]:
            members = (column == level).astype(float).where(column.notna())
            yield f"{name} = {level_text(level)} (share)", members.to_numpy()


class Balance(NamedTuple):
    """The p of the test, and what the arms differ in if it fails."""

    p: float
    differences: str


def check_balance(problem: Problem, arms: Arms, prognosis: np.ndarray) -> Balance:
    """Set the real allocation against random ones, in the features, columns and ``prognosis``.

    Only differences that go with the outcome bias the effect. So the predicted outcome gets half
    of the chance of a false alarm, and the other three statistics share the rest.
    """
    rows = np.flatnonzero(problem.tested)
    sites, features = arms.sites[rows], problem.features
    drawn = allocations(arms.treated[rows], sites, problem.groups[rows], problem.design.seed)

    def of_features() -> np.ndarray:
        starts = range(0, features.values.shape[1], PRODUCT_WIDTH)
        chunks = (features.take(rows, slice(at, at + PRODUCT_WIDTH)) for at in starts)
        return _sum_and_largest((_contrasts(drawn, each, sites) for each in chunks), len(drawn))

    # Outcomes that the same people have share this, which is nearly all of the work.
    key = ("balance", rows.tobytes(), sites.tobytes(), np.packbits(drawn > 0).tobytes())
    named = dict(characteristics(problem))
    contrasts = _contrasts(drawn, np.column_stack([prognosis, *named.values()])[rows], sites)
    largest = contrasts[:, 1:].max(axis=1, initial=0)
    others = np.column_stack([*features.remember(key, of_features), largest])
    p = np.concatenate(
        [p_values(each, _ROUNDING * each[0])[1] for each in (contrasts[:, :1], others)]
    )
    of_prognosis, *of_scans, of_columns = 2 * p <= UNLIKE_ARMS
    stand_out = of_columns & (
        contrasts[0, 1:] >= np.quantile(largest, 1 - UNLIKE_ARMS, method="lower")
    )
    names = [name for name, differs in zip(named, stand_out, strict=True) if differs]
    if any(of_scans):
        names.append(f"their {problem.words.features}")
    if of_prognosis:
        names.append("their predicted outcome")
    return Balance(float(min(2 * p.min(), 1)), joined(names, most=5) if names else "")


def allocations(
    treated: np.ndarray, sites: np.ndarray, groups: np.ndarray, seed: int
) -> np.ndarray:
    """Return the real arms and then shuffled ones, as rows of 0 and 1.

    A group that is all in one arm moves whole, within its site. Any other is shuffled within
    itself. Where there are such, a small group is likelier than a large one to be in one arm, so
    groups change places only with those of their size.
    """
    by_group = pd.Series(treated).groupby(groups)
    is_split = by_group.transform("nunique").to_numpy() > 1
    sizes = by_group.transform("size").to_numpy() * is_split.any()
    units = np.where(is_split, -1 - np.arange(len(groups)), groups)
    _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
    kinds = np.column_stack([sites, np.where(is_split, -1 - groups, sizes)])[first]
    strata = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()
    shuffled = (strata + stream(seed, "balance").random((N_ALLOCATIONS, len(first)))).argsort()
    drawn = treated[first][shuffled][:, strata.argsort().argsort()[unit_of]]
    return np.vstack([treated, drawn]).astype(np.float32)


def _contrasts(drawn: np.ndarray, values: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Return each column's squared z between the arms, within sites, for each allocation."""
    known, centred = np.isfinite(values), np.zeros(values.shape)
    values = np.where(known, values, 0).astype(float)
    for members in sites == np.unique(sites)[:, None]:
        means = values[members].sum(axis=0) / np.maximum(known[members].sum(axis=0), 1)
        centred[members] = (values[members] - means) * known[members]
    sizes = np.linalg.norm(centred, axis=0)
    sizes[sizes <= 1e-12 * np.linalg.norm(values, axis=0)] = np.inf
    sums = drawn @ (centred / sizes).astype(np.float32)
    squares = np.square(sums - sums.mean(axis=0))
    variances = squares.mean(axis=0)
    return np.asarray(squares / np.where(variances > _ROUNDING**2, variances, np.inf))


def _sum_and_largest(chunks: Iterable[np.ndarray], count: int) -> np.ndarray:
    """Sum up the features' contrasts, for a difference in many of them and for one in a few."""
    total, largest = np.zeros((2, count))
    for contrasts in chunks:
        total, largest = total + contrasts.sum(axis=1), np.maximum(largest, contrasts.max(axis=1))
    return np.array([total, largest])
