import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from prognome import InputError
from prognome.readers.ids import in_order, match
from prognome.readers.tables.cells import gist
from prognome.readers.tables.columns import Columns, suspect_codes
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.reader import read_table
from prognome.text.notes import Note

CLEAN = "id,site,iq score\n007,Zürich,101.5\n008,Genève,\n009,Zürich,-3.25\n"


@pytest.fixture
def read(tmp_path):
    def read(*texts, encoding="utf-8", decimal=None, people=("007", "008", "009"), **columns):
        paths = [tmp_path / f"table{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode(encoding))
        participants = Participants([read_table(path, "id", decimal) for path in paths])
        return participants.read(
            people, Columns(**{"scores": ["iq score"], "either": ["site"], **columns})
        )

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN, "cp1252"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ","), "cp1252"),
        (CLEAN.replace("101.5", '"101,5"'), "utf-8"),
        ("Our cohort, May,\n\n" + CLEAN.replace("\n008", "\n,,\n\n008") + "Total,,98\n", "utf-8"),
        (CLEAN.replace("id,site,iq score", " ID , Site,IQ_Score"), "utf-8"),
        (CLEAN.replace(",", ", ").replace("-", "−"), "utf-8"),
        (CLEAN.replace("\n", ",,\n"), "utf-8"),
        (CLEAN.replace("\n009", "\nID,Site,IQ score\n009"), "utf-8"),
        (CLEAN.replace("009,Zürich,-3.25", "id,iq score,site\n009,-3.25,Zürich"), "utf-8"),
        (CLEAN.replace("009,Zürich,-3.25", "\nsite,iq_score,ID,\nZürich,-3.25,009,"), "utf-8"),
        ('"a wrapped\ntitle",' + CLEAN.replace("\n0", "\n,0"), "utf-8"),
        *[
            (CLEAN.replace("ve,", f"ve,{gap}"), "utf-8")
            for gap in ("n/a", "NA", "NaN", ".", "#N/A", " ")
        ],
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(read, text, encoding):
    table = read(text, encoding=encoding)
    assert_array_equal(table["iq score"], [101.5, np.nan, -3.25])
    assert table.site.tolist() == ["Zürich", "Genève", "Zürich"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("101.5", "#DIV/0!"),
            r"line 2: 'iq score' of 007 is '#DIV/0!'.*\n.*\n  missing = ",
        ),
        (CLEAN.replace("101.5", "inf"), "'inf', which is not a finite number"),
        (CLEAN.replace("101.5", "1e999"), "not a finite number"),
        (CLEAN.replace("101.5", "101,5"), "line 2: the row has 4 cells and the header 3"),
        (CLEAN.replace("Genève,", "Genève"), "line 3: the row has 2 cells"),
        (CLEAN.replace("101.5", '"1,015"').replace("-3.25", "3"), "could be 1015 or 1.015"),
        (CLEAN + "007,Bern,3\n", "2 rows for 007, on lines 2, 5"),
        (CLEAN.replace("iq score", "iq scores"), "Did you mean 'iq scores'"),
        (CLEAN.replace("id,", "ids,"), "no column 'id'. Did you mean 'ids'"),
        (CLEAN.replace("site", "iq score"), "2 columns named 'iq score'"),
        (CLEAN.replace("Genève", '"Genève'), "check the quotes"),
        (CLEAN.replace("Genève", "zürich"), "differ only in letter case"),
        (CLEAN.replace("Genève", "Zurich."), "'Zurich.' and 'Zürich'"),
        (CLEAN.replace("\n009", "\nid,age,site\n009"), "line 4 is a second header.*'age'"),
        (CLEAN.replace("\n009", "\nwho,iq score,site\n009"), "line 4 is a second header"),
        (CLEAN.replace("101.5", "101 pts"), "'101 pts'.*Keep only the number"),
        ("id,site,iq score\n007,a,low\n008,a,high\n009,a,mid\n", "holds only words"),
        ("", "is empty"),
    ],
)
def test_an_ambiguous_table_gets_a_message_that_names_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_thousands_are_settled_by_the_column_or_the_user(read):
    text = CLEAN.replace("101.5", '"1,015"')
    assert read(text)["iq score"].iloc[0] == 1015
    assert read(text.replace("-3.25", '"3,2"'))["iq score"].iloc[0] == 1.015
    assert read(text.replace("-3.25", "3"), decimal=",")["iq score"].iloc[0] == 1.015


def test_rows_of_people_outside_the_study_are_not_interpreted(read):
    assert len(read(CLEAN + "no_filename,x,?\nno_filename,y,?,?\n")) == 3


def test_several_tables_join_on_the_id_and_must_agree(read):
    table = read("id,site\n007,a\n008,b\n009,a\n", "iq score,id\n5,sub-009\n4,7\n")
    assert_array_equal(table["iq score"], [4, np.nan, 5])
    with pytest.raises(InputError, match="disagree on 'iq score' for 007"):
        read(CLEAN, "id,iq score\n007,99\n009,-3.250\n")


def test_an_undeclared_code_stops_the_run_and_shows_the_line_to_add(read):
    text = "id,site,iq score\n" + "".join(
        f"{i},a,{v}\n" for i, v in enumerate([90, 99, 110, 104, -9999])
    )
    people = list("01234")
    with pytest.raises(InputError, match=r"holds -9999 for 4(?s:.*)\n  missing = \[-9999\]"):
        read(text, people=people)
    assert np.isnan(read(text, people=people, missing=[-9999])["iq score"].iloc[4])
    assert read(text, people=people, not_missing=[-9999])["iq score"].iloc[4] == -9999


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(70, 131), 999, -1], [-1, 999]),
        ([*range(11), 99, 99, 88], [88, 99]),
        ([*range(300, 1500, 7), 999, 777], []),
        ([*range(70, 131), -99.9, -32768, 9990, -1000], [-32768, -1000, -99.9, 9990]),
        ([*range(70, 131), 123456, 123456], [123456]),
        ([*range(1, 40), 1e5], []),
        ([*range(5)] * 4 + [0.5, 1.5, -217.5604332188], [-217.5604332188]),
        ([*range(30, 80), 222, 333, 444, 555], [222, 333, 444, 555]),
        ([*range(200, 600, 7), 222, 555], []),
        ([*range(30), float(np.float32(99.9))], [99.9]),
        ([-1, 0, 1] * 10, []),
        ([0] * 90 + [1] * 2 + [-1] * 2, []),
    ],
)
def test_only_codes_far_from_the_other_values_are_suspect(values, codes):
    assert suspect_codes(np.array(values, dtype=float)) == codes


def test_a_code_of_one_score_never_blanks_real_values_of_another(read):
    text = "id,site,iq score,ados\n007,a,90,99\n008,a,99,4\n009,a,110,7\n"
    both = ["iq score", "ados"]
    with pytest.raises(InputError, match="would blank 99 in 'iq score'"):
        read(text, scores=both, missing=[99])
    assert read(text, scores=both, missing={"ados": [99]})[both].count().tolist() == [3, 2]


SPELLINGS = st.sampled_from(["{}", "{:07}", "sub-{:03}", "SUB-{}", "{}.0"])


@given(st.lists(st.integers(0, 5000), unique=True, min_size=1), SPELLINGS, SPELLINGS, st.randoms())
def test_ids_match_and_sort_alike_in_any_spelling_and_order(numbers, ours, theirs, random):
    shuffled = [theirs.format(n) for n in random.sample(numbers, len(numbers))]
    pairs = match([ours.format(n) for n in numbers], [*shuffled, "stranger"], "scans")
    assert pairs == {ours.format(n): theirs.format(n) for n in numbers}
    assert in_order(shuffled) == [theirs.format(n) for n in sorted(numbers)]


def test_ids_that_could_match_two_ways_stop_the_run():
    assert match(["7", "007"], ["007", "7"], "scans") == {"7": "7", "007": "007"}
    with pytest.raises(InputError, match="more than one way"):
        match(["7", "007"], ["sub-07"], "scans")


def test_codes_by_column_follow_the_columns_spelling_and_must_name_one(read):
    assert read(CLEAN, missing={"IQ_Score": [101.5]})["iq score"].count() == 1
    with pytest.raises(InputError, match="'missing' names 'iq scor'"):
        read(CLEAN, missing={"iq scor": [99]})


def test_a_list_in_another_column_does_not_turn_decimals_into_thousands(read):
    with pytest.raises(InputError, match=r"could be 4\.234 or 4234"):
        read('id,site,iq score,answers\n007,a,4.234,"1,2"\n')


@pytest.fixture
def column(read):
    def column(cells, kind="either", **more):
        text = "id\tx\n" + "".join(f"{number}\t{cell}\n" for number, cell in enumerate(cells))
        people = [str(number) for number in range(len(cells))]
        return read(text, people=people, **{"scores": [], "either": [], kind: ["x"], **more}).x

    return column


@pytest.mark.parametrize(
    "alike",
    [
        ["F 1", "F1", "f-1", "F_01", "F.1", "F - 1"],
        ["UCLA.", "UCLA", "U.C.L.A.", "ucla,"],
        ["New York", "NewYork", "new_york"],
        ["7", "007", "7.0"],
    ],
)
def test_two_spellings_of_one_label_stop_the_run_and_are_both_named(column, alike):
    for other in alike[1:]:
        with pytest.raises(InputError, match="spell them one way") as error:
            column([alike[0], other, "else"], "labels")
        assert f"'{alike[0]}'" in str(error.value)
        assert f"'{other}'" in str(error.value)


def test_labels_that_really_differ_are_kept_apart():
    labels = (
        "1.1|11|1.01|1.10|1-12|11-2|F1_1|F11|F10|F1|A+|A-|A|-1|1|.5|5|<5|week -1|week 1|ASD?|ASD"
    )
    assert len(set(map(gist, labels.split("|")))) == len(labels.split("|"))


@pytest.mark.parametrize("form", ["{}y", "{} years", "0{}Y", "{}y 3m", "{}.5%", ">{}"])
def test_numbers_with_a_unit_become_categories_only_when_declared(column, form):
    cells = [form.format(age) for age in (12, 13, 15, 17, 12)]
    with pytest.raises(InputError, match=r"Keep only the number.*'categories'"):
        column(cells)
    assert column(cells, categories=["x"]).tolist() == cells


def test_a_quantity_that_most_people_lack_is_no_category(column):
    cells = ["12", "13", "15", "17", *["unknown"] * 6]
    with pytest.raises(InputError, match=r'missing = \["unknown"\]'):
        column(cells)
    assert column(cells, missing=["unknown"]).sum() == 57


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5T", "3T", "7T"],
        ["3yo", "4yo", "5yo", "7yo", "8-12yo", "Adult"],
        ["22-25", "26-30", "31-35", "36+"],
        ["1 NYU", "2 UM", "3 KKI", "4 SBL"],
    ],
)
def test_categories_may_begin_with_a_digit(column, cells):
    assert column(cells).tolist() == cells


@pytest.mark.parametrize("cells", ["TRUE FALSE True", "yes no Yes", "Y N Y", "T F T", "TRUE 0 1"])
def test_yes_and_no_in_a_score_are_one_and_zero(column, cells):
    assert_array_equal(column([*cells.split(), "n/a"], "scores"), [1, 0, 1, np.nan])


def test_any_two_words_serve_as_an_auxiliary_but_not_as_a_score_with_a_direction(column):
    assert column(["M", "F", "M"], "scores", auxiliary=["x"]).tolist() == [1, 0, 1]
    with pytest.raises(InputError, match="holds only words"):
        column(["M", "F", "M"], "scores")


def test_the_oldest_age_in_bids_is_89_and_is_noted(tmp_path):
    (tmp_path / "t.tsv").write_text("id\tage\na\t89+\nb\t89+\nc\t71\n")
    people = Participants([read_table(tmp_path / "t.tsv", "id")])
    assert people.read(list("abc"), Columns(either=["age"])).age.tolist() == [89, 89, 71]
    assert people.notes == [Note("oldest_age", column="age", count=2)]


@pytest.mark.parametrize("stored", ["99.9", "99.900002", "99.90000152587891"])
def test_a_code_is_found_after_it_has_passed_through_32_bits(column, stored):
    assert_array_equal(column(["1", "2", stored], missing=[99.9]), [1, 2, np.nan])


def test_ticked_boxes_that_repeat_their_titles_are_no_header(read):
    text = "id,site,iq score,ADHD,ASD,OCD,tics\n007,ID,3,ADHD,ASD,OCD,tics\n"
    assert read(text, people=["007"])["iq score"].tolist() == [3]
