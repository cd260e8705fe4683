import nibabel as nib
import pytest
from studies import MAPS, QUICK, REST, write_data, write_study

from prognome.cli import main


@pytest.mark.parametrize("mask", ['mask = "mask.nii.gz"\n', ""])
def test_new_maps_may_be_stored_another_way_round(tmp_path, mask):
    def predictions(out):
        assert main(["predict", model, str(study), "--out", str(tmp_path / out)]) == 0
        return (tmp_path / out / "predictions.tsv").read_text()

    write_data(tmp_path)
    study = write_study(tmp_path, REST + MAPS, rest=QUICK + 'models = ["svm"]')
    assert main(["run", str(study), "--out", str(tmp_path / "out")]) == 0
    model = str(tmp_path / "out/model.npz")
    expected = predictions("same")
    for path in (tmp_path / "maps").iterdir():
        nib.save(nib.load(path).as_reoriented([[2, -1], [0, 1], [1, -1]]), path)
    write_study(tmp_path, MAPS.replace('mask = "mask.nii.gz"\n', mask) + REST)
    assert predictions("turned") == expected
