"""Read a study file of new people as a saved model needs them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from prognome.data.dataset import Dataset
from prognome.engine.problem import MIN_TESTED
from prognome.engine.references import MEAN
from prognome.engine.roles import with_roles
from prognome.errors import InputError, listed
from prognome.prediction import recalibration
from prognome.prediction.matching import require_tasks
from prognome.prediction.predict import predict
from prognome.prediction.predictor import Predictor
from prognome.prediction.result import Prediction
from prognome.prediction.validation import MIN_SCORED
from prognome.readers.files import Inputs, recording
from prognome.readers.roster import Roster, assemble
from prognome.readers.tables.columns import Columns
from prognome.stats.conformal import DEFAULT_LEVEL, position
from prognome.study.brain_sources import read_tasks
from prognome.study.load import columns_named, read_participants
from prognome.study.preflight import checked_new_people
from prognome.study.schema import StudyFile
from prognome.targets.base import Keys, Target, names
from prognome.targets.catalogue import refuse_other_scale
from prognome.text.notes import Note

# This share of normal values lies within one SD of their mean.
_WITHIN_ONE_SD = 0.68
# Another cohort can lie a training SD or two away, or cover a narrow band, such as ages 8 to 12.
# So many times as far, or as narrow, is more likely another measure.
FAR, NARROW = 3, 10


@dataclass(frozen=True, eq=False)
class NewPeople:
    """People to predict. Their table has the model's names for its columns.

    Attributes
    ----------
    title : str
    file : StudyFile
    dataset : Dataset
    inputs : Inputs
    renamed : tuple of str
        The columns that ``[target]`` puts in the place of the model's own.
    other_scale : str, optional
        Why those were not taken as the outcome, but as a related measure.
    """

    title: str
    file: StudyFile
    dataset: Dataset
    inputs: Inputs
    renamed: tuple[str, ...] = ()
    other_scale: str | None = None

    def predict(
        self, model: Predictor, *, level: float = DEFAULT_LEVEL, recalibrate: bool = False
    ) -> Prediction:
        """Do the work of ``prognome predict``."""
        if self.other_scale and recalibrate:
            raise InputError(self.other_scale)
        related = [*_related(self.file), *(self.renamed if self.other_scale else ())]
        apply = recalibration.recalibrate if recalibrate else predict
        result = apply(
            model,
            self.dataset,
            level=level,
            related=related,
            design=self.file.design_for_new_people(),
            independent=self.file.participants.independent,
        )
        warnings = (*self._doubts(result), *result.warnings)
        return replace(result, warnings=warnings, stand_ins=self.renamed)

    def _doubts(self, result: Prediction) -> list[str]:
        if self.other_scale:
            return [Note("only_a_correlation", why=self.other_scale)]
        if self.renamed and len(result.scores):
            r2 = result.scores.loc[result.scores["metric"] == "r2", "value"]
            if r2.iloc[0] < 0:
                return [Note("renamed_outcome", titles=self.renamed)]
        return []


def load_new_people(path: str | Path, model: Predictor) -> NewPeople:
    """Read a study's people and scans. ``[target]`` may be left out, and so may its columns."""
    path = Path(path)
    with recording(path.parent) as inputs:
        file = checked_new_people(path)
        dataset = _read_dataset(file, path.parent, model)
    in_study = _names_in_study(file, model.outcome)
    renamed = [title for name, title in in_study.items() if title != name]
    is_vouched_for = set(renamed) & set(file.participants.accept_extremes)
    why = _other_scale(model, dataset, renamed) if renamed and not is_vouched_for else None
    if why:
        if len(in_study) > 1 or dataset.table[renamed[0]].count() < MIN_TESTED:
            raise InputError(why)
        note = Note("outcome_not_taken", title=renamed[0])
        table = dataset.table.drop(columns=list(in_study))
        dataset = replace(dataset, table=table, notes=(*dataset.notes, note))
    return NewPeople(file.title or path.stem, file, dataset, inputs, tuple(renamed), why)


def _related(file: StudyFile) -> tuple[str, ...]:
    return names(file.target.related or ()) if file.target else ()


def _read_dataset(file: StudyFile, folder: Path, model: Predictor) -> Dataset:
    outcome, numbers = model.outcome, model.numbers
    section, in_study = file.participants, _names_in_study(file, outcome)
    labels = [name for name in model.columns if name not in numbers]
    needed = {name: in_study.get(name, name) for name in [*numbers, *labels]}
    sites = {model.sites.column: section.site or model.sites.column} if model.sites else {}
    needed |= {name: title for name, title in sites.items() if name in needed}
    design, related = file.design_for_new_people(), _related(file)
    of_tests = [*related, *design.confounds, *design.predictors, *design.strata]
    groups = list(filter(None, [model.record.group]))  # read even if this study does not name it
    wanted = Columns([*in_study.values(), *needed.values(), *sites.values(), *of_tests, *groups])
    participants = read_participants(file, folder, wanted)
    if lacking := [name for name in needed.values() if not participants.has(name)]:
        raise InputError(f"The model needs each person's {listed(lacking)}, which the table lacks.")
    # A column that the user has named anew must be there.
    present = {
        name: title
        for name, title in (in_study | sites).items()
        if participants.has(title) or title != name
    }
    if not related:  # a prediction needs none of these, and a validation can do without its test
        has_outcome = outcome.outcome_columns[0] in present
        of_tests = [name for name in of_tests if has_outcome and participants.has(name)]
    if isinstance(missing := section.missing, dict):  # the outcome's columns may be absent
        absent = [name for name in in_study.values() if not participants.has(name)]
        missing = {name: codes for name, codes in missing.items() if name not in absent}
    columns = Columns(
        scores=[
            *(needed[name] for name in numbers),
            *(present[name] for name in in_study if name in present and name in outcome.amounts),
            *(name for name in design.quantities if name in of_tests and name not in labels),
        ],
        labels=[
            *(needed[name] for name in labels),
            *present.values(),
            *filter(None, [section.group]),
            *filter(participants.has, groups),
            *(name for name in design.strata if name in of_tests),
        ],
        either=[*design.subgroups, *of_tests],
        missing=missing,
        not_missing=section.not_missing,
        categories=[
            *design.categories,
            *(name for name in design.subgroups if name not in of_tests),
        ],
    )
    if model.predictors and file.brain:
        raise InputError(
            f"The model uses only {listed(model.predictors.predictors)} of the participants' "
            f"table. Take [brain.{next(iter(file.brain))}] out of the study file."
        )
    participants.require(columns_named(section, columns))
    tasks = read_tasks(file, folder, participants, model.spaces)
    if not model.predictors:
        require_tasks(list(tasks), list(model.spaces) or list(tasks)[:1])
    stand_ins = model.spaces if len(tasks) > 1 else {}
    roster = Roster.of(participants, tasks, list(map(str, section.exclude)), stand_ins)
    dataset = assemble(roster.meeting(section.rules, columns, section.group), columns, stand_ins)
    found = [name for name in in_study if name in present]
    if found and outcome.codes and (lacking := [n for n in in_study if n not in present]):
        note = Note("outcome_in_part", found=found, lacking=lacking)
        dataset = replace(dataset, notes=(*dataset.notes, note))
    renamed = {name: dataset.table[title] for name, title in present.items()}
    return with_roles(replace(dataset, table=dataset.table.assign(**renamed)), design)


def _keys_of(file: StudyFile, outcome: Target) -> Keys:
    """Find the model's outcome, if the study file lists several."""
    listed_keys = file.outcome_keys
    for keys in listed_keys:
        named = keys["measure"], keys["after"], keys["time"]
        if len(listed_keys) == 1 or outcome.outcome_columns[0] in named:
            refuse_other_scale(outcome, keys)
            return keys
    raise InputError(
        f"The model predicts {outcome.label}, which is not among the outcomes of [target]. Name "
        "just the one that stands for it."
    )


def _names_in_study(file: StudyFile, outcome: Target) -> dict[str, str]:
    """Say which of the study's columns stands for each of the outcome's."""
    titles = columns = outcome.outcome_columns
    if (target := file.target) and (
        target.measure or target.latent or target.before or target.time
    ):
        titles = list(filter(None, outcome.columns_in(_keys_of(file, outcome))))
    if len(titles) != len(columns):
        raise InputError(
            f"The model predicts {outcome.label}, and [target] names another kind of outcome. "
            "To test the model against another measure, name that under 'related'."
        )
    pairs = dict(zip(columns, titles, strict=True))
    if any(pairs[name] != name for name in set(titles) & set(columns)):
        raise InputError(
            f"The model predicts {outcome.label}; [target] has those scores in other places."
        )
    return pairs


def _other_scale(model: Predictor, people: Dataset, titles: list[str]) -> str | None:
    """Say how the columns that stand for the outcome are plainly on another scale, if they are."""
    outcome = model.outcome
    if outcome.codes or not set(outcome.outcome_columns) <= set(people.table):
        return None
    values = outcome.observed(people)[0]
    if len(values := values[~np.isnan(values)]) < MIN_SCORED:
        return None
    mean, sd = model.means[0], model.margins[MEAN][0, position(_WITHIN_ONE_SD)]
    is_far = np.quantile(np.abs(values - mean), _WITHIN_ONE_SD) > FAR * sd
    if not (is_far or (len(values) >= NARROW and NARROW * values.std() < sd)):
        return None
    here, trained = (values.mean(), values.std(ddof=1)), (mean, sd)
    return Note("outcome_scale", titles=titles, label=outcome.label, here=here, trained=trained)
