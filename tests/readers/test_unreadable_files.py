import errno

import nibabel as nib
import numpy as np
import pytest
from studies import IDS, REST, write_data, write_study

from prognome import InputError, load_study
from prognome.readers.files import read_text, reading


@pytest.mark.parametrize("key", ["timeseries", "connectomes"])
def test_gifti_is_named_with_the_way_to_convert_it(tmp_path, key):
    write_data(tmp_path)
    array = nib.gifti.GiftiDataArray(np.arange(30, dtype=np.float32))
    nib.save(nib.GiftiImage(darrays=[array]), tmp_path / f"{IDS[0]}.func.gii")
    with pytest.raises(InputError, match=r"is a GIFTI file.*wb_command"):
        load_study(write_study(tmp_path, f'[brain.task]\n{key} = "{{id}}.func.gii"'))


@pytest.mark.parametrize(
    ("brain", "table", "message"),
    [
        ('[brain.rest]\nconnectomes = "{id}.dat"', "people.csv", "is not text"),
        ('[brain.task]\nmaps = "{id}.dat"', "people.csv", "as a NIfTI, Analyze, AFNI or CIFTI"),
        (REST, "sub-001.dat", "is not text"),
    ],
)
def test_an_unknown_binary_file_is_named_as_one(tmp_path, brain, table, message):
    write_data(tmp_path)
    np.random.default_rng(0).normal(size=400).tofile(tmp_path / "sub-001.dat")
    with pytest.raises(InputError, match=rf"sub-001\.dat .*{message}"):
        load_study(write_study(tmp_path, brain, table=f'"{table}"'))


def test_text_that_cannot_be_decoded_should_be_saved_as_utf_8(tmp_path):
    (tmp_path / "people.csv").write_bytes("id,site\n1,Zürich\n".encode("cp850"))
    with pytest.raises(InputError, match=r"text encoding .* Save it as UTF-8"):
        read_text(tmp_path / "people.csv")


def test_titles_in_another_code_page_are_blamed_on_it(tmp_path):
    table, _ = write_data(tmp_path)
    table.rename(columns={"score": "память"}).to_csv(tmp_path / "people.csv", encoding="cp1251")
    with pytest.raises(InputError, match="save the file as UTF-8"):
        load_study(write_study(tmp_path, target='measure = "память"'))


@pytest.mark.parametrize(
    ("number", "message"),
    [(errno.ENOLCK, "without file locks"), (errno.EACCES, "Check its permissions")],
)
def test_a_fault_of_the_disk_is_not_blamed_on_the_file(tmp_path, number, message):
    (path := tmp_path / "all.h5").write_text("content")
    with pytest.raises(InputError, match=message), reading(path, "HDF5"):
        raise OSError(number, "Unable to open file")
