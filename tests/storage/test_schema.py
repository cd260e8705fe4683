"""What is stored is listed in a schema, so no change to a class can change a format unnoticed."""

import dataclasses
import typing

import pytest

from prognome import Evaluation, PowerPlan, Prediction, Predictor, Simulation, Verdict
from prognome.data.spaces import SPACES
from prognome.engine.problem import Problem
from prognome.models.formula import Formula
from prognome.prepare.catalogue import STEPS
from prognome.storage.records import checked, schema
from prognome.targets.catalogue import TARGETS

# Each of these names people, holds their data, or matters only while a study runs.
NEVER_WRITTEN = {"Evaluation": {"problem"}, "Predictor": {"known_people"}, "Design": {"_unstated"}}
ROOTS = [Evaluation, Prediction, Simulation, PowerPlan, Predictor, *SPACES, *STEPS, *TARGETS]


def records(hints):
    """Yield the classes that some types can hold. A formula has a writer of its own."""
    for hint in hints:
        yield from records(typing.get_args(hint))
        is_base = any(hint in kind.__mro__[1:] and hint not in ROOTS for kind in ROOTS)
        if dataclasses.is_dataclass(hint) and hint not in (Problem, Formula) and not is_base:
            yield hint
            yield from records(field.type for field in dataclasses.fields(hint))


def written(kind):
    names = (field.name for field in dataclasses.fields(kind))
    return [name for name in names if name not in NEVER_WRITTEN.get(kind.__name__, ())]


def test_the_schema_lists_the_fields_of_every_stored_class():
    found = {kind.__name__: sorted(written(kind)) for kind in records(ROOTS)}
    assert found == {name: sorted(keys) for name, keys in schema().items()}


def test_an_unknown_key_is_not_dropped():
    parts = {"finding": "supported", "headline": "", "remarks": [], "caveat": "forecast only"}
    with pytest.raises(ValueError, match="caveat"):
        checked(Verdict, parts)
