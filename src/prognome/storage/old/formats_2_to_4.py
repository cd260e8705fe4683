"""Bring the parts of a model or a result of format 2, 3 or 4 up to date, in place."""

import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prognome.engine.references import MEAN
from prognome.results.records import Participation
from prognome.text.notes import Note

_PARTS = {
    "^tested$": Participation.TESTED,
    "^left out": Participation.LEFT_OUT,
    "not used$": Participation.UNUSED,
    "only under mean$": Participation.UNDER_MEAN,
}
# The notes and warnings on new people that anything depends on. A group holds the count of people.
_LEFT_OUT = r"(?:Everyone here|Of these \S+ people, (\S+) \w+ left out of every .*? they)"
_NOT_NEW = {
    "trained_the_model": f"{_LEFT_OUT} helped to train",
    "related_to_training": f"{_LEFT_OUT} had a relative",
}
_CODES = _NOT_NEW | {
    "people_flagged": r"([\d,]+) (?:of \d+ )?(?:person is|people are) flagged as",
    "same_means_as_training": "These seem to be the people who trained the model()",
    "assumed_independent": "prognome could not check (?!.*nothing was scored)()",
}
_STARTS = {
    "Nothing was adjusted for": "unadjusted",
    "The confidence intervals allow for which": "simulation_caveat",
}
Parts = dict[str, Any]


def migrated_result(rest: Parts) -> Parts:
    """Reference models were called comparators."""
    if setup := rest.get("setup"):
        setup["references"] = setup.pop("comparators")
        setup["references"]["covariate_model"] = setup["references"].pop("rival")
    if verdict := rest.get("verdict"):
        verdict["remarks"] = list(map(coded, verdict["remarks"]))
    rest["notes"] = list(map(coded, rest["notes"]))
    if model := rest.get("model"):
        migrated_model(model)
        _code_prediction(rest)
    return rest


def coded(text: str) -> str:
    """Give a remark or a note its code, if a report depends on that."""
    found = [code for start, code in _STARTS.items() if text.startswith(start)]
    return Note.stored(text, found) if found else text


def _code_prediction(rest: Parts) -> None:
    """Give sentences their codes, and read how many people they are about."""
    counts = {}
    for texts, (code, pattern) in product([rest["warnings"], rest["notes"]], _CODES.items()):
        for place, text in enumerate(texts):
            if found := re.match(pattern, text):
                texts[place] = Note.stored(text, [code])
                counts[code] = int(found[1].replace(",", "")) if found[1] else None
    rest["n_unusual"] = counts.get("people_flagged", 0)
    rest["not_new"] = {code: counts[code] for code in _NOT_NEW if code in counts}


def migrated_model(model: Parts) -> Parts:
    """Classes and criteria also had curves of their own kinds."""
    model["covariate_model"], trial = model.pop("rival"), model.get("trial")
    for output in [*model["outputs"], *(trial["outputs"] if trial else ())]:
        output["references"] = output.pop("comparators")
    first, of_criteria = model["outputs"][0], model.pop("chance_curves", {})
    names = [model["record"]["model"], *first["references"]]
    model["curves"] = curves(names, first["mean"], model["curves"])
    model["curves"] |= {name: _whole(each, n_terms=2) for name, each in of_criteria.items()}
    if trial:
        of_criteria, of_class = trial.pop("chance_curves"), trial.pop("class_curves", None)
        trial["curves"] = _whole(of_criteria, n_terms=2) if of_class is None else of_class[:, None]
    return model


def curves(names: list[str], mean: float, of_class: dict[str, list[float]]) -> Parts:
    """Apply a class's curves to the score itself. They took its lead over the mean."""
    if not of_class:
        return dict.fromkeys([*names, MEAN], np.empty(0))
    found = {name: _whole([curve], n_terms=1) for name, curve in of_class.items()}
    for curve in found.values():
        curve[:, 0] -= curve[:, 1] * mean
    return found | {MEAN: np.array([[0, 0, mean, 0]])}


def _whole(curves: ArrayLike, n_terms: int) -> np.ndarray:
    """Before format 4, and after a recalibration, the regression had all the weight."""
    curves = np.array(curves, dtype=float)
    if curves.shape[-1] != 1 + n_terms:
        return curves
    return np.concatenate([curves, np.broadcast_to([0, 1], (*curves.shape[:-1], 2))], axis=-1)


def with_parts(people: pd.DataFrame) -> pd.DataFrame:
    """Read each person's part from their role, if the table has only that."""
    if "part" in people:
        return people
    found = [people["role"].str.contains(pattern) for pattern in _PARTS]
    parts = np.select(found, list(map(str, _PARTS.values())), str(Participation.TRAINS))
    return people.assign(part=pd.Series(parts, people.index, "str"))
