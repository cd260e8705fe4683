"""A small cohort with a table of regional measures in mixed units."""

import numpy as np
import pandas as pd
from studies import QUICK, write_study

PEOPLE = [f"sub-{number:03}" for number in range(1, 61)]
_RNG = np.random.default_rng(0)
_TRAIT = _RNG.normal(size=60)
SCORES = pd.DataFrame(
    {"score": (100 + 15 * _TRAIT).round(2)}, pd.Index(PEOPLE, name="participant_id")
)
LEFT, RIGHT = (
    pd.DataFrame(_RNG.normal(2.5, 0.15, (60, 24)), SCORES.index)
    .rename(columns=f"{side}_r{{}}_thickness".format)
    .round(3)
    for side in ("lh", "rh")
)
LEFT["lh_r3_thickness"] = (2.5 + 0.15 * _TRAIT + _RNG.normal(0, 0.05, 60)).round(3)
LEFT["eTIV"] = RIGHT["eTIV"] = _RNG.normal(1.5e6, 1.5e5, 60).round(1)
MEASURES = LEFT.join(RIGHT.drop(columns="eTIV"))


def table_study(folder, measures=MEASURES, keys="", files='"features.csv"', **rest):
    SCORES.to_csv(folder / "people.csv")
    measures.to_csv(folder / "features.csv")
    brain = f"[brain.anatomy]\ntable = {files}\n{keys}\n"
    return write_study(folder, brain, rest=QUICK + 'models = ["ridge-cpm"]', **rest)
