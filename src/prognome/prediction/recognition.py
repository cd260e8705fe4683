"""Judge whether shared names, or scans that are alike, mean the same people or their relatives.

Each function takes tables of people by id, with the columns of :func:`described`.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from prognome.data.dataset import Dataset, level_text
from prognome.data.marks import CHECKSUMS, GROUP, SIGNS, likeness, marks
from prognome.data.people import people_in

# How often two unrelated cohorts may be taken for one.
_CHANCE, _CHANCE_IN_ORDER, _CHANCE_OF_PAIRS = 1e-4, 0.01, 1e-3
_FEWEST_OF_CLASSES, _FEWEST_SCANS = 10, 5
# Cohorts that are both sorted by class or site pair off their namesakes more often than chance.
_IN_ORDER = 5
# If the scans predict the outcome, the nearest scan's is a little nearer than the runner-up's.
_BY_SIGNAL = 0.85
# Names that two studies may well share: a letter, or a number after that of a site or a wave.
NUMBERED = r".|\D*(?:\d{1,4}\D+){0,2}\d+\D*"
# A study that counts off its people keeps this share of the numbers. A longer gap starts a block.
_LEAST_FILLED, _LONGEST_GAP, _CHANCE_OF_FEWER = 0.25, 10, 1e-3


def described(people: Dataset, observed: np.ndarray, group: str | None) -> pd.DataFrame:
    """Return what people are recognised by. A result folder holds the same of its people."""
    return pd.DataFrame(marks(people, group), people.ids).assign(observed=observed)


def persons(*cohorts: pd.DataFrame) -> tuple[Sequence[pd.Series], bool]:
    """Return each cohort's ids without their visits, and whether those are plainly visits."""
    ids = [each.index.to_series().astype(str) for each in cohorts]
    distinct = pd.concat(ids).unique().tolist()
    stems, is_plain = people_in(distinct)
    names = dict(zip(distinct, map(level_text, stems), strict=True))
    return [each.map(names) for each in ids], is_plain


def same_scans(then: pd.DataFrame, now: pd.DataFrame) -> np.ndarray:
    """Return the row of ``then`` that has each person's very scan, or -1."""
    rows = {each: row for row, text in enumerate(then[CHECKSUMS]) for each in _words(text)}
    return np.array(
        [max((rows.get(each, -1) for each in _words(text)), default=-1) for text in now[CHECKSUMS]]
    )


def _words(text: object) -> list[str]:
    return text.split() if isinstance(text, str) else []


def neighbours(then: pd.DataFrame, now: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the row of ``then`` with the scan most like each person's, or -1; and who pairs off.

    A pair is far more alike than the runner-up. Such pairs count only if, taken together, they
    also have the nearer outcome, or the very same one.
    """
    # A spreadsheet may have taken some signs for numbers.
    is_whole = (
        then[SIGNS].astype("str").str.fullmatch(f"[0-9a-f]{{{len(now[SIGNS].iloc[0] or '')}}}")
    )
    rows, pairs = np.flatnonzero(is_whole), np.zeros(len(now), bool)
    if min(len(rows), now[SIGNS].count()) < _FEWEST_SCANS:
        return np.full(len(now), -1), pairs
    alike, everyone = likeness(now[SIGNS], then[SIGNS].iloc[rows]), np.arange(len(now))
    if then is now:
        alike[everyone, everyone] = 0
    first, spread = alike.argmax(axis=1), alike.std(axis=1)
    best, alike[everyone, first] = alike.max(axis=1), -1
    # A person's third scan, or a twin, is no stranger to compare with.
    kin = pd.factorize(then[GROUP].iloc[rows])[0]
    alike[(kin[first, None] == kin) & (kin >= 0)] = -1
    stands_out = best - alike.max(axis=1) > spread
    outcomes = then["observed"].to_numpy(float)[rows[[first, alike.argmax(axis=1)]]]
    near, far = np.abs(outcomes - now["observed"].to_numpy(float))
    # Within one cohort, both people of a pair tell the same.
    counted = stands_out & ((everyone < first) if then is now else True)
    gains = (_BY_SIGNAL * far - near)[counted & (near + far > 0)]
    ranks = stats.rankdata(np.abs(gains))  # Wilcoxon's signed-rank test
    is_shown = np.sign(gains) @ ranks > stats.norm.isf(_CHANCE_OF_PAIRS) * np.linalg.norm(ranks)
    is_shown |= scans_confirm(then["observed"], now["observed"].where(stands_out), rows[first])
    return rows[first], stands_out if is_shown else pairs


def scans_confirm(then: pd.Series, now: pd.Series, nearest: np.ndarray) -> bool:
    """Whether people's scans are most like those with the same name or value, beyond chance."""
    shared = now.isin(then.dropna()).to_numpy() & (nearest >= 0)
    hits = now[shared][then.to_numpy()[nearest[shared]] == now[shared].to_numpy()].nunique()
    expected = _IN_ORDER * now[shared].map(then.value_counts(normalize=True)).sum()
    return bool(hits and stats.poisson.sf(hits - 1, expected) < _CHANCE)


def by_name(then: pd.Series, now: pd.Series) -> pd.DataFrame:
    """Pair the mean outcomes of the names that two cohorts share."""
    means = [outcomes.groupby(level=0).mean() for outcomes in (then, now)]
    return pd.concat(means, axis=1, keys=["then", "now"], join="inner").dropna().sort_index()


def outcomes_confirm(pairs: pd.DataFrame, *, has_scans: bool) -> bool:
    """Outcomes that were measured again, or in a relative, still go with the earlier ones.

    So do those of two cohorts that both list their patients first. For a score, the steps from one
    name to the next tell those apart. Classes cannot, so they count only if no scans were compared.
    """
    are_equal = np.allclose(pairs["then"], pairs["now"], atol=0)
    if pairs.nunique().min() <= 2:
        return are_equal and not has_scans and len(pairs) >= _FEWEST_OF_CLASSES
    in_steps = pairs.diff().dropna()
    return are_equal or (p_of_order(pairs) < _CHANCE and p_of_order(in_steps) < _CHANCE_IN_ORDER)


def p_of_order(pairs: pd.DataFrame) -> float:
    """Test for a positive association. Spearman's p is far too small for a few people in order."""
    if pairs.nunique().min() < 2:
        return 1.0
    return float(stats.kendalltau(*pairs.T.to_numpy(), alternative="greater").pvalue)


def are_counted_off(then: pd.Series, now: pd.Series) -> bool:
    """Whether two cohorts share names as they would if each had numbered its own, and lost some."""
    digits = [each.dropna().str.replace(r"\D", "", regex=True).str[-15:] for each in (then, now)]
    old, new = (np.unique(each[each != ""].to_numpy(np.int64)) for each in digits)
    shared = now[now.isin(then.dropna())]
    if not (len(old) and len(new) and shared.str.fullmatch(NUMBERED).all()):
        return False
    old, new = old[old <= new.max()], new[new <= old.max()]
    steps = np.diff(np.union1d(old, new))
    span = 1 + np.minimum(steps // max(np.gcd.reduce(steps), 1), _LONGEST_GAP).sum()
    # The parts of one cohort share fewer numbers than chance would give them.
    p = stats.hypergeom.cdf(shared.nunique(), span, len(old), len(new))
    return bool(min(len(old), len(new)) > _LEAST_FILLED * span and p > _CHANCE_OF_FEWER)
