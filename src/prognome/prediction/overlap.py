"""Find the people who trained a model, and their relatives, among those who are to test it."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset, level_text
from prognome.data.marks import CHECKSUMS, GROUP, MARKS, PERSON
from prognome.data.people import ID, WITHOUT_SESSION, is_person_title
from prognome.errors import counted
from prognome.prediction import recognition
from prognome.prediction.predictor import Predictor
from prognome.prediction.recognition import described
from prognome.results.records import ALPHA, Participation

TRAINED = "this person helped to train the model, and is not scored"
RELATIVE = "this person seems to be related to one who trained the model, and is not scored"
# The column of groups that is made up for new people who appear twice.
SAME_PERSON = "the person"
SEEM_THE_SAME = "These seem to be the people who trained the model"
UNCHECKED = "prognome could not check that all these people are new"
_NO_CHANCE = "and not as if each study had simply numbered its own"


@dataclass(frozen=True)
class Overlap:
    """Marks the people who are not new, and holds what a reader must be told.

    ``trained`` includes the ``relatives``. If ``withheld`` gives a reason, nobody may be scored.
    """

    trained: np.ndarray
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    relatives: np.ndarray = field(default_factory=lambda: np.array(False))
    withheld: str | None = None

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
    then, search = model.known_people, _Search(len(observed))
    if then is None:
        search.doubts.append(
            "the model file names nobody, and it is not in the results folder of its study (beside "
            "people.tsv, predictions.tsv and scores.tsv)"
        )
    else:
        n_local = model.recalibration.n_people if model.recalibration else 0
        if len(then) < model.record.n_trained + n_local:
            search.doubts.append("a recalibrated model knows only its local people")
        now = described(people, observed, _group_column(model, people, group))
        nearest, _ = recognition.neighbours(then, now)
        search.same_people(then, now, nearest)
        # Both studies chose their people from one table.
        is_one_cohort = then.index.isin([*people.excluded, *now.index[search.same]]).all()
        title = _kinship_title(model)
        grouped = then if title == model.record.group else then.assign(**{GROUP: None})
        search.same_groups(grouped, now, nearest, title, is_one_cohort=is_one_cohort)
        search.paired_scans(then, now)
    left_out, notes, withheld = search.same | search.kin, search.notes, None
    if search.doubts and not left_out.all():
        why = f"{UNCHECKED}, because {search.doubts[0]}."
        if independent:
            notes.append(f"{why} The results rest on the statement that they are independent.")
        else:
            withheld = (
                f"{why} Anyone who trained the model, or is related to someone who did, makes it "
                "look better than it is. So nothing was scored, tested or recalibrated. List such "
                "people in 'exclude'. If there is nobody like that here, add the line "
                "independent = true under [participants] in the study file, and run again with "
                "--overwrite. In Python, pass independent=True."
            )
    warnings = [*_left_out(search.same, search.kin), *_same_means(model, people.X[~left_out])]
    return Overlap(
        left_out, (*filter(None, [withheld]), *warnings), tuple(notes), search.kin, withheld
    )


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

    def __init__(self, count: int) -> None:
        self.same, self.kin = np.zeros((2, count), bool)
        self.doubts, self.notes = list[str](), list[str]()

    def same_people(self, then: pd.DataFrame, now: pd.DataFrame, nearest: np.ndarray) -> None:
        """Go by an identical scan, or by the id if the scans or the outcomes confirm the ids.

        An id alone proves nothing, because most studies have a sub-01.
        """
        self.same |= recognition.same_scans(then, now) >= 0
        if not (has_scans := then[CHECKSUMS].notna().mean() > 0.5):
            self.doubts.append(
                "its study kept no checksums of people's data, which takes prognome 0.5.0 or later "
                "and ten or more values per person"
            )
        (old_ids, new_ids), is_plain = recognition.persons(then, now)
        unsettled = []
        for old, new in product([old_ids, then[PERSON]], [new_ids, now[PERSON]]):
            names = [each.astype("str").str.casefold() for each in (old, new)]
            shared = names[1].isin(names[0].dropna()).to_numpy()
            if _are_confirmed(then, now, names, nearest, has_scans=has_scans):
                self.same |= shared
            else:
                unsettled.append((shared, names, is_plain and old is old_ids and new is new_ids))
        namesakes = np.zeros(len(now), bool)
        for shared, names, may_be_visits in unsettled:
            if not (rest := shared & ~self.same).any():
                continue
            if may_be_visits and now.index[rest].isin(then.index).mean() < 0.5:
                self.doubts.append("some ids differ from training ids only in the session or run")
            elif (nearest < 0).all():
                self.doubts.append(
                    "the training study used some of the same ids, and there are too few features "
                    "or people to tell by their data whether they are the same people"
                )
            elif not recognition.are_counted_off(*names):
                self.doubts.append(f"the training study used some of the same ids, {_NO_CHANCE}")
            namesakes |= rest
        if count := namesakes.sum():
            self.notes.append(
                f"The training study also used the id of {counted(count, 'person')} "
                "here. That alone does not show that they are the same, so they count as new. "
                "If they are the same, list them in 'exclude' under [participants]."
            )

    def same_groups(
        self,
        then: pd.DataFrame,
        now: pd.DataFrame,
        nearest: np.ndarray,
        title: str | None,
        *,
        is_one_cohort: bool,
    ) -> None:
        """Go by the name of the group. A mere number proves nothing unless it is confirmed."""
        old, new = (each[GROUP].astype("str").str.casefold() for each in (then, now))
        self.kin |= new.isin(new[self.same].dropna()).to_numpy() & ~self.same
        if old.isna().any() and (title or (is_one_cohort and new.notna().any())):
            self.doubts.append(
                "the results folder does not hold the training people's groups (for that, run the "
                "model's study again, with 'group')"
            )
        elif title and new[~self.same].isna().any():
            self.doubts.append(
                f"the model's study had groups in '{title}', which are not given for everyone here "
                "(add that column, or name its new title in 'group')"
            )
        shared = new.isin(old.dropna()).to_numpy() & ~self.same & ~self.kin
        if not shared.any():
            return
        if is_one_cohort or _are_confirmed(then, now, [old, new], nearest, has_scans=True):
            self.kin |= shared
            return
        self.kin |= shared & ~new.str.fullmatch(recognition.NUMBERED).to_numpy(bool)
        if not (shared := shared & ~self.kin).any():
            return
        if not recognition.are_counted_off(old, new):
            self.doubts.append(f"the training study used some of the same groups, {_NO_CHANCE}")
        elif recognition.p_of_order(_outcomes_by(then, now, [old, new])) < ALPHA:
            self.doubts.append(
                "both studies number their groups alike, and groups with the same number have "
                "somewhat similar outcomes"
            )
        else:
            self.notes.append(
                "The training study also used the group number of "
                f"{counted(shared.sum(), 'person')} here. Neither their data nor their outcomes "
                "suggest relatives, so they count as new. If they are relatives, list them in "
                "'exclude' under [participants]."
            )

    def paired_scans(self, then: pd.DataFrame, now: pd.DataFrame) -> None:
        """Leave out the second scans and the twins that no name gave away."""
        rest = ~self.same & ~self.kin
        if rest.any() and (pairs := recognition.neighbours(then, now[rest])[1]).any():
            self.kin[rest] = pairs
            self.doubts.append(
                "many scans pair off with a training scan that has a similar outcome, as second "
                "scans and twins do, and not every such pair can be found"
            )


def _outcomes_by(then: pd.DataFrame, now: pd.DataFrame, names: list[pd.Series]) -> pd.DataFrame:
    old, new = names
    return recognition.by_name(then["observed"].set_axis(old), now["observed"].set_axis(new))


def _are_confirmed(
    then: pd.DataFrame,
    now: pd.DataFrame,
    names: list[pd.Series],
    nearest: np.ndarray,
    *,
    has_scans: bool,
) -> bool:
    """Whether namesakes have like outcomes or like scans."""
    pairs, (old, new) = _outcomes_by(then, now, names), names
    by_outcomes = recognition.outcomes_confirm(pairs, has_scans=has_scans)
    return by_outcomes or recognition.scans_confirm(old, new, nearest)


def _left_out(same: np.ndarray, kin: np.ndarray) -> list[str]:
    reasons = {
        "helped to train the model": (
            same,
            "A model predicts its own training people far too well. They were recognised by "
            "identical data, or by their ids together with their data or outcomes. If they are "
            "other people, change their ids.",
        ),
        "had a relative, or a second record, among the training people": (
            kin,
            "A model predicts such people too well. They were recognised by their group, such as "
            "their family, or by very similar data. If the two studies only happen to use the "
            "same names for their groups, rename the groups here.",
        ),
    }
    return [
        f"Everyone here {what}, so accuracy was not scored. {why}"
        if who.all()
        else f"Of these {len(who):,} people, {counted(who.sum(), verb='was')} left out of every "
        f"score and test, because they {what}. {why}"
        for what, (who, why) in reasons.items()
        if who.any()
    ]


def _same_means(model: Predictor, X: np.ndarray) -> list[str]:
    """Notice the whole training cohort, which takes nothing but the model file."""
    tasks = zip(model.sampled(X), model.scatters, strict=False)
    if not any(scatter.is_too_close(scans, average) for (_, scans, average), scatter in tasks):
        return []
    return [
        f"{SEEM_THE_SAME}, because their features have almost exactly the same means. If so, any "
        "scores are far too good: report those of 'prognome run' instead. Ignore this warning if "
        "they are other people, whose features were centred within each cohort."
    ]
