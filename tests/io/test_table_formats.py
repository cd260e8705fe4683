"""One table of before and after scores, in every form that labs keep it."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from studies import IDS, write_data, write_study

from prognome import InputError, load_study

RNG = np.random.default_rng(0)
WIDE = pd.DataFrame(
    {
        "participant_id": IDS,
        "pre": RNG.normal(50, 9, 24).round(3),
        "post": np.r_[np.nan, RNG.normal(45, 9, 23).round(3)],
        "site": ["Zürich", "Bern"] * 12,
    }
)
NUMBERED = WIDE.assign(participant_id=np.arange(1.0, 25))
PLAIN = 'before = "pre"\nafter = "post"'


def long_table(visit_column, visits=("t0", "t1")):
    first = (
        WIDE.rename(columns={"pre": "srs"}).drop(columns="post").assign(**{visit_column: visits[0]})
    )
    second = WIDE.rename(columns={"post": "srs"})[["participant_id", "srs"]].assign(
        **{visit_column: visits[1]}
    )
    return pd.concat([first, second.iloc[1:]]).sample(frac=1, random_state=0)


def at(before, after):
    return f'before = "srs@{before}"\nafter = "srs@{after}"'


def excel(folder):
    with pd.ExcelWriter(folder / "t.xlsx") as book:
        pd.DataFrame({"variable": list(WIDE), "meaning": "text"}).to_excel(
            book, sheet_name="Codebook", index=False
        )
        NUMBERED.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Our trial"
        book.sheets["Data"].append([None, "Mean", 50, 45])
    return "t.xlsx", "", PLAIN


def spss(folder):
    coded = NUMBERED.fillna({"post": -9.0})
    labels = {"pre": {float(WIDE.pre[0]): "severe"}}
    pyreadstat.write_sav(
        coded, folder / "t.sav", missing_ranges={"post": [-9.0]}, variable_value_labels=labels
    )
    return "t.sav", "", PLAIN


def stata(folder):
    NUMBERED.to_stata(folder / "t.dta", write_index=False, version=118)
    return "t.dta", "", PLAIN


def bids(folder):
    (folder / "bids/phenotype").mkdir(parents=True)
    options = {"sep": "\t", "index": False, "na_rep": "n/a"}
    WIDE[["participant_id", "site"]].to_csv(folder / "bids/participants.tsv", **options)
    WIDE.drop(columns="site").to_csv(folder / "bids/phenotype/srs.tsv", **options)
    pd.DataFrame({"participant_id": ["sub-001"] * 2, "other": 1}).to_csv(
        folder / "bids/phenotype/x.tsv", **options
    )
    return "bids/participants.tsv", "", PLAIN


def redcap(folder):
    table = long_table("redcap_event_name", ("baseline_arm_1", "week_16_arm_1"))
    repeats = table.head(4).assign(srs=np.nan, site=np.nan, redcap_repeat_instrument="medication")
    pd.concat([table, repeats]).to_csv(folder / "t.csv", index=False, encoding="utf-8-sig")
    return "t.csv", "", at("baseline_arm_1", "week_16_arm_1")


def own_long_table(folder):
    long_table("stage").to_csv(folder / "t.csv", index=False)
    return "t.csv", 'visit = "stage"', at("T0", "t1")


def nda(folder):
    table = (
        long_table("eventname")
        .rename(columns={"participant_id": "src_subject_id"})
        .assign(subjectkey="NDAR_INV1")
    )
    descriptions = pd.DataFrame([dict.fromkeys(table, "What this column holds")])
    pd.concat([descriptions, table]).to_csv(folder / "srs01.txt", sep="\t", index=False, quoting=1)
    return "srs01.txt", 'id = "src_subject_id"', at("t0", "t1")


def load(folder, name, settings, target):
    write_data(folder)
    return load_study(
        write_study(
            folder,
            participants=f'confounds = ["site"]\n{settings}',
            target=target,
            table=f'"{name}"',
        )
    ).dataset


@pytest.mark.parametrize("write", [excel, spss, stata, bids, redcap, own_long_table, nda])
def test_every_form_gives_the_same_scores(tmp_path, write):
    data = load(tmp_path, *write(tmp_path))
    assert_array_equal(data.table.iloc[:, :2], WIDE[["post", "pre"]])
    assert data.table.site.tolist() == WIDE.site.tolist()
    assert set(data.excluded) <= {"Mean"}


@pytest.mark.parametrize(
    ("settings", "target", "message"),
    [
        ("", at("t0", "t1"), 'no known column of visits. Add visit = "COLUMN"'),
        ("", 'measure = "srs"', '2 rows for sub-002.*add visit = "COLUMN"'),
        (
            'visit = "stage"',
            'measure = "srs"',
            "different values of 'srs' for sub-002.*as in 'srs@t",
        ),
        ('visit = "stage"', at("t0", "t11"), "no visit 't11'. Did you mean 't1'"),
    ],
)
def test_a_long_table_is_never_flattened_by_guesswork(tmp_path, settings, target, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, own_long_table(tmp_path)[0], settings, target)


def test_two_sheets_that_both_fit_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        WIDE.assign(pre=1.0).to_excel(book, sheet_name="Old", index=False)
        WIDE.to_excel(book, sheet_name="New", index=False)
    with pytest.raises(InputError, match=r"Several sheets.*Old, New"):
        load(tmp_path, "t.xlsx", "", PLAIN)
    assert_array_equal(load(tmp_path, "t.xlsx", 'sheet = "New"', PLAIN).table.pre, WIDE.pre)


@pytest.mark.parametrize("write", [excel, spss, stata])
def test_a_truncated_file_is_named(tmp_path, write):
    name, *rest = write(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:300])
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        load(tmp_path, name, *rest)


def test_scores_from_different_visits_are_noted(tmp_path):
    WIDE.assign(visit=["t0", "t1"] * 12).to_csv(tmp_path / "t.csv", index=False)
    assert "from different visits" in load(tmp_path, "t.csv", "", 'measure = "pre"').notes[0]
