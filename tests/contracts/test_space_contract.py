"""What every kind of feature must do. A space is read from files, and learns from nobody."""

import pickle

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick
from numpy.testing import assert_array_equal

import prognome
from prognome.data.features import Layout
from prognome.data.spaces import (
    SPACES,
    EdgeSpace,
    PredictorSpace,
    SurfaceSpace,
    TableSpace,
    VertexSpace,
    VoxelSpace,
)
from prognome.prepare.catalogue import STEPS
from prognome.targets.catalogue import TARGETS


def edges(names):
    return EdgeSpace(6, pd.DataFrame({"node": list(names), "network": list("xxxyyy")}))


def voxels(first):
    mask = np.roll(np.arange(24) < 15, first).reshape(2, 3, 4)
    return VoxelSpace(mask, np.diag([2.0, 2, 2, 1]), np.resize(["x", "y"], 15))


def surface(side):
    axis = nib.cifti2.BrainModelAxis.from_surface(np.arange(20), 20, f"cortex_{side}")
    return SurfaceSpace(np.arange(20) < 15, axis, np.resize(["x", "y"], 15))


# By kind, two spaces of one size whose columns mean different things.
EXAMPLES = {
    "edge": (edges("abcdef"), edges("abcdeg")),
    "voxel": (voxels(0), voxels(1)),
    "grayordinate": (surface("left"), surface("right")),
    "vertex": tuple(VertexSpace(np.arange(20) < 15, side) for side in ("left", "right")),
    "predictors": tuple(
        PredictorSpace.of(list("ABCDEFGHIJKL"), {"arm": list(at)}) for at in ("xyz", "wxy")
    ),
    "table": (TableSpace(list("abcdefghijklmno")), TableSpace(list("abcdefghijklmnp"))),
}

pytestmark = pytest.mark.parametrize("kind", SPACES, ids=lambda kind: kind.kind)


def examples(kind):
    if kind.kind not in EXAMPLES:
        pytest.fail(f"Add two spaces of the kind '{kind.kind}' to EXAMPLES in {__file__}.")
    return EXAMPLES[kind.kind]


def people(space):
    X = np.random.default_rng(0).normal(size=(30, space.size))
    return dataset(X, {"task": space}, score=X[:, 4] + np.cos(np.arange(30)))


def test_its_name_in_a_model_file_is_no_other_kinds(kind):
    assert [each.kind for each in (*SPACES, *STEPS, *TARGETS)].count(kind.kind) == 1


def test_every_column_has_a_name_of_its_own(kind):
    space = examples(kind)[0]
    assert len({space.describe(column) for column in range(space.size)}) == space.size
    assert str(space.size) in space.phrase


def test_it_is_like_its_copies_and_says_how_any_other_differs(kind):
    space, other = examples(kind)
    for copy in (space, space.bare(), pickle.loads(pickle.dumps(space))):
        assert (space.unlike(copy), copy.unlike(space)) == (None, None)
    for stranger in [other, *(pair[0] for name, pair in EXAMPLES.items() if name != kind.kind)]:
        assert space.unlike(stranger) and space.bare().unlike(stranger)
        assert space.stored_like(stranger) is None


def test_only_a_task_with_the_same_columns_can_fill_a_missing_scan(kind):
    space, other = examples(kind)
    X = np.ones((2, 3 * space.size))
    assert Layout.of({"a": space, "b": other, "c": space}, X).spaces == (0, 1, 0)


def test_its_tables_are_declared_and_the_first_keeps_the_columns_in_order(kind):
    space = examples(kind)[0]
    values = pd.DataFrame({"pattern": np.arange(space.size) - 3.0, "pattern_sd": 1.0})
    tables = space.tables(values)
    assert set(tables) <= set(kind.table_names)
    assert_array_equal(tables[kind.table_names[0]]["pattern"], values["pattern"])


def test_a_saved_model_takes_the_same_space_and_refuses_another(kind, tmp_path):
    space, other = examples(kind)
    target = prognome.MeasureTarget("score")
    model = prognome.train(
        prognome.evaluate(prognome.RidgeCPM(), people(space), target, design=quick(folds=3))
    )
    prognome.save_model(model, tmp_path / "model.npz")
    loaded = prognome.load_model(tmp_path / "model.npz")
    assert type(loaded.spaces["task"]) is kind
    assert_array_equal(loaded.predict(people(space)), model.predict(people(space)))
    with pytest.raises(prognome.InputError, match="task"):
        loaded.predict(people(other))
