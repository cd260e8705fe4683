"""Time cccpm per permutation, in an environment that has it:  python peer_cccpm.py FOLDER.

Only its cross-validation is timed, not its inference or its report.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from cccpm import CPMAnalysis
from cccpm.edge_selection import PThreshold, UnivariateEdgeSelection
from sklearn.model_selection import PredefinedSplit

COUNT = 256

torch.set_num_threads(1)
folder = Path(sys.argv[1])
given = np.load(folder / "input.npz")
X, y, nothing = given["X"], given["y"].astype(np.float32), np.empty((len(given["y"]), 0))
selection = UnivariateEdgeSelection("pearson", edge_selection=[PThreshold(0.01, [None])])
analysis = CPMAnalysis(
    str(folder),
    "regression",
    cv=PredefinedSplit(given["folds"]),
    edge_selection=selection,
    n_permutations=COUNT,
)
analysis.has_covariates = False
analysis._single_run(X, y[:, None], nothing)
start = time.process_time()
analysis._single_run(X, analysis._create_permuted_y(y), nothing, perm_run=True)
seconds = (time.process_time() - start) / COUNT
table = pd.read_csv(folder / "cv_predictions.csv").query(
    "model == 'connectome' and network == 'both'"
)
np.savetxt(folder / "output.txt", [seconds, *table["y_pred"]])
