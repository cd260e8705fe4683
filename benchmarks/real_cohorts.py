"""The public cohorts with real outcomes, read in place."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from comparisons import CONNECTOMES, abide, pixar

from prognome import ClassTarget, Dataset, EdgeSpace, MeasureTarget, TableSpace
from prognome.data.shapes import count_nodes

TABLES, APHASIA = CONNECTOMES.parent / "tables", CONNECTOMES / "arc_aphasia"
STROKE = CONNECTOMES.parent / "maps" / "soop_stroke"


class Outcome(NamedTuple):
    """One row of the accuracy table."""

    name: str
    cohort: Callable[[], Dataset]
    target: MeasureTarget | ClassTarget
    is_null: bool = False


def read(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, index_col="participant_id")


def connectomes(folder: str, file: str) -> Dataset:
    arrays = np.load(CONNECTOMES / folder / f"connectomes_{file}.npz")
    edges = np.asfortranarray(arrays["edges"], np.float32)
    table = read(CONNECTOMES / folder / "scores.csv").loc[arrays["participant_id"]]
    return Dataset(edges, table, {"edges": EdgeSpace(count_nodes(edges.shape[1]))})


def measures(features: Path, scores: str = "scores.csv", *, is_sparse: bool = False) -> Dataset:
    values = read(features)
    space = TableSpace(list(values), is_sparse)
    table = read(features.with_name(scores)).loc[values.index]
    return Dataset(values.to_numpy(np.float32), table, {"measures": space})


def with_anatomy() -> Dataset:
    rest = everyone()
    values = read(TABLES / "abide1_freesurfer" / "features.csv").loc[rest.ids]
    X = np.asfortranarray(np.hstack([rest.X, values.to_numpy(np.float32)]))
    return replace(rest, X=X, spaces={**rest.spaces, "anatomy": TableSpace(list(values))})


def film() -> Dataset:
    edges = np.load(CONNECTOMES / "pixar" / "connectomes_basc64.npz")["edges"]
    return replace(pixar(), X=np.asfortranarray(edges, np.float32))


def pain() -> Dataset:
    cohort = connectomes("pain_3site", "mist122")
    return cohort.without({"a copied scan": np.isin(cohort.ids, ["essen-004", "essen-005"])})


def aphasia_loads() -> Dataset:
    cohort = measures(APHASIA / "lesion_load_jhu189.csv", is_sparse=True)
    return cohort.without({"a copied lesion": cohort.ids == "M2079"})


everyone = partial(abide, good_only=False)
aphasia = partial(connectomes, "arc_aphasia", "jhu189")
epilepsy = partial(connectomes, "epilepsy_surgery", "gif114_tracts")
aomic = partial(measures, TABLES / "aomic_piop2" / "features.csv")
stroke = partial(measures, STROKE / "lesion_load_arterial.csv", is_sparse=True)

# The forms and the shrinkage of `ridge` were chosen with these in view.
CHOSEN_ON = [
    Outcome("ABIDE age", everyone, MeasureTarget("age")),
    Outcome("ABIDE diagnosis", everyone, ClassTarget("diagnosis")),
    Outcome("ABIDE verbal IQ", everyone, MeasureTarget("VIQ")),
    Outcome("ABIDE age, with FreeSurfer", with_anatomy, MeasureTarget("age")),
    Outcome("Pixar age", film, MeasureTarget("Age")),
    Outcome("Pixar theory of mind", film, MeasureTarget("ToM Booklet-Matched")),
    Outcome("Aphasia quotient", aphasia, MeasureTarget("wab_aq")),
    Outcome(
        "Aphasia quotient, lesion loads",
        aphasia_loads,
        MeasureTarget("wab_aq"),
    ),
    Outcome("Pain sensitivity", pain, MeasureTarget("mean_QST_pain_sensitivity"), is_null=True),
]
UNSEEN = [
    Outcome("Epilepsy, age", epilepsy, MeasureTarget("AgeSurgery")),
    Outcome("Epilepsy, free of seizures", epilepsy, ClassTarget("seizure_free_y1"), is_null=True),
    Outcome("AOMIC Raven score", aomic, MeasureTarget("raven_score"), is_null=True),
    Outcome("AOMIC sex", aomic, ClassTarget("sex")),
    Outcome(
        "IXI age",
        partial(measures, TABLES / "fcon1000_ixi" / "ixi_features.csv", "ixi_scores.csv"),
        MeasureTarget("age"),
    ),
    Outcome(
        "FCON1000 age",
        partial(measures, TABLES / "fcon1000_ixi" / "fcon1000_features.csv", "fcon1000_scores.csv"),
        MeasureTarget("age"),
    ),
    Outcome("SOOP stroke severity", stroke, MeasureTarget("nihss")),
    Outcome("SOOP disability", stroke, MeasureTarget("gs_rankin_6isdeath", better="lower")),
]
