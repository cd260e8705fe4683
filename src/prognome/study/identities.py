"""What tells one study's results from another's, and the settings that go on record with them."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from prognome.data.choices import MASK_KEYS
from prognome.data.features import Layout
from prognome.models.base import Model
from prognome.planning.scenarios import Scenarios
from prognome.prediction.result import Prediction
from prognome.readers.connectomes.edge_masks import EdgeList
from prognome.readers.files import Inputs
from prognome.storage.manifest import Identity
from prognome.storage.writers import tsv_text
from prognome.study.load import Study
from prognome.study.new_people import NewPeople


def of_run(study: Study) -> Identity:
    """Identify an evaluation, with its permutations for the main analysis and the others."""
    plan = study.plan
    first = next(iter(plan.models.values()), Model())
    count = plan.design.for_model(first, 1).n_permutations
    has_others = len(plan.models) * len(plan.imputers) > 1
    counts = {"primary": count, "others": count if has_others and plan.design.permutes_all else 0}
    lesions, extras = plan.design.lesions, _subgroups(study)
    extras += [f"the lesions of each '{lesions}'"] if isinstance(lesions, str) else []
    if lesions is not False and len(study.dataset.spaces) > 1:
        extras.append("the lesions of each task")
    extras += [
        f"the node table of '{name}'" for name, each in study.file.brain.items() if each.nodes
    ]
    return Identity(_fingerprint(study, simulating=False), _settings(study), counts, extras)


def of_simulation(study: Study) -> Identity:
    """Identify a simulation."""
    return Identity(_fingerprint(study, simulating=True), _settings(study))


def of_plan(pilot: Study, scenarios: Scenarios) -> Identity:
    """Identify a plan. A pilot's outcomes are not read, so they may change."""
    asked = asdict(scenarios)
    content = _fingerprint(pilot, simulating=False) + json.dumps(asked)
    return Identity(
        hashlib.sha256(content.encode()).hexdigest(), _settings(pilot) | {"plan": asked}
    )


def of_prediction(people: NewPeople, result: Prediction, *, pages: bool) -> Identity:
    """Identify predictions by themselves, since they take no time to make."""
    content = tsv_text(result.predictions) + tsv_text(result.scores)
    content += tsv_text(result.correlations)
    settings = _settings(people) | {"level": result.level}
    extras = _subgroups(people) + (["each person's page (--pages)"] if pages else [])
    return Identity(hashlib.sha256(content.encode()).hexdigest(), settings, extras=extras)


def _subgroups(study: Study | NewPeople) -> list[str]:
    return [f"the subgroups of '{name}'" for name in study.file.analysis.subgroups]


def _fingerprint(study: Study, *, simulating: bool) -> str:
    """Hash the settings that matter to a command, and the data as they were read.

    Where the files are and how they are read counts only through the data, so files may move.
    """
    exclude: dict[str, Any] = {
        **dict.fromkeys(["title", "cluster", "cache", "brain"], True),
        "participants": {"table"},
        # More permutations, subgroups or lesions add to the work, and change none that is done.
        "analysis": {"permutations", "permute", "subgroups", "lesions", "consensus"},
        "models": {"__all__": set(MASK_KEYS)},
        **({} if simulating else {"simulation": True}),
    }
    given, dataset = study.file.model_dump(exclude=exclude, exclude_defaults=True), study.dataset
    design, by = study.plan.design, study.plan.missingness.by if simulating else None
    roles = [design.group, design.arm, *design.strata, *design.confounds, *design.predictors, by]
    columns = [name for plan in study.plans for name in (*plan.target.measures, *roles) if name]
    masks = {
        f"{name}.{key}": value.digest
        for name, model in study.plan.models.items()
        for key, value in model.get_params().items()
        if isinstance(value, EdgeList)
    }
    layout = Layout.of(dataset.spaces, dataset.X)
    parts = {
        "simulating": simulating,
        "settings": {key: value for key, value in given.items() if value != {}},
        "tasks": [(name, space.unit, space.size) for name, space in dataset.spaces.items()],
        "masks": masks,
        "alike": layout.spaces,
        "kinds": layout.kinds,
        "table": dataset.table.filter(list(dict.fromkeys(columns))).to_csv(lineterminator="\n"),
    }
    digest = hashlib.sha256(json.dumps(parts).encode())
    digest.update(np.asfortranarray(dataset.X).T.ravel().data)
    return digest.hexdigest()


def _settings(study: Study | NewPeople) -> dict[str, Any]:
    """Return the study's keys without lists of people or the whereabouts of files."""
    given = study.file.model_dump(exclude={"cluster"}, exclude_unset=True)
    for section in (given["participants"], *given.get("brain", {}).values()):
        for key in ("exclude", "ids"):
            if isinstance(section.get(key), list):
                section[key] = {"count": len(section[key])}
    if "include" in given["participants"]:
        given["participants"]["include"] = [rule.text for rule in study.dataset.include]
    return {
        key: value if key in ("title", "target") else _with_short_paths(value, study.inputs)
        for key, value in given.items()
    }


def _with_short_paths(value: Any, inputs: Inputs) -> Any:
    if isinstance(value, dict):
        return {key: _with_short_paths(item, inputs) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_short_paths(item, inputs) for item in value]
    if isinstance(value, str) and (Path(value).root or ".." in Path(value).parts):
        return inputs.name(inputs.folder / value)
    return value
