"""Summed-edge CPM against cccpm, which runs under the Python named in CCCPM_PYTHON."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from races import Lap, NoPeerError, Race, succeeds
from ridge_races import cohort, each_further, permutations

from prognome import CPM, Design, MeasureTarget, evaluate

N_EDGES = 35_778


def predictions() -> pd.DataFrame:
    design = Design(repeats=1, permutations=0, intervals=False, learning_curve=False)
    result = evaluate(CPM(), cohort(n_edges=N_EDGES), MeasureTarget("a"), design=design)
    return result.predictions.query("model == 'CPM'")


def ours() -> Lap:
    seconds, _ = each_further(permutations, CPM(), 128, 512, N_EDGES)
    return seconds, predictions()["predicted"].to_numpy()


def theirs() -> Lap:
    python, data = os.environ.get("CCCPM_PYTHON", sys.executable), cohort(n_edges=N_EDGES)
    if not succeeds([python, "-c", "import cccpm"]):
        raise NoPeerError("CCCPM_PYTHON does not have cccpm")
    with TemporaryDirectory() as folder:
        arrays = {
            "X": np.ascontiguousarray(data.X),
            "y": data.table["a"],
            "folds": predictions()["fold"],
        }
        np.savez(Path(folder, "input.npz"), **arrays)
        subprocess.run(
            [python, Path(__file__).with_name("peer_cccpm.py"), folder],
            check=True,
            capture_output=True,
        )
        output = np.loadtxt(Path(folder, "output.txt"))
    return output[0], output[1:]


RACES = [
    Race("Summed-edge CPM, 500 x 35,778, per permutation", "cccpm", ours, theirs, tolerance=0.01)
]
