"""A stack that names its people is never paired with them by position."""

import numpy as np
import pandas as pd
import pytest
from layouts import EDGES, NAMES, UPPER, R, study_of
from numpy.testing import assert_allclose
from scipy.io import savemat
from studies import IDS

from prognome import InputError

ORDER = np.random.default_rng(0).permutation(24)
NUMBERS = np.arange(1, 25)
TITLES = {
    "numbered": [f"e{number}" for number in range(45)],
    "bare": list(range(45)),
    "paired": [f"{NAMES[a]}-{NAMES[b]}" for a, b in zip(*UPPER, strict=True)],
}
LINES = 'connectomes = "edges.csv"\nedge_order = "triu"\n'


def write(folder, before, after=None, titles=TITLES["numbered"], order=ORDER, **options):
    parts = [pd.DataFrame(before), pd.DataFrame(EDGES, columns=titles), pd.DataFrame(after)]
    frame = pd.concat(parts, axis=1).iloc[order].reset_index(drop=True)
    frame.to_csv(folder / "edges.csv", **{"index": False, **options})


@pytest.mark.parametrize("titles", TITLES)
@pytest.mark.parametrize("counter", [True, False])
def test_ids_are_found_beside_a_counter_and_covariates(tmp_path, titles, counter):
    before = {"age": NUMBERS[::-1], "participant_id": NUMBERS, "sex": ["F", "M"] * 12}
    write(tmp_path, before, {"mean_fd": NUMBERS / 99}, TITLES[titles], index=counter)
    data = study_of(tmp_path, LINES).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert "age, sex, mean_fd" in " ".join(data.notes)


def test_ids_from_one_are_ids_if_their_title_says_so(tmp_path):
    write(tmp_path, {"Subject": NUMBERS}, order=NUMBERS - 1)
    assert_allclose(study_of(tmp_path, LINES, ids=IDS[::-1]).dataset.X, EDGES, atol=1e-6)
    with pytest.raises(InputError, match="holds its own ids"):
        study_of(tmp_path, LINES + 'ids = "table"', ids=IDS[::-1])
    write(tmp_path, {"nr": NUMBERS}, order=NUMBERS - 1)
    with pytest.raises(InputError, match="'nr' could hold ids or only number the rows"):
        study_of(tmp_path, LINES + 'ids = "table"')
    X = study_of(tmp_path, LINES + 'ids = "table"\ndrop = ["nr"]').dataset.X
    assert_allclose(X, EDGES, atol=1e-6)


@pytest.mark.parametrize("header", [True, False])
def test_numeric_ids_without_a_known_title_are_recognised_from_the_table(tmp_path, header):
    write(tmp_path, {"eid": NUMBERS + 500_000}, header=header)
    assert_allclose(study_of(tmp_path, LINES, ids=NUMBERS + 500_000).dataset.X, EDGES, atol=1e-6)


def test_a_column_per_person_and_a_matlab_variable_name_people_too(tmp_path):
    ids = np.array(IDS)[ORDER]
    pd.DataFrame(EDGES[ORDER].T, TITLES["paired"], ids).to_csv(tmp_path / "edges.csv")
    savemat(tmp_path / "all.mat", {"all_mats": R[ORDER].T, "subjects": ids.astype(object)})
    pd.DataFrame(EDGES.T, columns=IDS).to_csv(tmp_path / "sorted.csv")
    for lines in (LINES, LINES.replace("edges", "sorted"), 'connectomes = "all.mat"\n'):
        assert_allclose(study_of(tmp_path, lines).dataset.X, EDGES, atol=1e-6)


def test_edges_sorted_as_text_and_empty_rows_change_nothing(tmp_path):
    write(tmp_path, {"participant_id": IDS})
    frame = pd.read_csv(tmp_path / "edges.csv").sort_index(axis=1)
    frame.reindex([*range(12), -1, *range(12, 24)]).to_csv(tmp_path / "edges.csv", index=False)
    assert_allclose(study_of(tmp_path, LINES).dataset.X, EDGES, atol=1e-6)


def test_a_covariate_that_looks_like_an_edge_must_be_dropped(tmp_path):
    write(tmp_path, {"participant_id": IDS, "e100": NUMBERS % 7})
    with pytest.raises(InputError, match=r"46 columns of numbers.*begin with e100.*drop ="):
        study_of(tmp_path, LINES)
    assert_allclose(study_of(tmp_path, LINES + 'drop = ["e100"]').dataset.X, EDGES, atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "\r\n".join(f'"{person}",' for person in IDS),
        "\n".join(["Subject", *IDS, ""]),
        ",".join(IDS),
        "\n".join(["Exported", "n;participant_id", *(f"{n};{p}" for n, p in enumerate(IDS))]),
    ],
)
def test_the_order_of_ids_is_read_like_any_table(tmp_path, text):
    np.save(tmp_path / "all.npy", R)
    (tmp_path / "order.txt").write_text(text)
    data = study_of(tmp_path, 'connectomes = "all.npy"\nids = "order.txt"', ids=IDS[::-1]).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
