"""Complete a design with the roles that a study file gave to a dataset's columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from prognome.data.dataset import Dataset
from prognome.engine.design import ROLES, Design
from prognome.errors import InputError, joined
from prognome.text.notes import Note

_ONE_COLUMN = ("site", "group", "permute_within")
_COVARIATES = ("confounds", "predictors")
# These describe single columns, so a design adds to them and does not replace them.
_DESCRIPTIONS = ("categories", "quantities", "accept_extremes")
# These settings go wherever another one goes.
_FOLLOWS = {"control": "arm", "treatment": "arm", "harmonise": "site"}
FOR_NEW_PEOPLE = (*_ONE_COLUMN, *_COVARIATES, "subgroups", *_DESCRIPTIONS)


def with_roles(dataset: Dataset, design: Design, amounts: Sequence[str] = ()) -> Dataset:
    """Let a dataset keep what a design says of its columns, and that some others are amounts."""
    roles = {key: getattr(design, key) for key in ROLES}
    roles["harmonise"] = design.harmonise or None
    roles["lesion_size"] = None if design.lesion_size else False
    # Under other folds, the column that was left out must still mark sites.
    roles["permute_within"] = design.permute_within or design.left_out
    amounts = [name for name in amounts if name not in design.categories]
    roles["quantities"] = list(dict.fromkeys([*design.quantities, *amounts]))
    return replace(dataset, roles={key: value for key, value in roles.items() if _is_set(value)})


def inherit(
    dataset: Dataset,
    design: Design | None,
    outcomes: Sequence[Sequence[str]],
    scores: Collection[str] = (),
    keys: Sequence[str] = ROLES,
) -> tuple[Dataset, Design]:
    """Fill in the roles that a design leaves unstated, and add notes on them to the dataset.

    ``outcomes`` has each outcome's own columns, and ``scores`` any others that it reads.
    """
    design = design or Design()
    if not dataset.roles:
        return dataset, design
    if stray := set(dataset.roles) - set(ROLES):
        raise InputError(f"'{min(stray)}' is not a role. The roles are {joined(ROLES)}.")
    roles = {key: dataset.roles[key] for key in keys if key in dataset.roles}
    own = {name for columns in outcomes for name in columns}
    taken = _structure(roles, design, dataset, own, is_alone=len(outcomes) < 2)
    merged = replace(design, **taken)
    used = {*merged.all_confounds, *merged.predictors, *merged.subgroups, *own}
    free = used - {*design.categories, *design.quantities}
    taken["categories"] = [name for name in roles.get("categories", ()) if name in free]
    free = (free | set(scores)) - {merged.site, *design.categories, *design.quantities}
    taken["quantities"] = [name for name in roles.get("quantities", ()) if name in free]
    taken["accept_extremes"] = [
        each for each in roles.get("accept_extremes", ()) if each not in design.accept_extremes
    ]
    both: dict[str, Any] = {key: [*getattr(design, key), *taken[key]] for key in _DESCRIPTIONS}
    merged = replace(merged, **both)
    notes = [note for note in _notes(roles, taken, merged) if note not in dataset.notes]
    return replace(dataset, notes=(*dataset.notes, *notes)), merged


def _structure(
    roles: Mapping[str, Any], design: Design, dataset: Dataset, own: set[str], *, is_alone: bool
) -> dict[str, Any]:
    """Return the roles that apply. A column loses its role if it has left, or is the outcome."""
    taken: dict[str, Any] = {}
    for key in (*_ONE_COLUMN, "arm", *_COVARIATES, "subgroups"):
        if key not in roles or design.states(key):
            continue
        names = _names(roles[key])
        if not is_alone and key != "subgroups" and (both := own.intersection(names)):
            raise InputError(
                f"'{min(both)}' is one of the outcomes, but the dataset has it under '{key}'. "
                f"Evaluate it by itself, so that it keeps that role for the other outcomes."
            )
        others = {
            "confounds": design.predictors,
            "predictors": design.all_confounds,
            "permute_within": [design.left_out],
        }
        # A plan simulates the arms, so their column need not be there.
        kept = [name for name in names if name in dataset.table or key == "arm"]
        if kept := [name for name in kept if name not in {*own, *others.get(key, ())}]:
            taken[key] = kept[0] if key in (*_ONE_COLUMN, "arm") else kept
    if "lesion_size" in roles and not design.states("lesion_size"):
        taken["lesion_size"] = roles["lesion_size"]
    for key, leader in _FOLLOWS.items():
        is_same = taken.get(leader, getattr(design, leader)) == roles.get(leader)
        if key in roles and is_same and not design.states(key):
            taken[key] = roles[key]
    return taken


def _notes(roles: Mapping[str, Any], taken: Mapping[str, Any], merged: Design) -> list[str]:
    lost = {
        key: [name for name in _names(value) if name not in _names(getattr(merged, key))]
        for key, value in roles.items()
        if key not in (*_FOLLOWS, *_DESCRIPTIONS) and value != merged.left_out
    }
    texts = {"roles_taken": _spelt(taken), "roles_not_used": _spelt(lost)}
    return [Note(code, roles=text) for code, text in texts.items() if text]


def _spelt(roles: Mapping[str, Any]) -> str:
    return "; ".join(
        f"{key} = {', '.join(map(str, _names(value)))}"
        for key, value in roles.items()
        if _is_set(value)
    )


def _names(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_set(value: Any) -> bool:
    return value is not None and bool(_names(value))
