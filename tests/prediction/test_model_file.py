import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from cohorts import ROOT, cohort, small_models
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import KINDS, evaluation, people, stored_people

from prognome import InputError, load_model, predict, save_model, train

FIXTURES = ROOT / "tests" / "prediction" / "version-1"


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "ridge"])
def test_version_1_files_still_give_their_predictions(kind):
    expected = pd.read_csv(FIXTURES / "expected.csv", index_col=["model", "row"]).loc[kind]
    found = predict(load_model(FIXTURES / f"{kind}.npz"), stored_people(FIXTURES)).predictions
    assert_allclose(found[list(expected)], expected, rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_an_estimator_alone_is_saved_too(tmp_path, kind):
    data = cohort(missing=0)
    fitted = small_models()[kind].fit(data.X, data.table.a)
    save_model(fitted, tmp_path / "model")
    assert_array_equal(load_model(tmp_path / "model").predict(data.X), fitted.predict(data.X))
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("kind", ["ridge-cpm", "blend"])
def test_nothing_in_the_file_has_an_entry_per_person(tmp_path, kind):
    save_model(train(evaluation(kind, -KINDS.index(kind))), tmp_path / "model.npz")
    arrays = dict(np.load(tmp_path / "model.npz", allow_pickle=False))
    text = arrays.pop("header").tobytes().decode()
    assert "sub-" not in text
    assert "/" not in text
    assert max(row.count(",") for row in text.replace("{", "[").split("[")) < 20
    assert not any(size in (48, 60) for array in arrays.values() for size in array.shape)


def rewritten(folder, change):
    arrays = dict(np.load(FIXTURES / "blend.npz"))
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(folder / "model.npz", **arrays)
    return folder / "model.npz"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda header, _: header.update(format_version=99), "version 99, from a newer prognome"),
        (lambda header, _: header["study"].pop("mean"), "KeyError: 'mean'.*was edited"),
        (lambda header, _: header["study"]["tasks"].pop(), "'tasks' does not fit"),
        (lambda _, arrays: arrays["forest0_feature"].put(0, 10**6), "'forest0_feature'"),
        (lambda _, arrays: arrays["forest0_feature"].put(0, -1), "'forest0_feature'"),
        (lambda _, arrays: arrays["forest1_columns"].put(0, -3), "'forest1_columns'"),
        (lambda _, arrays: arrays["weights"].put(0, np.nan), "'weights'"),
        (lambda _, arrays: arrays.pop("weights"), "'weights'"),
        (lambda _, arrays: arrays.update(means=np.array([print])), "Object arrays cannot be"),
    ],
)
def test_a_newer_or_inconsistent_file_is_named(tmp_path, change, words):
    with pytest.raises(InputError, match=words):
        load_model(rewritten(tmp_path, change))


@given(place=st.floats(0, 1, exclude_max=True), byte=st.integers(0, 255), cut=st.booleans())
def test_damage_is_named_or_harmless(tmp_path_factory, place, byte, cut):
    content, path = (
        bytearray((FIXTURES / "blend.npz").read_bytes()),
        tmp_path_factory.mktemp("m") / "model.npz",
    )
    position, new = int(place * len(content)), people(2)
    content[position] = byte
    path.write_bytes(content[:position] if cut else content)
    try:
        model = load_model(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert_array_equal(model.predict(new), load_model(FIXTURES / "blend.npz").predict(new))


@pytest.mark.parametrize("harm", [lambda b: b[:-1], lambda b: b[:900] + b"??" + b[902:]])
def test_a_cut_or_a_wrong_checksum_is_damage(tmp_path, harm):
    (tmp_path / "model.npz").write_bytes(harm((FIXTURES / "blend.npz").read_bytes()))
    with pytest.raises(InputError, match=r"model\.npz is damaged.*Copy it again"):
        load_model(tmp_path / "model.npz")


def test_other_files_are_named(tmp_path):
    zipfile.ZipFile(tmp_path / "other.npz", "w").close()
    with pytest.raises(InputError, match="is not a prognome model"):
        load_model(tmp_path / "other.npz")
    with pytest.raises(InputError, match="cannot be read: No such file"):
        load_model(tmp_path / "absent.npz")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    model, path = load_model(FIXTURES / "cpm.npz"), tmp_path / "model.npz"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save_model(model, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
