"""Find the people who trained a model among those who are meant to test it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from prognome.data.dataset import Dataset
from prognome.data.scan_checksums import scan_checksums
from prognome.errors import counted
from prognome.prediction.predictor import Predictor

CHECKSUMS = "scan_checksums"
TRAINED = "this person helped to train the model, and is not scored"
SEEM_THE_SAME = "These seem to be the people who trained the model"
UNCHECKED = (
    "prognome could not check that all these people are new, and anyone who helped to train the "
    "model makes it look better than it is. The check needs the model file to be in the results "
    "folder of its study, a run by prognome 0.5.0 or later, and ten or more values per person."
)
# How often two unrelated cohorts with the same ids may be taken for one.
_CHANCE, _CHANCE_IN_ORDER = 1e-4, 0.01
_FEWEST_OF_CLASSES = 10


@dataclass(frozen=True)
class Overlap:
    """Marks the people who trained the model, and holds what a reader must be told."""

    trained: np.ndarray
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def flagged(self, flags: pd.Series) -> list[str | None]:
        """Add to each person's flag whether they trained the model."""
        return [
            "; ".join(filter(None, [flag, TRAINED if trained else ""])) or None
            for flag, trained in zip(flags.astype(object).fillna(""), self.trained, strict=True)
        ]


def known_people(people: pd.DataFrame, predictions: pd.DataFrame, imputer: str) -> pd.DataFrame:
    """Return the outcome and checksums, by id, of those in a study's tables who train its model."""
    unused = "^left out|not used$" + ("" if imputer == "mean" else "|only under mean$")
    used = people[~people["role"].str.contains(unused)].set_index("participant_id")
    observed = predictions.groupby("participant_id")["observed"].first()
    return used.reindex(columns=[CHECKSUMS]).join(observed)


def with_local_people(model: Predictor, people: Dataset, observed: np.ndarray) -> pd.DataFrame:
    """Add to a model's known people those who have an outcome to recalibrate it with."""
    local = pd.DataFrame({CHECKSUMS: scan_checksums(people), "observed": observed}, people.ids)
    return pd.concat([model.known_people, local.dropna(subset="observed")])


def find_overlap(model: Predictor, people: Dataset, observed: np.ndarray) -> Overlap:
    """Recognise people by an identical scan, or by their id if the outcomes confirm the ids.

    An id alone proves nothing, because most studies have a sub-01.
    """
    trained, known, notes = np.zeros(len(observed), bool), model.known_people, []
    n_local = model.recalibration.n_people if model.recalibration else 0
    has_scans = known is not None and known[CHECKSUMS].notna().mean() > 0.5
    if known is None or len(known) < model.record.n_trained + n_local or not has_scans:
        notes.append(UNCHECKED)
    if known is not None:
        seen = {each for text in known[CHECKSUMS].dropna() for each in text.split()}
        trained |= [not seen.isdisjoint((text or "").split()) for text in scan_checksums(people)]
        has_known_id = np.isin(people.ids, known.index) & ~trained
        now = pd.Series(observed, people.ids)
        if _ids_name_the_same_people(known["observed"], now, has_scans=has_scans):
            trained |= has_known_id
        elif count := has_known_id.sum():
            notes.append(
                f"The training study also used the id of {counted(count, 'person')} "
                "here. That alone does not show that they are the same, so they count as new. "
                "If they are the same, list them in 'exclude' under [participants]."
            )
    warnings = [*_left_out(trained), *_same_means(model, people.X[~trained])]
    return Overlap(trained, tuple(warnings), tuple(notes))


def _ids_name_the_same_people(then: pd.Series, now: pd.Series, *, has_scans: bool) -> bool:
    """Outcomes that were measured again, or corrected, still go with the earlier ones.

    So do those of two cohorts that both list their patients first. For a score, the steps from one
    id to the next tell those apart. Classes cannot, so they count only if no scans were compared.
    """
    pairs = then.to_frame("then").join(now.rename("now"), how="inner").dropna().sort_index()
    are_equal = np.allclose(pairs["then"], pairs["now"], atol=0)
    if pairs.nunique().min() <= 2:
        return are_equal and not has_scans and len(pairs) >= _FEWEST_OF_CLASSES
    return are_equal or (_p(pairs) < _CHANCE and _p(pairs.diff().dropna()) < _CHANCE_IN_ORDER)


def _p(pairs: pd.DataFrame) -> float:
    # Spearman's p is far too small for a few people in the same order.
    return float(stats.kendalltau(*pairs.T.to_numpy(), alternative="greater").pvalue)


def _left_out(trained: np.ndarray) -> list[str]:
    if not (count := trained.sum()):
        return []
    finding = (
        f"Of these {len(trained):,} people, {counted(count, verb='was')} left out of every score "
        "and test, because they helped to train the model."
    )
    if trained.all():
        finding = "Everyone here helped to train the model, so its accuracy was not scored."
    return [
        f"{finding} A model predicts its own training people far too well. They were recognised by "
        "identical data, or by their ids and outcomes. If they are other people, change their "
        "ids."
    ]


def _same_means(model: Predictor, X: np.ndarray) -> list[str]:
    """Notice the whole training cohort, which takes nothing but the model file."""
    tasks = zip(model.sampled(X), model.scatters, strict=False)
    if not any(scatter.is_too_close(scans, average) for (_, scans, average), scatter in tasks):
        return []
    return [
        f"{SEEM_THE_SAME}, because their features have almost exactly the same means. If so, the "
        "scores are far too good: report those of 'prognome run' instead. Ignore this warning if "
        "they are other people, whose features were centred within each cohort."
    ]
