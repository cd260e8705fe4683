"""One table of before and after scores, in every form that labs keep it."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from studies import IDS, MAPS, write_data, write_study

from prognome import InputError, load_study
from prognome.text.notes import codes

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
    assert codes(load(tmp_path, "t.csv", "", 'measure = "pre"').notes[:1]) == ["mixed_visits"]


def test_statas_32_bit_floats_are_read_as_they_were_typed(tmp_path):
    table = NUMBERED.fillna({"post": 99.9}).astype({"pre": "float32", "post": "float32"})
    table.loc[1, "post"] = np.nan
    table.to_stata(tmp_path / "t.dta", write_index=False, version=118)
    data = load(tmp_path, "t.dta", "missing = [99.9]", PLAIN)
    assert_array_equal(data.table.pre, WIDE.pre)
    assert_array_equal(data.table.post, [np.nan, np.nan, *WIDE.post[2:]])


STACK = '[brain.rest]\nconnectomes = "stack.npy"\nids = "table"\nedge_order = "triu"\n'


@pytest.fixture
def without_ids(tmp_path):
    _, edges = write_data(tmp_path)
    np.save(tmp_path / "stack.npy", edges)
    scores = WIDE.pre.mask(WIDE.index.isin([0, 5]))
    lines = ["" if np.isnan(score) else str(score) for score in scores]
    (tmp_path / "t.csv").write_text("\n".join(["Our scores", "", "score", *lines, "", ""]))
    scores.rename("score").to_excel(tmp_path / "t.xlsx", index=False)
    return scores, edges


@pytest.mark.parametrize("name", ['"t.csv"', '"t.xlsx"'])
def test_scores_without_ids_pair_by_row_and_an_empty_row_is_a_gap(tmp_path, without_ids, name):
    scores, edges = without_ids
    data = load_study(write_study(tmp_path, STACK, table=name)).dataset
    assert_array_equal(data.table.score, scores)
    assert_array_equal(data.X, edges.astype(np.float32))
    assert codes(data.notes[:1]) == ["rows_numbered"]


@pytest.mark.parametrize(
    "parts",
    [
        {"brain": STACK + MAPS},
        {"brain": STACK, "participants": 'id = "participant_id"'},
        {"brain": STACK, "table": '["t.csv", "people.csv"]'},
    ],
)
@pytest.mark.usefixtures("without_ids")
def test_row_numbers_are_never_matched_with_real_ids(tmp_path, parts):
    with pytest.raises(InputError, match="no column 'participant_id'"):
        load_study(write_study(tmp_path, **{"table": '"t.csv"', **parts}))


@pytest.mark.parametrize("extra", ["50", ""])
@pytest.mark.usefixtures("without_ids")
def test_a_row_too_many_for_the_stack_stops_the_run(tmp_path, extra):
    text = (tmp_path / "t.csv").read_text()
    (tmp_path / "t.csv").write_text(text.replace("\nscore\n", f"\nscore\n{extra}\n"))
    with pytest.raises(InputError, match="25"):
        load_study(write_study(tmp_path, STACK, table='"t.csv"'))
