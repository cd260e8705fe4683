"""Find the people who trained a model, and their relatives, among those who are to test it.

``then`` and ``now`` are tables of people by id, with the columns of :func:`described`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from prognome.data.dataset import Dataset, level_text
from prognome.data.marks import CHECKSUMS, GROUP, MARKS, PERSON, SIGNS, likeness, marks
from prognome.data.people import ID, WITHOUT_SESSION, is_person_title, people_in
from prognome.prediction.predictor import Predictor
from prognome.results.records import ALPHA, Participation
from prognome.text.notes import Note

TRAINED = "this person helped to train the model, and is not scored"
RELATIVE = "this person seems to be related to one who trained the model, and is not scored"
# The column of groups that is made up for new people who appear twice.
SAME_PERSON = "the person"
# How often two unrelated cohorts may be taken for one.
_CHANCE, _CHANCE_IN_ORDER, _CHANCE_OF_PAIRS = 1e-4, 0.01, 1e-3
_FEWEST_OF_CLASSES, _FEWEST_SCANS = 10, 5
# Cohorts that are both sorted by class or site pair off their namesakes more often than chance.
_IN_ORDER = 5
# If the scans predict the outcome, the nearest scan's is a little nearer than the runner-up's.
_BY_SIGNAL = 0.85
# Names that two studies may well share: a letter, or a number after that of a site or a wave.
NUMBERED = r".|\D*(?:\d{1,4}\D+){0,2}\d+\D*"
# A study that counts off its people keeps this share of the numbers. A longer step starts anew.
_LEAST_FILLED, _LONGEST_STEP, _CHANCE_OF_FEWER = 0.25, 10, 1e-3


@dataclass(frozen=True)
class Overlap:
    """Marks the people who are not new, and holds what a reader must be told.

    ``trained`` includes the ``relatives``. If ``withheld`` gives a reason, nobody may be scored.
    ``counts`` says how many people each warning on them is about, by its code.
    """

    trained: np.ndarray
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    relatives: np.ndarray = field(default_factory=lambda: np.array(False))
    withheld: str | None = None
    counts: dict[str, int | None] = field(default_factory=dict)

    def flagged(self, flags: pd.Series) -> list[str | None]:
        """Add to each person's flag why they are not new."""
        reasons = np.select([self.relatives, self.trained], [RELATIVE, TRAINED], "").tolist()
        return [
            "; ".join(filter(None, pair)) or None
            for pair in zip(flags.astype(object).fillna(""), reasons, strict=True)
        ]


def known_people(people: pd.DataFrame, predictions: pd.DataFrame, imputer: str) -> pd.DataFrame:
    """Describe, by id, those in a study's tables who train its model."""
    trains = [
        Participation.TESTED,
        Participation.TRAINS,
        *([Participation.UNDER_MEAN] if imputer == "mean" else []),
    ]
    used = people[people["part"].isin(trains)].set_index("participant_id")
    observed = predictions.groupby("participant_id")["observed"].first()
    return used.reindex(columns=MARKS).join(observed)


def with_local_people(
    model: Predictor, people: Dataset, observed: np.ndarray, group: str | None
) -> pd.DataFrame:
    """Add to a model's known people those who have an outcome to recalibrate it with."""
    local = described(people, observed, _group_column(model, people, group))
    return pd.concat([model.known_people, local.dropna(subset="observed")])


def find_overlap(
    model: Predictor,
    people: Dataset,
    observed: np.ndarray,
    group: str | None = None,
    *,
    independent: bool = False,
) -> Overlap:
    """Make every check that can be made. ``independent`` answers only for those that cannot."""
    search = _Search(model, people, observed, group)
    left_out, notes, withheld = search.same | search.kin, search.notes, None
    if search.doubts and not left_out.all():
        why = Note("newness_unchecked", doubt=search.doubts[0])
        if independent:
            notes.append(Note("assumed_independent", why=why))
        else:
            withheld = Note("scores_withheld", why=why)
    found = {"trained_the_model": search.same, "related_to_training": search.kin}
    counts: dict[str, int | None] = {code: int(w.sum()) for code, w in found.items() if w.any()}
    warnings = [withheld] if withheld else []
    warnings += [Note(code, count=count, total=len(observed)) for code, count in counts.items()]
    if _has_same_means(model, people.X[~left_out]):
        warnings.append(Note("same_means_as_training"))
    return Overlap(left_out, tuple(warnings), tuple(notes), search.kin, withheld, counts)


def _kinship_title(model: Predictor) -> str | None:
    """Return the title of the training groups, unless they say no more than the ids do."""
    title, then = model.record.group, model.known_people
    if title and then is not None and is_person_title(title):
        title = None if then[GROUP].tolist() == [*map(level_text, then.index)] else title
    return None if title in (ID, WITHOUT_SESSION) else title


def _group_column(model: Predictor, people: Dataset, group: str | None) -> str | None:
    """Prefer the column that the model's study used, whether or not this study names it."""
    if not (title := _kinship_title(model)):
        return None if group in (SAME_PERSON, ID, WITHOUT_SESSION) else group
    if title in (*people.table, people.table.index.name):
        return title
    return None if group == SAME_PERSON else group


class _Search:
    """Gathers who trained the model, who is related to them, and what could not be settled."""

    def __init__(
        self, model: Predictor, people: Dataset, observed: np.ndarray, group: str | None
    ) -> None:
        self.same, self.kin = np.zeros((2, len(observed)), bool)
        self.doubts, self.notes = list[str](), list[str]()
        if model.known_people is None:
            self.doubts.append(Note("model_names_nobody"))
            return
        self._then = model.known_people
        self._now = described(people, observed, _group_column(model, people, group))
        self._nearest, _ = neighbours(self._then, self._now)
        n_local = model.recalibration.n_people if model.recalibration else 0
        if len(self._then) < model.record.n_trained + n_local:
            self.doubts.append(Note("knows_only_local"))
        self._same_people()
        self._same_groups(model, people)
        self._paired_scans()

    def _same_people(self) -> None:
        """Go by an identical scan, or by the id if the scans or the outcomes confirm the ids.

        An id alone proves nothing, because most studies have a sub-01.
        """
        then, now = self._then, self._now
        self.same |= same_scans(then, now) >= 0
        if not (has_scans := then[CHECKSUMS].notna().mean() > 0.5):
            self.doubts.append(Note("study_kept_no_checksums"))
        (old_ids, new_ids), is_plain = persons(then, now)
        unsettled = []
        for old, new in product([old_ids, then[PERSON]], [new_ids, now[PERSON]]):
            names = [each.astype("str").str.casefold() for each in (old, new)]
            shared = names[1].isin(names[0].dropna()).to_numpy()
            if self._are_confirmed(*names, has_scans=has_scans):
                self.same |= shared
            else:
                unsettled.append((shared, names, is_plain and old is old_ids and new is new_ids))
        namesakes = np.zeros(len(now), bool)
        for shared, names, may_be_visits in unsettled:
            if not (rest := shared & ~self.same).any():
                continue
            if may_be_visits and now.index[rest].isin(then.index).mean() < 0.5:
                self.doubts.append(Note("ids_differ_in_session"))
            elif (self._nearest < 0).all():
                self.doubts.append(Note("same_ids_too_little_data"))
            elif not are_counted_off(*names):
                self.doubts.append(Note("names_not_counted_off", names="ids"))
            namesakes |= rest
        if count := namesakes.sum():
            self.notes.append(Note("same_ids_count_as_new", count=count))

    def _same_groups(self, model: Predictor, people: Dataset) -> None:
        """Go by the name of the group. A mere number proves nothing unless it is confirmed."""
        then, now, title = self._then, self._now, _kinship_title(model)
        # Both studies chose their people from one table.
        is_one_cohort = then.index.isin([*people.excluded, *now.index[self.same]]).all()
        if title != model.record.group:
            then = then.assign(**{GROUP: None})
        old, new = (each[GROUP].astype("str").str.casefold() for each in (then, now))
        self.kin |= new.isin(new[self.same].dropna()).to_numpy() & ~self.same
        if old.isna().any() and (title or (is_one_cohort and new.notna().any())):
            self.doubts.append(Note("training_groups_unknown"))
        elif title and new[~self.same].isna().any():
            self.doubts.append(Note("new_groups_unknown", title=title))
        shared = new.isin(old.dropna()).to_numpy() & ~self.same & ~self.kin
        if not shared.any():
            return
        if is_one_cohort or self._are_confirmed(old, new, has_scans=True):
            self.kin |= shared
            return
        self.kin |= shared & ~new.str.fullmatch(NUMBERED).to_numpy(bool)
        if not (shared := shared & ~self.kin).any():
            return
        if not are_counted_off(old, new):
            self.doubts.append(Note("names_not_counted_off", names="groups"))
        elif p_of_order(self._outcomes_by(old, new)) < ALPHA:
            self.doubts.append(Note("numbered_groups_alike"))
        else:
            self.notes.append(Note("same_groups_count_as_new", count=shared.sum()))

    def _paired_scans(self) -> None:
        """Leave out the second scans and the twins that no name gave away."""
        rest = ~self.same & ~self.kin
        if rest.any() and (pairs := neighbours(self._then, self._now[rest])[1]).any():
            self.kin[rest] = pairs
            self.doubts.append(Note("scans_pair_off"))

    def _outcomes_by(self, old: pd.Series, new: pd.Series) -> pd.DataFrame:
        """Pair the mean outcomes of the names that the two cohorts share."""
        then = self._then["observed"].groupby(old.to_numpy()).mean()
        now = self._now["observed"].groupby(new.to_numpy()).mean()
        return pd.DataFrame({"then": then, "now": now}).dropna().sort_index()

    def _are_confirmed(self, old: pd.Series, new: pd.Series, *, has_scans: bool) -> bool:
        """Whether namesakes have like outcomes or like scans."""
        by_outcomes = outcomes_confirm(self._outcomes_by(old, new), has_scans=has_scans)
        return by_outcomes or scans_confirm(old, new, self._nearest)


def _has_same_means(model: Predictor, X: np.ndarray) -> bool:
    """Notice the whole training cohort, which takes nothing but the model file."""
    tasks = zip(model.sampled(X), model.scatters, strict=False)
    return any(scatter.is_too_close(scans, average) for (_, scans, average), scatter in tasks)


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
    span = 1 + np.minimum(steps // max(np.gcd.reduce(steps), 1), _LONGEST_STEP).sum()
    # The parts of one cohort share fewer numbers than chance would give them.
    p = stats.hypergeom.cdf(shared.nunique(), span, len(old), len(new))
    return bool(min(len(old), len(new)) > _LEAST_FILLED * span and p > _CHANCE_OF_FEWER)
