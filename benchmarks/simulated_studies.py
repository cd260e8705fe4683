"""Write two studies with a known answer: a battery built on ABIDE's ages, and a 19-child trial."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from prognome.demo import write_treatment
from prognome.seeds import stream

ABIDE = Path(__file__).resolve().parents[2] / "shared" / "data" / "connectomes" / "abide"

BATTERY = """title = "Seven simulated scores on real ABIDE connectomes"
simulated = true

[participants]
table = "participants.tsv"

[brain.rest]
connectomes = '{connectomes}'

[target]
measure = "score_1"
auxiliary = ["score_2", "score_3", "score_4", "score_5", "score_6", "score_7"]

[simulation]
targets = ["score_1", "latent"]

[imputers.missforest]
n_estimators = 30
"""


def write_battery(folder: Path) -> None:
    """Take 172 people with good scans. Each score is 0.7 x standardised log age, plus noise."""
    generator = stream(0, "battery")
    people = pd.read_csv(ABIDE / "phenotypes.csv").query("qc_pass == 1 and n_flat_nodes == 0")
    people = people.sample(172, random_state=generator)
    age = np.log(people["age"])
    table = people[["participant_id"]].copy()
    for number in range(1, 8):
        noise = np.sqrt(1 - 0.7**2) * generator.normal(size=len(age))
        table[f"score_{number}"] = 0.7 * (age - age.mean()) / age.std() + noise
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / "participants.tsv", sep="\t", index=False)
    study = BATTERY.format(connectomes=(ABIDE / "connectomes_cc200.npz").as_posix())
    (folder / "study.toml").write_text(study, encoding="utf-8")


def write_trial(folder: Path) -> None:
    """Take the demo's trial, with as many trees as Dvornek et al. and 199 permutations."""
    study = write_treatment(folder)
    data, _ = study.read_text(encoding="utf-8").split("[analysis]")
    data += "adjust_baseline = false\n\n"  # the last section so far is [target]
    analysis = '[analysis]\nfolds = "leave-one-out"\npermutations = 199\n'
    study.write_text(data + analysis, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    write_trial(out / "trial")
    write_battery(out / "battery")
