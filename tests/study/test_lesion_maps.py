import shutil

import numpy as np
import pandas as pd
from studies import IDS, MAPS, QUICK, save_image, write_data, write_study

from prognome.cli import main


def test_people_whose_lesion_misses_the_mask_are_fitted_and_predicted(tmp_path, capsys):
    write_data(tmp_path)
    lesions = np.random.default_rng(0).random((24, 4, 5, 6)) < 0.4
    lesions[:6, :2] = False
    for person, lesion in zip(IDS, lesions, strict=True):
        save_image(tmp_path / f"maps/{person}_stat-t.nii.gz", lesion)
    study = str(write_study(tmp_path, MAPS, rest=QUICK + 'models = ["svm"]'))
    assert main(["run", study, "--out", str(out := tmp_path / "out")]) == 0
    assert len(pd.read_csv(out / "predictions.tsv", sep="\t").query("model == 'svm'")) == 24
    shutil.copy(*(tmp_path / f"maps/{person}_stat-t.nii.gz" for person in IDS[10:12]))
    assert main(["check", study]) == 2
    assert "same scan, or nearly: sub-011 and sub-012." in capsys.readouterr().err
    (tmp_path / "people.csv").write_text("participant_id\nsub-001\n")
    save_image(tmp_path / "maps/sub-001_stat-t.nii.gz", np.zeros((4, 5, 6)))
    assert main(["predict", str(out / "model.npz"), study, "--out", str(tmp_path / "new")]) == 0
    assert np.isfinite(pd.read_csv(tmp_path / "new/predictions.tsv", sep="\t").predicted).all()
