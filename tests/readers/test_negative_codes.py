"""Codes such as -1 and -3 are told from the steps of a signed scale."""

import re

import numpy as np
import pandas as pd
import pytest
from studies import IDS, REST, write_data, write_study

from prognome import InputError, load_study
from prognome.readers.tables.columns import suspect_codes

BIOBANK = [-1] * 4 + [-3] * 2


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([1, 2, 3, 4] * 6 + BIOBANK, [-3, -1]),
        ([*range(11)] * 5 + BIOBANK, [-3, -1]),
        ([*range(11)] * 5 + BIOBANK + [999], [-3, -1, 999]),
        ([0, 1] * 100 + BIOBANK * 3, [-3, -1]),
        ([1, 2, 3, 4, 5] * 9 + [-1] * 3, [-1]),
        ([1, 2, 3, 4, 5] * 9 + [-2, -1] * 3, [-2, -1]),
        ([*np.arange(101) / 10, -1, -1, -1], [-1]),
        ([*range(-3, 4)] * 9 + [-9] * 3, [-9]),
        ([1, 2, 3, 4] * 10 + [-1], [-1]),
        ([0, 1, 2, 3] * 15 + [-1, -3], [-3, -1]),
        ([*range(11)] * 9 + [-4] * 5 + [-1] * 3, [-4, -1]),
        ([*range(-2, 7)] * 20 + [-4] * 2, []),
        ([*range(-3, 4)] * 9, []),
        ([-3, -2, -1, 1, 2, 3] * 9, []),
        ([-3, -1, 1, 3] * 9, []),
        ([-1, 1] * 20, []),
        ([-3, -1, -1, -1, *[0, 1, 2, 3, 4] * 5], []),
        (np.repeat(range(-4, 5), [1, 3, 18, 72, 114, 72, 18, 3, 1]), []),
        ([*np.linspace(-3, 3, 61).round(1)], []),
    ],
)
def test_codes_are_known_by_the_steps_that_nobody_has(values, codes):
    assert suspect_codes(np.array(values, dtype=float)) == codes


def test_changes_in_whole_points_seldom_stop():
    rng = np.random.default_rng(0)
    shapes = [(mean, sd, n) for mean in (0, 2, 5) for sd in (1.5, 3, 6) for n in (40, 200)] * 20
    assert np.mean([bool(suspect_codes(rng.normal(*shape).round())) for shape in shapes]) < 0.03


@pytest.mark.parametrize("role", ["outcome", "covariate", "measure"])
def test_the_remedy_blanks_both_codes(tmp_path, role):
    table, _ = write_data(tmp_path)
    item = BIOBANK + [*range(9)] * 2
    table.assign(item=item).to_csv(tmp_path / "people.csv", index=False)
    measures = pd.DataFrame({"participant_id": IDS, "item": item, "size": table.other})
    measures.to_csv(tmp_path / "measures.csv", index=False)

    def read(line=""):
        if role == "measure":
            study = write_study(tmp_path, f'[brain.items]\ntable = "measures.csv"\n{line}')
            return load_study(study).dataset.X[:, 0]
        roles = line + '\npredictors = ["item"]' * (role == "covariate")
        target = f'measure = "{"item" if role == "outcome" else "score"}"'
        return load_study(write_study(tmp_path, REST, roles, target)).dataset.table["item"]

    with pytest.raises(InputError, match="sub-001") as stop:
        read()
    values = np.asarray(read(re.search(r"missing = \[.*?\]", str(stop.value))[0]))
    assert values[~np.isnan(values)].tolist() == item[6:]
